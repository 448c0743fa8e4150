"""A study's outcomes as tables: Markdown, a page, and JSON."""

import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from vqa_adapt.study.plan import Cell, Table
from vqa_adapt.study.runs import Outcome
from vqa_adapt.vqa.pages import write_page
from vqadata import atomic_write


class Entry(NamedTuple):
    """A cell's accuracies, one for each seed that did not diverge, and its share of its bounds."""

    accuracies: list[float]
    collapsed: int
    share: float | None
    reports: dict[int, str]  # adaptation reports by seed, relative to the study's folder

    def __str__(self) -> str:
        text = f"{statistics.mean(self.accuracies):.1f}" if self.accuracies else "none"
        if len(self.accuracies) > 1:
            text += f" ± {statistics.stdev(self.accuracies):.1f}"
        if self.share is not None:
            text += f" ({round(100 * self.share)}%)"
        return text + (f", {self.collapsed} collapsed" if self.collapsed else "")


class Filled(NamedTuple):
    title: str
    note: str
    columns: list[str]
    rows: dict[str, list[Entry]]

    def markdown(self) -> str:
        lines = [["", *self.columns], ["---", *["---:"] * len(self.columns)]]
        lines += [[label, *map(str, entries)] for label, entries in self.rows.items()]
        grid = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        return f"## {self.title}\n\n{grid}\n\n{self.note}\n"


def fill(table: Table, outcomes: Sequence[Outcome]) -> Filled:
    by_run = {(outcome.model, outcome.run, outcome.seed): outcome for outcome in outcomes}

    def entry(cell: Cell) -> Entry:
        runs = [by_run[cell.model, cell.run.folder, seed] for seed in table.seeds]
        accuracies = [run.accuracies[cell.test] for run in runs if run.accuracies]
        share = None
        if cell.bounds:
            low, high = ([0.0] if end is None else entry(end).accuracies for end in cell.bounds)
            share = _share(low, accuracies, high)
        reports = {
            run.seed: f"{run.model}/seed-{run.seed}/{run.run}/report.html"
            for run in runs
            if cell.run.kind == "adapted" and run.accuracies
        }
        return Entry(accuracies, sum(bool(run.collapse) for run in runs), share, reports)

    seeds = ", ".join(map(str, table.seeds))
    spread = "the mean and standard deviation over seeds" if table.seeds[1:] else "seed"
    note = f"Accuracy in percent: {spread} {seeds}. {table.note}"
    rows = {label: list(map(entry, cells)) for label, cells in table.rows.items()}
    if any(entry.collapsed for entries in rows.values() for entry in entries):
        note += " Collapsed runs count in the mean, unless they diverged."
    return Filled(table.title, note, table.columns, rows)


def _share(*groups: list[float]) -> float | None:
    """Under a point between the bounds, a share would be noise."""
    if not all(groups):
        return None
    low, value, high = map(statistics.mean, groups)
    return (value - low) / (high - low) if high - low >= 1 else None


def write_tables(out: Path, tables: Sequence[Filled], outcomes: Sequence[Outcome]) -> None:
    with atomic_write(out / "results.json") as path:
        path.write_bytes(msgspec.json.format(msgspec.json.encode(outcomes)) + b"\n")
    with atomic_write(out / "table.md") as path:
        path.write_text("\n".join(table.markdown() for table in tables), encoding="utf-8")
    collapsed = [outcome for outcome in outcomes if outcome.collapse]
    write_page(out / "report.html", "study.html.jinja", tables=tables, collapsed=collapsed)

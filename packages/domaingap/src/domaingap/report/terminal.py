"""The terminal table. All text goes through `Text`, so none of it is read as markup."""

import math

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from domaingap._comparison import LEVEL, Comparison, Gaps
from domaingap._faults import inert
from domaingap.report.notes import sample_kind


def print_comparison(comparison: Comparison) -> None:
    """One table for each representation, then the notes."""
    console = Console(soft_wrap=True)
    names = [inert(name) for name in comparison.datasets]
    for feature, gaps in comparison.gaps.items():
        details = f"squared MMD, bandwidth {gaps.bandwidth:.4g}"
        console.print(Text.assemble((feature, "bold"), f": {details}"))
        # A table too wide for the terminal gets numbered columns; its figures are never cut.
        unlimited = Console(width=1_000_000)
        table = _table(feature, gaps, names, numbered=False)
        if unlimited.measure(table).maximum > console.width:
            table = _table(feature, gaps, names, numbered=True)
        unlimited.print(table)
        if len(nearest := comparison.nearest(feature)) >= 2:
            ranking = ", ".join(f"{inert(name)} {value:z.4f}" for name, value in nearest.items())
            console.print(Text(f"nearest to {names[0]}: {ranking}"))
        console.print()
    legend = f"~ indistinguishable from no gap (Holm-corrected p > {LEVEL})"
    console.print(Text(legend, style="dim"))
    for note in comparison.notes:
        console.print(Text.assemble(("note: ", "yellow"), inert(note)))


def _table(feature: str, gaps: Gaps, names: list[str], *, numbered: bool) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column()
    table.add_column(sample_kind(feature), justify="right")
    for number, name in enumerate(names[:-1], 1):
        table.add_column(Text(str(number) if numbered else name), justify="right")
    for i, name in enumerate(names):
        label = Text(f"{i + 1} {name}" if numbered else name)
        table.add_row(label, f"{gaps.samples[i]:,}", *(_cell(gaps, i, j) for j in range(i)))
    return table


def _cell(gaps: Gaps, i: int, j: int) -> Text:
    value = gaps.mmd2[i, j]
    if math.isnan(value):
        return Text("-")
    return Text(f"{value:z.4f}") if gaps.differs(i, j) else Text(f"~{value:z.4f}", style="dim")

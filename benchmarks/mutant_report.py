"""The table and the plot of `benchmarks.mutant_study`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from vqadata import atomic_write

Scores = dict[str, dict[str, float]]  # split, then "all" or an answer type, to percent
Results = Mapping[str, Sequence[Scores]]  # a row's name to its scores on each seed

SPLITS = {"val": "In-domain", "test": "OOD"}
ANSWER_TYPES = ("yes/no", "number", "other")


def _column(runs: Sequence[Scores], split: str, kind: str = "all") -> np.ndarray:
    return np.array([run[split][kind] for run in runs])


def _spread(values: np.ndarray) -> float:
    return float(values.std(ddof=1)) if len(values) > 1 else 0.0


def _mean_and_spread(values: np.ndarray) -> str:
    return f"{values.mean():.1f} ± {_spread(values):.1f}"


def write_table(results: Results, path: Path) -> str:
    """A Markdown table of means over the seeds, with standard deviations for the totals."""
    header = [
        "Model",
        *(name for split in SPLITS.values() for name in (split, *ANSWER_TYPES)),
        "Gap",
    ]
    lines = [header, ["---", *["---:"] * (len(header) - 1)]]
    for name, runs in results.items():
        cells = [name]
        for split in SPLITS:
            cells.append(_mean_and_spread(_column(runs, split)))
            cells += [f"{_column(runs, split, kind).mean():.1f}" for kind in ANSWER_TYPES]
        lines.append([*cells, _mean_and_spread(_column(runs, "val") - _column(runs, "test"))])
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    with atomic_write(path) as temporary:
        temporary.write_text(table, encoding="utf-8")
    return table


def write_plot(results: Results, path: Path) -> None:
    figure = Figure(figsize=(8, 1.2 + 0.32 * len(results)), layout="constrained")
    axes = figure.subplots()
    places = np.arange(len(results))
    for (split, label), marker, shift in zip(SPLITS.items(), "so", (-0.1, 0.1), strict=True):
        columns = [_column(runs, split) for runs in results.values()]
        means, spreads = [column.mean() for column in columns], list(map(_spread, columns))
        axes.errorbar(means, places + shift, xerr=spreads, fmt=marker, capsize=2, label=label)
    axes.set_yticks(places, list(results))
    axes.set(xlim=(0, 100), ylim=(len(results) - 0.5, -0.5))
    axes.set_xlabel("Accuracy in percent: mean and standard deviation over seeds")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    with atomic_write(path) as temporary:
        figure.savefig(temporary, dpi=110)

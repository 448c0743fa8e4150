"""A run's report: JSON, a plot of the features before and after, and a page with both."""

from collections.abc import Mapping
from pathlib import Path

import msgspec
import numpy as np
from matplotlib.figure import Figure

from vqa_adapt.vqa.pages import write_page
from vqa_adapt.vqa.probe import View
from vqa_adapt.vqa.result import AdaptationResult
from vqa_adapt.vqa.settings import Side
from vqadata import atomic_write

_COLORS = {"source": "#1d55a0", "target": "#e0801f"}


def write_report(
    out: Path, result: AdaptationResult, before: Mapping[Side, View], after: Mapping[Side, View]
) -> None:
    with atomic_write(out / "features.png") as path:
        _plot(result, before, after).savefig(path, dpi=110)
    write_page(out / "report.html", "adaptation.html.jinja", result=result)
    with atomic_write(out / "report.json") as path:
        path.write_bytes(msgspec.json.format(msgspec.json.encode(result)) + b"\n")


def _plot(
    result: AdaptationResult, before: Mapping[Side, View], after: Mapping[Side, View]
) -> Figure:
    figure = Figure(figsize=(8, 3.4 * len(before)))
    grid = figure.subplots(len(before), 2, squeeze=False)
    figure.subplots_adjust(0.02, 0.02, 0.98, 1 - 0.1 / len(before), wspace=0.05, hspace=0.15)
    for row, (side, outcome) in zip(grid, result.sides.items(), strict=True):
        moments = ("before", before[side], outcome.before), ("after", after[side], outcome.after)
        for axes, (moment, view, gap) in zip(row, moments, strict=True):
            for points, (name, color) in zip(_project(view), _COLORS.items(), strict=True):
                axes.scatter(*points.T, s=7, color=color, alpha=0.5, linewidths=0, label=name)
            axes.set(xticks=[], yticks=[], title=f"{side}, {moment}: gap {gap.mmd2:z.3f}")
    grid[0, 0].legend(markerscale=2.5)
    return figure


def _project(view: View) -> list[np.ndarray]:
    """Both domains on the first two principal components of their union."""
    rows = np.concatenate(view.standardized())
    rows -= rows.mean(0)
    axes = np.linalg.eigh(rows.T @ rows).eigenvectors[:, [-1, -min(2, rows.shape[1])]]
    return np.split(rows @ axes, [len(view.source)])

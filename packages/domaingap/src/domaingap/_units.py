"""The independent units of a dataset: its groups, or else its rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from domaingap._arrays import Indices


@dataclass(frozen=True)
class Units:
    """A dataset's rows, laid out unit by unit, with the units in a random order."""

    order: Indices  # the row at each position
    unit: Indices  # the unit at each position, ascending from 0

    @property
    def count(self) -> int:
        return int(self.unit[-1]) + 1


def _codes(labels: ArrayLike, rows: int, name: str) -> Indices:
    array = np.asarray(labels)
    if array.shape != (rows,):
        raise ValueError(
            f"groups needs a label for each of {name}'s {rows} rows, got {array.shape}"
        )
    seen: dict[object, int] = {}
    codes = []
    for row, label in enumerate(array.tolist()):
        if label is None or label != label:
            raise ValueError(f"groups has no label for row {row} of {name}")
        codes.append(seen.setdefault(label, len(seen)))
    return np.array(codes)


def shuffled_units(
    rows: int, labels: ArrayLike | None, name: str, rng: np.random.Generator
) -> Units:
    """The units of a dataset of `rows` rows, grouped by `labels` if there are any."""
    codes = np.arange(rows) if labels is None else _codes(labels, rows, name)
    unit = rng.permutation(codes.max() + 1)[codes]
    order = np.argsort(unit, kind="stable")
    return Units(order, unit[order])

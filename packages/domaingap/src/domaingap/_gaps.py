"""One representation's table: gaps, corrected p-values, and what sets each pair apart."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import combinations, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from domaingap._comparison import CountDifference, Gaps, Matrix, Pair
from domaingap._settings import Settings
from domaingap._table import gap_table
from domaingap.inputs.images import Picture
from domaingap.representations.syntax import SYNTAX_COUNTS

_SHOWN = 5


@dataclass(frozen=True)
class Side:
    """One dataset in one representation."""

    rows: NDArray[Any]
    items: Sequence[str | Picture | int]  # what each row stands for
    groups: Sequence[int] | None = None
    identities: frozenset[Hashable] = frozenset()  # of the samples, to find those shared


def holm(p_values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Holm's step-down adjustment: the chance of any false alarm is at most the level used."""
    order = np.argsort(p_values)
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def measure(
    feature: str,
    sides: dict[int, Side],
    names: Sequence[str],
    settings: Settings,
    model: dict[str, str] | None,
) -> Gaps:
    """The gaps among the datasets in `sides`, which is keyed by position in `names`."""
    present, members = list(sides), list(sides.values())
    upper = np.triu_indices(len(present), 1)
    # Holm multiplies the smallest p-value, at best 1 / (permutations + 1), by the number of pairs.
    permutations = settings.permutations or max(1000, 25 * len(upper[0]))
    table = gap_table(
        [side.rows for side in members],
        groups=[side.groups for side in members],
        names=[names[index] for index in present],
        bandwidth=settings.bandwidth,
        biased=settings.biased,
        permutations=permutations,
        seed=settings.seed,
    )
    corrected = np.ones_like(table.p_value)
    corrected[upper] = corrected.T[upper] = holm(table.p_value[upper])

    def spread(matrix: Matrix) -> Matrix:
        full = np.full((len(names), len(names)), np.nan)
        full[np.ix_(present, present)] = matrix
        return full

    pairs = [
        Pair(
            (present[i], present[j]),
            (_typical(x, table.witness(i, j)), _typical(y, table.witness(j, i))),
            _count_differences(x.rows, y.rows) if feature == "syntax" else [],
        )
        for (i, x), (j, y) in combinations(enumerate(members), 2)
    ]
    samples, groups = [0] * len(names), [0] * len(names)
    for index, side in sides.items():
        samples[index] = len(side.rows)
        groups[index] = len({*side.groups} if side.groups else side.rows)
    return Gaps(
        mmd2=spread(table.mmd2),
        p_value=spread(table.p_value),
        p_holm=spread(corrected),
        low=spread(table.low),
        high=spread(table.high),
        bandwidth=np.asarray(table.bandwidth).item(),
        permutations=permutations,
        samples=samples,
        groups=groups,
        model=model,
        pairs=pairs,
    )


def _typical(side: Side, witness: NDArray[np.float64]) -> list[str | Picture | int]:
    ranked = (side.items[row] for row in np.argsort(-witness, kind="stable")[:2000].tolist())
    return list(islice(dict.fromkeys(ranked), _SHOWN))


def _count_differences(x: NDArray[Any], y: NDArray[Any]) -> list[CountDifference]:
    """The counts whose means lie furthest apart, in standard deviations of the two sides mixed."""
    a, b = x.mean(0, np.float64), y.mean(0, np.float64)
    variance = (x.var(0, np.float64) + y.var(0, np.float64)) / 2 + (a - b) ** 2 / 4
    effects = (a - b) / np.sqrt(np.where(variance > 0, variance, 1))
    return [
        CountDifference(SYNTAX_COUNTS[c], (float(a[c]), float(b[c])), float(effects[c]))
        for c in np.argsort(-np.abs(effects), kind="stable")[:_SHOWN]
        if effects[c]
    ]

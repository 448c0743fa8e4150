"""Gaps with their p-values, intervals and witness function, all from one kernel pass."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from numbers import Integral
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from domaingap import _permutation
from domaingap._arrays import Floats, Indices, checked
from domaingap._bandwidth import Bandwidth, resolve
from domaingap._mmd import estimate
from domaingap._pool import Pool
from domaingap._units import Units, shuffled_units


@dataclass(frozen=True, eq=False)
class GapTable:
    """Every pair of k datasets. The arrays are symmetric (k, k)."""

    mmd2: Floats
    p_value: Floats
    low: Floats
    high: Floats
    bandwidth: float | tuple[float, ...]
    _witnesses: dict[tuple[int, int], Floats] = field(repr=False)

    def witness(self, i: int, j: int) -> Floats:
        """For each row of dataset i, its mean kernel with the rest of i less that with j.

        The highest rows are the most typical of i, and the least like j.
        """
        if (i, j) not in self._witnesses:
            raise ValueError(
                f"expected two different datasets below {len(self.mmd2)}, got {i}, {j}"
            )
        return self._witnesses[i, j]


@dataclass(frozen=True, eq=False)
class TwoSampleResult:
    """One pair's unbiased squared MMD, and what goes with it (see `GapTable`)."""

    mmd2: float
    p_value: float
    bandwidth: float | tuple[float, ...]
    interval: tuple[float, float]
    witness_x: Floats = field(repr=False)
    witness_y: Floats = field(repr=False)


def _totals(bins: Indices, values: Floats) -> Floats:
    return np.bincount(bins, values[: len(bins)]).astype(np.float64)


class _Dataset:
    """One dataset's own block, computed once for all the pairs it is in."""

    def __init__(self, pool: Pool, index: int, units: Units) -> None:
        self.index, self.units, self.rows = index, units, len(units.order)
        self._pool = pool
        size = _permutation.covering_size(units)
        bins = _permutation.bundles(units, size)
        sums = pool.sums(index, index, bins, bins)
        self._within = {size: sums.bins}
        self.row_sums = sums.rows.mean(axis=0)
        self.total = float(self.row_sums.sum())

    def side(self, size: int, to_other: Floats) -> _permutation.Side:
        count = _permutation.bundle_count(self.units, size)
        bins = _permutation.bundles(self.units, size)
        bins = bins[bins < count]
        if size not in self._within:
            self._within[size] = self._pool.sums(self.index, self.index, bins, bins).bins
        return _permutation.Side(
            rows=self.rows,
            sizes=np.bincount(bins).astype(np.float64),
            within=self._within[size][:count, :count],
            to_own=_totals(bins, self.row_sums),
            to_other=_totals(bins, to_other),
            total=self.total,
        )

    def witness(self, to_other: Floats, other_rows: int) -> Floats:
        """By position."""
        witness: Floats = (self.row_sums - 1) / (self.rows - 1) - to_other / other_rows
        return witness

    def variance(self, witness: Floats) -> float:
        """This side's share of the estimate's variance, by the delta method over units."""
        count = self.units.count
        if count < 2:
            return math.inf
        influence = _totals(self.units.unit, witness - witness.mean()) * 2 / self.rows
        return float(influence @ influence) * count / (count - 1)

    def in_row_order(self, values: Floats) -> Floats:
        ordered = np.empty_like(values)
        ordered[self.units.order] = values
        return ordered


def _check_settings(permutations: int, seed: int, confidence: float) -> None:
    if not isinstance(permutations, Integral) or permutations < 1:
        raise ValueError(f"permutations must be a positive whole number, got {permutations!r}")
    if not isinstance(seed, Integral) or seed < 0:
        raise ValueError(f"seed must be a whole number of 0 or more, got {seed!r}")
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie between 0 and 1, got {confidence!r}")


def gap_table(
    datasets: Sequence[ArrayLike],
    *,
    bandwidth: Bandwidth = None,
    biased: bool = False,
    permutations: int = 1000,
    seed: int = 0,
    groups: Sequence[ArrayLike | None] | None = None,
    confidence: float = 0.95,
    names: Sequence[str] | None = None,
) -> GapTable:
    """Squared MMD, a permutation p-value and an approximate interval for every pair of datasets.

    `groups` has a label array (or None) for each dataset. Rows of one dataset that share a label
    are permuted together, and count as one observation in the interval. `names` are for errors.
    """
    _check_settings(permutations, seed, confidence)
    arrays, names = checked(datasets, names)
    k = len(arrays)
    groups = [None] * k if groups is None else groups
    if len(groups) != k:
        raise ValueError(f"groups needs an entry for each of {k} datasets, got {len(groups)}")
    rng = np.random.default_rng(seed)
    units = [
        shuffled_units(len(rows), labels, name, rng)
        for rows, labels, name in zip(arrays, groups, names, strict=True)
    ]
    widths = resolve(bandwidth, arrays)
    pool = Pool(arrays, names, widths, [unit.order for unit in units])
    quantile = NormalDist().inv_cdf((1 + confidence) / 2)

    values, margins, p_values = np.zeros((k, k)), np.zeros((k, k)), np.ones((k, k))
    witnesses = {}
    for x, y in combinations([_Dataset(pool, i, units[i]) for i in range(k)], 2):
        i, j = x.index, y.index
        size = _permutation.bundle_size(x.units, y.units)
        sums = pool.sums(i, j, *(_permutation.bundles(d.units, size) for d in (x, y)))
        x_to_y, y_to_x = sums.rows.mean(axis=0), sums.columns.mean(axis=0)
        total = float(x_to_y.sum())
        values[i, j] = values[j, i] = estimate(x.total, total, y.total, x.rows, y.rows, biased)

        a, b = x.side(size, x_to_y), y.side(size, y_to_x)
        between = sums.bins[: len(a.sizes), : len(b.sizes)]
        p_values[i, j] = p_values[j, i] = _permutation.p_value(
            a, b, between, total, permutations, rng
        )

        of_x, of_y = x.witness(x_to_y, y.rows), y.witness(y_to_x, x.rows)
        margins[i, j] = margins[j, i] = quantile * math.sqrt(x.variance(of_x) + y.variance(of_y))
        witnesses[i, j], witnesses[j, i] = x.in_row_order(of_x), y.in_row_order(of_y)

    used = widths[0] if len(widths) == 1 else tuple(widths)
    margins = np.minimum(margins, 2)  # squared MMD with this kernel lies in [0, 2]
    return GapTable(values, p_values, values - margins, values + margins, used, witnesses)


def two_sample_test(
    x: ArrayLike,
    y: ArrayLike,
    *,
    bandwidth: Bandwidth = None,
    permutations: int = 1000,
    seed: int = 0,
    groups: Sequence[ArrayLike | None] | None = None,
    confidence: float = 0.95,
) -> TwoSampleResult:
    """Do the rows of x (n, d) and y (m, d) come from one distribution? An exact permutation test.

    `groups` is a pair of label arrays, for rows that are not independent (questions about one
    image, say); whole groups are then permuted. The p-value is at least 1 / (permutations + 1).
    """
    table = gap_table(
        [x, y],
        bandwidth=bandwidth,
        permutations=permutations,
        seed=seed,
        groups=groups,
        confidence=confidence,
        names="xy",
    )
    return TwoSampleResult(
        mmd2=float(table.mmd2[0, 1]),
        p_value=float(table.p_value[0, 1]),
        bandwidth=table.bandwidth,
        interval=(float(table.low[0, 1]), float(table.high[0, 1])),
        witness_x=table.witness(0, 1),
        witness_y=table.witness(1, 0),
    )

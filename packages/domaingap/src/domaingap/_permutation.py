"""An exact permutation test whose cost does not grow with the data.

Units (rows, or groups of rows) are dealt at random into bundles of equal count, and the kernel
pass sums over each pair of bundles as it goes. Whole bundles are then permuted. If units are
exchangeable, so are bundles, so the test is exact, and its statistic is the MMD of all the rows.
Up to 512 units a dataset, a bundle is one unit and this is the textbook test.
(Domingo-Enrich, Dwivedi and Mackey 2025, "Cheap Permutation Testing", study its power.)

The few units left over, and most of a dataset that dwarfs the other, stay on their own side.
"""

import math
from typing import NamedTuple

import numpy as np

from domaingap._arrays import Floats, Indices
from domaingap._mmd import estimate
from domaingap._units import Units

_MOST_BUNDLES = 512
_FEWEST_BUNDLES = 32
_AT_ONCE = 500  # permutations


class Side(NamedTuple):
    """One dataset as the test sees it. Kernel sums include the diagonal."""

    rows: int
    sizes: Floats  # rows in each bundle that may move
    within: Floats  # (bundles, bundles) kernel sums
    to_own: Floats  # each bundle's sum against the whole of its own dataset
    to_other: Floats  # and against the whole of the other
    total: float  # over the whole dataset against itself


def covering_size(units: Units) -> int:
    """The least bundle size at which all the units take part: a power of two, so pairs share it."""
    return 1 << (math.ceil(units.count / _MOST_BUNDLES) - 1).bit_length()


def bundle_size(a: Units, b: Units) -> int:
    """Units in a bundle, for this pair of datasets."""
    coarsest = max(1, min(a.count, b.count) // _FEWEST_BUNDLES)
    return min(max(covering_size(a), covering_size(b)), 1 << (coarsest.bit_length() - 1))


def bundle_count(units: Units, size: int) -> int:
    """How many bundles may move."""
    return min(units.count // size, _MOST_BUNDLES)


def bundles(units: Units, size: int) -> Indices:
    """Each position's bundle. One last bundle holds the rows that stay."""
    return np.minimum(units.unit // size, bundle_count(units, size))


def p_value(
    x: Side, y: Side, between: Floats, total: float, permutations: int, rng: np.random.Generator
) -> float:
    """(1 + b) / (1 + permutations), where b permutations reach the observed unbiased MMD.

    `between` holds the kernel sums of x's bundles with y's, and `total` those of all x with all y.
    """
    kernel = np.block([[x.within, between], [between.T, y.within]])
    sizes = np.concatenate([x.sizes, y.sizes])
    to_x = np.concatenate([x.to_own, y.to_other])
    to_y = np.concatenate([x.to_other, y.to_own])
    in_x = np.arange(len(sizes)) < len(x.sizes)
    observed = estimate(x.total, total, y.total, x.rows, y.rows, biased=False)

    statistics = []
    for start in range(0, permutations, _AT_ONCE):
        keys = rng.random((min(_AT_ONCE, permutations - start), len(sizes)))
        cut = np.partition(keys, len(x.sizes), axis=1)[:, len(x.sizes), None]
        moves = (keys < cut).astype(np.float64) - in_x  # 1 joins x, -1 leaves it
        among = np.einsum("ij,ij->i", moves @ kernel, moves)
        with_x, with_y, gained = moves @ to_x, moves @ to_y, moves @ sizes
        n, m = x.rows + gained, y.rows - gained
        xx, yy = x.total + 2 * with_x + among, y.total - 2 * with_y + among
        xy = total + with_y - with_x - among
        # Unequal groups can leave a side with one row. It has no estimate, and counts against us.
        defined = (n > 1) & (m > 1)
        values = estimate(xx, xy, yy, np.maximum(n, 2), np.maximum(m, 2), biased=False)
        statistics.append(np.where(defined, values, np.inf))
    null = np.concatenate(statistics)
    # Arrangements that tie in exact arithmetic differ a little once the data is rounded.
    finite = null[np.isfinite(null)]
    tolerance = 1e-14 + (1e-3 * finite.std() if finite.size else 0)
    return (1 + int((null >= observed - tolerance).sum())) / (1 + permutations)

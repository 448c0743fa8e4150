"""Squared maximum mean discrepancy with the kernel exp(-|x - y|² / (2 bandwidth²))."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from domaingap._arrays import Floats, checked
from domaingap._bandwidth import Bandwidth, as_bandwidths, resolve
from domaingap._pool import Pool


def estimate(xx: Any, xy: Any, yy: Any, n: Any, m: Any, biased: bool) -> Any:
    """Squared MMD from the kernel's sums over three blocks, diagonals included. Broadcasts."""
    if biased:
        return abs(xx / (n * n) + yy / (m * m) - 2 * xy / (n * m))  # rounding can dip below zero
    return (xx - n) / (n * (n - 1)) + (yy - m) / (m * (m - 1)) - 2 * xy / (n * m)


def _by_bandwidth(
    datasets: Sequence[ArrayLike], names: Sequence[str] | None, bandwidth: Bandwidth, biased: bool
) -> dict[tuple[int, int], list[float]]:
    arrays, names = checked(datasets, names)
    pool = Pool(arrays, names, resolve(bandwidth, arrays))
    own = [pool.totals(i, i).tolist() for i in range(len(arrays))]
    return {
        (i, j): [
            float(estimate(xx, xy, yy, len(arrays[i]), len(arrays[j]), biased))
            for xx, xy, yy in zip(own[i], pool.totals(i, j).tolist(), own[j], strict=True)
        ]
        for i, j in combinations(range(len(arrays)), 2)
    }


def mmd2(x: ArrayLike, y: ArrayLike, *, bandwidth: Bandwidth = None, biased: bool = False) -> float:
    """Squared MMD between the rows of x (n, d) and y (m, d): E k(x,x') + E k(y,y') - 2 E k(x,y).

    The default bandwidth is the median distance; a sequence of bandwidths averages their kernels.
    The unbiased estimate can be slightly negative. `biased=True` is Eq. 1 of Zhang et al. 2021.
    """
    values = _by_bandwidth([x, y], "xy", bandwidth, biased)[0, 1]
    return sum(values) / len(values)


def mmd2_profile(
    x: ArrayLike, y: ArrayLike, *, bandwidths: Sequence[float], biased: bool = False
) -> Floats:
    """Squared MMD at each of several bandwidths, from one pass over the distances."""
    return np.array(_by_bandwidth([x, y], "xy", as_bandwidths(bandwidths), biased)[0, 1])


def mmd2_matrix(
    datasets: Sequence[ArrayLike], *, bandwidth: Bandwidth = None, biased: bool = False
) -> Floats:
    """Squared MMD of every pair of k datasets: symmetric (k, k), with zeros on the diagonal.

    One bandwidth serves the whole table, so that its cells compare.
    """
    table = np.zeros((len(datasets), len(datasets)))
    for (i, j), values in _by_bandwidth(datasets, None, bandwidth, biased).items():
        table[i, j] = table[j, i] = sum(values) / len(values)
    return table

"""The kernel's width: the caller's, or the median distance."""

import math
import sys
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from domaingap import _native
from domaingap._arrays import Rows
from domaingap._threads import thread_count

Bandwidth = float | Sequence[float] | None

_SAMPLE_ROWS = 1024
# All bandwidths of one pass share float32 distances, measured in the least of them.
_WIDEST_RATIO = 1e12
# Float64 data can be too large or too small to square; this power of two brings it back.
_RESCALE = 2.0**600


def as_bandwidths(bandwidth: Any) -> list[float]:
    """One or more positive, finite widths."""
    given = bandwidth.tolist() if hasattr(bandwidth, "tolist") else bandwidth
    values = given if isinstance(given, list | tuple | range) else [given]
    if not values or not all(isinstance(v, Real) and 0 < float(v) < math.inf for v in values):
        raise ValueError(f"bandwidth must be one or more positive numbers, got {bandwidth!r}")
    widths = [float(value) for value in values]
    if max(widths) > _WIDEST_RATIO * min(widths):
        raise ValueError(f"bandwidths must lie within a factor of 1e12, got {bandwidth!r}")
    return widths


def _subsample(arrays: Sequence[Rows]) -> Sequence[Rows]:
    # Each dataset is sampled on its own, so that their order makes no difference.
    pooled = sum(map(len, arrays))
    if pooled <= _SAMPLE_ROWS:
        return arrays
    samples = []
    for rows in arrays:
        share = math.ceil(len(rows) * _SAMPLE_ROWS / pooled)
        chosen = np.random.default_rng(0).choice(len(rows), share, replace=False)
        samples.append(rows[np.sort(chosen)])
    return samples


def _median(sample: Sequence[Rows], scale: float, threads: int) -> float:
    squared = _native.pairwise_distances(sample, scale, threads)
    squared = squared[squared > 0]
    if not squared.size:
        return 0.0
    middle = squared.size // 2
    squared.partition(middle)
    lower = squared[middle] if squared.size % 2 else squared[:middle].max()
    return (math.sqrt(lower) + math.sqrt(squared[middle])) / 2 / scale


def median_distance(arrays: Sequence[Rows], threads: int | None = None) -> float:
    """The median non-zero distance in a seeded subsample of the pooled rows, or 1 if none is."""
    sample, threads = _subsample(arrays), threads or thread_count()
    median = _median(sample, 1.0, threads)
    if not 1e-140 < median < 1e140:
        median = _median(sample, _RESCALE if median < 1 else 1 / _RESCALE, threads)
    return min(median, sys.float_info.max) or 1.0


def resolve(bandwidth: Bandwidth, arrays: Sequence[Rows]) -> list[float]:
    """The widths to use for these arrays."""
    return [median_distance(arrays)] if bandwidth is None else as_bandwidths(bandwidth)

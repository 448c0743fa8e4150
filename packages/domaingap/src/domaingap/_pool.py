"""Kernel sums between datasets: the one door to the native engine's large-table path."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from domaingap import _native
from domaingap._arrays import Floats, Indices, Rows
from domaingap._threads import thread_count

# In multiply-adds. Below this, the CPU is done before a GPU has been set up.
_GPU_WORK = 1e10


class Sums(NamedTuple):
    """Sums of the kernel over one block. Within a dataset, a row's pair with itself is included."""

    rows: Floats  # (bandwidths, n)
    columns: Floats  # (bandwidths, m)
    bins: Floats  # (row bins, column bins), averaged over the bandwidths


@cache
def _verified_gpu() -> bool:
    """Whether a GPU is present. Before its first use, it must agree with the CPU."""
    if not _native.cuda_usable():
        return False
    rng = np.random.default_rng(0)
    arrays = [rng.normal(size=(n, 75)) for n in (301, 170)]
    bins = [np.arange(len(rows)) // 3 for rows in arrays]
    pool = _native.Pool(arrays, [None, None], [12.0, 20.0], 1)
    for j in (0, 1):
        on_gpu, on_cpu = (pool.sums(0, j, bins[0], bins[j], gpu) for gpu in (True, False))
        if not all(np.allclose(a, b, rtol=1e-6) for a, b in zip(on_gpu, on_cpu, strict=True)):
            raise RuntimeError(
                "domaingap: the CUDA kernel disagrees with the CPU on this device. "
                'Please report it; set CUDA_VISIBLE_DEVICES="" to use the CPU.'
            )
    return True


class Pool:
    """Datasets made ready for the kernel, each in the order given by `orders`, if any."""

    def __init__(
        self,
        arrays: Sequence[Rows],
        names: Sequence[str],
        bandwidths: Sequence[float],
        orders: Sequence[Indices | None] | None = None,
    ) -> None:
        orders = orders or [None] * len(arrays)
        self._native = _native.Pool(arrays, orders, bandwidths, thread_count())
        for i, name in enumerate(names):
            if (row := self._native.first_bad_row(i)) is not None:
                raise ValueError(f"{name} has a NaN or infinite value in row {row}")
        work = sum(map(len, arrays)) ** 2 / 2 * (arrays[0].shape[1] + 64)
        self._on_gpu = work >= _GPU_WORK and not _native.forked() and _verified_gpu()

    def totals(self, i: int, j: int) -> Floats:
        """The kernel's sum over all pairs, for each bandwidth."""
        rows, _, _ = self._native.sums(i, j, None, None, self._on_gpu)
        totals: Floats = rows.sum(axis=1, dtype=np.float64) / _native.ONE
        return totals

    def sums(self, i: int, j: int, i_bins: Indices, j_bins: Indices) -> Sums:
        """Sums over as many leading rows as have a bin. Bins ascend from 0."""
        rows, columns, bins = self._native.sums(i, j, i_bins, j_bins, self._on_gpu)
        return Sums(rows / _native.ONE, columns / _native.ONE, bins / (_native.ONE * len(rows)))

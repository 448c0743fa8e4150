from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

ONE: int
MOST_CONSTANTS: int

def instruction_sets() -> list[str]: ...
def use_instruction_set(name: str, /) -> None: ...
def cuda_built() -> bool: ...
def cuda_usable() -> bool: ...
def forked() -> bool: ...
def pairwise_distances(
    arrays: Sequence[NDArray[Any]], scale: float, threads: int, /
) -> NDArray[np.float64]: ...

class Pool:
    def __init__(
        self,
        arrays: Sequence[NDArray[Any]],
        orders: Sequence[NDArray[np.int64] | None],
        bandwidths: Sequence[float],
        threads: int,
        /,
    ) -> None: ...
    def first_bad_row(self, dataset: int, /) -> int | None: ...
    def sums(
        self,
        i: int,
        j: int,
        i_bins: NDArray[np.int64] | None,
        j_bins: NDArray[np.int64] | None,
        on_gpu: bool,
        /,
    ) -> tuple[NDArray[np.uint64], NDArray[np.uint64], NDArray[np.uint64]]: ...

class MmdLoss:
    def __init__(
        self,
        pointers: Sequence[int],
        batch: int,
        n: int,
        m: int,
        width: int,
        kernels: int,
        biased: bool,
        constants: Sequence[float],
        /,
    ) -> None: ...
    def run_cpu(self, threads: int, /) -> None: ...
    def workspace_bytes(self) -> int: ...
    def run_cuda(self, workspace: int, stream: int, /) -> None: ...

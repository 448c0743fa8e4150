"""Checks that turn a caller's data into arrays the kernels can read in place."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Rows = NDArray[Any]
Floats = NDArray[np.float64]
Indices = NDArray[np.int64]


def _as_rows(data: Any, name: str) -> Rows:
    if hasattr(data, "detach"):  # a torch tensor; numpy has no bfloat16
        data = data.detach().cpu()
        data = data.float() if str(data.dtype) == "torch.bfloat16" else data
    if np.ma.is_masked(data):
        raise ValueError(f"{name} has masked values; fill or drop them first")
    try:
        rows = np.asarray(data)
        if rows.dtype.kind == "O":
            rows = rows.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(_ragged(data, name) or f"{name} must hold numbers: {error}") from None
    if rows.dtype.kind not in "fiub":
        raise ValueError(f"{name} must hold real numbers, got {rows.dtype}")
    if rows.dtype.itemsize > 8 or not rows.dtype.isnative:
        rows = rows.astype(np.float64)
    if rows.ndim == 1:
        rows = rows[:, None]
    if rows.ndim != 2 or rows.shape[1] == 0:
        raise ValueError(f"{name} must have shape (rows, columns), got {rows.shape}")
    if len(rows) < 2:
        raise ValueError(f"{name} needs at least 2 rows, got {len(rows)}")
    return rows


def _ragged(data: Any, name: str) -> str | None:
    widths = [np.size(row) for row in data] if isinstance(data, list | tuple) else []
    for row, width in enumerate(widths):
        if width != widths[0]:
            return f"{name} has {width} values in row {row}, but {widths[0]} in row 0"
    return None


def checked(
    datasets: Sequence[ArrayLike], names: Sequence[str] | None
) -> tuple[list[Rows], Sequence[str]]:
    """Two or more (n, d) arrays of one width, with the names that errors call them by."""
    if len(datasets) < 2:
        raise ValueError(f"expected at least 2 datasets, got {len(datasets)}")
    if names is None:
        names = [f"datasets[{i}]" for i in range(len(datasets))]
    if len(names) != len(datasets):
        raise ValueError(f"expected a name for each of {len(datasets)} datasets, got {len(names)}")
    arrays = [_as_rows(data, name) for data, name in zip(datasets, names, strict=True)]
    width = arrays[0].shape[1]
    for rows, name in zip(arrays, names, strict=True):
        if rows.shape[1] != width:
            raise ValueError(
                f"each row of {name} has {rows.shape[1]} columns, but {names[0]} has {width}"
            )
    return arrays, names

"""A file of torch weights, read without running any code that it holds.

Torch does so only for the zip files that it has written since version 1.6, and pytorch-AdaIN's are
older. They hold three pickles of header, the state, the keys of its storages, and then each
storage's length and bytes.
"""

import pickle
from collections import OrderedDict
from typing import Any, BinaryIO

import numpy as np
import torch


class _Places(pickle.Unpickler):
    """Gives each float32 tensor as its storage's key, its offset, its shape and its strides."""

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case (("torch" | "torch.cuda"), "FloatStorage"):
                return None
            case "torch._utils", ("_rebuild_tensor" | "_rebuild_tensor_v2"):
                return lambda storage, offset, shape, strides, *_: (
                    storage[0],
                    storage[1] + offset,
                    shape,
                    strides,
                )
        raise pickle.UnpicklingError(f"{module}.{name} is not part of a float32 state")

    def persistent_load(self, pid: Any) -> tuple[str, int]:
        _, _, key, _, _, view = pid
        return key, view[1] if view else 0


def _read_storage(file: BinaryIO) -> torch.Tensor:
    count = int.from_bytes(file.read(8), "little")
    return torch.from_numpy(np.fromfile(file, "<f4", count))


def read_state(file: BinaryIO) -> dict[str, torch.Tensor]:
    """The tensors by name, on the CPU. A damaged file can raise anything."""
    zipped = file.read(2) == b"PK"
    file.seek(0)
    if zipped:
        return dict(torch.load(file, map_location="cpu", weights_only=True))
    *_, places, keys = (_Places(file, encoding="utf-8").load() for _ in range(5))
    storages = {key: _read_storage(file) for key in keys}
    return {
        name: storages[key].as_strided(shape, strides, offset)
        for name, (key, offset, shape, strides) in places.items()
    }

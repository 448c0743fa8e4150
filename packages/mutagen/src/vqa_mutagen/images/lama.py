"""A learned inpainter in LaMa's ONNX convention (Suvorov et al., 2022).

The model takes `image` (1, 3, H, W), RGB from 0 to 1, and `mask` (1, 1, H, W), 1 in the hole. It
returns (1, 3, H, W), from 0 to 255 or from 0 to 1. H and W are fixed, or multiples of 8.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from vqa_mutagen.images.files import Pixels
from vqa_mutagen.images.masks import Box, Mask, Region

_HUB_FILE = "lama_fp32.onnx"
_SIDE = 512  # what LaMa is run at, and so the most context that it is given unscaled


class Lama:
    """One loaded model."""

    def __init__(self, name: str) -> None:
        try:
            import onnxruntime
        except ImportError:
            raise ValueError("a learned inpainter needs vqa-mutagen's extra [lama]") from None
        path = _locate(name)
        try:
            self._session = onnxruntime.InferenceSession(
                str(path), providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise ValueError(f"{name} is not an ONNX model: {error}") from None
        inputs = self._session.get_inputs()
        by_channels = {each.shape[1]: each for each in inputs if len(each.shape) == 4}
        if len(inputs) != 2 or by_channels.keys() != {1, 3}:
            found = ", ".join(f"{each.name} {each.shape}" for each in inputs)
            raise ValueError(
                f"{name} must take an image (1, 3, H, W) and a mask (1, 1, H, W); it takes {found}"
            )
        self._image, self._mask = by_channels[3], by_channels[1]
        # Exports differ in their output's range, which a white picture reveals.
        white = self._run(np.ones((64, 64, 3), np.float32), np.zeros((64, 64), np.float32))
        self._gain = 255 if white.max() < 16 else 1

    def _run(self, image: NDArray[Any], mask: NDArray[Any]) -> NDArray[Any]:
        """The model's result at the size of `image`, (height, width, 3)."""
        scale = min(1.0, _SIDE / max(mask.shape))
        height, width = (
            fixed if isinstance(fixed, int) else 8 * math.ceil(side * scale / 8)
            for fixed, side in zip(self._image.shape[2:], mask.shape, strict=True)
        )
        feed = {
            self._image.name: cv2.resize(image, (width, height)).transpose(2, 0, 1)[None],
            self._mask.name: np.ceil(cv2.resize(mask, (width, height)).clip(0, 1))[None, None],
        }
        result = self._session.run(None, feed)[0][0].transpose(1, 2, 0)
        return np.asarray(cv2.resize(result, mask.shape[::-1]))

    def fill(self, pixels: Pixels, hole: Region, avoid: Callable[[Box], Mask]) -> None:
        """Fills the hole in place. A network cannot be told what to `avoid` copying."""
        longest = max(hole.box.width, hole.box.height)
        context = hole.box.grown(max(longest, _SIDE - longest) // 2) & Box.frame(pixels)
        crop, missing = pixels[context.slices], hole.within(context)
        # Blanked before scaling, so that none of the object bleeds out of the hole.
        image = (crop * ~missing[..., None]).astype(np.float32) / 255
        result = self._gain * self._run(image, missing.astype(np.float32))
        crop[missing] = result[missing].round().clip(0, 255)


def _locate(name: str) -> Path:
    """A file, or "owner/repository[/file.onnx]" on the Hugging Face hub."""
    if Path(name).is_file():
        return Path(name)
    parts = name.split("/", 2)
    if len(parts) < 2 or parts[0] in ("", ".", "..") or parts[1].endswith(".onnx"):
        raise ValueError(f"the inpainter {name!r} is neither a file nor a hub name (owner/model)")
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download("/".join(parts[:2]), parts[2] if parts[2:] else _HUB_FILE))
    except Exception as error:  # they differ between releases and HTTP libraries
        cause = str(error).strip().partition("\n")[0]
        raise ValueError(f"the inpainter {name!r} is no file, and the hub says: {cause}") from None


@lru_cache(maxsize=2)
def load(name: str) -> Lama:
    """The model of that name, loaded once in each process."""
    return Lama(name)

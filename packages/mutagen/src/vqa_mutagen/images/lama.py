"""A learned inpainter in LaMa's ONNX convention (Suvorov et al., 2022).

The model takes `image` (1, 3, H, W), RGB from 0 to 1, and `mask` (1, 1, H, W), 1 in the hole. It
returns (1, 3, H, W), from 0 to 255 or from 0 to 1. H and W are fixed, or multiples of 8.
"""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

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

    def fill(self, pixels: NDArray[np.uint8], hole: Region, avoid: Callable[[Box], Mask]) -> None:
        """Fills the hole in place. A network cannot be told what to `avoid` copying."""
        frame = Box(0, 0, pixels.shape[1], pixels.shape[0])
        longest = max(hole.box.width, hole.box.height)
        context = hole.box.grown(max(longest, _SIDE - longest) // 2) & frame
        crop, missing = pixels[context.slices], hole.within(context)
        scale = min(1.0, _SIDE / max(missing.shape))
        height, width = (
            fixed if isinstance(fixed, int) else 8 * -int(-side * scale // 8)
            for fixed, side in zip(self._image.shape[2:], missing.shape, strict=True)
        )
        # Blanked before scaling, so that none of the object bleeds out of the hole.
        image = cv2.resize(crop * ~missing[..., None], (width, height)).astype(np.float32) / 255
        mask = (cv2.resize(missing.astype(np.float32), (width, height)) > 0).astype(np.float32)
        feed = {self._image.name: image.transpose(2, 0, 1)[None], self._mask.name: mask[None, None]}
        result = self._session.run(None, feed)[0][0].transpose(1, 2, 0)
        if result.max() < 2:
            result = result * 255
        result = cv2.resize(result, missing.shape[::-1]).round().clip(0, 255)
        crop[missing] = result[missing]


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

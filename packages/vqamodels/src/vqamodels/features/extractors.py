"""Extractors turn images into regions: features (n, d), and boxes (n, 4) scaled to [0, 1]."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageOps

from vqadata.files import PathLike
from vqamodels.features.store import ExtractorInfo
from vqamodels.plugins import names_code

RegionFunction = Callable[[Image.Image], tuple[ArrayLike, ArrayLike]]


class Extractor(Protocol):
    info: ExtractorInfo

    def __call__(self, images: Sequence[Image.Image]) -> Sequence[tuple[ArrayLike, ArrayLike]]: ...


def open_image(path: PathLike) -> Image.Image:
    """The picture in RGB, upright."""
    try:
        with Image.open(path) as image:
            upright = ImageOps.exif_transpose(image)
            if upright.mode in ("I", "F"):  # Pillow would clip it to black or white
                raise ValueError("it has 32-bit pixels, whose range is unknown")
            if upright.mode.startswith("I;16"):  # Pillow would clip it to white, and not scale it
                upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
            return upright.convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"cannot read the image {path}: {error}") from None


def create_extractor(
    source: str | RegionFunction,
    *,
    regions: int | None = None,
    stage: int | None = None,
    name: str | None = None,
) -> Extractor:
    """An extractor from a transformers model (a hub name or a folder), or from your own function.

    A detector gives its `regions` most confident objects (36 by default). Any other vision model
    gives its last feature map, or that of a `stage` counted from 1, pooled to `regions` cells (a
    square number, 49 by default). `pixels:128` keeps the pictures themselves, at that side.
    A function, or its name as `module:function` or `file.py:function`, maps a PIL image to
    features (n, d) and boxes (n, 4) as x1, y1, x2, y2 in pixels. `name` is its identity in stores
    and checkpoints.
    """
    own = callable(source) or names_code(source)
    if own or str(source).partition(":")[0] == "pixels":
        if regions is not None or stage is not None:
            raise ValueError("`regions` and `stage` are for a transformers model; leave them out")
        if not own:
            return _Pixels(str(source))
    from vqamodels.features.networks import OwnExtractor, pretrained_extractor  # imports torch

    if own:
        return OwnExtractor(source, name)
    if name is not None:
        raise ValueError("a transformers model is identified by its weights; leave out `name`")
    if regions is not None and regions < 1:
        raise ValueError(f"regions must be positive, got {regions}")
    return pretrained_extractor(str(source), regions, stage)


class _Pixels:
    """A picture's rows stand as its regions: (side, 3 side), RGB scaled to [-1, 1]."""

    def __init__(self, source: str) -> None:
        side = source.partition(":")[2] or "128"
        if not side.isdecimal() or not 8 <= int(side) <= 1024:
            raise ValueError(f"expected pixels:SIDE with a side of 8 to 1024, got {source!r}")
        self._side = int(side)
        self.info = ExtractorInfo(f"pixels:{self._side}", "pixels", f"pixels:{self._side}")
        edges = np.linspace(0, 1, self._side + 1)
        self._boxes = np.stack(np.broadcast_arrays(0, edges[:-1], 1, edges[1:]), axis=1)
        self._levels = np.linspace(-1, 1, 256).astype(np.float16)

    def __call__(self, images: Sequence[Image.Image]) -> list[tuple[ArrayLike, ArrayLike]]:
        size = self._side, self._side
        squares = (np.asarray(image.resize(size, Image.Resampling.BILINEAR)) for image in images)
        return [(self._levels.take(s).reshape(self._side, -1), self._boxes) for s in squares]

"""Where a model looked, as numbers and as a picture."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont, ImageOps

from vqadata import atomic_write
from vqadata.files import PathLike

_PANEL, _CAPTION, _GAP, _COLUMNS = 320, 26, 6, 4  # the first three in pixels
_DIMMEST = 0.2  # the brightness where there is no attention


@dataclass(frozen=True, eq=False)
class Attention:
    """An answer, with each step's `weights` (steps, R) over `boxes` (R, 4) of the image.

    Boxes are x1, y1, x2, y2 in [0, 1].
    """

    answer: str
    image: Image.Image
    weights: NDArray[np.float32]
    boxes: NDArray[np.float32]

    def draw(self) -> Image.Image:
        """The image, then a panel for each step: bright where it attends, its peak outlined."""
        scale = _PANEL / max(self.image.size)
        width, height = (max(1, round(side * scale)) for side in self.image.size)
        picture = self.image.resize((width, height), Image.Resampling.LANCZOS)
        panels = [("image", picture)] + [
            (f"step {step}, peak {weights.max():.2f}", self._highlight(picture, weights))
            for step, weights in enumerate(self.weights, 1)
        ]
        across, down = max(width, _PANEL // 2) + _GAP, height + _CAPTION + _GAP
        columns, rows = min(len(panels), _COLUMNS), math.ceil(len(panels) / _COLUMNS)
        sheet = Image.new("RGB", (columns * across - _GAP, rows * down - _GAP), "white")
        pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(16)
        for place, (caption, panel) in enumerate(panels):
            x, y = place % columns * across, place // columns * down
            pen.text((x, y + 3), caption, "black", font)
            sheet.paste(panel, (x, y + _CAPTION))
        return ImageOps.expand(sheet, _GAP, "white")

    def save(self, path: PathLike) -> None:
        """Writes `draw()` in the format that the suffix names."""
        if Image.registered_extensions().get(Path(path).suffix.lower()) not in Image.SAVE:
            raise ValueError(f"cannot write a picture to {path}; end its name in .png or .jpg")
        with atomic_write(path) as temporary:
            self.draw().save(temporary)

    def _highlight(self, picture: Image.Image, weights: NDArray[np.float32]) -> Image.Image:
        corners = (self.boxes * (picture.size * 2)).round().astype(int)
        light = np.zeros((picture.height, picture.width, 1), np.float32)
        for (x1, y1, x2, y2), weight in zip(corners, weights, strict=True):
            light[y1:y2, x1:x2] += weight
        light /= light.max() or 1
        shaded = np.asarray(picture) * (_DIMMEST + (1 - _DIMMEST) * light)
        panel = Image.fromarray(shaded.astype(np.uint8))
        x1, y1, x2, y2 = corners[weights.argmax()].tolist()
        ImageDraw.Draw(panel).rectangle((x1, y1, max(x1, x2), max(y1, y2)), None, "white", 2)
        return panel

"""The squares of photographs and paintings that a decoder is trained on."""

from functools import lru_cache
from pathlib import Path
from random import Random

import numpy as np

from vqa_mutagen.images.files import Pixels, fit, read_image
from vqa_mutagen.protocol import Skip
from vqa_mutagen.sources import SUFFIXES

_SIDE = 512
_TRIES = 100


class Crops:
    """Each step's batch, which depends only on the seed and the step."""

    def __init__(self, images: Path, styles: Path, count: int, side: int, seed: int) -> None:
        self._files = {folder: _listed(folder) for folder in (images, styles)}
        self._folders, self._side, self._seed = [images] * count + [styles] * count, side, seed

    def __repr__(self) -> str:
        return repr((list(self._files.values()), len(self._folders), self._side, self._seed))

    def __getitem__(self, step: int) -> Pixels:
        """The photographs and then the paintings, (2 * count, side, side, 3)."""
        random = Random(f"{self._seed} {step}")
        return np.stack([self._crop(folder, random) for folder in self._folders])

    def _crop(self, folder: Path, random: Random) -> Pixels:
        for _ in range(_TRIES):  # large collections always hold a few broken files
            pixels = _read(random.choice(self._files[folder]))
            if pixels is not None and min(pixels.shape[:2]) >= self._side:
                top, left = (random.randint(0, side - self._side) for side in pixels.shape[:2])
                return pixels[top : top + self._side, left : left + self._side]
        raise ValueError(
            f"nearly all the images in {folder} are corrupt, or smaller than the crop "
            f"once they are shrunk to {_SIDE} pixels"
        )


def _listed(folder: Path) -> list[Path]:
    files = sorted(path for path in folder.resolve().rglob("*") if path.suffix.lower() in SUFFIXES)
    if not files:
        raise ValueError(f"{folder} is not a folder of images")
    return files


@lru_cache(maxsize=512)
def _read(path: Path) -> Pixels | None:
    try:
        return fit(read_image(path), _SIDE)
    except Skip:
        return None

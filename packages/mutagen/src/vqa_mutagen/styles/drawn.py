"""The built-in styles, drawn by code. They are grey, since only luminance is transferred."""

import cv2
import numpy as np
from numpy.random import Generator

from vqa_mutagen.images.colors import Floats
from vqa_mutagen.images.files import Pixels

_SIDE = 384


def draw(name: str) -> Pixels:
    """The picture of one of `STYLES`, the same on every call."""
    painter = {"waves": _waves, "brush": _brush, "mosaic": _mosaic, "hatching": _hatching}[name]
    grey = painter(np.random.default_rng(0)).clip(0, 255).astype(np.uint8)
    return np.dstack([grey] * 3)


def _clouds(random: Generator, cells: int) -> Floats:
    """Smooth noise with a deviation near 1, and `cells` bumps along a side."""
    coarse = random.standard_normal((cells, cells), np.float32)
    return np.asarray(cv2.resize(coarse, (_SIDE, _SIDE), interpolation=cv2.INTER_CUBIC))


def _waves(random: Generator) -> Floats:
    """Swirling bands, as in a woodcut of water."""
    rows = np.arange(_SIDE, dtype=np.float32)[:, None]
    phase = 0.55 * rows + 13 * _clouds(random, 7) + 1.2 * _clouds(random, 24)
    return np.asarray(115 + 25 * _clouds(random, 8) + 55 * np.tanh(2 * np.sin(phase)))


def _brush(random: Generator) -> Floats:
    """Short dabs of thick paint along a flow."""
    tone, flow = 110 + 25 * _clouds(random, 8), 80 * _clouds(random, 6)
    canvas = tone.clip(0, 255).astype(np.uint8)
    for y, x in random.integers(_SIDE, size=(6000, 2)).tolist():
        angle = random.normal(flow[y, x], 9)
        shade = random.normal(tone[y, x], 45)
        axes = int(random.integers(6, 13)), int(random.integers(1, 3))
        cv2.ellipse(canvas, (x, y), axes, angle, 0, 360, [shade], -1, cv2.LINE_AA)
    return canvas.astype(np.float32)


def _mosaic(random: Generator) -> Floats:
    """Uneven tiles in dark grout."""
    seeds = np.ones((_SIDE, _SIDE), np.uint8)
    grid = np.mgrid[4 : _SIDE - 4 : 9, 4 : _SIDE - 4 : 9]
    seeds[*(grid + random.integers(-3, 4, grid.shape))] = 0
    _, tiles = cv2.distanceTransformWithLabels(seeds, cv2.DIST_L2, 5)
    grout = (tiles != np.roll(tiles, 1, 0)) | (tiles != np.roll(tiles, 1, 1))
    shades = 165 + 22 * random.standard_normal(int(tiles.max()) + 1, np.float32)
    return np.asarray(
        shades[tiles.astype(np.intp)] + 20 * _clouds(random, 8) - 80 * grout, np.float32
    )


def _hatching(random: Generator) -> Floats:
    """Patches of parallel pen lines on pale paper."""
    canvas = np.full((_SIDE, _SIDE), 225, np.uint8)
    for centre in random.uniform(0, _SIDE, (420, 2)):
        angle = random.uniform(0, np.pi)
        along = np.array([np.cos(angle), np.sin(angle)])
        for offset in range(-10, 11, 5):
            middle = centre + offset * along[::-1] * (1, -1)
            start, end = (
                np.rint(middle + reach * along).astype(int).tolist() for reach in (-13, 13)
            )
            cv2.line(canvas, start, end, [random.uniform(80, 160)], 1, cv2.LINE_AA)
    return canvas.astype(np.float32)

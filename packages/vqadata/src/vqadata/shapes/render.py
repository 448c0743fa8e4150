"""Paints a scene, and says which object each pixel shows."""

import colorsys
from functools import lru_cache
from random import Random

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vqadata.shapes.executor import Scene
from vqadata.shapes.scenes import COLORS
from vqadata.shapes.sprites import Floats, sprite

_COLOR_JITTER = 8


@lru_cache(maxsize=4)
def _patterns(size: int) -> list[Floats]:
    """Brightness factors near 1, twice the image's side, from which textures are cut."""
    noise = np.random.default_rng(0)
    y, x = np.mgrid[: 2 * size, : 2 * size] * (2 * np.pi / size)

    def blotches(across: int, down: int) -> Floats:
        coarse = Image.fromarray(noise.standard_normal((down, across), dtype=np.float32))
        return np.asarray(coarse.resize((2 * size, 2 * size), Image.Resampling.BICUBIC))

    patterns = (
        0.03 * blotches(128, 128),  # speckle
        0.04 * blotches(20, 20) + 0.015 * blotches(96, 96),  # stone
        0.04 * blotches(8, 110),  # wood
        0.05 * np.sin(11 * (x + y) + blotches(10, 10)),  # waves
        0.045 * np.tanh(6 * np.sin(4 * x) * np.sin(6 * y)),  # tiles
        0.05 * np.sin(14 * x) * np.sin(14 * y),  # weave
    )
    return [(1 + pattern[..., None]).astype(np.float32) for pattern in patterns]


def _texture(rng: Random, size: int, side: int) -> Floats:
    top, left = rng.randrange(size), rng.randrange(size)
    return rng.choice(_patterns(size))[top : top + side, left : left + side]


def _background(rng: Random, size: int) -> Floats:
    """A textured floor that fades between two muted tints, none of them an object's colour."""
    hue, value = rng.random(), rng.uniform(155, 190)
    far, near = (
        np.array(colorsys.hsv_to_rgb((hue + turn) % 1, rng.uniform(0.12, 0.26), value + lift))
        for turn, lift in ((0, -8), (rng.uniform(-0.12, 0.12), 8))
    )
    rows = far + (near - far) * (np.arange(size) / size)[:, None, None]
    return np.asarray(rows.astype(np.float32) * _texture(rng, size, size))


def render(scene: Scene, rng: Random, size: int) -> tuple[NDArray[np.uint8], NDArray[np.int8]]:
    """RGB pixels (size, size, 3), and the index of the object at each pixel, or -1."""
    canvas = _background(rng, size)
    labels = np.full((size, size), -1, np.int8)
    for index, thing in enumerate(scene["objects"]):
        mask, under, lit, gloss = sprite(
            thing["shape"], thing["pixel_radius"], thing["material"], thing["rotation"]
        )
        side = len(mask)
        left, top = (centre - side // 2 for centre in thing["pixel_coords"][:2])
        box = np.s_[top : top + side, left : left + side]
        paint = np.array(COLORS[thing["color"]], np.float32) + _COLOR_JITTER * rng.uniform(-1, 1)
        canvas[box] = under * canvas[box] + lit * _texture(rng, size, side) * paint + gloss
        labels[box][mask] = index
    return canvas.clip(0, 255).astype(np.uint8), labels

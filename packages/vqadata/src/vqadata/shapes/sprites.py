"""Each shape's outline and shading, seen from slightly above and lit from the upper left."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
# Where the shape is, and its normals: x to the right, y down, z towards the camera.
_Surface = tuple[NDArray[np.bool_], tuple[Floats, Floats, Floats]]

_SUPERSAMPLING = 3
_LIGHT = np.array([-0.5, -0.62, 0.6], np.float32)
_HALFWAY = np.array([-0.42, -0.2, 0.885], np.float32)
_TILT = 0.36  # the ratio of a flat circle's height to its width


class Sprite(NamedTuple):
    """Square layers of an object. A pixel becomes `under * behind + lit * colour + gloss`."""

    mask: NDArray[np.bool_]
    under: Floats
    lit: Floats
    gloss: Floats


def _sphere(x: Floats, y: Floats, turn: float) -> _Surface:
    depth = 1 - x * x - y * y
    return depth >= 0, (x, y, np.sqrt(depth.clip(0)))


def _cylinder(x: Floats, y: Floats, turn: float) -> _Surface:
    across = x / 0.72
    depth = np.sqrt((1 - across * across).clip(0))
    rim = depth * 0.72 * _TILT
    side = ~(np.abs(y + 0.78) <= rim)
    inside = (np.abs(across) <= 1) & (np.abs(y) <= 0.78 + rim)
    return inside, (across * side, side.astype(np.float32) - 1, np.where(side, depth, 0.4))


def _cone(x: Floats, y: Floats, turn: float) -> _Surface:
    width = ((y + 1.1) / 1.85).clip(1e-3, 1) * 0.98
    across = (x / width).clip(-1, 1)
    depth = np.sqrt(1 - across * across)
    inside = (np.abs(x) <= width) & (y >= -1.1) & (y <= 0.75 + depth * 0.98 * _TILT)
    return inside, (across, np.full_like(x, -0.35), depth)


def _cube(x: Floats, y: Floats, turn: float) -> _Surface:
    cos, sin, half, height = math.cos(turn), math.sin(turn), 0.74, 0.62
    # A ray through a pixel meets the top's plane at (u, v), and sinks as it travels on.
    far = -(y + height) / _TILT
    u, v = x * cos + far * sin, far * cos - x * sin
    enter_u, enter_v = (-half - u) / sin, (-half - v) / cos
    enter = np.maximum(np.maximum(enter_u, enter_v), 0)
    leave = np.minimum(np.minimum((half - u) / sin, (half - v) / cos), 2 * height / _TILT)
    faces = np.array([(0, -1, 0.4), (-cos, 0, sin), (sin, 0, cos)], np.float32)
    normals = faces[np.where(enter == 0, 0, np.where(enter_u > enter_v, 1, 2))]
    return enter <= leave, (normals[..., 0], normals[..., 1], normals[..., 2])


_SURFACES: dict[str, Callable[[Floats, Floats, float], _Surface]] = {
    "sphere": _sphere,
    "cylinder": _cylinder,
    "cone": _cone,
    "cube": _cube,
}


@lru_cache(maxsize=512)
def sprite(shape: str, radius: int, material: str, rotation: float) -> Sprite:
    """The layers of one object, `radius` pixels from its centre to its side."""
    side = 2 * math.ceil(radius * 1.2)
    fine = side * _SUPERSAMPLING
    axis = (np.arange(fine) + 0.5 - fine / 2) / (radius * _SUPERSAMPLING)
    x, y = (grid.astype(np.float32) for grid in np.meshgrid(axis, axis))
    inside, components = _SURFACES[shape](x, y, math.radians(rotation))
    normals = np.stack(components, axis=-1)
    normals /= np.linalg.norm(normals, axis=-1, keepdims=True)
    # Even the unlit side stays bright enough for its colour to keep its name.
    lit = 0.66 + 0.36 * (normals @ _LIGHT).clip(0)
    highlight = (normals @ _HALFWAY).clip(0)
    gloss = 130 * highlight**60 if material == "metal" and shape != "cube" else 12 * highlight**4
    if material == "metal" and shape == "cube":
        gloss = gloss + 110 * np.exp(-(((x + 0.4 * y + 0.35) / 0.09) ** 2))
    shadow = 0.35 * (1 - (x / 1.1) ** 2 - ((y - 0.8) / 0.36) ** 2).clip(0) ** 0.5

    def shrink(layer: NDArray[np.generic]) -> Floats:
        blocks = layer.astype(np.float32).reshape(side, _SUPERSAMPLING, side, _SUPERSAMPLING)
        return np.asarray(blocks.mean(axis=(1, 3)))

    layers = (~inside * (1 - shadow), inside * lit, inside * gloss)
    return Sprite(shrink(inside) >= 0.5, *(shrink(layer)[..., None] for layer in layers))

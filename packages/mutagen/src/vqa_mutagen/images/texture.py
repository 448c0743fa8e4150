"""The default inpainter, which needs no weights: it fills a hole with patches from around it.

The hole is tiled from its rim inwards. Each tile takes the nearby patch that best continues what
is already there, judged on a coarse copy with a fourth channel for roughness, so that grass is
matched by grass and not by a blur of its colour. The coarse copy has about the same size for any
hole, so the search costs two small matrix products a tile.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from vqa_mutagen.images.files import Pixels
from vqa_mutagen.images.masks import Box, Mask, Region

Image = NDArray[Any]

_TILE, _STEP = 8, 6  # in coarse cells; tiles overlap by the difference
_CELLS_ACROSS = 15
_MAX_PATCHES, _MIN_PATCHES = 256, 12
# How far a cell is trusted when it is original, copied or only interpolated.
_KNOWN, _COPIED, _GUESSED = 1.0, 0.5, 0.12
# The squared colour error that a cell of distance costs. Scenes change less sideways than upwards.
_COST_DOWN, _COST_ACROSS = 9.0, 1.5


def fill(pixels: Pixels, hole: Region, avoid: Callable[[Box], Mask]) -> None:
    """Fills the hole in place, copying nothing from it or from where `avoid(box)` is true."""
    frame = Box.frame(pixels)
    cell = max(1, min(round(math.sqrt(hole.box.area) / _CELLS_ACROSS), max(frame) // 80))
    reach = max(13 * cell, min(hole.box.width, hole.box.height) // 2)
    context = hole.box.grown(reach) & frame
    missing = hole.within(context)
    barred = missing | avoid(context)
    crop = pixels[context.slices]
    while (filled := _synthesise(crop, missing, barred, cell)) is None:
        cell //= 2
    inside = hole.box.relative_to(context).slices
    # The fill fades in over the hole's outermost pixels, which lie clear of the object.
    alpha = cv2.blur(missing[inside].astype(np.float32), (3, 3)) * missing[inside]
    crop[inside] = cv2.blendLinear(filled[inside], crop[inside], alpha, 1 - alpha)


def _synthesise(crop: Image, missing: Image, barred: Image, cell: int) -> Image | None:
    """The crop with its hole filled, or None if the free parts are too narrow for this cell."""
    # The padding lets tiles hang over the image's border.
    pad = _TILE // 2 * cell
    sides = (pad, pad + -crop.shape[0] % cell, pad, pad + -crop.shape[1] % cell)
    canvas = cv2.copyMakeBorder(crop, *sides, cv2.BORDER_REPLICATE)
    empty = _any_in_cell(missing, sides, cell, outside=0)
    usable = ~_any_in_cell(barred, sides, cell, outside=255)
    square = np.ones((_TILE, _TILE), np.uint8)
    corners = np.argwhere(cv2.erode(usable.view(np.uint8), square, anchor=(0, 0)))
    if len(corners) < _MIN_PATCHES and cell > 1:
        return None
    coarse = _describe(canvas, cell)
    # Hemmed in by other objects, a hole can only take on their colours.
    guide = _interpolate(coarse, usable if usable.any() else ~empty)
    if len(corners):
        corners = corners[:: -(-len(corners) // _MAX_PATCHES) | 1]
        _quilt(canvas, _match(guide, usable, empty, corners), cell, coarse, usable, empty)
    else:
        canvas = guide[..., :3].clip(0, 255).astype(np.uint8)
    return canvas[pad : pad + crop.shape[0], pad : pad + crop.shape[1]]


def _shrink(image: Image, cell: int) -> Image:
    size = (image.shape[1] // cell, image.shape[0] // cell)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def _any_in_cell(mask: Image, sides: tuple[int, int, int, int], cell: int, outside: int) -> Image:
    padded = cv2.copyMakeBorder(
        mask.view(np.uint8) * 255, *sides, cv2.BORDER_CONSTANT, value=outside
    )
    return _shrink(padded, cell) > 0


def _describe(canvas: Image, cell: int) -> Image:
    """Each cell's mean colour and roughness."""
    grey = cv2.cvtColor(canvas, cv2.COLOR_RGB2GRAY)
    roughness = cv2.convertScaleAbs(cv2.Laplacian(grey, cv2.CV_16S))
    return np.dstack([_shrink(canvas, cell), _shrink(roughness, cell)]).astype(np.float32)


def _interpolate(values: Image, known: Image) -> Image:
    """The known values, and between them a smooth blend of the nearest ones (pull-push)."""
    weight = np.repeat(known.astype(np.float32)[..., None], values.shape[2], axis=2)
    levels: list[tuple[Image, Image]] = [(values * weight, weight)]
    while max(levels[-1][0].shape[:2]) > 1:
        levels.append((cv2.pyrDown(levels[-1][0]), cv2.pyrDown(levels[-1][1])))
    total, weight = levels.pop()
    blend: Image = total / (weight + 1e-9)
    for total, weight in reversed(levels):
        wider = cv2.pyrUp(blend, dstsize=total.shape[1::-1])
        blend = (total + 0.02 * wider) / (weight + 0.02)
    return np.where(known[..., None], values, blend)


def _tiles(empty: Image) -> list[tuple[int, int]]:
    """The corners of tiles that cover the hole and a rim, those with least to invent first."""
    x, y, width, height = cv2.boundingRect(empty.view(np.uint8))
    depth = cv2.distanceTransform(empty.view(np.uint8), cv2.DIST_L1, 3)
    depth = cv2.boxFilter(depth, -1, (_TILE, _TILE), anchor=(0, 0), normalize=False)
    rows, columns = (
        np.linspace(start - 3, start + size - 5, -(-max(size - 2, 0) // _STEP) + 1, dtype=int)
        for start, size in ((y, height), (x, width))
    )
    tiles = [(row, column) for row in rows.tolist() for column in columns.tolist()]
    return sorted((tile for tile in tiles if depth[tile] > 0.5), key=lambda tile: depth[tile])


def _match(
    guide: Image, usable: Image, empty: Image, corners: Image
) -> Iterator[tuple[int, int, int, int]]:
    """Each tile's row and column, and its patch's. `guide` takes the patches as they come."""
    windows = sliding_window_view(guide, (_TILE, _TILE, 4))[:, :, 0]
    patches = windows[corners[:, 0], corners[:, 1]]
    flat = patches.reshape(len(corners), -1)
    by_pixel = np.square(patches).reshape(-1, 4) @ np.full(4, 0.5, np.float32)
    half_squares = by_pixel.reshape(len(corners), -1)
    trust = np.where(usable, np.float32(_KNOWN), np.float32(_GUESSED))[..., None]
    sources, tiles = corners.tolist(), _tiles(empty)
    down, across = np.array(tiles, np.float32).T[..., None] - corners.T[:, None].astype(np.float32)
    distances = (_COST_DOWN * np.abs(down) + _COST_ACROSS * np.abs(across)) / 2
    for (row, column), distance in zip(tiles, distances, strict=True):
        wanted = guide[row : row + _TILE, column : column + _TILE]
        weight = trust[row : row + _TILE, column : column + _TILE]
        weights = weight.ravel()
        # Half the weighted squared error, less the term that is the same for every patch.
        errors = half_squares.dot(weights) - flat.dot((wanted * weight).ravel())
        best = (errors + distance * weights.sum()).argmin()
        np.copyto(wanted, patches[best], where=weight < _COPIED)
        np.maximum(weight, _COPIED, out=weight)
        yield row, column, sources[best][0], sources[best][1]


@cache
def _window(cell: int) -> Image:
    ramp = (np.arange(_TILE * cell, dtype=np.float32) + 0.5) / ((_TILE - _STEP) * cell)
    edge = np.minimum(ramp, ramp[::-1]).clip(max=1)
    return np.outer(edge, edge).astype(np.float32)


def _quilt(
    canvas: Image,
    matches: Iterator[tuple[int, int, int, int]],
    cell: int,
    coarse: Image,
    usable: Image,
    empty: Image,
) -> None:
    """Lays the patches, then shifts their colours smoothly so that they meet the rim's."""
    source, side = canvas.copy(), _TILE * cell
    weights = np.zeros(canvas.shape[:2], np.float32)
    for match in matches:
        row, column, y, x = (cell * value for value in match)
        tile = np.s_[row : row + side, column : column + side]
        patch = source[y : y + side, x : x + side]
        canvas[tile] = cv2.blendLinear(patch, canvas[tile], _window(cell), weights[tile])
        weights[tile] += _window(cell)
    left, top, width, height = cv2.boundingRect(empty.view(np.uint8))
    near = Box.around(left, top, width, height).grown(1)
    laid = canvas[Box(*(cell * value for value in near)).slices]
    rim = usable & cv2.dilate(empty.view(np.uint8), np.ones((3, 3), np.uint8)).view(np.bool_)
    error = coarse[near.slices][..., :3] - _shrink(laid, cell)
    shift = cv2.resize(_interpolate(error, rim[near.slices]), laid.shape[1::-1])
    laid[:] = cv2.add(laid, shift, dtype=cv2.CV_8U)

"""Luminance-only transfer: a new Y under the original U and V, and no colour renamed.

Adding one amount to R, G and B changes Y and leaves U and V as they are. That keeps hues, but
black, grey and white differ only in Y, as do orange and brown. So the local mean of the change is
held within the room that the colour has; strokes, which average out, pass.
"""

from functools import cache, reduce

import cv2
import numpy as np
from numpy.typing import NDArray

from vqa_mutagen.images.colors import COLORS, Floats, clearly, to_hsv
from vqa_mutagen.images.files import Pixels

_CELL = 8  # colours this close share an entry in the table of room
_SHIFTS = range(8, 65, 8)
_MARGIN = 0.6  # the share of its room that a colour may use


def is_large(pixels: Pixels) -> bool:
    """Whether an image takes broad strokes. They would hide the things in a thumbnail."""
    return bool(min(pixels.shape[:2]) >= 256)


def luminance(pixels: Pixels) -> Floats:
    """Y of BT.601, (height, width), from 0 to 255."""
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)


def relight(pixels: Pixels, change: Floats) -> Pixels:
    """The pixels with `change` added to their Y, short of an overflow, which would move U and V.

    A change that was worked out at a smaller size is enlarged.
    """
    if change.shape != pixels.shape[:2]:
        change = np.asarray(cv2.resize(change, pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC))
    channels = cv2.split(pixels)
    lowest, highest = reduce(cv2.min, channels), reduce(cv2.max, channels)
    amount = np.rint(change).astype(np.int16)
    amount = np.minimum(np.maximum(amount, -lowest.astype(np.int16)), 255 - highest)
    wrapped = amount.astype(np.uint8)  # adding it modulo 256 is adding the amount
    return np.asarray(cv2.merge([channel + wrapped for channel in channels]))


def keep_names(pixels: Pixels, change: Floats) -> Floats:
    """A change of Y, less whatever would give an area of `pixels` another colour's name."""
    red, green, blue = cv2.split(pixels // _CELL)
    side = 256 // _CELL
    cells = np.asarray((red.astype(np.int32) * side + green) * side + blue, np.intp)
    down, up = (room.take(cells) for room in _room())
    mean = cv2.GaussianBlur(change, (0, 0), 5 if is_large(pixels) else 2)
    raised = np.maximum(mean, down)
    possible = np.minimum(raised, up)
    excess = mean - possible
    return np.asarray(change - cv2.blur(excess, (3, 3)), np.float32)


@cache
def _room() -> tuple[Floats, Floats]:
    """For each cell of RGB, how far Y may fall and rise before a name is lost or gained."""
    centres = np.arange(_CELL // 2, 256, _CELL)
    colors = np.stack(np.meshgrid(centres, centres, centres, indexing="ij"), -1).reshape(-1, 3)
    names = _names(colors.astype(np.uint8))
    rooms = []
    for sign in (-1, 1):
        same, room = np.ones(len(colors), bool), np.zeros(len(colors), np.float32)
        for shift in _SHIFTS:
            moved = colors + sign * shift
            same &= (moved.min(1) >= 0) & (moved.max(1) <= 255)
            same[same] = _names(moved[same].astype(np.uint8)) == names[same]
            room[same] = sign * shift * _MARGIN
        rooms.append(room)
    return rooms[0], rooms[1]


def _names(colors: Pixels) -> NDArray[np.intp]:
    """Each colour's place among the names, counted from 1; 0 if it has no clear name."""
    hsv = to_hsv(colors)
    return np.select([clearly(hsv, name) for name in COLORS], range(1, len(COLORS) + 1))

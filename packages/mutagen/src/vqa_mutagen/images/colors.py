"""The names of colours. Hue is in degrees; saturation and value run from 0 to 1."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vqa_mutagen.images.files import Pixels

Floats = NDArray[np.float32]

_MIN_AGREEING = 0.7  # of an object's pixels, for it to have one colour
_WARM_SLACK = {"red": 16, "orange": 28, "yellow": 16, "brown": 16}  # degrees past their hues
_MAX_SAMPLE = 2000


class Color(NamedTuple):
    """Where nobody would dispute a name. Shades in the gaps between entries have no clear name."""

    hue: tuple[float, float] | None
    saturation: tuple[float, float]
    value: tuple[float, float]


COLORS = {
    "red": Color((-12, 10), (0.6, 1), (0.45, 1)),
    "orange": Color((18, 38), (0.65, 1), (0.7, 1)),
    "yellow": Color((46, 64), (0.45, 1), (0.68, 1)),
    "green": Color((80, 155), (0.3, 1), (0.25, 1)),
    "cyan": Color((172, 188), (0.45, 1), (0.65, 1)),
    "blue": Color((200, 245), (0.3, 1), (0.3, 1)),
    "purple": Color((262, 292), (0.3, 1), (0.3, 1)),
    "pink": Color((315, 345), (0.25, 0.7), (0.75, 1)),
    "brown": Color((15, 38), (0.35, 1), (0.2, 0.56)),
    "white": Color(None, (0, 0.12), (0.76, 1)),
    "gray": Color(None, (0, 0.12), (0.36, 0.62)),
    "black": Color(None, (0, 1), (0, 0.2)),
}
SPELLINGS = {"grey": "gray", "violet": "purple"}


def to_hsv(pixels: Pixels) -> Floats:
    """Hue, saturation and value, in the shape of the RGB pixels."""
    rgb = pixels.reshape(1, -1, 3).astype(np.float32) / 255
    return np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV), np.float32).reshape(pixels.shape)


def hue_offset(hue: Floats, name: str) -> Floats:
    """Signed degrees from the middle of a chromatic colour's hues."""
    low, high = COLORS[name].hue or (0, 0)
    offset = hue - np.float32((low + high) / 2)
    return np.asarray(offset - 360 * np.rint(offset / 360), np.float32)


def clearly(hsv: Floats, name: str) -> NDArray[np.bool_]:
    """Which pixels nobody would call by another name."""
    hue, saturation, value = COLORS[name]
    inside = (hsv[..., 1] >= saturation[0]) & (hsv[..., 1] <= saturation[1])
    inside &= (hsv[..., 2] >= value[0]) & (hsv[..., 2] <= value[1])
    if hue:
        inside &= np.abs(hue_offset(hsv[..., 0], name)) <= (hue[1] - hue[0]) / 2
    return inside


def likeness(hsv: Floats, name: str) -> Floats:
    """From 0 to 1, how well each pixel would pass for this colour in light or in shade."""
    saturation, value = hsv[..., 1], hsv[..., 2]
    chroma = saturation * value
    if hue := COLORS[name].hue:
        outside = np.abs(hue_offset(hsv[..., 0], name)) - (hue[1] - hue[0]) / 2
        # The warm colours lie close together, and pale or dull ones are skin, wood and sand.
        slack, palest = (_WARM_SLACK[name], 0.2) if name in _WARM_SLACK else (30, 0.08)
        fits = [
            (slack - outside) / (slack / 3),
            (saturation - palest) / 0.1,
            (chroma - 0.03) / 0.04,
        ]
    elif name == "black":
        fits = [(0.5 - value) / 0.15, (0.2 - chroma) / 0.06]
    elif name == "white":
        fits = [(value - 0.4) / 0.15, (0.32 - saturation) / 0.1]
    else:
        fits = [(value - 0.12) / 0.1, (0.9 - value) / 0.1, (0.28 - saturation) / 0.1]
    return np.asarray(np.minimum.reduce(fits).clip(0, 1), np.float32)


def sample(pixels: Pixels) -> Pixels:
    """Enough of the pixels to name them, (n, 3)."""
    flat = pixels.reshape(-1, 3)
    return flat[:: 1 + len(flat) // _MAX_SAMPLE]


def name_color(pixels: Pixels) -> str | None:
    """The one colour of these RGB pixels, (..., 3); None if they are mixed or between two names."""
    pixels = sample(pixels)
    middle = to_hsv(np.median(pixels, axis=0).astype(np.uint8))
    name = next((name for name in COLORS if clearly(middle, name)), None)
    hsv = to_hsv(pixels)
    if name is None or likeness(hsv, name).mean() < _MIN_AGREEING:
        return None
    tinted = (hsv[:, 1] > COLORS[name].saturation[1]).mean()  # a white that is partly pink
    return name if tinted < 0.25 else None

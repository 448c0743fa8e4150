"""AdaIN (Huang and Belongie, 2017) without weights: the channels are a Laplacian pyramid's bands.

AdaIN only rescales what a band holds. A trained decoder turns that into brush strokes, where a
pyramid would leave a flat wall flat. So the style's own strokes are first added to the bands: each
patch of the image takes the detail of the style's patch that it most resembles, as in style swap
(Chen and Schmidt, 2016). Strokes then follow the image's edges.
"""

import zlib
from functools import reduce
from itertools import pairwise

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vqa_mutagen.images.colors import Floats
from vqa_mutagen.images.files import Pixels
from vqa_mutagen.styles.luminance import is_large, luminance

_KEY = 6  # patches are compared at the level where they have this side
_CANDIDATES = 1024
_GAINS = (0.65, 2.0)  # beyond these, a band is erased or is amplified noise
_FAINT = 25  # a local deviation of Y under this is texture, and not an outline
_OUTLINE = 40  # a step in R, G or B at which strokes have faded to their least


class Pyramid:
    """One style's statistics and strokes, for small images and for large ones."""

    def __init__(self, style: Pixels) -> None:
        picture = luminance(style)
        enlarged = cv2.resize(picture, None, fx=1.5, fy=1.5, interpolation=cv2.INTER_CUBIC)
        self._fine, self._broad = _Brush(picture, 3), _Brush(np.asarray(enlarged), 4)

    def __call__(self, pixels: Pixels, alpha: float) -> Floats:
        """The restyled luminance, (height, width), from 0 to 255."""
        original = luminance(pixels)
        if is_large(pixels):  # it has texture of its own, which gives way to the style's
            painted = self._broad.paint(_simplified(original), _openness(pixels))
        else:
            painted = self._fine.paint(original, _openness(pixels))
        # The pyramid is linear, so blending the pictures is blending their features.
        return alpha * painted + (1 - alpha) * original


class _Brush:
    """A style at one scale. Each further band of `depth` doubles the size of the patches."""

    def __init__(self, style: Floats, depth: int) -> None:
        self._depth = depth
        levels = _levels(style, depth)
        *bands, base = _bands(levels)
        self._deviations = [_deviation(band) for band in (*bands, base)]
        self._mean = float(base.mean())
        self._detail = _collapse([*bands, np.zeros_like(base)])
        shrink = 2 ** (depth - 1)
        self._fade = _fade(_KEY * shrink)

        # The busier half of the style's patches: a painting's bare sky says little about it.
        rows, columns = (side // shrink - _KEY + 1 for side in style.shape)
        energy = cv2.blur(np.abs(self._detail), self._fade.shape, anchor=(0, 0))
        order = np.argsort(-energy[::shrink, ::shrink][:rows, :columns], None, kind="stable")
        busy = np.random.default_rng(0).permutation(order[: 1 + len(order) // 2])[:_CANDIDATES]
        places = np.divmod(busy, columns)
        keys = sliding_window_view(levels[-2], (_KEY, _KEY))[places].reshape(len(busy), -1)
        keys -= keys.mean(1, keepdims=True)
        self._keys = (keys / (np.linalg.norm(keys, axis=1, keepdims=True) + 1e-3)).T.copy()
        self._corners = shrink * np.stack(places)

    def paint(self, picture: Floats, openness: Floats) -> Floats:
        """The picture with strokes added, and each band given the style's mean and deviation."""
        levels = _levels(picture, self._depth)
        mixed = picture + openness * self._strokes(levels[-2], *picture.shape)
        *bands, _ = _bands(_levels(mixed, self._depth))
        centred = [*bands, levels[-1] - levels[-1].mean()]
        return _collapse(list(map(_rescaled, centred, self._deviations, strict=True))) + self._mean

    def _strokes(self, small: Floats, height: int, width: int) -> Floats:
        """A quilt of the style's detail, in patches that overlap by half."""
        step, half = len(self._fade) // 2, _KEY // 2
        rows, columns = (-(-side // step) + 1 for side in (height, width))
        padded = cv2.copyMakeBorder(small, half, _KEY, half, _KEY, cv2.BORDER_REFLECT)
        # Noise keeps an even region from repeating one patch.
        noise = np.random.default_rng(zlib.crc32(small.data)).random(padded.shape, np.float32)
        queries = sliding_window_view(padded + 4 * noise, (_KEY, _KEY))[::half, ::half]
        best = (queries[:rows, :columns].reshape(rows * columns, -1) @ self._keys).argmax(1)
        top, left = self._corners[:, best.reshape(rows, columns)]
        patches = sliding_window_view(self._detail, self._fade.shape)[top, left] * self._fade
        # Each square of the quilt is the sum of a quarter from each of four patches.
        near, far = slice(step), slice(step, None)
        quilt = patches[:-1, :-1, far, far] + patches[:-1, 1:, far, near]
        quilt += patches[1:, :-1, near, far] + patches[1:, 1:, near, near]
        joined: Floats = quilt.swapaxes(1, 2).reshape((rows - 1) * step, -1)
        return joined[:height, :width]


def _fade(side: int) -> Floats:
    """A patch's weights. Their squares add up to 1, and seams are narrow so that strokes last."""
    ramp = np.sin(np.pi / 2 * np.clip(4 * (np.arange(side // 2) + 0.5) / side - 0.5, 0, 1))
    line = np.concatenate([ramp, ramp[::-1]])
    return np.outer(line, line).astype(np.float32)


def _simplified(picture: Floats) -> Floats:
    """The picture without its faint detail: a guided filter, with itself as the guide."""
    mean = cv2.blur(picture, (7, 7))
    variance = cv2.blur(picture * picture, (7, 7)) - mean * mean
    kept = cv2.blur(variance / (variance + _FAINT**2), (3, 3))
    return np.asarray(mean + kept * (picture - mean), np.float32)


def _openness(pixels: Pixels) -> Floats:
    """How much of a stroke to keep: all of it in even areas, and a third on outlines."""
    steps = cv2.morphologyEx(
        cv2.blur(pixels, (3, 3)), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)
    )
    edges = cv2.blur(reduce(cv2.max, cv2.split(steps)).astype(np.float32), (3, 3))
    return np.asarray((4 / 3 - edges / _OUTLINE).clip(1 / 3, 1), np.float32)


def _deviation(band: Floats) -> float:
    return float(cv2.meanStdDev(band)[1].item())


def _rescaled(band: Floats, deviation: float) -> Floats:
    return band * min(max(deviation / (_deviation(band) + 1e-5), _GAINS[0]), _GAINS[1])


def _levels(picture: Floats, depth: int) -> list[Floats]:
    levels = [picture]
    for _ in range(depth):
        levels.append(np.asarray(cv2.pyrDown(levels[-1])))
    return levels


def _enlarged(small: Floats, like: Floats) -> Floats:
    return np.asarray(cv2.pyrUp(small, dstsize=like.shape[::-1]))


def _bands(levels: list[Floats]) -> list[Floats]:
    """The Laplacian pyramid: the finest band first, and the blurred base last."""
    return [*(fine - _enlarged(coarse, fine) for fine, coarse in pairwise(levels)), levels[-1]]


def _collapse(bands: list[Floats]) -> Floats:
    return reduce(lambda coarse, band: band + _enlarged(coarse, band), reversed(bands))

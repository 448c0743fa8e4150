"""`recolor`: move the colour that a question asks about to another, keeping the shading."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from vqa_mutagen.images import colors
from vqa_mutagen.images.colored import (
    ColorAsk,
    Subject,
    partly_showing,
    read_color_ask,
    showing,
    subjects,
)
from vqa_mutagen.images.colors import Floats
from vqa_mutagen.images.files import Pixels
from vqa_mutagen.images.masks import Layout
from vqa_mutagen.protocol import Case, Edit, EditedImage, Skip

# The hue, saturation and value that an object's median pixel is moved to.
_PAINTS = {
    "red": (0, 0.85, 0.75),
    "orange": (28, 0.92, 0.88),
    "yellow": (54, 0.85, 0.86),
    "green": (122, 0.75, 0.58),
    "cyan": (181, 0.85, 0.8),
    "blue": (228, 0.85, 0.76),
    "purple": (278, 0.77, 0.66),
    "white": (0, 0, 0.9),
    "gray": (0, 0, 0.48),
    "black": (0, 0, 0.1),
}
# These keep their names when pale or dark, which red (pink) and orange (brown) do not.
_STEADY = ("green", "blue", "purple")
# People use these names for a wide spread of hues, and skin and wood share them.
_VAGUE = ("brown", "orange")
_LAMPS = frozenset({"light", "lights", "lamp", "lamps"})  # a black one is just switched off
_MIN_HUE_CHANGE = 52
_MIN_CLEAR_SHARE = 0.003  # of the image, for a colour to count as present


@dataclass(frozen=True)
class Recolor:
    """Repaints the annotated subject's pixels of that colour.

    For clothes, those are the wearers' pixels. An unannotated subject ("the wall") cannot be
    located, so its hue is changed wherever it occurs, which is sure to include the subject.
    """

    kind = "recolor"

    def __call__(self, case: Case) -> Iterator[Edit]:
        ask = read_color_ask(case)
        if case.annotations().of(ask.categories):
            yield _instances(case, ask)
        else:
            yield _everywhere(case, ask)


def _choices(ask: ColorAsk, old: str, names: tuple[str, ...]) -> list[str]:
    """The names that the subject lacks, and that nobody would confuse with `old`."""
    return [name for name in names if name not in ask.seen and _distinct(old, name)]


def _distinct(old: str, new: str) -> bool:
    if colors.COLORS[old].hue and colors.COLORS[new].hue:
        change = colors.hue_offset(np.array(_PAINTS[new][0], np.float32), old)
        return bool(abs(change) >= _MIN_HUE_CHANGE)
    return {old, new} not in ({"gray", "white"}, {"gray", "black"})


def _instances(case: Case, ask: ColorAsk) -> Edit:
    if not ask.whole and ask.color in _VAGUE:
        raise Skip("a part of this colour cannot be told from its neighbours")
    candidates = subjects(case, ask)
    if ask.color is not None:
        old, chosen = ask.color, (showing if ask.whole else partly_showing)(candidates, ask.color)
        glows = not _LAMPS.isdisjoint(case.question.tokens.words)
        options = _choices(ask, old, _STEADY if glows else tuple(_PAINTS))
        case.random.shuffle(options)
    else:
        named = colors.name_color(candidates[0].sample)
        if named is None or len(candidates) > 1 or ask.claim not in _PAINTS.keys() - {named}:
            raise Skip("the subject has no one colour to replace with the claimed one")
        old, chosen, options = named, candidates, [str(ask.claim)]
    for new in options:
        if all(_comes_out(subject, old, new) for subject in chosen):
            ids = [subject.instance.id for subject in chosen]
            render = partial(_repainted, case.scene.pixels, Layout.of(case), chosen, old, new)
            details = {"instances": ids, "category": chosen[0].instance.category, "color": new}
            image = EditedImage(f"recolor {ids} {old} {new}", render)
            return Edit("changes", ask.answer(new), image=image, details=details)
    raise Skip("no new colour would have a clear name")


def _own_shade(subject: Subject, old: str) -> tuple[Floats, Floats]:
    """The subject's sampled pixels of the old colour, as HSV, and their median."""
    hsv = colors.to_hsv(subject.sample)
    weight = colors.likeness(hsv, old)
    own = hsv[weight >= weight.max() / 2]
    return own, np.median(own, axis=0)


def _comes_out(subject: Subject, old: str, new: str) -> bool:
    own, middle = _own_shade(subject, old)
    return colors.name_color(_painted(own, middle, old, new)) == new


def _to_rgb(hsv: Floats) -> Pixels:
    rgb = cv2.cvtColor(hsv.reshape(1, -1, 3), cv2.COLOR_HSV2RGB)
    return np.asarray(cv2.convertScaleAbs(rgb, alpha=255), np.uint8).reshape(hsv.shape)


def _painted(hsv: Floats, middle: Floats, old: str, new: str) -> Pixels:
    """Each pixel keeps its difference in brightness from the median, and highlights stay pale."""
    hue, saturation, value = _PAINTS[new]
    moved = np.empty_like(hsv)
    moved[..., 0] = hue
    moved[..., 1] = saturation
    if colors.COLORS[old].hue:
        moved[..., 1] *= np.minimum(hsv[..., 1] / max(middle[1], 0.01), 1.1)
    contrast = 0.4 if new == "black" else 1.3 if old == "black" else 0.8
    moved[..., 2] = value + contrast * (hsv[..., 2] - middle[2])
    moved[..., 1:] = moved[..., 1:].clip(0, 1)
    return _to_rgb(moved)


def _blend(new: Pixels, old: Pixels, weight: Floats) -> Pixels:
    return np.asarray(cv2.blendLinear(new, old, weight, 1 - weight), np.uint8)


def _repainted(pixels: Pixels, layout: Layout, chosen: list[Subject], old: str, new: str) -> Pixels:
    edited = pixels.copy()
    for subject in chosen:
        region = subject.region
        if colors.COLORS[old].hue:  # the hue itself tells the object's fringe from its background
            region = region.grown(layout.margin // 2)
        box = region.box & layout.frame
        hsv = colors.to_hsv(pixels[box.slices])
        weight = colors.likeness(hsv, old) * region.within(box)
        paint = _painted(hsv, _own_shade(subject, old)[1], old, new)
        edited[box.slices] = _blend(paint, edited[box.slices], weight)
    return edited


def _everywhere(case: Case, ask: ColorAsk) -> Edit:
    old = ask.color
    if old is None or old in _VAGUE or colors.COLORS[old].hue is None:
        raise Skip("an unannotated subject has no distinct hue to find it by")
    pixels = case.scene.pixels
    if colors.clearly(colors.to_hsv(pixels[::4, ::4]), old).mean() < _MIN_CLEAR_SHARE:
        raise Skip("the pixels do not show the colour that people saw")
    if not (options := _choices(ask, old, _STEADY)):
        raise Skip("no new colour would have a clear name")
    new = case.random.choice(options)
    image = EditedImage(f"recolor {old} {new}", partial(_hue_replaced, pixels, old, new))
    details = {"instances": [], "everywhere": old, "color": new}
    return Edit("changes", ask.answer(new), image=image, details=details)


def _hue_replaced(pixels: Pixels, old: str, new: str) -> Pixels:
    hsv = colors.to_hsv(pixels)
    weight = colors.likeness(hsv, old)
    hsv[..., 0] = _PAINTS[new][0]
    return _blend(_to_rgb(hsv), pixels, weight)

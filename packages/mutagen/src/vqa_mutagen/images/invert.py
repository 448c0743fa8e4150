"""`invert`: the RGB inversion of the object that a colour question is about (MUTANT, 3.1)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from vqa_mutagen.images.colored import Subject, read_color_ask, showing, subjects
from vqa_mutagen.images.colors import COLORS, name_color
from vqa_mutagen.images.files import Pixels
from vqa_mutagen.images.masks import Box, union
from vqa_mutagen.protocol import Case, Edit, EditedImage, Skip


@dataclass(frozen=True)
class Invert:
    """Replaces each of the object's channels by 255 minus itself, and names the result."""

    kind = "invert"

    def __call__(self, case: Case) -> Iterator[Edit]:
        ask = read_color_ask(case)
        if ask.color is None:
            raise Skip("the answer is already no")
        if not ask.whole:
            raise Skip("the colour is not that of a whole annotated object")
        chosen = showing(subjects(case, ask), ask.color)
        name, *others = {name_color(255 - subject.sample) for subject in chosen}
        # A dark green turns into a pale pink, which measures as white but does not look it.
        if name is None or others or (COLORS[ask.color].hue and not COLORS[name].hue):
            raise Skip("the inverted colour has no clear name")
        if name == ask.color:
            raise Skip("inversion leaves the colour unchanged")
        ids = [subject.instance.id for subject in chosen]
        image = EditedImage(f"invert {ids}", partial(_inverted, case.scene.pixels, chosen))
        details = {"instances": ids, "category": chosen[0].instance.category, "color": name}
        yield Edit("changes", ask.answer(name), image=image, details=details)


def _inverted(pixels: Pixels, chosen: list[Subject]) -> Pixels:
    mask = union([subject.region for subject in chosen], Box.frame(pixels))
    return np.asarray(cv2.bitwise_not(pixels, pixels.copy(), mask.view(np.uint8)), np.uint8)

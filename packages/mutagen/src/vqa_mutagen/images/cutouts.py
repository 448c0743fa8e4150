"""Instances cut from their images, and the places where they can be pasted."""

from functools import lru_cache
from pathlib import Path
from random import Random
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vqa_mutagen.images.files import Pixels, read_image
from vqa_mutagen.images.instances import Donor, Instance
from vqa_mutagen.images.masks import Box, Layout, Region, coverage, rasterise, union
from vqa_mutagen.protocol import Skip

_PLACES_TRIED = 40
_MAX_CONTACT, _SURROUNDING = 0.15, 0.75  # shares of an outline that a neighbour touches
_MIN_CONTRAST = 35  # between mean colours, below which a copy hides in its background
_FRAGMENT = 0.2  # of the largest of its kind; a smaller instance is often just an arm or a head
_MIN_SHARE = 0.005  # of the image; a smaller copy could be overlooked
_MIN_FOREIGN_SHARE = 0.022  # with no twin beside it, a copy must be larger to be recognised


class Cutout(NamedTuple):
    """An instance's pixels over `region.box`, and the mean colour beside each side of that box."""

    instance: Instance
    region: Region
    pixels: Pixels
    setting: NDArray[np.float64]

    def scaled(self, factor: float) -> Cutout:
        """Resized, with its foot where it was."""
        box = self.region.box
        size = (max(1, round(box.width * factor)), max(1, round(box.height * factor)))
        mask = cv2.resize(self.region.mask.astype(np.float32), size, interpolation=cv2.INTER_AREA)
        pixels = cv2.resize(self.pixels, size, interpolation=cv2.INTER_AREA).astype(np.uint8)
        region = Region(Box.around(box.left, box.bottom - size[1], *size), mask > 0.5)
        return self._replace(region=region, pixels=pixels)


def _setting(pixels: Pixels, box: Box) -> NDArray[np.float64]:
    around = pixels[(box.grown(2) & Box.frame(pixels)).slices]
    sides = (around[:2], around[-2:], around[:, :2], around[:, -2:])
    return np.array([cv2.mean(side)[:3] for side in sides])


def _cut(pixels: Pixels, instance: Instance, region: Region) -> Cutout:
    return Cutout(instance, region, pixels[region.box.slices].copy(), _setting(pixels, region.box))


def own_cutout(layout: Layout, pixels: Pixels, instance: Instance) -> Cutout | None:
    """One of the image's instances, unless it is small, cut off by the border or partly hidden."""
    region = layout.mask(instance)
    if region is None or region.area < _MIN_SHARE * layout.frame.area:
        return None
    if region.box.grown(1) & layout.frame != region.box.grown(1):
        return None
    kin = (each for each in layout.objects if each.category == instance.category)
    if instance.area < _FRAGMENT * max(each.area for each in kin):
        return None
    halo = region.grown(max(1, layout.margin // 2))
    rim = Region(halo.box, halo.mask & ~region.within(halo.box))
    others = (each for each in layout.near(rim.box) if each is not instance)
    contacts = [rim.overlap(layout.extent(each)) / rim.area for each in others]
    # What surrounds it on all sides is what it lies on; what touches one side may hide that side.
    if sum(share for share in contacts if share < _SURROUNDING) > _MAX_CONTACT:
        return None
    return _cut(pixels, instance, region) if _in_one_piece(region) else None


def _in_one_piece(region: Region) -> bool:
    return cv2.connectedComponents(region.mask.view(np.uint8))[0] == 2


@lru_cache(maxsize=512)
def _donated(path: Path, modified: float, instance: Instance, frame: Box) -> Cutout | None:
    try:
        pixels = read_image(path)
    except Skip:
        return None
    region = rasterise(instance, frame) if Box.frame(pixels) == frame else None
    return _cut(pixels, instance, region) if region and _in_one_piece(region) else None


def donated_cutout(donor: Donor, frame: Box) -> Cutout | None:
    """Another image's instance, at the same share of this frame; None if it cannot be read."""
    if not donor.image.is_file():
        return None
    own = Box(0, 0, donor.width, donor.height)
    cutout = _donated(donor.image, donor.image.stat().st_mtime, donor.instance, own)
    return cutout and cutout.scaled((frame.area / own.area) ** 0.5)


def find_place(layout: Layout, pixels: Pixels, cutout: Cutout, random: Random) -> Box | None:
    """A free box at about the cutout's own height, in surroundings like those it came from."""
    size, gap = cutout.region.box, layout.margin // 2
    padded = size.grown(gap)
    if padded.width > layout.frame.width or padded.height > layout.frame.height:
        return None
    native = cutout.instance in layout.objects
    if cutout.region.area < (_MIN_SHARE if native else _MIN_FOREIGN_SHARE) * layout.frame.area:
        return None
    floors = layout.backdrops(cutout.instance) if native else []
    taken = [layout.extent(each) for each in layout.objects if each not in floors]
    covered = coverage(union(taken, layout.frame), padded.width, padded.height)
    free = np.flatnonzero(covered == 0)
    corners = (divmod(int(random.choice(free)), covered.shape[1]) for _ in free[:_PLACES_TRIED])
    boxes = [Box.around(left + gap, top + gap, size.width, size.height) for top, left in corners]

    def misfit(box: Box) -> float:
        colour = np.abs(_setting(pixels, box) - cutout.setting).mean() / 255
        rise = (size.bottom - box.bottom) / layout.frame.height
        return float(colour + max(1.5 * rise, -0.4 * rise))  # higher up, it would seem to float

    mask = cutout.region.mask.view(np.uint8)
    own = np.array(cv2.mean(cutout.pixels, mask))
    small = cutout.region.area < 2 * _MIN_SHARE * layout.frame.area
    contrast = _MIN_CONTRAST * (1.6 if small else 1)

    def stands_out(box: Box) -> bool:
        difference = own - cv2.mean(pixels[box.slices], mask)
        return float(np.abs(difference).max()) >= contrast

    return next(filter(stands_out, sorted(boxes, key=misfit)), None)


def paste(pixels: Pixels, cutout: Cutout, box: Box) -> Pixels:
    """A copy of the image with the cutout in `box`, its edge softened."""
    mask = cutout.region.mask.astype(np.float32)
    alpha = cv2.GaussianBlur(mask, (3, 3), 0.6, borderType=cv2.BORDER_CONSTANT) * mask
    edited = pixels.copy()
    edited[box.slices] = cv2.blendLinear(cutout.pixels, edited[box.slices], alpha, 1 - alpha)
    return edited

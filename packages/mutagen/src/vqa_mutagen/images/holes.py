"""Where to inpaint: the holes that remove instances, and the sham holes that imitate them."""

from dataclasses import dataclass
from random import Random

import numpy as np

from vqa_mutagen.images.instances import Instance
from vqa_mutagen.images.masks import Box, Layout, Region, coverage, union
from vqa_mutagen.protocol import Skip

_MAX_SHARE = 0.5  # of the image; past it there is too little left to fill from
_MAX_DAMAGE = 0.12  # of an instance that stays
_ATTACHED = 0.6  # of an instance within the removed outline, like a tie, for it to go along


@dataclass(frozen=True)
class Holes:
    """A planned inpainting.

    Attributes:
        regions: the pixels to fill.
        removed: the instances that vanish: those asked for, and any that they wear or carry.
        damaged: instances that stay but lose a noticeable part.
        backdrops: the larger things behind the holes, which the fill continues.
    """

    name: str
    regions: list[Region]
    removed: list[Instance]
    damaged: list[Instance]
    backdrops: list[Instance]


def hole_box(layout: Layout, mask: Region) -> Box:
    """The box to inpaint for a mask. Its margin takes in the blurred edge and some shadow."""
    return mask.box.grown(layout.margin + max(mask.mask.shape) // 25) & layout.frame


def removal(layout: Layout, targets: list[Instance]) -> Holes:
    """For each target, its box with a margin, which hides its outline, less its neighbours.

    Raises `Skip` if a target has no mask or the holes are too large.
    """
    masks = [mask for target in targets if (mask := layout.mask(target))]
    if len(masks) < len(targets):
        raise Skip("an instance has an empty or invalid mask")
    boxes = [hole_box(layout, mask) for mask in masks]
    if sum(box.area for box in boxes) > _MAX_SHARE * layout.frame.area:
        raise Skip("the hole would cover most of the image")
    outlines = [mask.grown(layout.margin) for mask in masks]
    backdrops = [each for target in targets for each in layout.backdrops(target)]
    removed, damaged, spared = list(targets), [], []
    for other in dict.fromkeys(each for box in boxes for each in layout.near(box)):
        if other in targets:
            continue
        extent = layout.extent(other)
        if other in backdrops:
            lost = sum(map(extent.area_in, boxes))
        else:
            lost = int(np.count_nonzero(extent.mask & union(outlines, extent.box)))
            if lost > _ATTACHED * extent.area:
                removed.append(other)
                continue
            spared.append(extent)
        if lost > _MAX_DAMAGE * extent.area:
            damaged.append(other)
    # Beside a neighbour the margin gives way, but never the target's own pixels or their fringe.
    fringes = [mask.grown(max(1, layout.margin // 2)) for mask in masks]
    regions = [Region(box, ~union(spared, box) | union(fringes, box)) for box in boxes]
    name = "remove " + " ".join(str(layout.objects.index(target)) for target in targets)
    return Holes(name, regions, removed, damaged, backdrops)


def sham(layout: Layout, real: Holes) -> Holes:
    """Holes of the same number and size, in the emptiest places, that spare every instance.

    Raises `Skip` if the image has no room for them.
    """
    name = f"sham of {real.name}"
    random = Random(f"{name} {real.regions[0].box}")
    taken = layout.occupied(layout.frame, real.backdrops)
    regions = []
    for model, _ in real.regions:
        covered = coverage(taken, model.width, model.height)
        best = random.choice(np.flatnonzero(covered == covered.min()))
        top, left = divmod(int(best), covered.shape[1])
        box = Box.around(left, top, model.width, model.height)
        regions.append(Region(box, ~taken[box.slices]))
        taken[box.slices] = True
    if any(each.area < each.box.area / 4 for each in regions):
        raise Skip("there is no room for a sham edit")
    return Holes(name, regions, [], [], real.backdrops)

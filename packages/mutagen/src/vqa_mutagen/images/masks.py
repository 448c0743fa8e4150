"""Masks of annotated instances. Each is kept cropped, so that its cost follows its own size."""

import math
import warnings
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco

from vqa_mutagen.images.files import MAX_PIXELS, Pixels
from vqa_mutagen.images.instances import Instance
from vqa_mutagen.protocol import Case, Skip

Mask = NDArray[np.bool_]


class Box(NamedTuple):
    """Whole pixels; `right` and `bottom` are the first ones outside."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def around(cls, x: float, y: float, width: float, height: float) -> Box:
        """The pixels that a COCO `bbox` touches."""
        return cls(math.floor(x), math.floor(y), math.ceil(x + width), math.ceil(y + height))

    @classmethod
    def frame(cls, pixels: Pixels) -> Box:
        """A whole image."""
        return cls(0, 0, pixels.shape[1], pixels.shape[0])

    @property
    def width(self) -> int:
        return max(self.right - self.left, 0)

    @property
    def height(self) -> int:
        return max(self.bottom - self.top, 0)

    @property
    def area(self) -> int:
        return self.width * self.height

    @property
    def bbox(self) -> list[int]:
        """COCO's x, y, width and height."""
        return [self.left, self.top, self.width, self.height]

    @property
    def slices(self) -> tuple[slice, slice]:
        """The index of this box in an image."""
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def grown(self, margin: int) -> Box:
        return Box(self.left - margin, self.top - margin, self.right + margin, self.bottom + margin)

    def relative_to(self, outer: Box) -> Box:
        """This box in the coordinates of a crop."""
        x, y = outer.left, outer.top
        return Box(self.left - x, self.top - y, self.right - x, self.bottom - y)

    def meets(self, other: Box) -> bool:
        """Whether they share a pixel."""
        across = self.left < other.right and other.left < self.right
        return across and self.top < other.bottom and other.top < self.bottom

    def __and__(self, other: Box) -> Box:
        left, top = max(self.left, other.left), max(self.top, other.top)
        return Box(left, top, min(self.right, other.right), min(self.bottom, other.bottom))


class Region(NamedTuple):
    """A set of pixels: `mask` has the shape of `box`."""

    box: Box
    mask: Mask

    @classmethod
    def filling(cls, box: Box) -> Region:
        """Every pixel of a box."""
        return cls(box, np.ones((box.height, box.width), np.bool_))

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))

    def within(self, box: Box) -> Mask:
        """The mask over another box."""
        return union([self], box)

    def area_in(self, box: Box) -> int:
        """The number of its pixels in a box."""
        if not self.box.meets(box):
            return 0
        return int(np.count_nonzero(self.mask[(self.box & box).relative_to(self.box).slices]))

    def overlap(self, other: Region) -> int:
        """The number of pixels in both."""
        return Region(self.box, self.mask & other.within(self.box)).area

    def grown(self, margin: int) -> Region:
        """With every pixel within `margin` of it, even past the image's border."""
        box = self.box.grown(margin)
        square = np.ones((2 * margin + 1, 2 * margin + 1), np.uint8)
        return Region(box, cv2.dilate(self.within(box).view(np.uint8), square).view(np.bool_))


def union(regions: list[Region], box: Box) -> Mask:
    """The mask, over `box`, of the pixels in any of the regions."""
    mask = np.zeros((box.height, box.width), np.bool_)
    for region in regions:
        if region.box.meets(box):
            shared = region.box & box
            part = region.mask[shared.relative_to(region.box).slices]
            mask[shared.relative_to(box).slices] |= part
    return mask


def rasterise(instance: Instance, frame: Box) -> Region | None:
    """The instance's pixels in an image; None without a valid mask."""
    try:
        if isinstance(instance.segmentation, dict):
            box, mask = frame, _run_lengths(instance.segmentation, frame)
        else:
            box, mask = _polygons(instance.segmentation, frame)
    except ValueError, TypeError, KeyError, OverflowError:
        return None
    tight = Box.around(*cv2.boundingRect(mask.view(np.uint8)))
    if not tight.area:
        return None
    placed = Box.around(box.left + tight.left, box.top + tight.top, tight.width, tight.height)
    return Region(placed, mask[tight.slices].copy())


def _unpacked(text: str) -> list[int]:
    """COCO's compressed run lengths. pycocotools would decode them without checking their sum."""
    counts: list[int] = []
    value = shift = 0
    for character in text:
        group = ord(character) - 48  # five bits of a number, then a bit that says more follow
        value |= (group & 31) << shift
        shift += 5
        if shift > 40:
            raise ValueError("a run is too long")
        if not group & 32:
            value -= (group & 16) << (shift - 4)
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return counts


def _run_lengths(rle: dict[str, Any], frame: Box) -> Mask:
    if [int(side) for side in rle["size"]] != [frame.height, frame.width]:
        raise ValueError("the mask's size is not the image's")
    runs = rle["counts"]
    counts = _unpacked(runs) if isinstance(runs, str) else [int(count) for count in runs]
    if sum(counts) != frame.area or min(counts) < 0:
        raise ValueError("the runs do not fill the image")
    columns = np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(frame.width, frame.height)
    return np.ascontiguousarray(columns.T)


def _polygons(parts: list[list[float]], frame: Box) -> tuple[Box, Mask]:
    # pycocotools takes a part of two points for a box, and walks every edge however long it is.
    reach = max(frame.width, frame.height)
    polygons = [
        np.array(part[: len(part) // 2 * 2], float).reshape(-1, 2).clip(-reach, 2 * reach)
        for part in parts
        if len(part) >= 6
    ]
    points = np.concatenate(polygons)
    low, high = points.min(axis=0), points.max(axis=0)
    box = Box.around(*low, *(high - low)).grown(1) & frame
    if not box.area:
        raise ValueError("the polygons lie outside the image")
    shifted = [(polygon - box[:2]).ravel().tolist() for polygon in polygons]
    with warnings.catch_warnings():
        # pycocotools 2.0 predates the `copy` argument that NumPy 2 passes to its buffer.
        warnings.simplefilter("ignore", DeprecationWarning)
        mask = coco.decode(coco.merge(coco.frPyObjects(shifted, box.height, box.width)))
    return box, np.ascontiguousarray(mask).view(np.bool_)


class Layout:
    """Where one image's instances are. A mask is drawn when it is first needed.

    Attributes:
        frame: the whole image.
        margin: how far, in pixels, an object may reach past its annotated outline.
    """

    def __init__(self, objects: tuple[Instance, ...], width: int, height: int) -> None:
        self.objects = objects
        self.frame = Box(0, 0, width, height)
        self.margin = max(2, round(max(width, height) / 110))
        self._boxes = [Box.around(*each.bbox).grown(1) for each in objects]
        self._masks: dict[int, Region | None] = {}

    @staticmethod
    def of(case: Case) -> Layout:
        """The layout that all the questions about an image share."""
        if Layout not in case.scene.memo:
            known = case.annotations()
            if known.width * known.height > MAX_PIXELS:
                raise Skip("the image is too large")
            case.scene.memo[Layout] = Layout(known.objects, known.width, known.height)
        layout: Layout = case.scene.memo[Layout]
        return layout

    def mask(self, instance: Instance) -> Region | None:
        """The instance's pixels, or None if its mask is empty or invalid."""
        if id(instance) not in self._masks:  # by identity, as merged files repeat annotation ids
            self._masks[id(instance)] = rasterise(instance, self.frame)
        return self._masks[id(instance)]

    def extent(self, instance: Instance) -> Region:
        """The pixels to keep clear of: the mask or, failing that, the annotated box."""
        return self.mask(instance) or Region.filling(Box.around(*instance.bbox) & self.frame)

    def near(self, box: Box) -> list[Instance]:
        """The instances whose annotated boxes meet this one."""
        return [each for each, own in zip(self.objects, self._boxes, strict=True) if own.meets(box)]

    def occupied(self, box: Box, ignored: list[Instance]) -> Mask:
        """The pixels of a box that are on or beside an instance, other than the ignored ones."""
        outer = box.grown(self.margin)
        extents = [self.extent(each) for each in self.near(outer) if each not in ignored]
        return Region(outer, union(extents, outer)).grown(self.margin).within(box)

    def backdrops(self, instance: Instance) -> list[Instance]:
        """The far larger things that it lies on or before, such as a table or a bed."""
        box = Box.around(*instance.bbox)
        return [
            other
            for other in self.near(box)
            if other.category != instance.category
            and not other.crowd
            and other.area > 4 * instance.area
            and (Box.around(*other.bbox) & box).area > 0.9 * box.area
        ]


def coverage(mask: Mask, width: int, height: int) -> NDArray[np.int32]:
    """At [y, x], how many of the mask's pixels a box of this size with that corner holds."""
    sums = cv2.integral(mask.view(np.uint8))
    band = sums[height:] - sums[:-height]
    return np.asarray(band[:, width:] - band[:, :-width], np.int32)

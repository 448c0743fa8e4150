"""Restyles images, one at a time or a whole dataset's."""

from __future__ import annotations  # else `inspect.signature` needs the names imported for types

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from vqa_mutagen.engine import digest
from vqa_mutagen.memory import decode
from vqa_mutagen.protocol import Pixels, Skip
from vqa_mutagen.runner import Batch, Progress, fingerprint
from vqa_mutagen.shifts import shift_dataset, shifted
from vqa_mutagen.sources import PathLike
from vqa_mutagen.styles.training import DECODER
from vqa_mutagen.summary import ShiftSummary
from vqadata import Sample

if TYPE_CHECKING:
    from vqa_mutagen.images.colors import Floats
    from vqa_mutagen.memory import ImageLike

STYLES = ("waves", "brush", "mosaic", "hatching")
_STYLE_SIDE, _MIN_STYLE_SIDE = 512, 32
# Strokes on a larger image grow with it, or a model's resizing would erase them.
_WORKING_SIDE = 768


class Restyler:
    """Gives images one style, whose statistics are computed once. It can be pickled.

    Args:
        style: a name from `STYLES`, or an image in any form that a call takes.
        alpha: the strength, from 0 to 1.
        decoder: for the neural form, the output of `train_decoder`, or pytorch-AdaIN's decoder.pth.
        encoder: with the latter, vgg_normalised.pth. The former knows its encoder, unless it moved.
    """

    def __init__(
        self,
        style: ImageLike,
        alpha: float = 1.0,
        *,
        decoder: PathLike | None = None,
        encoder: PathLike | None = None,
    ) -> None:
        if not 0 <= alpha <= 1:
            raise ValueError(f"alpha must be from 0 to 1, not {alpha}")
        if encoder and not decoder:
            raise ValueError("an encoder needs its decoder (--decoder)")
        picture = style_picture(style)
        name = Path(style).name if isinstance(style, str | os.PathLike) else "an image in memory"
        self.alpha = float(alpha)
        self.details = {"style": name, "alpha": self.alpha}
        self._transfer: Callable[[Pixels, float], Floats]
        weights = []
        if decoder:
            path = Path(decoder, DECODER) if Path(decoder).is_dir() else Path(decoder)
            self.details["decoder"] = Path(decoder).name
            weights = [path, *([Path(encoder)] if encoder and Path(encoder).is_file() else [])]
        self._digest = fingerprint(picture.tobytes(), (), weights)
        if weights:
            from vqa_mutagen.styles.neural import Neural

            self._transfer = Neural(picture, weights[0], encoder)
        else:
            from vqa_mutagen.styles.pyramid import Pyramid

            self._transfer = Pyramid(picture)

    def __repr__(self) -> str:
        return f"Restyler({self.details}, {self._digest})"

    def __call__(self, image: ImageLike) -> Pixels:
        """New RGB pixels, (height, width, 3), which depend on nothing but the image.

        The image is a path, a file's bytes, a Pillow image, or such a uint8 array or tensor.
        """
        from vqa_mutagen.images.files import fit
        from vqa_mutagen.styles.luminance import keep_names, luminance, relight

        pixels = _decoded(image)
        small = fit(pixels, _WORKING_SIDE)
        change = keep_names(small, self._transfer(small, self.alpha) - luminance(small))
        return relight(pixels, change)


def restyle_dataset(
    data: PathLike | Iterable[Sample],
    out: PathLike,
    *,
    style: ImageLike,
    alpha: float = 1.0,
    decoder: PathLike | None = None,
    encoder: PathLike | None = None,
    images: PathLike | Sequence[PathLike] = (),
    workers: int | None = None,
    progress: Progress | None = None,
) -> ShiftSummary:
    """Writes samples.jsonl, images/, summary.json and report.html under `out`.

    Questions whose image cannot be read are left out, and counted. The arguments are those of
    `Restyler` and `mutate_dataset`, and an interrupted run is resumed in the same way.
    """
    job = _Restyle(Restyler(style, alpha, decoder=decoder, encoder=encoder))
    if decoder and workers is None:
        workers = 1  # torch already uses every core, or the GPU
    return shift_dataset(job, data, out, images=images, workers=workers, progress=progress)


@dataclass(frozen=True)
class _Restyle:
    restyler: Restyler
    kind: ClassVar[str] = "restyle"
    edits_pixels: ClassVar[bool] = True
    questions_a_batch: ClassVar[int] = 4000

    def __call__(self, batch: Batch, folder: Path) -> Iterator[Sample | Skip]:
        from vqa_mutagen.images.files import with_transparency, write_image

        for group in batch:
            source, old_id = group[0].image, group[0].image_id
            try:
                pixels = self.restyler(decode(source))
            except Skip as skip:
                yield from [skip] * len(group)
                continue
            new_id = f"{old_id}-{digest(self.restyler, old_id)}"
            path = write_image(with_transparency(pixels, str(source)), new_id, source, folder)
            details = {**self.restyler.details, "image_id": old_id}
            for sample in group:
                yield shifted(sample, self.kind, details, image_id=new_id, image=path)


def style_picture(style: ImageLike) -> Pixels:
    """A style's RGB pixels, at the size at which its strokes are taken."""
    from vqa_mutagen.images.files import fit
    from vqa_mutagen.styles.drawn import draw

    if isinstance(style, str | os.PathLike) and not os.path.isfile(style):  # noqa: PTH113
        if (name := os.fspath(style).lower()) in STYLES:
            return draw(name)
        raise ValueError(f"the style {style} is neither a file nor one of {', '.join(STYLES)}")
    picture = fit(_decoded(style), _STYLE_SIDE)
    if min(picture.shape[:2]) < _MIN_STYLE_SIDE:
        raise ValueError(
            f"the style is too small or thin: under {_MIN_STYLE_SIDE} pixels on a side"
        )
    return picture


def _decoded(image: ImageLike) -> Pixels:
    try:
        return decode(image)
    except Skip as skip:
        raise ValueError(
            f"{image}: {skip}" if isinstance(image, str | os.PathLike) else skip
        ) from None

"""Filling a store from image files."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from PIL import Image

from vqadata import Sample
from vqadata.files import PathLike
from vqamodels.features.extractors import Extractor, open_image
from vqamodels.features.store import StoreWriter, content_key
from vqamodels.progress import progress_bar
from vqamodels.ranks import own_share


class Extraction(NamedTuple):
    """How many image files this process extracted, and how many the store already had."""

    added: int
    reused: int


def extract_features(
    samples: Iterable[Sample], out: PathLike, extractor: Extractor, *, batch_size: int = 16
) -> Extraction:
    """Adds the samples' images to the store `out`, skipping those whose content it has.

    Under torchrun each rank takes its share. Unreadable images raise ValueError, but only after
    all others have been stored.
    """
    if batch_size < 1:
        raise ValueError(f"the batch size must be positive, got {batch_size}")
    paths = list(own_share(sorted({image_file(sample) for sample in samples})))
    added = 0
    failures: list[str] = []
    with (
        StoreWriter(out, extractor.info) as writer,
        ThreadPoolExecutor() as pool,
        progress_bar() as bar,
    ):

        def read(path: str) -> dict[str, Image.Image]:
            try:
                key = content_key(path)
                return {} if key in writer else {key: open_image(path)}
            except (OSError, ValueError) as error:
                failures.append(str(error))
                return {}

        upcoming = pool.map(read, paths[:batch_size])
        for start in bar.track(range(0, len(paths), batch_size), description="extracting"):
            images = {k: image for one in upcoming for k, image in one.items() if k not in writer}
            upcoming = pool.map(read, paths[start + batch_size : start + 2 * batch_size])
            if images:
                for key, regions in zip(images, extractor(list(images.values())), strict=True):
                    writer.add(key, *regions)
                added += len(images)
    if failures:
        raise ValueError(
            f"{len(failures)} of {len(paths)} images could not be read, the others are stored: "
            + "; ".join(sorted(failures)[:3])
        )
    return Extraction(added, len(paths) - added)


def image_file(sample: Sample) -> str:
    if sample.image is None:
        raise ValueError(
            f"sample {sample.question_id!r} names no image file; "
            "see `vqadata convert --help` for how to point at the images"
        )
    return sample.image

"""Mutants of a whole dataset, written to a folder."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, is_dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import get_args

from msgspec.structs import replace

import vqadata
from vqa_mutagen.engine import apply
from vqa_mutagen.gallery import Gallery
from vqa_mutagen.images.instances import Donor, ImageInstances, Instances
from vqa_mutagen.kinds import IMAGE_KINDS, KINDS, QUESTION_KINDS, resolve
from vqa_mutagen.memory import decode
from vqa_mutagen.protocol import Mutation, Scene, Skip
from vqa_mutagen.runner import (
    IMAGES,
    REPORT,
    SUMMARY,
    Batch,
    Progress,
    Result,
    Runner,
    Task,
    cut,
    fingerprint,
    write_summary,
)
from vqa_mutagen.sources import Licence, PathLike, as_paths, image_files, permits, read_samples
from vqa_mutagen.summary import Summary, Tally
from vqadata import Sample

MUTANTS, ORIGINALS = "mutants.jsonl", "originals.jsonl"


def mutate_dataset(
    data: PathLike | Iterable[Sample],
    out: PathLike,
    *,
    instances: PathLike | Sequence[PathLike] = (),
    images: PathLike | Sequence[PathLike] = (),
    kinds: Iterable[str | Mutation] | None = None,
    licence: Licence = "any",
    seed: int = 0,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Summary:
    """Writes mutants.jsonl, images/, originals.jsonl, summary.json and report.html under `out`.

    Called again after an interruption, it goes on where it stopped.

    Args:
        data: anything that `vqadata.load` reads, or samples.
        instances: COCO annotation files. Without any, only questions are mutated.
        images: folders in which to look for the images that the samples do not lead to.
        kinds: names from `KINDS`, or mutations. By default, all that the inputs allow.
        licence: "alterable" keeps only the images whose licence allows altered copies, and
            "commercial" those that allow their commercial use too.
        workers: processes; all cores by default. The output does not depend on it.
        progress: called with the number of questions done, and their total.
    """
    out, annotation_files = Path(out).resolve(), as_paths(instances)
    if kinds is None:
        kinds = KINDS if annotation_files else QUESTION_KINDS
    mutations = resolve(kinds)
    names = [mutation.kind for mutation in mutations]
    _check_options(names, bool(annotation_files), licence)
    outputs = [out / name for name in (MUTANTS, ORIGINALS, REPORT, SUMMARY)]
    vqadata.refuse_overwrite(outputs, annotation_files)

    samples = given = read_samples(data, images, outputs)
    index = Instances(*annotation_files) if annotation_files else None
    _check_samples(samples, index)
    if index and licence != "any":
        samples = _licensed(samples, index, licence)
    edits_pixels = not set(names) <= set(QUESTION_KINDS)
    files = image_files(samples, out / IMAGES) if edits_pixels else {}
    if not files and not set(names).isdisjoint(IMAGE_KINDS):
        raise ValueError(
            "no sample leads to an image file; give the folder of images (--images), "
            f"or only the kinds {','.join(QUESTION_KINDS)}"
        )
    if index and files:
        _check_pictures(files, index, annotation_files)
    copies = index and not set(names) <= set(KINDS) - {"add"}
    job = _Job(mutations, seed, index.donors(files) if index and copies else {}, out / IMAGES)

    def plan(batch: Batch) -> Task:
        known = [index.get(first.image_id, first.image) if index else None for first, *_ in batch]
        return partial(job, batch, known)

    settings = [repr(each) if is_dataclass(each) else each.kind for each in mutations]
    runner = Runner(out, outputs, fingerprint((settings, seed), samples, annotation_files))
    with runner.run(plan, cut(samples, edits_pixels), workers, progress) as results:
        return _publish(results, out, samples, names, excluded=len(given) - len(samples))


@dataclass(frozen=True)
class _Job:
    mutations: Sequence[Mutation]
    seed: int
    donors: Mapping[str, Sequence[Donor]]
    folder: Path

    def __call__(
        self, batch: Batch, annotations: Sequence[ImageInstances | None]
    ) -> Iterator[tuple[str, Sample | Skip]]:
        for group, instances in zip(batch, annotations, strict=True):
            source = group[0].image
            scene = Scene(partial(decode, source), instances, self.donors)
            written: dict[str, str] = {}
            for sample in group:
                for kind, made in apply(self.mutations, sample, scene, self.seed):
                    if isinstance(made, Skip) or made.pixels is None:
                        yield kind, made
                        continue
                    if (key := made.image_id) not in written:
                        from vqa_mutagen.images.files import write_image

                        written[key] = write_image(made.pixels, key, source, self.folder)
                    yield kind, replace(made, image=written[key], pixels=None)


def _publish(
    results: Iterable[Result], out: Path, samples: list[Sample], kinds: list[str], excluded: int
) -> Summary:
    parents = {sample.question_id: sample for sample in samples}
    tally, gallery = Tally(samples, kinds, excluded), Gallery()

    def mutants() -> Iterator[Sample]:
        for result in results:
            tally.count_skips(result.skips)
            for mutant in result.samples:
                parent = parents[mutant.parent_id or ""]
                tally.count(parent, mutant)
                gallery.offer(parent, mutant, mutant.mutation or {})
                yield mutant

    vqadata.save(samples, out / ORIGINALS)
    vqadata.save(mutants(), out / MUTANTS)
    summary = tally.summary()
    gallery.write(out / REPORT, "Mutants", summary)
    write_summary(summary, out)
    return summary


def _check_options(kinds: list[str], annotated: bool, licence: str) -> None:
    if licence not in get_args(Licence):
        raise ValueError(f"licence must be one of {', '.join(get_args(Licence))}, not {licence!r}")
    if not annotated and licence != "any":
        raise ValueError("licences are read from the COCO annotations; give them (--instances)")
    if not annotated and (needy := [kind for kind in kinds if kind in IMAGE_KINDS]):
        raise ValueError(f"COCO annotations (--instances) are needed for {', '.join(needy)}")


def _check_samples(samples: list[Sample], index: Instances | None) -> None:
    if not any(sample.labelled for sample in samples):
        raise ValueError("the data has no answered questions, and a mutant's label needs one")
    if index and not any(index.get(sample.image_id, sample.image) for sample in samples):
        raise ValueError(
            f"the annotations list none of the data's images, such as {samples[0].image_id!r}"
            f" (file: {samples[0].image or 'none'})"
        )


def _check_pictures(files: Mapping[str, Path], index: Instances, sources: Sequence[Path]) -> None:
    """Two shapes worlds have the same ids, names and sizes; only their pictures tell them apart."""
    from vqa_mutagen.images.files import look_alike

    for image_id, path in islice(files.items(), 3):
        if known := index.get(image_id, str(path)):
            beside = (source.parent / IMAGES / Path(known.file_name).name for source in sources)
            drawn_on = [each for each in beside if os.path.isfile(each)]  # noqa: PTH113
            with suppress(Skip):  # an unreadable image is counted later
                if drawn_on and not any(map(partial(look_alike, path), drawn_on)):
                    raise ValueError(
                        f"the annotations belong to {drawn_on[0]}, and {path} is another picture"
                    )


def _licensed(samples: list[Sample], index: Instances, licence: Licence) -> list[Sample]:
    allowed = {
        image_id
        for image_id, path in {(sample.image_id, sample.image) for sample in samples}
        if (known := index.get(image_id, path)) and permits(known.licence, licence)
    }
    if not allowed:
        raise ValueError(f"the annotations give no image a licence known to be {licence}")
    return [sample for sample in samples if sample.image_id in allowed]

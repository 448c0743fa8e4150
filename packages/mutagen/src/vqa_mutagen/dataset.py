"""Mutants of a whole dataset, written to a folder."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import is_dataclass
from functools import partial
from pathlib import Path
from typing import get_args

import msgspec

import vqadata
from vqa_mutagen.engine import apply
from vqa_mutagen.gallery import Gallery
from vqa_mutagen.images.instances import Instances
from vqa_mutagen.kinds import IMAGE_KINDS, KINDS, QUESTION_KINDS, resolve
from vqa_mutagen.protocol import Mutation
from vqa_mutagen.runner import IMAGES, Progress, Runner
from vqa_mutagen.sources import Licence, locate_images, permits
from vqa_mutagen.summary import Summary, Tally
from vqadata import Sample

PathLike = str | os.PathLike[str]
MUTANTS, ORIGINALS = "mutants.jsonl", "originals.jsonl"
_REPORT, _SUMMARY = "report.html", "summary.json"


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
    out, annotation_files = Path(out).resolve(), _paths(instances)
    if kinds is None:
        kinds = KINDS if annotation_files else QUESTION_KINDS
    mutations = resolve(kinds)
    names = [mutation.kind for mutation in mutations]
    _check_options(names, bool(annotation_files), licence, workers)
    loaded = vqadata.load(data) if isinstance(data, str | os.PathLike) else data
    outputs = [out / name for name in (MUTANTS, ORIGINALS, _REPORT, _SUMMARY)]
    vqadata.refuse_overwrite(outputs, [*getattr(loaded, "files", ()), *annotation_files])

    given = list(loaded)
    index = Instances(*annotation_files) if annotation_files else None
    samples = locate_images(given, _paths(images))
    _check_samples(samples, index)
    if index and licence != "any":
        samples = _licensed(samples, index, licence)
    edits_pixels = not set(names) <= set(QUESTION_KINDS)
    files = _image_files(samples, out) if edits_pixels else {}
    if not files and not set(names).isdisjoint(IMAGE_KINDS):
        raise ValueError(
            "no sample leads to an image file; give the folder of images (--images), "
            f"or only the kinds {','.join(QUESTION_KINDS)}"
        )
    copies = index and not set(names) <= set(KINDS) - {"add"}
    runner = Runner(
        out,
        outputs,
        _fingerprint(samples, annotation_files, mutations, seed),
        edits_pixels,
        index,
        index.donors(files) if index and copies else {},
    )
    runner.run(partial(apply, mutations, seed=seed), samples, workers, progress)
    return _publish(runner, samples, names, excluded=len(given) - len(samples))


def _publish(runner: Runner, samples: list[Sample], kinds: list[str], excluded: int) -> Summary:
    parents = {sample.question_id: sample for sample in samples}
    tally, gallery = Tally(samples, kinds, excluded), Gallery()

    def mutants() -> Iterator[Sample]:
        for result in runner.results():
            tally.count_skips(result.skips)
            for mutant in result.samples:
                parent = parents[mutant.parent_id or ""]
                tally.count(parent, mutant)
                gallery.offer(parent, mutant)
                yield mutant

    vqadata.save(samples, runner.out / ORIGINALS)
    vqadata.save(mutants(), runner.out / MUTANTS)
    summary = tally.summary()
    with vqadata.atomic_write(runner.out / _SUMMARY) as temporary:
        temporary.write_bytes(msgspec.json.format(msgspec.json.encode(summary)) + b"\n")
    gallery.write(runner.out / _REPORT, summary)
    runner.finish()
    return summary


def _paths(paths: PathLike | Sequence[PathLike]) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))


def _check_options(kinds: list[str], annotated: bool, licence: str, workers: int | None) -> None:
    if workers is not None and workers < 1:
        raise ValueError(f"workers must be at least 1, not {workers}")
    if licence not in get_args(Licence):
        raise ValueError(f"licence must be one of {', '.join(get_args(Licence))}, not {licence!r}")
    if not annotated and licence != "any":
        raise ValueError("licences are read from the COCO annotations; give them (--instances)")
    if not annotated and (needy := [kind for kind in kinds if kind in IMAGE_KINDS]):
        raise ValueError(f"COCO annotations (--instances) are needed for {', '.join(needy)}")


def _check_samples(samples: list[Sample], index: Instances | None) -> None:
    if not any(sample.labelled for sample in samples):
        raise ValueError("the data has no answered questions, and a mutant's label needs one")
    if len({sample.question_id for sample in samples}) < len(samples):
        raise ValueError("two samples have the same question_id")
    if index and not any(index.get(sample.image_id, sample.image) for sample in samples):
        raise ValueError(
            f"the annotations list none of the data's images, such as {samples[0].image_id!r}"
            f" (file: {samples[0].image or 'none'})"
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


def _image_files(samples: list[Sample], out: Path) -> dict[str, Path]:
    """The existing file of each image id."""
    named: dict[str, str] = {}
    for sample in samples:
        if sample.image and named.setdefault(sample.image_id, sample.image) != sample.image:
            raise ValueError(f"image_id {sample.image_id!r} names two different files")
    files = {key: Path(path) for key, path in named.items() if os.path.isfile(path)}  # noqa: PTH113
    vqadata.refuse_overwrite([out / IMAGES], {path.parent for path in files.values()})
    return files


def _fingerprint(
    samples: list[Sample], files: list[Path], mutations: list[Mutation], seed: int
) -> str:
    settings = [repr(each) if is_dataclass(each) else each.kind for each in mutations]
    digest = hashlib.sha256(repr((settings, seed)).encode())
    for sample in samples:
        digest.update(msgspec.json.encode(sample))
    for path in files:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()

"""Runs a job over a dataset, an image at a time, on any joblib backend.

Batches are cut without regard to the number of workers, and their results are appended in order to
a journal, one line each. A killed run leaves at worst half a line, and the next starts from there.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path

import msgspec

from vqa_mutagen.engine import Mutant
from vqa_mutagen.images.instances import Donor, ImageInstances, Instances
from vqa_mutagen.memory import decode
from vqa_mutagen.protocol import Scene, Skip
from vqadata import Sample, atomic_write

Job = Callable[[Sample, Scene], Iterable[tuple[str, Mutant | Skip]]]
Progress = Callable[[int, int], object]
IMAGES = "images"
_IMAGES_A_BATCH = 32
_QUESTIONS_A_BATCH = 4000
_Batch = list[list[Sample]]


class Result(msgspec.Struct):
    """What one batch gave. `skips` holds a kind, a reason and a count."""

    index: int
    samples: list[Sample]
    skips: list[tuple[str, str, int]]


class _Settings(msgspec.Struct):
    version: int
    fingerprint: str


@dataclass(frozen=True)
class Runner:
    """One run's output folder, and what its job may draw on.

    `outputs` are the files that the caller will write there once the job is done.
    `fingerprint` stands for all the inputs and settings: only an equal run is resumed.
    """

    out: Path
    outputs: Sequence[Path]
    fingerprint: str
    edits_pixels: bool
    instances: Instances | None = None
    donors: Mapping[str, Sequence[Donor]] = field(default_factory=dict)

    @property
    def _journal(self) -> Path:
        return self.out / ".journal"

    def run(
        self, job: Job, samples: Iterable[Sample], workers: int | None, progress: Progress | None
    ) -> None:
        """Does the batches that the journal lacks. `progress` gets questions done, and in all."""
        self._claim_folder()
        batches = self._batches(samples)
        sizes = [sum(map(len, batch)) for batch in batches]
        start = sum(1 for _ in self.results())
        done, total = sum(sizes[:start]), sum(sizes)
        tasks = (
            partial(_work, job, i, batch, self._annotations(batch), self.donors, self.out / IMAGES)
            for i, batch in enumerate(batches[start:], start)
        )
        alone = workers == 1 or len(batches) - start <= 1
        lines = (task() for task in tasks) if alone else _in_parallel(tasks, workers)
        with self._journal.open("ab") as journal:
            journal.write(b"\n")  # ends a line that a kill cut short
            for line, size in zip(lines, sizes[start:], strict=True):
                journal.write(line + b"\n")
                journal.flush()
                done += size
                if progress:
                    progress(done, total)

    def results(self) -> Iterator[Result]:
        """The finished batches, in order, read one at a time."""
        if not self._journal.exists():
            return
        decoder, expected = msgspec.json.Decoder(Result), 0
        with self._journal.open("rb") as journal:
            for line in journal:
                try:
                    result = decoder.decode(line)
                except msgspec.DecodeError:
                    continue
                if result.index == expected:
                    expected += 1
                    yield result

    def finish(self) -> None:
        """Drops the journal, once the outputs are written, and what killed writers left."""
        self._journal.unlink()
        for folder in (self.out, self.out / IMAGES):
            for leftover in folder.glob(".partial-*"):
                leftover.unlink(missing_ok=True)

    def _claim_folder(self) -> None:
        if self.out.is_file():
            raise ValueError(f"{self.out} is a file; the output is a folder")
        path = self.out / "run.json"
        settings = msgspec.json.encode(_Settings(1, self.fingerprint)) + b"\n"
        if not path.exists():
            if taken := [output for output in self.outputs if output.exists()]:
                raise ValueError(f"{taken[0]} exists, and no run made it; choose another folder")
            self._journal.unlink(missing_ok=True)
            with atomic_write(path) as temporary:
                temporary.write_bytes(settings)
        elif path.read_bytes() != settings:
            raise ValueError(
                f"{self.out} holds a run with other data or settings; "
                "choose another folder, or delete that one"
            )

    def _batches(self, samples: Iterable[Sample]) -> list[_Batch]:
        images: dict[tuple[str, str | None], list[Sample]] = {}
        for sample in samples:
            images.setdefault((sample.image_id, sample.image), []).append(sample)
        batches: list[_Batch] = []
        size = _QUESTIONS_A_BATCH
        for group in images.values():
            if size >= _QUESTIONS_A_BATCH or (
                self.edits_pixels and len(batches[-1]) == _IMAGES_A_BATCH
            ):
                batches.append([])
                size = 0
            batches[-1].append(group)
            size += len(group)
        return batches

    def _annotations(self, batch: _Batch) -> list[ImageInstances | None]:
        index = self.instances
        return [index.get(first.image_id, first.image) if index else None for first, *_ in batch]


def _in_parallel(tasks: Iterable[Callable[[], bytes]], workers: int | None) -> Iterator[bytes]:
    from joblib import Parallel, delayed, effective_n_jobs
    from joblib.parallel import get_active_backend

    calls = (delayed(task)() for task in tasks)
    pool = partial(Parallel, n_jobs=workers or -1, batch_size=1, max_nbytes=None)
    if get_active_backend()[0].supports_return_generator:
        yield from pool(return_as="generator")(calls)
        return
    # Ray's backend, like multiprocessing's, returns only whole lists.
    with pool() as parallel:
        while wave := list(islice(calls, 8 * effective_n_jobs(workers or -1))):
            yield from parallel(wave)


def _work(
    job: Job,
    index: int,
    batch: _Batch,
    annotations: list[ImageInstances | None],
    donors: Mapping[str, Sequence[Donor]],
    folder: Path,
) -> bytes:
    samples: list[Sample] = []
    skips: Counter[tuple[str, str]] = Counter()
    for group, instances in zip(batch, annotations, strict=True):
        source = group[0].image
        scene = Scene(partial(decode, source), instances, donors)
        written: dict[str, str] = {}
        for sample in group:
            for kind, outcome in job(sample, scene):
                if isinstance(outcome, Skip):
                    skips[kind, str(outcome)] += 1
                elif outcome.pixels is None:
                    samples.append(outcome)
                else:
                    if outcome.image_id not in written:
                        written[outcome.image_id] = _write_image(outcome, source, folder)
                    image = written[outcome.image_id]
                    samples.append(msgspec.structs.replace(outcome, image=image, pixels=None))
    return msgspec.json.encode(Result(index, samples, [(*key, n) for key, n in skips.items()]))


def _write_image(mutant: Mutant, source: str | None, folder: Path) -> str:
    from vqa_mutagen.images.files import edited_suffix, encode_image

    suffix = edited_suffix(source)
    # The id ends in a digest, so names stay distinct whatever is replaced or cut here.
    path = folder / (re.sub(r"[^A-Za-z0-9-]", "_", mutant.image_id[-120:]) + suffix)
    with atomic_write(path) as temporary:
        temporary.write_bytes(encode_image(mutant.pixels, suffix))
    return str(path)

"""Runs a job over a dataset, a batch at a time, on any joblib backend.

Batches are cut without regard to the number of workers, and their results are appended in order to
a journal, one line each. A killed run leaves at worst half a line, and the next starts from there.
"""

import hashlib
import os
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice, takewhile
from pathlib import Path

import msgspec

from vqa_mutagen.protocol import Skip
from vqadata import Sample, atomic_write, claim_folder

Batch = list[list[Sample]]  # the questions, by image
Task = Callable[[], Iterable[tuple[str, Sample | Skip]]]  # each outcome comes with its kind
Progress = Callable[[int, int], object]
IMAGES, REPORT, SUMMARY = "images", "report.html", "summary.json"


class Result(msgspec.Struct):
    """What one batch gave. `skips` holds a kind, a reason and a count."""

    index: int
    samples: list[Sample]
    skips: list[tuple[str, str, int]]


class _Settings(msgspec.Struct):
    version: int
    fingerprint: str


def fingerprint(settings: object, samples: Iterable[Sample], files: Iterable[Path] = ()) -> str:
    """A digest of the settings' `repr`, the samples and the files' content."""
    digest = hashlib.sha256(repr(settings).encode())
    for sample in samples:
        digest.update(msgspec.json.encode(sample))
    for path in files:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def cut(samples: Iterable[Sample], edits_pixels: bool, questions: int = 4000) -> list[Batch]:
    """Batches that keep an image's questions together, and close once they have `questions`."""
    most_images = 32 if edits_pixels else sys.maxsize
    images: dict[tuple[str, str | None], list[Sample]] = {}
    for sample in samples:
        images.setdefault((sample.image_id, sample.image), []).append(sample)
    batches: list[Batch] = []
    size = questions
    for group in images.values():
        if size >= questions or len(batches[-1]) == most_images:
            batches.append([])
            size = 0
        batches[-1].append(group)
        size += len(group)
    return batches


@contextmanager
def claim(out: Path, outputs: Sequence[Path], state: Path, fingerprint: str) -> Iterator[None]:
    """Holds the folder `out` for one run, which keeps its unfinished work in the file `state`.

    `fingerprint` stands for all the inputs and settings: only an equal run is resumed. Once the
    block has written the `outputs`, the state goes, with whatever killed writers left.
    """
    path = out / "run.json"
    settings = msgspec.json.encode(_Settings(1, fingerprint)) + b"\n"
    with claim_folder(out):
        taken = [output for output in outputs if output.exists()]
        if not path.exists():
            if taken:
                raise ValueError(f"{taken[0]} exists, and no run made it; choose another folder")
            state.unlink(missing_ok=True)
        elif (found := path.read_bytes()) != settings and (
            taken or state.exists() or not found.startswith(settings[: -len(fingerprint) - 3])
        ):  # a run of ours that failed before it did any work has nothing to lose
            raise ValueError(
                f"{out} holds a run with other data or settings; "
                "choose another folder, or delete that one"
            )
        with atomic_write(path) as temporary:
            temporary.write_bytes(settings)
        yield
        for leftover in (state, *out.glob(".partial-*"), *out.glob(f"{IMAGES}/.partial-*")):
            leftover.unlink(missing_ok=True)


@dataclass(frozen=True)
class Runner:
    """One run, with the arguments of `claim`."""

    out: Path
    outputs: Sequence[Path]
    fingerprint: str

    @property
    def _journal(self) -> Path:
        return self.out / ".journal"

    @contextmanager
    def run(
        self,
        plan: Callable[[Batch], Task],
        batches: Sequence[Batch],
        workers: int | None,
        progress: Progress | None,
    ) -> Iterator[Iterator[Result]]:
        """Does the batches that the journal lacks, and gives all the results, to be written out.

        `plan` is called here, and the task that it gives is sent to a worker. `progress` gets the
        questions done, and their total.
        """
        if workers is not None and workers < 1:
            raise ValueError(f"workers must be at least 1, not {workers}")
        with claim(self.out, self.outputs, self._journal, self.fingerprint):
            self._catch_up(plan, batches, workers, progress)
            yield self._results()

    def _catch_up(
        self,
        plan: Callable[[Batch], Task],
        batches: Sequence[Batch],
        workers: int | None,
        progress: Progress | None,
    ) -> None:
        sizes = [sum(map(len, batch)) for batch in batches]
        start = sum(1 for _ in takewhile(self._has_its_images, self._results()))
        done, total = sum(sizes[:start]), sum(sizes)
        tasks = (partial(_work, plan(batch), i) for i, batch in enumerate(batches[start:], start))
        alone = workers == 1 or len(batches) - start <= 1
        lines = (task() for task in tasks) if alone else _in_parallel(tasks, workers)
        with closing(lines):
            for line, size in zip(lines, sizes[start:], strict=True):
                with self._journal.open("ab") as journal:
                    journal.write(b"\n%b\n" % line)  # a kill may have cut the last line short
                done += size
                if progress:
                    progress(done, total)

    def _has_its_images(self, result: Result) -> bool:
        """They may have been deleted since, to make room on a full disk."""
        folder = f"{self.out / IMAGES}{os.sep}"
        paths = {sample.image or "" for sample in result.samples}
        return all(Path(path).exists() for path in paths if path.startswith(folder))

    def _results(self) -> Iterator[Result]:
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


def write_summary(summary: msgspec.Struct, out: Path) -> None:
    """Writes summary.json."""
    with atomic_write(out / SUMMARY) as temporary:
        temporary.write_bytes(msgspec.json.format(msgspec.json.encode(summary)) + b"\n")


def _in_parallel(tasks: Iterable[Callable[[], bytes]], workers: int | None) -> Generator[bytes]:
    from concurrent.futures import BrokenExecutor

    from joblib import Parallel, delayed, effective_n_jobs
    from joblib.parallel import get_active_backend

    calls = (delayed(task)() for task in tasks)
    pool = partial(Parallel, n_jobs=workers or -1, batch_size=1, max_nbytes=None)
    try:
        with warnings.catch_warnings():
            # After an error of ours, joblib would remark on the tasks that it drops.
            warnings.filterwarnings("ignore", r"\d+ tasks ", module="joblib")
            if get_active_backend()[0].supports_return_generator:
                yield from pool(return_as="generator")(calls)
                return
        # Ray's backend, like multiprocessing's, returns only whole lists.
        with pool() as parallel:
            while wave := list(islice(calls, 8 * effective_n_jobs(workers or -1))):
                yield from parallel(wave)
    except BrokenExecutor as error:
        raise ChildProcessError(
            "a worker died, perhaps for lack of memory; run again to go on, with fewer --workers"
        ) from error


def _work(task: Task, index: int) -> bytes:
    samples: list[Sample] = []
    skips: Counter[tuple[str, str]] = Counter()
    for kind, outcome in task():
        if isinstance(outcome, Skip):
            skips[kind, str(outcome)] += 1
        else:
            samples.append(outcome)
    return msgspec.json.encode(Result(index, samples, [(*key, n) for key, n in skips.items()]))

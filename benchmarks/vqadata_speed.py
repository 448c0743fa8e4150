"""Loading and scoring at the size of VQA v2, against `json.load` and the official rules as written.

    python -m benchmarks.vqadata_speed [load | score | scaling] [--questions N]

The files repeat 60,000 real questions under new ids. Rare answers get a new spelling in each
repeat, so that the number of distinct strings grows with the size, as it does in real data.
"""

import argparse
import json
import random
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import vqadata
from benchmarks.harness import duration, peak_megabytes, print_table, race, require_data
from tests.vqadata.reference import official_report
from vqadata import Sample

TRAIN, VAL = 444_000, 214_000


def enlarged(count: int) -> Iterator[Sample]:
    real = vqadata.load(require_data() / "questions/large/vqa2_60k.jsonl.gz")
    uses = Counter(answer for sample in real for answer in set(sample.answers))
    generator = random.Random(0)
    confidence = ("yes",) * 8 + ("maybe", "no")
    image, left = 0, 0
    for position, sample in enumerate(islice(cycle(real), count)):
        if left == 0:
            image, left = image + 1, 3 + int(generator.expovariate(1 / 2.9))  # 5.4 in the mean
        left -= 1
        mark = "s" * (position // len(real))
        answers = [answer + mark if uses[answer] == 1 else answer for answer in sample.answers]
        meta = {"answer_confidence": " ".join(generator.choices(confidence, k=10))}
        yield Sample(
            str(image * 1000 + left),
            str(image),
            sample.question,
            answers,
            question_type=sample.question_type,
            answer_type=sample.answer_type,
            meta=meta,
        )


def guesses(samples: list[Sample]) -> dict[str, str]:
    """Seven answers in ten are one annotator's, and the rest belong to another question."""
    generator = random.Random(1)
    sources = (s if generator.random() < 0.7 else generator.choice(samples) for s in samples)
    return {
        s.question_id: generator.choice(t.answers) for s, t in zip(samples, sources, strict=True)
    }


def json_load(*paths: Path) -> list[object]:
    return [json.loads(path.read_text()) for path in paths]


def json_lines(path: Path) -> list[object]:
    with path.open() as file:
        return [json.loads(line) for line in file]


def prepared(call: Callable[..., object], *arguments: object) -> Callable[[], object]:
    return partial(call, *arguments)


def time_and_memory(calls: dict[str, tuple]) -> dict[str, tuple[float, float]]:
    contenders = {name: partial(*call) for name, call in calls.items()}
    seconds = race(contenders, rounds=3, warm_up=False)
    return {name: (seconds[name], peak_megabytes(prepared, *call)) for name, call in calls.items()}


def bench_load(folder: Path, count: int) -> None:
    samples = list(enlarged(count))
    official, lines = vqadata.save_vqa(samples, folder), folder / "samples.jsonl"
    vqadata.save(samples, lines)
    del samples
    peers = {"official files": (json_load, *official), "sample file": (json_lines, lines)}
    rows = []
    for name, peer in peers.items():
        (slow, large), (fast, small) = time_and_memory(
            {"json": peer, "vqadata": (vqadata.load, peer[1])}
        ).values()
        times = duration(slow), duration(fast), f"{slow / fast:.1f}×"
        rows.append([name, *times, f"{large:.0f} MB", f"{small:.0f} MB", f"{small / large:.2f}"])
    print_table(
        [f"{count:,} questions", "json", "vqadata", "faster", "json", "vqadata", "share"], rows
    )


def cold_score(samples: list[Sample], predictions: dict[str, str]) -> vqadata.Report:
    vqadata.normalize_answer.cache_clear()
    return vqadata.score(samples, predictions)


def bench_score(folder: Path, count: int) -> None:
    vqadata.save(enlarged(count), folder / "samples.jsonl")
    samples = vqadata.load(folder / "samples.jsonl")
    predictions = guesses(samples)
    calls = [partial(call, samples, predictions) for call in (official_report, cold_score)]
    assert abs(calls[0]()["overall"] - calls[1]().overall) < 0.011
    slow, fast = race(dict(zip("ab", calls, strict=True)), rounds=2, warm_up=False).values()
    row = [f"{count:,}", duration(slow), duration(fast), f"{slow / fast:.1f}×"]
    print_table(["predictions", "rules as written", "vqadata", "faster"], [row])


def prepare_score(count: int) -> Callable[[], object]:
    samples = list(enlarged(count))
    return partial(cold_score, samples, guesses(samples))


def processor_time(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def bench_scaling(folder: Path, count: int) -> None:
    def row(size: int) -> list[str]:
        questions, _ = vqadata.save_vqa(enlarged(size), folder)
        load = processor_time(partial(vqadata.load, questions))
        memory = peak_megabytes(prepared, vqadata.load, questions)
        scored = size * VAL // TRAIN
        score = processor_time(prepare_score(scored))
        added = peak_megabytes(prepare_score, scored)
        return [
            f"{size:,}",
            duration(load),
            f"{memory:.0f} MB",
            f"{scored:,}",
            duration(score),
            f"{added:.0f} MB",
        ]

    print_table(
        ["questions", "load", "memory", "predictions", "score", "memory"],
        map(row, (count, 10 * count)),
    )


def main() -> None:
    parts = {
        "load": (bench_load, TRAIN),
        "score": (bench_score, VAL),
        "scaling": (bench_scaling, TRAIN),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, help="by default, load and score")
    parser.add_argument("--questions", type=int)
    arguments = parser.parse_args()
    for name in [arguments.part] if arguments.part else ["load", "score"]:
        bench, count = parts[name]
        with tempfile.TemporaryDirectory() as folder:
            bench(Path(folder), arguments.questions or count)


if __name__ == "__main__":
    main()

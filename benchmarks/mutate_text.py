"""Question mutations on real data: speed on one core, negation's coverage, and the yield."""

import argparse
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import vqa_mutagen
import vqadata
from benchmarks.harness import print_table, race, require_data
from vqa_mutagen.engine import agreed_answer
from vqa_mutagen.questions.lexicon import NEGATIONS
from vqa_mutagen.questions.tokens import Tokens


def _rates(path, out):
    samples = vqadata.load(path)
    seconds = race(
        {
            "mutate": lambda: sum(1 for sample in samples for _ in vqa_mutagen.mutate(sample)),
            "dataset": lambda: vqa_mutagen.mutate_dataset(path, out, workers=1),
        },
        warm_up=False,
    )
    return path.name, len(samples), *(f"{len(samples) / each:,.0f}" for each in seconds.values())


def speed(data, folder):
    files = ("vqa2.jsonl", "clevr.jsonl", "large/vqa2_60k.jsonl.gz")
    print_table(
        ("file", "questions", "`mutate`, questions/s", "`mutate_dataset`, file to report"),
        (_rates(data / "questions" / name, folder / str(i)) for i, name in enumerate(files)),
    )


def coverage(data, folder):
    """Eligible: nine in ten said yes, or no, and the text has no "or" and no negation."""
    samples = vqadata.load(data / "questions" / "vqa2.jsonl")
    polar = [sample for sample in samples if sample.answer_type == "yes/no"]
    eligible = [
        sample
        for sample in polar
        if agreed_answer(sample) in ("yes", "no")
        and (NEGATIONS | {"or"}).isdisjoint(Tokens(sample.question).words)
    ]
    negated = sum(any(vqa_mutagen.mutate(sample, kinds=["negate"])) for sample in eligible)
    print_table(
        ("yes/no questions", "eligible", "negated", "coverage"),
        [(len(polar), len(eligible), negated, f"{negated / len(eligible):.1%}")],
    )


def mutant_yield(data, folder):
    """Over the VQA rows of the COCO sample, counting at most one mutant a question and kind."""
    samples = vqadata.load(data / "coco" / "questions.jsonl")
    rows = [sample for sample in samples if sample.question_id.startswith(("v1-", "v2-"))]
    vqa_mutagen.mutate_dataset(rows, folder / "yield", instances=data / "coco" / "instances.json")
    effects = defaultdict(set)
    for mutant in vqadata.load(folder / "yield" / "mutants.jsonl"):
        effects[mutant.mutation["kind"], mutant.parent_id].add(mutant.mutation["effect"])
    made, exact = Counter(), Counter()
    for (kind, _), found in effects.items():
        made.update((kind, "all"))
        exact.update((kind, "all") if "changes" in found else ())
    print_table(
        ("kind", f"mutants a question ({len(rows)} questions)", "with a new exact answer"),
        [
            (kind, f"{made[kind] / len(rows):.3f}", f"{exact[kind] / len(rows):.3f}")
            for kind in (*vqa_mutagen.KINDS, "all")
        ],
    )


def main():
    parts = {"speed": speed, "coverage": coverage, "yield": mutant_yield}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only, data = parser.parse_args().only, require_data()
    with tempfile.TemporaryDirectory() as folder:
        for name in [only] if only else parts:
            parts[name](data, Path(folder))


if __name__ == "__main__":
    main()

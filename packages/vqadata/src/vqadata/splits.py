"""Splits with changed priors, after the recipe of VQA-CP (Agrawal et al., 2018)."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

from vqadata.answers import most_common_answer
from vqadata.files import PathLike, claim_folder, refuse_overwrite, write_together
from vqadata.sample import Sample, by_id
from vqadata.samplefile import write_samples

Group = tuple[str, str]  # a question type and an answer


def _test_groups(
    groups: Mapping[Group, list[Sample]], share: float, generator: random.Random
) -> set[Group]:
    """Moves whole groups to test, in random order, until it has its share of each answer type.

    A group's question type always stays in training. So does its answer, unless the share cannot
    be half met that way: COCO-QA's numbers, for one, all belong to one question type.
    """
    order = sorted(groups)
    generator.shuffle(order)
    kind = {group: min(sample.answer_type for sample in groups[group]) for group in order}
    quota: dict[str, float] = defaultdict(float)
    for group in order:
        quota[kind[group]] += share * len(groups[group])
    room = dict(quota)
    types_left = Counter(question_type for question_type, _ in order)
    answers_left = Counter(answer for _, answer in order)
    test = set()
    for keep_answers in (True, False):
        wanting = {name for name in quota if room[name] > quota[name] / 2}
        for group in order:
            (question_type, answer), size = group, len(groups[group])
            covered = types_left[question_type] > 1 and (
                answers_left[answer] > 1 or not keep_answers
            )
            brings_closer = kind[group] in wanting and size < 2 * room[kind[group]]
            if group not in test and covered and brings_closer:
                test.add(group)
                room[kind[group]] -= size
                types_left[question_type] -= 1
                answers_left[answer] -= 1
    return test


def _original(sample: Sample, index: Mapping[str, Sample]) -> Sample:
    seen = {sample.question_id}
    while sample.parent_id is not None:
        if sample.parent_id not in index or sample.parent_id in seen:
            raise ValueError(
                f"mutant {sample.question_id} has no original {sample.parent_id} in the data; "
                "split originals and mutants together"
            )
        seen.add(sample.parent_id)
        sample = index[sample.parent_id]
    return sample


def split_priors(
    samples: Iterable[Sample], seed: int = 0, *, test_share: float = 1 / 3, val_share: float = 0.1
) -> dict[str, list[Sample]]:
    """Splits a dataset into "train", "val" with the same priors, and "test" with changed ones.

    Questions are grouped by question type and commonest answer, and no group is on both sides.
    A mutant goes where its original goes. Questions without an answer, if any, are returned under
    "unlabelled". Each part keeps the input's order, which has no bearing on the split.

    Args:
        test_share: of all labelled originals; whole groups meet it only roughly.
        val_share: of the originals that are not in test.
    """
    if not (0 < test_share < 1 and 0 <= val_share < 1):
        raise ValueError(f"shares must lie between 0 and 1, not {test_share} and {val_share}")
    index = by_id(list(samples))
    originals = [_original(sample, index).question_id for sample in index.values()]
    groups = defaultdict(list)
    for sample in index.values():
        if sample.parent_id is None and sample.answers:
            groups[sample.question_type, most_common_answer(sample.answers)].append(sample)
    generator = random.Random(seed)
    test = _test_groups(groups, test_share, generator)
    if not test:
        raise ValueError(
            "no priors can be changed: that needs questions of one type with different answers"
        )
    part = {s.question_id: "test" if g in test else "train" for g in groups for s in groups[g]}
    rest = sorted(key for key, name in part.items() if name == "train")
    part |= dict.fromkeys(generator.sample(rest, round(val_share * len(rest))), "val")
    parts: dict[str, list[Sample]] = {"train": [], "val": [], "test": []}
    for sample, original in zip(index.values(), originals, strict=True):
        parts.setdefault(part.get(original, "unlabelled"), []).append(sample)
    return parts


def save_splits(
    parts: Mapping[str, Iterable[Sample]], folder: PathLike, inputs: Iterable[PathLike] = ()
) -> dict[str, Path]:
    """Writes each part to folder/NAME.jsonl, unless that is one of `inputs`. Returns the paths.

    An earlier split in the folder is replaced whole, its unlabelled.jsonl included.
    """
    paths = {name: Path(folder, f"{name}.jsonl") for name in parts}
    with claim_folder(folder):
        earlier = [*paths.values(), Path(folder, "unlabelled.jsonl")]
        stale = earlier[-1:] if "unlabelled" not in parts and all(map(Path.exists, earlier)) else []
        refuse_overwrite([*paths.values(), *stale], inputs)
        writers = {path: partial(write_samples, parts[name], path) for name, path in paths.items()}
        write_together(writers, stale)
    return paths

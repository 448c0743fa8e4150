"""Reading the training and validation samples, and refusing any leak between them."""

import hashlib
import logging
import re
from collections.abc import Sequence
from pathlib import Path

import vqadata
from vqadata import Sample
from vqamodels.config import DataConfig

_TEST = re.compile(r"(?<![a-z])test", re.IGNORECASE)
_log = logging.getLogger("vqamodels")


def load_splits(config: DataConfig) -> tuple[list[Sample], list[Sample]]:
    """The training samples, mutants included, and the in-domain validation samples."""
    train = [sample for path in (config.train, *config.mutants) for sample in vqadata.load(path)]
    if config.kinds is not None:
        train = _keep_kinds(train, config.kinds)
    if config.val is None:
        if any(_TEST.search(sample.split or "") for sample in train):
            raise ValueError(
                f"{config.train} includes a test split; take out the training part with "
                "`vqadata convert --split`, or give data.val if you have split it anew"
            )
        train, val = _hold_out(train, config.holdout)
    else:
        val = list(vqadata.load(config.val))
        if _TEST.search(Path(config.val).name) or _all_test(val):
            raise ValueError(
                f"{config.val} is a test split, by its name or its samples, and must not choose "
                "checkpoints; leave out data.val to hold out training images instead"
            )
    _check(train, val)
    return train, val


def _all_test(samples: Sequence[Sample]) -> bool:
    return bool(samples) and all(_TEST.search(sample.split or "") for sample in samples)


def _keep_kinds(samples: Sequence[Sample], kinds: Sequence[str]) -> list[Sample]:
    present = {sample.mutation.get("kind") for sample in samples if sample.mutation}
    if absent := [kind for kind in kinds if kind not in present]:
        raise ValueError(
            f"no mutant is of kind {absent[0]!r}; there are {sorted(map(str, present))}"
        )
    return [s for s in samples if s.mutation is None or s.mutation.get("kind") in kinds]


def _hold_out(samples: Sequence[Sample], share: float) -> tuple[list[Sample], list[Sample]]:
    """Sets whole images aside: the same ones whatever the seed and the mutants."""
    originals = [sample for sample in samples if sample.parent_id is None]
    images = sorted(
        {sample.image_id for sample in originals}, key=lambda i: hashlib.sha256(i.encode()).digest()
    )
    held = set(images[: max(1, round(share * len(images)))])
    val = [sample for sample in originals if sample.image_id in held]
    ids = {sample.question_id for sample in val}
    train = [s for s in samples if (s.parent_id or s.question_id) not in ids]
    dropped = len(samples) - len(train) - len(val)
    _log.info("held out %d questions for validation, without their %d mutants", len(val), dropped)
    return train, val


def _check(train: Sequence[Sample], val: Sequence[Sample]) -> None:
    for name, samples in (("training", train), ("validation", val)):
        if not samples:
            raise ValueError(f"there are no {name} samples")
        for sample in samples:
            if not sample.labelled:
                raise ValueError(f"the {name} sample {sample.question_id!r} has no answer")
    # Ids alone would not do: CLEVR and others number each split from zero.
    validation = {(sample.question_id, sample.question, sample.image_id) for sample in val}
    validation_ids = {sample.question_id for sample in val}
    parents = {sample.question_id for sample in train if sample.parent_id is None}
    seen: set[str] = set()
    for sample in train:
        name, parent = sample.question_id, sample.parent_id
        if name in seen:
            raise ValueError(f"the id {name!r} occurs twice among the training samples and mutants")
        seen.add(name)
        if (name, sample.question, sample.image_id) in validation:
            raise ValueError(f"sample {name!r} is in both training and validation")
        if parent is not None and parent not in parents:
            place = "in validation" if parent in validation_ids else "not a training sample"
            raise ValueError(
                f"the parent {parent!r} of the training mutant {name!r} is {place}; "
                "split the data first, and mutate only the training part"
            )

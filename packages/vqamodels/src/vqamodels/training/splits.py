"""Reading the training and validation samples, and refusing any leak between them."""

import hashlib
import logging
from collections.abc import Sequence

import vqadata
from vqadata import Sample
from vqamodels.config import DataConfig

_log = logging.getLogger("vqamodels")


def load_splits(config: DataConfig) -> tuple[list[Sample], list[Sample]]:
    """The training samples, mutants included, and the in-domain validation samples."""
    train = [sample for path in (config.train, *config.mutants) for sample in vqadata.load(path)]
    if config.kinds is not None:
        train = _keep_kinds(train, config.kinds)
    if config.val is None:
        train, val = _hold_out(train, config.holdout)
    else:
        val = list(vqadata.load(config.val))
    _check(train, val)
    return train, val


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
    for sample in val:
        if (sample.split or "").lower().startswith("test"):
            raise ValueError(
                f"the validation sample {sample.question_id!r} is from a test split, which must "
                "not choose checkpoints; leave out data.val to hold out training images instead"
            )

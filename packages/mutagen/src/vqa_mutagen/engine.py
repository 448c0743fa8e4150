"""Applies mutations to one sample, and turns their edits into labelled records."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cache
from random import Random
from typing import Any

from vqa_mutagen.protocol import Case, Edit, EditedImage, Mutation, Pixels, Scene, Skip
from vqa_mutagen.questions.objects import Vocabulary
from vqa_mutagen.questions.question import Question
from vqa_mutagen.questions.thesaurus import COCO_CATEGORIES
from vqadata import Sample, normalize_answer

MAX_QUESTION_LENGTH = 1000
AGREEMENT = 0.9


class Mutant(Sample, frozen=True, omit_defaults=True, gc=False):
    """A sample with `parent_id` and `mutation`.

    `pixels` is the edited image, RGB (height, width, 3), or None if the image is the parent's.
    """

    pixels: Any = None


def agreed_answer(sample: Sample) -> str | None:
    """The normalised answer that nine in ten people gave, if there is one."""
    if sample.scores and len(sample.answers) <= 1:
        # One dissenter in ten earns a soft score of 0.3, or 1/3 in some files.
        best = max(sample.scores, key=sample.scores.__getitem__)
        rest = sum(sample.scores.values()) - sample.scores[best]
        return normalize_answer(best) if sample.scores[best] >= 1 and rest < 0.34 else None
    answers = sorted(map(normalize_answer, sample.answers))
    if not answers:
        return None
    middle = answers[len(answers) // 2]
    return middle if answers.count(middle) >= AGREEMENT * len(answers) else None


@cache
def _coco_vocabulary() -> Vocabulary:
    return Vocabulary(dict.fromkeys(sorted(COCO_CATEGORIES), ""))


def digest(*parts: object) -> str:
    """Ten hexadecimal digits that stand for the parts, to end an id with."""
    return hashlib.blake2b(repr(parts).encode(), digest_size=5).hexdigest()


def _objection(sample: Sample) -> str | None:
    if not sample.labelled:
        return "the question has no answer"
    if sample.mutation is not None:
        return "the sample is already a mutant"
    if len(sample.question) > MAX_QUESTION_LENGTH:
        return "the question is too long"
    return None


def apply(
    mutations: Sequence[Mutation], sample: Sample, scene: Scene, seed: int
) -> Iterator[tuple[str, Mutant | Skip]]:
    """Each mutant of the sample, and each reason why one was not made, with its kind."""
    if objection := _objection(sample):
        yield from ((mutation.kind, Skip(objection)) for mutation in mutations)
        return
    vocabulary = scene.instances.vocabulary if scene.instances else _coco_vocabulary()
    question, answer = Question(sample.question, vocabulary), agreed_answer(sample)
    for mutation in mutations:
        kind = mutation.kind
        case = Case(sample, question, answer, scene, Random(f"{seed} {kind} {sample.question_id}"))
        made: set[str] = set()
        try:
            for edit in mutation(case):
                if isinstance(edit, Skip):
                    yield kind, edit
                elif (mutant := _record(kind, edit, sample, scene, seed)).question_id not in made:
                    made.add(mutant.question_id)
                    yield kind, mutant
        except Skip as skip:
            yield kind, skip


def _rendered(image: EditedImage, scene: Scene) -> Pixels:
    key = (EditedImage, image.name)
    if key not in scene.memo:
        scene.memo[key] = image.render()
    pixels: Pixels = scene.memo[key]
    return pixels


def _record(kind: str, edit: Edit, parent: Sample, scene: Scene, seed: int) -> Mutant:
    keeps = edit.effect == "keeps"
    if edit.effect not in ("changes", "keeps", "category") or not (keeps or edit.answer):
        raise ValueError(f"{kind}: an edit 'keeps', or has an answer and 'changes' or 'category'")
    if edit.question is None and edit.image is None:
        raise ValueError(f"{kind}: an edit needs a new question or a new image")
    image_id = parent.image_id
    if edit.image:
        image_id += "-" + digest(edit.image.name, parent.image_id, seed)
    reworded = edit.question is not None
    return Mutant(
        question_id=f"{parent.question_id}-{kind}-{digest(edit.question, image_id, edit.answer)}",
        image_id=image_id,
        question=edit.question or parent.question,
        answers=list(parent.answers) if keeps else [str(edit.answer)],
        image=None if edit.image else parent.image,
        question_type="" if reworded else parent.question_type,
        answer_type=parent.answer_type if keeps else "",
        split=parent.split,
        scores=parent.scores if keeps else None,
        choices=parent.choices if keeps else None,
        program=None if reworded else parent.program,
        parent_id=parent.question_id,
        mutation={"kind": kind, "effect": edit.effect, **edit.details},
        pixels=_rendered(edit.image, scene) if edit.image else None,
    )

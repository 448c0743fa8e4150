"""Samples and annotations made up in a line."""

from vqa_mutagen import ImageInstances, Instance, mutate
from vqa_mutagen.questions.objects import Vocabulary
from vqa_mutagen.questions.thesaurus import COCO_CATEGORIES
from vqadata import Sample

COCO = Vocabulary(dict.fromkeys(sorted(COCO_CATEGORIES), ""))


def sample(question, answers="yes", **fields):
    answers = [answers] * 10 if isinstance(answers, str) else answers
    return Sample("7", "1", question, answers, **fields)


def holding(*categories):
    """The annotations of an image with one large instance for each name."""
    objects = tuple(
        Instance(i, name, (0, 0, 30, 30), 900, False, []) for i, name in enumerate(categories)
    )
    return ImageInstances("1.jpg", 100, 100, "", objects, COCO)


def rewrites(kind, question, answers="yes", instances=None, effect=None, seed=0):
    """The text and the answer of each mutant."""
    mutants = mutate(sample(question, answers), instances=instances, seed=seed, kinds=[kind])
    return [(m.question, m.answers[0]) for m in mutants if effect in (None, m.mutation["effect"])]

"""Whether the annotated instances are the ones that people counted or saw."""

from typing import NamedTuple

from vqa_mutagen.images.instances import Instance
from vqa_mutagen.protocol import Case, Skip
from vqa_mutagen.questions.asks import Ask

_MAX_MIXED = 6


class Tally(NamedTuple):
    """A count or existence question, its answer, and every instance of what it names."""

    ask: Ask
    answer: str
    instances: list[Instance]

    @property
    def exact(self) -> bool:
        """Whether people counted exactly these, so that each of them fits the description."""
        total = len(self.instances)
        # Over several categories ("devices"), a large count can agree by chance.
        vague = len(self.ask.mention.categories) > 1 and total > _MAX_MIXED
        return self.answer == str(total) and not vague


def tally(case: Case) -> Tally:
    """Raises `Skip` unless the question counts, or looks for, things that are annotated singly."""
    annotations, ask = case.annotations(), case.question.required_ask()
    if ask.kind == "color":
        raise Skip("not a count or existence question")
    answer = case.certain_answer()
    if not (answer.isdecimal() if ask.kind == "count" else answer in ("yes", "no")):
        raise Skip("the answer does not fit the question")
    categories = ask.mention.categories
    instances = annotations.of(categories)
    if any(instance.crowd for instance in instances):
        raise Skip("a crowd hides the number of instances")
    found = Tally(ask, answer, instances)
    lookalikes = {other for name in categories for other in annotations.vocabulary.confusable(name)}
    if not found.exact and answer != "no" and annotations.of(lookalikes - categories):
        raise Skip("the image holds a look-alike of another category")
    return found


def relevant(case: Case) -> set[str]:
    """The categories that the question or an answer may speak of, and their look-alikes."""
    vocabulary = case.question.vocabulary
    answers = {*case.sample.answers, *(case.sample.scores or ()), *(case.sample.choices or ())}
    named = case.question.critical.union(*map(vocabulary.touched, answers))
    return set(named).union(*map(vocabulary.confusable, named))

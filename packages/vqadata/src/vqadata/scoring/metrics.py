"""Accuracy on each question, under every variant of the rule.

The variants differ only in the form that the prediction and the human answers take before they
are compared. So each distinct string is numbered, put in each form once, and the rest is arithmetic
on arrays.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import chain, count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vqadata.answers import agreement, is_plain, normalize_answer, strip_punctuation, trim
from vqadata.sample import Sample

Form = Callable[[str], str]
Forms = tuple[Form, Form]  # of the prediction, and of the human answers


def comparable(answer: str) -> str:
    """Normalised, except that an answer made of articles, such as option "A", stays something."""
    return normalize_answer(answer) or _without_case_or_punctuation(answer)


def _without_case_or_punctuation(answer: str) -> str:
    return " ".join(strip_punctuation(answer).lower().split())


class Metric(NamedTuple):
    summary: str
    agreed: Forms  # where all the people gave one answer
    disputed: Forms
    single: Form = comparable  # where there is one answer, or soft labels
    graded: bool = True  # by `agreement`; otherwise one match scores 1


_NORMALISED = (normalize_answer, normalize_answer)
_VERBATIM = (str, str)
METRICS = {
    "vqa": Metric("official VQA accuracy", (trim, trim), _NORMALISED),
    "vqa-legacy": Metric(
        "VQA accuracy as before March 2021",
        (normalize_answer, str),
        (normalize_answer, strip_punctuation),
    ),
    "vqa-normalized": Metric("VQA accuracy, always normalised", _NORMALISED, _NORMALISED),
    "vizwiz": Metric("VizWiz accuracy", (normalize_answer, str), (normalize_answer, str)),
    "soft": Metric("training soft score", (str, normalize_answer), (str, normalize_answer)),
    "exact": Metric(
        "exact match after normalisation", (comparable,) * 2, (comparable,) * 2, graded=False
    ),
    "strict": Metric("exact match as typed", _VERBATIM, _VERBATIM, str, graded=False),
    "gqa": Metric("exact match on balanced questions", _VERBATIM, _VERBATIM, str, graded=False),
    "generative": Metric("VQA accuracy of the extracted answer", _NORMALISED, _NORMALISED),
}


class _Table:
    """Predictions and human answers as numbers."""

    def __init__(self, answers: Sequence[list[str]], predictions: Sequence[str]) -> None:
        self.numbers: dict[str, int] = defaultdict(count().__next__)
        number = self.numbers.__getitem__
        self.totals = np.fromiter(map(len, answers), np.intp, len(answers))
        self.human = np.fromiter(
            map(number, chain.from_iterable(answers)), np.int32, self.totals.sum()
        )
        self.predicted = np.fromiter(map(number, predictions), np.int32, len(predictions))
        self.texts = list(self.numbers)
        self.plain = np.fromiter(map(is_plain, self.texts), bool, len(self.texts))
        self.starts = self.totals.cumsum() - self.totals

    def in_form(self, numbers: NDArray[np.int32], form: Form) -> NDArray[np.int32]:
        """The numbers of the same strings once they are put in a form."""
        wanted = np.zeros(len(self.texts), bool)
        wanted[numbers] = True
        wanted &= ~self.plain
        texts = map(self.texts.__getitem__, np.flatnonzero(wanted).tolist())
        changed = np.arange(len(self.texts), dtype=np.int32)
        changed[wanted] = list(map(self.numbers.__getitem__, map(form, texts)))
        return changed[numbers]

    def matches(
        self, rows: NDArray[np.intp], human: NDArray[np.int32], forms: Forms
    ) -> NDArray[np.intp]:
        predicted = self.in_form(self.predicted[rows], forms[0])
        equal: NDArray[np.bool_] = self.in_form(human, forms[1]) == predicted[:, None]
        return np.asarray(equal.sum(axis=1))


def _soft_label(scores: dict[str, float], prediction: str, form: Form) -> float:
    prediction = form(prediction)
    return max((value for key, value in scores.items() if form(key) == prediction), default=0.0)


def accuracies(
    samples: Sequence[Sample], predictions: Sequence[str], metric: Metric
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Each question's accuracy, from 0 to 1, and whether case or punctuation alone lowered it."""
    table = _Table([sample.answers for sample in samples], predictions)
    scores, lenient = np.zeros(len(samples)), np.zeros(len(samples))
    for total in np.unique(table.totals[table.totals > 0]).tolist():
        rows = np.flatnonzero(table.totals == total)
        human = table.human[table.starts[rows, None] + np.arange(total)]
        grade = np.array(
            [agreement(n, total) if metric.graded else n > 0 for n in range(total + 1)]
        )
        if total == 1:
            parts = [(np.ones(len(rows), bool), (metric.single, metric.single))]
        else:
            trimmed = table.in_form(human, metric.agreed[1] if metric.agreed[1] is trim else str)
            agreed = (trimmed == trimmed[:, :1]).all(axis=1)
            parts = [(agreed, metric.agreed), (~agreed, metric.disputed)]
        for chosen, forms in parts:
            part, answers = rows[chosen], human[chosen]
            scores[part] = grade[table.matches(part, answers, forms)]
            if not {*forms} <= {normalize_answer, comparable}:
                relaxed = (_without_case_or_punctuation,) * 2
                lenient[part] = grade[table.matches(part, answers, relaxed)]
    for row in np.flatnonzero(table.totals <= 1).tolist():
        if (labels := samples[row].scores) is not None:
            scores[row] = _soft_label(labels, predictions[row], metric.single)
            lenient[row] = _soft_label(labels, predictions[row], _without_case_or_punctuation)
    return scores, lenient > scores

"""`score` and `compare`: any model's answers against a dataset."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vqadata.results import align
from vqadata.sample import Sample, by_id, with_mutants
from vqadata.scoring.bootstrap import interval, number_labels, percent, resampled_means
from vqadata.scoring.generative import extract_answer
from vqadata.scoring.metrics import METRICS, accuracies
from vqadata.scoring.reports import Comparison, Report
from vqadata.scoring.robustness import effect, robustness


def _own_metric(samples: Sequence[Sample]) -> str:
    """The metric of the dataset that the originals come from."""
    has_originals = not all(map(_is_mutant, samples))

    def every(holds: Callable[[Sample], bool]) -> bool:
        return all(holds(s) for s in samples if not (has_originals and _is_mutant(s)))

    if every(lambda s: "isBalanced" in (s.meta or ())):
        return "gqa"
    if every(lambda s: len(s.answers) <= 1):
        return "exact" if every(lambda s: s.scores is None) else "soft"
    if every(lambda s: "VizWiz_" in s.image_id + s.question_id or "answerable" in (s.meta or ())):
        return "vizwiz"
    return "vqa"


def _is_mutant(sample: Sample) -> bool:
    return sample.parent_id is not None or sample.mutation is not None


def _headline(samples: Sequence[Sample]) -> list[bool]:
    """Which samples `overall` covers: the originals, or else the mutants with an exact answer."""
    chosen = [not _is_mutant(sample) for sample in samples]
    if not any(chosen):
        chosen = [effect(sample) != "category" for sample in samples]
    return chosen if any(chosen) else [True] * len(samples)


def _breakdown(labels: Sequence[str], scores: NDArray[np.float64]) -> dict[str, float]:
    names, group = number_labels(labels)
    means = map(
        percent, np.bincount(group, scores).tolist(), np.bincount(group).tolist(), strict=True
    )
    return dict(sorted(zip(names, means, strict=True)))


def _gqa_structure(
    samples: Sequence[Sample], scores: NDArray[np.float64]
) -> dict[str, float] | None:
    kinds = []
    for sample in samples:
        types = (sample.meta or {}).get("types")
        if not isinstance(types, dict) or "structural" not in types:
            return None
        kinds.append("open" if types["structural"] == "query" else "binary")
    return _breakdown(kinds, scores)


def score(
    samples: Iterable[Sample],
    predictions: Mapping[Any, str],
    metric: str | None = None,
    *,
    mutants: Iterable[Sample] | None = None,
    seed: int = 0,
) -> Report:
    """Scores predictions, a mapping from question id to answer.

    Args:
        samples: the questions. Mutants among them are scored apart.
        predictions: an answer for every labelled question and mutant, and for no unknown id.
        metric: a name in `METRICS`; by default the dataset's own. Whatever the metric, a sample
            with one answer is right or wrong, and one with soft labels gets its label's score.
        mutants: mutants of the samples, if they come from another file.
        seed: of the bootstrap.
    """
    if metric is not None and metric not in METRICS:
        raise ValueError(f"unknown metric {metric!r}; choose from {', '.join(METRICS)}")
    everything = list(samples) if mutants is None else with_mutants(samples, mutants)
    scored = [sample for sample in everything if sample.answers or sample.labelled]
    metric = metric or _own_metric(scored)
    if metric == "gqa":
        scored = [sample for sample in scored if (sample.meta or {}).get("isBalanced", True)]
    if not scored:
        raise ValueError(
            "there are no labelled questions to score; a VQA questions file needs its annotations, "
            "and a test split is scored by its server"
        )
    ids = [sample.question_id for sample in scored]
    answers = align(predictions, ids, (sample.question_id for sample in everything))
    mutated = list(filter(_is_mutant, scored))
    chosen = _headline(scored) if mutated else [True] * len(scored)
    statuses = None
    if metric == "generative":
        extracted = list(
            map(extract_answer, [sample.question for sample in scored], answers, strict=True)
        )
        answers = [each.answer for each in extracted]
        statuses = Counter(each.status for each in compress(extracted, chosen))
    scores, lost = accuracies(scored, answers, METRICS[metric])
    per_question = dict(zip(ids, scores.tolist(), strict=True))
    if len(per_question) < len(ids):
        by_id(scored)  # raises, naming the duplicates

    main = list(compress(scored, chosen)) if mutated else scored
    mask = np.array(chosen)
    main_scores = scores[mask]
    return Report(
        metric=metric,
        overall=percent(main_scores.cumsum()[-1], len(main)),
        interval=interval(resampled_means(main_scores, [s.image_id for s in main], seed)),
        questions=len(main),
        not_scored=len(everything) - len(scored),
        lost_to_case_or_punctuation=int(lost[mask].sum()),
        per_answer_type=_breakdown([sample.answer_type for sample in main], main_scores),
        per_question_type=_breakdown([sample.question_type for sample in main], main_scores),
        per_question=per_question,
        per_structure=_gqa_structure(main, main_scores),
        refusals=statuses["refused"] if statuses else None,
        unparsed=statuses["unparsed"] if statuses else None,
        mutants=robustness(mutated, per_question, dict(zip(ids, answers, strict=True)))
        if mutated
        else None,
    )


def compare(
    samples: Iterable[Sample],
    first: Mapping[Any, str],
    second: Mapping[Any, str],
    metric: str | None = None,
    *,
    seed: int = 0,
) -> Comparison:
    """Whether `second` scores differently from `first`, by a paired bootstrap over images."""
    samples = list(samples)
    a, b = score(samples, first, metric), score(samples, second, metric)
    scored = [sample for sample in samples if sample.question_id in a.per_question]
    main = list(compress(scored, _headline(scored)))
    gains = np.array([b.per_question[s.question_id] - a.per_question[s.question_id] for s in main])
    means = resampled_means(gains, [sample.image_id for sample in main], seed)
    # The resampled means, centred, stand for what chance alone would give.
    as_extreme = np.count_nonzero(np.abs(means - gains.mean()) >= abs(gains.mean()) - 1e-12)
    return Comparison(
        metric=a.metric,
        first=a.overall,
        second=b.overall,
        difference=percent(gains.mean()),
        interval=interval(means),
        p_value=(int(as_extreme) + 1) / (len(means) + 1),
        better=int((gains > 0).sum()),
        worse=int((gains < 0).sum()),
        questions=len(main),
    )

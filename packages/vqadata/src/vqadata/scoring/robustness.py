"""Whether predictions follow a mutation: each mutant against its parent."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from vqadata.sample import Sample
from vqadata.scoring.bootstrap import percent
from vqadata.scoring.metrics import comparable
from vqadata.scoring.reports import MutantScores, Robustness


def effect(sample: Sample) -> str | None:
    return (sample.mutation or {}).get("effect")


def _rate(values: Iterable[float]) -> float | None:
    values = list(values)
    return percent(fmean(values)) if values else None


def _summarise(
    mutants: Sequence[Sample], scores: Mapping[str, float], answers: Mapping[str, str]
) -> MutantScores:
    pairs = [(str(m.parent_id), m.question_id, effect(m)) for m in mutants if m.parent_id in scores]
    moved = [(comparable(answers[a]) != comparable(answers[b]), result) for a, b, result in pairs]
    return MutantScores(
        count=len(mutants),
        accuracy=_rate(scores[mutant.question_id] for mutant in mutants),
        parent_accuracy=_rate(scores[parent] for parent, _, _ in pairs),
        both_right=_rate(min(scores[parent], scores[mutant]) for parent, mutant, _ in pairs),
        failed_to_change=_rate(not changed for changed, result in moved if result == "changes"),
        changed_wrongly=_rate(changed for changed, result in moved if result == "keeps"),
    )


def robustness(
    mutants: Sequence[Sample], scores: Mapping[str, float], answers: Mapping[str, str]
) -> Robustness:
    """From the accuracy and the predicted answer of every question, by id."""

    def per_kind(group: Iterable[Sample]) -> dict[str, MutantScores]:
        kinds = defaultdict(list)
        for mutant in group:
            kinds[str((mutant.mutation or {}).get("kind", "unknown"))].append(mutant)
        return {kind: _summarise(kinds[kind], scores, answers) for kind in sorted(kinds)}

    exact = [mutant for mutant in mutants if effect(mutant) != "category"]
    category = (mutant for mutant in mutants if effect(mutant) == "category")
    return Robustness(_summarise(exact, scores, answers), per_kind(exact), per_kind(category))

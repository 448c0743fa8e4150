"""What scoring returns. Accuracies and rates are in percent; `msgspec.to_builtins` gives JSON."""

import msgspec


class MutantScores(msgspec.Struct, frozen=True):
    """Scores of a group of mutants. A rate is None where no pair bears on it.

    Attributes:
        both_right: the mean, over pairs, of the lower of the parent's and the mutant's accuracy.
        failed_to_change: pairs with one prediction for both, among those whose answer changes.
        changed_wrongly: pairs with two predictions, among those whose answer stays.
    """

    count: int
    accuracy: float | None
    parent_accuracy: float | None
    both_right: float | None
    failed_to_change: float | None
    changed_wrongly: float | None


class Robustness(msgspec.Struct, frozen=True):
    """Mutants with an exact answer, together and by kind; and `category` mutants apart, by kind."""

    overall: MutantScores
    per_kind: dict[str, MutantScores]
    category: dict[str, MutantScores]


class Report(msgspec.Struct, frozen=True, omit_defaults=True):
    """The scores of one set of predictions.

    Attributes:
        overall: accuracy on the original questions, or on the mutants if there are no others.
        interval: the 95% bootstrap interval of `overall`, over images.
        questions: how many questions `overall` covers.
        not_scored: questions without a label and, for `gqa`, outside the balanced set.
        lost_to_case_or_punctuation: answers that would score higher if those two were ignored.
        per_question: each scored question's accuracy from 0 to 1, mutants included.
        per_structure: GQA's binary and open questions.
        refusals, unparsed: for `generative`, the answers that declined or held nothing to extract.
    """

    metric: str
    overall: float
    interval: tuple[float, float]
    questions: int
    not_scored: int
    lost_to_case_or_punctuation: int
    per_answer_type: dict[str, float]
    per_question_type: dict[str, float]
    per_question: dict[str, float]
    per_structure: dict[str, float] | None = None
    refusals: int | None = None
    unparsed: int | None = None
    mutants: Robustness | None = None

    def __repr__(self) -> str:
        return f"<Report: {self.metric} {self.overall:.2f} on {self.questions:,} questions>"


class Comparison(msgspec.Struct, frozen=True):
    """Two sets of predictions on the same questions. `difference` is `second` less `first`.

    Attributes:
        interval, p_value: of the difference, from a paired bootstrap over images; two-sided.
        better, worse: questions on which the second scores higher, and lower.
    """

    metric: str
    first: float
    second: float
    difference: float
    interval: tuple[float, float]
    p_value: float
    better: int
    worse: int
    questions: int

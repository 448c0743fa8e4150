"""Results as plain tables. Text from a dataset is escaped, and never read as markup."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from vqadata import METRICS, Comparison, Report
from vqadata.command import printable
from vqadata.scoring.reports import MutantScores
from vqadata.stats import Shift, Summary

_ANSWERS_SHOWN = 4


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.2f}"
    if isinstance(value, int):
        return f"{value:,}"
    return "-" if value is None else printable(str(value))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Columns of text flush left, and of numbers flush right."""
    rows = list(rows)
    cells = [list(map(_cell, row)) for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    sides = ["<" if isinstance(value, str) else ">" for value in (rows or [header])[0]]
    print()
    for row in cells:
        print("  ".join(map("{:{}{}}".format, row, sides, widths, strict=True)).rstrip())


def _print_metric(name: str) -> None:
    print(f"metric: {name} ({METRICS[name].summary})")


def _print_mutants(title: str, groups: Mapping[str, MutantScores]) -> None:
    print_table(
        [
            title,
            "count",
            "accuracy",
            "parents",
            "both right",
            "failed to change",
            "changed wrongly",
        ],
        (
            [
                name,
                g.count,
                g.accuracy,
                g.parent_accuracy,
                g.both_right,
                g.failed_to_change,
                g.changed_wrongly,
            ]
            for name, g in groups.items()
        ),
    )


def print_report(report: Report) -> None:
    low, high = report.interval
    _print_metric(report.metric)
    print(f"overall: {report.overall:.2f} on {report.questions:,} questions")
    print(f"95% interval over images: {low:.2f} to {high:.2f}")
    print(f"lost only to case or punctuation: {report.lost_to_case_or_punctuation:,}")
    if report.not_scored:
        print(f"not scored (unlabelled, or outside GQA's balanced set): {report.not_scored:,}")
    if report.refusals is not None:
        print(f"refusals: {report.refusals:,}\nunparsed: {report.unparsed:,}")
    print_table(["answer type", "accuracy"], report.per_answer_type.items())
    if report.per_structure:
        print_table(["structure", "accuracy"], report.per_structure.items())
    if report.mutants and report.mutants.per_kind:
        _print_mutants("mutants", {"all": report.mutants.overall, **report.mutants.per_kind})
    if report.mutants and report.mutants.category:
        _print_mutants("category mutants", report.mutants.category)
    print_table(["question type", "accuracy"], report.per_question_type.items())


def print_comparison(result: Comparison) -> None:
    low, high = result.interval
    _print_metric(result.metric)
    print(f"first: {result.first:.2f}\nsecond: {result.second:.2f}")
    print(f"difference: {result.difference:+.2f}, 95% interval {low:+.2f} to {high:+.2f}")
    print(f"p-value: {result.p_value:.3f} (paired bootstrap over images)")
    print(f"of {result.questions:,} questions: {result.better:,} better, {result.worse:,} worse")


def print_summary(name: str, summary: Summary) -> None:
    print(
        f"{printable(name)}: {summary.questions:,} questions ({summary.labelled:,} labelled) "
        f"on {summary.images:,} images"
    )
    print_table(["answer type", "questions"], summary.answer_types.items())

    def commonest(question_type: str) -> str:
        shares = islice(summary.priors.get(question_type, {}).items(), _ANSWERS_SHOWN)
        return ", ".join(f"{answer:.24} {share:.0%}" for answer, share in shares)

    print_table(
        ["question type", "questions", "commonest answers"],
        ([name, count, commonest(name)] for name, count in summary.question_types.items()),
    )
    print()


def print_shift(shift: Shift) -> None:
    print(f"answer shift (total variation, 0 to 1): {shift.distance:.2f}")
    print(f"shift within question types: {_cell(shift.prior_distance)}")
    print(f"overlap: {shift.shared_answers:,} shared answers, {shift.overlap:.1%} of all")
    print(
        f"questions whose answer the other dataset has: {shift.first_covered:.1%} of the first, "
        f"{shift.second_covered:.1%} of the second"
    )
    print_table(["question type", "shift"], shift.per_question_type.items())

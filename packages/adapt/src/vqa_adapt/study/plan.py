"""The tables of a study, as the runs and the tests that fill their cells."""

from typing import Literal, NamedTuple

from vqa_adapt.study.config import AdaptationTable, ShiftsTable, Study, TransferTable


class Run(NamedTuple):
    """One way to train a model on the labels of `domain`. Tables share equal runs."""

    domain: str
    kind: Literal["plain", "few", "tuned", "adapted", "shared"] = "plain"
    target: str = ""  # tuned on a few of its labels, or adapted to it with none
    method: str = ""
    shared_by: tuple[str, ...] = ()  # the domains whose most common answers are the classes
    answers: int = 0

    @property
    def folder(self) -> str:
        parts = (self.domain, self.kind, self.target, self.method, *self.shared_by, self.answers)
        return ".".join(str(part) for part in parts if part)


class Cell(NamedTuple):
    """A model's accuracy on a domain's test set. With `bounds`, also its share of that range."""

    model: str
    run: Run
    test: str
    bounds: tuple[Cell | None, Cell] | None = None


class Table(NamedTuple):
    title: str
    note: str
    columns: list[str]
    rows: dict[str, list[Cell]]
    seeds: list[int]


def plan(study: Study) -> list[Table]:
    """Raises ValueError for a name that the study does not define."""
    tables = []
    for table in study.tables:
        models, seeds = table.models or list(study.models), table.seeds or study.seeds
        if isinstance(table, AdaptationTable):
            tables.append(_adaptation(study, table, models, seeds))
        elif isinstance(table, ShiftsTable):
            tables.append(_shifts(table, models, seeds))
        else:
            tables.append(_transfer(table, models, seeds))
        _check(study, tables[-1])
    return tables


def _adaptation(study: Study, table: AdaptationTable, models: list[str], seeds: list[int]) -> Table:
    source, target, few = table.source, table.target, f"{study.labelled:.0%}"
    rows: dict[str, list[Cell]] = {}
    for model in models:
        direct, full = Cell(model, Run(source), target), Cell(model, Run(target), target)
        runs = {f"Target, {name}": Run(source, "adapted", target, name) for name in study.methods}
        runs[f"{few} of target labels, from scratch"] = Run(target, "few")
        runs[f"{few} of target labels, fine-tuned"] = Run(source, "tuned", target)
        column = {
            "Source": Cell(model, Run(source), source),
            "Target, direct": direct,
            **{label: Cell(model, run, target, (direct, full)) for label, run in runs.items()},
            "All target labels": full,
        }
        for label, cell in column.items():
            rows.setdefault(label, []).append(cell)
    note = "In brackets is the share of the way from direct to all target labels."
    return Table(f"Adapting from {source} to {target}", note, models, rows, seeds)


def _shifts(table: ShiftsTable, models: list[str], seeds: list[int]) -> Table:
    tests = [table.source, *table.targets]
    rows = {model: [Cell(model, Run(table.source), test) for test in tests] for model in models}
    note = "Each column is a test set. No model is adapted."
    return Table(f"Trained on {table.source}, under shifts", note, tests, rows, seeds)


def _transfer(table: TransferTable, models: list[str], seeds: list[int]) -> Table:
    names = table.domains
    runs = {n: Run(n, "shared", shared_by=tuple(names), answers=table.answers) for n in names}
    rows = {
        f"{model}, trained on {source}": [
            Cell(model, runs[source], test, (None, Cell(model, runs[test], test))) for test in names
        ]
        for model in models
        for source in names
    }
    note = (
        f"Models choose among the {table.answers:,} answers most common in all training sets. "
        "In brackets is the share of the accuracy of the model trained on that column's dataset."
    )
    return Table("From dataset to dataset", note, names, rows, seeds)


def _check(study: Study, table: Table) -> None:
    if extra := set(table.seeds) - set(study.seeds):
        raise ValueError(f"a table has the seed {min(extra)}, which is not among the study's")
    for cell in (cell for row in table.rows.values() for cell in row):
        if cell.model not in study.models:
            raise ValueError(f"a table names the model {cell.model!r}, which is not under [models]")
        trained = {cell.run.domain, cell.run.target} - {""}
        for name in sorted(trained | {cell.test}):
            if name not in study.domains:
                raise ValueError(f"a table names the domain {name!r}, which is not under [domains]")
            if name in trained and study.domains[name].train is None:
                raise ValueError(f"a table trains on the domain {name!r}, which has no `train`")

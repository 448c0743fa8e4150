"""A study, as one typed TOML file. docs/studies.md describes every key."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, get_args

import msgspec
from msgspec import Meta, field
from msgspec.structs import replace

from vqa_adapt.vqa.settings import Adaptation, Method
from vqadata.files import PathLike
from vqamodels.config import parse_table, place_path, read_toml

# Names become folders and table cells.
Name = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9+_-]{0,63}\Z")]
Names = Annotated[list[Name], Meta(min_length=1)]


class _Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    pass


class Domain(_Section, frozen=True):
    """A dataset's parts. `{seed}` in a path stands for the run's seed."""

    test: str
    features: list[str] = field(default_factory=list)  # without any, each model's own
    train: str | None = None
    val: str | None = None
    mutants: list[str] = field(default_factory=list)

    def placed(self, folder: Path) -> Domain:
        return self._with_paths(partial(place_path, folder))

    def seeded(self, seed: int) -> Domain:
        return self._with_paths(lambda name: name.replace("{seed}", str(seed)))

    def _with_paths(self, change: Callable[[str], str]) -> Domain:
        return Domain(
            test=change(self.test),
            features=list(map(change, self.features)),
            train=self.train and change(self.train),
            val=self.val and change(self.val),
            mutants=list(map(change, self.mutants)),
        )


class _Table(_Section, frozen=True, tag_field="kind"):
    models: Names | None = None
    seeds: list[int] | None = None


class AdaptationTable(_Table, frozen=True, tag="adaptation", kw_only=True):
    """Every method between its bounds: the paper's Tables 3 and 5."""

    source: Name
    target: Name

    def __post_init__(self) -> None:
        if self.source == self.target:
            raise ValueError(f"a table adapts {self.source!r} to itself")


class ShiftsTable(_Table, frozen=True, tag="shifts", kw_only=True):
    """Source-only models under each shift: Table 4."""

    source: Name
    targets: Names


class TransferTable(_Table, frozen=True, tag="transfer", kw_only=True):
    """From each dataset to each other, over their most common answers: Table 6."""

    domains: Names
    answers: Annotated[int, Meta(ge=2)] = 1000

    def __post_init__(self) -> None:
        if len(set(self.domains)) < len(self.domains):
            raise ValueError("a table names a domain twice")


def _every_method() -> dict[str, Adaptation]:
    return {method: Adaptation(method=method) for method in get_args(Method)}


class Study(_Section, frozen=True):
    out: str
    models: Annotated[dict[Name, str], Meta(min_length=1)]
    domains: dict[Name, Domain]
    tables: Annotated[list[AdaptationTable | ShiftsTable | TransferTable], Meta(min_length=1)]
    seeds: list[Annotated[int, Meta(ge=0, lt=2**32)]] = field(default_factory=lambda: [0, 1, 2])
    methods: dict[Name, Adaptation] = field(default_factory=_every_method)
    labelled: Annotated[float, Meta(gt=0, lt=1)] = 0.1

    def __post_init__(self) -> None:
        for seeds in (self.seeds, *(table.seeds for table in self.tables)):
            if seeds is not None and (not seeds or len(set(seeds)) < len(seeds)):
                raise ValueError("give at least one seed, and each only once")
        for names in (self.models, self.domains, self.methods):
            if len(set(map(str.lower, names))) < len(names):  # on many disks they are one folder
                raise ValueError(f"two of these names differ only in case: {', '.join(names)}")
        if "direct" in self.methods:
            raise ValueError("'direct' is the row without adaptation; rename that method")


def parse_study(table: dict[str, Any], folder: PathLike = ".") -> Study:
    """A study from nested dictionaries, whose paths are relative to `folder`."""
    study, folder = parse_table(table, Study), Path(folder).resolve()
    return replace(
        study,
        out=place_path(folder, study.out),
        models={name: place_path(folder, path) for name, path in study.models.items()},
        domains={name: domain.placed(folder) for name, domain in study.domains.items()},
    )


def load_study(path: PathLike) -> Study:
    """Reads a TOML file, whose paths are relative to itself."""
    return read_toml(path, partial(parse_study, folder=Path(path).parent))

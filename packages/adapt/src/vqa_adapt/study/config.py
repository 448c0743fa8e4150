"""A study, as one typed TOML file. docs/studies.md describes every key."""

import os
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, get_args

import msgspec
from msgspec import Meta, field
from msgspec.structs import replace

from vqa_adapt.vqa.settings import Adaptation, Method
from vqadata.files import PathLike

# Names become folders and table cells.
Name = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9+_-]{0,63}\Z")]
Names = Annotated[list[Name], Meta(min_length=1)]


class _Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    pass


class Domain(_Section, frozen=True):
    """A dataset's parts. `{seed}` in a path stands for the run's seed."""

    test: str
    features: Annotated[list[str], Meta(min_length=1)]
    train: str | None = None
    val: str | None = None
    mutants: list[str] = field(default_factory=list)

    def placed(self, folder: Path) -> "Domain":
        return self._with_paths(lambda name: _place(folder, name))

    def seeded(self, seed: int) -> "Domain":
        return self._with_paths(lambda name: name.replace("{seed}", str(seed)))

    def _with_paths(self, change: Callable[[str], str]) -> "Domain":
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


class ShiftsTable(_Table, frozen=True, tag="shifts", kw_only=True):
    """Source-only models under each shift: Table 4."""

    source: Name
    targets: Names


class TransferTable(_Table, frozen=True, tag="transfer", kw_only=True):
    """From each dataset to each other, over their most common answers: Table 6."""

    domains: Names
    answers: Annotated[int, Meta(ge=2)] = 1000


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
        if not self.seeds or len(set(self.seeds)) < len(self.seeds):
            raise ValueError("give at least one seed, and each only once")


def parse_study(table: dict[str, Any], folder: PathLike = ".") -> Study:
    """A study from nested dictionaries, whose paths are relative to `folder`."""
    try:
        study = msgspec.convert(table, Study)
    except msgspec.ValidationError as error:
        raise ValueError(str(error).replace("`$.", "`")) from None
    folder = Path(folder).resolve()
    return replace(
        study,
        out=_place(folder, study.out),
        models={name: _place(folder, path) for name, path in study.models.items()},
        domains={name: domain.placed(folder) for name, domain in study.domains.items()},
    )


def load_study(path: PathLike) -> Study:
    """Reads a TOML file, whose paths are relative to itself."""
    try:
        table = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        return parse_study(table, Path(path).parent)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _place(folder: Path, name: str) -> str:
    return os.path.normpath(folder / Path(name).expanduser())

"""The result of `compare`. Its fields are the keys of the JSON output."""

from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from domaingap.inputs.images import Picture

LEVEL = 0.05
Matrix = NDArray[np.float64]


@dataclass(frozen=True)
class CountDifference:
    """One syntax count's mean on each side, and their difference in standard deviations."""

    count: str
    means: tuple[float, float]
    effect: float


@dataclass(frozen=True)
class Pair:
    """In what way two datasets differ. `typical` holds texts, images or row numbers, by side."""

    datasets: tuple[int, int]
    typical: tuple[list[str | Picture | int], list[str | Picture | int]]
    counts: list[CountDifference]


@dataclass(frozen=True, eq=False)
class Gaps:
    """One representation. Matrices are (k, k), and NaN for a dataset that lacks it."""

    mmd2: Matrix
    p_value: Matrix
    p_holm: Matrix
    low: Matrix
    high: Matrix
    bandwidth: float
    permutations: int
    samples: list[int]
    groups: list[int]  # independent units among the samples
    model: dict[str, str] | None
    pairs: list[Pair]

    def differs(self, i: int, j: int) -> bool:
        """Whether the gap is distinguishable from none, allowing for the number of pairs."""
        return bool(self.p_holm[i, j] <= LEVEL)


@dataclass(frozen=True)
class Input:
    """What was read for one dataset."""

    name: str
    paths: list[str]
    sha256: list[str | None]  # None for a folder
    found: dict[str, int]
    prompts: dict[str, str]
    skipped_images: dict[str, str]


@dataclass(frozen=True, eq=False)
class Comparison:
    """The gaps between datasets in each representation, and all that is needed to repeat them."""

    datasets: list[str]
    gaps: dict[str, Gaps]
    inputs: list[Input]
    notes: list[str]
    settings: dict[str, Any]
    versions: dict[str, str]
    format: int = 1

    def nearest(self, feature: str, to: str | None = None) -> dict[str, float]:
        """The other datasets' gaps to the one named `to`, by default the first, smallest first."""
        if feature not in self.gaps or not (to is None or to in self.datasets):
            known = f"features are {list(self.gaps)} and datasets are {self.datasets}"
            raise ValueError(f"no {feature} gaps to {to or self.datasets[0]}; the {known}")
        own = 0 if to is None else self.datasets.index(to)
        row = self.gaps[feature].mmd2[own]
        others = (i for i in np.argsort(row, kind="stable") if i != own and not np.isnan(row[i]))
        return {self.datasets[i]: float(row[i]) for i in others}

    def to_json(self) -> str:
        """The comparison as JSON, with null for NaN and its name for an image."""
        return msgspec.json.format(msgspec.json.encode(self, enc_hook=_plain)).decode() + "\n"

    def to_html(self) -> str:
        """The report: one page with no scripts and no outside resources."""
        from domaingap.report.page import render

        return render(self)


def _plain(value: Any) -> Any:
    return value.name if isinstance(value, Picture) else value.tolist()

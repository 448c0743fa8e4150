"""Runs a batch of programs level by level, with one call for all like steps of a level.

Levels go round the functions on sets in their usual order, so that "the red cube" and "the cube"
reach `filter_shape` together. Functions that give an answer wait until every set is made.
A step that several questions about one image have in common runs once.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor

from vqamodels.programs.vocabulary import MAX_STEPS, SET, SIGNATURES, ProgramVocabulary

_TURNS = {name: turn for turn, name in enumerate(SIGNATURES) if SIGNATURES[name].output == SET}


class Step(NamedTuple):
    token: int
    image: int
    inputs: tuple[int, ...]  # places in `Schedule.steps`


class Group(NamedTuple):
    """Steps that run in one call."""

    function: str
    places: list[int]
    tokens: list[int]
    images: list[int]


class Results:
    """The values of the steps that have run. Autograd sees whole groups, never single steps."""

    def __init__(self) -> None:
        self._values: list[Tensor] = []
        self._where: dict[int, tuple[int, int]] = {}

    def add(self, places: Sequence[int], values: Tensor) -> None:
        self._where |= {place: (len(self._values), row) for row, place in enumerate(places)}
        self._values.append(values)

    def of(self, places: Sequence[int]) -> Tensor:
        """The values (n, ...) of n steps of one kind."""
        where = [self._where[place] for place in places]
        parts = {part: self._values[part] for part, _ in where}
        starts = dict(zip(parts, accumulate(map(len, parts.values()), initial=0), strict=False))
        values = torch.cat(list(parts.values()))
        rows = torch.tensor([starts[part] + row for part, row in where], device=values.device)
        return values.index_select(0, rows)


def _level(function: str, earliest: int) -> int:
    if function in _TURNS:
        return earliest + (_TURNS[function] - earliest) % len(_TURNS)
    return max(earliest, MAX_STEPS * len(_TURNS))


class Schedule:
    """The distinct steps of well-formed programs (B, L), in groups.

    Args:
        images: (B,) the image of each program, or None if each has its own.
        apart: the functions that need a group for each literal.

    Attributes:
        traces: each program's places in `steps`, inputs first, so that the last is its answer.
    """

    def __init__(
        self,
        vocabulary: ProgramVocabulary,
        programs: Tensor,
        images: Tensor | None,
        apart: Container[str] = (),
    ) -> None:
        places: dict[Step, int] = {}
        levels: list[int] = []
        groups: defaultdict[tuple[int, str, str], list[int]] = defaultdict(list)

        def read(rest: Iterator[int], image: int, trace: list[int]) -> int:
            number = next(rest)
            token = vocabulary.tokens[number]
            inputs = tuple([read(rest, image, trace) for _ in token.signature.inputs])
            place = places.setdefault(Step(number, image, inputs), len(places))
            if place == len(levels):
                level = _level(token.function, max([levels[i] + 1 for i in inputs], default=0))
                levels.append(level)
                literal = token.literal if token.function in apart else ""
                groups[level, token.function, literal].append(place)
            trace.append(place)
            return place

        self.traces: list[list[int]] = [[] for _ in range(len(programs))]
        rows = range(len(programs)) if images is None else images.tolist()
        for program, image, trace in zip(programs.tolist(), rows, self.traces, strict=True):
            read(iter(program), image, trace)
        self.steps = steps = list(places)
        self.groups = [
            Group(function, at, [steps[i].token for i in at], [steps[i].image for i in at])
            for (_, function, _), at in sorted(groups.items())
        ]

    def run(self, apply: Callable[[Group, list[Tensor]], Tensor]) -> Results:
        """`apply` maps a group and its inputs, each (n, ...), to its n values."""
        results = Results()
        for group in self.groups:
            columns = zip(*(self.steps[place].inputs for place in group.places), strict=True)
            results.add(group.places, apply(group, [results.of(column) for column in columns]))
        return results

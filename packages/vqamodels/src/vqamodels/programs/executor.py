"""NSCL's executor: CLEVR's functions on probabilities, so that an answer has a gradient.

A set is a weight from 0 to 1 for each region, an integer is a real number, a boolean is a logit,
and an attribute's value is a probability for each concept.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vqadata import normalize_answer
from vqamodels.programs.schedule import Group, Schedule
from vqamodels.programs.vocabulary import ProgramVocabulary

_IMPOSSIBLE = -30.0  # the logit of an answer of another kind than the program gives
_TINY = 1e-6


class Scenes(NamedTuple):
    """What was seen in I images of R regions each. Concepts are numbered as `Executor` has them."""

    objects: Tensor  # (I, R): how much of an object each region is
    concepts: Tensor  # (I, concepts, R): the probability that a concept holds
    # From images (n,), one object in each as weights (n, R) that sum to 1, and relations (n,), the
    # probabilities (n, R) that a region has the relation to the object.
    related: Callable[[Tensor, Tensor, Tensor], Tensor]


def _unique(objects: Tensor) -> Tensor:
    return objects / (objects.sum(1, keepdim=True) + _TINY)


class Executor(nn.Module):
    """Runs programs on `Scenes`. All it learns is how sharply each kind of result is read.

    Attributes:
        concepts: each attribute's values, which are numbered on from one attribute to the next.
        relations: the literals of `relate`.
    """

    def __init__(self, vocabulary: ProgramVocabulary, answers: Sequence[str]) -> None:
        super().__init__()
        self.vocabulary, self.num_answers = vocabulary, len(answers)
        self.concepts: dict[str, list[str]] = {}
        for function, literal in vocabulary.tokens:
            if function.startswith("filter_"):
                self.concepts.setdefault(function.removeprefix("filter_"), []).append(literal)
        self.relations = [literal for name, literal in vocabulary.tokens if name == "relate"]
        self._spans: dict[str, slice] = {}
        numbers = {("relate", literal): i for i, literal in enumerate(self.relations)}
        start = 0
        for name, values in self.concepts.items():
            numbers |= {(f"filter_{name}", value): i for i, value in enumerate(values, start)}
            self._spans[name] = slice(start, start := start + len(values))
        self._literals = [numbers.get(token, 0) for token in vocabulary.tokens]

        # For each kind of value, the outcomes that are answers, and their places among the logits.
        self._counts = [answer for answer in dict.fromkeys(answers) if answer.isdecimal()]
        outcomes = {"boolean": ["yes", "no"], "integer": self._counts, **self.concepts}
        self._answers = {
            kind: {
                outcome: answers.index(name)
                for outcome, name in enumerate(map(normalize_answer, names))
                if name in answers
            }
            for kind, names in outcomes.items()
        }
        self.log_sharpness = nn.Parameter(torch.zeros(4))

    def forward(self, scenes: Scenes, programs: Tensor, images: Tensor | None = None) -> Tensor:
        """The log-probabilities (B, answers) of programs (B, L), run on their `images` (B,)."""
        schedule = Schedule(self.vocabulary, programs, images)
        sharpness = (4 * self.log_sharpness).exp()  # the factor lets it keep up with the rest
        results = schedule.run(partial(self._apply_function, scenes, sharpness))
        roots: dict[str, dict[int, int]] = {}
        for row, (*_, root) in enumerate(schedule.traces):
            kind = self.vocabulary.tokens[schedule.steps[root].token].signature.output
            roots.setdefault(kind, {})[row] = root
        logits = scenes.objects.new_full((len(programs), self.num_answers), _IMPOSSIBLE)
        for kind, places in roots.items():
            if columns := self._answers.get(kind):
                scores = self._scores(kind, results.of(list(places.values())), sharpness[0])
                rows = [[row] for row in places]
                logits[rows, list(columns.values())] = scores[:, list(columns)].log_softmax(1)
        return logits

    def _scores(self, kind: str, results: Tensor, sharpness: Tensor) -> Tensor:
        """Logits (n, outcomes)."""
        if kind == "boolean":
            return F.pad(results.unsqueeze(1), (0, 1))
        if kind == "integer":
            counts = results.new_tensor([int(count) for count in self._counts])
            return -sharpness * (results.unsqueeze(1) - counts).square()
        return (results + _TINY).log()

    def _apply_function(
        self, scenes: Scenes, sharpness: Tensor, group: Group, inputs: list[Tensor]
    ) -> Tensor:
        literals = [self._literals[token] for token in group.tokens]
        images, literal = torch.tensor([group.images, literals], device=scenes.objects.device)
        _, existing, comparing, matching = sharpness.unbind()

        def value_of(objects: Tensor, attribute: str) -> tuple[Tensor, Tensor]:
            concepts = scenes.concepts[:, self._spans.get(attribute, slice(0))][images]
            return (concepts * _unique(objects).unsqueeze(1)).sum(2), concepts

        # No set outweighs the scene in any region, so taking one away leaves the other objects.
        match group.function.split("_"), inputs:
            case ["scene"], []:
                return scenes.objects[images]
            case ["filter", _], [objects]:
                return objects * scenes.concepts[images, literal]
            case ["relate"], [anchor]:
                others = scenes.objects[images] - anchor
                return others * scenes.related(images, _unique(anchor), literal)
            case ["same", attribute], [anchor]:
                value, concepts = value_of(anchor, attribute)
                return (scenes.objects[images] - anchor) * (concepts * value.unsqueeze(2)).sum(1)
            case ["intersect"], [first, second]:
                return torch.minimum(first, second)
            case ["union"], [first, second]:
                return torch.maximum(first, second)
            case ["count"], [objects]:
                return objects.sum(1)
            case ["exist"], [objects]:
                return 2 * existing * (objects.sum(1) - 0.5)
            case ["query", attribute], [objects]:
                return value_of(objects, attribute)[0]
            case ["greater", "than"], [first, second]:
                return comparing * (first - second - 0.5)
            case ["less", "than"], [first, second]:
                return comparing * (second - first - 0.5)
            case ["equal", "integer"], [first, second]:
                return comparing * (0.5 - (first - second).abs())
            case ["equal", _], [first, second]:
                return 4 * matching * ((first * second).sum(1) - 0.5)
            case ["not"], [truth]:
                return -truth
        raise AssertionError(f"{group.function} has a signature but no meaning")

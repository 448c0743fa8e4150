"""Programs in CLEVR's schema, as sequences of tokens such as `filter_color[red]`.

A sequence is in prefix order: a function, then each of its inputs. `unique` has no token, since
the function that follows it already says that it takes one object.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vqadata import Sample
from vqadata.shapes.executor import ATTRIBUTES, Program

MAX_STEPS = 32  # CLEVR's longest program has 25
SET, ANSWER = "set", "answer"


class Signature(NamedTuple):
    """Kinds of value are a set of objects, "integer", "boolean" and each attribute."""

    inputs: tuple[str, ...]
    output: str
    takes_literal: bool = False
    takes_one_object: bool = False


# In the order in which CLEVR's programs apply them, which the schedule follows.
SIGNATURES = {
    "scene": Signature((), SET),
    **{f"filter_{name}": Signature((SET,), SET, takes_literal=True) for name in ATTRIBUTES},
    "relate": Signature((SET,), SET, takes_literal=True, takes_one_object=True),
    **{f"same_{name}": Signature((SET,), SET, takes_one_object=True) for name in ATTRIBUTES},
    **dict.fromkeys(("intersect", "union"), Signature((SET, SET), SET)),
    "count": Signature((SET,), "integer"),
    "exist": Signature((SET,), "boolean"),
    **{f"query_{name}": Signature((SET,), name, takes_one_object=True) for name in ATTRIBUTES},
    **{f"equal_{name}": Signature((name, name), "boolean") for name in (*ATTRIBUTES, "integer")},
    **dict.fromkeys(("greater_than", "less_than"), Signature(("integer", "integer"), "boolean")),
    "not": Signature(("boolean",), "boolean"),
}
CLEVR_LITERALS = {
    "filter_size": ("small", "large"),
    "filter_color": ("gray", "red", "blue", "green", "brown", "purple", "cyan", "yellow"),
    "filter_material": ("rubber", "metal"),
    "filter_shape": ("cube", "sphere", "cylinder"),
    "relate": ("left", "right", "front", "behind"),
}


class Token(NamedTuple):
    """A function with its literal, if it takes one."""

    function: str
    literal: str = ""

    @property
    def signature(self) -> Signature:
        return SIGNATURES[self.function]

    def fits(self, kind: str) -> bool:
        """Whether it may stand where a value of this kind, or any `ANSWER`, is needed."""
        return self.signature.output != SET if kind == ANSWER else self.signature.output == kind

    def __str__(self) -> str:
        return f"{self.function}[{self.literal}]" if self.literal else self.function


CLEVR_FUNCTIONS = tuple(
    str(Token(function, literal))
    for function in SIGNATURES
    for literal in CLEVR_LITERALS.get(function, ("",))
    if function != "not"
)


def _token(function: str, literals: Sequence[str]) -> Token:
    if function not in SIGNATURES:
        raise ValueError(f"{function!r} is not one of CLEVR's functions")
    if [type(literal) for literal in literals] != [str] * SIGNATURES[function].takes_literal:
        raise ValueError(f"{function} cannot take the values {list(literals)}")
    return Token(function, *literals)


def _flatten(program: Program) -> list[Token]:
    tokens: list[Token] = []
    needed = [(len(program) - 1, ANSWER)]
    while needed:
        place, kind = needed.pop()
        step: Mapping[str, Any] = program[place]
        # CLEVR's released files and its generator name these two keys differently.
        function, inputs = step.get("function") or step["type"], step["inputs"]
        literals = step.get("value_inputs") or step.get("side_inputs") or ()
        if not all(0 <= earlier < place for earlier in inputs):
            raise ValueError(f"step {place} takes an input that is not an earlier step")
        if function == "unique" and len(inputs) == 1:
            needed.append((inputs[0], kind))
            continue
        token = _token(function, literals)
        if not token.fits(kind) or len(inputs) != len(token.signature.inputs):
            raise ValueError(f"step {place} ({token}) does not fit its inputs or its place")
        if len(tokens) == MAX_STEPS:
            raise ValueError(f"it has more than {MAX_STEPS} steps")
        tokens.append(token)
        needed += zip(inputs[::-1], token.signature.inputs[::-1], strict=True)
    return tokens


def tokens_of(sample: Sample) -> list[Token]:
    """The sample's program, checked and in prefix order; empty if it has none."""
    try:
        return _flatten(sample.program) if sample.program else []
    except (ValueError, KeyError, TypeError) as error:
        cause = error if isinstance(error, ValueError) else f"not in CLEVR's schema ({error!r})"
        raise ValueError(f"the program of question {sample.question_id}: {cause}") from None


def functions_of(samples: Sequence[Sample]) -> list[str]:
    """The names of the tokens in these samples' programs."""
    tokens = {token for sample in samples for token in tokens_of(sample)}
    if not tokens:
        raise ValueError("this model learns from programs, and no training sample has a `program`")
    return sorted(map(str, tokens))


class ProgramVocabulary:
    """The tokens that a model knows, numbered."""

    def __init__(self, functions: Sequence[str]) -> None:
        parts = (name.removesuffix("]").split("[", 1) for name in functions)
        self.tokens = [_token(function, literals) for function, *literals in parts]
        self._numbers = {token: number for number, token in enumerate(self.tokens)}

    def encode(self, samples: Sequence[Sample]) -> NDArray[np.int32]:
        """Token numbers (N, L), padded with -1."""
        table = np.full((len(samples), MAX_STEPS), -1, np.int32)
        for row, sample in zip(table, samples, strict=True):
            try:
                numbers = [self._numbers[token] for token in tokens_of(sample)]
            except KeyError as error:
                raise ValueError(
                    f"the program of question {sample.question_id} uses {error.args[0]}, "
                    "which this model was built without"
                ) from None
            row[: len(numbers)] = numbers
        return table[:, : (table >= 0).any(0).sum()].copy()

    def decode(self, numbers: Sequence[int]) -> list[dict[str, Any]]:
        """One row of `encode`, in CLEVR's schema again."""
        steps: list[dict[str, Any]] = []

        def add(function: str, inputs: list[int], literal: str = "") -> int:
            literals = [literal] if literal else []
            steps.append({"function": function, "inputs": inputs, "value_inputs": literals})
            return len(steps) - 1

        def read(rest: Iterator[int]) -> int:
            token = self.tokens[next(rest)]
            inputs = [read(rest) for _ in token.signature.inputs]
            if token.signature.takes_one_object:
                inputs = [add("unique", inputs)]
            return add(token.function, inputs, token.literal)

        read(iter(numbers))
        return steps

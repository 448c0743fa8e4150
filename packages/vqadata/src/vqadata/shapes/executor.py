"""Runs a program in CLEVR's schema on a scene in CLEVR's schema (Johnson et al., 2017)."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

Scene = Mapping[str, Any]
Program = Sequence[Mapping[str, Any]]

ATTRIBUTES = ("size", "color", "material", "shape")


class NoAnswerError(ValueError):
    """The question has no single answer on this scene, such as "the cube" where there are two."""


def _unique(scene: Scene, things: list[int]) -> int:
    if len(things) != 1:
        raise NoAnswerError(f"the question names one object, and {len(things)} fit its description")
    return things[0]


def _of_values(function: Callable[..., object]) -> Callable[..., object]:
    return lambda scene, *values: function(*values)


def _attribute_functions(name: str) -> dict[str, Callable[..., object]]:
    def select(scene: Scene, things: list[int], value: str) -> list[int]:
        objects = scene["objects"]
        return [i for i in things if objects[i][name] == value]

    def query(scene: Scene, thing: int) -> Any:
        return scene["objects"][thing][name]

    def same(scene: Scene, thing: int) -> list[int]:
        others = [i for i in range(len(scene["objects"])) if i != thing]
        return select(scene, others, query(scene, thing))

    return {
        f"filter_{name}": select,
        f"query_{name}": query,
        f"same_{name}": same,
        f"equal_{name}": _of_values(operator.eq),
    }


# Each takes the scene, then its inputs' values, then its literal values.
_FUNCTIONS: dict[str, Callable[..., object]] = {
    "scene": lambda scene: list(range(len(scene["objects"]))),
    "unique": _unique,
    "relate": lambda scene, thing, relation: scene["relationships"][relation][thing],
    "union": lambda scene, first, second: sorted({*first, *second}),
    "intersect": lambda scene, first, second: sorted({*first} & {*second}),
    "count": lambda scene, things: len(things),
    "exist": lambda scene, things: len(things) > 0,
    "equal_integer": _of_values(operator.eq),
    "greater_than": _of_values(operator.gt),
    "less_than": _of_values(operator.lt),
    "not": _of_values(operator.not_),  # ours: CLEVR has no negation
    **{key: f for name in ATTRIBUTES for key, f in _attribute_functions(name).items()},
}


def execute(program: Program, scene: Scene) -> str:
    """The program's answer on the scene: "yes", "no", a number in digits or an attribute.

    Raises `NoAnswerError` when a `unique` step does not find exactly one object, and `ValueError`
    for a malformed program or scene.
    """
    values: list[object] = []
    for step in program:
        # CLEVR's released files and its generator name these two keys differently.
        name = step.get("function") or step.get("type")
        literals = step.get("value_inputs") or step.get("side_inputs") or ()
        if name not in _FUNCTIONS:
            raise ValueError(f"step {len(values)} calls the unknown function {name!r}")
        try:
            values.append(_FUNCTIONS[name](scene, *[values[i] for i in step["inputs"]], *literals))
        except (LookupError, TypeError) as error:
            raise ValueError(
                f"step {len(values)} ({name}) does not fit its inputs or the scene: {error!r}"
            ) from error
    if not values or isinstance(values[-1], list) or name == "unique":
        raise ValueError("the program must end in a count, a comparison, a query or `exist`")
    if isinstance(values[-1], bool):
        return "yes" if values[-1] else "no"
    return str(values[-1])

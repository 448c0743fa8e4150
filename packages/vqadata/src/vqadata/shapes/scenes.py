"""What the world is made of, its priors, and the drawing of random scenes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any

SHAPES = ("cube", "sphere", "cylinder", "cone")
COLORS = {
    "red": (220, 35, 35),
    "orange": (250, 135, 20),
    "yellow": (245, 225, 35),
    "green": (45, 170, 55),
    "cyan": (35, 220, 225),
    "blue": (30, 60, 225),
    "purple": (145, 45, 200),
    "white": (250, 250, 250),
    "gray": (135, 135, 135),
    "black": (26, 26, 26),
}
MATERIALS = ("rubber", "metal")
RADII = {"small": (0.072, 0.084), "large": (0.118, 0.132)}  # as shares of the image's side
# For each relation, the axis of `pixel_coords` and the sign of the step along it.
RELATIONS = {"left": (0, -1), "right": (0, 1), "behind": (1, -1), "front": (1, 1)}
MIN_OBJECTS, MAX_OBJECTS = 2, 6

_DIRECTIONS = {
    "left": (-1.0, 0.0, 0.0),
    "right": (1.0, 0.0, 0.0),
    "behind": (0.0, 1.0, 0.0),
    "front": (0.0, -1.0, 0.0),
    "above": (0.0, 0.0, 1.0),
    "below": (0.0, 0.0, -1.0),
}
_FLOOR_UNITS = 6.0  # the side of the floor in `3d_coords`, as in CLEVR
_OVERLAPPING_SCENES = 0.3


@dataclass(frozen=True)
class Priors:
    """The world's regularities, which a model can learn in place of looking.

    With probability `strength` an object has its shape's entry in `colors`, a counting question
    is steered to the answer `count`, and a yes/no question to the answer `yes_no`. Otherwise
    colours are uniform, and yes and no are equally likely.
    """

    strength: float = 0.6
    colors: Mapping[str, str] = field(
        default_factory=lambda: dict(zip(SHAPES, ("red", "blue", "green", "yellow"), strict=True))
    )
    count: int = 2
    yes_no: str = "yes"

    def __post_init__(self) -> None:
        if not 0 <= self.strength <= 1:
            raise ValueError(f"the priors' strength must be from 0 to 1, not {self.strength}")
        if not 0 <= self.count <= MAX_OBJECTS:
            raise ValueError(f"the usual count must be from 0 to {MAX_OBJECTS}, not {self.count}")
        if self.yes_no not in ("yes", "no"):
            raise ValueError(f"the usual yes/no answer must be yes or no, not {self.yes_no!r}")
        for shape, color in self.colors.items():
            if shape not in SHAPES:
                raise ValueError(f"unknown shape {shape!r}; choose from {', '.join(SHAPES)}")
            if color not in COLORS:
                raise ValueError(f"unknown colour {color!r}; choose from {', '.join(COLORS)}")


def scene_of(objects: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """A scene of these objects, with `relationships` worked out from their `pixel_coords`.

    Use it to rebuild a scene after removing, adding or moving an object.
    """
    relationships = {}
    for relation, (axis, sign) in RELATIONS.items():
        places = [sign * thing["pixel_coords"][axis] for thing in objects]
        relationships[relation] = [
            [j for j, other in enumerate(places) if other > place] for place in places
        ]
    return {"objects": list(objects), "relationships": relationships, "directions": _DIRECTIONS}


def random_scene(rng: Random, priors: Priors, size: int) -> dict[str, Any]:
    """A scene for a square image of `size` pixels a side. Objects are listed back to front."""
    shapes = _random_shapes(rng, priors)
    spacing = 0.85 if rng.random() < _OVERLAPPING_SCENES else 1.3
    while (layout := _random_layout(rng, len(shapes), spacing, size)) is None:
        pass
    objects = []
    for shape, (x, y, radius, size_name) in zip(shapes, layout, strict=True):
        usual = priors.colors.get(shape) if rng.random() < priors.strength else None
        floor = (x - size / 2, size / 2 - y, radius)
        objects.append(
            {
                "shape": shape,
                "color": usual or rng.choice(tuple(COLORS)),
                "size": size_name,
                "material": rng.choice(MATERIALS),
                "rotation": float(rng.randrange(25, 70, 10)),
                "3d_coords": [round(value * _FLOOR_UNITS / size, 3) for value in floor],
                "pixel_coords": [x, y, round(_FLOOR_UNITS * (2 - y / size), 3)],
                "pixel_radius": radius,
            }
        )
    return scene_of(objects)


def _random_shapes(rng: Random, priors: Priors) -> list[str]:
    total = rng.randint(MIN_OBJECTS, MAX_OBJECTS)
    if rng.random() >= priors.strength:
        # Uneven weights make the larger counts occur.
        return rng.choices(SHAPES, [rng.random() ** 2 for _ in SHAPES], k=total)
    usual, *others = rng.sample(SHAPES, len(SHAPES))
    shapes = [usual] * priors.count + rng.choices(others, k=max(total - priors.count, 0))
    rng.shuffle(shapes)
    return shapes


def _random_layout(
    rng: Random, total: int, spacing: float, size: int
) -> list[tuple[int, int, int, str]] | None:
    """Centres at least `spacing` times the sum of two radii apart, or None if they do not fit."""
    placed: list[tuple[int, int, int, str]] = []
    for _ in range(total):
        name = rng.choice(tuple(RADII))
        radius = round(rng.uniform(*RADII[name]) * size)
        edge = math.ceil(radius * 1.2)
        for _ in range(30):
            x, y = (edge + int(rng.random() * (size - 2 * edge)) for _ in "xy")
            if all(math.hypot(x - u, y - v) >= spacing * (radius + r) for u, v, r, _ in placed):
                placed.append((x, y, radius, name))
                break
        else:
            return None
    return sorted(placed, key=lambda place: place[1])

"""The shapes world: rendered scenes whose every answer can be checked."""

from vqadata.shapes.executor import NoAnswerError, execute
from vqadata.shapes.parser import answer, parse
from vqadata.shapes.scenes import COLORS, SHAPES, Priors, scene_of
from vqadata.shapes.world import Example, make_example, write_world

__all__ = [
    "COLORS",
    "SHAPES",
    "Example",
    "NoAnswerError",
    "Priors",
    "answer",
    "execute",
    "make_example",
    "parse",
    "scene_of",
    "write_world",
]

"""What the readers refuse. `domaingap` has the same limits, and Pillow sets that of an image."""

from typing import Any

MAX_NESTING = 100
MAX_TEXT_LENGTH = 100_000

TOO_DEEP = f"the JSON is nested more than {MAX_NESTING} levels deep"


def refuse_deep(value: Any) -> None:
    """Raises ValueError if lists and objects lie more than `MAX_NESTING` deep in one another."""
    level = [value]
    for _ in range(MAX_NESTING):
        inner = (each.values() if type(each) is dict else each for each in level)
        level = [each for values in inner for each in values if type(each) in (dict, list)]
        if not level:
            return
    raise ValueError(TOO_DEEP)

"""Users' own code, named in a config or on the command line."""

import importlib
import runpy
from collections.abc import Callable
from typing import Any


def names_code(name: str) -> bool:
    """Whether `name` has the form `package.module:attribute` or `file.py:attribute`."""
    source, _, attribute = name.rpartition(":")
    return bool(source) and attribute.isidentifier()


def import_callable(name: str) -> Callable[..., Any]:
    """The class or function that `package.module:attribute` or `file.py:attribute` names."""
    source, _, attribute = name.rpartition(":")
    try:
        if source.endswith(".py"):
            members = runpy.run_path(source)
        else:
            members = vars(importlib.import_module(source))
    except ImportError as error:
        raise ValueError(f"cannot import {name}: {error}") from error
    found: Callable[..., Any] | None = members.get(attribute)
    if not callable(found):
        raise ValueError(f"{source} has no class or function named {attribute}")
    return found


def require_trust(name: str, trust_code: bool) -> None:
    """A checkpoint may come from anyone, so the code it names runs only with consent."""
    if names_code(name) and not trust_code:
        raise ValueError(
            f"the checkpoint needs the code {name}; if you trust it, "
            "pass --trust-code (trust_code=True in Python)"
        )

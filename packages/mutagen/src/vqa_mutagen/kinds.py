"""The built-in mutations, by name."""

from collections.abc import Iterable
from importlib import import_module

from vqa_mutagen.protocol import Mutation

# Each kind is the class of that name in the module of that name, imported when it is asked for.
QUESTION_KINDS = ("negate", "substitute", "mask")
IMAGE_KINDS = ("remove", "add", "invert", "recolor")
KINDS = QUESTION_KINDS + IMAGE_KINDS


def resolve(kinds: Iterable[str | Mutation]) -> list[Mutation]:
    """A mutation for each name, with its default settings. Mutations pass as they are."""
    if isinstance(kinds, str):
        kinds = kinds.split(",")
    mutations = [_build(kind) if isinstance(kind, str) else kind for kind in kinds]
    names = [mutation.kind for mutation in mutations]
    if not names or len(set(names)) < len(names):
        raise ValueError(f"name one or more kinds, each of them once; got {names}")
    return mutations


def _build(kind: str) -> Mutation:
    if kind not in KINDS:
        raise ValueError(f"unknown kind {kind!r}; choose from {', '.join(KINDS)}")
    folder = "questions" if kind in QUESTION_KINDS else "images"
    mutation: Mutation = getattr(import_module(f"vqa_mutagen.{folder}.{kind}"), kind.title())()
    return mutation

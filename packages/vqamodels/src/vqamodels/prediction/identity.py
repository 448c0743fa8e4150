"""What tells one prediction job from another, so that their answers are never mixed."""

import functools
import hashlib
import inspect
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from vqadata import Sample
from vqamodels.features.store import content_key


def job_signature(
    name: str, files: Sequence[Path], prompt: str | None, samples: Sequence[Sample]
) -> str:
    """A hash of a model's name and files, and of what it is asked.

    An image counts by its size, which is quick to find and survives a move to another disk.
    """
    images = {sample.image for sample in samples}
    sizes = {
        image: Path(image).stat().st_size for image in images if image and Path(image).is_file()
    }
    asked = [(s.question_id, s.question, s.image_id, sizes.get(s.image or "")) for s in samples]
    job = [name, list(map(content_key, files)), prompt, asked]
    return hashlib.sha256(msgspec.json.encode(job)).hexdigest()


def describe_function(function: Callable[..., object]) -> tuple[str, list[Path]]:
    """A callable's name, and its source file if it has one."""
    if isinstance(function, functools.partial):
        name, files = describe_function(function.func)
        bound = [*enumerate(function.args), *function.keywords.items()]
        plain = [f"{k}={v!r}" for k, v in bound if isinstance(v, str | int | float | Path)]
        return f"{name}({', '.join(plain)})", files
    name = getattr(function, "__qualname__", type(function).__qualname__)
    body = function if inspect.isroutine(function) else type(function).__call__
    code = getattr(inspect.unwrap(body), "__code__", None)
    if code is None:
        return name, []
    source = Path(code.co_filename)
    return f"{name} (line {code.co_firstlineno})", [source] if source.is_file() else []

"""Our safetensors files: written atomically, with a versioned JSON header in their metadata."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import safetensors

from vqadata import atomic_write
from vqadata.files import PathLike


def write_tensors(
    save_file: Callable[..., None],
    path: Path,
    tensors: Mapping[str, Any],
    kind: str,
    header: msgspec.Struct,
) -> None:
    """`save_file` is that of `safetensors.numpy` or `safetensors.torch`."""
    with atomic_write(path) as temporary:
        temporary.touch()
        mode = temporary.stat().st_mode
        metadata = {f"vqamodels.{kind}": msgspec.json.encode(header).decode()}
        try:
            save_file(tensors, temporary, metadata)
        except safetensors.SafetensorError as error:  # as it reports a full disk
            raise OSError(f"cannot write {path}: {error}") from None
        with temporary.open("r+b") as stream:
            os.fsync(stream.fileno())  # it replaces hours of work, so it must survive a crash
        temporary.chmod(mode)  # safetensors makes it private, whatever the umask


@contextmanager
def open_tensors[Header: msgspec.Struct](
    path: PathLike, framework: str, kind: str, header: type[Header], newest_format: int
) -> Iterator[tuple[Header, Any]]:
    """The header and the open file, whose sizes and offsets safetensors has checked."""
    Path(path).open("rb").close()  # safetensors calls every unreadable file a missing one
    try:
        with safetensors.safe_open(path, framework) as file:
            text = (file.metadata() or {})[f"vqamodels.{kind}"]
            if msgspec.json.decode(text)["format"] > newest_format:
                raise ValueError(f"{path} was written by a newer vqamodels; upgrade to read it")
            yield msgspec.json.decode(text, type=header), file
    except (safetensors.SafetensorError, KeyError, msgspec.DecodeError) as error:
        raise ValueError(f"{path} is damaged, or not a vqamodels {kind} file ({error})") from None

"""Reading users' files, and writing ours so that a failure loses nothing."""

import codecs
import gzip
import os
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]


def read_bytes(path: Path) -> bytes:
    """A file's content, unpacked if it is gzipped, without a byte-order mark."""
    content = path.read_bytes()
    if content.startswith(b"\x1f\x8b"):
        try:
            content = gzip.decompress(content)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"{path}: the gzip data is truncated or damaged ({error})") from None
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ValueError(f"{path}: the file is UTF-16; save it as UTF-8")
    return content.removeprefix(codecs.BOM_UTF8)


def as_text(content: bytes, path: Path) -> str:
    """The content of `path` as UTF-8."""
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(f"{path}, line {line}: the text is not UTF-8; save it as UTF-8") from None


def visible_files(folder: Path, pattern: str) -> list[Path]:
    """The matches in order, less hidden ones such as the partial output of a killed command."""
    return sorted(path for path in folder.glob(pattern) if not path.name.startswith("."))


def refuse_overwrite(outputs: Iterable[PathLike], inputs: Iterable[PathLike | None]) -> None:
    """Raises ValueError if an output is one of the inputs, under any name."""
    existing = [path for path in inputs if path is not None and Path(path).exists()]
    for output in map(Path, outputs):
        if output.exists() and any(map(output.samefile, existing)):
            raise ValueError(f"{output} is an input; choose another place for the output")


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yields a temporary path with the same suffix, which replaces `path` if the block succeeds.

    Missing folders are made. After an error, `path` is as it was.

        with atomic_write("report.html") as temporary:
            temporary.write_text(page, encoding="utf-8")
    """
    if Path(path).exists() and not Path(path).is_file():
        raise ValueError(f"cannot write {path}: it is a folder or a device, not a file")
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".partial-{uuid.uuid4().hex}{Path(path).suffix}")
    try:
        yield temporary
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)

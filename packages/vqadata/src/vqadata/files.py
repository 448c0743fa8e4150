"""Reading users' files, and writing ours so that a failure loses nothing."""

import codecs
import errno
import gzip
import os
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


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
    if b"\0" in content:
        raise ValueError(f"{path}: not UTF-8 text, nor a known format (it holds NUL bytes)")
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
    if target.parent.is_file():
        raise ValueError(f"cannot write {path}: {target.parent} is a file, not a folder")
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".partial-{uuid.uuid4().hex}{Path(path).suffix}")
    try:
        with _naming(path):
            yield temporary
        temporary.replace(target)
    except OSError as error:
        if str(error.filename) == str(temporary):
            error.filename = os.fspath(path)
        raise
    finally:
        temporary.unlink(missing_ok=True)


def write_together(
    writers: Mapping[Path, Callable[[Path], object]], obsolete: Iterable[Path] = ()
) -> None:
    """`atomic_write` for files that belong together. Each writer is given its temporary path.

    Nothing changes until all are written. The old files then leave before the new ones arrive,
    so that even a kill leaves no mixture, such as one seed's train beside another's test.
    """
    with ExitStack() as stack:
        for path, write in writers.items():
            write(stack.enter_context(atomic_write(path)))
        for path in obsolete:
            path.unlink()
        for path in list(writers)[:-1]:  # the last is the first to be replaced
            path.resolve().unlink(missing_ok=True)


@contextmanager
def claim_folder(folder: PathLike) -> Iterator[Path]:
    """Makes an output folder, and keeps other runs out of it until the block ends.

    A second claim raises ValueError at once. The system ends a claim when its process dies, so
    the empty `.lock` file that stays in the folder never has to be deleted.

        with claim_folder("out") as folder:
            ...
    """
    from filelock import FileLock, Timeout

    folder = Path(folder)
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file; the output is a folder")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        claim = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise ValueError(
            f"another run is writing to {folder}; wait for it, or choose another folder"
        ) from None
    with claim, _naming(folder):
        yield folder


@contextmanager
def _naming(output: PathLike) -> Iterator[None]:
    """A write that finds the disk full does not say where."""
    try:
        yield
    except OSError as error:
        if error.errno in _NO_ROOM and error.filename is None:
            error.filename = os.fspath(output)
        raise

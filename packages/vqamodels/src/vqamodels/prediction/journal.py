"""Answers written down as they come, so that a killed prediction loses none."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout


class Journal:
    """A JSON Lines file: first the job's signature, then objects from question id to answer."""

    def __init__(self, path: Path, signature: str) -> None:
        self._path = path
        self.answers: dict[str, str] = {}
        header = msgspec.json.encode(signature) + b"\n"
        content = path.read_bytes() if path.exists() else b""
        content = content[: content.rfind(b"\n") + 1]  # a kill may have cut the last line short
        lines = content.splitlines(keepends=True)
        if len(lines) > 1 and lines[0] != header:
            raise ValueError(
                f"{path} holds unfinished answers of another model or dataset; "
                "delete it, or choose another output"
            )
        try:
            for line in lines[1:]:
                self.answers |= msgspec.json.decode(line, type=dict[str, str])
        except ValueError as error:
            raise ValueError(f"{path} is damaged ({error}); delete it to start again") from None
        with path.open("ab") as stream:
            stream.truncate(len(content) if self.answers else 0)
        if not self.answers:
            self._append(header)

    def add(self, answers: Mapping[str, str]) -> None:
        self._append(msgspec.json.encode(answers) + b"\n")
        self.answers.update(answers)

    def _append(self, line: bytes) -> None:
        try:
            with self._path.open("ab") as stream:
                stream.write(line)
        except OSError as error:
            error.filename = str(self._path)  # a full disk does not say where
            raise


@contextmanager
def open_journal(out: Path, signature: str) -> Iterator[Journal]:
    """`<out>.partial`, for one run at a time. It is deleted if the block succeeds."""
    if out.is_dir():
        raise ValueError(f"cannot write {out}: it is a folder, not a file")
    out.parent.mkdir(parents=True, exist_ok=True)
    path, lock = Path(f"{out}.partial"), out.with_name(f".{out.name}.lock")
    try:
        claim = FileLock(lock).acquire(blocking=False)
    except Timeout:
        raise ValueError(f"another run is writing {out}; wait, or choose another output") from None
    with claim:
        yield Journal(path, signature)
        path.unlink()
    lock.unlink(missing_ok=True)

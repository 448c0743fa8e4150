"""Answers written down as they come, so that a killed prediction loses none."""

from collections.abc import Mapping
from pathlib import Path

import msgspec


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
        for line in lines[1:]:
            self.answers |= msgspec.json.decode(line, type=dict[str, str])
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as stream:
            stream.truncate(len(content) if self.answers else 0)
            if not self.answers:
                stream.write(header)

    def add(self, answers: Mapping[str, str]) -> None:
        with self._path.open("ab") as stream:
            stream.write(msgspec.json.encode(answers) + b"\n")
        self.answers.update(answers)

    def discard(self) -> None:
        self._path.unlink()

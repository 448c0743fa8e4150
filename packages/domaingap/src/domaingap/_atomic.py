"""Files that appear whole or not at all."""

import secrets
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path


def write_atomically(files: Mapping[Path, bytes]) -> None:
    """Write each file beside its place, then rename them all, so that a full disk changes none."""
    partials = {path: path.with_name(f".partial-{secrets.token_hex(16)}") for path in files}
    try:
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            partials[path].write_bytes(content)
        for path in files:
            partials[path].replace(path)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        for partial in partials.values():
            with suppress(OSError):
                partial.unlink()

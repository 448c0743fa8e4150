"""A fault that is not a bug, as one line on stderr. `vqadata.command` words them alike."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

_INTERRUPTED = 130


def inert(text: str) -> str:
    """`text` with its control characters spelled out, so that it cannot steer a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


@contextmanager
def one_line_errors() -> Iterator[None]:
    """Print `error: ...` and exit with status 1, or 130 after Ctrl-C."""
    try:
        yield
        sys.stdout.flush()  # at exit, a failure would be too late to report
    except SystemExit as stop:
        if isinstance(stop.__context__, BrokenPipeError):  # Rich exits without a word
            _fail(stop.__context__)
        raise
    except (ValueError, OSError, MemoryError, KeyboardInterrupt) as error:
        _fail(error)


def _fail(error: BaseException) -> NoReturn:
    print("error:", inert(" ".join(_describe(error).splitlines())), file=sys.stderr)
    try:
        sys.stdout.flush()
    except OSError:  # or Python would try again as it exits, and complain
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(_INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1)


def _describe(error: BaseException) -> str:
    match error:
        case KeyboardInterrupt():
            return "interrupted"
        case BrokenPipeError():
            return "a pipe was closed before all the output was written"
        case MemoryError():
            return "out of memory; lower --max-samples, or split the largest file"
        case OSError() if error.filename and error.strerror:
            return f"{error.filename}: {error.strerror}"
    return str(error)

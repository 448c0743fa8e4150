"""What the toolkit's commands share: Typer's settings, and errors as one line."""

import atexit
import gc
import io
import os
import sys
from typing import NoReturn

import typer

_INTERRUPTED = 130


def create_app(summary: str) -> typer.Typer:
    """A Typer application with plain help text, to be started by `run`."""
    return typer.Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


def printable(text: str) -> str:
    """Text with its control characters escaped, so that a dataset cannot drive the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def run(app: typer.Typer) -> None:
    """Runs the application. A fault that is not a bug prints one line, `error: ...`, on stderr.

    The status is then 1, or 130 after Ctrl-C.
    """
    atexit.register(gc.freeze)  # collecting torch's objects would delay the exit
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a dataset may be in any script
    try:
        try:
            app()
        finally:
            sys.stdout.flush()  # at exit, a failure would be too late to report
    except SystemExit as stop:  # Typer and Rich turn these two into an exit without a word
        if stop.code == _INTERRUPTED:
            _fail(KeyboardInterrupt())
        if isinstance(stop.__context__, BrokenPipeError):
            _fail(stop.__context__)
        raise
    except (ValueError, OSError, ModuleNotFoundError, MemoryError, KeyboardInterrupt) as error:
        _fail(error)


def _fail(error: BaseException) -> NoReturn:
    print("error:", printable(" ".join(_describe(error).splitlines())), file=sys.stderr)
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
            return f"out of memory: {error}".removesuffix(": ")
        case ModuleNotFoundError(name=str(name)):
            return f"this needs {name}, which is not installed; the README names its extra"
        case OSError() if error.filename and error.strerror:
            return f"{error.filename}: {error.strerror}"
    return str(error)

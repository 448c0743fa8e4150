"""What the toolkit's commands share: Typer's settings, and errors as one line."""

import sys

import typer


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
    """Runs the application. Bad input prints `error: ...` on stderr and exits with status 1."""
    try:
        app()
    except (ValueError, OSError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.filename and error.strerror:
            message = f"{error.filename}: {error.strerror}"
        print("error:", printable(" ".join(message.splitlines())), file=sys.stderr)
        sys.exit(1)

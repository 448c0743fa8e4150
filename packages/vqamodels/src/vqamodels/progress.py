"""Progress bars, drawn on stderr by the first process and only on a terminal."""

from rich import progress
from rich.console import Console

from vqamodels.ranks import rank


def progress_bar() -> progress.Progress:
    console = Console(stderr=True)
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal or rank() > 0,
    )

"""Progress bars on stderr."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn


@contextmanager
def progress_bar(label: str, total: int | None, *, show: bool) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar. Without a total, the bar only shows activity."""
    console = Console(stderr=True)
    columns = [TextColumn("{task.description}", markup=False), BarColumn()]
    if total is not None:
        columns += [TextColumn("{task.completed:,}/{task.total:,}"), TimeRemainingColumn()]
    hidden = not (show and (console.is_terminal or console.is_jupyter))
    bar = Progress(*columns, console=console, transient=True)
    task = bar.add_task(label, total=total)
    if hidden:
        yield lambda count: None
        return
    with bar:
        yield lambda count: bar.advance(task, count)

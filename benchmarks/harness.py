"""Timing, peak memory and tables for every benchmark. Standard library only."""

import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

DATA_SETTING = "ROBUST_VQA_DATA"


def data_folder() -> Path | None:
    """The folder of real dataset samples, if the setting names one."""
    folder = os.environ.get(DATA_SETTING)
    return Path(folder).resolve() if folder and Path(folder).is_dir() else None


def require_data() -> Path:
    """The folder of real dataset samples; without it the benchmark ends, saying why."""
    folder = data_folder()
    if folder is None:
        print(f"skipped: set {DATA_SETTING} to the folder of real dataset samples")
        sys.exit(0)
    return folder


def race(
    contenders: Mapping[str, Callable[[], object]],
    *,
    rounds: int = 3,
    seconds: float = 0.2,
    warm_up: bool = True,
) -> dict[str, float]:
    """Median seconds a call. Contenders take turns, so that drift reaches all of them alike.

    In each round a contender is called until `seconds` have passed, and at least once.
    """
    if warm_up:
        for call in contenders.values():
            call()
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, call in contenders.items():
            end = time.perf_counter() + seconds
            while True:
                start = time.perf_counter()
                call()
                stop = time.perf_counter()
                times[name].append(stop - start)
                if stop >= end:
                    break
    return {name: statistics.median(values) for name, values in times.items()}


def _status_megabytes(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


def rise_megabytes(call: Callable[[], object]) -> float:
    """How far this process's resident memory rises while `call` runs. Linux only."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak, see proc(5)
    before = _status_megabytes("VmRSS")
    call()
    return _status_megabytes("VmHWM") - before


def _measure(prepare: Callable[..., Callable[[], object]], *arguments: object) -> float:
    return rise_megabytes(prepare(*arguments))


def peak_megabytes(prepare: Callable[..., Callable[[], object]], *arguments: object) -> float:
    """How far resident memory rises while the call that `prepare(*arguments)` returns runs.

    Both run in a new process, so `prepare` must be a module-level function. Linux only.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, prepare, *arguments).result()


def duration(seconds: float) -> str:
    """Three significant digits and a unit."""
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def _print_row(row: Sequence[object]) -> None:
    print("| " + " | ".join(map(str, row)) + " |", flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A Markdown table, printed a row at a time."""
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        _print_row(row)


def print_race(title: str, races: Iterable[tuple[str, Mapping[str, float]]]) -> None:
    """A table of labelled `race` results, with the first contender's lead over the best other."""
    for index, (label, times) in enumerate(races):
        if index == 0:
            print_table([title, *times, "lead"], [])
        ours, *others = times.values()
        _print_row([label, *map(duration, times.values()), f"{min(others) / ours:.1f}×"])

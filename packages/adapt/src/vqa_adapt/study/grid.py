"""Running every cell of a study, on one process or several."""

import logging
import os
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import BrokenExecutor
from functools import cache
from pathlib import Path

import joblib

import vqadata
from vqa_adapt.study.config import Study
from vqa_adapt.study.plan import Run, plan
from vqa_adapt.study.runs import Outcome, Series
from vqa_adapt.study.tables import Filled, fill, write_tables
from vqamodels.ranks import process_count

_log = logging.getLogger("vqamodels.study")


def run_study(study: Study, *, workers: int = 1) -> list[Filled]:
    """Runs what is left of a study, and writes table.md, report.html and results.json.

    `workers` processes share the cores. Each takes one model and seed at a time.
    """
    if workers < 1:
        raise ValueError(f"workers must be at least 1, got {workers}")
    if process_count() > 1:
        raise ValueError("a study starts its own processes; run it without torchrun")
    tables = plan(study)
    tests: dict[tuple[str, int], dict[Run, dict[str, None]]] = {}
    for table in tables:
        for seed in table.seeds:
            for cell in (cell for row in table.rows.values() for cell in row):
                runs = tests.setdefault((cell.model, seed), {})
                runs.setdefault(cell.run, {})[cell.test] = None
    jobs = [
        (Series(study, *key), {run: list(names) for run, names in runs.items()})
        for key, runs in tests.items()
    ]
    for series, wanted in jobs:  # a missing file should stop the study now, not hours later
        for run, names in wanted.items():
            series.check(run, names)

    outcomes: list[Outcome] = []
    with vqadata.claim_folder(study.out) as out:
        pool = joblib.Parallel(workers, return_as="generator")
        calls = (joblib.delayed(_finish)(*job, os.getpid()) for job in jobs)
        try:
            for done, more in enumerate(pool(calls), 1):
                outcomes += more
                model, seed = more[0].model, more[0].seed
                _log.info("%d of %d done: %s, seed %d", done, len(jobs), model, seed)
        except BrokenExecutor:
            raise OSError(
                "a worker was killed, perhaps for lack of memory; run again with fewer workers"
            ) from None
        filled = [fill(table, outcomes) for table in tables]
        write_tables(Path(out), filled, outcomes)
    return filled


def _finish(series: Series, runs: Mapping[Run, Sequence[str]], study_pid: int) -> list[Outcome]:
    if os.getpid() != study_pid:
        _end_with(study_pid)
    return series.finish(runs)


@cache
def _end_with(parent: int) -> None:
    """Else a killed study's workers would train on, and keep the next one out of their folders."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()

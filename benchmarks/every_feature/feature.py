"""A feature, and how it is measured through each interface."""

import ctypes
import gc
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.every_feature.inputs import Inputs
from benchmarks.harness import rise_megabytes

# A child's peak memory starts from its parent's, so each command gets a small parent.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
sys.exit(status != 0)
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def command_cost(*command: str) -> Cost:
    """From start to exit, with the peak memory of its largest process."""
    program = str(Path(sys.executable).with_name(command[0]))
    launch = [sys.executable, "-S", "-c", _LAUNCHER, program, *command[1:]]
    done = subprocess.run(launch, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{shlex.join(command)} failed:\n{done.stderr}")
    return Cost(*map(float, done.stdout.split()))


@dataclass(frozen=True)
class Feature:
    """`call`'s parameters and `command`'s fields name inputs; `out` is a new path.

    Attributes:
        size: of the small input, as a number and its unit.
        power: the power of that size which the work itself grows with.
    """

    name: str
    size: str
    call: Callable[..., object]
    command: str | None = None
    power: int = 1

    def in_python(self, inputs: Inputs) -> Cost:
        """With the rise in this process's resident memory."""
        with tempfile.TemporaryDirectory() as folder:
            call = partial(self.call, **inputs.arguments(self.call, out=Path(folder, "out")))
            gc.collect()
            ctypes.CDLL(None).malloc_trim(0)  # or the call would reuse what earlier ones freed
            start, cpu = time.perf_counter(), time.process_time()
            megabytes = rise_megabytes(call)
            return Cost(time.perf_counter() - start, time.process_time() - cpu, megabytes)

    def as_command(self, inputs: Inputs) -> Cost:
        with tempfile.TemporaryDirectory() as folder:
            words = self.command.replace("{out}", f"{folder}/out").split()
            return command_cost(*(word.format_map(inputs) for word in words))

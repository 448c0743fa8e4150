"""How many threads the kernels may use."""

import math
import os
from functools import cache
from pathlib import Path

_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")


@cache
def _container_limit() -> float:
    quota, period = _CPU_QUOTA.read_text().split() if _CPU_QUOTA.exists() else ("max", "")
    return math.inf if quota == "max" else math.ceil(int(quota) / int(period))


def thread_count() -> int:
    """`OMP_NUM_THREADS` if set, else the cores that CPU affinity and a container's quota allow."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if asked.isdecimal() and int(asked) > 0:
        return int(asked)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(min(cores or 1, _container_limit()))

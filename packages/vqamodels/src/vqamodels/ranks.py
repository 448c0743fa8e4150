"""This process's place among those that torchrun has started."""

import atexit
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def rank() -> int:
    return int(os.environ.get("RANK", "0"))


def process_count() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


def own_share(work: Iterable[T]) -> Iterator[T]:
    """Every n-th item, where n is the number of processes."""
    return islice(work, rank(), None, process_count())


@atexit.register
def _leave() -> None:
    """Accelerate never ends its group, and gloo's threads can abort a Python that is exiting."""
    dist = sys.modules.get("torch.distributed")
    if dist and dist.is_available() and dist.is_initialized() and dist.get_backend() == "gloo":
        dist.destroy_process_group()


def on_first(work: Callable[[], T]) -> T:
    """The first process does the work. The others wait, and get a copy of its result."""
    if process_count() == 1:
        return work()
    import torch
    from accelerate import PartialState
    from accelerate.utils import broadcast_object_list

    PartialState(cpu=not torch.accelerator.is_available())  # joins the processes, once
    result: T = broadcast_object_list([None if rank() else work()])[0]
    return result

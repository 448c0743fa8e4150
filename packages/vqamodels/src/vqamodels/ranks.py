"""This process's place among those that torchrun has started."""

import atexit
import gc
import os
from collections.abc import Callable, Iterable, Iterator
from itertools import islice


def rank() -> int:
    return int(os.environ.get("RANK", "0"))


def process_count() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


def own_share[T](work: Iterable[T]) -> Iterator[T]:
    """Every n-th item, where n is the number of processes."""
    return islice(work, rank(), None, process_count())


def join() -> None:
    """Joins the other processes, unless this one is alone or has joined them."""
    if process_count() == 1:
        return
    import torch.distributed.nn  # imported later, its default arguments would keep the group alive
    from accelerate import PartialState

    ours = not torch.distributed.is_initialized()
    PartialState(cpu=not torch.accelerator.is_available())
    if ours and torch.distributed.is_initialized() and torch.distributed.get_backend() == "gloo":
        atexit.register(_leave)


def _leave() -> None:
    """Ends gloo's threads: one that frees a tensor while Python exits aborts the process.

    They end only when nothing refers to their group.
    """
    import torch.distributed

    gc.collect()  # DDP wrappers refer to it, and lie in cycles
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


def on_first[T](work: Callable[[], T]) -> T:
    """The first process does the work. The others wait, and get a copy of its result."""
    if process_count() == 1:
        return work()
    from accelerate.utils import broadcast_object_list

    join()
    result: T = broadcast_object_list([None if rank() else work()])[0]
    return result

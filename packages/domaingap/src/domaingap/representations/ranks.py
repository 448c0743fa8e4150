"""Sharing work among the processes that torchrun starts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any


@dataclass(frozen=True)
class Ranks:
    """This process's place among those that share the work. By default it is alone."""

    rank: int = 0
    size: int = 1
    group: Any = None

    def owns(self, key: bytes) -> bool:
        """Hashes decide, so ranks agree without talking, and need no common file system."""
        return int.from_bytes(key[:8]) % self.size == self.rank

    def gather[T](self, value: T) -> list[T]:
        """Every rank's value."""
        values = [value] * self.size
        if self.size > 1:
            import torch.distributed

            torch.distributed.all_gather_object(values, value, group=self.group)
        return values


def torchrun_rank() -> int | None:
    """This process's rank, if torchrun started it."""
    return int(os.environ["RANK"]) if "TORCHELASTIC_RUN_ID" in os.environ else None


@contextmanager
def joined(distributed: bool) -> Iterator[Ranks]:
    """Join the other ranks if asked to, leaving a caller's own process group as it is."""
    if not distributed:
        yield Ranks()
        return
    import torch.distributed as dist

    patience = timedelta(hours=24)  # a rank whose share is cached waits for all the others
    ours = not dist.is_initialized()
    if ours:
        dist.init_process_group("gloo", timeout=patience)
    # Not the default group: torch's default arguments keep that one's threads alive, and one that
    # frees a tensor while Python exits aborts the process.
    group = dist.new_group(backend="gloo", timeout=patience)
    try:
        yield Ranks(dist.get_rank(), dist.get_world_size(), group)
    finally:
        dist.destroy_process_group(None if ours else group)

"""This process's place among those that torchrun has started."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def rank() -> int:
    return int(os.environ.get("RANK", "0"))


def own_share(work: Iterable[T]) -> Iterator[T]:
    """Every n-th item, where n is the number of processes."""
    return islice(work, rank(), None, int(os.environ.get("WORLD_SIZE", "1")))

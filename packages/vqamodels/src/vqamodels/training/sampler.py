"""Which rows each step trains on: a function of the seed and the step, so resuming is exact."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.int64]


class PairSampler:
    """Deals rows in couples: a mutant after its parent, or two samples that have no mutant.

    An epoch holds every mutant once. Ranks share a batch by whole couples.

    Args:
        parents: each row's parent row, or -1.
        weights: if given, the rows without mutants are drawn with these probabilities.
        images: each row's image. With `together` above 1, so many rows of one image stay together.
    """

    def __init__(
        self,
        parents: Rows,
        batch_size: int,
        seed: int,
        weights: NDArray[np.float64] | None = None,
        images: Rows | None = None,
        together: int = 1,
    ) -> None:
        self._images = np.arange(len(parents)) if images is None else images
        self._together = together
        mutants = np.flatnonzero(parents >= 0)
        self._pairs = np.stack([parents[mutants], mutants], axis=1)
        self._singles = np.setdiff1d(np.arange(len(parents)), self._pairs)
        self._weights = None if weights is None else weights[self._singles]
        self._couples, self._seed = batch_size // 2, seed
        self._epoch_length = len(self._pairs) + (len(self._singles) + 1) // 2
        self.steps_per_epoch = -(-self._epoch_length // self._couples)

    def batches(self, steps: range, rank: int = 0, ranks: int = 1) -> Iterator[Rows]:
        epoch, used = divmod(steps.start * self._couples, self._epoch_length)
        queue = self._epoch(epoch)[used:]
        share = self._couples // ranks
        for _ in steps:
            while len(queue) < self._couples:
                epoch += 1
                queue = np.concatenate([queue, self._epoch(epoch)])
            yield queue[rank * share : (rank + 1) * share].ravel()
            queue = queue[self._couples :]

    def _epoch(self, number: int) -> Rows:
        random = np.random.default_rng([self._seed, number])
        if self._weights is None:
            singles = random.permutation(self._singles)
        else:
            singles = random.choice(
                self._singles, len(self._singles), p=self._weights / self._weights.sum()
            )
        if self._together > 1:
            singles = singles[np.argsort(self._images[singles], kind="stable")]
        twos = np.concatenate([singles, singles[: len(singles) % 2]]).reshape(-1, 2)
        couples: NDArray[np.int64] = np.concatenate([self._pairs, twos])
        couples = couples[random.permutation(self._epoch_length)]
        if self._together <= 2:
            return couples
        couples = couples[np.argsort(self._images[couples[:, 0]], kind="stable")]
        images = self._images[couples[:, 0]]
        place = np.arange(len(images)) - np.searchsorted(images, images)
        groups = np.cumsum(place % (self._together // 2) == 0) - 1
        return couples[np.argsort(random.permutation(groups[-1] + 1)[groups], kind="stable")]


def prefetch[S, T](read: Callable[[S], T], batches: Iterable[S], workers: int) -> Iterator[T]:
    """`map(read, batches)`, with `workers` threads reading ahead."""
    if not workers:
        yield from map(read, batches)
        return
    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Future[T]] = deque()
        for rows in batches:
            pending.append(pool.submit(read, rows))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

"""The bootstrap over images. Questions about one image are dependent, so they move together."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 1000


def number_labels(labels: Sequence[str]) -> tuple[list[str], NDArray[np.intp]]:
    """The distinct labels, and each label's position among them."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    positions = np.fromiter(map(numbers.__getitem__, labels), np.intp, len(labels))
    return list(numbers), positions


def resampled_means(
    values: NDArray[np.float64], images: Sequence[str], seed: int
) -> NDArray[np.float64]:
    """The mean of `values` in each of `RESAMPLES` draws of the images with replacement.

    Images with the same sum and number of questions are interchangeable, so one multinomial over
    those kinds replaces a draw for each image. The result does not depend on the rows' order.
    """
    names, image = number_labels(images)
    pairs = np.bincount(image, values).round(9) + 1j * np.bincount(image)  # complex sorts as a pair
    kinds, frequency = np.unique(pairs, return_counts=True)
    draws = np.random.default_rng(seed).multinomial(len(names), frequency / len(names), RESAMPLES)
    means: NDArray[np.float64] = (draws * kinds.real).sum(axis=1) / (draws * kinds.imag).sum(axis=1)
    return means


def percent(total: float | np.floating, count: int = 1) -> float:
    """A mean in percent, rounded to two decimals as the official evaluator rounds it."""
    return round(100 * float(total) / count, 2)


def interval(means: NDArray[np.float64]) -> tuple[float, float]:
    """The central 95% of resampled means, in percent."""
    low, high = np.quantile(means, [0.025, 0.975])
    return percent(low), percent(high)

"""How strongly a loss acts as training goes on."""

import math

from torch import nn


def ramp(progress: float | None) -> float:
    """2 / (1 + exp(-10 progress)) - 1 (Ganin and Lempitsky, 2015), or 1 without a progress."""
    if progress is None:
        return 1.0
    if not 0 <= progress <= 1:
        raise ValueError(f"progress is the share of training done, from 0 to 1, got {progress}")
    return math.tanh(5 * progress)


class RampedLoss(nn.Module):
    """A loss whose pull on the model rises from 0 to `weight`."""

    def __init__(self, weight: float) -> None:
        super().__init__()
        if not 0 <= weight < math.inf:
            raise ValueError(f"weight must be a number from 0 up, got {weight}")
        self.weight = weight

    def strength(self, progress: float | None) -> float:
        return self.weight * ramp(progress)

    def extra_repr(self) -> str:
        return f"weight={self.weight}"

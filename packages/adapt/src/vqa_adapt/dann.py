"""Domain-adversarial training (Ganin and Lempitsky, 2015)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vqa_adapt.alignment import MAX_REGIONS, AlignmentLoss, contrast

_MOMENTUM = 0.02


def reverse_gradient(features: Tensor, strength: float = 1.0) -> Tensor:
    """The same values, whose gradient is multiplied by -strength on its way back."""
    return torch.lerp(features.detach(), features, -strength)


class DANNLoss(AlignmentLoss):
    """A domain classifier's cross-entropy, each domain counting half: ln 2 when it is confused.

    Give its parameters to the optimiser. They learn at full strength; the weight and the ramp scale
    only what reaches the features.

    Against a classifier alone, domains that start far apart tend to circle each other and drift
    further. So their means are also pulled together, by `damping` × the mean squared difference.
    With `damping=0` this is the published loss.
    """

    running: Tensor

    def __init__(
        self,
        dim: int,
        *,
        weight: float = 0.1,
        damping: float = 1.0,
        hidden: int = 64,
        max_regions: int = MAX_REGIONS,
    ) -> None:
        super().__init__(weight, max_regions)
        if not damping >= 0:
            raise ValueError(f"damping must be a number from 0 up, got {damping}")
        self.dim, self.damping = dim, damping
        self.discriminator = nn.Sequential(nn.Linear(dim, hidden), nn.ReLU(), nn.Linear(hidden, 1))
        # Moving averages of the accuracy and of 1: their ratio has no bias towards the start.
        self.register_buffer("running", torch.zeros(2))

    @property
    def accuracy(self) -> float:
        """The classifier's balanced accuracy over about 50 training calls; 0.5 before the first."""
        total, count = self.running.tolist()
        return float(total / count) if count else 0.5

    def compare(self, rows: Tensor, sources: int, strength: float) -> Tensor:
        if rows.shape[1] != self.dim:
            raise ValueError(f"DANNLoss was made for {self.dim} channels, got {rows.shape[1]}")
        reversed_rows = reverse_gradient(rows, strength).to(self.running.dtype)
        weights = contrast(rows, sources)
        margins = self.discriminator(reversed_rows).squeeze(1) * weights.sign()
        shares, gap = weights.abs() / 2, weights @ rows
        if self.training:
            correct = shares @ (margins > 0).to(shares.dtype)
            self.running.lerp_(F.pad(correct[None], (0, 1), value=1).to(self.running), _MOMENTUM)
        return (shares @ F.softplus(-margins)).add(
            gap @ gap, alpha=strength * self.damping / self.dim
        )

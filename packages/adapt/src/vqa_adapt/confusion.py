"""Minimum class confusion (Jin et al., 2020): a loss on the model's own target predictions."""

import torch
from torch import Tensor

from vqa_adapt.regions import precise
from vqa_adapt.schedule import RampedLoss

_TEMPERATURE = 2.5


class ClassConfusionLoss(RampedLoss):
    """The share of each class's probability that lies on samples it splits with other classes.

    Aligned domains may still put the target's samples on the boundaries between classes. This moves
    them off, and gains nothing from giving them all one class.
    """

    def __init__(self, *, weight: float = 0.5) -> None:
        super().__init__(weight)

    def forward(self, target_logits: Tensor, *, progress: float | None = None) -> Tensor:
        """1 - mean over classes j of Σ w p_j² / Σ w p_j, for logits (B, classes).

        p is the softmax at temperature 2.5, and a sample's w is 1 + exp(-entropy).
        """
        if target_logits.dim() != 2 or len(target_logits) < 1 or target_logits.shape[1] < 2:
            raise ValueError(
                f"target_logits must be (B, 2 or more classes), got {tuple(target_logits.shape)}"
            )
        with torch.autocast(target_logits.device.type, enabled=False):
            p = (precise(target_logits) / _TEMPERATURE).softmax(1)
            certainty = 1 + (-torch.special.entr(p.detach()).sum(1)).exp()
            # The diagonal and the row sums of the confusion matrix, which is never built.
            confused: Tensor = 1 - (certainty @ (p * p)) / (certainty @ p).clamp(min=1e-12)
            return confused.mean() * self.strength(progress)

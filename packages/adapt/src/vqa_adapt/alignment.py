"""What the losses between source and target features share."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from vqa_adapt.regions import as_rows
from vqa_adapt.schedule import RampedLoss
from vqa_adapt.standardize import standardize

MAX_REGIONS = 128


class AlignmentLoss(RampedLoss, ABC):
    """Pulls two domains' features together. A subclass says how, in `compare`."""

    def __init__(self, weight: float, max_regions: int) -> None:
        super().__init__(weight)
        if max_regions < 2:
            raise ValueError(f"max_regions must be at least 2, got {max_regions}")
        self.max_regions = max_regions

    def forward(
        self,
        source: Tensor,
        target: Tensor,
        *,
        progress: float | None = None,
        source_mask: Tensor | None = None,
        target_mask: Tensor | None = None,
    ) -> Tensor:
        """The loss of vectors (B, d), region sets (B, R, d) or feature maps (B, d, H, W).

        A mask has its features' shape without d, and is true where they are real. `progress` is the
        share of training done; without it the loss acts at full weight.
        """
        source = as_rows("source", source, source_mask, self.max_regions)
        target = as_rows("target", target, target_mask, self.max_regions)
        if source.shape[1] != target.shape[1]:
            raise ValueError(f"source has {source.shape[1]} channels and target {target.shape[1]}")
        with torch.autocast(source.device.type, enabled=False):
            rows = standardize(source, target)
            return self.compare(rows, len(source), self.strength(progress))

    @abstractmethod
    def compare(self, rows: Tensor, sources: int, strength: float) -> Tensor:
        """The loss of standardised rows (n, d), of which the first `sources` are the source's."""


def contrast(rows: Tensor, sources: int) -> Tensor:
    """Weights (n,) whose product with the rows is the source's mean minus the target's."""
    weights = rows.new_full((len(rows),), -1 / (len(rows) - sources))
    weights[:sources] = 1 / sources
    return weights

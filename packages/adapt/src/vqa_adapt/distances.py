"""Losses that measure the distance between the domains directly, and have no parameters."""

import math

import torch
from torch import Tensor

from domaingap.torch import mmd2
from vqa_adapt.alignment import MAX_REGIONS, AlignmentLoss, contrast

# In units of the root mean square distance between standardised rows.
_BANDWIDTHS = (0.25, 0.5, 1.0)


class MomentMatchingLoss(AlignmentLoss):
    """Σ over k = 1, 2 of |mean(source^k) - mean(target^k)| / √d (Peng et al., 2019)."""

    def __init__(self, *, weight: float = 0.1, max_regions: int = MAX_REGIONS) -> None:
        super().__init__(weight, max_regions)

    def compare(self, rows: Tensor, sources: int, strength: float) -> Tensor:
        weights = contrast(rows, sources)
        gaps = torch.stack([weights @ rows, weights @ (rows * rows)])
        distances: Tensor = torch.linalg.vector_norm(gaps, dim=1)  # its gradient at 0 is 0
        return distances.sum() * (strength / math.sqrt(rows.shape[1]))


class MMDLoss(AlignmentLoss):
    """Unbiased squared MMD under three Gaussian kernels (Long et al., 2015); it can dip below 0."""

    def __init__(self, *, weight: float = 1.0, max_regions: int = MAX_REGIONS) -> None:
        super().__init__(weight, max_regions)

    def compare(self, rows: Tensor, sources: int, strength: float) -> Tensor:
        source, target = rows.split([sources, len(rows) - sources])
        if min(len(source), len(target)) < 2:  # an epoch's last batch may hold no pair
            return rows.sum() * 0
        distance = math.sqrt(2 * rows.shape[1])
        return strength * mmd2(source, target, bandwidth=[distance * b for b in _BANDWIDTHS])

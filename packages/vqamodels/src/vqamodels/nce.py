"""MUTANT's noise-contrastive loss over the full answer set (Gokhale et al. 2020, Eq. 2)."""

import torch
import torch.nn.functional as F
from torch import Tensor


def nce_loss(
    features: Tensor,
    answers: Tensor,
    target: Tensor,
    temperature: float = 1.0,
    reduction: str = "mean",
) -> Tensor:
    """-log softmax(cos(features, answers) / temperature)[target]."""
    logits = F.normalize(features, dim=1) @ F.normalize(answers, dim=1).T / temperature
    return F.cross_entropy(logits.to(torch.float32), target, reduction=reduction)

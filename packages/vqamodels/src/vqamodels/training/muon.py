"""Muon: Jordan et al. 2024, "Muon: An optimizer for hidden layers in neural networks".

A weight matrix moves along its momentum with all singular values set near 1, scaled to the size of
an AdamW update (Liu et al. 2025) so that one learning rate serves both. Embeddings and vectors are
left to AdamW. `torch.optim.Muon` takes neither those nor convolutions.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

_MOMENTUM = 0.95
_QUINTIC = (3.4445, -4.775, 2.0315)
_ITERATIONS = 5


def _orthogonalize(matrices: Tensor) -> Tensor:
    """Newton-Schulz iterations on a stack (N, rows, columns)."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalize(matrices.mT).mT
    a, b, c = _QUINTIC
    x: Tensor = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    for _ in range(_ITERATIONS):
        gram = x.bmm(x.mT)
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.AdamW):
    def __init__(self, model: nn.Module, weight_decay: float) -> None:
        tables = {m.weight for m in model.modules() if isinstance(m, nn.Embedding)}
        trained = [p for p in model.parameters() if p.requires_grad]
        groups: list[dict[str, Any]] = [
            {"params": [p for p in trained if p.ndim > 1 and p not in tables]},
            {"params": [p for p in trained if p in tables]},
            {"params": [p for p in trained if p.ndim <= 1], "weight_decay": 0.0},
        ]
        super().__init__(groups, weight_decay=weight_decay, fused=True)
        self._step_supports_amp_scaling = False  # so that fp16's scaler skips a bad step itself

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        group = self.param_groups[0]
        alike: dict[torch.Size, list[tuple[Tensor, Tensor]]] = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                state = self.state[weight]
                if not state:  # AdamW loads no state that lacks a step
                    state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
                state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
                ahead = weight.grad.lerp(state["momentum"], _MOMENTUM).flatten(1)
                alike[ahead.shape].append((weight, ahead))
                weight.grad = None  # AdamW then passes it by
        for shape, members in alike.items():
            weights, directions = zip(*members, strict=True)
            rate = group["lr"] * 0.2 * max(shape) ** 0.5
            for weight, update in zip(
                weights, _orthogonalize(torch.stack(directions)), strict=True
            ):
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.reshape(weight.shape), alpha=rate)
        super().step()

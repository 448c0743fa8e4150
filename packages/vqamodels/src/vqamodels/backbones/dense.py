"""A large linear layer with its ReLU.

In float32 on a CPU it is one oneDNN call, which also uses AVX-512 on AMD processors, where torch's
default library does not.
"""

from typing import Any

import torch
from torch import Tensor, nn

_HAS_ONEDNN = (
    torch.backends.mkldnn.is_available()
    and torch.backends.cpu.get_cpu_capability().startswith("AVX")
)


def linear_relu(rows: Tensor, layer: nn.Module) -> Tensor:
    """relu(layer(rows)), for rows (n, d) and an `nn.Linear` with a bias."""
    if not (_HAS_ONEDNN and rows.is_cpu and rows.dtype == torch.float32):
        return torch.relu_(layer(rows))
    output: Tensor = _LinearRelu.apply(rows, layer.weight, layer.bias)
    return output


def _product(
    rows: Tensor, weight: Tensor, bias: Tensor | None = None, then: str = "none"
) -> Tensor:
    output: Tensor = torch.ops.mkldnn._linear_pointwise(rows, weight, bias, then, [], "")
    return output


class _LinearRelu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        output = _product(rows, weight, bias, "relu")
        ctx.save_for_backward(rows, weight, output)
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        rows, weight, output = ctx.saved_tensors
        gradient = torch.ops.aten.threshold_backward(gradient, output, 0)
        if torch.is_grad_enabled():  # for a second derivative, which oneDNN's calls lack
            return gradient @ weight, gradient.T @ rows, gradient.sum(0)
        return _product(gradient, weight.T), _product(gradient.T, rows.T), gradient.sum(0)

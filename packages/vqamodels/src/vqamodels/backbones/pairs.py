"""RelNet's perceptron over all pairs of objects, where nearly all of its time goes.

On a CPU the pairs go through a few questions at a time, so that they stay in the cache from one
layer to the next. In float32 each layer is one oneDNN call with the ReLU fused in; oneDNN also uses
AVX-512 on AMD processors, where torch's default library does not.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

_CHUNK = 2**19  # activations of one layer
_HAS_ONEDNN = (
    torch.backends.mkldnn.is_available()
    and torch.backends.cpu.get_cpu_capability().startswith("AVX")
)


def sum_over_pairs(
    first: Tensor, second: Tensor, mask: Tensor, layers: Iterable[nn.Module]
) -> Tensor:
    """Σᵢⱼ layers(relu(firstᵢ + secondⱼ)) over real objects, with a ReLU after each linear layer.

    `first` and `second` are (B, n, d), `mask` is (B, n), and the result is (B, d).
    """
    batch, n, width = first.shape
    size = max(1, _CHUNK // (n * n * width)) if first.is_cpu else batch
    padded = not (first.is_cpu and mask.all())  # elsewhere, looking would stall the device
    sums = []
    for left, right, real in zip(*(x.split(size) for x in (first, second, mask)), strict=True):
        pairs = (left.unsqueeze(2) + right.unsqueeze(1)).relu_().flatten(0, 2)
        for layer in layers:
            pairs = _linear_relu(pairs, layer)
        pairs = pairs.view(-1, n, n, width)
        if padded:
            pairs = pairs * (real[:, :, None, None] & real[:, None, :, None])
        sums.append(pairs.sum((1, 2)))
    return torch.cat(sums)


def _linear_relu(rows: Tensor, layer: nn.Module) -> Tensor:
    if not (_HAS_ONEDNN and rows.is_cpu and rows.dtype == torch.float32):
        return torch.relu_(layer(rows))
    output: Tensor = _LinearRelu.apply(rows, layer.weight, layer.bias)  # type: ignore[no-untyped-call]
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

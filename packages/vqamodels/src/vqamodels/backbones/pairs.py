"""RelNet's perceptron over all pairs of objects, where nearly all of its time goes.

On a CPU the pairs go through a few questions at a time, so that they stay in the cache from one
layer to the next.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from vqamodels.backbones.dense import linear_relu

_CHUNK = 2**19  # activations of one layer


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
            pairs = linear_relu(pairs, layer)
        pairs = pairs.view(-1, n, n, width)
        if padded:
            pairs = pairs * (real[:, :, None, None] & real[:, None, :, None])
        sums.append(pairs.sum((1, 2)))
    return torch.cat(sums)

"""A ResNet on a CPU, with one oneDNN call for each convolution.

Batch normalisation is folded into the weights, which are packed once. Activations stay
channels-last, and the ReLU and the residual sum happen while a convolution writes its output.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


class _Convolution:
    def __init__(self, layer: Any) -> None:
        conv = fuse_conv_bn_eval(layer.convolution, layer.normalization).requires_grad_(False)
        self.geometry = (conv.padding, conv.stride, conv.dilation, conv.groups)
        self.weight, self.bias = conv.weight, conv.bias
        self.packed: dict[torch.Size, Tensor] = {}

    def _packed(self, x: Tensor) -> Tensor:
        """oneDNN's layout depends on the input's shape, and any other is converted each call."""
        if x.shape not in self.packed:
            self.packed[x.shape] = torch.ops.mkldnn._reorder_convolution_weight(
                self.weight, *self.geometry, x.shape
            )
        return self.packed[x.shape]

    def __call__(self, x: Tensor, activation: str = "relu") -> Tensor:
        y: Tensor = torch.ops.mkldnn._convolution_pointwise(
            x, self._packed(x), self.bias, *self.geometry, activation, [], None
        )
        return y

    def add_into(self, residual: Tensor, x: Tensor) -> Tensor:
        """relu(residual + conv(x)), written over `residual`."""
        y: Tensor = torch.ops.mkldnn._convolution_pointwise_.binary(
            residual, x, self._packed(x), self.bias, *self.geometry, "add", None, "relu", [], None
        )
        return y


class _Block:
    def __init__(self, block: Any) -> None:
        is_identity = isinstance(block.shortcut, nn.Identity)
        self.shortcut = None if is_identity else _Convolution(block.shortcut)
        *self.first, self.last = map(_Convolution, block.layer)

    def __call__(self, x: Tensor) -> Tensor:
        residual = self.shortcut(x, "none") if self.shortcut else x
        for convolution in self.first:
            x = convolution(x)
        return self.last.add_into(residual, x)


class FusedResNet:
    """Wraps a transformers `ResNetModel` of any depth."""

    @staticmethod
    def supports(network: Any) -> bool:
        return bool(network.config.model_type == "resnet" and network.config.hidden_act == "relu")

    def __init__(self, network: Any) -> None:
        self.stem = _Convolution(network.embedder.embedder)
        self.pool = network.embedder.pooler
        self.stages = [[*map(_Block, stage.layers)] for stage in network.encoder.stages]

    def __call__(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """The spatial means of the middle stage (the second of four) and the last."""
        x = self.pool(self.stem(pixels.contiguous(memory_format=torch.channels_last)))
        means = []
        for number, stage in enumerate(self.stages, 1):
            for block in stage:
                x = block(x)
            if number in ((len(self.stages) + 1) // 2, len(self.stages)):
                means.append(x.mean((2, 3)))
        return means[0], means[-1]

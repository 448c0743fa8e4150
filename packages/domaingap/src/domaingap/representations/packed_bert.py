"""BERT's [CLS] vector on a CPU, with the arithmetic of transformers and less of it.

The tokens of all texts form one matrix, so nothing is padded. The last layer computes only the
[CLS] rows. Products run in oneDNN, on weights packed once, with the GELU and the residual sums
fused in; oneDNN also uses AVX-512 on AMD processors, where torch's default library does not.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

_PACKED_FOR_ROWS = 512


class _Linear:
    """Linear layers that read the same input, as one product."""

    def __init__(self, *layers: nn.Linear) -> None:
        weight = torch.cat([layer.weight.detach() for layer in layers])
        self.weight = torch.ops.mkldnn._reorder_linear_weight(weight, _PACKED_FOR_ROWS)
        self.bias = torch.cat([layer.bias.detach() for layer in layers])

    def __call__(self, x: Tensor, activation: str = "none") -> Tensor:
        exact_gelu = "none"
        y: Tensor = torch.ops.mkldnn._linear_pointwise(
            x, self.weight, self.bias, activation, [], exact_gelu
        )
        return y

    def plus(self, x: Tensor, residual: Tensor) -> Tensor:
        y: Tensor = torch.ops.mkldnn._linear_pointwise.binary(
            x, residual, self.weight, self.bias, "add"
        )
        return y


class _Layer:
    def __init__(self, layer: Any, *, cls_only: bool) -> None:
        attention = layer.attention.self
        self.cls_only = cls_only
        self.heads = attention.num_attention_heads
        self.projections = _Linear(attention.query, attention.key, attention.value)
        self.mix = _Linear(layer.attention.output.dense)
        self.mix_norm = layer.attention.output.LayerNorm
        self.widen = _Linear(layer.intermediate.dense)
        self.narrow = _Linear(layer.output.dense)
        self.out_norm = layer.output.LayerNorm

    def __call__(self, x: Tensor, shapes: Sequence[torch.Size]) -> Tensor:
        sizes = [shape.numel() for shape in shapes]
        kept = slice(1 if self.cls_only else None)
        attended = []
        for part, shape in zip(self.projections(x).split(sizes), shapes, strict=True):
            query, key, value = part.view(*shape, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
            heads = scaled_dot_product_attention(query[:, :, kept], key, value)
            attended.append(heads.transpose(1, 2).reshape(-1, x.shape[1]))
        if self.cls_only:
            parts = zip(x.split(sizes), shapes, strict=True)
            x = torch.cat([part[:: shape[1]] for part, shape in parts])
        x = self.mix_norm(self.mix.plus(torch.cat(attended), x))
        y: Tensor = self.out_norm(self.narrow.plus(self.widen(x, "gelu"), x))
        return y


class PackedBert:
    """Wraps a transformers `BertModel`."""

    @staticmethod
    def supports(network: Any) -> bool:
        config = network.config
        return (
            config.model_type == "bert"
            and config.hidden_act == "gelu"
            and not config.is_decoder
            and getattr(config, "position_embedding_type", "absolute") == "absolute"
        )

    def __init__(self, network: Any) -> None:
        layers = network.encoder.layer
        self.embeddings = network.embeddings
        self.layers = [_Layer(layer, cls_only=layer is layers[-1]) for layer in layers]

    def __call__(self, runs: Sequence[Tensor]) -> Tensor:
        """(texts, width) from runs of token ids, each (texts of one length, that length)."""
        x = torch.cat([self.embeddings(input_ids=run).flatten(0, 1) for run in runs])
        for layer in self.layers:
            x = layer(x, [run.shape for run in runs])
        return x

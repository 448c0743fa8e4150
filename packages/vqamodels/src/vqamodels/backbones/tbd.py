"""TbD: Mascharka et al. 2018, "Transparency by Design".

Modules map the image's features and their inputs, all (n, channels, H, W), to an attention of one
channel or to an encoding. Every token of the programs has its own.
"""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, cast

import numpy as np
import torch
import torch.nn.functional as F
from msgspec import Meta
from numpy.typing import NDArray
from torch import Tensor, nn

from vqadata import Sample
from vqamodels.backbones.base import Backbone, Features, Inputs, Rate, Size, as_grid
from vqamodels.backbones.dense import linear_relu
from vqamodels.programs.parser import Parser
from vqamodels.programs.schedule import Group, Schedule
from vqamodels.programs.vocabulary import (
    CLEVR_FUNCTIONS,
    SET,
    SIGNATURES,
    ProgramVocabulary,
    Token,
    functions_of,
)

_POOLED_SIDE = 7  # a 2×2 maximum, on the paper's 14×14 grid
_RELATE_DILATIONS = (1, 2, 4, 8, 1)
_RESTING_ATTENTION = 0.1


def _convolutions(
    inputs: int, width: int, kernel: int, dilations: Sequence[int] = (1, 1)
) -> nn.Sequential:
    layers, centre = nn.Sequential(), kernel // 2
    for dilation in dilations:
        convolution = nn.Conv2d(inputs, width, kernel, padding=centre * dilation, dilation=dilation)
        with torch.no_grad():  # near the identity, so that a long program passes gradients on
            convolution.weight.mul_(0.5)[:, :, centre, centre] += torch.eye(width, inputs)
        layers.append(convolution).append(nn.ReLU(inplace=True))
        inputs = width
    return layers


class Query(nn.Module):
    """Encodes what is attended to, for `query_*`, `count` and `exist`."""

    def __init__(self, width: int, kernel: int, dilations: Sequence[int] = (1, 1)) -> None:
        super().__init__()
        self.layers = _convolutions(width, width, kernel, dilations)

    def forward(self, features: Tensor, attention: Tensor) -> Tensor:
        output: Tensor = self.layers(features * attention)
        return output


class Attend(Query):
    """Moves the attention, for `filter_*` and, with dilations that span the image, `relate`."""

    def __init__(self, width: int, kernel: int, dilations: Sequence[int] = (1, 1)) -> None:
        super().__init__(width, kernel, dilations)
        self.layers.append(nn.Conv2d(width, 1, 1)).append(nn.Sigmoid())


def _attend_each(modules: Sequence[Attend], chosen: Tensor, masked: Tensor) -> Tensor:
    """Runs `modules[chosen[i]]`, of kernel 1, on map i of (n, H, W, channels), all at once."""
    values = masked.flatten(1, 2)
    for layers in zip(*(module.layers for module in modules), strict=True):
        if isinstance(layers[0], nn.Conv2d):
            weights = torch.stack([layer.weight for layer in layers]).index_select(0, chosen)
            biases = torch.stack([layer.bias for layer in layers]).index_select(0, chosen)
            values = biases.unsqueeze(1).baddbmm(values, weights.flatten(2).mT)
        else:
            values = layers[0](values)
    return values.view(*masked.shape[:3], 1)


class Same(nn.Module):
    """Attends to what resembles the cell where the attention peaks."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.score = nn.Conv2d(width + 1, 1, 1)

    def forward(self, features: Tensor, attention: Tensor) -> Tensor:
        peak = features.flatten(2).take_along_dim(attention.flatten(2).argmax(2, keepdim=True), 2)
        return torch.sigmoid(self.score(torch.cat([features * peak.unsqueeze(3), attention], 1)))


class Compare(nn.Module):
    """Makes one encoding of two, or of one for `not`."""

    def __init__(self, width: int, kernel: int, arity: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(arity * width, width, 1),
            nn.ReLU(inplace=True),
            *_convolutions(width, width, kernel),
        )

    def forward(self, features: Tensor, *encodings: Tensor) -> Tensor:
        output: Tensor = self.layers(torch.cat(encodings, 1))
        return output


class Logic(nn.Module):
    """`scene` is all ones, `intersect` a minimum and `union` a maximum."""

    def __init__(self, function: str) -> None:
        super().__init__()
        self.combine = torch.minimum if function == "intersect" else torch.maximum

    def forward(self, features: Tensor, *attentions: Tensor) -> Tensor:
        return self.combine(*attentions) if attentions else torch.ones_like(features[:, :1])


def _module(token: Token, width: int, kernel: int) -> nn.Module:
    if token.function in ("scene", "intersect", "union"):
        return Logic(token.function)
    if token.function.startswith("same_"):
        return Same(width)
    if token.function == "relate":
        return Attend(width, 3, _RELATE_DILATIONS)
    if token.signature.output == SET:
        return Attend(width, kernel)
    if token.signature.inputs == (SET,):
        return Query(width, kernel)
    return Compare(width, kernel, len(token.signature.inputs))


def _coarse_maxima(maps: Tensor) -> Tensor:
    if maps.shape[2] % _POOLED_SIDE:
        return F.adaptive_max_pool2d(maps, _POOLED_SIDE)
    return F.max_pool2d(maps, maps.shape[2] // _POOLED_SIDE)  # the same, and faster


def density(attention: Tensor) -> Tensor:
    """The cross-entropy of a low resting level and the attention, summed for each question.

    The paper takes the plain sum, under which a module that has saturated at 0 or 1 stays there.
    """
    values = attention[attention > 0].float()
    on, off = (values + 1e-7).log(), (1 - values + 1e-7).log()
    return -off.lerp(on, _RESTING_ATTENTION).sum() / len(attention)


class Tbd(Backbone):
    """A network of small modules, put together for each question as its program says.

    `kernel` is the size of every convolution but those of `relate`. The classifier's `pooling` is
    the paper's "grid" of maxima, or "global": half of its channels summed over the image, which can
    count, and half at their maximum. `sparsity` weighs the loss that keeps the attention low.
    """

    shares_images = True

    def __init__(
        self,
        *,
        num_answers: int,
        vocab_size: int,
        feature_dim: int,
        width: Size = 128,
        kernel: Literal[1, 3] = 3,
        projection: Size = 512,
        pooling: Literal["grid", "global"] = "grid",
        hidden: Size = 1024,
        sparsity: Annotated[float, Meta(ge=0)] = 3.2e-5,  # 2.5e-7 on the sum over a batch of 128
        parser_width: Size = 256,
        word_dim: Size = 300,
        word_dropout: Rate = 0.1,
        functions: Sequence[str] = CLEVR_FUNCTIONS,
    ) -> None:
        super().__init__()
        self.fused_dim, self.question_dim = hidden, parser_width
        self.pooling, self.sparsity = pooling, sparsity
        self._apart = ["relate"] if kernel == 1 else list(SIGNATURES)
        self.vocabulary = vocabulary = ProgramVocabulary(functions)
        self.parser = Parser(vocabulary, vocab_size, word_dim, parser_width, word_dropout)
        self.stem = _convolutions(feature_dim, width, kernel)
        self.functions = nn.ModuleList(_module(token, width, kernel) for token in vocabulary.tokens)
        self.projection = nn.Conv2d(width, projection, 1)
        cells = _POOLED_SIDE**2 if pooling == "grid" else 1
        self.hidden = nn.Linear(cells * projection, hidden)
        self.classifier = nn.Linear(hidden, num_answers)
        self.to(memory_format=torch.channels_last)

    @classmethod
    def data_options(cls, samples: Sequence[Sample], answers: Sequence[str]) -> dict[str, Any]:
        return {"functions": functions_of(samples)}

    def encode_programs(self, samples: Sequence[Sample]) -> NDArray[np.int32]:
        return self.vocabulary.encode(samples)

    def forward_visual(self, inputs: Inputs) -> Tensor:
        grid: Tensor = self.stem(as_grid(inputs))
        return grid.flatten(2).mT

    def forward_features(self, inputs: Inputs) -> Features:
        parsed = self.parser(inputs.tokens, inputs.token_mask, inputs.programs)
        grid = self.stem(as_grid(inputs))
        schedule = Schedule(self.vocabulary, parsed.programs, inputs.images, self._apart)
        encodings, attention = self._run(schedule, grid)
        losses = parsed.losses | {"sparsity": self.sparsity * density(attention)}
        visual = grid.flatten(2).mT
        return Features(self.fuse(encodings), parsed.question, visual, attention, losses=losses)

    def fuse(self, encodings: Tensor) -> Tensor:
        """The classifier's hidden layer, from each program's last encoding (B, width, H, W)."""
        if self.pooling == "grid":  # in parts, whose wide projections stay in the cache
            parts = [_coarse_maxima(self.projection(part)) for part in encodings.split(16)]
            pooled = torch.cat(parts).relu_().permute(0, 2, 3, 1).flatten(1)
        else:
            sums, peaks = self.projection(encodings).flatten(2).mT.relu().chunk(2, 2)
            pooled = torch.cat([sums.sum(1) / encodings.shape[2], peaks.max(1).values], 1)
        return linear_relu(pooled, self.hidden)

    def forward_head(self, fused: Tensor) -> Tensor:
        logits: Tensor = self.classifier(fused)
        return logits

    def _run(self, schedule: Schedule, grid: Tensor) -> tuple[Tensor, Tensor]:
        """The last encodings, and the attention (B, steps, R) of each step, padded with 0.

        `scene` counts as a step only where there is no other.
        """
        # Maps are kept as (H, W, channels), so that their stacks are channels-last.
        images = grid.permute(0, 2, 3, 1).unbind()

        def apply(group: Group, inputs: list[Tensor]) -> Tensor:
            features = torch.stack([images[image] for image in group.images])
            if len(distinct := sorted(set(group.tokens))) > 1:
                modules = [cast(Attend, self.functions[token]) for token in distinct]
                chosen = torch.tensor(list(map(distinct.index, group.tokens)), device=grid.device)
                return _attend_each(modules, chosen, features * inputs[0])
            maps = (each.permute(0, 3, 1, 2) for each in (features, *inputs))
            output: Tensor = self.functions[group.tokens[0]](*maps)
            return output.permute(0, 2, 3, 1)

        results = schedule.run(apply)
        encodings = results.of([trace[-1] for trace in schedule.traces]).permute(0, 3, 1, 2)
        attends = [
            token.fits(SET) and token.function != "scene" for token in self.vocabulary.tokens
        ]
        shown = [attends[step.token] for step in schedule.steps]
        rows = [
            [place for place in trace if shown[place]] or trace[:1] for trace in schedule.traces
        ]
        maps = results.of([place for row in rows for place in row]).flatten(1)
        lengths = torch.tensor(list(map(len, rows)))
        used = torch.arange(int(lengths.max())) < lengths.unsqueeze(1)
        return encodings, maps.new_zeros(*used.shape, maps.shape[1]).index_put((used,), maps)

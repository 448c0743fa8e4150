"""Trained layers in front of a backbone, which make the regions that it sees."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from vqamodels.backbones.base import Backbone, Features, Inputs, grid_boxes
from vqamodels.config import Stem


class PixelStem(nn.Sequential):
    """3×3 convolutions with BatchNorm and ReLU, from a picture's rows to a grid of cells."""

    def __init__(self, stem: Stem) -> None:
        layers: list[nn.Module] = []
        for sizes, stride in zip(pairwise([3, *stem.channels]), stem.strides, strict=True):
            convolution = nn.Conv2d(*sizes, 3, stride, padding=1, bias=False)
            layers += [convolution, nn.BatchNorm2d(sizes[1]), nn.ReLU(inplace=True)]
        super().__init__(*layers)
        self.to(memory_format=torch.channels_last)

    def perceive(self, inputs: Inputs) -> Inputs:
        grid: Tensor = self(inputs.regions.unflatten(2, (-1, 3)).permute(0, 3, 1, 2))
        cells = grid.flatten(2).mT
        boxes = grid_boxes(grid.shape[2], grid.device).expand(len(cells), -1, -1)
        mask = inputs.region_mask.new_ones(cells.shape[:2])
        return inputs._replace(regions=cells, boxes=boxes, region_mask=mask)


class Adapter(nn.Sequential):
    """A residual block on stored features, which starts as the identity."""

    def __init__(self, dim: int) -> None:
        hidden = max(dim // 4, min(dim, 64))
        last = nn.Linear(hidden, dim, bias=False)
        nn.init.zeros_(last.weight)
        super().__init__(nn.Linear(dim, hidden), nn.ReLU(), last)

    def perceive(self, inputs: Inputs) -> Inputs:
        change = self(inputs.regions) * inputs.region_mask.unsqueeze(2)
        return inputs._replace(regions=inputs.regions + change)


class Perceiving(Backbone):
    """Any backbone behind a `PixelStem` or an `Adapter`, whose output is then `Features.visual`."""

    def __init__(self, front: PixelStem | Adapter, model: Backbone) -> None:
        super().__init__()
        self.front, self.model = front, model
        self.fused_dim, self.question_dim = model.fused_dim, model.question_dim
        self.takes_heads, self.shares_images = model.takes_heads, model.shares_images
        self.encode_programs = model.encode_programs  # type: ignore[method-assign]

    def forward_visual(self, inputs: Inputs) -> Tensor:
        return self.front.perceive(inputs).regions

    def forward_features(self, inputs: Inputs) -> Features:
        seen = self.front.perceive(inputs)
        features = self.model.forward_features(
            seen if self.model.shares_images else seen.by_question()
        )
        boxes = seen.boxes if seen.images is None else seen.boxes[seen.images]
        if isinstance(self.front, PixelStem):  # a padded stride centres a cell on its first pixel
            boxes = (boxes + 0.5 / inputs.regions.shape[1] - 0.5 * boxes.shape[1] ** -0.5).relu()
        return features._replace(visual=seen.regions, boxes=boxes)

    def forward_head(self, fused: Tensor) -> Tensor:
        return self.model.forward_head(fused)

    def word_embeddings(self) -> nn.Embedding:
        return self.model.word_embeddings()

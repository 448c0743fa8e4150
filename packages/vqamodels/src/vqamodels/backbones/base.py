"""The contract between a backbone and everything that attaches to it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
from msgspec import Meta
from numpy.typing import NDArray
from torch import Tensor, nn

from vqadata import Sample

# For options: `create_model` checks them against their annotations.
Size = Annotated[int, Meta(ge=1)]
Rate = Annotated[float, Meta(ge=0, lt=1)]


class Inputs(NamedTuple):
    """A batch of questions and images, padded at the end. Masks are true at real entries."""

    tokens: Tensor  # (B, T)
    token_mask: Tensor  # (B, T)
    regions: Tensor  # (B, R, feature_dim)
    boxes: Tensor  # (B, R, 4): x1, y1, x2, y2 in [0, 1]
    region_mask: Tensor  # (B, R)
    programs: Tensor | None = None  # (B, L) from `Backbone.encode_programs`; only in training
    images: Tensor | None = None  # (B,) each question's row of regions, where images are shared

    def by_question(self) -> Inputs:
        """With one row of regions for each question."""
        if self.images is None:
            return self
        return self._replace(
            regions=self.regions.index_select(0, self.images),
            boxes=self.boxes.index_select(0, self.images),
            region_mask=self.region_mask.index_select(0, self.images),
            images=None,
        )


def grid_boxes(side: int, device: torch.device | None = None) -> Tensor:
    """The boxes (side², 4) of a square grid's cells, row by row."""
    y, x = torch.meshgrid(*[torch.arange(side, device=device)] * 2, indexing="ij")
    return torch.stack([x, y, x + 1, y + 1], dim=2).flatten(0, 1) / side


def as_grid(inputs: Inputs) -> Tensor:
    """The regions as a channels-last feature map (B, d, side, side)."""
    boxes, side = inputs.boxes, math.isqrt(inputs.boxes.shape[1])
    if side**2 != boxes.shape[1] or not boxes.allclose(grid_boxes(side, boxes.device), atol=1e-4):
        raise ValueError(
            "this model convolves a square grid of cells, and these regions are not one; "
            "extract pixels, or features with a vision model that is not a detector"
        )
    grid: Tensor = inputs.regions.unflatten(1, (side, side))
    return grid.permute(0, 3, 1, 2)


class Features(NamedTuple):
    """A backbone's representations of a batch."""

    fused: Tensor  # (B, fused_dim): what the answer is read from
    question: Tensor  # (B, question_dim): has not seen the image
    # (B, R, d): has not seen the question; None if the model is blind. It has a row for each row
    # of `Inputs.regions`.
    visual: Tensor | None
    attention: Tensor | None = None  # (B, steps, R)
    boxes: Tensor | None = None  # (B, R, 4): what the attention is over, if not the inputs' boxes
    losses: Mapping[str, Tensor] = {}  # the model's own, which training adds to the objective
    target: Features | None = None  # the unlabelled samples', when training has a `Target`


class Backbone(nn.Module, ABC):
    """A VQA model, split where heads and further losses attach.

    A subclass is built with the keywords `num_answers`, `vocab_size` and `feature_dim`, and with
    its own options, which a config sets under `[model.options]`.
    """

    fused_dim: int
    question_dim: int
    takes_heads = True  # false where `fused` is already the answer's logits
    # If true, the model may be given each image once, with `Inputs.images`; so is `visual` then.
    shares_images = False

    @abstractmethod
    def forward_features(self, inputs: Inputs) -> Features: ...

    @abstractmethod
    def forward_head(self, fused: Tensor) -> Tensor:
        """Answer logits (B, num_answers)."""

    def forward(self, inputs: Inputs) -> Tensor:
        return self.forward_head(self.forward_features(inputs).fused)

    def forward_visual(self, inputs: Inputs) -> Tensor | None:
        """`Features.visual` alone."""
        return self.forward_features(inputs).visual

    @classmethod
    def data_options(cls, samples: Sequence[Sample], answers: Sequence[str]) -> dict[str, Any]:
        """Options that follow from the training samples and the answers, in the logits' order."""
        return {}

    def encode_programs(self, samples: Sequence[Sample]) -> NDArray[np.int32] | None:
        """The samples' programs (N, L), padded with -1, if the model learns from programs."""
        return None

    def word_embeddings(self) -> nn.Embedding:
        """The table that reads `tokens`: by default the first one. CSS and GloVe need it."""
        for module in self.modules():
            if isinstance(module, nn.Embedding):
                return module
        raise ValueError(f"{type(self).__name__} has no word embeddings")

    @classmethod
    def pretrained_options(cls, source: str) -> dict[str, Any]:
        """The options that give this model the shape of the weights at `source`."""
        raise ValueError(f"{cls.__name__} has no pretrained weights")

    def load_pretrained(self, source: str) -> None:
        """Copies in the weights of a hub name or a folder."""
        raise NotImplementedError

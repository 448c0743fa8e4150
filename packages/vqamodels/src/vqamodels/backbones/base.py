"""The contract between a backbone and everything that attaches to it."""

from abc import ABC, abstractmethod
from typing import Annotated, Any, NamedTuple

from msgspec import Meta
from torch import Tensor, nn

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


class Features(NamedTuple):
    """A backbone's representations of a batch."""

    fused: Tensor  # (B, fused_dim): what the answer is read from
    question: Tensor  # (B, question_dim): has not seen the image
    visual: Tensor | None  # (B, R, d): has not seen the question; None if the model is blind


class Backbone(nn.Module, ABC):
    """A VQA model, split where heads and further losses attach.

    A subclass is built with the keywords `num_answers`, `vocab_size` and `feature_dim`, and with
    its own options, which a config sets under `[model.options]`.
    """

    fused_dim: int
    question_dim: int

    @abstractmethod
    def forward_features(self, inputs: Inputs) -> Features: ...

    @abstractmethod
    def forward_head(self, fused: Tensor) -> Tensor:
        """Answer logits (B, num_answers)."""

    def forward(self, inputs: Inputs) -> Tensor:
        return self.forward_head(self.forward_features(inputs).fused)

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

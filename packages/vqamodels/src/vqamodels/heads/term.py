"""What a loss term sees."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from torch import Tensor, nn

from vqamodels.backbones.base import Features, Inputs


class Batch(NamedTuple):
    """One process's share of a training step."""

    inputs: Inputs
    scores: Tensor  # (B, A) soft targets
    types: Tensor  # (B,) yes/no, number, other or colour
    question_types: Tensor  # (B,) the question's prefix, numbered
    pairs: Tensor  # (P, 2) rows of an original and its mutant
    progress: float  # the share of training that is done
    target: Inputs | None = None  # unlabelled samples, when training has a `Target`


class Term(nn.Module, ABC):
    """A part of the objective. Its parameters are trained and saved with the model's."""

    @abstractmethod
    def forward(self, batch: Batch, features: Features, logits: Tensor) -> dict[str, Tensor]:
        """Scalar losses by name. One named "answer" replaces the plain answer loss."""

"""Unlabelled samples of another domain, which share the training samples' forward pass."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from vqadata import Sample
from vqadata.files import PathLike
from vqamodels.backbones.base import Backbone, Features, Inputs
from vqamodels.encoding import EncodedSamples, HostInputs
from vqamodels.text import PADDING


class Target(NamedTuple):
    """Samples whose representations the terms find in `Features.target`.

    Only their questions and images are read. Without `questions`, a model that learns from pixels
    is given the images alone. A run resumes only with the `identity` that it began with.
    `features` are their stores, if not the config's.
    """

    samples: Sequence[Sample]
    questions: bool = True
    identity: str = ""
    features: Sequence[PathLike] = ()


class TargetSet:
    def __init__(self, target: Target, inputs: EncodedSamples) -> None:
        self.inputs = inputs
        self._questions, self._identity = target.questions, target.identity

    def read(self, rows: NDArray[np.int64]) -> HostInputs:
        batch = self.inputs.read(rows)
        if self._questions or batch.images is None:
            return batch
        return batch._replace(tokens=batch.tokens[:0], images=batch.images[:0])

    def digest(self) -> str:
        digest = hashlib.sha256(self.inputs.store.keys[self.inputs.images].tobytes())
        digest.update(self.inputs.tokens.tobytes() + f"{self._questions}{self._identity}".encode())
        return digest.hexdigest()


def join(source: Inputs, target: Inputs) -> Inputs:
    """One batch, with the source's rows first."""
    joined = Inputs(*(_concatenate(a, b) for a, b in zip(source[:5], target[:5], strict=True)))
    if source.programs is not None:
        unknown = (0, 0, 0, len(target.tokens))
        joined = joined._replace(programs=F.pad(source.programs, unknown, value=PADDING))
    if source.images is not None and target.images is not None:
        images = torch.cat([source.images, target.images + len(source.regions)])
        joined = joined._replace(images=images)
    return joined


def forward_together(backbone: Backbone, source: Inputs, target: Inputs) -> Features:
    """The source's features, with the target's inside. BatchNorm sees both domains at once."""
    both = backbone.forward_features(join(source, target))
    halves = [
        both._replace(
            fused=both.fused[questions],
            question=both.question[questions],
            visual=None if both.visual is None else both.visual[images],
            attention=None,
            boxes=None,
        )
        for questions, images in (
            (slice(len(source.tokens)), slice(len(source.regions))),
            (slice(len(source.tokens), None), slice(len(source.regions), None)),
        )
    ]
    return halves[0]._replace(target=halves[1])


def _concatenate(first: Tensor | None, second: Tensor | None) -> Tensor:
    """Along the rows, with the second axis padded to the longer of the two."""
    assert first is not None and second is not None
    longest = max(first.shape[1], second.shape[1])
    return torch.cat(
        [
            F.pad(part, (0, 0) * (part.ndim - 2) + (0, missing))
            if (missing := longest - part.shape[1])
            else part
            for part in (first, second)
        ]
    )

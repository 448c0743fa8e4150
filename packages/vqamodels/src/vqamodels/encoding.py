"""Samples as arrays, and arrays as a backbone's inputs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer

from vqadata import Sample
from vqamodels.backbones.base import Inputs
from vqamodels.features.store import FeatureStore, Regions
from vqamodels.text import PADDING, encode_questions


class HostInputs(NamedTuple):
    """A batch as it is read. Features stay in float16 until they are on the device."""

    tokens: NDArray[np.int32]
    regions: Regions

    def to(self, device: torch.device) -> Inputs:
        mask = self.tokens != PADDING
        longest = mask.sum(1).max()
        tokens, token_mask, features, boxes, region_mask = (
            torch.from_numpy(array).to(device, non_blocking=True)
            for array in (self.tokens[:, :longest].clip(0), mask[:, :longest], *self.regions)
        )
        return Inputs(tokens.long(), token_mask, features.float(), boxes, region_mask)


class EncodedSamples:
    """Questions as tokens, and images as positions in a store. It holds no answers or types."""

    def __init__(
        self, samples: Sequence[Sample], tokenizer: Tokenizer, store: FeatureStore
    ) -> None:
        self.tokens = encode_questions(tokenizer, [sample.question for sample in samples])
        self.images = store.locate(samples)
        self.store = store

    def read(self, rows: NDArray[np.int64]) -> HostInputs:
        return HostInputs(self.tokens[rows], self.store.read(self.images[rows]))

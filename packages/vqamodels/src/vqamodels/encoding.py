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
    programs: NDArray[np.int32] | None = None
    images: NDArray[np.int64] | None = None

    def to(self, device: torch.device) -> Inputs:
        def moved(array: NDArray[np.generic]) -> torch.Tensor:
            return torch.from_numpy(array).to(device, non_blocking=True)

        mask = self.tokens != PADDING
        longest = mask.sum(1).max(initial=0)
        return Inputs(
            moved(self.tokens[:, :longest].clip(0)).long(),
            moved(mask[:, :longest]),
            moved(self.regions.features).float(),
            moved(self.regions.boxes),
            moved(self.regions.mask),
            None if self.programs is None else moved(self.programs).long(),
            None if self.images is None else moved(self.images),
        )


class EncodedSamples:
    """Questions as tokens, and images as positions in a store. It holds no answers or types.

    If `shared`, and always for pixels, a batch holds each of its images once.
    """

    def __init__(
        self,
        samples: Sequence[Sample],
        tokenizer: Tokenizer,
        store: FeatureStore,
        shared: bool = False,
    ) -> None:
        self._shared = shared or store.extractor.kind == "pixels"
        self.tokens = encode_questions(tokenizer, [sample.question for sample in samples])
        self.images = store.locate(samples)
        self.store = store

    def read(self, rows: NDArray[np.int64]) -> HostInputs:
        positions, images = self.images[rows], None
        if self._shared:
            positions, images = np.unique(positions, return_inverse=True)
        return HostInputs(self.tokens[rows], self.store.read(positions), images=images)

"""What a checkpoint makes of the two domains, measured without any answer."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray

import domaingap
from vqa_adapt.vqa.settings import SIDES, Side
from vqa_adapt.vqa.sides import side_of
from vqadata import Sample
from vqamodels import FeatureStore, Inputs, TrainedModel
from vqamodels.encoding import EncodedSamples

IMAGES = 1000
_BATCH_SIZE = 128
_SIGNIFICANT = 0.01

Vectors = NDArray[np.float32]


class Gap(msgspec.Struct, frozen=True):
    """Squared MMD between the domains on one side of a model, and its permutation test."""

    mmd2: float
    p_value: float

    @property
    def significant(self) -> bool:
        return self.p_value < _SIGNIFICANT and self.mmd2 > 0


class View(NamedTuple):
    """One side's vectors (n, d) in each domain; an image's is the mean over its regions."""

    source: Vectors
    target: Vectors

    def standardized(self) -> "View":
        """With channels of one scale, so that gaps compare between sides and checkpoints."""
        scale = np.concatenate(self).std(0)
        scale = np.maximum(scale, 0.1 * scale.mean() or 1)  # a nearly dead channel stays small
        return View(self.source / scale, self.target / scale)

    def gap(self) -> Gap:
        result = domaingap.two_sample_test(*self.standardized())
        return Gap(result.mmd2, result.p_value)


class Probe:
    """One question for each of up to 1,000 images a domain, so that rows are independent."""

    def __init__(
        self, source: Sequence[Sample], target: Sequence[Sample], store: FeatureStore
    ) -> None:
        self._domains, self._store = [_draw(source, "source"), _draw(target, "target")], store

    def batches(self, model: TrainedModel, domain: int = 0) -> Iterator[Inputs]:
        samples = self._domains[domain]
        encoded = EncodedSamples(samples, model.tokenizer, self._store)
        device = next(model.backbone.parameters()).device
        for rows in np.array_split(np.arange(len(samples)), -(-len(samples) // _BATCH_SIZE)):
            yield encoded.read(rows).to(device)

    def views(self, checkpoint: Path) -> dict[Side, View]:
        model = TrainedModel(checkpoint, trust_code=True)  # the config has named this code
        source, target = (self._vectors(model, domain) for domain in (0, 1))
        return {side: View(source[side], target[side]) for side in source}

    @torch.no_grad()
    def _vectors(self, model: TrainedModel, domain: int) -> dict[Side, Vectors]:
        parts: dict[Side, list[torch.Tensor]] = {}
        for inputs in self.batches(model, domain):
            features = model.backbone.forward_features(inputs)
            for side in SIDES if features.visual is not None else SIDES[1:]:
                values, mask = side_of(side, features, inputs)
                if mask is not None:
                    values = (values * mask.unsqueeze(2)).sum(1) / mask.sum(1, keepdim=True)
                parts.setdefault(side, []).append(values.mean(1) if values.ndim == 3 else values)
        return {side: torch.cat(part).float().cpu().numpy() for side, part in parts.items()}


def _draw(samples: Sequence[Sample], name: str) -> list[Sample]:
    order = np.random.default_rng(0).permutation(len(samples))
    by_image = {(samples[row].image_id, samples[row].image): samples[row] for row in order}
    if len(by_image) < 4:
        raise ValueError(f"the {name} has {len(by_image)} images; a gap needs at least four")
    return list(by_image.values())[:IMAGES]

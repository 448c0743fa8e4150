"""What a checkpoint makes of the two domains, measured without any answer of the target's."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray

import domaingap
import vqadata
from vqa_adapt.vqa.settings import SIDES, Side
from vqa_adapt.vqa.sides import lacks_adapter, side_of
from vqadata import Sample
from vqamodels import Config, FeatureStore, Inputs, Target, TrainedModel
from vqamodels.backbones.perception import Adapter, Perceiving
from vqamodels.checkpoint import load_checkpoint
from vqamodels.devices import default_device
from vqamodels.encoding import EncodedSamples
from vqamodels.training.splits import load_splits

IMAGES = 1000
_BATCH_SIZE = 128
_SIGNIFICANT = 0.01
_LARGEST = 1e15  # whose square float32 can still sum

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

    def standardized(self) -> View:
        """With channels of one scale, so that gaps compare between sides and checkpoints."""
        # Features that have blown up are still drawn and reported.
        source, target = (np.nan_to_num(part).clip(-_LARGEST, _LARGEST) for part in self)
        scale = np.concatenate([source, target]).std(0)
        scale = np.maximum(scale, 0.1 * scale.mean() or 1)  # a nearly dead channel stays small
        return View(source / scale, target / scale)

    def gap(self) -> Gap:
        result = domaingap.two_sample_test(*self.standardized())
        return Gap(result.mmd2, result.p_value)


class Measurement(NamedTuple):
    """A checkpoint's sides, and its accuracy in percent on the source's validation samples."""

    views: dict[Side, View]
    gaps: dict[Side, Gap]
    accuracy: float


class Probe:
    """One question for each of up to 1,000 images a domain, so that rows are independent.

    Data that a run could not use is refused here, before any training.
    """

    def __init__(self, config: Config, target: Target) -> None:
        self._model = config.model
        train, self._val = load_splits(config.data)
        originals = [sample for sample in train if sample.parent_id is None]
        self._domains = [_draw(originals, "source"), _draw(target.samples, "target")]
        store = FeatureStore(*config.data.features)
        self._stores = [store, store.beside(target.features)]
        # In one store, an id that both domains use would give the target the source's image.
        ids = set() if target.features else {sample.image_id for sample in target.samples}
        self._stores[1].locate([*target.samples, *(s for s in originals if s.image_id in ids)])

    def open(self, checkpoint: Path) -> TrainedModel:
        """The model, behind the identity adapter that adapting its image side would give it."""
        saved = load_checkpoint(checkpoint)[0]
        if saved.model != self._model.name:
            raise ValueError(f"{checkpoint} holds the model {saved.model!r}, not the config's")
        saved.extractor.require_same(self._stores[0].extractor, checkpoint, "the feature store")
        model = TrainedModel(checkpoint, trust_code=True)  # the config has named this code
        if lacks_adapter(self._model, saved):
            adapter = Adapter(saved.feature_dim).to(default_device())
            model.backbone = Perceiving(adapter, model.backbone).eval()
        return model

    def batches(self, model: TrainedModel, domain: int = 0) -> Iterator[Inputs]:
        samples = self._domains[domain]
        encoded = EncodedSamples(samples, model.tokenizer, self._stores[domain])
        for rows in np.array_split(np.arange(len(samples)), -(-len(samples) // _BATCH_SIZE)):
            yield encoded.read(rows).to(default_device())

    def measure(self, checkpoint: Path) -> Measurement:
        """The accuracy that a checkpoint records may be on other data, or of another step."""
        model = self.open(checkpoint)
        source, target = (self._vectors(model, domain) for domain in (0, 1))
        views = {side: View(source[side], target[side]) for side in source}
        encoded = EncodedSamples(self._val, model.tokenizer, self._stores[0])
        chosen = model.answer_stored(encoded, np.arange(len(self._val)))
        answers = {sample.question_id: a for sample, a in zip(self._val, chosen, strict=True)}
        gaps = {side: view.gap() for side, view in views.items()}
        return Measurement(views, gaps, vqadata.score(self._val, answers).overall)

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
    order = np.random.default_rng(0).permutation(len(samples)).tolist()
    by_image = {(samples[row].image_id, samples[row].image): samples[row] for row in order}
    if len(by_image) < 4:
        raise ValueError(f"the {name} has {len(by_image)} images; a gap needs at least four")
    return list(by_image.values())[:IMAGES]

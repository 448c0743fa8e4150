"""Answering with one of our checkpoints."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from tokenizers import Tokenizer

from vqadata.files import PathLike, refuse_overwrite
from vqamodels.backbones.base import Backbone, Features
from vqamodels.checkpoint import checkpoint_file, load_checkpoint, load_weights, section
from vqamodels.devices import default_device
from vqamodels.encoding import EncodedSamples, HostInputs
from vqamodels.features.extractors import Extractor, create_extractor, open_image
from vqamodels.features.store import Regions, storable
from vqamodels.heads.mutant import TypeExposure
from vqamodels.plugins import require_trust
from vqamodels.prediction.attention import Attention
from vqamodels.text import encode_questions

_BATCH_SIZE = 256


@torch.no_grad()
def _classify(
    backbone: Backbone, exposure: TypeExposure | None, batch: HostInputs
) -> tuple[list[int], Features]:
    features = backbone.forward_features(batch.to(next(backbone.parameters()).device))
    logits = backbone.forward_head(features.fused)
    if exposure is not None:
        logits = exposure(features.fused, logits)[0]
    return logits.argmax(1).tolist(), features


def choose_answers(
    backbone: Backbone,
    exposure: TypeExposure | None,
    samples: EncodedSamples,
    rows: NDArray[np.int64],
) -> list[int]:
    """The best class of each row, under the mask of its predicted type."""
    classes: list[int] = []
    for start in range(0, len(rows), _BATCH_SIZE):
        batch = samples.read(rows[start : start + _BATCH_SIZE])
        classes += _classify(backbone, exposure, batch)[0]
    return classes


class TrainedModel:
    """A checkpoint, or a run's folder, loaded for answering: `model(image, question)`.

    Args:
        extractor: for raw images, if the checkpoint cannot rebuild its own. It must be the same.
        trust_code: allows importing a backbone or an extractor that the checkpoint names.
    """

    def __init__(
        self, path: PathLike, *, extractor: Extractor | None = None, trust_code: bool = False
    ) -> None:
        self.path = checkpoint_file(path)
        self.description, tensors = load_checkpoint(self.path)
        self._extractor, self._trust_code = extractor, trust_code
        require_trust(self.description.model, trust_code)
        self.tokenizer = Tokenizer.from_str(self.description.tokenizer)
        self.labels = self.description.vocabulary.labels
        self.backbone = self.description.create_model()
        load_weights(self.backbone, section(tensors, "backbone."), self.path)
        self.backbone.to(default_device()).eval()
        self.exposure = None
        if weights := section(tensors, "mutant.exposure."):
            self.exposure = TypeExposure(self.backbone.fused_dim, weights["masks"])
            self.exposure.load_state_dict(weights)
            self.exposure.to(default_device())

    @cached_property
    def extractor(self) -> Extractor:
        """The extractor that the model was trained with."""
        info, extractor = self.description.extractor, self._extractor
        if extractor is None:
            if not info.source:
                raise ValueError(
                    f"the checkpoint was trained on {info.identity!r} features, which it cannot "
                    "make itself; give a feature store, or that extractor"
                )
            require_trust(info.source, self._trust_code)
            name = info.identity if info.kind == "custom" else None
            extractor = create_extractor(
                info.source, regions=info.regions, stage=info.stage, name=name
            )
        info.require_same(extractor.info, self.path, "the extractor")
        return extractor

    def __call__(self, image: Image.Image | PathLike, question: str) -> str:
        return self.answer_all(image, [question])[0]

    def answer_all(self, image: Image.Image | PathLike, questions: Sequence[str]) -> list[str]:
        """Answers to several questions about one image, whose features are extracted once."""
        classes, _ = _classify(self.backbone, self.exposure, self._batch(_rgb(image), questions))
        return [self.labels[answer] for answer in classes]

    def attend(self, image: Image.Image | PathLike, question: str) -> Attention:
        """The answer, and where the model looked. UpDn, MAC and TbD can tell."""
        picture = _rgb(image)
        batch = self._batch(picture, [_worded(question)])
        (answer,), features = _classify(self.backbone, self.exposure, batch)
        if features.attention is None:
            raise ValueError(
                f"{self.description.model} has no attention to draw; updn, mac and tbd have"
            )
        weights = features.attention[0].float().cpu().numpy()
        boxes = batch.regions.boxes if features.boxes is None else features.boxes.cpu().numpy()
        return Attention(self.labels[answer], picture, weights, boxes[0])

    def _batch(self, picture: Image.Image, questions: Sequence[str]) -> HostInputs:
        regions = storable(*self.extractor([picture])[0])
        tokens, rows = (
            encode_questions(self.tokenizer, questions),
            np.zeros(len(questions), np.int64),
        )
        if self.backbone.shares_images:
            return HostInputs(tokens, regions, images=rows)
        return HostInputs(
            tokens, Regions(regions.features[rows], regions.boxes[rows], regions.mask[rows])
        )

    def answer_stored(self, samples: EncodedSamples, rows: NDArray[np.int64]) -> list[str]:
        """Answers to samples whose features are in a store."""
        return [self.labels[i] for i in choose_answers(self.backbone, self.exposure, samples, rows)]


def ask(
    checkpoint: PathLike,
    image: Image.Image | PathLike,
    question: str,
    *,
    extractor: Extractor | None = None,
    trust_code: bool = False,
    attention: PathLike | None = None,
) -> str:
    """One answer from a raw image. For many, keep a `TrainedModel`.

    `attention` names a picture to write, which shows where the model looked at each step.
    """
    question = _worded(question)
    model = TrainedModel(checkpoint, extractor=extractor, trust_code=trust_code)
    if attention is None:
        return model(image, question)
    source = getattr(image, "filename", None) if isinstance(image, Image.Image) else image
    refuse_overwrite([attention], [model.path, source or None])
    attended = model.attend(image, question)
    attended.save(attention)
    return attended.answer


def _rgb(image: Image.Image | PathLike) -> Image.Image:
    return image.convert("RGB") if isinstance(image, Image.Image) else open_image(image)


def _worded(question: str) -> str:
    if not question.strip():
        raise ValueError("the question is empty")
    return question

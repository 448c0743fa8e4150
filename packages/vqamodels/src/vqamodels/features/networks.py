"""The extractors that need torch: vision models, detectors and users' own functions."""

import hashlib
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import ArrayLike
from PIL import Image
from torch import Tensor, nn

from vqamodels.backbones.base import grid_boxes
from vqamodels.devices import default_device
from vqamodels.features.extractors import Extractor, RegionFunction
from vqamodels.features.store import ExtractorInfo
from vqamodels.plugins import import_callable


def pretrained_extractor(source: str, regions: int | None, stage: int | None) -> Extractor:
    """A detector's objects, or any other model's grid."""
    from transformers import MODEL_FOR_OBJECT_DETECTION_MAPPING, AutoConfig

    from vqamodels.hub import from_hub

    source = str(Path(source).resolve()) if Path(source).is_dir() else source
    config = from_hub(AutoConfig, source)
    if type(config) in MODEL_FOR_OBJECT_DETECTION_MAPPING:
        if stage is not None:
            raise ValueError("a detector gives objects, not stages; leave out `stage`")
        return _Detector(source, config, regions or 36)
    return _Grid(source, regions or 49, stage)


def _fingerprint(model: nn.Module) -> str:
    # Sorted and without names, which differ between releases of transformers.
    digests = sorted(
        hashlib.sha256(weight.detach().cpu().contiguous().numpy().data).digest()
        for weight in model.parameters()
        if weight.ndim > 1
    )
    return hashlib.sha256(b"".join(digests)).hexdigest()[:12]


class OwnExtractor:
    def __init__(self, source: str | RegionFunction, name: str | None) -> None:
        if callable(source):
            if not name:
                raise ValueError("name your extractor, so that its features are never mixed")
            self._function, self.info = source, ExtractorInfo(name, "custom")
        else:
            self._function = import_callable(source)
            self.info = ExtractorInfo(name or source, "custom", source)

    @torch.no_grad()
    def __call__(self, images: Sequence[Image.Image]) -> list[tuple[ArrayLike, ArrayLike]]:
        results: list[tuple[ArrayLike, ArrayLike]] = []
        for image in images:
            features, boxes = (
                part.float().cpu().numpy() if isinstance(part, Tensor) else np.asarray(part)
                for part in self._function(image)
            )
            if boxes.shape[1:] != (4,):
                raise ValueError(f"the extractor must give boxes (n, 4), not {boxes.shape}")
            results.append((features, boxes / np.tile(image.size, 2)))
        return results


class _Grid:
    def __init__(self, source: str, cells: int, stage: int | None) -> None:
        from transformers import AutoImageProcessor, AutoModel

        from vqamodels.hub import from_hub, load_pretrained

        self._side = math.isqrt(cells)
        if self._side**2 != cells:
            raise ValueError(f"a grid needs a square number of regions, such as 36, not {cells}")
        model = load_pretrained(AutoModel, source)
        self._model = getattr(model, "vision_model", model).to(default_device())  # CLIP has two
        self._processor = from_hub(AutoImageProcessor, source)
        size = getattr(self._processor, "crop_size", None) or self._processor.size
        self._pixels: int = size.get("height") or size["shortest_edge"]
        identity = f"grid of {cells} at {self._pixels} px, weights {_fingerprint(self._model)}"
        self._stage = stage
        if stage is not None:
            identity += f", stage {stage}"
            if self._model.config.model_type == "resnet":  # nothing reads its later stages
                del self._model.encoder.stages[stage:]
        self.info = ExtractorInfo(identity, "grid", source, cells, stage)
        self._boxes = grid_boxes(self._side).numpy()

    @torch.inference_mode()
    def __call__(self, images: Sequence[Image.Image]) -> list[tuple[ArrayLike, ArrayLike]]:
        # The whole picture is squeezed in: the usual centre crop would cut off what is asked about.
        squares = [image.resize((self._pixels,) * 2, Image.Resampling.BICUBIC) for image in images]
        pixels = self._processor(
            images=squares, do_resize=False, do_center_crop=False, return_tensors="pt"
        )["pixel_values"]
        pixels = pixels.to(self._model.device, memory_format=torch.channels_last)
        options = {}
        if self._model.config.model_type == "vit_mae":  # it would drop and shuffle the patches
            self._model.config.mask_ratio = 0.0
            patches = (self._pixels // self._model.config.patch_size) ** 2
            options["noise"] = torch.arange(patches, device=pixels.device).expand(len(images), -1)
        output = self._model(pixel_values=pixels, output_hidden_states=bool(self._stage), **options)
        hidden = output.last_hidden_state
        if self._stage is not None:
            stages = output.hidden_states[1:] if self._stage > 0 else ()  # the first is the stem's
            if self._stage > len(stages) or not stages:
                raise ValueError(f"{self.info.source} has no stage {self._stage}")
            hidden = stages[self._stage - 1]
        if hidden.ndim == 3:  # tokens: class and register tokens first, then a square of patches
            side = math.isqrt(hidden.shape[1])
            hidden = hidden[:, -side * side :].mT.unflatten(2, (side, side))
        cells = F.adaptive_avg_pool2d(hidden, self._side).flatten(2).mT
        return [(features, self._boxes) for features in cells.cpu().numpy()]


class _Detector:
    def __init__(self, source: str, config: Any, regions: int) -> None:
        from transformers import AutoImageProcessor

        from vqamodels.features.detectors import load_detector
        from vqamodels.hub import from_hub

        self._model, self._regions = load_detector(source, config), regions
        self._processor = from_hub(AutoImageProcessor, source)
        size = max(value for value in dict(self._processor.size).values() if value)
        identity = f"{regions} objects at {size} px, weights {_fingerprint(self._model)}"
        self.info = ExtractorInfo(identity, "regions", source, regions)

    def __call__(self, images: Sequence[Image.Image]) -> list[tuple[ArrayLike, ArrayLike]]:
        # One at a time: padding to a common size would make features depend on the batch.
        return [self._detect(image) for image in images]

    @torch.inference_mode()
    def _detect(self, image: Image.Image) -> tuple[ArrayLike, ArrayLike]:
        inputs = self._processor(images=[image], return_tensors="pt").to(self._model.device)
        output = self._model(**inputs)
        logits, labels = output.logits[0], self._model.config.num_labels
        if logits.shape[1] > labels:  # the last class is "no object"
            logits = logits.log_softmax(1)[:, :labels]
        best = logits.amax(1).topk(min(self._regions, len(logits))).indices
        features = output.last_hidden_state[0, -len(logits) :][best]
        centres, sizes = output.pred_boxes[0, best].split(2, dim=1)
        boxes = torch.cat([centres - sizes / 2, centres + sizes / 2], dim=1)
        return features.cpu().numpy(), boxes.cpu().numpy()

"""Extractors turn images into regions: features (n, d), and boxes (n, 4) scaled to [0, 1]."""

import hashlib
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import ArrayLike
from PIL import Image, ImageOps
from torch import Tensor, nn

from vqadata.files import PathLike
from vqamodels.backbones.base import grid_boxes
from vqamodels.devices import default_device
from vqamodels.features.store import ExtractorInfo
from vqamodels.plugins import import_callable, names_code

RegionFunction = Callable[[Image.Image], tuple[ArrayLike, ArrayLike]]


class Extractor(Protocol):
    info: ExtractorInfo

    def __call__(self, images: Sequence[Image.Image]) -> Sequence[tuple[ArrayLike, ArrayLike]]: ...


def open_image(path: PathLike) -> Image.Image:
    """The picture in RGB, upright."""
    try:
        with Image.open(path) as image:
            upright = ImageOps.exif_transpose(image)
            if upright.mode in ("I", "F"):  # Pillow would clip it to black or white
                raise ValueError("it has 32-bit pixels, whose range is unknown")
            if upright.mode.startswith("I;16"):  # Pillow would clip it to white, and not scale it
                upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
            return upright.convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"cannot read the image {path}: {error}") from None


def create_extractor(
    source: str | RegionFunction,
    *,
    regions: int | None = None,
    stage: int | None = None,
    name: str | None = None,
) -> Extractor:
    """An extractor from a transformers model (a hub name or a folder), or from your own function.

    A detector gives its `regions` most confident objects (36 by default). Any other vision model
    gives its last feature map, or that of a `stage` counted from 1, pooled to `regions` cells (a
    square number, 49 by default). `pixels:128` keeps the pictures themselves, at that side.
    A function, or its name as `module:function` or `file.py:function`, maps a PIL image to
    features (n, d) and boxes (n, 4) as x1, y1, x2, y2 in pixels. `name` is its identity in stores
    and checkpoints.
    """
    own = callable(source) or names_code(source)
    if own or str(source).partition(":")[0] == "pixels":
        if regions is not None or stage is not None:
            raise ValueError("`regions` and `stage` are for a transformers model; leave them out")
        return _OwnExtractor(source, name) if own else _Pixels(str(source))
    source = str(source)
    if name is not None:
        raise ValueError("a transformers model is identified by its weights; leave out `name`")
    if regions is not None and regions < 1:
        raise ValueError(f"regions must be positive, got {regions}")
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


class _OwnExtractor:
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


class _Pixels:
    """A picture's rows stand as its regions: (side, 3 side), RGB scaled to [-1, 1]."""

    def __init__(self, source: str) -> None:
        side = source.partition(":")[2] or "128"
        if not side.isdecimal() or not 8 <= int(side) <= 1024:
            raise ValueError(f"expected pixels:SIDE with a side of 8 to 1024, got {source!r}")
        self._side = int(side)
        self.info = ExtractorInfo(f"pixels:{self._side}", "pixels", f"pixels:{self._side}")
        edges = np.linspace(0, 1, self._side + 1)
        self._boxes = np.stack(np.broadcast_arrays(0, edges[:-1], 1, edges[1:]), axis=1)
        self._levels = np.linspace(-1, 1, 256).astype(np.float16)

    def __call__(self, images: Sequence[Image.Image]) -> list[tuple[ArrayLike, ArrayLike]]:
        size = self._side, self._side
        squares = (np.asarray(image.resize(size, Image.Resampling.BILINEAR)) for image in images)
        return [(self._levels.take(s).reshape(self._side, -1), self._boxes) for s in squares]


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

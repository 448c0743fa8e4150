"""Appearance and content: a middle and the last stage of one forward pass, averaged over space."""

from collections.abc import Generator, Sequence
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor

from domaingap.inputs.images import Picture
from domaingap.representations.embedding import Batch, Model
from domaingap.representations.fused_resnet import FusedResNet
from domaingap.representations.runtime import (
    best_device,
    has_onednn,
    load_network,
    load_part,
    run_batches,
    turn_on,
)

_CPU_BATCH = 2  # small enough that a layer's activations stay in the processor's cache
_GPU_BATCH = 32


class ImageEncoder:
    """Embeds images, prepared as the model's own image processor prescribes."""

    def __init__(self, model: Model) -> None:
        self.name = model.name
        self.device = best_device()
        network = load_network(model, "vision_model", "pixel_values").to(self.device)
        # The torchvision backend resizes slightly differently, and vectors are cached.
        self.processor = load_part(transformers.AutoImageProcessor, model, backend="pil")
        fuses = has_onednn(self.device) and FusedResNet.supports(network)
        self.network: Any = FusedResNet(network) if fuses else network

    def __call__(self, pictures: Sequence[Picture]) -> Generator[Batch]:
        def embed(rows: range) -> Batch:
            results: Batch = {}
            pixels = {}
            for row in rows:
                try:
                    image = pictures[row].open()
                except ValueError as error:
                    results[row] = str(error)
                else:
                    pixels[row] = self.processor(image, return_tensors="pt")["pixel_values"]
            for shape in {each.shape for each in pixels.values()}:
                alike = {row: each for row, each in pixels.items() if each.shape == shape}
                results.update(zip(alike, self._stages(torch.cat([*alike.values()])), strict=True))
            return results

        size = _CPU_BATCH if self.device.type == "cpu" else _GPU_BATCH
        rows = range(len(pictures))
        return run_batches(embed, (rows[start : start + size] for start in rows[::size]))

    def _stages(self, pixels: Tensor) -> Any:
        """One record for each image, with the fields `appearance` and `content`."""
        with turn_on(self.device):
            appearance, content = (each.cpu().numpy() for each in self._forward(pixels))
        fields = [("appearance", "f4", appearance.shape[1:]), ("content", "f4", content.shape[1:])]
        return np.hstack([appearance, content]).view(fields)[:, 0]

    def _forward(self, pixels: Tensor) -> Sequence[Tensor]:
        if isinstance(self.network, FusedResNet):
            return self.network(pixels)
        output = self.network(pixel_values=pixels.to(self.device), output_hidden_states=True)
        states = getattr(output, "hidden_states", None)
        if not states:
            raise ValueError(f"{self.name!r} is not an image encoder: it gives no hidden states")
        return [
            state.mean((2, 3)) if state.ndim == 4 else state.mean(1)
            for state in (states[len(states) // 2], output.last_hidden_state)
        ]

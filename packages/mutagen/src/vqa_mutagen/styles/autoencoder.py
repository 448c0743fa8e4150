"""The first stages of a convolutional network on the hub, and our decoder for them.

Both see luminance alone, since nothing else is transferred. A decoder is stored as safetensors,
with its encoder's name, stages and digest in the metadata.
"""

import hashlib
import os
from pathlib import Path

import msgspec
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn
from transformers import AutoModel

from vqa_mutagen.hub import load_network
from vqa_mutagen.sources import PathLike
from vqadata import atomic_write

_KEY, _VERSION = "vqa_mutagen.decoder", 1
_MEAN, _DEVIATION = 0.45, 0.226  # of ImageNet's luminance


class _Header(msgspec.Struct):
    version: int
    encoder: str
    stages: int
    digest: str


def grey(images: Tensor) -> Tensor:
    """Y of BT.601, (batch, 1, height, width), from RGB or from Y itself."""
    if images.shape[1] == 1:
        return images
    return 0.299 * images[:, :1] + 0.587 * images[:, 1:2] + 0.114 * images[:, 2:]


class Encoder(nn.Module):
    """A frozen model such as ResNet or ConvNeXt, cut after `stages` stages."""

    def __init__(self, name: PathLike, stages: int) -> None:
        super().__init__()
        self.name = str(Path(name).resolve()) if Path(name).is_dir() else os.fspath(name)
        self.stages = stages
        self.model = load_network(AutoModel, name, dtype=torch.float32).requires_grad_(False)
        blocks = getattr(getattr(self.model, "encoder", None), "stages", None)
        if not isinstance(blocks, nn.ModuleList):
            raise ValueError(f"{name} is not a convolutional network in stages, such as a ResNet")
        if not 1 <= stages <= len(blocks):
            raise ValueError(f"{name} has {len(blocks)} stages, so it cannot give {stages}")
        del blocks[stages:]
        self.eval()
        # Sorted and without names, which differ between releases of transformers.
        parts = (hashlib.sha256(each.numpy().tobytes()).digest() for each in blocks.parameters())
        self.digest = hashlib.sha256(b"".join(sorted(parts))).hexdigest()

    def levels(self, images: Tensor) -> list[Tensor]:
        """The features of the stem and of each stage, for images from 0 to 1."""
        stem = next(self.model.children())
        features = [stem((grey(images).expand(-1, 3, -1, -1) - _MEAN) / _DEVIATION)]
        for stage in self.model.encoder.stages:
            features.append(stage(features[-1]))
        return features

    def forward(self, images: Tensor) -> Tensor:
        """The last stage's features."""
        return self.levels(images)[-1]


def new_decoder(encoder: Encoder) -> nn.Sequential:
    """An untrained network from the encoder's features to Y. It narrows as it enlarges."""
    _, channels, side, _ = encoder(torch.zeros(1, 1, 64, 64)).shape
    width = 16 * 64 // side

    def convolution(before: int, after: int) -> nn.Module:
        return nn.Conv2d(before, after, 3, padding=1, padding_mode="replicate")

    layers = [nn.Conv2d(channels, width, 1), nn.GELU(), convolution(width, width), nn.GELU()]
    while width > 16:
        layers += [convolution(width, width), nn.GELU(), nn.Upsample(scale_factor=2)]
        layers += [convolution(width, width // 2), nn.GELU()]
        width //= 2
    return nn.Sequential(*layers, convolution(width, 1))


def save_decoder(decoder: nn.Module, encoder: Encoder, path: Path) -> None:
    """Writes the file that `load_decoder` reads."""
    header = msgspec.json.encode(_Header(_VERSION, encoder.name, encoder.stages, encoder.digest))
    weights = {name: value.contiguous().cpu() for name, value in decoder.state_dict().items()}
    with atomic_write(path) as temporary:
        temporary.write_bytes(save(weights, {_KEY: header.decode()}))


def load_decoder(path: Path, encoder_name: PathLike | None) -> tuple[nn.Module, nn.Module]:
    """The encoder that the file names, or its copy under another name, and the decoder."""
    try:
        with safe_open(path, "pt") as file:
            header = msgspec.json.decode((file.metadata() or {})[_KEY], type=_Header)
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except SafetensorError, KeyError, msgspec.DecodeError:
        raise ValueError(f"{path} was not made by train-decoder, or it is damaged") from None
    if header.version > _VERSION:
        raise ValueError(f"{path} was made by a later release; upgrade vqa-mutagen")
    encoder = Encoder(encoder_name or header.encoder, header.stages)
    if encoder.digest != header.digest:
        raise ValueError(f"{path} was trained for other weights than those of {encoder.name}")
    decoder = new_decoder(encoder)
    decoder.load_state_dict(weights)
    return encoder, decoder

"""AdaIN between an encoder and a decoder (Huang and Belongie, 2017)."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from vqa_mutagen.hub import best_device
from vqa_mutagen.images.colors import Floats
from vqa_mutagen.images.files import Pixels
from vqa_mutagen.sources import PathLike
from vqa_mutagen.styles.autoencoder import grey, load_decoder
from vqa_mutagen.styles.vgg import load_vgg

_MIN_SIDE, _STRIDE = 64, 32  # images are padded to suit any of the networks


def moments(features: Tensor) -> tuple[Tensor, Tensor]:
    """Each channel's mean and deviation over space, (batch, channels, 1, 1)."""
    mean = features.mean((2, 3), keepdim=True)
    squares = (features - mean).square().sum((2, 3), keepdim=True)
    return mean, (squares / (features[0, 0].numel() - 1) + 1e-5).sqrt()


def adain(features: Tensor, style: tuple[Tensor, Tensor]) -> Tensor:
    """The features with the style's `moments` in place of their own."""
    mean, deviation = moments(features)
    return (features - mean) * (style[1] / deviation) + style[0]


def as_tensor(pixels: Pixels) -> Tensor:
    """RGB from 0 to 1, (batch, 3, height, width), from pixels (batch, height, width, 3)."""
    return torch.from_numpy(pixels / np.float32(255)).permute(0, 3, 1, 2)


class Neural:
    """One style's moments, and the networks: ours in a .safetensors file, or pytorch-AdaIN's."""

    def __init__(self, style: Pixels, decoder: Path, encoder: PathLike | None) -> None:
        if decoder.suffix.lower() == ".safetensors":
            networks = load_decoder(decoder, encoder)
        elif encoder is None:
            raise ValueError(f"{decoder} needs its VGG encoder's file too (--encoder)")
        else:
            networks = load_vgg(Path(encoder), decoder)
        self._device = best_device()
        self._networks = nn.ModuleList(networks).requires_grad_(False).to(self._device)
        self._style = moments(self._networks[0](as_tensor(style[None]).to(self._device)))

    def __call__(self, pixels: Pixels, alpha: float) -> Floats:
        """The restyled luminance, (height, width), from 0 to 255."""
        encoder, decoder = self._networks
        height, width, _ = pixels.shape
        margins = [(0, max(_MIN_SIDE - side, -side % _STRIDE)) for side in (height, width)]
        padded = np.pad(pixels, [*margins, (0, 0)], "symmetric")
        features = encoder(as_tensor(padded[None]).to(self._device))
        images = decoder(features.lerp(adain(features, self._style), alpha))
        if not images.isfinite().all():
            raise ValueError("the decoder's output is not finite; its weights are damaged")
        return np.asarray(255 * grey(images.clamp(0, 1))[0, 0, :height, :width].cpu().numpy())

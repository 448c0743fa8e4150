"""The VGG-19 encoder and the decoder of naoto0804/pytorch-AdaIN, from its two files of weights.

Each file is the state of an `nn.Sequential`, so a layer's place is its name. Widths are read from
the weights.
"""

from pathlib import Path
from typing import Any

import torch
from torch import nn

from vqa_mutagen.styles.statefile import read_state

# 1: a 1x1 convolution. c: padding and a 3x3 convolution. r: ReLU. d and u: half and twice the size.
_ENCODER = "1 cr cr d cr cr d cr cr cr cr d cr"  # up to relu4_1; the file goes on to relu5_4
_DECODER = "cr u cr cr cr cr u cr cr u cr c"


def load_vgg(encoder: Path, decoder: Path) -> tuple[nn.Module, nn.Module]:
    """The networks in vgg_normalised.pth and decoder.pth. Both work on RGB from 0 to 1."""
    down, up = _load(encoder, _ENCODER, "encoder"), _load(decoder, _DECODER, "decoder")
    try:
        up(down(torch.zeros(1, 3, 16, 16)))
    except RuntimeError:
        raise ValueError(f"the decoder {decoder} was not made for the encoder {encoder}") from None
    return down, up


def _load(path: Path, plan: str, role: str) -> nn.Module:
    network = nn.Sequential()
    with path.open("rb") as file:
        try:
            weights = read_state(file)
            for code in plan.replace(" ", ""):
                if code == "c":
                    network.append(nn.ReflectionPad2d(1))
                network.append(_layer(code, weights.get(f"{len(network)}.weight")))
            network.load_state_dict({name: weights[name] for name in network.state_dict()})
        except Exception as error:  # a damaged pickle can raise anything
            raise ValueError(f"{path} is not pytorch-AdaIN's {role}, or it is damaged") from error
    return network


def _layer(code: str, weight: Any) -> nn.Module:
    match code:
        case "r":
            return nn.ReLU(inplace=True)
        case "d":
            return nn.MaxPool2d(2, ceil_mode=True)
        case "u":
            return nn.Upsample(scale_factor=2)
    return nn.Conv2d(weight.shape[1], weight.shape[0], 3 if code == "c" else 1)

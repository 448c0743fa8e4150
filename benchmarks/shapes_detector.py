"""A small object detector for the shapes world: the study's stand-in for bottom-up attention.

Like that Faster R-CNN, it is trained beforehand on other images, to find objects and name their
classes and attributes. The VQA models see only its hidden vectors at the most confident places.
"""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from vqadata import atomic_write
from vqadata.shapes import COLORS, SHAPES, Priors, make_example

WORLD_SEED = 999
IMAGES, STEPS, BATCH = 4000, 1200, 32
STRIDE, WIDTH, REGIONS = 8, 48, 8
ATTRIBUTES = {"shape": SHAPES, "color": tuple(COLORS), "size": ("small", "large")}


def _block(inputs: int, outputs: int, stride: int) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class Detector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        sizes = [(3, 16, 2), (16, 32, 2), (32, WIDTH, 2), (WIDTH, WIDTH, 1), (WIDTH, WIDTH, 1)]
        self.body = nn.Sequential(*(_block(*size) for size in sizes))
        self.centre = nn.Linear(WIDTH, 1)
        self.attributes = nn.ModuleList(nn.Linear(WIDTH, len(v)) for v in ATTRIBUTES.values())

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """From bytes (B, H, W, 3): each cell's vector, and its logit of holding a centre."""
        hidden = self.body(pixels.permute(0, 3, 1, 2) / 127.5 - 1).permute(0, 2, 3, 1)
        return hidden, self.centre(hidden).squeeze(3)

    def regions(self, image: Image.Image) -> tuple[Tensor, Tensor]:
        """Features and pixel boxes, as `vqamodels.create_extractor` wants them."""
        hidden, centres = self(torch.from_numpy(np.array(image))[None])
        chance = centres.sigmoid()
        # An object on the border of two cells splits its chance between them.
        around = F.avg_pool2d(chance, 3, 1, 1, divisor_override=1).clamp(max=1)
        peaks = around * (chance == F.max_pool2d(chance, 3, 1, 1))
        confidence, cells = peaks.flatten().topk(REGIONS)
        places = (
            torch.stack(torch.unravel_index(cells, centres.shape[1:])[::-1], 1) + 0.5
        ) * STRIDE
        features = hidden.flatten(0, 2)[cells] * confidence[:, None]
        return features, torch.cat([places - STRIDE, places + STRIDE], 1)


def load_detector(path: Path) -> Detector:
    """The detector saved at `path`, which is trained first if there is none."""
    if not path.exists():
        with atomic_write(path) as temporary:
            save_file(_train().state_dict(), temporary)
    detector = Detector()
    detector.load_state_dict(load_file(path))
    return detector.eval()


def _train() -> Detector:
    examples = [
        make_example(index, seed=WORLD_SEED, questions=1, priors=Priors(strength=0))
        for index in range(IMAGES)
    ]
    pixels = torch.from_numpy(np.stack([example.pixels for example in examples]))
    side = pixels.shape[1] // STRIDE
    labels = torch.full((IMAGES, side, side, len(ATTRIBUTES)), -1)
    for index, example in enumerate(examples):
        for thing in example.scene["objects"]:
            x, y = (int(value) // STRIDE for value in thing["pixel_coords"][:2])
            values = [names.index(thing[key]) for key, names in ATTRIBUTES.items()]
            labels[index, y, x] = torch.tensor(values)
    torch.manual_seed(0)
    detector = Detector()
    optimizer = torch.optim.AdamW(detector.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=STEPS)
    for rows in torch.randint(IMAGES, (STEPS, BATCH)):
        hidden, centres = detector(pixels[rows])
        present = labels[rows][..., 0] >= 0
        loss = 20 * F.binary_cross_entropy_with_logits(centres, present.float())
        for head, target in zip(detector.attributes, labels[rows][present].T, strict=True):
            loss = loss + F.cross_entropy(head(hidden[present]), target)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return detector

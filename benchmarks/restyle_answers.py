"""Whether answers survive restyling on the shapes world, and whether the shift is a real one.

python -m benchmarks.restyle_answers [--only colours|network]
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask

from benchmarks.harness import data_folder, print_table
from vqa_mutagen import STYLES, Restyler
from vqa_mutagen.styles.luminance import luminance, relight
from vqa_mutagen.styles.pyramid import Pyramid
from vqa_mutagen.styles.restyler import style_picture
from vqadata.shapes import COLORS, SHAPES, Example, Priors, make_example

Array = NDArray[Any]
Change = Callable[[Array], Array]
NEUTRAL = ("black", "gray", "white")
COUNTED = {"shape": SHAPES, "color": tuple(COLORS), "material": ("rubber", "metal")}


def styles() -> dict[str, str]:
    """The built-in styles, and the paintings if they are at hand."""
    data = data_folder()
    paintings = sorted((data / "images" / "styles").iterdir()) if data else []
    return {name: name for name in STYLES} | {path.stem: str(path) for path in paintings}


def scenes(count: int, seed: int) -> list[Example]:
    """Scenes in which every colour is equally likely."""
    return [make_example(i, seed=seed, questions=1, priors=Priors(0)) for i in range(count)]


def object_colors(examples: Sequence[Example], change: Change) -> tuple[Array, Array]:
    """The median RGB of each object's visible pixels, and its true colour."""
    medians, names = [], []
    for example in examples:
        pixels = change(example.pixels)
        for thing, annotation in zip(example.scene["objects"], example.annotations, strict=True):
            rle = coco_mask.frPyObjects(annotation["segmentation"], *pixels.shape[:2])
            medians.append(np.median(pixels[coco_mask.decode(rle) > 0], axis=0))
            names.append(thing["color"])
    return np.array(medians), np.array(names)


def unguarded(style: str) -> Change:
    """The paper's form: U and V are kept, and Y is free."""
    transfer = Pyramid(style_picture(style))
    return lambda pixels: relight(pixels, transfer(pixels, 1) - luminance(pixels))


def colours() -> Iterator[list[str]]:
    """The judge gives an object the name of the nearest mean colour in other, clean scenes."""
    medians, names = object_colors(scenes(200, seed=1), np.asarray)
    centres = np.array([medians[names == name].mean(0) for name in COLORS])
    examples = scenes(500, seed=2)

    def right(change: Change) -> list[str]:
        seen, truth = object_colors(examples, change)
        nearest = np.linalg.norm(seen[:, None] - centres, axis=2).argmin(1)
        correct = np.array(list(COLORS))[nearest] == truth
        return [f"{share.mean():.1%}" for share in (correct, correct[np.isin(truth, NEUTRAL)])]

    yield [f"none ({sum(len(e.annotations) for e in examples):,} objects)", *right(np.asarray) * 2]
    for name, style in styles().items():
        yield [name, *right(Restyler(style)), *right(unguarded(style))]


def network() -> Iterator[list[str]]:
    """A small network counts the objects of each shape, colour and material."""
    import torch
    from torch import nn

    def tensors(examples: Sequence[Example], change: Change) -> tuple[torch.Tensor, torch.Tensor]:
        pixels = torch.from_numpy(np.stack([change(each.pixels) for each in examples]))
        counts = [
            [
                sum(thing[key] == value for thing in each.scene["objects"])
                for key, values in COUNTED.items()
                for value in values
            ]
            for each in examples
        ]
        return pixels.permute(0, 3, 1, 2), torch.tensor(counts).float()

    def count(model: nn.Module, pixels: torch.Tensor) -> torch.Tensor:
        return torch.as_tensor(model(pixels / 128 - 1)).sum((2, 3)) / 12

    def train(pixels: torch.Tensor, counts: torch.Tensor, steps: int = 1500) -> nn.Module:
        torch.manual_seed(0)
        model = nn.Sequential()
        for before, after, stride in ((3, 16, 2), (16, 32, 2), (32, 48, 2), (48, 48, 1)):
            layers = nn.Conv2d(before, after, 3, stride, 1), nn.BatchNorm2d(after), nn.ReLU()
            model.extend(nn.Sequential(*layers))
        model.append(nn.Conv2d(48, counts.shape[1], 1))
        optimizer = torch.optim.AdamW(model.parameters())
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=steps)
        for rows in torch.randint(len(pixels), (steps, 32)):
            optimizer.zero_grad()
            nn.functional.smooth_l1_loss(
                count(model, pixels[rows]), counts[rows], beta=0.3
            ).backward()
            optimizer.step()
            schedule.step()
        return model.eval().requires_grad_(False)

    def score(model: nn.Module, pixels: torch.Tensor, counts: torch.Tensor) -> list[str]:
        correct = (count(model, pixels).round() == counts).split(
            list(map(len, COUNTED.values())), 1
        )
        return [f"{part.all(1).float().mean():.0%}" for part in correct]

    training, test = scenes(5000, seed=3), scenes(500, seed=4)
    clean = train(*tensors(training, np.asarray))
    yield ["clean", "clean", *score(clean, *tensors(test, np.asarray))]
    for name, style in styles().items():
        yield ["clean", name, *score(clean, *tensors(test, Restyler(style)))]
    waves = Restyler("waves")
    yield ["waves", "waves", *score(train(*tensors(training, waves)), *tensors(test, waves))]


def main() -> None:
    """Prints the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["colours", "network"])
    only = parser.parse_args().only
    if only != "network":
        header = ["style", "all colours", "black, grey, white", "all, Y free", "neutral, Y free"]
        print_table(header, colours())
    if only != "colours":
        print_table(["trained on", "tested on", "shapes", "colours", "materials"], network())


if __name__ == "__main__":
    main()

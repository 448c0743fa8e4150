"""Whether answers survive restyling on the shapes world, and whether the shift is a real one.

python -m benchmarks.restyle_answers [--only colours|network]
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.harness import data_folder, print_table
from vqa_mutagen import STYLES, Instances, Restyler
from vqa_mutagen.images.colors import name_color
from vqa_mutagen.images.files import read_image
from vqa_mutagen.images.masks import Box, rasterise, union
from vqa_mutagen.styles.luminance import luminance, relight
from vqa_mutagen.styles.pyramid import Pyramid
from vqa_mutagen.styles.restyler import style_picture
from vqadata.shapes import COLORS, SHAPES, Example, Priors, make_example

Array = NDArray[Any]
Change = Callable[[Array], Array]
NEUTRAL = ("black", "gray", "white")
ATTRIBUTES = {"shape": SHAPES, "color": tuple(COLORS), "material": ("rubber", "metal")}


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
            runs = annotation["segmentation"]["counts"]
            mask = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(pixels.shape[:2]).T
            medians.append(np.median(pixels[mask], axis=0))
            names.append(thing["color"])
    return np.array(medians), np.array(names)


def unguarded(style: str) -> Change:
    """The paper's form: U and V are kept, and Y is free."""
    transfer = Pyramid(style_picture(style))
    return lambda pixels: relight(pixels, transfer(pixels, 1) - luminance(pixels))


def judge(examples: Sequence[Example]) -> Callable[[Change], tuple[float, float]]:
    """The shares of all objects, and of the neutral ones, that a change leaves their colour.

    An object takes the name of the nearest mean colour in other, clean scenes.
    """
    medians, names = object_colors(scenes(100, seed=1), np.asarray)
    centres = np.array([medians[names == name].mean(0) for name in COLORS])

    def right(change: Change) -> tuple[float, float]:
        seen, truth = object_colors(examples, change)
        nearest = np.linalg.norm(seen[:, None] - centres, axis=2).argmin(1)
        correct = np.array(list(COLORS))[nearest] == truth
        return correct.mean(), correct[np.isin(truth, NEUTRAL)].mean()

    return right


def colours() -> Iterator[list[str]]:
    """Each style at full strength, on scenes that the method was not developed on."""
    examples = scenes(500, seed=5)
    right = judge(examples)
    objects = sum(len(example.annotations) for example in examples)
    yield [f"none ({objects:,} objects)", *(f"{share:.1%}" for share in right(np.asarray) * 2)]
    for name, style in styles().items():
        yield [
            name,
            *(f"{share:.1%}" for share in right(Restyler(style)) + right(unguarded(style))),
        ]


def photographs(data: Path) -> Iterator[list[object]]:
    """COCO objects that have one clear colour, by the namer that the image mutations use."""
    instances, seen = Instances(data / "coco" / "instances.json"), []
    for path in sorted((data / "coco" / "images").iterdir()):
        pixels, known = read_image(path), instances.get(path.stem, str(path))
        frame = Box(0, 0, *pixels.shape[1::-1])
        regions = (rasterise(each, frame) for each in (known.objects if known else ()))
        masks = (union([region], frame) for region in regions if region)
        judged = [(mask, name_color(pixels[mask])) for mask in masks if mask.sum() >= 1000]
        if named := [(mask, name) for mask, name in judged if name]:
            seen.append((pixels, named))
    for style in ("waves", "starry_night_google", "wave"):
        restyler, pairs = Restyler(styles()[style]), []
        for pixels, named in seen:
            restyled = restyler(pixels)
            pairs += [(name, name_color(restyled[mask])) for mask, name in named]
        same = sum(before == after for before, after in pairs)
        unclear = sum(after is None for _, after in pairs)
        yield [style, same, unclear, len(pairs) - same - unclear]


def network() -> Iterator[list[str]]:
    """A small network is told where each object is, and names its shape, colour and material."""
    import torch
    from torch import Tensor, nn

    def tensors(examples: Sequence[Example], change: Change) -> tuple[Tensor, Tensor]:
        """A square of 32 pixels around each object, and its attributes."""
        crops, labels = [], []
        for example in examples:
            padded = np.pad(change(example.pixels), [(16, 16), (16, 16), (0, 0)], "edge")
            for thing in example.scene["objects"]:
                x, y, _ = thing["pixel_coords"]
                crops.append(padded[y : y + 32, x : x + 32])
                labels.append([values.index(thing[key]) for key, values in ATTRIBUTES.items()])
        return torch.tensor(np.stack(crops)).permute(0, 3, 1, 2) / 128 - 1, torch.tensor(labels)

    def train(crops: Tensor, labels: Tensor, steps: int = 1500) -> nn.Module:
        torch.manual_seed(0)
        model = nn.Sequential()
        for before, after in ((3, 24), (24, 48), (48, 64)):
            model += nn.Sequential(
                nn.Conv2d(before, after, 3, 2, 1), nn.BatchNorm2d(after), nn.ReLU()
            )
        model += nn.Sequential(nn.Flatten(), nn.Linear(1024, 30), nn.Unflatten(1, (10, 3)))
        optimizer = torch.optim.AdamW(model.parameters(), fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=steps)
        for rows in torch.randint(len(crops), (steps, 32)):
            optimizer.zero_grad()
            torch.autograd.backward(nn.functional.cross_entropy(model(crops[rows]), labels[rows]))
            optimizer.step()
            schedule.step()
        return model.eval().requires_grad_(False)

    def score(model: nn.Module, crops: Tensor, labels: Tensor) -> list[str]:
        right = model(crops).argmax(1) == labels
        return [f"{column.float().mean():.1%}" for column in (*right.T, right.all(1))]

    training, test = scenes(3000, seed=3), scenes(500, seed=4)
    clean = train(*tensors(training, np.asarray))
    yield ["clean", "clean", *score(clean, *tensors(test, np.asarray))]
    for name in STYLES:
        yield ["clean", name, *score(clean, *tensors(test, Restyler(name)))]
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
        if data := data_folder():
            print_table(["style", "same name", "no clear name", "another name"], photographs(data))
    if only != "colours":
        print_table(
            ["trained on", "tested on", "shape", "colour", "material", "all three"], network()
        )


if __name__ == "__main__":
    main()

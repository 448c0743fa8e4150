"""The time to restyle an image on one core, in memory and from file to file.

python -m benchmarks.restyle_speed
"""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image

import vqadata
from benchmarks.harness import duration, print_table, race, require_data
from vqa_mutagen import Restyler
from vqadata.shapes import write_world


def random_vgg(folder: Path, width: int = 64) -> tuple[Path, Path]:
    """Files laid out as pytorch-AdaIN's encoder and decoder are, with random weights."""
    layouts = {
        "vgg_normalised.pth": (
            [2, 5, 9, 12, 16, 19, 22, 25, 29, 32],
            [3, *(width * n for n in (1, 1, 2, 2, 4, 4, 4, 4, 8, 8))],
        ),
        "decoder.pth": (
            [1, 5, 8, 11, 14, 18, 21, 25, 28],
            [*(width * n for n in (8, 4, 4, 4, 4, 2, 2, 1, 1)), 3],
        ),
    }
    torch.manual_seed(0)
    for name, (places, widths) in layouts.items():
        weights = {}
        if name.startswith("vgg"):
            weights = {"0.weight": torch.randn(3, 3, 1, 1) / 3, "0.bias": torch.zeros(3)}
        for place, (before, after) in zip(places, pairwise(widths), strict=True):
            weights[f"{place}.weight"] = torch.randn(after, before, 3, 3) * (2 / 9 / before) ** 0.5
            weights[f"{place}.bias"] = torch.full([after], 0.5 if after == 3 else 0.01)
        torch.save(weights, folder / name, _use_new_zipfile_serialization=False)
    return folder / "vgg_normalised.pth", folder / "decoder.pth"


def in_memory(data: Path, folder: Path) -> Iterator[list[str]]:
    """The default at several sizes, and the paper's networks, whose time needs no real weights."""
    style = data / "images" / "styles" / "wave.jpg"
    photograph = Image.open(min((data / "coco" / "images").iterdir()))
    default = Restyler(style)
    for size in ((96, 96), (640, 480), (4000, 3000)):
        seconds = race({"": partial(default, np.asarray(photograph.resize(size)))})[""]
        yield ["default", "{}×{}".format(*size), duration(seconds)]
    encoder, decoder = random_vgg(folder)
    neural = Restyler(style, decoder=decoder, encoder=encoder)
    call = partial(neural, np.asarray(photograph.resize((640, 480))))
    yield ["VGG-19", "640×480", duration(race({"": call}, rounds=1, warm_up=False)[""])]


def commands(data: Path, folder: Path) -> Iterator[list[str]]:
    """The whole command, from its start to the report."""
    write_world(folder / "world", images=2000)
    for name, path in (
        ("shapes world", folder / "world" / "samples.jsonl"),
        ("COCO", data / "coco" / "questions.jsonl"),
    ):
        count = len({sample.image_id for sample in vqadata.load(path)})
        options = ["--style", "waves", "--out", str(folder / name), "--workers", "1"]
        start = time.perf_counter()
        subprocess.run(["vqa-mutagen", "restyle", path, *options], check=True, capture_output=True)
        seconds = time.perf_counter() - start
        yield [name, f"{count:,}", duration(seconds), duration(seconds / count)]


def main() -> None:
    """Prints the tables."""
    data = require_data()
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        print_table(["form", "image", "in memory"], in_memory(data, Path(folder)))
        print_table(["command", "images", "in all", "an image"], commands(data, Path(folder)))


if __name__ == "__main__":
    main()

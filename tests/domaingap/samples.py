"""Small made-up datasets for the command's tests."""

import json
import random

import numpy as np
from PIL import Image

NOUNS = ["cat", "dog", "bus", "kite", "cup", "hat", "boat", "tree"]


def short_questions(count, seed=0):
    rng = random.Random(seed)
    forms = ["What is the {}'s colour?", "Is the {} big, or small?", "Where is my {}?"]
    return [rng.choice(forms).format(rng.choice(NOUNS)) for _ in range(count)]


def long_questions(count, seed=0):
    rng = random.Random(seed)
    forms = ["Is the {} behind the {} as big as the {}?", "Count each {} near a {} and under a {}"]
    return [rng.choice(forms).format(*rng.sample(NOUNS, 3)) for _ in range(count)]


def write_jsonl(path, rows):
    records = [{"question": row} if isinstance(row, str) else row for row in rows]
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def noise(seed, brightest=255, size=(40, 32)):
    pixels = np.random.default_rng(seed).integers(0, brightest, (size[1], size[0], 3), np.uint8)
    return Image.fromarray(pixels)


def write_images(folder, seeds, brightest=255):
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        noise(seed, brightest).save(folder / f"{seed}.png")
    return folder

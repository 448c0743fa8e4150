"""Small shapes worlds: a source, a darker one, and one whose questions are worded otherwise."""

import numpy as np
from msgspec.structs import replace
from PIL import Image

import vqadata
import vqamodels
from tests.vqamodels import toy
from vqadata import shapes

SMALL = toy.SMALL | {"updn": {"width": 12, "word_dim": 8}}


def bands(image):
    """An extractor whose number of regions varies: the mean colours of two to four bands."""
    pixels = np.asarray(image) / 255
    parts = np.array_split(pixels, 2 + int(pixels.sum()) % 3)
    return np.stack([part.mean((0, 1)) for part in parts]), [[0, 0, *image.size]] * len(parts)


def quarters(image):
    """An extractor of a grid: the mean colours of 2×2 cells."""
    boxes = np.array([[0, 0, 1, 1], [1, 0, 2, 1], [0, 1, 1, 2], [1, 1, 2, 2]]) * image.width / 2
    return np.asarray(image.resize((2, 2), Image.Resampling.BOX)).reshape(4, 3) / 255, boxes


def write_domains(folder):
    """NAME.jsonl and NAME-val.jsonl for each domain, and three stores."""
    everything = []
    for seed, name in enumerate(["source", "dark", "worded", "same"]):
        shapes.write_world(folder / name, images=30, questions=4, size=48, seed=seed)
        samples = list(vqadata.load(folder / name / "samples.jsonl"))
        if name == "dark":
            for path in {sample.image for sample in samples}:
                Image.eval(Image.open(path), lambda value: value // 3).save(path)
        if name == "worded":
            samples = [replace(s, question=f"{s.question} tell me, please") for s in samples]
        held = {sample.image_id for sample in samples[-16:]}
        vqadata.save([s for s in samples if s.image_id not in held], folder / f"{name}.jsonl")
        vqadata.save([s for s in samples if s.image_id in held], folder / f"{name}-val.jsonl")
        everything += samples
    for store in ("pixels", "bands", "quarters"):
        source = "pixels:16" if store == "pixels" else f"tests.adapt.vqa.domains:{store}"
        vqamodels.extract_features(everything, folder / store, vqamodels.create_extractor(source))
    return folder


def table(domains, out, model="updn", store="pixels", steps=4):
    stem = {"stem": {"channels": [6, 6], "strides": [2, 2]}} if store == "pixels" else {}
    return {
        "out": str(out),
        "data": {
            "train": str(domains / "source.jsonl"),
            "val": str(domains / "source-val.jsonl"),
            "features": [str(domains / store)],
        },
        "model": {"name": model, "options": SMALL.get(model, {}), **stem},
        "training": {
            "steps": steps,
            "batch_size": 16,
            "learning_rate": 0.01,
            "validate_every": 1000,
            "workers": 0,
        },
    }


def configure(*arguments, **options):
    return vqamodels.parse_config(table(*arguments, **options))

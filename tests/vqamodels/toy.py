"""A dataset small enough to learn in a second: patches of one colour, and questions about them."""

import numpy as np
from PIL import Image

import vqadata
import vqamodels
from vqadata import Sample

COLORS = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255)}
WORDS = [*COLORS, "cyan", "yes", "no", "color", "unknown", "what", "patch"]
SMALL = {
    "updn": {"width": 16, "word_dim": 8, "dropout": 0.0},
    "mac": {"width": 16, "word_dim": 8, "steps": 2, "stem_kernel": 1, "head_width": 16},
    "relnet": {"width": 8, "word_dim": 8, "question_width": 8, "head_width": 16},
    "tbd": {"width": 4, "projection": 4, "hidden": 8, "parser_width": 8, "word_dim": 8},
    "nscl": {"width": 8, "concept_dim": 4, "parser_width": 8, "word_dim": 8},
    "question_only": {"width": 16, "word_dim": 8},
    "lxmert": {
        "width": 16,
        "heads": 2,
        "feed_forward": 16,
        "language_layers": 1,
        "region_layers": 1,
        "cross_layers": 1,
        "dropout": 0.0,
    },
}
ALL_HEADS = {"projection": 1.0, "type_exposure": 1.0, "pairwise": 1.0}
EXTRACTOR = "tests.vqamodels.toy:halves"


def halves(image):
    """An extractor: the mean colours of the upper and the lower half."""
    upper, lower = np.array_split(np.asarray(image) / 255, 2)
    width, height = image.size
    boxes = [[0, 0, width, height / 2], [0, height / 2, width, height]]
    return np.stack([upper.mean((0, 1)), lower.mean((0, 1))]), boxes


def patch(path, rgb, seed):
    noise = np.random.default_rng(seed).integers(-20, 20, (8, 8, 3))
    Image.fromarray((noise + rgb).clip(0, 255).astype(np.uint8)).save(path)
    return str(path)


def _mutant(parent, kind, effect, question, answer, image=None):
    name = f"{parent.question_id}-{kind}"
    return Sample(
        name,
        name if image else parent.image_id,
        question,
        [answer],
        image or parent.image,
        parent_id=parent.question_id,
        mutation={"kind": kind, "effect": effect},
    )


def write_dataset(folder):
    """train.jsonl, val.jsonl, mutants.jsonl, features/, pixels/ and glove.txt."""
    train, val, mutants = [], [], []
    for i in range(30):
        color, asked = list(COLORS)[i % 3], list(COLORS)[i // 3 % 3]
        image = patch(folder / f"{i}.png", COLORS[color], i)
        what = Sample(f"{i}0", str(i), "What color is the patch?", [color], image)
        right = color == asked
        whether = Sample(f"{i}1", str(i), f"Is it {asked}?", ["yes" if right else "no"], image)
        (train if i < 24 else val).extend([what, whether])
        if i < 12:
            negated = f"Is it not {asked}?"
            mutants.append(_mutant(whether, "negate", "changes", negated, "no" if right else "yes"))
            mutants.append(_mutant(what, "mask", "category", "What color is the [MASK]?", "color"))
            if color == "red":
                inverted = patch(folder / f"{i}-inverted.png", (0, 255, 255), i)
                mutants.append(_mutant(what, "invert", "changes", what.question, "cyan", inverted))
    for name, samples in (("train", train), ("val", val), ("mutants", mutants)):
        vqadata.save(samples, folder / f"{name}.jsonl")
    extractor = vqamodels.create_extractor(EXTRACTOR)
    vqamodels.extract_features(train + val + mutants, folder / "features", extractor)
    pixels = vqamodels.create_extractor("pixels:8")
    vqamodels.extract_features(train + val + mutants, folder / "pixels", pixels)
    vectors = np.random.default_rng(0).normal(size=(len(WORDS), 8))
    lines = [" ".join([word, *map(str, row)]) for word, row in zip(WORDS, vectors, strict=True)]
    (folder / "glove.txt").write_text("\n".join(lines))


def configure(toy, out, model="updn", *, data=(), heads=(), debias=(), training=(), **options):
    return vqamodels.parse_config(
        {
            "out": str(out),
            "data": {
                "train": str(toy / "train.jsonl"),
                "val": str(toy / "val.jsonl"),
                "mutants": [str(toy / "mutants.jsonl")],
                "features": [str(toy / "features")],
                **dict(data),
            },
            "model": {"name": model, "options": SMALL.get(model, {}) | options},
            "heads": {"answer_vectors": str(toy / "glove.txt"), **dict(heads)},
            "debias": {"methods": list(debias)},
            "training": {
                "steps": 6,
                "batch_size": 16,
                "learning_rate": 0.02,
                "validate_every": 50,
                "workers": 0,
                **dict(training),
            },
        }
    )

"""An adapted VQA step against a plain one on as many samples, through the trainer, on one core."""

import tempfile
from pathlib import Path

import torch

import vqadata
import vqamodels
from benchmarks.harness import duration, print_table, race
from vqa_adapt.vqa.terms import Alignment
from vqadata.shapes import write_world
from vqamodels.training.trainer import Trainer

CONFIGS = Path(__file__).parents[1] / "configs"
METHODS = ["dann", "moments", "mmd"]


def stepper(folder, family, method=None, sides=()):
    """A plain step has 256 source samples; an adapted one 128 of each domain."""
    settings = {
        "out": str(folder / "run"),
        "data.train": str(folder / "samples.jsonl"),
        "data.val": None,
        "data.features": [str(folder / "pixels")],
        "training.batch_size": 128 if method else 256,
    }
    config = vqamodels.load_config(CONFIGS / f"shapes-{family}.toml", settings)

    def terms(backbone):
        widths = {"image": config.model.stem.channels[-1], "question": backbone.question_dim}
        return {"adapt": Alignment(method, dict.fromkeys(sides, 1.0), widths)}

    target = vqamodels.Target(vqadata.load(folder / "samples.jsonl"), "question" in sides)
    trainer = Trainer(config, terms, target) if method else Trainer(config)
    batches = trainer.batches()
    return lambda: trainer.step(next(batches))


def rows(folder):
    for family in ("mac", "relnet", "lxmert"):
        steps = {"plain": stepper(folder, family)}
        for sides in (["image"], ["image", "question"]):
            steps |= {f"{m} {sides}": stepper(folder, family, m, sides) for m in METHODS}
        plain, *adapted = race(steps, rounds=15, seconds=0.03).values()
        yield [family, duration(plain), *(f"{seconds / plain:.2f}×" for seconds in adapted)]


if __name__ == "__main__":
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_world(folder, images=500)
        samples = vqadata.load(folder / "samples.jsonl")
        vqamodels.extract_features(
            samples, folder / "pixels", vqamodels.create_extractor("pixels:64")
        )
        columns = [f"{method}, {sides}" for sides in ("image", "both") for method in METHODS]
        print_table(["Model", "Plain step", *columns], rows(folder))

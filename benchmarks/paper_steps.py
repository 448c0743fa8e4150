"""The time and memory of a training step of each full-scale config, on a GPU.

    python -m benchmarks.paper_steps [fp32] [bf16] [fp16]

Models and batches have their full size. Features and questions are random, and go through the
trainer from files that the system has cached. Programs are real ones of CLEVR's.
"""

import gc
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from msgspec.structs import replace

import vqadata
import vqamodels
from benchmarks.harness import duration, print_table, require_data
from benchmarks.training_cost import write_dataset
from vqamodels.backbones.base import grid_boxes
from vqamodels.features.store import ExtractorInfo, StoreWriter, id_key
from vqamodels.training.trainer import Trainer

CONFIGS = Path(__file__).parents[1] / "configs"
IMAGES, QUESTIONS, WORDS = 256, 10, 40
WARM_UP, STEPS = 5, 20
# By the name of the store that a config reads: its kind, rows and width.
STORES: dict[str, Any] = {
    "clevr-pixels": ("pixels", 128, 128 * 3),
    "clevr-grid": ("grid", 196, 1024),
    "clevr-regions": ("regions", 12, 256),
}


def write_clevr(folder: Path) -> None:
    random = np.random.default_rng(0)
    real = vqadata.load(require_data() / "clevr/questions_with_programs.jsonl")
    samples = [
        replace(
            sample,
            question_id=str(i),
            question=" ".join(map(str, random.integers(90, size=WORDS))),
            image_id=str(i // QUESTIONS),
            image=None,
        )
        for i, sample in enumerate(islice(cycle(real), IMAGES * QUESTIONS))
    ]
    vqadata.save(samples[:-QUESTIONS], folder / "train.jsonl")
    vqadata.save(samples[-QUESTIONS:], folder / "val.jsonl")
    for name, (kind, rows, width) in STORES.items():
        features = random.random((rows + IMAGES, width)).astype(np.float16)
        boxes = grid_boxes(14).numpy() if kind == "grid" else random.random((rows, 4))
        with StoreWriter(folder / name, ExtractorInfo(name, kind)) as writer:
            for image in range(IMAGES):
                writer.add(id_key(str(image)), features[image:][:rows], boxes)


def configs(folder: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each config's name, and the settings that point it at the random data."""
    for data, write in (("vqacp2", lambda f: write_dataset(f, 1000)), ("clevr", write_clevr)):
        (here := folder / data).mkdir()
        write(here)
        for path in sorted(set(CONFIGS.glob(f"{data}-*.toml")) - {CONFIGS / "clevr-study.toml"}):
            store = Path(vqamodels.load_config(path).data.features[0]).name
            settings = {f"data.{part}": str(here / f"{part}.jsonl") for part in ("train", "val")}
            settings |= {"data.features": [str(here / store)], "out": str(here / path.stem)}
            settings |= {"model.pretrained": None, "model.word_vectors": None}
            settings |= {"training.epochs": None, "training.steps": WARM_UP + STEPS}
            if "lxmert" in path.stem:
                settings["model.tokenizer"] = "google-bert/bert-base-uncased"
            if data == "vqacp2":
                settings |= {"data.mutants": [], "data.min_answer_count": 1}
                settings["heads.answer_vectors"] = str(here / "glove.txt")
            yield path.stem, settings


def measure(name: str, settings: dict[str, Any]) -> list[str]:
    gc.collect()
    torch.cuda.reset_peak_memory_stats()
    trainer = Trainer(vqamodels.load_config(CONFIGS / f"{name}.toml", settings))
    for step, batch in enumerate(trainer.batches(), 1):
        losses = trainer.step(batch)
        if step == WARM_UP:
            torch.cuda.synchronize()
            start = time.perf_counter()
    assert sum(losses.values()).isfinite(), losses
    seconds = (time.perf_counter() - start) / STEPS
    return [duration(seconds), f"{torch.cuda.max_memory_allocated() / 1e9:.2g} GB"]


def main() -> None:
    if not torch.cuda.is_available():
        return print("skipped: no CUDA device")
    precisions = sys.argv[1:] or ["fp32", "bf16"]
    header = ["Config", *(f"{p} {what}" for p in precisions for what in ("step", "memory"))]
    with tempfile.TemporaryDirectory() as folder:
        rows = (
            [
                name,
                *(c for p in precisions for c in measure(name, data | {"training.precision": p})),
            ]
            for name, data in configs(Path(folder))
        )
        return print_table(header, rows)


if __name__ == "__main__":
    main()

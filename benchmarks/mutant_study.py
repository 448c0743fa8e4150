"""MUTANT's study on the shapes world with changed priors: one table and one plot.

    python -m benchmarks.mutant_study [--out out/mutant-study] [--seeds 1 2 3] [--workers 2]

Each seed renders its own world, splits it by VQA-CP's recipe, mutates the training part, extracts
features from the pictures, and trains every row for the same number of steps. Finished work is
kept, so the same command carries on after a kill.
"""

import argparse
import json
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import torch

import vqa_mutagen
import vqadata
import vqamodels
from benchmarks.mutant_report import Scores, write_plot, write_table
from benchmarks.shapes_detector import load_detector
from vqa_mutagen.kinds import IMAGE_KINDS, KINDS, QUESTION_KINDS
from vqadata.shapes import write_world

IMAGES = 3000
TRAINING = {
    "steps": 2000,
    "optimizer": "adamw",
    "learning_rate": 5e-3,
    "schedule": "linear",
    "warmup": 0.05,
    "clip": 1.0,
    "validate_every": 1000,
    "workers": 0,
}
BATCH_SIZES = {"question_only": 128, "updn": 128, "lxmert": 64}
OPTIONS = {
    "question_only": {"width": 64, "word_dim": 32},
    "updn": {"width": 64, "word_dim": 32, "dropout": 0.0},
    "lxmert": {
        "width": 32,
        "heads": 4,
        "feed_forward": 64,
        "language_layers": 1,
        "region_layers": 1,
        "cross_layers": 1,
        "dropout": 0.0,
    },
}
HEADS = ("projection", "type_exposure", "pairwise")


class Row(NamedTuple):
    name: str
    model: str = "updn"
    kinds: tuple[str, ...] = ()
    heads: tuple[str, ...] = ()
    debias: tuple[str, ...] = ()
    rebalance: bool = False


ROWS = [
    Row("Question only", "question_only"),
    Row("UpDn"),
    Row("UpDn, answers rebalanced", rebalance=True),
    Row("UpDn, question mutants", kinds=QUESTION_KINDS),
    Row("UpDn, image mutants", kinds=IMAGE_KINDS),
    Row("UpDn, both", kinds=KINDS),
    Row("UpDn, both + projection", kinds=KINDS, heads=("projection",)),
    Row("UpDn, both + type exposure", kinds=KINDS, heads=("type_exposure",)),
    Row("UpDn, both + pairwise", kinds=KINDS, heads=("pairwise",)),
    Row("UpDn, full MUTANT", kinds=KINDS, heads=HEADS),
    Row("UpDn, AReg", debias=("areg",)),
    Row("UpDn, RUBi", debias=("rubi",)),
    Row("UpDn, LMH", debias=("lmh",)),
    Row("UpDn, LMH + CSS", debias=("lmh", "css")),
    Row("UpDn, full MUTANT + LMH", kinds=KINDS, heads=HEADS, debias=("lmh",)),
    Row("LXMERT", "lxmert"),
    Row("LXMERT, both", "lxmert", kinds=KINDS),
    Row("LXMERT, full MUTANT", "lxmert", kinds=KINDS, heads=HEADS),
]


def prepare_world(folder: Path, seed: int) -> None:
    """Renders, splits, mutates and extracts. Each stage skips what it has done before."""
    if not (folder / "world/samples.jsonl").exists():
        write_world(folder / "world", images=IMAGES, seed=seed)
    samples = vqadata.load(folder / "world/samples.jsonl")
    for name, part in vqadata.split_priors(samples, seed).items():
        vqadata.save(part, folder / f"{name}.jsonl")
    mutants = folder / "mutants/mutants.jsonl"
    if not mutants.exists():
        instances = folder / "world/instances.json"
        vqa_mutagen.mutate_dataset(
            folder / "train.jsonl", mutants.parent, instances=instances, seed=seed, workers=1
        )
    detector = load_detector(folder.parent / "detector.safetensors")
    extractor = vqamodels.create_extractor(detector.regions, name="shapes detector")
    vqamodels.extract_features([*samples, *vqadata.load(mutants)], folder / "features", extractor)


def configure(row: Row, folder: Path, seed: int) -> vqamodels.Config:
    data: dict[str, Any] = {
        "train": str(folder / "train.jsonl"),
        "val": str(folder / "val.jsonl"),
        "features": [str(folder / "features")],
        "rebalance": row.rebalance,
    }
    if row.kinds:
        data |= {"mutants": [str(folder / "mutants/mutants.jsonl")], "kinds": row.kinds}
    name = "-".join(word.strip(",").lower() for word in row.name.split() if word != "+")
    return vqamodels.parse_config(
        {
            "out": str(folder / "runs" / name),
            "seed": seed,
            "data": data,
            "model": {"name": row.model, "options": OPTIONS[row.model]},
            "heads": dict.fromkeys(row.heads, 1.0),
            "debias": {"methods": row.debias},
            "training": TRAINING | {"batch_size": BATCH_SIZES[row.model]},
        }
    )


def run_row(row: Row, folder: Path, seed: int) -> Scores:
    """The accuracies, by split and answer type, of the checkpoint that validation chose."""
    config = configure(row, folder, seed)
    saved = Path(config.out) / "scores.json"
    if not saved.exists():
        start = time.process_time()
        model = vqamodels.TrainedModel(vqamodels.train(config).checkpoint)
        scores = {}
        for split in ("val", "test"):
            samples = vqadata.load(folder / f"{split}.jsonl")
            answers = vqamodels.predict(model, samples, features=config.data.features)
            report = vqadata.score(samples, answers)
            scores[split] = {"all": report.overall, **report.per_answer_type}
        with vqadata.atomic_write(saved) as temporary:
            temporary.write_text(json.dumps(scores), encoding="utf-8")
        print(f"seed {seed}, {row.name}: {time.process_time() - start:.0f} s", file=sys.stderr)
    return json.loads(saved.read_text(encoding="utf-8"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default=Path("out/mutant-study"))
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--workers", type=int, default=2, help="runs at a time, a core each")
    options = parser.parse_args()
    folders = {seed: options.out.resolve() / f"seed-{seed}" for seed in options.seeds}
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(options.workers, spawn, torch.set_num_threads, (1,)) as pool:
        pool.submit(load_detector, options.out / "detector.safetensors").result()
        list(pool.map(prepare_world, folders.values(), folders))
        jobs = {
            row.name: [pool.submit(run_row, row, folder, seed) for seed, folder in folders.items()]
            for row in ROWS
        }
        results = {name: [job.result() for job in runs] for name, runs in jobs.items()}
    print(write_table(results, options.out / "table.md"))
    write_plot(results, options.out / "mutant-study.png")


if __name__ == "__main__":
    main()

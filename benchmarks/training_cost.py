"""What training costs at the paper's size: the heads, waiting for data, and the store's memory.

    python -m benchmarks.training_cost [heads] [memory]

UpDn is 1024 wide and reads 36 regions of 2048, 14 tokens and 3,129 answers, in batches of 512.
The data is random, and goes through the trainer from files, as real data would.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import vqadata
import vqamodels
from benchmarks.harness import duration, peak_megabytes, print_table, race
from vqamodels.features.store import ExtractorInfo, StoreWriter, id_key

ANSWERS, BATCH, REGIONS, DIM = 3129, 512, 36, 2048
HEADS = {"projection": 1.0, "type_exposure": 1.0, "pairwise": 1.0}


def write_store(folder: Path, images: range) -> None:
    features = np.random.default_rng(0).random((REGIONS + 100, DIM)).astype(np.float16)
    with StoreWriter(folder, ExtractorInfo("random", "imported")) as writer:
        for image in images:
            rows = features[image % 100 :][:REGIONS]
            writer.add(id_key(str(image)), rows, rows[:, :4])


def write_dataset(folder: Path, images: int) -> None:
    """Every answer once as an original and once as a mutant, so that all rows are in pairs."""
    random = np.random.default_rng(0)

    def sample(name: str, number: int, parent: str | None = None) -> vqadata.Sample:
        question = " ".join(f"w{word}" for word in random.integers(10_000, size=13))
        image = str(random.integers(images))
        return vqadata.Sample(name, image, question, [f"a{number}"], parent_id=parent)

    originals = [sample(str(i), i) for i in range(ANSWERS)]
    mutants = [sample(f"m{i}", (i + 1) % ANSWERS, str(i)) for i in range(ANSWERS)]
    vqadata.save(originals + mutants, folder / "train.jsonl")
    vqadata.save([sample("v", 0)], folder / "val.jsonl")
    lines = (
        f"a{i} " + " ".join(map(str, random.normal(size=300).round(4))) for i in range(ANSWERS)
    )
    (folder / "glove.txt").write_text("\n".join(lines), encoding="utf-8")
    write_store(folder / "features", range(images))


def stepper(folder: Path, heads: dict[str, float], waits: list[float]) -> Callable[[], None]:
    from vqamodels.training.trainer import Trainer

    data = {"train": str(folder / "train.jsonl"), "val": str(folder / "val.jsonl")}
    config = {
        "out": str(folder / "run"),
        "data": data | {"features": [str(folder / "features")]},
        "heads": {"answer_vectors": str(folder / "glove.txt"), **heads},
        "training": {"steps": 1000, "batch_size": BATCH},
    }
    trainer = Trainer(vqamodels.parse_config(config))
    batches = trainer.batches()

    def step() -> None:
        start = time.perf_counter()
        batch = next(batches)
        waits.append(time.perf_counter() - start)
        trainer.step(batch)

    return step


def heads(folder: Path) -> None:
    write_dataset(folder, images=2000)
    settings = {"UpDn": {}, "UpDn with all heads": HEADS}
    waits: dict[str, list[float]] = {name: [] for name in settings}
    steppers = {name: stepper(folder, settings[name], waits[name]) for name in settings}
    seconds = race(steppers, rounds=7, seconds=0)
    print_table(
        ["Model", "A step", "A sample", "Against plain", "Waiting for data"],
        [
            [
                name,
                duration(step),
                duration(step / BATCH),
                f"{step / seconds['UpDn']:.2f}×",
                f"{np.mean(waits[name][1:]) / step:.1%}",
            ]
            for name, step in seconds.items()
        ],
    )


def read_everything(folder: Path) -> Callable[[], None]:
    def read() -> None:
        store = vqamodels.FeatureStore(folder)
        for rows in np.random.default_rng(0).permutation(len(store)).reshape(-1, BATCH):
            store.read(rows)

    return read


def memory(folder: Path) -> None:
    rows, stored = [], 0
    for images in (4 * BATCH, 16 * BATCH, 64 * BATCH):
        write_store(folder, range(stored, images))
        stored = images
        size = sum(path.stat().st_size for path in folder.iterdir())
        peak = peak_megabytes(read_everything, folder)
        rows.append([f"{images:,}", f"{size / 1e6:,.0f} MB", f"{peak:.0f} MB"])
    print_table(["Images", "Store", "Peak memory to read them all, shuffled"], rows)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["heads", "memory"]:
        with tempfile.TemporaryDirectory() as temporary:
            {"heads": heads, "memory": memory}[part](Path(temporary))

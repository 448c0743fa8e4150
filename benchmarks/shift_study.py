"""The studies of Domain-robust VQA on the shapes world: makes their data, and runs them.

    python -m benchmarks.shift_study [--workers 2] [--data-only]

configs/shapes-study.toml holds the grid. Finished work is kept, so the same command carries on.
"""

import argparse
from pathlib import Path

import joblib

import vqa_adapt
import vqa_mutagen
import vqadata
import vqamodels
from vqadata.shapes import write_world
from vqamodels.options import show_log

CONFIG = Path(__file__).parents[1] / "configs/shapes-study.toml"
# One world is cut into these parts, so no two share a scene.
IMAGES = {"train": 6000, "val": 300, "target-train": 6000, "target-val": 300, "test": 600}


def make_data(folder: Path, seed: int) -> None:
    if (folder / "complete").exists():
        return
    write_world(folder / "world", images=sum(IMAGES.values()), seed=seed)
    world = vqadata.load(folder / "world/samples.jsonl")
    names = [name for name, count in IMAGES.items() for _ in range(count)]
    part_of = dict(zip(dict.fromkeys(sample.image_id for sample in world), names, strict=True))
    parts = {name: [s for s in world if part_of[s.image_id] == name] for name in IMAGES}

    def restyled(part: str, style: str) -> list[vqadata.Sample]:
        out = folder / f"{style}-{part}"
        vqa_mutagen.restyle_dataset(parts[part], out, style=style, workers=1)
        return list(vqadata.load(out / "samples.jsonl"))

    files = {name: parts[name] for name in ("train", "val", "test")}
    files |= {f"waves-{name}": restyled(f"target-{name}", "waves") for name in ("train", "val")}
    files |= {f"{style}-test": restyled("test", style) for style in ("waves", "mosaic")}
    for name in ("test", "waves-test", "mosaic-test"):
        files[f"reworded-{name}"] = vqa_mutagen.paraphrase(files[name], seed=seed)
    _store(files, folder, "pixels")
    reworded = {
        f"reworded-{name}": vqa_mutagen.paraphrase(parts[f"target-{name}"], seed=seed)
        for name in ("train", "val")
    }
    _store(reworded, folder, "target-pixels")
    (folder / "complete").touch()


def _store(files: dict[str, list[vqadata.Sample]], folder: Path, store: str) -> None:
    for name, samples in files.items():
        vqadata.save(samples, folder / f"{name}.jsonl")
    everything = [sample for samples in files.values() for sample in samples]
    vqamodels.extract_features(everything, folder / store, vqamodels.create_extractor("pixels:64"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--data-only", action="store_true")
    options = parser.parse_args()
    study = vqa_adapt.load_study(CONFIG)
    joblib.Parallel(options.workers)(
        joblib.delayed(make_data)(Path(study.domains["clean"].seeded(seed).test).parent, seed)
        for seed in study.seeds
    )
    if not options.data_only:
        show_log()
        for table in vqa_adapt.run_study(study, workers=options.workers):
            print(table.markdown())


if __name__ == "__main__":
    main()

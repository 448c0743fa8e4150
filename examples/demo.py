"""The whole toolkit on synthetic scenes: python examples/demo.py [--out out/demo]

It measures a domain gap, mutates a dataset, trains MAC with and without MUTANT, adapts it to
restyled pictures, and writes index.html. Run it again to carry on after an interruption.
"""

import argparse
import os
from pathlib import Path

import jinja2
import joblib

import domaingap
import vqa_adapt
import vqa_mutagen
import vqadata
import vqamodels
from vqadata.shapes import write_world

MAC = Path(__file__).parents[1] / "configs/shapes-mac.toml"
STYLE = "waves"


def store_pixels(out, *datasets):
    samples = [sample for dataset in datasets for sample in vqadata.load(out / dataset)]
    vqamodels.extract_features(samples, out / "pixels", vqamodels.create_extractor("pixels:64"))


def configure(out, name, steps, settings):
    shared = {"out": str(out / name), "data.features": [str(out / "pixels")]}
    return vqamodels.load_config(MAC, shared | {"training.steps": steps} | settings)


def accuracy(out, checkpoint, dataset):
    samples = vqadata.load(out / dataset)
    answers = vqamodels.predict(checkpoint, samples, features=[out / "pixels"])
    return vqadata.score(samples, answers).overall


def train_on_split(out, name, steps, settings):
    """Accuracy under the training set's priors, and under changed ones."""
    data = {"data.train": str(out / "split/train.jsonl"), "data.val": str(out / "split/val.jsonl")}
    checkpoint = vqamodels.train(configure(out, name, steps, data | settings)).checkpoint
    return [accuracy(out, checkpoint, f"split/{part}.jsonl") for part in ("val", "test")]


def with_mutant(out, steps):
    half = vqadata.load(out / "split/train.jsonl")[::2]  # enough, and quicker
    instances = out / "world/instances.json"
    summary = vqa_mutagen.mutate_dataset(half, out / "mutants", instances=instances, workers=1)
    store_pixels(out, "mutants/mutants.jsonl")
    print(f"made {summary.mutants:,} mutants; training MAC with MUTANT", flush=True)
    settings = {f"heads.{head}": 1.0 for head in ("projection", "type_exposure", "pairwise")}
    settings["data.mutants"] = [str(out / "mutants/mutants.jsonl")]
    return {"mutants": summary, "mutant": train_on_split(out, "mutant", steps, settings)}


def across_domains(out, images, steps):
    # Other scenes than the source's. A fifth of them are kept for the test.
    write_world(out / "other-world", images=images // 2, seed=1)
    other = out / "other-world/samples.jsonl"
    vqa_mutagen.restyle_dataset(other, out / "restyled", style=STYLE, workers=1)
    store_pixels(out, "restyled/samples.jsonl")
    restyled = vqadata.load(out / "restyled/samples.jsonl")
    held = set(list(dict.fromkeys(sample.image_id for sample in restyled))[::5])
    vqadata.save([s for s in restyled if s.image_id in held], out / "restyled-test.jsonl")
    gaps = domaingap.compare(
        {"world": out / "world/samples.jsonl", "restyled": out / "restyled/samples.jsonl"},
        features=["appearance", "syntax"],
        max_samples=min(100, images // 5),
        html=out / "gap.html",
    ).gaps
    print("measured the gap; training MAC on the source, then adapting it", flush=True)
    data = {"data.train": str(out / "world/samples.jsonl"), "data.val": None, "data.holdout": 0.05}
    target = [sample for sample in restyled if sample.image_id not in held]
    result = vqa_adapt.adapt(configure(out, "adapt", steps, data), target)
    checkpoints = result.source_checkpoint, result.checkpoint
    scores = [accuracy(out, checkpoint, "restyled-test.jsonl") for checkpoint in checkpoints]
    return {"gaps": gaps, "adaptation": result, "target": scores}


def without_mutant(out, steps):
    print("training MAC without MUTANT", flush=True)
    return {"plain": train_on_split(out, "plain", steps, {})}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out/demo"))
    parser.add_argument("--images", type=int, default=4000)
    parser.add_argument("--steps", type=int, default=2500)
    options = parser.parse_args()
    out, images, steps = options.out.resolve(), options.images, options.steps
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")

    print(f"making a world of {images:,} scenes", flush=True)
    write_world(out / "world", images=images)
    world = vqadata.load(out / "world/samples.jsonl")
    vqadata.save_splits(vqadata.split_priors(world), out / "split")
    store_pixels(out, "world/samples.jsonl")
    jobs = [
        joblib.delayed(with_mutant)(out, steps),
        joblib.delayed(across_domains)(out, images, steps),
        joblib.delayed(without_mutant)(out, steps),
    ]
    found = {"images": images, "questions": len(world), "steps": steps, "style": STYLE}
    with joblib.parallel_config("loky", inner_max_num_threads=1):  # the models are tiny
        for part in joblib.Parallel(min(len(jobs), joblib.cpu_count()))(jobs):
            found |= part

    for name in ("world", "restyled"):
        samples = vqadata.load(out / name / "samples.jsonl")
        pictures = list(dict.fromkeys(sample.image for sample in samples))[:4]
        found[name] = [Path(picture).relative_to(out).as_posix() for picture in pictures]
    template = Path(__file__).with_name("demo.html.jinja").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined)
    (out / "index.html").write_text(page.render(found), encoding="utf-8")
    print(f"open {out / 'index.html'}")


if __name__ == "__main__":
    main()

"""Seeded inputs of a given scale, unlike those that the features were developed on.

An input is a function here that writes `path`. Its other parameters, and a feature's, name inputs.
"""

import base64
import csv
import inspect
import json
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import vqa_mutagen
import vqadata
import vqamodels
from vqadata.shapes import write_world

T5 = "google-t5/t5-small"
_MAKERS: dict[str, tuple[Callable[..., object], str]] = {}
_NOUNS = ["dog", "kettle", "ladder", "woman", "ferry", "parrot", "sofa", "tractor", "lamp", "boy"]
_FORMS = {
    "Is the {} near the {}?": ["yes", "no"],
    "How many {}s are behind the {}?": ["2", "three", "0", "11"],
    "What color is the {} on the {}?": ["red", "dark blue", "Black and white"],
    "Why might the {} that stands by the old {} have been moved?": _NOUNS,
}


@dataclass(frozen=True)
class Inputs:
    folder: Path
    scale: int
    seed: int

    def __getitem__(self, name: str) -> Any:
        """An input's path, made at first use; or `scale` or `seed`."""
        if name not in _MAKERS:
            return getattr(self, name)
        make, suffix = _MAKERS[name]
        path = self.folder / f"{name}{suffix}"
        if not path.exists():
            make(**self.arguments(make, path=path))
        return path

    def arguments(self, function: Callable[..., object], **given: object) -> dict[str, Any]:
        names = inspect.signature(function).parameters
        return {name: given[name] if name in given else self[name] for name in names}


def _input(suffix: str = "") -> Callable[[Callable[..., object]], None]:
    return lambda make: _MAKERS.update({make.__name__: (make, suffix)})


def _samples(count: int, seed: int) -> Iterator[vqadata.Sample]:
    """Questions with a long tail of made-up words, and ten answers that do not all agree."""
    rng = random.Random(seed)

    def noun() -> str:
        return rng.choice(_NOUNS) if rng.random() < 0.7 else "".join(rng.sample("aeioubklmnrt", 5))

    for index in range(count):
        form, answers = rng.choice(list(_FORMS.items()))
        given = rng.choices([rng.choice(answers), rng.choice(answers), noun()], [18, 1, 1], k=10)
        yield vqadata.Sample(str(index), str(index // 5), form.format(noun(), noun()), given)


def _write_table(path: Path, rows: list[list[str]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def _write_answers(path: Path, data: Path, answer: Callable[[vqadata.Sample], str]) -> None:
    path.write_text(json.dumps({s.question_id: answer(s) for s in vqadata.load(data)}))


@_input(".jsonl")
def questions(path: Path, scale: int, seed: int) -> None:
    vqadata.save(_samples(5000 * scale, seed), path)


@_input(".jsonl")
def some_questions(path: Path, scale: int, seed: int) -> None:
    vqadata.save(_samples(1000 * scale, seed + 1), path)


@_input(".jsonl")
def few_questions(path: Path, scale: int, seed: int) -> None:
    vqadata.save(_samples(12 * scale, seed + 2), path)


@_input(".csv")
def rewordings(path: Path, few_questions: Path) -> None:
    rows = [[s.question, f"Tell me: {s.question}"] for s in vqadata.load(few_questions)]
    _write_table(path, [["question1", "question2"], *rows])


@_input()
def official(path: Path, questions: Path) -> None:
    vqadata.save_vqa(vqadata.load(questions), path)


@_input(".csv")
def table(path: Path, questions: Path) -> None:
    rows = [[s.question, "|".join(s.answers)] for s in vqadata.load(questions)]
    _write_table(path, [["Question", "Answers"], *rows])


@_input()
def parquet(path: Path, questions: Path) -> None:
    vqadata.save_huggingface(vqadata.load(questions), path)


@_input(".json")
def results(path: Path, questions: Path) -> None:
    _write_answers(path, questions, lambda sample: sample.answers[0])


@_input(".json")
def replies(path: Path, questions: Path) -> None:
    _write_answers(path, questions, lambda s: f"In picture {s.image_id}, it is {s.answers[1]}.")


@_input(".npy")
def vectors(path: Path, scale: int, seed: int) -> None:
    """Heavy tails, an offset and an odd width."""
    rows = np.random.default_rng(seed).standard_t(4, (1000 * scale, 333))
    np.save(path, rows.astype(np.float32) + 7)


@_input(".npy")
def other_vectors(path: Path, vectors: Path) -> None:
    np.save(path, np.load(vectors)[:, ::-1] * 1.05)


@_input()
def world(path: Path, scale: int, seed: int) -> None:
    write_world(path, images=30 * scale, seed=seed, questions=11, size=144)


@_input()
def mutants(path: Path, world: Path) -> None:
    vqa_mutagen.mutate_dataset(world, path, instances=world / "instances.json")


@_input(".json")
def world_results(path: Path, world: Path, mutants: Path) -> None:
    samples = [*vqadata.load(world), *vqadata.load(mutants / "mutants.jsonl")]
    path.write_text(json.dumps({sample.question_id: "yes" for sample in samples}))


@_input(".jsonl")
def restyled(path: Path, world: Path) -> None:
    vqa_mutagen.restyle_dataset(world, path.with_suffix(""), style="brush")
    vqadata.save(vqadata.load(path.with_suffix("") / "samples.jsonl"), path)


@_input(".jsonl")
def photos(path: Path, scale: int, seed: int) -> None:
    """Smooth noise as JPEG files of about 600 by 450 pixels, with a question each."""
    rng, samples = np.random.default_rng(seed), []
    path.with_suffix("").mkdir()
    for name in map(str, range(3 * scale)):
        file = path.with_suffix("") / f"{name}.jpg"
        small = Image.fromarray(rng.integers(256, size=(40, 50, 3), dtype=np.uint8))
        small.resize((rng.integers(500, 700), rng.integers(400, 500))).save(file)
        samples.append(vqadata.Sample(name, name, "Is there a cube?", ["no"], str(file)))
    vqadata.save(samples, path)


@_input()
def decoder(path: Path, photos: Path) -> None:
    folder = photos.with_suffix("")
    vqa_mutagen.train_decoder(folder, path, styles=folder, steps=1, batch_size=1)


@_input(".tsv")
def regions(path: Path, scale: int, seed: int) -> None:
    rng, boxes = np.random.default_rng(seed), np.tile(np.float32([0, 0, 99, 99]), 36)
    with path.open("wb") as file:
        for image in range(40 * scale):
            arrays = map(base64.b64encode, [boxes, rng.random((36, 2048), np.float32)])
            file.write(b"\t".join([b"%d\t640\t480\t36" % image, *arrays]) + b"\n")


@_input()
def store(path: Path, world: Path, mutants: Path, restyled: Path) -> None:
    files = world, mutants / "mutants.jsonl", restyled
    samples = [sample for file in files for sample in vqadata.load(file)]
    vqamodels.extract_features(samples, path, vqamodels.create_extractor("pixels:48"))


def cells(image: Image.Image) -> tuple[np.ndarray, np.ndarray]:
    """An extractor of one's own: the colours of a 5 by 5 grid."""
    y, x = np.divmod(np.arange(25), 5)
    colours = np.asarray(image.resize((5, 5))).reshape(25, 3) / 255
    return colours, np.stack([x, y, x + 1, y + 1], axis=1) * image.width / 5


@_input()
def grids(path: Path, world: Path) -> None:
    extractor = vqamodels.create_extractor(f"{__name__}:cells")
    vqamodels.extract_features(vqadata.load(world), path, extractor)


@_input(".toml")
def config(path: Path, world: Path, store: Path) -> None:
    path.write_text(f"""out = "run"
data = {{ train = "{world}/samples.jsonl", holdout = 0.1, features = ["{store}"] }}
model = {{ name = "updn", options = {{ width = 40, word_dim = 24 }} }}
training = {{ epochs = 1, batch_size = 88, questions_per_image = 11 }}
""")


@_input()
def run(path: Path, config: Path) -> None:
    vqamodels.train(vqamodels.load_config(config))


@_input(".toml")
def study(path: Path, config: Path, world: Path, restyled: Path, store: Path) -> None:
    split = path.with_name("split")
    vqadata.save_splits(vqadata.split_priors(vqadata.load(world)), split)
    path.write_text(f"""out = "study"
seeds = [0]
models = {{ small = "{config}" }}
domains.clean.train = "{split}/train.jsonl"
domains.clean.test = "{split}/test.jsonl"
domains.clean.features = ["{store}"]
domains.styled = {{ test = "{restyled}", features = ["{store}"] }}
tables = [{{ kind = "shifts", source = "clean", targets = ["styled"] }}]
""")

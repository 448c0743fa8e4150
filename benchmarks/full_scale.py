"""The unit costs from which docs/how-to/full-scale.md works out the papers' experiments.

    python -m benchmarks.full_scale [data] [memory] [models]

Times are processor time, so run it on one thread (OMP_NUM_THREADS=1). FLOPs are those of matrix
products and convolutions, forward and backward, in the plain torch forms that a GPU would run.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from msgspec.structs import replace
from PIL import Image
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

import vqa_mutagen
import vqadata
import vqamodels
from benchmarks.harness import duration, peak_megabytes, print_table, require_data
from benchmarks.paper_configs import CLEVR_EXTRACTORS, CONFIGS
from benchmarks.training_cost import write_dataset
from vqamodels.features.store import ExtractorInfo, StoreWriter, id_key
from vqamodels.heads.term import Batch
from vqamodels.training.setup import set_up
from vqamodels.training.trainer import Trainer

EXTRACTORS = {"vqa": {"source": "microsoft/resnet-50", "regions": 36}, **CLEVR_EXTRACTORS}
PICTURES, WORDS, LOADED = 4, 40, 20_000


def seconds(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def flops(call: Callable[[], object]) -> int:
    """The counter does not know the CPU's fused kernels, so they are switched off."""
    with (
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
        patch("vqamodels.backbones.dense._HAS_ONEDNN", False),
        sdpa_kernel(SDPBackend.MATH),
        FlopCounterMode(display=False) as counter,
    ):
        call()
    return counter.get_total_flops()


def kilobytes(files: Iterable[Path], count: int) -> str:
    return f"{sum(file.stat().st_size for file in files) / count / 1e3:.3g} kB"


def clevr_pictures(count: int) -> list[Path]:
    return sorted((require_data() / "images/clevr").iterdir())[:count]


def data(folder: Path) -> None:
    coco, out = require_data() / "coco", folder / "mutants"
    asked = [s for s in vqadata.load(coco / "questions.jsonl") if s.question_id.startswith("v")]
    options = {"instances": coco / "instances.json", "workers": 1}
    mutating = seconds(lambda: vqa_mutagen.mutate_dataset(asked, out, **options))
    mutants, edited = vqadata.load(out / "mutants.jsonl"), list((out / "images").iterdir())
    childless = len(asked) - len({mutant.parent_id for mutant in mutants})

    scenes = []
    for path in clevr_pictures(40):  # CLEVR's own are PNGs
        Image.open(path).save(png := folder / f"{path.stem}.png")
        scenes.append(vqadata.Sample(path.stem, path.stem, "?", [], image=str(png)))
    style, painted = require_data() / "images/styles", folder / "restyled"
    options = {"style": min(style.iterdir()), "workers": 1}
    restyling = seconds(lambda: vqa_mutagen.restyle_dataset(scenes, painted, **options))
    print_table(
        ["Unit", "Measured"],
        {
            "mutating a question": duration(mutating / len(asked)),
            "mutants a question": f"{len(mutants) / len(asked):.2f}",
            "questions without a mutant": f"{childless / len(asked):.1%}",
            "edited images a question": f"{len(edited) / len(asked):.2f}",
            "a mutant's line": kilobytes([out / "mutants.jsonl"], len(mutants)),
            "an edited image": kilobytes(edited, len(edited)),
            "restyling a CLEVR image": duration(restyling / len(scenes)),
            "a restyled CLEVR image": kilobytes((painted / "images").iterdir(), len(scenes)),
        }.items(),
    )


def load(file: Path) -> Callable[[], object]:
    table = {
        "out": "",
        "data": {"train": str(file), "features": [str(file.parent / "store")]},
        "model": {"options": {"width": 8, "word_dim": 8}},
        "training": {"steps": 1},
    }
    return lambda: set_up(vqamodels.parse_config(table))


def memory(folder: Path) -> None:
    """Setting up a run on real questions, with a model and features too small to count."""
    vqa = vqadata.load(require_data() / "questions/large/vqa2_60k.jsonl.gz")[:LOADED]
    clevr = vqadata.load(require_data() / "clevr/questions_with_programs.jsonl")
    rows = []
    for name, samples in (("VQA v2", vqa), ("CLEVR, with its program", clevr)):
        numbered = enumerate(islice(cycle(samples), LOADED))
        copies = (replace(s, question_id=str(i), image_id=str(i % 99)) for i, s in numbered)
        vqadata.save(copies, file := folder / name / "train.jsonl")
        with StoreWriter(file.parent / "store", ExtractorInfo("none", "imported")) as writer:
            for image in range(99):
                writer.add(id_key(str(image)), np.zeros((1, 4)), np.zeros((1, 4)))
        peak = peak_megabytes(load, file) * 1e3 / LOADED
        rows.append([name, kilobytes([file], LOADED), f"{peak:.2g} kB"])
    print_table(["A sample of", "On disk", "Peak memory in a training process"], rows)


def write_clevr(folder: Path) -> list[vqadata.Sample]:
    """Real programs under random questions. The first rows have one of the median length."""
    real = vqadata.load(require_data() / "clevr/questions_with_programs.jsonl")
    typical = sorted(real, key=lambda sample: len(sample.program))[len(real) // 2]
    words, pictures = np.random.default_rng(0), cycle(clevr_pictures(PICTURES))
    samples = [
        replace(
            sample,
            question_id=str(i),
            question=" ".join(map(str, words.integers(90, size=WORDS))),
            image_id=picture.stem,
            image=str(picture),
        )
        for i, (sample, picture) in enumerate(zip([typical] * 4 + real, pictures, strict=False))
    ]
    vqadata.save(samples[:-1], folder / "train.jsonl")
    vqadata.save(samples[-1:], folder / "val.jsonl")
    print(f"A program of {len(typical.program)} steps stands for CLEVR's.")
    return samples


def extractor_row(samples: list[vqadata.Sample], store: Path) -> list[str]:
    options = EXTRACTORS[store.name]
    extractor = vqamodels.create_extractor(**options)
    count = flops(lambda: extractor([Image.open(samples[0].image)]))
    taken = seconds(lambda: vqamodels.extract_features(samples, store, extractor)) / PICTURES
    size = kilobytes(store.glob("shard-*"), PICTURES)
    return [json.dumps(options), f"{count / 1e9:.3g}", duration(taken), size]


def tensor_bytes(tensors: Iterable[torch.Tensor]) -> int:
    return sum(
        {t.untyped_storage().data_ptr(): t.untyped_storage().nbytes() for t in tensors}.values()
    )


def model_row(name: str, folder: Path, rows: list[int], overrides: dict[str, Any]) -> list[str]:
    """A sample's cost is half the difference between batches of four and of two."""
    files = {f"data.{part}": str(folder / f"{part}.jsonl") for part in ("train", "val")}
    files |= {"out": str(folder / name), "model.pretrained": None, "model.word_vectors": None}
    if "lxmert" in name:
        files["model.tokenizer"] = "google-bert/bert-base-uncased"
    trainer = Trainer(vqamodels.load_config(CONFIGS / f"{name}.toml", files | overrides))
    two, four = (
        trainer.setup.train.read(np.array(rows[:size])).to(torch.device("cpu"), 0.5)
        for size in (2, 4)
    )

    def learn(batch: Batch) -> None:
        sum(trainer.objective(batch).values()).backward()

    def measure(batch: Batch) -> np.ndarray:
        saved: list[torch.Tensor] = []

        def keep(tensor: torch.Tensor) -> torch.Tensor:
            saved.append(tensor)
            return tensor

        with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
            return np.array([flops(lambda: learn(batch)), tensor_bytes(saved)])

    count, activations = (measure(four) - measure(two)) / 2
    trainer.step(four)
    taken = min(seconds(lambda: learn(four)) for _ in range(2)) / 4
    weights = tensor_bytes(trainer.objective.state_dict().values())
    state = tensor_bytes(t for each in trainer.optimizer.state.values() for t in each.values())
    return [
        name,
        f"{sum(p.numel() for p in trainer.parameters) / 1e6:.3g} M",
        f"{count / 1e9:.3g}",
        f"{activations / 1e6:.3g} MB",
        duration(taken),
        f"{(2 * weights + state) / 1e6:,.0f} MB",
    ]


def model_rows(folder: Path) -> Iterator[list[str]]:
    vqa = folder / "random"
    vqa.mkdir()
    write_dataset(vqa, images=100)
    overrides = {
        "data.features": [str(vqa / "features")],
        "data.mutants": [],
        "data.min_answer_count": 1,
        "heads.answer_vectors": str(vqa / "glove.txt"),
    }
    for name in ("updn", "lxmert"):
        yield model_row(f"vqacp2-{name}", vqa, [0, 3129, 1, 3130], overrides)  # two pairs
    for name in ("relnet", "mac", "tbd", "nscl", "lxmert"):
        store = Path(vqamodels.load_config(CONFIGS / f"clevr-{name}.toml").data.features[0]).name
        stores = {"data.features": [str(folder / store)]}
        yield model_row(f"clevr-{name}", folder, [0, 1, 2, 3], stores)


def models(folder: Path) -> None:
    samples = write_clevr(folder)
    stores = (extractor_row(samples, folder / name) for name in EXTRACTORS)
    print_table(["Extractor", "GFLOP an image", "One core", "Stored"], stores)
    header = ["Config", "Parameters", "GFLOP", "Activations", "One core", "Checkpoints"]
    print_table(header, model_rows(folder))


if __name__ == "__main__":
    for part in sys.argv[1:] or ["data", "memory", "models"]:
        with tempfile.TemporaryDirectory() as temporary:
            {"data": data, "memory": memory, "models": models}[part](Path(temporary))

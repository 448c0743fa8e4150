"""Runs the full-scale configs for a few steps on real COCO and CLEVR images and questions.

    python -m benchmarks.paper_configs [vqa|clevr ...]

The models keep their full size. BERT's weights stand in for the public LXMERT's, the default
sentence encoder for GloVe, and ResNet-50 for ResNet-101. It shows that the configs run, and nothing
about accuracy.
"""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import vqa_mutagen
import vqadata
import vqamodels
from benchmarks.harness import print_table, require_data

CONFIGS = Path(__file__).parents[1] / "configs"
STEPS, COCO_IMAGES = 3, 12
CLEVR_EXTRACTORS: dict[str, dict[str, Any]] = {  # by the name of the store that a config reads
    "clevr-pixels": {"source": "pixels:128"},
    "clevr-grid": {"source": "microsoft/resnet-50", "stage": 3, "regions": 196},
    "clevr-regions": {"source": "facebook/detr-resnet-50", "regions": 12},
}


def take_steps(path: Path, sample: vqadata.Sample, overrides: dict[str, Any]) -> list[str]:
    with tempfile.TemporaryDirectory() as out:
        short = {
            "out": out,
            "training.epochs": None,
            "training.steps": STEPS,
            "training.batch_size": 4,
            "training.log_every": 1,
        }
        result = vqamodels.train(vqamodels.load_config(path, overrides | short))
        losses = EventAccumulator(f"{out}/logs").Reload().Scalars("loss/answer")
        answer = vqamodels.ask(result.checkpoint, sample.image, sample.question)
        return [path.name, ", ".join(f"{loss.value:.1f}" for loss in losses), answer]


def vqa_rows(folder: Path) -> Iterator[list[str]]:
    coco = require_data() / "coco"
    samples = vqadata.load(coco / "questions.jsonl")
    chosen = sorted({s.image_id for s in samples if s.question_id.startswith("v1-")})[:COCO_IMAGES]
    samples = [sample for sample in samples if sample.image_id in chosen]
    vqadata.save(samples, folder / "train.jsonl")
    vqa_mutagen.mutate_dataset(samples, folder / "mutants", instances=coco / "instances.json")
    mutants = vqadata.load(folder / "mutants/mutants.jsonl")
    extractor = vqamodels.create_extractor("microsoft/resnet-50", regions=36)
    vqamodels.extract_features([*samples, *mutants], folder / "features", extractor)
    for path in sorted(CONFIGS.glob("vqa*.toml")):
        overrides = {
            "data.train": str(folder / "train.jsonl"),
            "data.mutants": [str(folder / "mutants/mutants.jsonl")],
            "data.features": [str(folder / "features")],
            "data.min_answer_count": 1,
            "model.word_vectors": None,
            "model.pretrained": "google-bert/bert-base-uncased" if "lx" in path.stem else None,
            "heads.answer_vectors": None,
        }
        yield take_steps(path, samples[0], overrides)


def write_clevr(folder: Path) -> Path:
    """The official layout and question file, with the questions whose images are at hand."""
    images = require_data() / "images/clevr"
    stems = {path.stem for path in images.iterdir()}
    file = folder / "CLEVR_v1.0/questions/CLEVR_train_questions.json"
    content = json.loads((require_data() / "formats/clevr" / file.name).read_bytes())
    kept = [each for each in content["questions"] if Path(each["image_filename"]).stem in stems]
    file.parent.mkdir(parents=True)
    file.write_text(json.dumps(content | {"questions": kept}))
    (folder / "CLEVR_v1.0/images").mkdir()
    (folder / "CLEVR_v1.0/images/train").symlink_to(images)
    return file


def clevr_rows(folder: Path) -> Iterator[list[str]]:
    file = write_clevr(folder)
    samples = vqadata.load(file)
    for path in sorted(set(CONFIGS.glob("clevr-*.toml")) - {CONFIGS / "clevr-study.toml"}):
        store = folder / Path(vqamodels.load_config(path).data.features[0]).name
        if not store.exists():
            extractor = vqamodels.create_extractor(**CLEVR_EXTRACTORS[store.name])
            vqamodels.extract_features(samples, store, extractor)
        overrides = {"data.train": str(file), "data.val": None, "data.features": [str(store)]}
        yield take_steps(path, samples[0], overrides)


DATASETS = {"vqa": vqa_rows, "clevr": clevr_rows}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        rows = (row for name in sys.argv[1:] or DATASETS for row in DATASETS[name](Path(temporary)))
        print_table(["Config", "Answer loss at each step", "`ask`"], rows)

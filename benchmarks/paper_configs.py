"""Runs the four full-scale configs for a few steps on real COCO images, questions and features.

    python -m benchmarks.paper_configs [IMAGES]

The models keep their full size. BERT's weights stand in for the public LXMERT's, and the default
sentence encoder for GloVe. It shows that the configs run, and nothing about accuracy.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import vqa_mutagen
import vqadata
import vqamodels
from benchmarks.harness import print_table, require_data

CONFIGS = sorted((Path(__file__).parents[1] / "configs").glob("vqa*.toml"))
STEPS = 3


def prepare(folder: Path, images: int) -> vqadata.Sample:
    coco = require_data() / "coco"
    samples = vqadata.load(coco / "questions.jsonl")
    chosen = sorted({s.image_id for s in samples if s.question_id.startswith("v1-")})[:images]
    samples = [sample for sample in samples if sample.image_id in chosen]
    vqadata.save(samples, folder / "train.jsonl")
    vqa_mutagen.mutate_dataset(samples, folder / "mutants", instances=coco / "instances.json")
    mutants = vqadata.load(folder / "mutants/mutants.jsonl")
    extractor = vqamodels.create_extractor("microsoft/resnet-50", regions=36)
    done = vqamodels.extract_features([*samples, *mutants], folder / "features", extractor)
    print(f"{len(samples)} questions, {len(mutants)} mutants, {done.added} images extracted")
    return samples[0]


def rows(folder: Path, sample: vqadata.Sample) -> Iterator[list[str]]:
    for path in CONFIGS:
        with tempfile.TemporaryDirectory() as out:
            overrides = {
                "out": out,
                "data.train": str(folder / "train.jsonl"),
                "data.mutants": [str(folder / "mutants/mutants.jsonl")],
                "data.features": [str(folder / "features")],
                "data.min_answer_count": 1,
                "model.word_vectors": None,
                "model.pretrained": "google-bert/bert-base-uncased" if "lx" in path.stem else None,
                "heads.answer_vectors": None,
                "training.epochs": None,
                "training.steps": STEPS,
                "training.batch_size": 4,
                "training.log_every": 1,
            }
            result = vqamodels.train(vqamodels.load_config(path, overrides))
            losses = EventAccumulator(f"{out}/logs").Reload().Scalars("loss/answer")
            answer = vqamodels.ask(result.checkpoint, sample.image, sample.question)
            yield [path.name, ", ".join(f"{loss.value:.1f}" for loss in losses), answer]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        first = prepare(Path(temporary), int(sys.argv[1]) if sys.argv[1:] else 12)
        print_table(["Config", "Answer loss at each step", "`ask`"], rows(Path(temporary), first))

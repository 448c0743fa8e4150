"""A training step of TbD against its direct form, which runs one question at a time.

    python -m benchmarks.tbd_speed [shapes|clevr ...]

Each size is timed with its config's `questions_per_image`, and with an image for every question.
The programs are the shapes world's, and real ones of CLEVR.
"""

import sys
from collections.abc import Iterator, Sequence
from itertools import cycle, islice

import torch

import vqadata
import vqamodels
from benchmarks.families_speed import CONFIGS, Case, configured, measure, random_pictures
from benchmarks.harness import print_race, require_data
from tests.vqamodels.direct_tbd import direct_tbd
from vqadata import Sample, shapes
from vqamodels.backbones.base import grid_boxes
from vqamodels.programs.vocabulary import functions_of

BATCH = 128


def samples_of(size: str) -> Sequence[Sample]:
    if size == "shapes":
        return [sample for i in range(BATCH // 8) for sample in shapes.make_example(i).samples]
    real = vqadata.load(require_data() / "clevr/questions_with_programs.jsonl")
    return list(islice(cycle(real), BATCH))


def cases(size: str) -> Iterator[Case]:
    name, samples = f"{size}-tbd", samples_of(size)
    model = configured(name, feature_dim=1024, functions=functions_of(samples))
    programs = torch.from_numpy(model.encode_programs(samples)).long()
    for together in (
        vqamodels.load_config(CONFIGS / f"{name}.toml").training.questions_per_image,
        1,
    ):
        images = torch.arange(len(samples)) // together
        count = int(images[-1]) + 1
        batch = random_pictures(len(samples), count, side=64, words=15 if size == "shapes" else 40)
        if size == "clevr":
            batch = batch._replace(
                regions=torch.rand(count, 196, 1024),
                boxes=grid_boxes(14).expand(count, -1, -1),
                region_mask=torch.ones(count, 196, dtype=torch.bool),
            )
        batch = batch._replace(programs=programs, images=images)
        yield f"{name}, {together} an image", model, direct_tbd(model), batch


if __name__ == "__main__":
    torch.manual_seed(0)
    chosen = (case for size in sys.argv[1:] or ("shapes", "clevr") for case in cases(size))
    print_race(f"A step on {torch.get_num_threads()} threads", map(measure, chosen))

"""A training step of RelNet against its direct form, which the tests also use.

    python -m benchmarks.families_speed

A step is the forward pass, the loss, the backward pass and AdamW's update, in float32.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

import torch
import torch.nn.functional as F

import vqamodels
from benchmarks.harness import print_race, race
from tests.vqamodels.direct_relnet import direct_relnet
from vqamodels import Backbone, Inputs

CONFIGS = Path(__file__).parents[1] / "configs"
ANSWERS, WORDS = 28, 90  # CLEVR's

# A label, the model, its direct form with the same weights, and a batch.
Case = tuple[str, Backbone, Backbone, Inputs]


def configured(name: str, **options: object) -> Backbone:
    """The model of a config in configs/."""
    model = vqamodels.load_config(CONFIGS / f"{name}.toml").model
    sizes = {"num_answers": ANSWERS, "vocab_size": WORDS, "stem": model.stem}
    return vqamodels.create_model(model.name, **sizes, **model.options, **options)


def random_pictures(questions: int, images: int, side: int, words: int) -> Inputs:
    return Inputs(
        torch.randint(WORDS, (questions, words)),
        torch.ones(questions, words, dtype=torch.bool),
        torch.rand(images, side, 3 * side) * 2 - 1,
        torch.zeros(images, side, 4),
        torch.ones(images, side, dtype=torch.bool),
        images=torch.arange(questions) % images,
    )


def relnet_cases() -> Iterator[Case]:
    for name, batch in (
        ("clevr-relnet", random_pictures(16, 16, side=128, words=40)),
        ("shapes-relnet", random_pictures(128, 16, side=64, words=15)),
    ):
        model = configured(name)
        yield name, model, direct_relnet(model), batch


def step(model: Backbone, batch: Inputs) -> Callable[[], None]:
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)
    answers = torch.arange(len(batch.tokens)) % ANSWERS

    def call() -> None:
        features = model.forward_features(batch)
        loss = F.cross_entropy(model.forward_head(features.fused), answers)
        sum(features.losses.values(), loss).backward()
        optimizer.step()
        optimizer.zero_grad()

    return call


def measure(case: Case) -> tuple[str, dict[str, float]]:
    name, model, direct, batch = case
    with torch.no_grad():
        torch.testing.assert_close(model.eval()(batch), direct.eval()(batch), atol=1e-4, rtol=1e-4)
    steps = {"vqamodels": step(model.train(), batch), "direct": step(direct.train(), batch)}
    return f"{name}, batch {len(batch.tokens)}", race(steps)


if __name__ == "__main__":
    torch.manual_seed(0)
    print_race(f"A step on {torch.get_num_threads()} threads", map(measure, relnet_cases()))

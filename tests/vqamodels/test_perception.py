"""Learning from pixels, starting from a checkpoint, and unlabelled samples beside the batch."""

import numpy as np
import pytest
import torch
from msgspec.structs import replace
from PIL import Image
from safetensors.torch import load_file

import vqadata
import vqamodels
from tests.vqamodels.toy import ALL_HEADS, SMALL, configure
from vqamodels.encoding import EncodedSamples
from vqamodels.training.sampler import PairSampler
from vqamodels.training.setup import set_up
from vqamodels.training.trainer import Trainer

OWN = "tests.vqamodels.own_backbone:BagOfWords"
STEM = vqamodels.Stem(channels=[6, 6], strides=[2, 2])


def from_pixels(toy, out, training=(), **model):
    config = configure(toy, out, data={"features": [str(toy / "pixels")]}, training=training)
    return replace(config, model=replace(config.model, **{"stem": STEM} | model))


@pytest.fixture(scope="module")
def seeing(toy, tmp_path_factory):
    training = {"steps": 150, "questions_per_image": 4, "answer_loss": "softmax"}
    return vqamodels.train(from_pixels(toy, tmp_path_factory.mktemp("seeing"), training))


def test_a_model_learns_from_pixels_and_answers_on_a_raw_image(seeing):
    model = vqamodels.TrainedModel(seeing.checkpoint)
    for color in ("red", "blue"):
        assert model(Image.new("RGB", (30, 20), color), "What color is the patch?") == color


def test_the_pixels_are_stored_as_they_are():
    pixels = np.random.default_rng(0).integers(256, size=(8, 8, 3), dtype=np.uint8)
    [(rows, _)] = vqamodels.create_extractor("pixels:8")([Image.fromarray(pixels)])
    assert np.array_equal(((rows.astype(float) + 1) * 127.5).round().reshape(8, 8, 3), pixels)


@pytest.mark.parametrize("name", ["pixels:0", "pixels:5000", "pixels:8.5"])
def test_a_bad_side_is_refused(name):
    with pytest.raises(ValueError, match="side of 8 to 1024"):
        vqamodels.create_extractor(name)


def test_a_shared_picture_gives_what_its_copies_give(toy, tmp_path):
    trainer = Trainer(from_pixels(toy, tmp_path, {"questions_per_image": 4}))
    inputs, model = next(trainer.batches()).inputs, trainer.setup.objective.backbone.eval()
    assert len(inputs.regions) < len(inputs.tokens)
    torch.testing.assert_close(model(inputs), model(inputs.by_question()))


def test_grouped_batches_hold_few_images_and_every_row_once():
    images = np.random.default_rng(0).permutation(np.repeat(np.arange(12), 8))
    sampler = PairSampler(np.full(96, -1), 16, 0, None, images, together=8)
    epoch = list(sampler.batches(range(6)))
    assert [len(set(images[rows])) for rows in epoch] == [2] * 6
    assert sorted(np.concatenate(epoch)) == list(range(96))


def test_an_adapter_starts_as_the_identity(toy, tmp_path):
    inputs = next(Trainer(configure(toy, tmp_path)).batches()).inputs
    model = vqamodels.create_model("updn", feature_dim=3, adapter=True, **SMALL["updn"])
    torch.testing.assert_close(model.forward_visual(inputs), inputs.regions)


def test_training_continues_from_a_checkpoint_around_its_frozen_parts(toy, tmp_path, seeing):
    start = str(seeing.checkpoint.parent)
    config = from_pixels(toy, tmp_path, {"learning_rate": 1e-4}, start=start, freeze=["front"])
    before, after = (load_file(r.checkpoint) for r in (seeing, vqamodels.train(config)))
    for name, weight in before.items():  # BatchNorm's statistics are among them
        assert torch.equal(weight, after[name]) or not name.startswith("backbone.front.")
        torch.testing.assert_close(weight, after[name], atol=2e-3, rtol=0)
    assert not all(torch.equal(weight, after[name]) for name, weight in before.items())


@pytest.mark.parametrize("name", ["updn", "lxmert", OWN])
def test_a_start_gains_words_and_an_adapter_and_still_answers_alike(toy, tmp_path, name):
    first = configure(toy, tmp_path / "first", name, heads=ALL_HEADS)
    start = vqamodels.train(first).checkpoint
    model = replace(first.model, start=str(start), adapter=True)
    asked = [replace(s, question=f"Kindly, {s.question}") for s in vqadata.load(toy / "val.jsonl")]
    setup = set_up(replace(first, model=model), target=vqamodels.Target(asked))
    old = vqamodels.TrainedModel(start, trust_code=True)
    assert old.tokenizer.token_to_id("kindly") is None
    assert setup.train.tokenizer.token_to_id("kindly") in setup.target.inputs.tokens
    rows, before = np.arange(4), EncodedSamples(asked, old.tokenizer, setup.train.inputs.store)
    torch.testing.assert_close(
        setup.objective.backbone.eval()(setup.target.read(rows).to("cpu")),
        old.backbone.cpu()(before.read(rows).to("cpu")),
    )
    heads = setup.objective.mutant.exposure.state_dict()
    torch.testing.assert_close(heads, old.exposure.cpu().state_dict())


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"name": "question_only", "options": {}}, "holds the model 'updn'"),
        ({"stem": vqamodels.Stem()}, "another stem"),
        ({"freeze": ["fron"]}, "parts are front, model"),
        ({"freeze": ["front", "model"]}, "nothing to train"),
    ],
)
def test_a_start_that_does_not_fit_is_refused(toy, tmp_path, seeing, model, message):
    with pytest.raises(ValueError, match=message):
        vqamodels.train(from_pixels(toy, tmp_path, start=str(seeing.checkpoint), **model))


@pytest.mark.parametrize("questions", [True, False])
def test_a_target_passes_through_batchnorm_with_the_source(toy, tmp_path, questions):
    seen = []

    class Watch(vqamodels.Term):
        def forward(self, batch, features, logits):
            assert len(features.fused) == len(logits) == 16
            assert len(features.target.question) == 16 * questions
            assert seen.pop() == len(features.visual) + len(features.target.visual)
            return {"watched": logits.sum() * 0}

    def terms(backbone):
        backbone.front[1].register_forward_hook(lambda _, given, __: seen.append(len(given[0])))
        return {"watch": Watch()}

    target = vqamodels.Target(vqadata.load(toy / "val.jsonl"), questions)
    trainer = Trainer(from_pixels(toy, tmp_path), terms, target)
    assert "watched" in trainer.step(next(trainer.batches()))

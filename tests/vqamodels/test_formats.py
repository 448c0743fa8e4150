"""Files of each released format, which every later release must open. Never regenerate them."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import vqamodels
from vqadata import Sample
from vqamodels.encoding import EncodedSamples

FORMAT_1 = Path(__file__).with_name("format-1")


def test_a_checkpoint_and_a_store_of_format_1_still_answer():
    colors = ["red", "green", "blue"]
    samples = [Sample(color, color, "What color is the patch?", []) for color in colors]
    answers = vqamodels.predict(FORMAT_1 / "best.safetensors", samples, features=[FORMAT_1])
    assert list(answers.values()) == colors


def logits_from_pixels(checkpoint):
    model, store = vqamodels.TrainedModel(checkpoint), vqamodels.FeatureStore(FORMAT_1 / "pixels")
    sample = Sample("0", "scene", "Is there a cube to the left of the cone?", [])
    inputs = EncodedSamples([sample], model.tokenizer, store).read(np.arange(1))
    return model.backbone.cpu()(inputs.to(torch.device("cpu")))[0].tolist()


@pytest.mark.parametrize("family", ["mac", "nscl", "relnet", "tbd"])
def test_each_family_and_a_store_of_pixels_still_give_their_logits(family):
    expected = json.loads((FORMAT_1 / "logits.json").read_text())[family]
    found = logits_from_pixels(FORMAT_1 / f"{family}.safetensors")
    assert found == pytest.approx(expected, abs=1e-3)

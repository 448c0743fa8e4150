"""Files of each released format, which every later release must open. Never regenerate them."""

from pathlib import Path

import vqamodels
from vqadata import Sample

FORMAT_1 = Path(__file__).with_name("format-1")


def test_a_checkpoint_and_a_store_of_format_1_still_answer():
    colors = ["red", "green", "blue"]
    samples = [Sample(color, color, "What color is the patch?", []) for color in colors]
    answers = vqamodels.predict(FORMAT_1 / "best.safetensors", samples, features=[FORMAT_1])
    assert list(answers.values()) == colors

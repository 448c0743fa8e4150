"""From rendered pictures to a robustness report, through the three commands."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

import vqadata

CONFIG = """
out = "run"

[data]
train = "split/train.jsonl"
val = "split/val.jsonl"
mutants = ["mutants/mutants.jsonl"]
features = ["features"]

[model.options]
width = 32
word_dim = 16

[heads]
projection = 1.0
type_exposure = 1.0
pairwise = 1.0
answer_vectors = "vectors.txt"

[training]
steps = 150
batch_size = 64
learning_rate = 0.01
"""
EXTRACTOR = """
import numpy as np

def cells(image):
    y, x = np.divmod(np.arange(16), 4)
    colors = np.asarray(image.resize((4, 4))).reshape(16, 3) / 255
    return colors, np.stack([x, y, x + 1, y + 1], axis=1) * image.width / 4
"""


def test_a_model_trained_on_mutants_is_scored_on_other_mutants(tmp_path):
    def run(line):
        name, *arguments = line.split()
        command = [Path(sys.executable).with_name(name), *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    (tmp_path / "run.toml").write_text(CONFIG)
    (tmp_path / "extractor.py").write_text(EXTRACTOR)
    vectors = zip(["yes", "no", "red"], np.eye(3, 8), strict=True)
    (tmp_path / "vectors.txt").write_text(
        "\n".join(" ".join([word, *map(str, row)]) for word, row in vectors)
    )
    run("vqadata shapes --out world --images 40")
    run("vqadata split-priors world/samples.jsonl --out split")
    for part, out in (("train", "mutants"), ("test", "probes")):
        run(f"vqa-mutagen mutate split/{part}.jsonl --instances world/instances.json --out {out}")
    run(
        "vqamodels features world/samples.jsonl mutants/mutants.jsonl probes/mutants.jsonl "
        "--extractor extractor.py:cells --out features"
    )
    assert "validation accuracy" in run("vqamodels train run.toml")
    run(
        "vqamodels predict run split/test.jsonl probes/mutants.jsonl "
        "--features features --out results.json"
    )
    run("vqadata score split/test.jsonl results.json --mutants probes/mutants.jsonl --json s.json")

    report = json.loads((tmp_path / "s.json").read_text())
    assert 0 < report["overall"] < 100
    assert report["mutants"]
    answers = vqadata.load_results(tmp_path / "results.json")
    probes = vqadata.load(tmp_path / "probes/mutants.jsonl")
    assert {"negate", "mask", "remove"} <= {probe.mutation["kind"] for probe in probes}
    # Only mutants teach the label "can't say", and it goes to the masked questions.
    labelled = [probe for probe in probes if answers[probe.question_id] == "can't say"]
    assert labelled
    assert np.mean(["[MASK]" in probe.question for probe in labelled]) > 0.5

import subprocess
import sys
from pathlib import Path

import pytest

import vqadata
import vqamodels
from tests.vqamodels.test_store import tsv_row
from tests.vqamodels.toy import EXTRACTOR
from vqamodels.backbones import model_options
from vqamodels.cli import main

CONFIG = """
out = "run"
[data]
train = "train.jsonl"
features = ["store"]
[training]
epochs = 2
"""


@pytest.fixture
def command(monkeypatch, capsys):
    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["vqamodels", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return call


def test_from_images_to_answers(command, toy, tmp_path):
    data, store = toy / "train.jsonl", tmp_path / "store"
    _, out, _ = command("features", data, "--out", store, "--extractor", EXTRACTOR)
    assert out.startswith("extracted 24 images")
    (tmp_path / "run.toml").write_text(CONFIG)
    settings = [
        f"data.train={data}",
        "training.epochs=",
        "training.steps=3",
        "model.options.width=8",
    ]
    code, out, err = command("train", tmp_path / "run.toml", *(f"--set={s}" for s in settings))
    assert (code, "at step" in out, "step 3 of 3" in err) == (0, True, True)
    command("predict", tmp_path / "run", data, "--features", store, "--out", tmp_path / "r.json")
    answers = vqadata.load_results(tmp_path / "r.json")
    arguments = [tmp_path / "run", toy / "0.png", "What color is the patch?"]
    assert command("ask", *arguments, "--extractor", EXTRACTOR)[:2] == (0, answers["00"] + "\n")
    drawn = command("ask", *arguments, "--trust-code", "--attention", tmp_path / "a.png")
    assert (drawn[1], (tmp_path / "a.png").exists()) == (answers["00"] + "\n", True)


def test_a_tsv_file_needs_a_name(command, tmp_path):
    (tmp_path / "f.tsv").write_text(tsv_row("1"))
    arguments = ["features", tmp_path / "f.tsv", "--out", tmp_path / "store"]
    code, _, err = command(*arguments)
    assert (code, err.startswith("error: say with --name"), err.count("\n")) == (1, True, 1)
    assert command(*arguments, "--name", "bottom-up")[:2] == (0, "imported 1 images\n")


def test_a_tsv_of_questions_is_a_dataset(command, toy, tmp_path):
    (tmp_path / "q.tsv").write_text(f"question\tanswer\timage\nIs it red?\tyes\t{toy}/0.png\n")
    arguments = [tmp_path / "q.tsv", "--out", tmp_path / "store", "--extractor", EXTRACTOR]
    assert command("features", *arguments)[1].startswith("extracted 1 images")


@pytest.mark.parametrize(
    "call", ["list_models()", "create_extractor('pixels')", "extract_features"]
)
def test_help_and_pixels_import_no_torch(call):
    check = f"import sys, vqamodels.cli; vqamodels.{call}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


def test_every_public_name_exists():
    assert all(getattr(vqamodels, name).__name__ == name for name in vqamodels.__all__)


def test_paths_are_relative_to_the_config(tmp_path):
    (tmp_path / "run.toml").write_bytes(("\ufeff" + CONFIG).replace("\n", "\r\n").encode())
    config = vqamodels.load_config(tmp_path / "run.toml", {"seed": 4})
    assert (config.data.features, config.seed) == ([str(tmp_path / "store")], 4)
    assert config.heads.answer_vectors.startswith("sentence-transformers/")


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("learning_rat = 1", "unknown field `learning_rat` - at `training`"),
        ("[head]", "unknown field `head`"),
        ("batch_size = 7", "multiple of 2"),
        ("clip = 'high'", r"Expected `float`, got `str` - at `training\.clip`"),
        ("steps = 5", "either epochs or steps"),
        ("[debias]\nmethods = ['lmh', 'rubi']", "choose one"),
        ("= 3", "line 8"),
    ],
)
def test_config_mistakes_name_the_file_and_the_key(tmp_path, more, message):
    (tmp_path / "run.toml").write_text(CONFIG + more)
    with pytest.raises(ValueError, match=rf"run\.toml: .*{message}"):
        vqamodels.load_config(tmp_path / "run.toml")


def test_the_shipped_configs_are_valid():
    found = (Path(__file__).parents[2] / "configs").glob("*.toml")
    paths = [path for path in found if "study" not in path.name]  # those are vqa-adapt's
    assert len(paths) >= 4
    for config in map(vqamodels.load_config, paths):
        assert config.model.name in vqamodels.list_models()
        model_options(config.model.name, None, config.model.options)
        if config.heads.projection:
            assert (
                config.heads.projection == config.heads.type_exposure == config.heads.pairwise == 1
            )

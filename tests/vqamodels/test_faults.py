"""A full disk, a second run, a hub out of reach and damaged files: docs/faults.md."""

import shutil
import socket
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import vqadata
import vqamodels
from tests.faults import disk_full_after
from tests.vqamodels import tiny_models
from tests.vqamodels.toy import configure
from vqamodels.backbones import model_options
from vqamodels.features.extractors import open_image
from vqamodels.heads.vectors import answer_vectors
from vqamodels.text import pretrained_tokenizer


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("room", [0, 200, 5000])
def test_training_on_a_full_disk_names_the_file_and_resumes(toy, tmp_path, room):
    config = configure(toy, tmp_path / "run", training={"log_every": 1})
    with pytest.raises(OSError, match=str(tmp_path / "run")), disk_full_after(room):
        vqamodels.train(config)
    assert {path.name for path in (tmp_path / "run").iterdir()} <= {".lock", "logs"}
    assert vqamodels.train(config).step == 6


def test_extraction_on_a_full_disk_leaves_no_part_of_a_shard(toy, tmp_path):
    samples, extractor = vqadata.load(toy / "val.jsonl"), vqamodels.create_extractor("pixels:8")
    with pytest.raises(OSError, match="shard-"), disk_full_after(1000):
        vqamodels.extract_features(samples, tmp_path, extractor)
    assert not list(tmp_path.iterdir())
    assert vqamodels.extract_features(samples, tmp_path, extractor).added == 6


def test_prediction_on_a_full_disk_keeps_its_answers(toy, tmp_path):
    samples, out, asked = vqadata.load(toy / "train.jsonl"), tmp_path / "results.json", []

    def model(image, question):
        asked.append(question)
        return "yes"

    with pytest.raises(OSError, match=r"results\.json"), disk_full_after(300):
        vqamodels.predict(model, samples, out)
    Path(f"{out}.partial").rename(tmp_path / "kept")
    Path(f"{out}.partial").write_bytes((tmp_path / "kept").read_bytes() + b"\0\n")
    with pytest.raises(ValueError, match=r"results\.json\.partial is damaged"):
        vqamodels.predict(model, samples, out)
    (tmp_path / "kept").replace(f"{out}.partial")
    assert len(vqamodels.predict(model, samples, out)) == len(samples) == len(asked) - 2
    assert list(tmp_path.iterdir()) == [out]


def test_a_second_run_on_one_results_file_stops(toy, tmp_path):
    samples, out = vqadata.load(toy / "val.jsonl"), tmp_path / "results.json"

    def first(image, question):
        with pytest.raises(ValueError, match="another run is writing"):
            vqamodels.predict(lambda image, question: "no", samples, out)
        return "yes"

    assert set(vqamodels.predict(first, samples, out).values()) == {"yes"}


@pytest.fixture
def hub_out_of_reach(tmp_path, monkeypatch):
    """An empty cache, and a hub that refuses connections. A wait before a retry is a failure."""
    from huggingface_hub import constants

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr("time.sleep", lambda _: pytest.fail("it waited for the hub"))
        yield tmp_path / "hub"


def test_without_the_hub_only_a_downloaded_model_loads(tmp_path, hub_out_of_reach):
    with pytest.raises(OSError, match="cannot load some/model") as error:
        vqamodels.create_extractor("some/model")
    assert "\n" not in str(error.value)
    cached, commit = hub_out_of_reach / "models--some--model", "0" * 40
    shutil.copytree(tiny_models.lxmert(tmp_path / "model"), cached / "snapshots" / commit)
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text(commit)
    assert pretrained_tokenizer("some/model", 8).get_vocab_size() > 5
    assert model_options("lxmert", "some/model", {})["width"] < 768


def test_a_model_without_its_tokenizer_or_with_half_its_weights_is_refused(tmp_path):
    from transformers import BertConfig, BertModel

    sizes = {"hidden_size": 4, "num_attention_heads": 1, "intermediate_size": 4, "vocab_size": 9}
    BertModel(BertConfig(num_hidden_layers=1, **sizes)).save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="has no tokenizer"):
        answer_vectors(["red", "blue"], tmp_path)
    weights = tmp_path / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(OSError, match=f"cannot load {tmp_path}"):
        answer_vectors(["red", "blue"], tmp_path)


@pytest.mark.parametrize(
    "content",
    [b"", b'out = "ru', b"\x89PNG\r\n", b'{"out": 1}', b"out = " + b"[" * 100_000],
    ids=range(5),
)
def test_a_wrong_file_is_named(tmp_path, content):
    (tmp_path / "wrong").write_bytes(content)
    for read in (vqamodels.load_config, vqamodels.TrainedModel, open_image):
        with pytest.raises(ValueError, match=str(tmp_path / "wrong")):
            read(tmp_path / "wrong")


def test_an_image_past_the_limit_is_refused(tmp_path):
    (tmp_path / "large.pgm").write_bytes(b"P5 14000 14000 255\n")
    with pytest.raises(ValueError, match=r"large\.pgm.*exceeds limit"):
        open_image(tmp_path / "large.pgm")


def test_a_16_bit_image_is_not_white(tmp_path):
    Image.fromarray(np.full((2, 2), 100 << 8, np.uint16)).save(tmp_path / "deep.png")
    assert open_image(tmp_path / "deep.png").getpixel((0, 0)) == (100, 100, 100)


def test_a_32_bit_image_is_refused(tmp_path):
    Image.new("F", (2, 2), 0.5).save(tmp_path / "float.tiff")
    with pytest.raises(ValueError, match="32-bit"):
        open_image(tmp_path / "float.tiff")

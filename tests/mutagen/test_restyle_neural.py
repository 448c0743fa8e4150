import os
import pickle
import shutil

import numpy as np
import pytest
from PIL import Image

import vqadata
from tests.mutagen.test_dataset import contents
from vqa_mutagen import Restyler, restyle_dataset, train_decoder
from vqa_mutagen.styles import training
from vqa_mutagen.styles.drawn import draw
from vqadata.shapes import make_example, write_world

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
functional = torch.nn.functional

from benchmarks.restyle_speed import random_vgg  # noqa: E402
from vqa_mutagen.styles.neural import Neural  # noqa: E402
from vqa_mutagen.styles.statefile import read_state  # noqa: E402

PICTURE, STYLE = make_example(0).pixels, draw("brush")[:70, :90]


def run_layers(path, x, places, resized_after, resize):
    weights = torch.load(path, weights_only=False)
    for place in places:
        padded = functional.pad(x, [1] * 4, "reflect") if place else x
        x = functional.conv2d(padded, weights[f"{place}.weight"], weights[f"{place}.bias"])
        x = x if place in (0, 28) else x.relu()
        x = resize(x) if place in resized_after else x
    return x


@pytest.mark.parametrize("alpha", [0, 0.4, 1])
def test_vgg_files_give_the_papers_formula(tmp_path, alpha):
    encoder, decoder = random_vgg(tmp_path, width=4)

    def encode(pixels):
        x = torch.tensor(pixels).permute(2, 0, 1)[None] / 255
        places = 0, 2, 5, 9, 12, 16, 19, 22, 25, 29
        x = run_layers(encoder, x, places, (5, 12, 25), torch.nn.MaxPool2d(2, ceil_mode=True))
        return x, x.mean((2, 3), keepdim=True), (x.var((2, 3), keepdim=True) + 1e-5).sqrt()

    (x, mean, deviation), (_, style_mean, style_deviation) = encode(PICTURE), encode(STYLE)
    x = alpha * ((x - mean) / deviation * style_deviation + style_mean) + (1 - alpha) * x
    places = 1, 5, 8, 11, 14, 18, 21, 25, 28
    rgb = run_layers(decoder, x, places, (1, 14, 21), torch.nn.Upsample(scale_factor=2))[0]
    expected = 255 * rgb.clamp(0, 1).permute(1, 2, 0).numpy() @ [0.299, 0.587, 0.114]
    assert expected.std() > 1
    np.testing.assert_allclose(Neural(STYLE, decoder, encoder)(PICTURE, alpha), expected, atol=0.05)


def saved_and_read(state, path, zipped):
    torch.save(state, path, _use_new_zipfile_serialization=zipped)
    with path.open("rb") as file:
        return read_state(file)


@pytest.mark.parametrize("zipped", [False, True])
def test_both_of_torchs_formats_are_read(tmp_path, zipped):
    state = torch.nn.Conv2d(2, 5, 3).state_dict()
    state["view"] = state["weight"][1:, 1].mT
    torch.testing.assert_close(saved_and_read(state, tmp_path / "a.pth", zipped), dict(state))


@pytest.mark.parametrize("zipped", [False, True])
def test_a_file_of_weights_runs_no_code(tmp_path, zipped):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(pickle.UnpicklingError):
        saved_and_read({"0.weight": MakesFolder()}, tmp_path / "a.pth", zipped)
    assert not (tmp_path / "made").exists()


def test_wrong_vgg_files_are_named(tmp_path):
    encoder, decoder = random_vgg(tmp_path, width=2)
    (tmp_path / "wide").mkdir()
    wide, _ = random_vgg(tmp_path / "wide", width=4)
    (tmp_path / "cut.pth").write_bytes(decoder.read_bytes()[:999])
    (tmp_path / "short.pth").write_bytes(decoder.read_bytes()[:-4])
    for name in ("empty.pth", "empty.safetensors"):
        (tmp_path / name).touch()
    for given_decoder, given_encoder, message in [
        (encoder, decoder, "decoder.pth is not pytorch-AdaIN's encoder"),
        (tmp_path / "cut.pth", encoder, "cut.pth is not"),
        (tmp_path / "short.pth", encoder, "short.pth is not"),
        (tmp_path / "empty.pth", encoder, "empty.pth is not"),
        (tmp_path / "empty.safetensors", None, "not made by train-decoder"),
        (decoder, wide, "not made for the encoder"),
        (decoder, None, "--encoder"),
    ]:
        with pytest.raises(ValueError, match=message):
            Restyler(STYLE, decoder=given_decoder, encoder=given_encoder)


def save_resnet(folder):
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16, 16], depths=[1, 1])
    transformers.ResNetModel(config).save_pretrained(folder)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decoders")
    write_world(folder / "world", images=6, questions=1)
    (folder / "styles").mkdir()
    Image.fromarray(STYLE).save(folder / "styles" / "brush.png")
    (folder / "styles" / "broken.png").touch()
    torch.manual_seed(0)
    save_resnet(folder / "resnet")
    return folder


def train(folder, out, **options):
    options = {"encoder": folder / "resnet", "steps": 30, "batch_size": 1, "crop": 64} | options
    return train_decoder(folder / "world", out, styles=folder / "styles", **options)


@pytest.fixture(scope="module")
def losses(folder):
    return train(folder, folder / "trained")


def test_a_trained_decoder_restyles(folder, losses, tmp_path):
    assert np.mean(losses[-5:]) < np.mean(losses[:5]) / 2
    restyler = Restyler(STYLE, decoder=folder / "trained")
    for pixels in (PICTURE, PICTURE[:1, :1], PICTURE[:33, :65]):
        change = restyler(pixels).astype(int) - pixels
        assert (change == change[..., :1]).all()
    assert (restyler(PICTURE) != Restyler(STYLE)(PICTURE)).any()
    restyle_dataset(folder / "world", tmp_path, style=STYLE, decoder=folder / "trained")
    assert vqadata.load(tmp_path / "samples.jsonl")[0].meta["restyle"]["decoder"] == "trained"


def test_interrupted_training_ends_with_the_same_decoder(folder, losses, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_STEPS_A_CHECKPOINT", 10)

    def interrupt(done, total):
        if done == 22:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(folder, tmp_path, progress=interrupt)
    with pytest.raises(ValueError, match="other data or settings"):
        train(folder, tmp_path, seed=1)
    steps = []
    assert train(folder, tmp_path, progress=lambda done, total: steps.append(done)) == losses
    assert steps[0] == 21
    assert contents(tmp_path) == contents(folder / "trained")


def test_a_decoder_takes_only_the_encoder_that_it_was_trained_for(folder, losses, tmp_path):
    moved = shutil.copytree(folder / "resnet", tmp_path / "moved")
    expected = Restyler(STYLE, decoder=folder / "trained")(PICTURE)
    assert (Restyler(STYLE, decoder=folder / "trained", encoder=moved)(PICTURE) == expected).all()
    save_resnet(tmp_path / "other")
    with pytest.raises(ValueError, match="trained for other weights"):
        Restyler(STYLE, decoder=folder / "trained", encoder=tmp_path / "other")


def test_a_convnext_serves_too(folder, tmp_path):
    config = transformers.ConvNextConfig(hidden_sizes=[8] * 4, depths=[1] * 4)
    transformers.ConvNextModel(config).save_pretrained(tmp_path / "convnext")
    train(folder, tmp_path / "out", encoder=tmp_path / "convnext", stages=2, steps=1)
    assert Restyler(STYLE, decoder=tmp_path / "out")(PICTURE).shape == PICTURE.shape


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stages": 3}, "has 2 stages"),
        ({"crop": 70}, "multiple of 32"),
        ({"crop": 128}, "smaller than the crop"),
        ({"steps": 0}, "positive"),
        ({"encoder": "nobody/nothing"}, "cannot load nobody/nothing"),
    ],
)
def test_bad_training_options_do_not_spoil_the_folder(
    folder, tmp_path, monkeypatch, options, message
):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(ValueError, match=message) as caught:
        train(folder, tmp_path, **options)
    assert "\n" not in str(caught.value)
    assert len(train(folder, tmp_path, steps=1)) == 1

import json
import shutil
from functools import partial

import pytest
from msgspec.structs import replace
from PIL import Image
from safetensors.torch import load_file, save_file

import vqadata
from tests.vqamodels import tiny_models
from tests.vqamodels.toy import COLORS, EXTRACTOR, configure, halves
from vqamodels import TrainedModel, ask, create_extractor, extract_features, predict, train


@pytest.fixture
def val(toy):
    return vqadata.load(toy / "val.jsonl")


def echo(image, question):
    return f"{image.width} {question}"


def test_stored_features_and_raw_images_give_the_same_results_file(toy, trained, val, tmp_path):
    stored = predict(trained.checkpoint, val, tmp_path / "a.json", features=[toy / "features"])
    assert predict(trained.checkpoint.parent, val, trust_code=True) == stored
    assert vqadata.score(val, vqadata.load_results(tmp_path / "a.json")).overall == 100
    assert [path.name for path in tmp_path.iterdir()] == ["a.json"]


def test_ask_answers_from_a_picture_it_has_never_seen(trained):
    for name, rgb in {**COLORS, "cyan": (0, 255, 255)}.items():
        picture = Image.new("RGB", (30, 20), rgb)
        answer = ask(trained.checkpoint, picture, "what color is the patch", trust_code=True)
        assert answer == name


def test_ask_rebuilds_a_transformers_extractor(toy, val, tmp_path):
    extractor = create_extractor(tiny_models.resnet(tmp_path / "resnet"), regions=4)
    extract_features([*vqadata.load(toy / "train.jsonl"), *val], tmp_path / "store", extractor)
    data = {"features": [str(tmp_path / "store")], "mutants": []}
    checkpoint = train(configure(toy, tmp_path / "run", data=data)).checkpoint
    expected = predict(checkpoint, val[:1], features=data["features"])[val[0].question_id]
    assert ask(checkpoint, val[0].image, val[0].question) == expected
    tiny_models.resnet(tmp_path / "resnet", seed=1)
    with pytest.raises(ValueError, match="cannot be mixed"):
        ask(checkpoint, val[0].image, val[0].question)


def test_a_checkpoint_refuses_another_extractor(trained, val, tmp_path):
    other = create_extractor(halves, name="another")
    extract_features(val, tmp_path, other)
    with pytest.raises(ValueError, match="cannot be mixed"):
        predict(trained.checkpoint, val, features=[tmp_path])
    with pytest.raises(ValueError, match="cannot be mixed"):
        ask(trained.checkpoint, val[0].image, "Is it red?", extractor=other)


def test_code_that_a_checkpoint_names_runs_only_with_consent(toy, trained, val, tmp_path):
    with pytest.raises(ValueError, match=f"needs the code {EXTRACTOR}"):
        ask(trained.checkpoint, val[0].image, "Is it red?")
    own = train(configure(toy, tmp_path, "tests.vqamodels.own_backbone:BagOfWords"))
    with pytest.raises(ValueError, match="--trust-code"):
        TrainedModel(own.checkpoint)


def test_an_interrupted_prediction_carries_on(val, tmp_path):
    out, asked = tmp_path / "results.json", []

    def model(image, question):
        asked.append(question)
        if len(asked) == 5:
            raise KeyboardInterrupt
        return echo(image, question)

    with pytest.raises(KeyboardInterrupt):
        predict(model, val, out)
    assert not out.exists()
    with (tmp_path / "results.json.partial").open("a") as journal:
        journal.write('{"260": "cut sho')
    with pytest.raises(ValueError, match="another model or dataset"):
        predict(echo, val, out)
    assert predict(model, val, out) == predict(echo, val) == vqadata.load_results(out)
    assert len(asked) == len(val) + 1


@pytest.fixture
def unfinished(val, tmp_path):
    """Starts a prediction that stops at its second image; gives its samples and its output."""

    def start(model):
        samples = [val[0], replace(val[2], image=str(tmp_path / "missing.png"))]
        with pytest.raises(ValueError, match="cannot read the image"):
            predict(model, samples, tmp_path / "results.json")
        return samples, tmp_path / "results.json"

    return start


def test_an_edited_function_does_not_finish_the_old_ones_answers(unfinished, tmp_path):
    source, name = tmp_path / "mine.py", f"{tmp_path}/mine.py:answer"
    source.write_text("def answer(image, question):\n    return 'yes'\n")
    samples, out = unfinished(name)
    source.write_text("def answer(image, question):\n    return 'no'\n")
    with pytest.raises(ValueError, match="another model"):
        predict(name, samples, out)
    with pytest.raises(ValueError, match="is an input"):
        predict(name, samples, source)


def constant(image, question, answer):
    return answer


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (partial(constant, answer="yes"), partial(constant, answer="no")),
        (
            lambda image, question: "yes",
            lambda image, question: "no",
        ),
    ],
)
def test_nameless_functions_are_told_apart(unfinished, first, second):
    with pytest.raises(ValueError, match="another model"):
        predict(second, *unfinished(first))


def test_new_weights_in_a_folder_do_not_finish_the_old_ones_answers(unfinished, tmp_path):
    folder = tiny_models.vilt(tmp_path / "vilt")
    samples, out = unfinished(folder)
    weights = tmp_path / "vilt/model.safetensors"
    save_file({k: v * 2 for k, v in load_file(weights).items()}, weights, {"format": "pt"})
    with pytest.raises(ValueError, match="another model"):
        predict(folder, samples, out)


def test_other_pictures_under_the_same_ids_are_another_dataset(unfinished, tmp_path):
    (first, second), out = unfinished(echo)
    Image.new("RGB", (8, 8)).save(tmp_path / "black.png")
    with pytest.raises(ValueError, match="or dataset"):
        predict(echo, [replace(first, image=str(tmp_path / "black.png")), second], out)


def test_a_named_function_writes_a_server_file(val, tmp_path):
    (tmp_path / "mine.py").write_text("def answer(image, question):\n    return 'yes'\n")
    predict(f"{tmp_path}/mine.py:answer", val, tmp_path / "out.json", server="vqa")
    assert json.loads((tmp_path / "out.json").read_text())[0] == {
        "question_id": 240,
        "answer": "yes",
    }


def test_mistakes_are_refused_before_anything_is_lost(toy, trained, val, tmp_path):
    copy = shutil.copy(trained.checkpoint, tmp_path)
    with pytest.raises(ValueError, match="is an input"):
        predict(copy, val, copy, features=[toy / "features"])
    with pytest.raises(ValueError, match="is an input"):
        predict(echo, val, toy / "val.jsonl")
    with pytest.raises(FileNotFoundError, match=r"best\.safetensors"):
        predict(toy, val)
    with pytest.raises(ValueError, match="unknown server"):
        predict(echo, val, tmp_path / "out.json", server="evalai")
    with pytest.raises(ValueError, match="must return a string"):
        predict(lambda image, question: 2, val)
    with pytest.raises(ValueError, match="neither a visual question"):
        predict(tiny_models.bert(tmp_path / "bert"), val)


def test_a_transformers_classifier_answers_with_its_labels(val, tmp_path):
    answers = predict(tiny_models.vilt(tmp_path), val[:2])
    assert len(answers) == 2
    assert set(answers.values()) <= {"red", "no"}


@pytest.mark.parametrize("make", [tiny_models.blip, tiny_models.llava])
def test_a_generative_model_answers_without_repeating_the_prompt(val, tmp_path, make):
    (answer,) = predict(make(tmp_path), val[:1], prompt="{question} yes no red").values()
    assert answer
    assert "what color is the patch" not in answer

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image

from tests.vqamodels.toy import configure
from vqamodels import Stem, TrainedModel, ask, train
from vqamodels.prediction.attention import Attention

QUESTION = "What color is the patch?"
HALVES = np.array([[0, 0, 0.5, 1], [0.5, 0, 1, 1]], np.float32)


def test_each_step_has_a_panel_that_is_bright_where_it_attends():
    weights = np.array([[1, 0], [0, 0.3], [0, 0]], np.float32)
    sheet = Attention("yes", Image.new("RGB", (64, 32), "red"), weights, HALVES).draw()
    middles = np.linspace(0, sheet.width, 17)[1::2].astype(int)  # of each half of four panels
    reds = np.asarray(sheet)[sheet.height // 2, middles, 0]
    assert reds.tolist() == [255, 255, 255, 51, 51, 255, 51, 51]


def test_attention_on_stored_features_is_over_the_extractors_boxes(trained, toy):
    model = TrainedModel(trained.checkpoint, trust_code=True)
    attended = model.attend(toy / "0.png", QUESTION)
    assert attended.answer == "red"
    assert attended.boxes.tolist() == [[0, 0, 1, 0.5], [0, 0.5, 1, 1]]
    assert attended.weights.sum(1) == pytest.approx([1])


def test_attention_on_pixels_is_over_the_stems_cells(toy, tmp_path):
    config = configure(toy, tmp_path, "mac", data={"features": [str(toy / "pixels")]})
    config = replace(config, model=replace(config.model, stem=Stem(channels=[4], strides=[4])))
    model = TrainedModel(train(config).checkpoint)
    attended = model.attend(Image.new("L", (900, 1)), QUESTION)
    assert attended.weights.shape == (2, 4)
    assert attended.boxes[1].tolist() == [0.3125, 0, 0.8125, 0.3125]  # about the pixel (4, 0)
    assert attended.draw().width > 3 * 320
    questions = [QUESTION, "Is it red?"]
    assert model.answer_all(toy / "0.png", questions) == [
        model(toy / "0.png", q) for q in questions
    ]


def test_ask_writes_the_picture_but_never_over_an_input(trained, tmp_path):
    photo, options = tmp_path / "photo.png", {"question": QUESTION, "trust_code": True}
    Image.new("RGB", (30, 20), "blue").save(photo)
    assert ask(trained.checkpoint, photo, **options, attention=tmp_path / "a.JPG") == "blue"
    with Image.open(tmp_path / "a.JPG") as drawn, Image.open(photo) as opened:
        assert drawn.format == "JPEG"
        for image in (photo, opened):
            with pytest.raises(ValueError, match="is an input"):
                ask(trained.checkpoint, image, **options, attention=photo)
    with pytest.raises(ValueError, match=r"end its name in \.png"):
        ask(trained.checkpoint, photo, **options, attention=tmp_path / "a.txt")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.JPG", "photo.png"]


def test_a_model_without_attention_says_so(toy, tmp_path):
    checkpoint = train(configure(toy, tmp_path, "relnet")).checkpoint
    with pytest.raises(ValueError, match="relnet has no attention"):
        TrainedModel(checkpoint, trust_code=True).attend(toy / "0.png", QUESTION)

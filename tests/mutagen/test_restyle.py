import pickle

import cv2
import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image, ImageOps

import vqadata
from benchmarks.restyle_answers import judge, scenes
from tests.mutagen.test_dataset import contents
from vqa_mutagen import STYLES, Restyler, mutate_dataset, restyle_dataset
from vqa_mutagen.images.colors import name_color
from vqa_mutagen.images.files import read_image
from vqa_mutagen.styles.drawn import draw
from vqadata.shapes import COLORS, make_example, write_world

PICTURE = make_example(0).pixels


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shapes") / "world"
    write_world(folder, images=40, questions=2)
    return folder


@pytest.fixture(scope="module")
def waves():
    return Restyler("waves")


def stripes(tone, axis):
    line = tone + 40 * np.sin(np.arange(128) * 0.9)
    return np.repeat(np.expand_dims(line, axis), 128, axis).astype(np.uint8)


def test_u_and_v_are_kept_at_any_size(waves):
    random = np.random.default_rng(0)
    sizes = [(1, 1), (1, 900), (2, 3), (255, 256), (256, 257), (300, 1001)]
    for size in [*sizes, *random.integers(1, 130, (40, 2))]:
        pixels = random.integers(0, 256, (*size, 3), np.uint8)
        if random.random() < 0.3:
            pixels[:] = random.choice([0, 255], 3)
        before = pixels.copy()
        change = waves(pixels).astype(int) - pixels
        assert (change == change[..., :1]).all()
        assert (pixels == before).all()


def test_alpha_sets_the_strength():
    changes = [
        np.abs(Restyler("brush", a)(PICTURE) - PICTURE.astype(int)) for a in (0, 0.3, 0.6, 1)
    ]
    means = [change.mean() for change in changes]
    assert means[0] == 0
    assert np.diff(means).min() > 3


@pytest.mark.parametrize("side", [96, 300])
def test_an_even_wall_takes_the_strokes_and_the_tone_of_the_style(side):
    wall = np.full((side, side, 3), (170, 140, 150), np.uint8)
    dark, light = Restyler(stripes(70, 0))(wall), Restyler(stripes(210, 1))(wall)
    for painted, axis in ((dark, 1), (light, 0)):
        across, along = (np.diff(painted[..., 0] * 1.0, axis=a).std() for a in (axis, 1 - axis))
        assert across > max(2 * along, 8)
    assert dark.mean() + 15 < wall.mean() < light.mean() - 15


@pytest.mark.parametrize("tone", [0, 255])
def test_even_a_black_or_a_white_style_renames_no_colour(tone):
    restyler = Restyler(np.full((64, 64), tone, np.uint8))
    for name, color in {**COLORS, "brown": (110, 70, 35), "pink": (240, 150, 190)}.items():
        assert name_color(restyler(np.full((40, 40, 3), color, np.uint8))) == name


def test_colours_stay_true_on_the_shapes_world():
    right = judge(scenes(40, seed=7))
    for style in STYLES:
        assert min(right(Restyler(style))) >= 0.99


def test_every_form_of_an_image_gives_the_same_pixels(waves, tmp_path):
    path = tmp_path / "picture.png"
    Image.fromarray(PICTURE).save(path)
    forms = path, str(path), path.read_bytes(), Image.fromarray(PICTURE), np.asfortranarray(PICTURE)
    Image.fromarray(draw("waves")).save(tmp_path / "style.png")
    for restyler in (pickle.loads(pickle.dumps(waves)), Restyler(tmp_path / "style.png")):
        assert all((restyler(form) == waves(PICTURE)).all() for form in forms)


def test_sixteen_bits_are_scaled_and_not_clipped(tmp_path):
    cv2.imwrite(str(tmp_path / "deep.png"), np.full((8, 8), 0x8000, np.uint16))
    assert (read_image(tmp_path / "deep.png") == 128).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"style": "wavs"}, "neither a file nor one of waves"),
        ({"style": __file__}, "corrupt"),
        ({"style": np.zeros((20, 90, 3), np.uint8)}, "too small"),
        ({"style": np.zeros((0, 90, 3), np.uint8)}, "must be uint8"),
        ({"style": "waves", "alpha": 1.5}, "from 0 to 1"),
        ({"style": "waves", "alpha": float("nan")}, "from 0 to 1"),
        ({"style": "waves", "encoder": "vgg.pth"}, "needs its decoder"),
    ],
)
def test_bad_arguments_write_nothing(world, tmp_path, arguments, message):
    with pytest.raises(ValueError, match=message):
        restyle_dataset(world / "samples.jsonl", tmp_path / "out", **arguments)
    assert not (tmp_path / "out").exists()


def test_only_the_image_changes(world, waves, tmp_path):
    given = list(vqadata.load(world / "samples.jsonl"))
    given = given[::2] + given[1::2]
    summary = restyle_dataset(given, tmp_path, style="waves", workers=1)
    assert (summary.questions, summary.shifted, summary.skips) == (80, 80, {})
    made = vqadata.load(tmp_path / "samples.jsonl")
    assert len({s.image_id for s in made} - {s.image_id for s in given}) == 40
    for before, after in zip(given, made, strict=True):
        assert (
            replace(after, image_id=before.image_id, image=before.image, meta=before.meta) == before
        )
        record = {"style": "waves", "alpha": 1.0, "image_id": before.image_id}
        assert after.meta == before.meta | {"restyle": record}
        assert (read_image(after.image) == waves(before.image)).all()
    assert (tmp_path / "report.html").read_text().count("<article") == 80


def test_other_settings_give_other_image_ids(world, tmp_path):
    sample = vqadata.load(world / "samples.jsonl")[0]
    ids = set()
    for name, (tone, alpha) in {"a": (70, 1), "b": (70, 0.5), "c": (90, 1)}.items():
        restyle_dataset([sample], tmp_path / name, style=stripes(tone, 0), alpha=alpha)
        ids.add(vqadata.load(tmp_path / name / "samples.jsonl")[0].image_id)
    assert len(ids) == 3
    with pytest.raises(ValueError, match="other data or settings"):
        restyle_dataset([sample], tmp_path / "a", style=stripes(90, 0))


def test_workers_do_not_change_the_output(world, tmp_path):
    for workers in (1, 2):
        restyle_dataset(world, tmp_path / str(workers), style="mosaic", workers=workers)
    assert contents(tmp_path / "1") == contents(tmp_path / "2")


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_turned_photograph_stays_upright(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    source = tmp_path / f"turned{suffix}"
    Image.fromarray(PICTURE[:40]).save(source, exif=exif)
    sample = vqadata.Sample("1", "1", "What is it?", ["cube"], image=str(source))
    restyle_dataset([sample], tmp_path / "out", style="waves")
    with Image.open(vqadata.load(tmp_path / "out" / "samples.jsonl")[0].image) as image:
        assert ImageOps.exif_transpose(image).size == (40, 96)


def test_restyled_mutants_keep_their_parents(world, tmp_path):
    mutate_dataset(world, tmp_path / "a", kinds=["negate"])
    restyle_dataset(tmp_path / "a" / "mutants.jsonl", tmp_path / "b", style="waves", workers=1)
    before, after = map(vqadata.load, (tmp_path / "a/mutants.jsonl", tmp_path / "b/samples.jsonl"))
    assert [(s.parent_id, s.mutation) for s in after] == [(s.parent_id, s.mutation) for s in before]


@pytest.mark.parametrize(("mode", "name"), [("RGBA", "a.png"), ("LA", "a.png"), ("RGBA", "a.jpg")])
def test_what_was_transparent_stays_hidden(tmp_path, mode, name):
    opacity = np.full(PICTURE.shape[:2], 255, np.uint8)
    opacity[:20] = 0
    Image.fromarray(np.dstack([PICTURE, opacity])).convert(mode).save(tmp_path / name, "PNG")
    sample = vqadata.Sample("1", "1", "Why?", [], image=str(tmp_path / name))
    restyle_dataset([sample], tmp_path / "out", style="waves")
    (restyled,) = vqadata.load(tmp_path / "out/samples.jsonl")
    with Image.open(restyled.image) as image:
        assert (np.asarray(image) == np.dstack([Restyler("waves")(sample.image), opacity])).all()


@pytest.mark.parametrize(("mode", "value"), [("I", 30_000), ("F", 0.5)])
def test_pixels_of_an_unknown_range_are_refused(waves, mode, value):
    with pytest.raises(ValueError, match="32-bit"):
        waves(Image.new(mode, (8, 8), value))

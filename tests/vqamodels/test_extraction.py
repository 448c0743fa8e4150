import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from transformers import (
    AutoImageProcessor,
    ResNetModel,
    ViTImageProcessor,
    ViTMAEConfig,
    ViTMAEModel,
)

import vqadata
from tests.vqamodels import tiny_models
from tests.vqamodels.toy import EXTRACTOR, halves, patch
from vqadata import Sample
from vqamodels import FeatureStore, create_extractor, extract_features
from vqamodels.features.extractors import open_image


def about(*paths):
    return [Sample(str(i), str(i), "What?", [], str(path)) for i, path in enumerate(paths)]


def test_images_are_keyed_by_content_and_extracted_once(tmp_path):
    first, store = patch(tmp_path / "a.png", (255, 0, 0), 0), tmp_path / "store"
    copy, extractor = shutil.copy(first, tmp_path / "b.png"), create_extractor(EXTRACTOR)
    assert extract_features(about(first, copy), store, extractor) == (1, 1)
    patch(first, (0, 0, 255), 0)  # the same name, another picture
    assert extract_features(about(first, copy), store, extractor) == (1, 1)
    opened = FeatureStore(store)
    regions = opened.read(opened.locate(about(first, copy)))
    assert regions.features[:, 0].argmax(1).tolist() == [2, 0]
    assert regions.boxes[0].tolist() == [[0, 0, 1, 0.5], [0, 0.5, 1, 1]]


def test_ranks_share_the_work(toy, tmp_path, monkeypatch):
    samples, extractor = vqadata.load(toy / "train.jsonl"), create_extractor(EXTRACTOR)
    monkeypatch.setenv("WORLD_SIZE", "2")
    for rank in "01":
        monkeypatch.setenv("RANK", rank)
        assert extract_features(samples, tmp_path, extractor, batch_size=5) == (12, 0)
    assert len(set(FeatureStore(tmp_path).locate(samples))) == 24


def test_an_interrupted_extraction_keeps_its_work(toy, tmp_path):
    samples, calls = vqadata.load(toy / "train.jsonl"), []

    def interrupted(image):
        calls.append(image)
        if len(calls) == 10:
            raise KeyboardInterrupt
        return halves(image)

    extractor = create_extractor(interrupted, name="halves")
    with pytest.raises(KeyboardInterrupt):
        extract_features(samples, tmp_path, extractor, batch_size=4)
    assert extract_features(samples, tmp_path, extractor) == (16, 8)


def test_unreadable_images_are_named_after_the_rest_is_stored(tmp_path):
    (tmp_path / "bad.png").write_text("not a picture")
    samples = about(tmp_path / "bad.png", tmp_path / "gone.png", patch(tmp_path / "z.png", 9, 0))
    with pytest.raises(ValueError, match=r"2 of 3 images.*gone\.png.*bad\.png"):
        extract_features(samples, tmp_path / "store", create_extractor(EXTRACTOR))
    assert len(FeatureStore(tmp_path / "store")) == 1


def test_photos_are_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("L", (8, 4)).save(tmp_path / "a.jpg", exif=exif)
    image = open_image(tmp_path / "a.jpg")
    assert (image.size, image.mode) == ((4, 8), "RGB")


@pytest.mark.parametrize(("make", "dim"), [("resnet", 16), ("vit", 16), ("detr", 32)])
def test_transformers_models_give_regions_that_ignore_the_batch(tmp_path, make, dim):
    extractor = create_extractor(getattr(tiny_models, make)(tmp_path), regions=4)
    images = [Image.effect_noise(size, 60).convert("RGB") for size in [(40, 20), (24, 50)]]
    (features, boxes), _ = extractor(images)
    assert (features.shape, boxes.shape) == ((4, dim), (4, 4))
    assert (boxes[:, :2] < boxes[:, 2:]).all()
    assert extractor.info.kind == ("regions" if make == "detr" else "grid")
    np.testing.assert_allclose(extractor(images[:1])[0][0], features, atol=1e-5)


def test_a_cell_sees_the_part_of_the_picture_in_its_box(tmp_path):
    extractor = create_extractor(tiny_models.vit(tmp_path), regions=16)
    plain, marked = Image.new("RGB", (80, 40)), Image.new("RGB", (80, 40))
    marked.paste("white", (60, 0, 80, 10))
    (before, boxes), (after, _) = extractor([plain, marked])
    assert boxes[np.abs(after - before).sum(1).argmax()].tolist() == [0.75, 0, 1, 0.25]


def test_an_extractor_is_known_by_its_weights_and_its_grid(tmp_path):
    def identity(name, seed, regions=4):
        folder = tiny_models.resnet(tmp_path / name, seed)
        return create_extractor(folder, regions=regions).info.identity

    assert identity("a", 0) == identity("copy", 0)
    assert len({identity("a", 0), identity("b", 1), identity("a", 0, regions=9)}) == 3


def test_a_stage_is_the_whole_networks_map_at_that_depth(tmp_path):
    folder, image = tiny_models.resnet(tmp_path), Image.effect_noise((32, 32), 60).convert("RGB")
    pixels = AutoImageProcessor.from_pretrained(folder)(image, do_resize=False, return_tensors="pt")
    with torch.no_grad():
        maps = ResNetModel.from_pretrained(folder)(
            **pixels, output_hidden_states=True
        ).hidden_states
    whole = create_extractor(folder, regions=64).info.identity
    first = create_extractor(folder, regions=64, stage=1)
    np.testing.assert_allclose(first([image])[0][0], maps[1][0].flatten(1).T, atol=1e-5)
    assert first.info.identity == f"{whole}, stage 1"
    with pytest.raises(ValueError, match="has no stage 3"):
        create_extractor(folder, stage=3)([image])


def test_pickled_weights_are_never_loaded(tmp_path):
    folder = tiny_models.resnet(tmp_path)
    torch.save(ResNetModel.from_pretrained(folder).state_dict(), tmp_path / "pytorch_model.bin")
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(OSError, match=r"model\.safetensors"):
        create_extractor(folder)


def test_the_public_detr_finds_an_annotated_object(data):
    image = open_image(data / "coco/images/000000000009.jpg")
    ((_, boxes),) = create_extractor("facebook/detr-resnet-50", regions=1)([image])
    annotations = json.loads((data / "coco/instances.json").read_text())["annotations"]
    annotated = np.array([one["bbox"] for one in annotations if one["image_id"] == 9])
    annotated[:, 2:] += annotated[:, :2]
    assert np.abs(annotated / np.tile(image.size, 2) - boxes).max(1).min() < 0.03


def test_a_masked_autoencoder_gives_every_patch_in_its_place(tmp_path):
    config = ViTMAEConfig(
        hidden_size=8, num_hidden_layers=0, num_attention_heads=1, image_size=16, patch_size=4
    )
    ViTMAEModel(config).save_pretrained(tmp_path)
    ViTImageProcessor(size={"height": 16, "width": 16}).save_pretrained(tmp_path)
    black, marked = Image.new("RGB", (16, 16)), Image.new("RGB", (16, 16))
    marked.paste("red", (4, 8, 8, 12))
    (before, _), (after, _) = create_extractor(str(tmp_path), regions=16)([black, marked])
    assert np.flatnonzero(np.abs(after - before).max(1) > 1e-4).tolist() == [9]

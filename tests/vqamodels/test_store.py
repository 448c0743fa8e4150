import base64
import shutil

import numpy as np
import pytest

from vqadata import Sample
from vqamodels import FeatureStore, import_tsv
from vqamodels.features import store as store_module
from vqamodels.features.store import ExtractorInfo, StoreWriter, id_key

INFO = ExtractorInfo("mine", "custom")
FEATURES = np.arange(6, dtype=np.float32).reshape(2, 3)
BOXES = np.array([[0, 0, 100, 50], [50, 25, 200, 100]], np.float32)


def fill(folder, counts, info=INFO):
    with StoreWriter(folder, info) as writer:
        for key, count in counts.items():
            writer.add(key, np.full((count, 3), count), np.full((count, 4), 0.5))


def tsv_row(image_id, layout="bottom-up"):
    boxes, features = (base64.b64encode(array.tobytes()).decode() for array in (BOXES, FEATURES))
    size = ["200", "100"] if layout == "bottom-up" else ["100", "200", "", "", "", ""]
    return "\t".join([image_id, *size, "2", boxes, features])


def test_images_of_different_lengths_are_padded_across_shards_and_stores(tmp_path):
    fill(tmp_path / "a", {"one": 1, "three": 3})
    fill(tmp_path / "a", {"two": 2})
    fill(tmp_path / "b", {"four": 4, "one": 1})
    store = FeatureStore(tmp_path / "a", tmp_path / "b")
    assert len(store) == 4
    assert store.find(["zzz", "absent"]).tolist() == [-1, -1]
    regions = store.read(store.find(["two", "four", "one", "two"]))
    assert regions.mask.sum(1).tolist() == [2, 4, 1, 2]
    assert regions.features[:, :, 0].tolist() == [[2, 2, 0, 0], [4] * 4, [1, 0, 0, 0], [2, 2, 0, 0]]


def test_reading_is_unchanged_after_pages_are_released(tmp_path, monkeypatch):
    monkeypatch.setattr(store_module, "_RESIDENT_BYTES", 0)
    monkeypatch.setattr(store_module, "_SHARD_BYTES", 1)
    fill(tmp_path, {"a": 2, "b": 3})
    assert len(list(tmp_path.iterdir())) == 2
    store = FeatureStore(tmp_path)
    assert [store.read(store.find(["b"])).features.sum() for _ in range(2)] == [27, 27]


def test_a_shard_is_as_readable_as_any_other_new_file(tmp_path):
    fill(tmp_path, {"x": 1})
    (tmp_path / "other").touch()
    assert len({path.stat().st_mode for path in tmp_path.iterdir()}) == 1


def test_extractors_are_never_mixed(tmp_path):
    other = ExtractorInfo("theirs", "custom")
    fill(tmp_path / "a", {"x": 1})
    fill(tmp_path / "b", {"y": 1}, other)
    with pytest.raises(ValueError, match=r"cannot be mixed.*'mine'.*'theirs'"):
        FeatureStore(tmp_path / "a", tmp_path / "b")
    with pytest.raises(ValueError, match="cannot be mixed"):
        fill(tmp_path / "a", {"z": 1}, other)
    shutil.copytree(tmp_path / "b", tmp_path / "a", dirs_exist_ok=True)
    with pytest.raises(ValueError, match="cannot be mixed"):
        FeatureStore(tmp_path / "a")


def test_damaged_newer_and_absent_stores_are_named(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="holds no features"):
        FeatureStore(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(store_module, "FORMAT", 2)
        fill(tmp_path, {"x": 1})
    with pytest.raises(ValueError, match="newer vqamodels"):
        FeatureStore(tmp_path)
    (shard,) = tmp_path.iterdir()
    shard.write_bytes(shard.read_bytes()[:-4])
    with pytest.raises(ValueError, match=f"{shard.name} is damaged"):
        FeatureStore(tmp_path)


@pytest.mark.parametrize("value", [np.nan, 1e6])
def test_values_that_float16_cannot_hold_are_refused(tmp_path, value):
    with StoreWriter(tmp_path, INFO) as writer, pytest.raises(ValueError, match="finite"):
        writer.add("x", [[value]], [[0, 0, 1, 1]])


@pytest.mark.parametrize("layout", ["bottom-up", "lxmert"])
@pytest.mark.parametrize("saved", ["{}\n", "\ufeff{}\r\n\r\n", "image_id\twidth\n{}", '"{}" '])
def test_both_tsv_layouts_give_the_same_store(tmp_path, layout, saved):
    image_id = "42" if layout == "bottom-up" else "COCO_val2014_000000000042"
    (tmp_path / "f.tsv").write_bytes(saved.format(tsv_row(image_id, layout)).encode())
    assert import_tsv(tmp_path / "f.tsv", tmp_path / "store", name="bottom-up") == 1
    store = FeatureStore(tmp_path / "store")
    regions = store.read(store.locate([Sample("q", "42", "What?", [], "/no/such/file.jpg")]))
    np.testing.assert_array_equal(regions.features[0], FEATURES)
    np.testing.assert_array_equal(regions.boxes[0], [[0, 0, 0.5, 0.5], [0.25, 0.25, 1, 1]])


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda row: row[:-3], "not valid base64"),
        (lambda row: row[:-8], "cut short"),
        (lambda row: row.rsplit("\t", 1)[0], "5 tab-separated columns"),
        (lambda row: row.replace("\t2\t", "\t1\t"), "8 box coordinates for 1 boxes"),
        (lambda row: row.replace("\t200\t", "\t0\t"), "must be positive"),
    ],
)
def test_a_damaged_row_is_named_and_the_import_resumes(tmp_path, damage, cause):
    path, out = tmp_path / "f.tsv", tmp_path / "store"
    path.write_text(f"{tsv_row('1')}\n{damage(tsv_row('7'))}\n")
    with pytest.raises(ValueError, match=rf"f.tsv, row 2 \(image '7'\): .*{cause}"):
        import_tsv(path, out, name="bottom-up")
    path.write_text(f"{tsv_row('1')}\n{tsv_row('7')}\n")
    assert import_tsv(path, out, name="bottom-up") == 1
    assert (FeatureStore(out).find([id_key("1"), id_key("7")]) >= 0).all()


def test_an_id_that_two_datasets_share_never_gives_the_others_features(tmp_path):
    for name, count in (("a", 1), ("copy", 1), ("b", 2)):
        fill(tmp_path / name, {id_key("7"): count, id_key(name): 3})
    shared, own = ([Sample("q", image_id, "What?", [])] for image_id in ("7", "b"))
    assert len(FeatureStore(tmp_path / "a", tmp_path / "copy").locate(shared)) == 1
    store = FeatureStore(tmp_path / "a", tmp_path / "b")
    assert len(store.locate(own)) == 1
    with pytest.raises(ValueError, match="different features for the image id '7'"):
        store.locate(shared)
    (tmp_path / "f.tsv").write_text(tsv_row("7"))
    with pytest.raises(ValueError, match="has other features for this id"):
        import_tsv(tmp_path / "f.tsv", tmp_path / "a", name="mine")


def test_two_runs_fill_one_store_unless_their_extractors_differ(tmp_path):
    writers = [StoreWriter(tmp_path, i) for i in (INFO, INFO, ExtractorInfo("theirs", "custom"))]
    for key, writer in zip("abc", writers, strict=True):
        writer.add(key, FEATURES, BOXES)
    with pytest.raises(ValueError, match="cannot be mixed"), writers[2], writers[1], writers[0]:
        pass
    assert FeatureStore(tmp_path).keys.tolist() == [b"a", b"b"]


def test_an_image_without_features_is_named(toy):
    with pytest.raises(ValueError, match="1 of 1 images have no features, first 'new'"):
        FeatureStore(toy / "features").locate([Sample("q", "new", "What?", [])])

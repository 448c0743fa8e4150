import gzip
import io
import json
import os

import numpy as np
import pytest
from PIL import Image

from domaingap._settings import Settings
from domaingap.inputs.dataset import load_dataset
from domaingap.inputs.images import Picture
from domaingap.inputs.names import named_paths
from tests.domaingap.samples import noise, write_images, write_jsonl

TEXTS = ["Is it red, or blue?", "Où est le café?"]
A, B = TEXTS
RECORDS = [{"image_id": 7, "question": A}, {"image_id": 8, "question": B}]
FILES = {
    "list.json": json.dumps(RECORDS),
    "wrapped.json": json.dumps({"info": {"year": float("nan")}, "questions": RECORDS}, indent=2),
    "keyed.json": json.dumps({"1": {"imageId": 7, "question": A}, "0": RECORDS[1]}),
    "gqa.json": json.dumps(
        {f"{i}": r | {"annotations": {"question": {"2": "12"}}} for i, r in enumerate(RECORDS)}
    ),
    "lists.json": json.dumps({"image_id": [7, 8], "question": TEXTS}),
    "inherited.json": json.dumps(
        [{"image_id": 7, "qas": [{"question": A}]}, {"image_id": 8, "question": [B]}]
    ),
    "columns.json": json.dumps({"image_id": {"0": 7, "1": 8}, "question": {"0": A, "1": B}}),
    "lines.jsonl": "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "lines.json": "\n".join(map(json.dumps, RECORDS)),
    "plain.csv": f'image_id,question\n7,"{A}"\n8,{B}\n',
    "EXCEL.CSV": f"\ufeffMy export\r\n\r\nImage ID; Question\r\n7;{A}\r\n;\r\n8;{B}\r\n",
    "tabs.tsv": f"question\timg_id\n{A}\t7\n{B}\t8\n",
    "titled.txt": f"My export\n\nquestion\timg_id\n{A}\t7\n{B}\t8\n",
    "commas.txt": f'image_id,question\n7,"{A}"\n8,{B}\n',
    "no_suffix": "\n".join(map(json.dumps, RECORDS)),
    "long_cell.tsv": f"image_id\tquestion\tpixels\n7\t{A}\t{'x' * 200_000}\n8\t{B}\t\n",
    "tabs.txt": f"question\timg_id\n{A}\t7\n{B}\t8\n",
}


def load(*paths, **settings):
    return load_dataset("data", paths, Settings(**settings), progress=False)


def write(path, text):
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return path


@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_rows(tmp_path, name, suffix):
    dataset = load(write(tmp_path / (name + suffix), FILES[name]))
    assert (dataset.texts, dataset.groups) == (TEXTS, ["7", "8"])


@pytest.mark.parametrize(
    ("name", "text"), [("a.txt", f"{A}\r\n\r\n{B}"), ("a.csv", f"question\n{A}\n{B}\n")]
)
def test_one_text_a_line(tmp_path, name, text):
    dataset = load(write(tmp_path / name, text))
    assert (dataset.texts, dataset.groups) == (TEXTS, [None, None])


def test_lines_that_resemble_records_stay_lines(tmp_path):
    lines = ["[noise] what is this", "Question, is it red?", "{name} who?"]
    assert load(write(tmp_path / "a.txt", "\n".join(lines))).texts == lines


def test_a_quote_in_plain_tsv_is_text(tmp_path):
    path = write(tmp_path / "a.tsv", 'id\tquestion\n1\t"Stop" means what?\n2\tIs it 5" wide?\n')
    assert load(path).texts == ['"Stop" means what?', 'Is it 5" wide?']


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", b'{"question": "a"}\n{"question": }\n', "invalid JSON.*line 2"),
        ("a.json", b'[{"caption": "a"}]', "no text in a field 'question'.*caption"),
        ("a.json", b"[" * 100_000, "nested"),
        ("a.json", b"", "empty"),
        ("a.txt", b"caf\xe9", "not UTF-8"),
        ("a.txt", "what".encode("utf-16-le"), "not UTF-8"),
        ("a.txt.gz", gzip.compress(b"what\n" * 99)[:-9], "ended"),
        ("a.csv", b"id,caption\n1,a\n", "no column 'question'.*caption"),
        ("a.csv", b"id,question\n1,red, or blue\n", "line 2: more cells"),
        ("a.csv", b'id,question\n1,"open\n2,b\n', "line 3"),
        ("a.csv", b"id,question,answer\n1,Why?,a\n2,What is th", "line 3.*truncated"),
        ("a.npy", b"not an array", "magic"),
        ("a.npy", b"\x93NUMPY\x01\x00\x02\x00{\n", "header"),
        ("a.xlsx", b"PK", "not a workbook"),
        ("a.docx", b"PK", "expected a folder of images or a file ending in"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{name}: .*{message}"):
        load(tmp_path / name)


def test_empty_rows_are_counted(tmp_path):
    dataset = load(write_jsonl(tmp_path / "a.jsonl", [A, " ", {"question": None}, B]))
    assert dataset.texts == TEXTS
    assert "2 row(s) without text" in dataset.notes[0]


def test_the_chosen_group_outranks_an_inner_image_id(tmp_path):
    rows = [{"worker": "w", "items": [{"image_id": 1, "text": A}]}, {"image_id": 2, "text": B}]
    dataset = load(write_jsonl(tmp_path / "a.jsonl", rows), field="text", group_by="worker")
    assert dataset.groups == ["w", "2"]


def test_sampling_is_seeded_and_keeps_rows_with_their_groups(tmp_path):
    path = write_jsonl(
        tmp_path / "a.jsonl", [{"question": f"{i}", "image_id": i} for i in range(99)]
    )
    first, again, other = (load(path, max_samples=10, seed=seed) for seed in (0, 0, 1))
    assert first.texts == first.groups == again.texts != other.texts
    assert (len({*first.texts}), first.found["texts"]) == (10, 99)


def test_arrays_are_joined_sampled_and_checked(tmp_path):
    rows = np.arange(60.0).reshape(20, 3)
    np.save(tmp_path / "a.npy", rows[:8])
    with gzip.open(tmp_path / "b.npy.gz", "wb") as stream:
        np.save(stream, rows[8:])
    dataset = load(tmp_path / "a.npy", tmp_path / "b.npy.gz", max_samples=12)
    assert len(dataset.vector_rows) == 12
    np.testing.assert_array_equal(dataset.vectors, rows[dataset.vector_rows])

    rows[dataset.vector_rows[-1], 1] = np.nan
    np.save(tmp_path / "a.npy", rows)
    with pytest.raises(ValueError, match=f"a.npy: row {dataset.vector_rows[-1]} holds NaN"):
        load(tmp_path / "a.npy", max_samples=12)


def test_each_image_counts_once(tmp_path):
    folder = write_images(tmp_path / "images", range(3))
    write_images(folder / "copies", range(2))
    write_images(folder / ".thumbnails", [9])
    rows = [{"question": A, "image": f"images/{i % 3}.png"} for i in range(9)]
    path = write_jsonl(tmp_path / "a.jsonl", [*rows, {"question": B, "image": "gone.png"}])
    for dataset in (load(path), load(path, folder), load(folder, path)):
        assert len(dataset.pictures) == 3
        assert [name.endswith("gone.png") for name in dataset.skipped_images] == [True]
        assert len({*dataset.groups}) == 4


def test_image_names_without_files_leave_the_texts_usable(tmp_path):
    path = write_jsonl(
        tmp_path / "a.jsonl", [{"question": A, "image": f"{i}.png"} for i in range(3)]
    )
    alone, joined = load(path), load(path, write_images(tmp_path / "photos", range(3)))
    assert (len(alone.texts), alone.pictures, alone.skipped_images) == (3, [], {})
    assert "Add their folder" in alone.notes[0]
    assert (len(joined.pictures), joined.notes, joined.skipped_images) == (3, [], {})


def test_images_of_one_name_in_two_folders_are_both_taken(tmp_path):
    paths = []
    for split, brightest in [("train", 255), ("val", 99)]:
        write_images(tmp_path / split, range(3), brightest)
        rows = [{"question": A, "image": f"{split}/{i}.png"} for i in range(3)]
        paths.append(write_jsonl(tmp_path / f"{split}.jsonl", rows))
    for dataset in (load(*paths), load(paths[0], tmp_path / "val")):
        assert len(dataset.pictures) == dataset.found["images"] == 6


def test_a_folder_that_cannot_be_listed_is_not_passed_over(tmp_path, monkeypatch):
    write_images(write_images(tmp_path / "images", range(2)) / "locked", range(2, 4))
    scan = os.scandir

    def guarded(path):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", path)
        return scan(path)

    monkeypatch.setattr(os, "scandir", guarded)
    with pytest.raises(PermissionError, match="locked"):
        load(tmp_path / "images")


def test_parquet_with_image_bytes(tmp_path):
    pyarrow = pytest.importorskip("pyarrow")
    parquet = pytest.importorskip("pyarrow.parquet")
    files = [path.read_bytes() for path in write_images(tmp_path, range(20)).iterdir()]
    rows = [{"question": A, "image": {"bytes": content, "path": None}} for content in files * 2]
    parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "a.parquet")
    whole, some = load(tmp_path / "a.parquet"), load(tmp_path / "a.parquet", max_samples=4)
    assert (len(whole.texts), len(whole.pictures), len({*whole.groups})) == (40, 20, 20)
    assert [p.digest for p in some.pictures] == [p.digest for p in whole.pictures[:4]]
    assert whole.pictures[0].open().size == (40, 32)


def reopened(image, kind, **options):
    stream = io.BytesIO()
    image.save(stream, kind, **options)
    return np.asarray(Picture("image", stream.getvalue(), b"").open())


def test_images_open_as_a_viewer_shows_them():
    image = noise(0)
    grey, exif = image.convert("L"), Image.Exif()
    exif[0x0112] = 6
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    np.testing.assert_array_equal(reopened(image.convert("RGBA"), "PNG"), image)
    np.testing.assert_array_equal(reopened(image.convert("CMYK"), "TIFF"), image)
    np.testing.assert_array_equal(reopened(image.rotate(90, expand=True), "PNG", exif=exif), image)
    np.testing.assert_array_equal(reopened(grey, "PNG"), grey.convert("RGB"))
    np.testing.assert_array_equal(reopened(deep, "PNG"), grey.convert("RGB"))
    np.testing.assert_array_equal(reopened(deep, "PPM"), grey.convert("RGB"))
    with pytest.raises(ValueError, match="32-bit"):
        reopened(grey.convert("F"), "TIFF")
    assert reopened(Image.new("RGBA", (4, 4)), "PNG").min() == 255
    assert reopened(Image.new("RGB", (9000, 1)), "PNG").shape == (1, 16, 3)


def test_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ["x/val.json", "y/val.json", "q.jsonl.gz", "lr=1,2.txt", "t.csv", "t.json"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    arguments = ["x/val.json", "y/val.json", "q.jsonl.gz", "q.jsonl.gz", "lr=1,2.txt", "t.csv"]
    named = named_paths([*arguments, "t.json", "both=t.csv,x/,t.csv"])
    assert list(named) == ["x/val", "y/val", "q", "q (2)", "lr=1,2", "t.csv", "t.json", "both"]
    assert [str(path) for path in named["both"]] == ["t.csv", "x"]
    with pytest.raises(ValueError, match="named 'a'"):
        named_paths(["a=t.csv", "a=t.json"])
    with pytest.raises(FileNotFoundError, match="gone"):
        named_paths(["a=t.csv,gone", "t.json"])


def test_every_official_questions_file(data):
    paths = [*data.glob("formats/**/*questions.*"), *data.glob("formats/vizwiz/**/*.json")]
    for path in [*paths, *data.glob("questions/**/*.jsonl*")]:
        dataset = load(path)
        assert dataset.texts, path
        assert not any(map(str.isdigit, dataset.texts)), path
        assert not dataset.prompts, path
        assert path.suffix == ".txt" or None not in dataset.groups, path

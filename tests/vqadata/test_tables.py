import json
from pathlib import Path

import pytest

import vqadata
from tests.vqadata.files import picture, sample, write
from vqadata import embedded

CSV = 'question_id,image,question,answer\n1,a.jpg,"Tea, or coffee?",tea\n2,b.jpg,How many?,2\n'


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace(",", ";").replace("Tea;", "Tea,"),
        CSV.replace(",", "\t").replace("Tea\t", "Tea,"),
        CSV.replace("question_id,image,question", "Question ID, IMAGE ,Question"),
        "Question,,,\n\n" + CSV.replace("tea\n", "tea\n,,,\n\n"),
        "sep=,\n" + CSV,
        CSV.replace("\n1,", "\n1.0,"),
    ],
)
def test_csv_as_spreadsheets_save_it(tmp_path, text):
    clean = vqadata.load(write(tmp_path / "clean.csv", CSV))
    assert (clean[0].question, clean[0].image) == ("Tea, or coffee?", str(tmp_path / "a.jpg"))
    assert vqadata.load(write(tmp_path / "saved.csv", text)) == clean


@pytest.mark.parametrize(
    "text",
    [
        "question,answers\nWhat?,hat|cap",
        'question,answers\nWhat?,"[""hat"", ""cap""]"',
        "question,answers\nWhat?,\"['hat', 'cap']\"",
        "question,answers\nWhat?,['hat' 'cap']",
        "question,answer 1,answer 2,answer 3\nWhat?,hat,cap,",
        "question,direct_answers\nWhat?,hat|cap",
    ],
)
def test_several_answers_in_csv(tmp_path, text):
    assert vqadata.load(write(tmp_path / "d.csv", text))[0].answers == ["hat", "cap"]


def test_column_mapping_keeps_the_other_columns(tmp_path):
    path = write(tmp_path / "d.csv", "Prompt,truth,question,site\nWhy?,None,old,lab\n")
    (only,) = vqadata.load(path, columns={"question": "prompt", "answers": "truth"})
    assert (only.question_id, only.question, only.answers) == ("0", "Why?", ["None"])
    assert only.meta == {"source_question": "old", "site": "lab"}
    with pytest.raises(ValueError, match="no column 'label' for answers"):
        vqadata.load(path, columns={"answers": "label"})


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("3,c.jpg,Red, or blue?,red", "line 4: 5 cells"),
        ("3,c.jpg,Wh", "line 4: 3 cells"),
        ('3,c.jpg,"Wh', "line 4: bad CSV"),
        ("1.39897E+08,c.jpg,Why?,rain", "line 4: .*rounded"),
        ("3,c.jpg,,rain", "line 4: .*question"),
    ],
)
def test_bad_csv_rows(tmp_path, row, message):
    with pytest.raises(ValueError, match=message):
        vqadata.load(write(tmp_path / "d.csv", CSV + row))


def test_numbered_answers_beside_a_single_one(tmp_path):
    def table(count):
        header = "".join(f",answer_{n}" for n in range(count))
        return write(tmp_path / "d.csv", f"question,answer{header}\nWhat?,hat{',cap' * count}")

    assert vqadata.load(table(10))[0].answers == ["cap"] * 10
    with pytest.raises(ValueError, match="both answer and answer_0"):
        vqadata.load(table(4))
    assert vqadata.load(table(4), columns={"answers": "answer"})[0].answers == ["hat"]


def test_answers_between_commas_are_not_taken_for_one(tmp_path):
    with pytest.raises(ValueError, match="one value or several"):
        vqadata.load(write(tmp_path / "d.csv", 'question,answers\nWhat?,"hat,cap"'))
    path = write(tmp_path / "d.csv", 'question,answers\nHow many?,"1,000"')
    assert vqadata.load(path)[0].answers == ["1,000"]


@pytest.mark.parametrize(("other", "answers"), [("", [["2"], []]), ("2.5", [["2.0"], ["2.5"]])])
def test_counts_that_pandas_wrote_as_floats(tmp_path, other, answers):
    path = write(tmp_path / "d.csv", f"question,answer\nHow many?,2.0\nHow far?,{other}\n")
    assert [s.answers for s in vqadata.load(path)] == answers


def test_columns_that_only_share_a_name_with_our_keys_go_to_meta(tmp_path):
    (only,) = vqadata.load(write(tmp_path / "d.csv", "question,scores,program\nWhy?,0.5,count(x)"))
    assert only.meta == {"source_scores": "0.5", "source_program": "count(x)"}


@pytest.mark.parametrize(
    "row",
    [
        {"image": "VizWiz_val_1.jpg", "answer": "rain"},
        {"image_index": 3, "answer": "rain"},
        {"answers": {"answer": ["rain"], "answer_confidence": ["yes"]}},
    ],
)
def test_rearranged_official_records_keep_their_id_and_answer(tmp_path, row):
    path = write(tmp_path / "d.json", [{"question_id": 7, "question": "Why?", **row}])
    assert [(s.question_id, s.answers) for s in vqadata.load(path)] == [("7", ["rain"])]


def test_a_wrong_images_folder_is_refused(tmp_path):
    with pytest.raises(ValueError, match="holds none of the images"):
        vqadata.load(write(tmp_path / "d.csv", CSV), images=tmp_path)


def test_the_partial_output_of_a_killed_command_is_no_dataset(tmp_path):
    with vqadata.atomic_write(tmp_path / "mutants.jsonl") as temporary:
        write(temporary, {"question": "Why?"})
        with pytest.raises(ValueError, match="no dataset was found"):
            vqadata.load(tmp_path)


@pytest.mark.parametrize("key", ["answer", "label"])
def test_a_json_list_keeps_answers_that_only_later_rows_have(tmp_path, key):
    rows = [{"question_id": n, "image_id": 1, "question": "Why?"} for n in (1, 2)]
    rows[1][key] = "rain"
    assert [s.answers for s in vqadata.load(write(tmp_path / "d.json", rows))] == [[], ["rain"]]


def shard(path, rows, features=None):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    metadata = {"huggingface": json.dumps({"info": {"features": features or {}}})}
    path.parent.mkdir(exist_ok=True)
    parquet.write_table(arrow.Table.from_pylist(rows, metadata=metadata), path)
    return path


def test_parquet_shards_with_embedded_images(tmp_path):
    content = Path(picture(tmp_path / "p.png")).read_bytes()
    answers = [{"answer": "cup", "answer_id": 1}, {"answer": "mug", "answer_id": 2}]
    row = {"question": "What?", "answers": answers, "image": {"bytes": content, "path": "../x.png"}}
    for name in ("train-00000-of-00002", "train-00001-of-00002", "test-00000-of-00001"):
        last = shard(tmp_path / f"set/{name}.parquet", [row])
    samples = vqadata.load(tmp_path / "set", split="train")
    assert [s.question_id for s in samples] == ["train-0", "train-1"]
    assert samples[0].answers == ["cup", "mug"]
    assert samples[0].image_id == samples[1].image_id

    vqadata.save(samples, tmp_path / "out/s.jsonl")
    kept = Path(vqadata.load(tmp_path / "out/s.jsonl")[0].image)
    assert (kept.parent, kept.read_bytes()) == (tmp_path / "out/images", content)

    (tmp_path / "set/train-00001-of-00002.parquet").unlink()
    with pytest.raises(ValueError, match="only 1 of the 2 shards of train"):
        vqadata.load(tmp_path / "set")
    last.write_bytes(last.read_bytes()[:-20])
    with pytest.raises(ValueError, match="truncated or damaged"):
        vqadata.load(last)


def test_parquet_class_labels_become_their_names(tmp_path):
    rows = [{"question": "Wet?", "label": label} for label in (1, -1)]
    features = {"label": {"_type": "ClassLabel", "names": ["no", "yes"]}}
    path = shard(tmp_path / "d.parquet", rows, features)
    assert [s.answers for s in vqadata.load(path)] == [["yes"], []]


def test_hugging_face_export_reads_back(tmp_path):
    pytest.importorskip("pyarrow")
    samples = [
        sample(1, "cup", scores={"cup": 0.9}, meta={"a": [1]}, split="train"),
        sample(2, [], parent_id="1", mutation={"kind": "mask"}, split="train"),
    ]
    vqadata.save_huggingface(samples, tmp_path)
    assert vqadata.load(tmp_path) == samples


def test_hugging_face_export_embeds_only_images(tmp_path):
    pytest.importorskip("pyarrow")
    notes = write(tmp_path / "notes.txt", "private")
    with pytest.raises(ValueError, match="not an image"):
        vqadata.save_huggingface([sample(1, "cup", image=str(notes))], tmp_path / "out")
    assert not list(tmp_path.glob("out/data/*"))


@pytest.mark.parametrize("ids", [{}, {"image_id": 4}])
def test_embedded_images_stay_packed_unless_wanted(tmp_path, ids):
    image = {"bytes": Path(picture(tmp_path / "p.png")).read_bytes(), "path": None}
    path = shard(tmp_path / "d.parquet", [{"question": "What?", "image": image, **ids}])
    (light,) = vqadata.load(path, with_images=False)
    assert (light.image, light.meta, list(embedded.cache_folder().iterdir())) == (None, None, [])
    assert light.image_id == vqadata.load(path)[0].image_id


def test_hugging_face_export_keeps_splits_apart(tmp_path):
    pytest.importorskip("pyarrow")
    samples = [sample(1, "cup", split="train"), sample(2, "mug", split="../test-dev")]
    names = [path.name for path in vqadata.save_huggingface(samples, tmp_path)]
    assert names == ["train-00000-of-00001.parquet", "___test_dev-00000-of-00001.parquet"]
    assert vqadata.load(tmp_path, split="train") == samples[:1]

import codecs
import gzip
import json

import pytest

import vqadata
from tests.vqadata.files import DISPUTED, gqa_record, picture, vqa_records, write, write_vqa


def test_vqa_joins_by_id_and_finds_its_images(tmp_path):
    questions, annotations = write_vqa(tmp_path)
    image = picture(tmp_path / "val2014/COCO_val2014_000000000009.jpg")
    first, second = samples = vqadata.load(questions)
    assert (first.question_id, first.image_id, first.image) == ("9000", "9", image)
    assert (first.answers, first.split, second.answer_type) == (DISPUTED, "val2014", "yes/no")
    assert vqadata.load(annotations) == vqadata.load(tmp_path) == samples
    assert set(samples.files) == {questions, annotations}


def test_vqa_in_the_layout_of_its_toolkit(tmp_path):
    questions, annotations = write_vqa(tmp_path / "Questions")
    write(tmp_path / "Annotations" / annotations.name, annotations.read_bytes())
    annotations.unlink()
    image = picture(tmp_path / "Images/mscoco/val2014/COCO_val2014_000000000009.jpg")
    assert [(s.image, len(s.answers)) for s in vqadata.load(questions)] == [(image, 10)] * 2


def test_options_override_the_official_places(tmp_path):
    questions, annotations = write_vqa(tmp_path / "a")
    moved = annotations.rename(tmp_path / "labels.json")
    image = picture(tmp_path / "photos/000000000009.jpg")
    assert not vqadata.load(questions)[0].labelled
    first = vqadata.load(questions, annotations=moved, images=tmp_path / "photos")[0]
    assert (first.answers, first.image) == (DISPUTED, image)
    with pytest.raises(ValueError, match="none of the images"):
        vqadata.load(questions, images=tmp_path / "a")


def test_abstract_scenes_are_not_given_coco_images(tmp_path):
    header = {"data_type": "abstract_v002", "data_subtype": "val2015"}
    path = write(tmp_path / "q.json", header | {"questions": vqa_records()[0]})
    picture(tmp_path / "images/000000000009.jpg")
    assert vqadata.load(path)[0].image is None
    name = "scene_img_abstract_v002_val2015/abstract_v002_val2015_000000000009.png"
    assert picture(tmp_path / name) == vqadata.load(path)[0].image


def test_vqa_cp_takes_the_image_folder_from_each_record(tmp_path):
    questions, annotations = vqa_records()
    write(tmp_path / "vqacp_v2_train_annotations.json", annotations)
    records = [question | {"coco_split": "val2014"} for question in questions]
    path = write(tmp_path / "vqacp_v2_train_questions.json", records)
    picture(tmp_path / "train2014/COCO_train2014_000000000009.jpg")
    image = picture(tmp_path / "val2014/COCO_val2014_000000000009.jpg")
    first = vqadata.load(path)[0]
    assert (first.answers, first.split, first.image) == (DISPUTED, "train", image)


def test_visual7w(tmp_path):
    pair = {"qa_id": 5, "image_id": 2, "question": "How many cups?", "answer": "Two."}
    pair |= {"multiple_choices": ["Six.", "One.", "Zero."], "type": "how"}
    entries = [
        {"image_id": 2, "split": "val", "qa_pairs": [pair]},
        {"image_id": 3, "split": "train", "qa_pairs": [pair | {"qa_id": 6}]},
    ]
    path = write(tmp_path / "dataset.json", {"images": entries})
    image = picture(tmp_path / "images/v7w_2.jpg")
    (only,) = vqadata.load(path, split="val")
    assert (only.answers, only.answer_type, only.image) == (["Two."], "number", image)
    assert only.choices == ["One.", "Six.", "Two.", "Zero."]
    with pytest.raises(ValueError, match="it has train, val"):
        vqadata.load(path, split="test")


@pytest.mark.parametrize("key", ["id", "image_id"])
def test_visual_genome(tmp_path, key):
    pair = {"qa_id": 7, "question": "Where is the lamp?", "answer": "Outside."}
    path = write(tmp_path / "question_answers.json", [{key: 1, "qas": []}, {key: 2, "qas": [pair]}])
    write(tmp_path / "image_data.json", [{"image_id": 2, "coco_id": 99}])
    image = picture(tmp_path / "VG_100K_2/2.jpg")
    (only,) = vqadata.load(path)
    assert (only.question_id, only.image_id, only.image) == ("7", "2", image)
    assert (only.question_type, only.meta) == ("where is the", {"coco_id": 99})


def test_cocoqa(tmp_path):
    files = {"questions": "how many jars\r\n\r\nwhat floats\r\n", "answers": "two\nraft\n"}
    for name, text in (files | {"img_ids": "4\n5", "types": "1\n0\n"}).items():
        write(tmp_path / f"test/{name}.txt", text)
    samples = vqadata.load(tmp_path)
    assert [(s.question_id, s.answers, s.question_type) for s in samples] == [
        ("test-0", ["two"], "number"),
        ("test-1", ["raft"], "object"),
    ]
    assert vqadata.load(tmp_path / "test/questions.txt") == samples
    write(tmp_path / "test/answers.txt", "two\n")
    with pytest.raises(ValueError, match=r"answers\.txt has 1 lines and questions\.txt has 2"):
        vqadata.load(tmp_path)


def test_gqa_keeps_leading_zeros_and_refuses_a_repeated_key(tmp_path):
    record = gqa_record("girl")
    image = picture(tmp_path / "images/n12.jpg")
    (only,) = vqadata.load(write(tmp_path / "val_balanced_questions.json", {"007": record}))
    assert (only.question_id, only.image, only.split) == ("007", image, "val")
    twice = f'{{"007": {json.dumps(record)}, "007": {json.dumps(record)}}}'
    with pytest.raises(ValueError, match="duplicate question id 007"):
        vqadata.load(write(tmp_path / "twice.json", twice))


def test_clevr_from_its_generator(tmp_path):
    steps = [{"type": "scene", "inputs": []}, {"type": "exist", "inputs": [0], "side_inputs": []}]
    record = {"image_index": 3, "image_filename": "CLEVR_val_000003.png", "question": "Any cubes?"}
    content = {"questions": [record | {"answer": True, "program": steps}, record]}
    image = picture(tmp_path / "images/val/CLEVR_val_000003.png")
    first, second = vqadata.load(write(tmp_path / "questions/val.json", content))
    assert (first.answers, first.image, second.question_id) == (["yes"], image, "1")
    assert first.program[1] == {"function": "exist", "inputs": [0], "value_inputs": []}
    assert not second.labelled


def test_vizwiz_test_split(tmp_path):
    records = [{"image": "VizWiz_test_00000001.jpg", "question": "Which tin is this?"}]
    image = picture(tmp_path / "test/VizWiz_test_00000001.jpg")
    (only,) = vqadata.load(write(tmp_path / "Annotations/test.json", records))
    assert (only.question_id, only.image, only.answers) == ("VizWiz_test_00000001", image, [])


def test_lxmert_labels_may_be_soft_empty_or_absent(tmp_path):
    labels = [{"label": {"mat": 0.3, "rug": 1}}, {"label": {}, "orig_question_id": 0}, {}]
    records = [{"question_id": n, "img_id": "a", "sent": "What?"} | x for n, x in enumerate(labels)]
    soft, empty, absent = vqadata.load(write(tmp_path / "train.json", records))
    assert (soft.answers, soft.scores) == (["rug"], {"mat": 0.3, "rug": 1})
    assert (empty.labelled, empty.parent_id, absent.labelled) == (True, "0", False)


@pytest.mark.parametrize(
    "resave",
    [
        lambda content: codecs.BOM_UTF8 + content,
        lambda content: b"\r\n" + content.replace(b"\n", b"\r\n\r\n"),
        lambda content: content.replace(b"9000", b'"9000"').replace(b'"9001"', b"9001"),
        gzip.compress,
    ],
)
def test_files_as_people_save_them(tmp_path, resave):
    questions, annotations = write_vqa(tmp_path)
    clean, lines = vqadata.load(questions), tmp_path / "s.jsonl"
    vqadata.save(clean, lines)
    for path in (annotations, lines):
        path.write_bytes(resave(path.read_bytes().replace(b'"9000"', b"9000")))
    assert vqadata.load(questions) == vqadata.load(lines) == clean


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda q, a: (q[:1], a), "annotation without its question.*9001"),
        (lambda q, a: (q, a[:1]), "no annotation for.*9000"),
        (lambda q, a: (q + q[:1], a), r"questions\.json: duplicate question_id 9000"),
        (lambda q, a: (q, a + a[:1]), r"annotations\.json: duplicate question_id 9001"),
        (lambda q, a: (q, [a[0] | {"image_id": 8}, a[1]]), "9001 has image_id 8"),
        (lambda q, a: (q, [a[0], a[1] | {"answers": 3}]), r"annotations\[1\]\.answers"),
    ],
)
def test_inconsistent_vqa_files(tmp_path, damage, message):
    questions, _ = write_vqa(tmp_path, *damage(*vqa_records()))
    with pytest.raises(ValueError, match=message):
        vqadata.load(questions)


def test_a_truncated_file_names_where_it_ends(tmp_path):
    questions, annotations = write_vqa(tmp_path)
    annotations.write_bytes(annotations.read_bytes()[:-60])
    with pytest.raises(ValueError, match=r"annotations\.json.*question_id 9000.*truncated"):
        vqadata.load(questions)


LINE = '{"question_id": "1", "image_id": "1", "question": "Why?", "answers": []}\n'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LINE + LINE[:30], "line 2: .*truncated"),
        (LINE + LINE, "duplicate question_id 1 .*records 1 and 2"),
        (LINE + LINE.replace("[]", "[null]"), "line 2: an answer must be text"),
        (LINE + LINE.replace('"1"', '""'), "line 2: .*question_id"),
        (LINE + '{"question": "Why?"}', "line 2: .*question_id"),
        (LINE + "[1]", "line 2: Expected `object`"),
        ((LINE * 2).replace("Why", "Où").encode("latin-1"), "line 1: .*UTF-8"),
        (LINE.encode("utf-16"), "UTF-16"),
        (gzip.compress(LINE.encode())[:-9], "gzip data is truncated"),
        ("[" * 5_000_000, "nested more than 100"),
        ("<html>", "not a known format"),
    ],
    ids=range(11),
)
def test_bad_files(tmp_path, content, message):
    with pytest.raises(ValueError, match=rf"bad\.jsonl.*{message}"):
        vqadata.load(write(tmp_path / "bad.jsonl", content))


@pytest.mark.parametrize(
    ("name", "count", "labelled"),
    [
        ("vqa1", 30, False),
        ("vqa2", 40, True),
        ("vqa_abstract", 30, False),
        ("vqa_abstract/with_answers/abstract_v002_val2015_annotations.json", 9, True),
        ("cocoqa", 50, True),
        ("gqa", 40, True),
        ("vizwiz/val.json", 30, True),
        ("vizwiz/release_2018/val.json", 30, True),
        ("vizwiz/test.json", 30, False),
        ("clevr/CLEVR_train_questions.json", 40, True),
    ],
)
def test_real_files_load_and_convert_without_loss(data, tmp_path, name, count, labelled):
    samples = vqadata.load(data / "formats" / name)
    assert [sample.labelled for sample in samples] == [labelled] * count
    vqadata.save(samples, tmp_path / "s.jsonl")
    assert vqadata.load(tmp_path / "s.jsonl") == samples

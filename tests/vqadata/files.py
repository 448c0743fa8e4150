"""Small datasets, written for the tests."""

import json

from PIL import Image

from vqadata import Sample

DISPUTED = ["red"] * 6 + ["dark red"] * 3 + ["pink"]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes):
        content = json.dumps(content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def picture(path, color="red"):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (4, 4), color).save(path)
    return str(path)


def sample(key, answers, question="What is on the shelf?", image_id=None, **fields):
    answers = [answers] if isinstance(answers, str) else answers
    return Sample(str(key), image_id or f"image{key}", question, answers, **fields)


def mutant(parent, kind, effect, answer):
    mutation = {"kind": kind, "effect": effect}
    return sample(f"{parent}-{kind}-{effect}", answer, parent_id=str(parent), mutation=mutation)


def vqa_records():
    questions = [
        {"image_id": 9, "question": "What color is the kettle?", "question_id": 9000},
        {"image_id": 9, "question": "Is the kettle on?", "question_id": 9001},
    ]
    annotations = [
        {
            "question_id": key,
            "image_id": 9,
            "question_type": question_type,
            "answer_type": answer_type,
            "multiple_choice_answer": answers[0],
            "answers": [
                {"answer": answer, "answer_confidence": "yes", "answer_id": at}
                for at, answer in enumerate(answers, 1)
            ],
        }
        for key, question_type, answer_type, answers in [
            (9001, "is the", "yes/no", ["no"] * 10),
            (9000, "what color is the", "other", DISPUTED),
        ]
    ]
    return questions, annotations


def write_vqa(folder, questions=None, annotations=None):
    usual = vqa_records()
    labels = folder / "v2_mscoco_val2014_annotations.json"
    write(labels, {"annotations": annotations or usual[1]})
    content = {"data_subtype": "val2014", "questions": questions or usual[0]}
    return write(folder / "v2_OpenEnded_mscoco_val2014_questions.json", content), labels


def gqa_record(answer, structural="query", balanced=True):
    types = {"structural": structural, "detailed": "relS"}
    question = {"question": "Who holds the kite?", "imageId": "n12", "isBalanced": balanced}
    return question | {"answer": answer, "types": types}

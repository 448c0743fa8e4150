import json
from contextlib import suppress

import pytest
from typer.testing import CliRunner

import vqadata
from vqa_mutagen import paraphrase, paraphrase_dataset, reword
from vqa_mutagen.cli import app
from vqadata import Sample, shapes


def rewrites(question):
    return {reword([question], seed=seed)[0].question for seed in range(60)}


def goats(count, **fields):
    texts = (f"What color is goat number {i}?" for i in range(count))
    return [Sample(str(i), str(i), text, ["red"], **fields) for i, text in enumerate(texts)]


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("What color are the trams?", "The trams are what color?"),
        ("What's the color of the trams?", "What color are the trams?"),
        ("How many goats are on the roof?", "Count the goats on the roof."),
        ("Are there more cones than goats?", "Are there fewer goats than cones?"),
        ("Is there an automobile?", "Do you see a car?"),
        ("Is the goat asleep?", "Does the goat seem to be asleep?"),
        ("What is the goat standing on?", "The goat is standing on what?"),
        ("What is the girl in red doing?", "The girl in red is doing what?"),
        ("What does the banner say?", "The banner says what?"),
        ("There is a cone; what is its size?", "What size is the cone?"),
        ("Does the IKEA lamp have a shade?", "Has the IKEA lamp got a shade?"),
        ("Can you see a goat in the scene?", "Does the scene show a goat?"),
    ],
)
def test_constructions(question, expected):
    assert expected in rewrites(question)


@pytest.mark.parametrize(
    ("question", "kept"),
    [
        ("Is the couch big or small?", "couch big or small"),
        ("Is there an ice cube?", "ice cube"),
        ("Where is Big Ben?", "Big Ben"),
        ("Who painted the picture on the wall?", "picture on the wall"),
        ("What color are the women's hats?", "women's"),
        ("What color is the coat lining?", "coat lining"),
        ("How many are asleep?", "How many are"),
        ("What is that hanging from the roof?", "What is"),
        ("Is the [MASK] on the couch?", "the [MASK] on the"),
        ("Is the goat real?", "Is the goat real"),
        ("How many goats graze on the roof?", "What number of goats graze on"),
        ("Are there more goats than in the spring?", "more goats than in"),
        ("Is there any caffeine in the mug?", "Is there any caffeine"),
        ("What number of tram is this?", "number of tram"),
        ("What is the object of the sport?", "object of"),
        ("Is there a small amount of hay?", "small amount"),
        ("Is the tram metallic green?", "metallic green"),
        ("Who is next to serve?", "next to serve"),
        ("What will happen next to the goat?", "next to"),
        ("What lies beneath?", "beneath"),
        ("Is the stew usually hot?", "Is the stew usually"),
        ("Are the goats being fed?", "Are the goats being"),
        ("Does the goat have a nice time?", "have a nice time"),
        ("What colors are the tram?", "colors of the tram"),
        ("What is the size of the lens?", " is "),
        ("Whose couch is it? What color?", "? What color"),
        ("WHAT COLOR IS THE TRAM?", "he tram"),
        ("How many goat(s) are asleep?", "goat(s)"),
        ("Why not?", "Why not"),
    ],
)
def test_words_that_must_stay(question, kept):
    assert all(kept in rewrite for rewrite in rewrites(question))


@pytest.mark.parametrize(
    "question", ["", "?", "{0} {be}", "这是什么", "is", "what", "'s", "a " * 9999]
)
def test_odd_questions_are_kept(question):
    (result,) = reword([question])
    assert result.question == question
    assert result.refusal


def test_shapes_world_answers_stay_true():
    checked = 0
    for example in map(shapes.make_example, range(40)):
        for old, new in zip(example.samples, paraphrase(example.samples), strict=True):
            assert new.meta["paraphrase"]["original"] == old.question != new.question
            assert (new.question_id, new.answers, new.program, new.answer_type, new.parent_id) == (
                old.question_id,
                old.answers,
                old.program,
                old.answer_type,
                None,
            )
            answer = None
            with suppress(ValueError):  # most rewrites leave the world's grammar
                shapes.parse(new.question)
                checked += 1
                answer = shapes.answer(new.question, example.scene)
            assert answer in (None, *old.answers)
    assert checked > 20


def test_a_rewrite_depends_on_the_text_and_the_seed_alone():
    texts = [f"How many goats are in pen {i}?" for i in range(20)]
    assert reword(texts) == reword(texts[::-1])[::-1] != reword(texts, seed=1)


def test_the_first_accepted_offer_wins_and_each_question_is_asked_once():
    asked = []

    def rewriter(questions):
        asked.extend(questions)
        return [[question, "Can you see a sheep?", "Do you see a goat?"] for question in questions]

    texts = ["Is there a goat?", "Is there a cow?", "Is there a goat?"]
    results = reword(texts, model=rewriter)
    assert results[0] == results[2] == ("Do you see a goat?", None)
    assert results[1] == ("Is there a cow?", "changes an object")
    assert asked == texts[:2]


def test_prefix_types_follow_the_words_and_other_types_stay():
    def rewriter(questions):
        return ["What is the color of the goat?"]

    for given, expected in (("", "what is the color of the"), ("queryAttr", "queryAttr")):
        old = Sample("1", "1", "What color is the goat?", ["red"], question_type=given)
        (new,) = paraphrase([old], model=rewriter)
        assert new.question_type == expected
        assert new.meta["paraphrase"]["question_type"] == old.question_type


def test_an_interrupted_run_resumes(tmp_path):
    asked, samples = [], goats(1100)

    def rewriter(questions):
        asked.extend(questions)
        return [[text.replace("color is", "is the color of")] for text in questions]

    def stop(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        paraphrase_dataset(samples, tmp_path, model=rewriter, progress=stop)
    assert 0 < len(asked) < len(samples)
    assert paraphrase_dataset(samples, tmp_path, model=rewriter).shifted == len(asked) == 1100
    assert vqadata.load(tmp_path / "samples.jsonl") == paraphrase(samples, model=rewriter)
    with pytest.raises(ValueError, match="other data or settings"):
        paraphrase_dataset(samples, tmp_path)


def test_the_command_keeps_and_counts_what_it_cannot_reword(tmp_path):
    samples = [
        Sample("1", "1", "How many goats are there?", ["2"], image=str(tmp_path / "1.jpg")),
        Sample("2", "1", "When?", [], image=str(tmp_path / "1.jpg")),
    ]
    data, out = tmp_path / "samples.jsonl", tmp_path / "out"
    vqadata.save(samples, data)
    result = CliRunner().invoke(app, ["paraphrase", str(data), "--out", str(out)])
    assert result.exit_code == 0, result.output
    assert vqadata.load(out / "samples.jsonl") == [paraphrase(samples)[0], samples[1]]
    assert json.loads((out / "summary.json").read_text())["skips"] == {"not reworded": 1}
    assert "How many goats are there?" in (out / "report.html").read_text()
    with pytest.raises(ValueError, match="is an input"):
        paraphrase_dataset(data, tmp_path)


@pytest.mark.parametrize("name", ["vqa2", "clevr"])
def test_most_real_questions_are_reworded(data, name):
    samples = vqadata.load(data / "questions" / f"{name}.jsonl")[-1000:]
    assert sum(not r.refusal for r in reword(s.question for s in samples)) >= 700

"""The executor, and the grammar in both directions."""

import json

import pytest

from vqadata.shapes import NoAnswerError, answer, execute, make_example, parse, scene_of


def thing(size, color, material, shape, x, y):
    place = {"pixel_coords": [x, y, 0]}
    return {"size": size, "color": color, "material": material, "shape": shape, **place}


SCENE = scene_of(
    [
        thing("large", "red", "metal", "cube", 10, 50),
        thing("small", "blue", "rubber", "sphere", 40, 20),
        thing("large", "orange", "rubber", "sphere", 60, 80),
        thing("small", "red", "rubber", "cone", 80, 40),
    ]
)


def step(function, *inputs, value=None):
    return {"function": function, "inputs": list(inputs), "value_inputs": [value] if value else []}


THE_CUBE = [step("scene"), step("filter_shape", 0, value="cube"), step("unique", 1)]


def test_real_clevr_programs(data):
    scenes = json.loads((data / "clevr/CLEVR_train_scenes_first1000.json").read_bytes())["scenes"]
    lines = (data / "clevr/questions_with_programs.jsonl").read_text().splitlines()
    rows = [json.loads(line) for line in lines]
    assert len(rows) == 61
    for row in rows:
        assert [execute(row["program"], scenes[row["image_id"]])] == row["answers"]


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ([step("same_color", 2), step("unique", 3), step("query_shape", 4)], "cone"),
        ([step("same_material", 2), step("exist", 3)], "no"),
        ([step("same_size", 2), step("union", 1, 3), step("count", 4)], "2"),
        ([step("union", 0, 1), step("count", 3)], "4"),
        (
            [
                step("relate", 2, value="behind"),
                step("same_color", 2),
                step("intersect", 3, 4),
                step("count", 5),
            ],
            "1",
        ),
    ],
)
def test_clevr_functions_that_the_world_never_asks(rest, expected):
    assert execute(THE_CUBE + rest, SCENE) == expected


def test_key_names_of_clevrs_generator():
    program = [
        {"type": "scene", "inputs": []},
        {"type": "filter_color", "inputs": [0], "side_inputs": ["red"]},
        {"type": "count", "inputs": [1]},
    ]
    assert execute(program, SCENE) == "2"


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        ([], "must end"),
        (THE_CUBE, "must end"),
        ([step("scene")], "must end"),
        ([step("jump")], "unknown function 'jump'"),
        ([step("count", 3)], "step 0"),
        ([step("scene"), step("query_color", 0)], "step 1"),
        ([*THE_CUBE, step("relate", 2, value="under")], "step 3"),
    ],
)
def test_malformed_programs(program, cause):
    with pytest.raises(ValueError, match=cause):
        execute(program, SCENE)


def test_every_generated_question_parses_to_its_program():
    for index in range(300):
        example = make_example(index, seed=3)
        for sample in example.samples:
            assert parse(sample.question) == sample.program
            assert [answer(sample.question, example.scene)] == sample.answers


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("How many balls are there?", "2"),
        ("how many  red things are in this photo", "2"),
        ("What colour is the tiny sphere?", "blue"),
        ("What is the cube made of?", "metal"),
        ("Is there an orange sphere?", "yes"),
        ("Is there no cube?", "no"),
        ("Is there not a cylinder in the image?", "yes"),
        ("Are there no cylinders?", "yes"),
        ("Are there not any spheres behind the cone?", "no"),
        ("Does the picture not contain a cone?", "no"),
        ("Is the cube not red?", "no"),
        ("Is the cube pink?", "no"),
        ("Is the cube to the left of the cone?", "yes"),
        ("Is the cube not in front of the cone?", "no"),
        ("What color is the sphere behind the cube?", "blue"),
        ("Are there less cubes than spheres?", "yes"),
        ("Are there not more spheres than cones?", "no"),
        ("Are there equal numbers of cubes and cones?", "yes"),
        ("Is the cube a different color than the cone?", "no"),
        ("Do the cube and the cone have different sizes?", "yes"),
        ("Is there a pyramid?", "no"),
        ("How many pyramids are there?", "0"),
        ("How many spheres are in the [MASK]?", "2"),
    ],
)
def test_plain_negated_and_substituted_forms(text, expected):
    assert answer(text, SCENE) == expected


@pytest.mark.parametrize(
    "text",
    [
        "What color is the sphere?",
        "What color is the cylinder?",
        "Is the sphere blue?",
        "Is the cylinder not left of the cube?",
        "How many [MASK] are there?",
    ],
)
def test_questions_without_one_answer(text):
    with pytest.raises(NoAnswerError):
        answer(text, SCENE)


@pytest.mark.parametrize(
    "text",
    [
        "Is there a not cube?",
        "Is there not no cube?",
        "Is there a orange cube?",
        "Are there any cube?",
        "Is there a large?",
        "Is there a red blue cube?",
        "Why is the cube red?",
        "",
    ],
)
def test_ungrammatical_text_is_refused(text):
    with pytest.raises(ValueError, match="not a question"):
        parse(text)


def test_overlong_text_is_refused():
    with pytest.raises(ValueError, match="300 characters"):
        parse("Is there a " + "red " * 100 + "cube?")

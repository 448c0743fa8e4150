"""Programs as tokens, the parser, TbD's batching and NSCL's executor."""

import json
from contextlib import suppress

import pytest
import torch

import vqadata
from tests.vqamodels.direct_tbd import direct_tbd
from tests.vqamodels.toy import SMALL, configure
from vqadata import Sample, shapes
from vqamodels import Inputs, TrainedModel, create_extractor, create_model, extract_features, train
from vqamodels.backbones.base import grid_boxes
from vqamodels.backbones.nscl import CLEVR_ANSWERS, Nscl
from vqamodels.programs.executor import Executor, Scenes
from vqamodels.programs.parser import Parser
from vqamodels.programs.questions import parse_questions
from vqamodels.programs.schedule import Schedule
from vqamodels.programs.vocabulary import CLEVR_FUNCTIONS, ProgramVocabulary, functions_of

EVERY = ProgramVocabulary([*CLEVR_FUNCTIONS, "not"])
NAMES = [str(token) for token in EVERY.tokens]
ATTRIBUTES = ("size", "color", "material", "shape")
# In prefix order. Between them they use every function.
PROGRAMS = [
    "count scene",
    "count union filter_color[red] scene filter_shape[cube] scene",
    "not exist intersect filter_size[small] scene filter_material[metal] scene",
    *(f"count relate[{side}] filter_shape[sphere] scene" for side in ("left", "behind")),
    *(f"count same_{name} filter_shape[cube] scene" for name in ATTRIBUTES),
    *(f"query_{name} filter_size[large] filter_shape[cube] scene" for name in ATTRIBUTES),
    *(
        f"equal_{name} query_{name} filter_color[red] scene query_{name} filter_color[blue] scene"
        for name in ATTRIBUTES
    ),
    *(
        f"{name} count filter_shape[cube] scene count filter_size[small] scene"
        for name in ("equal_integer", "greater_than", "less_than")
    ),
]


def steps_of(text):
    return EVERY.decode([NAMES.index(name) for name in text.split()])


def sample_of(program, answer="yes", question="?"):
    return Sample("7", "0", question, [answer], program=program)


def encoded(vocabulary, programs):
    return torch.from_numpy(vocabulary.encode([sample_of(steps) for steps in programs])).long()


def grid_inputs(images, programs, side=4):
    count = int(images.max()) + 1
    return Inputs(
        torch.randint(2, 9, (len(images), 5)),
        torch.ones(len(images), 5, dtype=torch.bool),
        torch.randn(count, side**2, 3, dtype=torch.float64),
        grid_boxes(side).expand(count, -1, -1),
        torch.ones(count, side**2, dtype=torch.bool),
        programs,
        images,
    )


def perfect_answers(programs, scenes):
    """What the executor says when it is told the true concepts."""
    vocabulary = ProgramVocabulary(
        {*NAMES, "filter_shape[cone]", *(f"filter_color[{color}]" for color in shapes.COLORS)}
    )
    answers = list(dict.fromkeys([*CLEVR_ANSWERS, *shapes.SHAPES, *shapes.COLORS]))
    executor = Executor(vocabulary, answers)
    concepts = [(name, value) for name, values in executor.concepts.items() for value in values]
    objects, holds = torch.zeros(len(scenes), 10), torch.zeros(len(scenes), len(concepts), 10)
    pairs = torch.zeros(len(scenes), len(executor.relations), 10, 10)
    for image, scene in enumerate(scenes):
        for i, thing in enumerate(scene["objects"]):
            objects[image, i] = 1
            holds[image, :, i] = torch.tensor([thing[name] == value for name, value in concepts])
            for r, relation in enumerate(executor.relations):
                pairs[image, r, i, scene["relationships"][relation][i]] = 1
    seen = Scenes(objects, holds, lambda i, anchor, r: (anchor[:, None] @ pairs[i, r])[:, 0])
    return [answers[i] for i in executor(seen, encoded(vocabulary, programs)).argmax(1)]


def assert_the_executors_agree(programs, scenes):
    cases = []
    for program, scene in zip(programs, scenes, strict=True):
        with suppress(shapes.NoAnswerError):
            cases.append((program, scene, shapes.execute(program, scene)))
    answerable, scenes, answers = zip(*cases, strict=True)
    assert set(map(str, answerable)) == set(map(str, programs))
    assert perfect_answers(answerable, scenes) == list(answers)


def test_perfect_concepts_give_the_true_answers():
    pairs = []
    for example in map(shapes.make_example, range(40)):
        programs = [*map(steps_of, PROGRAMS), *(sample.program for sample in example.samples)]
        pairs += [(program, example.scene) for program in programs]
    used = {step["function"] for program, _ in pairs for step in program}
    assert used == {"unique", *(token.function for token in EVERY.tokens)}
    assert_the_executors_agree(*zip(*pairs, strict=True))


def test_real_programs_on_real_scenes(data):
    samples = vqadata.load(data / "clevr/questions_with_programs.jsonl")
    scenes = json.loads((data / "clevr/CLEVR_train_scenes_first1000.json").read_text())["scenes"]
    programs, asked = [s.program for s in samples], [scenes[int(s.image_id)] for s in samples]
    answers = [sample.answers[0] for sample in samples]
    assert perfect_answers(programs, asked) == answers
    again = map(EVERY.decode, EVERY.encode(samples).tolist())
    assert list(map(shapes.execute, again, asked, strict=True)) == answers
    written = [steps_of(text) for text in PROGRAMS]
    assert_the_executors_agree(written * 40, [scene for scene in scenes[:40] for _ in written])


def test_the_generators_keys_and_shared_steps_are_read():
    program = [
        {"type": "scene", "inputs": []},
        {"type": "filter_color", "inputs": [0], "side_inputs": ["red"]},
        {"type": "union", "inputs": [1, 0]},
        {"type": "count", "inputs": [2]},
    ]
    (row,) = encoded(EVERY, [program])
    assert [NAMES[i] for i in row] == ["count", "union", "filter_color[red]", "scene", "scene"]


def step(function, *inputs, values=()):
    return {"function": function, "inputs": list(inputs), "value_inputs": list(values)}


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ([step("scene"), step("select", 0)], "'select' is not one of CLEVR's"),
        ([step("scene")], "step 0 .scene. does not fit"),
        ([step("scene"), step("not", 0)], "does not fit"),
        ([step("scene"), step("count", 0, 0)], "does not fit"),
        ([step("scene"), step("count", 1)], "not an earlier step"),
        ([step("scene"), step("relate", 0), step("count", 1)], "cannot take the values"),
        ([step("scene"), step("relate", 0, values=[3]), step("count", 1)], "cannot take"),
        ([step("scene"), step("relate", 0, values=["on"]), step("count", 1)], r"relate\[on\]"),
        ([{"operation": "select"}], "not in CLEVR's schema"),
        ([step("scene"), *(step("union", i, i) for i in range(99)), step("count", 99)], "32 steps"),
    ],
)
def test_a_bad_program_is_named(program, message):
    with pytest.raises(ValueError, match=f"question 7.*{message}"):
        encoded(EVERY, [program])


def test_training_needs_some_programs():
    with pytest.raises(ValueError, match="no training sample has a `program`"):
        functions_of([sample_of(None)])


def test_nscl_learns_a_concept_that_is_only_ever_an_answer():
    samples = [sample_of(steps_of("query_color filter_shape[cube] scene"), "Teal")]
    assert "filter_color[teal]" in Nscl.data_options(samples, ["teal"])["functions"]


@pytest.mark.parametrize("favourite", ["scene", "union", "not", "equal_color", "relate[left]"])
def test_the_parser_writes_only_well_formed_programs(favourite):
    torch.manual_seed(0)
    parser = Parser(EVERY, 9, 8, 8, 0.1)
    parser.output[2].bias.data[NAMES.index(favourite)] = 100
    programs = parser(torch.randint(9, (6, 5)), torch.ones(6, 5, dtype=torch.bool)).programs
    again = encoded(EVERY, map(EVERY.decode, programs.tolist()))  # `encode` checks every step
    assert torch.equal(again[again >= 0], programs[programs >= 0])
    assert (programs == NAMES.index(favourite)).any(1).all()


def test_a_question_without_a_program_is_parsed_and_teaches_the_parser_nothing():
    parser = Parser(EVERY, 9, 8, 8, 0.1).eval()
    tokens, mask = torch.randint(9, (2, 5)), torch.ones(2, 5, dtype=torch.bool)
    given = encoded(EVERY, [steps_of("count scene"), None])
    parsed, alone = parser(tokens, mask, given), parser(tokens[:1], mask[:1], given[:1])
    assert torch.equal(parsed.programs[0], alone.programs[0])
    assert torch.equal(parsed.programs[1], parser(tokens, mask).programs[1])
    torch.testing.assert_close(parsed.losses["parser"], alone.losses["parser"])
    assert parser(tokens, mask, encoded(EVERY, [None, None])).losses["parser"] == 0


def test_like_steps_run_together_and_equal_ones_once():
    texts = ["count filter_shape[cube] filter_color[red] scene"] + [
        "count filter_shape[cube] scene"
    ] * 3
    programs = encoded(EVERY, map(steps_of, texts))
    schedule = Schedule(EVERY, programs, torch.tensor([0, 0, 0, 1]))
    assert [(group.function, group.images) for group in schedule.groups] == [
        ("scene", [0, 1]),
        ("filter_color", [0]),
        ("filter_shape", [0, 0, 1]),
        ("count", [0, 0, 1]),
    ]


@pytest.mark.parametrize("options", [{}, {"kernel": 1, "pooling": "global"}])
def test_tbd_computes_what_its_direct_form_does(options):
    torch.manual_seed(0)
    sizes = {"num_answers": 5, "vocab_size": 9, "feature_dim": 3, "functions": NAMES}
    model = create_model("tbd", **sizes, **SMALL["tbd"], **options).double().eval()
    programs = encoded(EVERY, map(steps_of, PROGRAMS * 2))
    batch = grid_inputs(torch.randint(3, (len(programs),)), programs)

    def results(form):
        regions = batch.regions.clone().requires_grad_()
        features = form.forward_features(batch._replace(regions=regions))
        logits = form.forward_head(features.fused)
        loss = logits.sin().sum() + sum(features.losses.values())
        leaves = [regions, *form.parameters()]
        return logits, features.attention, torch.autograd.grad(loss, leaves, materialize_grads=True)

    ours = results(model)
    assert ours[2][0].abs().max() > 0
    torch.testing.assert_close(ours, results(direct_tbd(model)))


@pytest.mark.parametrize("name", ["tbd", "nscl"])
def test_a_model_learns_to_answer_raw_questions(name, toy, tmp_path):
    def program_of(question):
        color = question.removeprefix("Is it ").removesuffix("?")
        return steps_of(
            "query_color scene" if " " in color else f"exist filter_color[{color}] scene"
        )

    samples = [
        Sample(
            s.question_id,
            s.image_id,
            s.question,
            s.answers,
            s.image,
            program=program_of(s.question),
        )
        for s in vqadata.load(toy / "train.jsonl")
    ]
    vqadata.save(samples, tmp_path / "train.jsonl")
    extract_features(
        vqadata.load(toy / "val.jsonl"), tmp_path / "pixels", create_extractor("pixels:8")
    )
    extract_features(samples, tmp_path / "pixels", create_extractor("pixels:8"))
    data = {
        "train": str(tmp_path / "train.jsonl"),
        "mutants": [],
        "features": [str(tmp_path / "pixels")],
    }
    training = {"steps": 120, "validate_every": 120, "answer_loss": "softmax", "optimizer": "adamw"}
    options = {"width": 16, "parser_width": 16} | (
        {"pooling": "global", "projection": 16, "hidden": 32} if name == "tbd" else {}
    )
    result = train(
        configure(
            toy,
            tmp_path / "run",
            name,
            data=data,
            training=training | {"learning_rate": 0.01},
            **options,
        )
    )
    assert result.accuracy == 100  # validation's samples have no programs
    parsed = parse_questions(TrainedModel(result.checkpoint), ["Is it really red?", "What color?"])
    assert parsed == [program_of("Is it red?"), program_of("What color?")]

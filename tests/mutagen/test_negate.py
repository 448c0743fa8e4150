import pytest

import vqadata
from tests.mutagen.cases import rewrites

# Each is the negation of itself without the "not ".
NOT_INSERTED = """
    Is the lady not holding the baby?
    is it not raining
    Is this not a kitchen?
    Is this young man not on a boat?
    Are these not police officers?
    Is the man on the left not wearing a hat?
    Is the girl in red not holding flowers?
    Is the pot on the stove not almost empty?
    Is the cat not on the bed?
    Is the lamp on the desk not on?
    Is the man's left hand not raised?
    Is the living room not tidy?
    Is the top of the cake not flat?
    Is the bench not Victorian?
    Are the boys not twins?
    Are these people not water skiing?
    Does the tennis match not look close?
    Do the socks not match?
    Does this not look like lunch?
    Has the ball not been thrown?
    Can you not see the sky?
    In this picture, is the sky not clear?
    Is there not a lot of snow?
    Are there not more cats than dogs?
    Is there not a spoon on every plate?
    Is not everyone wet?
    Is the box beside the lamp not square and blue?
    Do the windows not slide open?
    Are the guests not wine tasting?
"""


@pytest.mark.parametrize("negated", [line.strip() for line in NOT_INSERTED.strip().splitlines()])
def test_not_goes_before_the_predicate(negated):
    assert rewrites("negate", negated.replace("not ", ""), "yes") == [(negated, "no")]


@pytest.mark.parametrize(
    ("question", "negated"),
    [
        ("Is there an apple?", "Is there no apple?"),
        ("Are there any clouds?", "Are there no clouds?"),
        ("Is there snow on the roof?", "Is there no snow on the roof?"),
        ("Is anyone swimming?", "Is no one swimming?"),
        ("Are any of the boats moving?", "Are none of the boats moving?"),
        ("Is a zebra drinking?", "Is no zebra drinking?"),
        ("Are all of the dogs wet?", "Are the dogs not all wet?"),
        ("Are both cats asleep?", "Are the cats not both asleep?"),
    ],
)
def test_quantifiers_get_their_true_opposite(question, negated):
    assert rewrites("negate", question, "No") == [(negated, "yes")]


@pytest.mark.parametrize(
    ("question", "answers"),
    [
        ("Is it day or night?", "yes"),
        ("Isn't it sunny?", "yes"),
        ("Is the door not open?", "yes"),
        ("Is there no milk?", "yes"),
        ("Is it sunny?", ["yes"] * 8 + ["no"] * 2),
        ("Is it sunny?", []),
        ("Could this be a zoo?", "yes"),
        ("Has he fallen and can he get up?", "yes"),
        ("Is the man holding the bat smiling?", "yes"),
        ("Why is it wet?", "yes"),
        ("Is the lamp on/off?", "yes"),
        ("Is this a non-stick pan?", "yes"),
        ("Is the cellar barely lit?", "yes"),
        ("Is n't it sunny?", "yes"),
        ("Is the dog wet. Is it cold?", "yes"),
        ("Can you tell me if this is red?", "yes"),
        ("Is this loaf gluten free?", "yes"),
        ("Is that cross country running?", "yes"),
        ("Are multiple kites visible?", "yes"),
        ("Are the folks facing the wall adults?", "yes"),
        ("Is the spoon made of wood long and thin?", "yes"),
        ("What color is this one please?", "red"),
        ("What color is the man wearing?", "red"),
        ("How many dogs?", "2"),
    ],
)
def test_doubtful_questions_are_left_alone(question, answers):
    assert rewrites("negate", question, answers) == []


def test_a_negated_colour_question_has_a_broad_label():
    expected = [("What is not the color of the man's shirt?", "color")]
    assert (
        rewrites("negate", "What color is the man's shirt?", "blue", effect="category") == expected
    )
    assert rewrites("negate", "What is the color of the man's shirt?", "blue") == expected


def test_most_real_unanimous_questions_are_negated(data):
    samples = vqadata.load(data / "questions" / "vqa2.jsonl")
    unanimous = [sample for sample in samples if set(sample.answers) in ({"yes"}, {"no"})]
    negated = [sample for sample in unanimous if rewrites("negate", sample.question)]
    assert len(negated) > 0.85 * len(unanimous) > 0

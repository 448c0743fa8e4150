import pytest

from tests.mutagen.cases import holding, rewrites


@pytest.mark.parametrize(
    ("question", "answer", "masked", "label"),
    [
        ("How many people are there?", "3", "How many [MASK] are there?", "number"),
        ("Is the lady holding the baby?", "yes", "Is the [MASK] holding the baby?", "can't say"),
        ("What color is the umbrella ?", "pink", "What color is the [MASK] ?", "color"),
        ("What color is the man's shirt?", "orange", "What color is the man's [MASK]?", "color"),
        ("Where is the hot dog?", "plate", "Where is the [MASK]?", "location"),
        ("What is the boy eating?", "banana", "What is the [MASK] eating?", "fruit"),
        ("What brand is the laptop?", "apple", "What brand is the [MASK]?", "can't say"),
        ("Is the fence Victorian?", "no", "Is the [MASK] Victorian?", "can't say"),
        ("What color is the bathroom sink?", "red", "What color is the [MASK]?", "color"),
        (
            "What is the same color as the bus?",
            "sky",
            "What is the same color as the [MASK]?",
            "can't say",
        ),
        (
            "Which pet is the color of snow?",
            "cat",
            "Which [MASK] is the color of snow?",
            "can't say",
        ),
        ("What is the boy's favorite color?", "red", "What is the boy's [MASK] color?", "color"),
        ("How many hot dog buns?", "3", "How many [MASK]?", "number"),
        ("Can you count the kites?", "yes", "Can you count the [MASK]?", "can't say"),
        (
            "Hi, what is in this jar please?",
            "jam",
            "Hi, what is in this [MASK] please?",
            "can't say",
        ),
        ("Is this goat okay?", "yes", "Is this [MASK] okay?", "can't say"),
        ("Is it black and white?", "yes", "Is it [MASK]?", "can't say"),
        (
            "Is the male or female chef taller?",
            "male",
            "Is the male or female [MASK] taller?",
            "can't say",
        ),
        ("Is it raining?", "no", "Is it [MASK]?", "can't say"),
    ],
)
def test_the_critical_word_gives_way_to_a_broad_label(question, answer, masked, label):
    assert rewrites("mask", question, answer, effect="category") == [(masked, label)]


def test_an_adjective_is_needless_only_for_a_sole_instance():
    def kept(instances):
        return rewrites("mask", "What color is the small dog?", "tan", instances, "keeps")

    assert kept(holding("dog")) == [("What color is the [MASK] dog?", "tan")]
    assert kept(holding("dog", "dog")) == [("What color is [MASK] small dog?", "tan")]


def test_an_unknown_verb_is_not_hidden_with_its_subject():
    assert rewrites("mask", "Does the noise annoy them?", effect="category") == []


def test_a_masked_question_is_not_masked_again():
    assert rewrites("mask", "Is the [MASK] on the bed?") == []

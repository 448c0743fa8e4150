import pytest

from tests.mutagen.cases import holding, rewrites


def changes(question, answer, instances=None, seed=0):
    return rewrites("substitute", question, answer, instances, "changes", seed)


@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        ("Is the door open?", "yes", [("Is the door closed?", "no")]),
        ("Is the door open?", "no", [("Is the door closed?", "yes")]),
        ("Is the glass full?", "yes", [("Is the glass empty?", "no")]),
        ("Is this a healthy meal?", "yes", [("Is this an unhealthy meal?", "no")]),
        ("Is the cup left of the jug?", "yes", [("Is the cup right of the jug?", "no")]),
        ("Is the glass full?", "no", []),  # it may be half full
        ("Are the doors open?", "no", []),  # some may be
        ("Is there an open door?", "yes", []),  # there may be a closed one too
        ("Is the cat on the bed?", "yes", []),
        ("Is this a hot dog?", "yes", []),
        ("Is this a happy meal?", "yes", []),
        ("Is the bear alive?", "no", []),  # it may be a toy
        ("Is the lawn dry?", "no", []),  # it may be lush
        ("Is the cow black and white?", "yes", []),
        ("Is the photo black and white?", "yes", [("Is the photo in color?", "no")]),
        ("Is the vase sitting?", "yes", []),
        ("Is the boy sitting?", "yes", [("Is the boy standing?", "no")]),
        ("Is he playing wii?", "yes", [("Is he playing chess?", "no")]),  # it may be Wii tennis
        ("Is the kid's sock's falling down?", "yes", []),
    ],
)
def test_an_antonym_flips_only_where_logic_says_so(question, answer, expected):
    assert changes(question, answer) == expected


@pytest.mark.parametrize("seed", range(5))
def test_an_adversary_is_similar_and_absent(seed):
    scene = holding("zebra", "giraffe", "teddy bear")
    assert changes("Is there a zebra?", "yes", scene, seed) == [("Is there an elephant?", "no")]
    assert changes("How many zebras?", "3", scene, seed) == [("How many elephants?", "0")]


def test_the_papers_example():
    assert changes("Is the lady holding the baby?", "yes", holding("person", "dog")) == [
        ("Is the lady holding the cat?", "no")
    ]


def test_a_pronoun_stands_for_a_person():
    scene = holding("person", "dog")
    assert changes("Is she waving?", "yes", scene) == [("Is the cat waving?", "no")]


def test_no_becomes_yes_for_an_object_in_view():
    assert changes("Are there any dogs?", "no", holding("cat")) == [("Are there any cats?", "yes")]
    assert changes("Is there a red mop?", "no", holding("oven")) == [("Is there an oven?", "yes")]
    assert changes("Is there a dog outside?", "no", holding("cat")) == []


@pytest.mark.parametrize(
    ("question", "instances"),
    [
        ("Is there a zebra?", None),
        ("Is there a zebra?", holding("horse")),
        ("Is there a fork?", holding("fork")),
        ("Is the zebra thirsty?", holding("zebra")),
        ("Is he waiting for a bus?", holding("bus")),
        ("Is the one by the zebra waving?", holding("zebra")),
        ("Is the herd missing a zebra?", holding("zebra")),
        ("Are there under five zebras?", holding("zebra")),
        ("Would a zebra like this?", holding("zebra")),
    ],
)
def test_no_adversary_where_its_absence_is_unsure_or_settles_nothing(question, instances):
    assert changes(question, "yes", instances) == []


def test_a_synonym_keeps_the_answer():
    assert rewrites("substitute", "Who is in the picture?", "man", effect="keeps") == [
        ("Who is in the photo?", "man")
    ]
    assert rewrites("substitute", "Is there a picture on the wall?", effect="keeps") == []
    assert rewrites("substitute", "Is the big hand on the 3?", effect="keeps") == []

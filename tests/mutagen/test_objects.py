import pytest

from tests.mutagen.cases import COCO
from vqa_mutagen.questions.objects import Vocabulary
from vqa_mutagen.questions.question import Question


def named(text, vocabulary=COCO):
    mentions = Question(text, vocabulary).mentions
    return {name for mention in mentions if mention.head for name in mention.categories}


@pytest.mark.parametrize(
    ("text", "categories"),
    [
        ("How many carpets are scattered?", set()),
        ("Is that a hot dog?", {"hot dog"}),
        ("Are the teddy bears soft?", {"teddy bear"}),
        ("How many KNIVES and mice?", {"knife", "mouse"}),
        ("How many busses?", {"bus"}),
        ("Is the sofa near the fridge?", {"couch", "refrigerator"}),
        ("Are the women happy?", {"person"}),
        ("Which fruit is ripe?", {"banana", "apple", "orange"}),
        ("Is the cat orange?", {"cat"}),
        ("Is the orange cat asleep?", {"cat"}),
        ("Is this an orange?", {"orange"}),
        ("Is this a train station?", set()),
        ("How many train cars are there?", set()),
        ("Is the toilet bowl clean?", set()),
    ],
)
def test_words_match_categories_whole(text, categories):
    assert named(text) == categories


def test_any_category_list_works():
    categories = {"sofa": "", "Sea_Otter_(animal)": "swimmer", "dog": "", "aeroplane": ""}
    vocabulary = Vocabulary(categories)
    assert named("Is the couch under a plane?", vocabulary) == {"sofa", "aeroplane"}
    assert named("How many sea otters?", vocabulary) == {"Sea_Otter_(animal)"}
    assert named("How many swimmers?", vocabulary) == {"Sea_Otter_(animal)"}
    assert named("Is that a hot dog?", vocabulary) == set()


@pytest.mark.parametrize(
    ("text", "kind", "plain"),
    [
        ("How many dogs are there in this picture?", "count", True),
        ("what is the number of planes", "count", True),
        ("How many red cars are there?", "count", False),
        ("How many people are sitting?", "count", False),
        ("How many men are there?", "count", False),
        ("How many animals can you see?", "count", False),
        ("Are there any cats?", "exist", True),
        ("Is there a cat on the bed?", "exist", False),
        ("What color is the bus?", "color", True),
    ],
)
def test_an_ask_is_plain_only_if_annotations_answer_it(text, kind, plain):
    ask = Question(text, COCO).ask
    assert (ask.kind, ask.plain) == (kind, plain)


@pytest.mark.parametrize(
    "text",
    [
        "What color is the man's shirt?",
        "What color is the front of the train?",
        "How many kinds of fruit are there?",
        "How many cats and dogs are there?",
        "How many people are not smiling?",
        "How many people can sit at the table?",
        "Are there more cats than dogs?",
        "Is there no dog?",
    ],
)
def test_parts_comparisons_and_negations_give_no_ask(text):
    assert Question(text, COCO).ask is None


def test_critical_categories_include_the_implied():
    assert Question("What is he holding?", COCO).critical == {"person"}
    assert Question("Is the dog's bowl full?", COCO).critical == {"dog", "bowl"}
    assert Question("How many windows?", COCO).critical == set()

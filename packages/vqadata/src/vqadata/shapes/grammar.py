"""The world's questions: their meaning, their wording and their programs.

The templates serve both directions. `wording` fills them in, and the parser matches them.
"""

from random import Random
from string import Formatter
from typing import Any, NamedTuple

from vqadata.shapes.executor import ATTRIBUTES


class Things(NamedTuple):
    """A description, such as "large red cube". Empty attributes fit every object."""

    size: str = ""
    color: str = ""
    material: str = ""
    shape: str = ""


class Question(NamedTuple):
    """A question's meaning. With a `relation`, it is about the `first` on that side of `second`."""

    form: str
    first: Things
    second: Things = Things()
    relation: str = ""
    negated: bool = False


# For each value, the usual word and then its synonyms. Only the first two are ever written.
NOUNS = {
    "": ("object", "thing", "item", "shape"),
    "cube": ("cube", "block", "box"),
    "sphere": ("sphere", "ball", "orb", "globe"),
    "cylinder": ("cylinder",),
    "cone": ("cone",),
}
ADJECTIVES = {
    "large": ("large", "big", "huge"),
    "small": ("small", "tiny", "little"),
    "metal": ("metal", "shiny", "metallic"),
    "rubber": ("rubber", "matte", "dull"),
    "gray": ("gray", "gray", "grey"),
}
SIDES = {
    "left": ("left of", "to the left of", "on the left side of", "on the left of"),
    "right": ("right of", "to the right of", "on the right side of", "on the right of"),
    "front": ("in front of",),
    "behind": ("behind", "behind", "in back of"),
}
PLACES = ("image", "picture", "scene", "photo")

# A slot is a description with its determiner ({a1} "a cube", {any1} "any cubes", {many1} "cubes",
# {the1} "the cube"; 1 is `first` and 2 is `second`), a side, a place, or where "not" may stand.
# Keys are a form and whether it has a relation. Earlier templates are written more often.
TEMPLATES = {
    ("count", False): (
        "How many {many1} are there?",
        "How many {many1} are in the {place}?",
        "How many {many1} are there in the {place}?",
        "How many {many1} can you see?",
        "How many {many1} are visible?",
        "What is the number of {many1}?",
    ),
    ("exist", False): (
        "Is there {not}{a1}?",
        "Are there {not}{any1}?",
        "Is there {not}{a1} in the {place}?",
        "Are there {not}{any1} in the {place}?",
        "Can you {not}see {a1}?",
        "Does the {place} {not}contain {a1}?",
    ),
    ("query_color", False): (
        "What color is {the1}?",
        "What is the color of {the1}?",
        "What color is {the1} in the {place}?",
        "Which color is {the1}?",
    ),
    ("query_shape", False): (
        "What shape is {the1}?",
        "What is the shape of {the1}?",
        "Which shape does {the1} have?",
    ),
    ("query_size", False): ("What size is {the1}?", "How big is {the1}?"),
    ("query_material", False): ("What material is {the1}?", "What is {the1} made of?"),
    ("is", False): ("Is {the1} {not}{quality2}?", "Is {the1} in the {place} {not}{quality2}?"),
    ("greater_than", False): ("Are there {not}more {many1} than {many2}?",),
    ("less_than", False): ("Are there {not}fewer {many1} than {many2}?",),
    ("equal_integer", False): (
        "Are there {not}equal numbers of {many1} and {many2}?",
        "Is the number of {many1} {not}the same as the number of {many2}?",
    ),
    **{
        (f"equal_{name}", False): (
            f"Is {{the1}} {{not}}the same {name} as {{the2}}?",
            f"Do {{the1}} and {{the2}} {{not}}have the same {name}?",
        )
        for name in ATTRIBUTES
    },
    ("count", True): (
        "How many {many1} are {side} {the2}?",
        "What number of {many1} are {side} {the2}?",
    ),
    ("exist", True): (
        "Is there {not}{a1} {side} {the2}?",
        "Are there {not}{any1} {side} {the2}?",
    ),
    ("is", True): ("Is {the1} {not}{side} {the2}?",),
    **{
        (f"query_{name}", True): (
            f"What {name} is {{the1}} {{side}} {{the2}}?",
            f"What is the {name} of {{the1}} that is {{side}} {{the2}}?",
        )
        for name in ATTRIBUTES
    },
}
SLOTS = {
    template: [slot for _, slot, _, _ in Formatter().parse(template) if slot]
    for templates in TEMPLATES.values()
    for template in templates
}

_SYNONYM_SHARE = 0.15


def plural(noun: str) -> str:
    """The plural of a regular noun."""
    return noun + ("es" if noun.endswith(("s", "x", "ch", "sh")) else "s")


def article(phrase: str) -> str:
    """The indefinite article that goes before a phrase."""
    return "an" if phrase[0] in "aeiou" else "a"


def wording(question: Question, rng: Random) -> str:
    """One of the ways to ask a question that is not negated."""
    templates = TEMPLATES[question.form, bool(question.relation)]
    template = templates[int(rng.random() ** 2 * len(templates))]
    return template.format_map({slot: _fill(slot, question, rng) for slot in SLOTS[template]})


def _fill(slot: str, question: Question, rng: Random) -> str:
    if slot == "not":
        return ""
    if slot == "place":
        return rng.choice(PLACES[:3])
    if slot == "side":
        return rng.choice(SIDES[question.relation][:2])

    def pick(words: tuple[str, ...]) -> str:
        return words[1] if len(words) > 1 and rng.random() < _SYNONYM_SHARE else words[0]

    *qualities, shape = question.first if slot[-1] == "1" else question.second
    words = [pick(ADJECTIVES.get(value, (value,))) for value in qualities if value]
    if slot == "quality2":
        return " ".join(words)
    phrase = " ".join([*words, pick(NOUNS[shape])])
    match slot[:-1]:
        case "a":
            return f"{article(phrase)} {phrase}"
        case "the":
            return f"the {phrase}"
        case "any":
            return f"any {plural(phrase)}"
    return plural(phrase)


def program(question: Question) -> list[dict[str, Any]]:
    """The question's program. Only a negated question needs a function that CLEVR lacks."""
    form, first, second, relation, negated = question
    steps: list[dict[str, Any]] = []

    def add(function: str, *inputs: int, value: str = "") -> int:
        literals = [value] if value else []
        steps.append({"function": function, "inputs": list(inputs), "value_inputs": literals})
        return len(steps) - 1

    def select(things: Things, among: int | None = None) -> int:
        found = add("scene") if among is None else among
        for name, value in zip(ATTRIBUTES, things, strict=True):
            if value:
                found = add(f"filter_{name}", found, value=value)
        return found

    beside = add("relate", add("unique", select(second)), value=relation) if relation else None
    subject = select(first, beside)
    if form in ("count", "exist"):
        add(form, subject)
    elif form == "is":
        add("exist", subject if relation else select(second, subject))
    elif form.startswith("query_"):
        add(form, add("unique", subject))
    elif form in ("greater_than", "less_than", "equal_integer"):
        add(form, add("count", subject), add("count", select(second)))
    else:
        query = form.replace("equal", "query")
        add(form, add(query, add("unique", subject)), add(query, add("unique", select(second))))
    if negated:
        add("not", len(steps) - 1)
    return steps

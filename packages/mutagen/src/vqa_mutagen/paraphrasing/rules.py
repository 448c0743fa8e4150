"""The rewriter that needs no weights: another construction, and then synonyms."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random

from vqa_mutagen.paraphrasing.patterns import Pattern
from vqa_mutagen.paraphrasing.synonyms import swap_synonyms
from vqa_mutagen.questions.phrases import noun_phrase_end
from vqa_mutagen.questions.tokens import Tag, Tokens, is_plural

_COUNT = "how_many|what_number_of"
_COUNTED = (
    "what is the number of {0}",
    "what is the total count of {0}",
    "count the {0}.",
    "there are how many {0}",
    "what number of {0} are there",
)
_SEEN = ("can you see {0}", "does the picture show {0}", "do you see {0}")
_ASKS_ATTRIBUTE = (
    "what is the {attribute} of {named}",
    "{named} {be} what {attribute}",
    "what {attribute} {be} {named}",
    "what {attribute} {do} {named} have",
)
_MORE = (
    "are there fewer {1} than {0}",
    "are there more {0} than {1}",
    "is the number of {0} greater than the number of {1}",
    "is the number of {1} lower than the number of {0}",
    "do the {0} outnumber the {1}",
)
_EQUAL = (
    "are there exactly as many {part1} as {part2}",
    "is the number of {part1} equal to the number of {part2}",
)
_SAME = (
    "is the {{attribute}} of {0} the same as that of {1}",
    "do {0} and {1} share the same {{attribute}}",
    "does {0} match {1} in {{attribute}}",
)


def _of(templates: Sequence[str], *slots: str) -> list[str]:
    return [template.format(*slots) for template in templates]


# A question takes the forms of the first pattern that it fits. In a form, {be}, {do} and {have}
# agree with the question's own verb.
_ALTERNATIONS: dict[str, Sequence[str]] = {
    # Counts
    f"{_COUNT} {{bare}} are_there|": _of(_COUNTED, "{bare}"),
    f"{_COUNT} {{bare}} can_you_see|do_you_see|are_visible|are_shown|are_pictured": (
        "how many {bare} does the picture show",
        *_of(_COUNTED[:3], "{bare} that can be seen"),
    ),
    f"{_COUNT} {{bare}} are_there|are| in the|this {{picture}}": (
        "how many {bare} does the {picture} show",
        "the {picture} contains how many {bare}",
        *_of(_COUNTED[:3], "{bare} in the {picture}"),
    ),
    f"{_COUNT} {{bare}} are_there|are| {{place}}": _of(_COUNTED[:4], "{bare} {place}"),
    f"{_COUNT} {{bare}} are_there|are {{said}}": _of(_COUNTED[:3], "{bare} that are {said}"),
    f"{_COUNT} {{bare}} have {{said}}": _of(_COUNTED[:3], "{bare} that have {said}"),
    "what is the number of {bare}": ("there are how many {bare}", "count the {bare}."),
    "what number of {rest}": ("how many {rest}",),
    # Comparisons
    "are there more {part1} than {part2}": _of(_MORE, "{part1}", "{part2}"),
    "are there fewer|less {part1} than {part2}": _of(_MORE, "{part2}", "{part1}"),
    "is the number of {part1} greater than the number of {part2}": _of(_MORE, "{part1}", "{part2}"),
    "is the number of {part1} less than the number of {part2}": _of(_MORE, "{part2}", "{part1}"),
    "are|is there equal_numbers|an_equal_number|the_same_number of {part1} and {part2}": _EQUAL,
    "is the number of {part1} the same as the number of {part2}": _EQUAL,
    "do|are the {part1} and the {part2} have|made_of| the same {attribute}": _of(
        _SAME, "the {part1}", "the {part2}"
    ),
    "is|does {named1} have|made_of| the same {attribute} as {named2}": _of(
        _SAME, "{named1}", "{named2}"
    ),
    "is the {attribute} of {named1} the same as {named2}": _of(_SAME[1:], "{named1}", "{named2}"),
    # Existence
    "{be} there {some} visible| in the|this {picture}": (
        "does the {picture} show {some}",
        "can you see {some} in the {picture}",
        "can {some} be seen in the {picture}",
    ),
    "{be} there {one} {place}": ("can {one} be seen {place}", *_of(_SEEN, "{one} {place}")),
    "{be} there {some}": _of(_SEEN, "{some}"),
    "{be} {a} visible": ("can you see {a}", "does the picture show {a}"),
    "can|do you see {a} in the|this {picture}": ("does the {picture} show {a}",),
    "can|do you see {a}": ("does the picture show {a}", "can {a} be seen"),
    "can|do you see {named}": ("can {named} be seen",),
    "does the|this {picture} contain|show {a}": ("can you see {a} in the {picture}",),
    # Attributes
    "what is {named} made of": ("{named} is made of what",),
    "what material {be} {thing} made_of|": (
        "what {be} {thing} made of",
        "{thing} {be} made of what",
    ),
    "what|which colors {be} {named}": ("what are the colors of {named}",),
    "what|which {attribute} {be} {named}": _ASKS_ATTRIBUTE,
    "what|which {attribute} {do} {named} have": _ASKS_ATTRIBUTE,
    "what is the {attribute} of {named}": (
        "{named} {be} what {attribute}",
        "what {attribute} {be} {named}",
    ),
    "{named} is|has|is_made_of what {attribute}": _ASKS_ATTRIBUTE,
    "what is the name of {named}": ("what {be} {named} called",),
    "how old {be} {named}": ("what is the age of {named}", "{named} {be} how old"),
    "how big|large {be} {named}": ("what is the size of {named}", "{named} {be} what size"),
    "where {be} {named} located|": ("what is the location of {named}",),
    # The question word moves to where its answer would stand, or is cleft.
    "what {be} {thing} {gapped}": (
        "{thing} {be} {gapped} what",
        "what is it that {thing} {be} {gapped}",
    ),
    "{wh} {be} {thing} {gapped}": ("{thing} {be} {gapped} {wh}",),
    "{wh} {be} {noun} {transitive} {place}": ("{noun} {be} {transitive} {wh} {place}",),
    "{wh} {do} {thing} have": ("{thing} {have} {wh}",),
    "{wh} does {thing} {verb}": ("{thing} {verb}s {wh}",),
    "{wh} {be} {place}": ("{wh} can be seen {place}", "{wh} do you see {place}"),
    "{asked} {be} shown|pictured|depicted": (
        "{asked} can be seen",
        "{asked} does the picture show",
    ),
    "{wh} {be} {thing}": ("{thing} {be} {wh}",),
    "what {bare} {be} {verbal}": ("what {be} the {bare} that {be} {verbal}",),
    "what is {verbal}": ("what is it that is {verbal}",),
    "who is {verbal}": ("who is it that is {verbal}",),
    "why {inverted}": ("for what reason {inverted}",),
    "how many of {rest}": ("what number of {rest}",),
    "how many {bare} {rest}": ("what number of {bare} {rest}",),
    # Yes or no
    "is {this} {one}": ("does {this} appear to be {one}", "does {this} seem to be {one}"),
    "{do} {subject} have {a}": ("{have} {subject} got {a}",),
    "{be} {subject} {rest}": (
        "{do} {subject} appear to be {rest}",
        "{do} {subject} seem to be {rest}",
    ),
    "{do} {subject} {rest}": ("{do} {subject} seem to {rest}",),
}
_RULES = [(Pattern(pattern), forms) for pattern, forms in _ALTERNATIONS.items()]
_SINGULARS = ("lens", "canvas", "gas", "atlas", "news")
_INTRODUCED = re.compile(r"there is an? ([^;]+); ([^;]+?)\W*")
_AFTER_IT = re.compile(r"| made of|(?: have| made of)? the same \w+ as .+")


def merge_clauses(text: str) -> str:
    """Turns "there is a cube; what is its size" into "what is the size of the cube"."""
    if match := _INTRODUCED.fullmatch(text):
        thing, question = f"the {match[1].strip()}", match[2]
        if owned := re.fullmatch(r"(what is) its (\w+)", question):
            return f"{owned[1]} the {owned[2]} of {thing}"
        pieces = re.split(r"\bit\b", question)
        if len(pieces) == 2 and _AFTER_IT.fullmatch(pieces[1]):
            return thing.join(pieces)
    return text


def _verbs(slots: dict[str, str]) -> dict[str, str]:
    """The forms of be, do and have for the subject."""
    verb = slots.get("be") or slots.get("do")
    if verb:
        many = verb.lower() in ("are", "do")
    else:
        named = Tokens(slots.get("named", ""))
        end = noun_phrase_end(named, 0)
        head = named.words.index("of") if "of" in named.words[:end] else end
        noun = named.words[head - 1]
        many = (is_plural(noun) and noun not in _SINGULARS) or "and" in named.words[:end]
    if many:
        return {"be": "are", "do": "do", "have": "have"}
    return {"be": "is", "do": "does", "have": "has"}


def _constructions(text: str, rng: Random) -> list[str]:
    """Other ways to build the question, in a random order."""
    tokens = Tokens(text)
    for pattern, forms in _RULES:
        if (slots := pattern.match(tokens)) is not None:
            slots |= _verbs(slots)
            built = (form.format_map(slots) for form in rng.sample(forms, len(forms)))
            return [form for form in built if form != text]
    return []


@dataclass(frozen=True)
class Rules:
    """The default rewriter. A question's rewrites depend on its text and the seed alone."""

    seed: int = 0

    def __str__(self) -> str:
        return "rules"

    def __call__(self, questions: Sequence[str]) -> list[Iterator[str]]:
        return [self._offers(question) for question in questions]

    def _offers(self, question: str) -> Iterator[str]:
        rng = Random(f"{self.seed}/{question}")
        text = " ".join(question.split()).rstrip("?.! ")
        if text.isupper() or text.istitle():  # such capitals mark no names
            text = text.lower()
        elif Tokens(text).tags[0] is not Tag.NOUN and not text.startswith("I "):
            text = text[:1].lower() + text[1:]
        text = merge_clauses(re.sub(r"^(what|where|who)['’]s\b", r"\1 is", text))
        for form in (*_constructions(text, rng), text):
            offer = swap_synonyms(form, rng)
            yield offer[:1].upper() + offer[1:] + ("" if offer.endswith(".") else "?")

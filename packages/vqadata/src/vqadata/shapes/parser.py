"""Reads the world's questions back, and the negated and substituted forms made from them."""

import re
from contextlib import suppress
from functools import cache
from typing import Any

from vqadata.shapes.executor import NoAnswerError, Scene, execute
from vqadata.shapes.grammar import (
    ADJECTIVES,
    NOUNS,
    PLACES,
    SIDES,
    TEMPLATES,
    Question,
    Things,
    article,
    plural,
    program,
)
from vqadata.shapes.scenes import COLORS, MATERIALS, RADII

MAX_QUESTION_LENGTH = 300
_MASK = "[mask]"
_OTHER_COLORS = ("brown", "pink", "magenta", "beige", "tan", "teal", "gold", "silver")

_QUALITIES = {
    word: (name, value)
    for name, values in (
        ("size", tuple(RADII)),
        ("color", (*COLORS, *_OTHER_COLORS)),
        ("material", MATERIALS),
    )
    for value in values
    for word in ADJECTIVES.get(value, (value,))
}
_SINGULARS = {word: shape for shape, words in NOUNS.items() for word in words}
_PLURALS = {plural(word): shape for word, shape in _SINGULARS.items()}
_SIDES = {words: relation for relation, wordings in SIDES.items() for words in wordings}
_TEMPLATE_TEXT = " ".join(template for group in TEMPLATES.values() for template in group)
_WORDS = {
    *re.sub(r"\{\w+\}|\?", " ", _TEMPLATE_TEXT).lower().split(),
    *" ".join(_SIDES).split(),
    *(*_QUALITIES, *_SINGULARS, *_PLURALS, *PLACES, "a", "an", "any", "no", "not"),
}
# Wordings that a mutation may leave, each with the template wording that means the same.
_REWRITES = (
    (r"\bcolour\b", "color"),
    (r"\bless\b", "fewer"),
    (r"\bthis (?=image|picture|scene|photo)", "the "),
    (r"\bdifferent (color|size|shape|material)s\b", r"a different \1"),
    (r"\bhave (?:a|the) different\b", "not have the same"),
    (r"\b(?:a|the) different (\w+) (?:than|from|as)\b", r"not the same \1 as"),
    (r"\bdifferent from\b", "not the same as"),
    (r"\bunequal\b", "not equal"),
)


@cache
def _patterns() -> list[tuple[str, re.Pattern[str]]]:
    quality = "|".join(_QUALITIES)
    phrase = f"(?:(?:{quality}) )*[a-z]+"
    slots = {
        "not": "(?P<negation>not )?",
        "place": f"(?:{'|'.join(PLACES)})",
        "side": f"(?P<side>{'|'.join(_SIDES)})",
        "a1": f"(?P<determiner>an?|any|no) (?P<one1>{phrase})",
        "any1": f"(?:(?P<determiner>any|no) )?(?P<many1>{phrase})",
        "quality2": f"(?P<quality2>{quality})",
        **{f"the{n}": f"the (?P<one{n}>{phrase})" for n in "12"},
        **{f"many{n}": f"(?P<many{n}>{phrase})" for n in "12"},
    }
    return [
        (form, re.compile(template.lower().rstrip("?").format_map(slots)))
        for (form, _), templates in TEMPLATES.items()
        for template in templates
    ]


def _things(phrase: str, many: bool) -> Things | None:
    """A noun that the world does not know names a shape that no scene has."""
    *adjectives, noun = phrase.split()
    shape = (_PLURALS if many else _SINGULARS).get(noun)
    if shape is None:
        if noun in _WORDS or noun.endswith("s") != many:
            return None
        shape = noun.removesuffix("s")
    qualities = dict(_QUALITIES[word] for word in adjectives)
    return Things(shape=shape, **qualities) if len(qualities) == len(adjectives) else None


def _meaning(form: str, slots: dict[str, str]) -> Question | None:
    if "quality2" in slots:
        slots["one2"] = slots["quality2"] + " object"
    first, second = (
        _things(slots.get(f"many{n}") or slots.get(f"one{n}", "object"), f"many{n}" in slots)
        for n in "12"
    )
    determiner = slots.get("determiner")
    if first is None or second is None:
        return None
    if determiner in ("a", "an") and determiner != article(slots["one1"]):
        return None
    negations = ("negation" in slots) + (determiner == "no")
    relation = _SIDES[slots["side"]] if "side" in slots else ""
    return Question(form, first, second, relation, negations == 1) if negations < 2 else None


def _read(text: str) -> Question:
    if len(text) > MAX_QUESTION_LENGTH:
        raise ValueError(f"a question may have {MAX_QUESTION_LENGTH} characters, not {len(text)}")
    plain = " ".join(text.lower().split()).rstrip("? ")
    for wording, usual in _REWRITES:
        plain = re.sub(wording, usual, plain)
    for form, pattern in _patterns():
        if match := pattern.fullmatch(plain):
            slots = {slot: words for slot, words in match.groupdict().items() if words}
            if question := _meaning(form, slots):
                return question
    raise ValueError(f"not a question of the shapes world: {text!r}")


def parse(text: str) -> list[dict[str, Any]]:
    """The program of a question. Text outside the world's grammar raises `ValueError`."""
    return program(_read(text))


def answer(text: str, scene: Scene) -> str:
    """The answer to a question's text on a scene.

    Raises `NoAnswerError` when "the cube" is not exactly one object, or when the answer depends on
    the word behind a [MASK], and `ValueError` for text outside the world's grammar.
    """
    if text.lower().count(_MASK) == 1:
        return _answer_masked(text.lower(), scene)
    question = _read(text)
    if question.form == "is":
        # CLEVR cannot filter a single object, so this program does not check its subject.
        execute(program(Question("query_shape", question.first)), scene)
    return execute(program(question), scene)


def _answer_masked(text: str, scene: Scene) -> str:
    answers = set()
    for word in _WORDS:
        with suppress(ValueError):
            answers.add(answer(text.replace(_MASK, word), scene))
    if len(answers) != 1:
        raise NoAnswerError(f"{len(answers)} answers fit the masked question {text!r}")
    return answers.pop()

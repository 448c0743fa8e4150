"""Yes or no: stated, or implied by restating the question."""

import re
from itertools import takewhile

from vqadata.scoring.generative.words import (
    COLOURS,
    FILLERS,
    PREPOSITIONS,
    clauses,
    negated,
    split_words,
    stem,
    word_set,
)

_YES = word_set("yes yeah yep true correct absolutely certainly definitely")
_NO = word_set("no nope false incorrect")
_PRONOUNS = word_set("it it's he he's she she's they they're")
_HEDGES = word_set("might may could possibly perhaps maybe doubt whether if either")
_ASIDES = word_set("with without and that who")  # what follows is about something else
_UNDECIDED = re.compile(r"\b(?:yes|no) (?:and|or) (?:yes|no)\b|\bnot (?:yes|no)\b")


def _stated(words: list[str]) -> str | None:
    """A clause's own yes or no. In "no dog is here", no is only a negation."""
    if words[0] in ("yes", "yeah", "yep") or words[-1] == "yes" or {*words} <= _YES:
        return "yes"
    if words[-1] == "no" or (words[0] in _NO and {*words[1:2]} <= FILLERS | {"not"}):
        return "no"
    return None


def _restatement(topic: list[str], words: list[str]) -> list[str] | None:
    """The part of a clause that holds the topic's words in order, with little between them."""
    if words[0] in _PRONOUNS and len(topic) > 1 and stem(topic[0]) not in map(stem, words):
        topic = topic[1:]
    found = 0
    for at, word in enumerate(words):
        if found == len(topic):
            if words[at - 1] in PREPOSITIONS and word in FILLERS:  # "the TV is on the table"
                return None
            return words[:at] + list(takewhile(lambda w: w not in _ASIDES, words[at:]))
        if stem(word) == stem(topic[found]):
            found += 1
        elif found and not (word in FILLERS | COLOURS or word.endswith("ing") or negated([word])):
            return None
    return words if found == len(topic) else None


def yes_or_no(asked: list[str], sentence: str) -> str | None:
    parts = clauses(sentence)
    if not parts or _UNDECIDED.search(sentence):
        return None
    if stated := _stated(parts[0]) or _stated(parts[-1]):
        return stated
    if negated(asked) or _HEDGES.intersection(split_words(sentence)).difference(asked):
        return None
    topic = [word for word in asked[1:] if word not in FILLERS]
    for words in parts:
        if restated := _restatement(topic, words):
            return "no" if negated(restated) else "yes"
    if len(parts) == 1 and all(word in FILLERS or negated([word]) for word in parts[0]):
        return "no" if negated(parts[0]) else "yes"
    return None

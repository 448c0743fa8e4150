"""The number that a sentence gives for the things that were asked about."""

import re
from itertools import pairwise, takewhile
from typing import NamedTuple

from vqadata.scoring.generative.words import (
    FILLERS,
    PREPOSITIONS,
    negated,
    split_words,
    stem,
    word_set,
)

_UNITS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBERS = {word: value for value, word in enumerate(_UNITS.split())}
_NUMBERS |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_MULTIPLES = {"pair": 2, "dozen": 12, "hundred": 100, "thousand": 1000}
_OTHER_COUNTS = {"no": 0, "none": 0, "nobody": 0, "couple": 2, **_MULTIPLES}
_ONE = word_set("a an single")
_VAGUE = word_set("many several few some multiple numerous all")

_NUMBER = rf"(?:\d+|{'|'.join(_NUMBERS | _MULTIPLES)})"
_RANGE = re.compile(
    rf"\b{_NUMBER} (?:or|to) {_NUMBER}\b|\b\d+ ?[-–] ?\d"
    rf"|\b(?:between|more than|fewer than|less than|at least|at most|up to|over) (?:a )?{_NUMBER}\b"
)
_NOT_A_COUNT = re.compile(rf"\b(?:no one|not {_NUMBER}|of the {_NUMBER}|\d+(?:st|nd|rd|th))\b")
_BREAKDOWN = re.compile(r":(?!\d)|\bincluding\b|\bone of (?:which|whom)\b")


class Mention(NamedTuple):
    number: str
    rest: list[str]  # the words up to the next number


def _mentions(asked: list[str], words: list[str]) -> list[Mention]:
    """Each number with the words after it, less those that repeat the question."""
    echoes, stems = set(pairwise(asked)), set(map(stem, asked))
    found: list[Mention] = []
    for word, after in pairwise([*words, ""]):
        value = _NUMBERS.get(word, None if stem(word) in stems else _OTHER_COUNTS.get(word))
        adjoins = found and not found[-1].rest and found[-1].number.isdecimal()
        last = int(found[-1].number) if adjoins else 0
        if (value is None and not word[0].isdigit()) or (word, after) in echoes:
            if found:
                found[-1].rest.append(word)
        elif value and last and word in _MULTIPLES:
            found[-1] = Mention(str(last * value), [])
        elif value and value < 10 and last >= 20 and last % 10 == 0:  # "twenty-one"
            found[-1] = Mention(str(last + value), [])
        else:
            found.append(Mention(word if value is None else str(value), []))
    return found


def _best(asked: list[str], things: set[str], mentions: list[Mention]) -> str | None:
    """Of the numbers before the counted noun or no noun, the one that says most of the question."""
    topic = {stem(word) for word in asked if word not in FILLERS | PREPOSITIONS}
    fits = [
        (len(topic.intersection(map(stem, rest))), number)
        for number, rest in mentions
        if {*rest[:1]} <= FILLERS or things <= set(map(stem, rest[: len(things) + 1]))
    ]
    best = [number for fit, number in fits if fit == max(fits)[0]]
    return best[0] if len(best) == 1 else None


def count(asked: list[str], sentence: str) -> str | None:
    """The only number, or else the one that fits the question. A range is no answer."""
    sentence = _BREAKDOWN.split(sentence.split("total of")[-1], maxsplit=1)[0] or sentence
    if _RANGE.search(sentence):
        return None
    after_many = asked[asked.index("many") + 1 :] if "many" in asked else []
    things = set(map(stem, takewhile(lambda word: word not in FILLERS | PREPOSITIONS, after_many)))
    if mentions := _mentions(asked, split_words(_NOT_A_COUNT.sub("", sentence))):
        return mentions[0].number if len(mentions) == 1 else _best(asked, things, mentions)
    words = split_words(sentence)
    if not things or _VAGUE.intersection(words):
        return None
    if negated(words):
        return "0" if {"a", "an", "any", "anyone", "no"}.intersection(words) else None
    return "1" if any(a in _ONE and stem(b) in things for a, b in pairwise(words)) else None

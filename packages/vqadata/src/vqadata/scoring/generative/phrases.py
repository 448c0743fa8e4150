"""Colours, one side of an either/or question, and other short phrases."""

import re
from itertools import pairwise

from vqadata.scoring.generative.words import (
    COLOURS,
    FILLERS,
    PREPOSITIONS,
    VERBS,
    clauses,
    negated,
    split_words,
    stem,
    word_set,
)

_LONGEST_PHRASE = 4  # words
_EMPTY = FILLERS | PREPOSITIONS
_PHRASE_ENDS = PREPOSITIONS | VERBS | word_set("that standing sitting lying laying walking parked")

_COLOUR = rf"(?:{'|'.join(sorted(COLOURS))})"
_COLOUR_RUN = re.compile(rf"\b{_COLOUR}(?: (?:and |or )?{_COLOUR})*\b")
_QUOTED = re.compile(r'["“]([^"“”]+)')


def colour(asked: list[str], sentence: str) -> str | None:
    """The only run of colours, or else the first that describes the thing asked about."""
    text, echoes = " ".join(split_words(sentence)), set(pairwise(asked))
    things = {stem(word) for word in asked if word not in _EMPTY | COLOURS}
    subjects = things | {"it", "they", "they're"}
    runs, tied, start = [], [], 0
    for match in _COLOUR_RUN.finditer(text):
        before, run = ["", *text[start : match.start()].split()], match[0].split()
        after = [*text[match.end() :].split(), ""][0]
        of_a_place = PREPOSITIONS.intersection(before[-2:]) and after not in {"", *asked}
        if of_a_place or (before[-1], run[0]) in echoes or (run[-1], after) in echoes:
            continue
        start = match.end()
        if not negated(before):
            runs.append(run)
            linked = VERBS.intersection(before[-2:]) and not before[-1].endswith("ing")
            if (linked and subjects & {*before, *map(stem, before)}) or stem(after) in things:
                tied.append(run)
    chosen = runs if len(runs) == 1 else tied
    if not chosen or "or" in chosen[0]:
        return None
    *first, last = (word for word in chosen[0] if word != "and")
    return f"{', '.join(first)} and {last}" if first else last


def _option(asked: list[str], sentence: str) -> str | None:
    """The one side of an either/or question that the sentence names and does not deny."""
    at = asked.index("or")
    left, right = ([w for w in side if w not in _EMPTY] for side in (asked[:at], asked[at + 1 :]))
    said = {word for words in clauses(sentence) if not negated(words) for word in words}
    named = said.intersection(left[-1:] + right[:1])
    return named.pop() if len(named) == 1 else None


def phrase(asked: list[str], sentence: str) -> str | None:
    """A quotation, an option, or what the first clause adds to the question's own words."""
    quoted = _QUOTED.search(sentence)
    if quoted and not set(split_words(quoted[1])) <= set(asked):
        return quoted[1]
    if "or" in asked and (option := _option(asked, sentence)):
        return option
    words = (clauses(sentence) or [[]])[0]
    if negated(words):
        return "nothing" if {"nothing", "anything"}.intersection(words) else None
    if asked and asked[-1].endswith("ing") and asked[-1] in words[:-1]:
        words = words[words.index(asked[-1]) :]  # "the man in the blue shirt is holding ..."
    stems = set(map(stem, asked))
    new = [at for at, word in enumerate(words) if word not in _EMPTY and stem(word) not in stems]
    if not new:
        return None
    # The noun of "what room" belongs to the answer "living room".
    end = new[-1] + 1 + (words[new[-1] + 1 : new[-1] + 2] == asked[1:2])
    ends = (at for at, word in enumerate(words[:end]) if at > new[0] and word in _PHRASE_ENDS)
    found = words[new[0] : next(ends, end)]
    return " ".join(found) if len(found) <= _LONGEST_PHRASE else None

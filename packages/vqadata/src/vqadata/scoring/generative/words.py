"""The English words that the rules know, and text as a list of words."""

import re


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


VERBS = word_set(
    """is are was were has have it's that's there's he's she's they're appears seems isn't aren't
    wasn't weren't"""
)
FILLERS = VERBS | word_set(
    """a an the it its this that these those he she they there his her their be being been to of
    looks look like appear seem i think believe see can would say likely probably currently some
    made called shown shows depicts visible here do does did any indeed you"""
)
PREPOSITIONS = word_set("in on at with for from by near under behind beside")
COLOURS = word_set(
    """beige black blue bronze brown burgundy cream cyan gold gray green grey khaki lavender magenta
    maroon navy orange pink purple red silver tan teal turquoise violet white yellow blonde"""
)

_NEGATIONS = word_set(
    "no not none nobody nothing never neither nor without cannot unlikely rather instead"
)
_IRREGULAR = {"people": "person", "men": "man", "women": "woman", "children": "child"}
_WORD = re.compile(r"\d+(?:[.,:]\d+)+|\w+(?:'\w+)?")
_CLAUSE_END = re.compile(r",(?!\d)|[;(]| - |\b(?:because|which|while|although|but|so)\b")


def split_words(text: str) -> list[str]:
    return _WORD.findall(text)


def clauses(sentence: str) -> list[list[str]]:
    """The words of each clause."""
    return list(filter(None, map(split_words, _CLAUSE_END.split(sentence))))


def stem(word: str) -> str:
    """A form that a noun's singular and plural share. It need not be a word."""
    return _IRREGULAR.get(word, word).removesuffix("'s").rstrip("eisy") or word


def negated(words: list[str]) -> bool:
    return any(word in _NEGATIONS or word.endswith("n't") for word in words)

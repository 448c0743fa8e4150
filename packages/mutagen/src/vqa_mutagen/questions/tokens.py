"""A question as words that remember their place, each with a rough part of speech."""

import re
from enum import Enum, auto
from functools import lru_cache

from vqa_mutagen.questions import lexicon

_TOKEN = re.compile(r"\[MASK\]|\w+(?:-\w+)*(?:['’]t\b)?|['’]s\b|\S")
_PADDING = 8
_IRREGULAR_PLURALS = {
    "person": "people",
    "man": "men",
    "woman": "women",
    "gentleman": "gentlemen",
    "child": "children",
    "mouse": "mice",
    "goose": "geese",
    "foot": "feet",
    "tooth": "teeth",
    "ox": "oxen",
    "knife": "knives",
    "calf": "calves",
    "leaf": "leaves",
    "shelf": "shelves",
    "wolf": "wolves",
    "scarf": "scarves",
    "tomato": "tomatoes",
    "potato": "potatoes",
} | {word: word for word in ("sheep", "deer", "fish", "aircraft", "cattle", "skis", "scissors")}


class Tag(Enum):
    """A word's part of speech, judged without its context."""

    NOUN = auto()
    ADJECTIVE = auto()
    GERUND = auto()
    PARTICIPLE = auto()
    ADVERB = auto()
    DETERMINER = auto()
    QUANTIFIER = auto()
    NUMBER = auto()
    PRONOUN = auto()
    PREPOSITION = auto()
    AUXILIARY = auto()
    POSSESSIVE = auto()
    OTHER = auto()
    END = auto()


_CLASSES = (
    (lexicon.AUXILIARIES, Tag.AUXILIARY),
    (lexicon.DETERMINERS, Tag.DETERMINER),
    (lexicon.QUANTIFIERS, Tag.QUANTIFIER),
    (lexicon.PRONOUNS, Tag.PRONOUN),
    (lexicon.PREPOSITIONS, Tag.PREPOSITION),
    (lexicon.CONJUNCTIONS | lexicon.WH_WORDS | lexicon.NEGATIONS, Tag.OTHER),
    (lexicon.COURTESIES, Tag.OTHER),
    (lexicon.NUMBER_WORDS, Tag.NUMBER),
    (lexicon.ADVERBS, Tag.ADVERB),
    (lexicon.ADJECTIVES, Tag.ADJECTIVE),
    (lexicon.IRREGULAR_PARTICIPLES, Tag.PARTICIPLE),
    (lexicon.DISGUISED_NOUNS, Tag.NOUN),
    (("'s", "'"), Tag.POSSESSIVE),
)


@lru_cache(maxsize=1 << 15)
def _tag(word: str) -> Tag:
    for members, tag in _CLASSES:
        if word in members:
            return tag
    if word.isdigit():
        return Tag.NUMBER
    if not word[0].isalnum():
        return Tag.OTHER
    if word.endswith("ing"):
        return Tag.GERUND
    if word.endswith("ed") and len(word) > 3:
        return Tag.PARTICIPLE
    if word.endswith(("ous", "less", "able", "ible", "ful")):
        return Tag.ADJECTIVE
    if word.endswith("ly") and len(word) > 5:
        return Tag.ADVERB
    return Tag.NOUN


def plural(noun: str) -> str:
    """The plural of a noun or of a compound such as "wine glass"."""
    start, space, last = noun.rpartition(" ")
    if last in _IRREGULAR_PLURALS:
        last = _IRREGULAR_PLURALS[last]
    elif last.endswith(("s", "x", "ch", "sh")):
        last += "es"
    elif re.search("[^aeiou]y$", last):
        last = last[:-1] + "ies"
    else:
        last += "s"
    return start + space + last


def is_plural(word: str) -> bool:
    """Whether a noun looks plural."""
    if word in _IRREGULAR_PLURALS.values():
        return True
    return word.endswith("s") and not word.endswith(("ss", "us", "is"))


class Tokens:
    """The lower-case words of a text, less its closing punctuation.

    `words` and `tags` are followed by padding (`""`, `Tag.END`), so a rule can look a few words
    past either end without a bounds check.
    """

    __slots__ = ("count", "spans", "tags", "text", "words")

    def __init__(self, text: str) -> None:
        found = list(_TOKEN.finditer(text))
        while found and found[-1][0] in "?.!":
            found.pop()
        words = [match[0].lower().replace("’", "'") for match in found]
        self.text = text
        self.count = len(words)
        self.spans = [match.span() for match in found]
        self.tags = [*map(_tag, words), *[Tag.END] * _PADDING]
        self.words = [*words, *[""] * _PADDING]
        for i, word in enumerate(words):
            if (word in ("can", "us") or self.tags[i] is Tag.GERUND) and self._is_noun(i):
                self.tags[i] = Tag.NOUN

    def _is_noun(self, i: int) -> bool:
        """For "trash can", "the US" and "living room"."""
        if self.words[i] == "can":
            leads = self.tags[i + 1] is Tag.PRONOUN or self.words[i + 1] in lexicon.VERBS
            return i > 0 and not leads
        if self.words[i] == "us":
            return self.words[i - 1] == "the"
        return self.phrase(i, i + 2) in lexicon.ING_COMPOUNDS

    def phrase(self, start: int, stop: int | None = None) -> str:
        """Words `start` to `stop`, joined by spaces."""
        return " ".join(self.words[start : self.count if stop is None else min(stop, self.count)])

    def typed(self, start: int, stop: int) -> str:
        """Words `start` to `stop` as they were typed."""
        return self.text[self.spans[start][0] : self.spans[stop - 1][1]]

    def replace(self, start: int, stop: int, new: str) -> str:
        """The text with `new` for words `start` to `stop`. A preceding "a" or "an" agrees."""
        if self.words[start - 1] in ("a", "an") and new[0].isalpha():
            start -= 1
            vowel = new[0] in "aeio" or new.startswith(("um", "un", "ug", "up", "ur"))
            new = f"{self.typed(start, start + 1)[0]}{'n' if vowel else ''} {new}"
        return self.text[: self.spans[start][0]] + new + self.text[self.spans[stop - 1][1] :]

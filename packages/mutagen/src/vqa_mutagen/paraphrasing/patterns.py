"""Matches a question against a pattern such as "what|which {attribute} {be} {thing}".

A pattern is words, with | between alternatives and _ inside a phrase, and slots in braces. A slot
yields every place where a phrase of its sort could end, and nothing where it would have to guess.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress

from vqa_mutagen.protocol import Skip
from vqa_mutagen.questions import lexicon
from vqa_mutagen.questions.phrases import noun_phrase_end, polar_verb, read_clause
from vqa_mutagen.questions.tokens import Tag, Tokens, is_plural

Slot = Callable[[Tokens, int], Iterator[int]]

ATTRIBUTES = lexicon.words("color colour colors size shape material brand breed gender age")
_PLACING = lexicon.words("""in on at behind under underneath beneath below above beside next near
    inside between around atop along across against outside over""")
_TRANSITIVE = lexicon.words("""holding wearing doing carrying eating playing riding drinking using
    pulling pushing cutting making watching reading throwing catching hitting flying driving
    cooking selling serving advertising showing depicting touching chasing swinging preparing""")
_HEDGED = lexicon.words("""real fake really actually look looks seem seems appear appears you i we
    visible shown seen pictured there likely probably supposed being usually always often normally
    typically generally""")
_PRONOUNS = lexicon.SUBJECT_PRONOUNS | lexicon.DEMONSTRATIVES
_OPENS_BARE = (Tag.NOUN, Tag.ADJECTIVE, Tag.PARTICIPLE)
_LINKS = frozenset([*",;:.?!", "and", "or", "than", "as"])


def _one_of(phrases: str) -> Slot:
    options = [phrase.split("_") if phrase else [] for phrase in phrases.split("|")]

    def slot(tokens: Tokens, start: int) -> Iterator[int]:
        for option in options:
            if tokens.words[start : start + len(option)] == option:
                yield start + len(option)

    return slot


def _noun(tokens: Tokens, start: int) -> Iterator[int]:
    """A noun phrase or a pronoun."""
    word, verb = tokens.words[start], "do" if tokens.words[start - 1] in lexicon.DO else "is"
    if word in lexicon.DEMONSTRATIVES and tokens.tags[start + 1] is Tag.GERUND:
        yield start + 1
    elif (end := noun_phrase_end(tokens, start, verb)) > start:
        dressed = tokens.words[end - 2] in lexicon.COLORS and tokens.words[end - 1] in _TRANSITIVE
        yield end - dressed  # "the girl in red | doing"
    elif word in _PRONOUNS:
        yield start + 1
    elif word == "anything":
        yield start + 1 + (tokens.words[start + 1] == "else")


def _link_end(tokens: Tokens, i: int) -> int | None:
    """The end of "that is left of", "next to" or "of the same size as"."""
    words, tags = tokens.words, tokens.tags
    if words[i] == "as" and words[i - 2] == "same":  # the noun phrase took in "of the same size"
        return i + 1
    if words[i] in ("that", "which") and words[i + 1] in ("is", "are", "has", "have"):
        i += 2
    same = i + (words[i] == "made")
    same += words[same] == "of"
    if words[same : same + 2] == ["the", "same"] and words[same + 3] == "as":
        return same + 4
    end = i + (words[i] in ("left", "right") and words[i + 1] == "of")
    while tags[end] is Tag.PREPOSITION:
        end += 1
    bare_verb = words[end - 1] == "to" and tags[end] is not Tag.DETERMINER
    return end if end > i and not bare_verb else None


def _thing(tokens: Tokens, start: int) -> Iterator[int]:
    """A noun phrase, with any phrases that place or compare it."""
    for end in _noun(tokens, start):
        yield end
        pronoun = tokens.words[start] in _PRONOUNS and end == start + 1
        if not pronoun and (inner := _link_end(tokens, end)) is not None:
            yield from _thing(tokens, inner)


def _starting(slot: Slot, *openers: frozenset[str]) -> Slot:
    first = frozenset[str]().union(*openers)
    return lambda tokens, start: slot(tokens, start) if tokens.words[start] in first else iter(())


def _bare(tokens: Tokens, start: int) -> Iterator[int]:
    """A noun phrase without a determiner: "red cubes"."""
    if tokens.tags[start] in _OPENS_BARE:
        for end in _noun(tokens, start):
            yield next((i for i in range(start + 1, end) if _is_verb(tokens, i)), end)


def _is_verb(tokens: Tokens, i: int) -> bool:
    """As in "dogs play": a singular seldom follows a plural in one compound."""
    before, word = tokens.words[i - 1 : i + 1]
    nouns = tokens.tags[i - 1] is tokens.tags[i] is Tag.NOUN
    return nouns and is_plural(before) and before != "sports" and not is_plural(word)


def _some(tokens: Tokens, start: int) -> Iterator[int]:
    """What may or may not be there: "a cat on the bed", "any cats", "snow"."""
    word = tokens.words[start]
    if word in lexicon.INDEFINITE | {"another", "anything"} or tokens.tags[start] in (
        Tag.NOUN,
        Tag.ADJECTIVE,
    ):
        yield from _thing(tokens, start)


def _asked(tokens: Tokens, start: int) -> Iterator[int]:
    """A question word with its noun: "which kind of hat", "how many legs"."""
    if tokens.words[start] in ("what", "which"):
        yield from _bare(tokens, start + 1)
    elif tokens.words[start : start + 2] == ["how", "many"]:
        yield from _bare(tokens, start + 2)


def _wh(tokens: Tokens, start: int) -> Iterator[int]:
    if tokens.words[start] == "what":
        yield start + 1
    yield from _asked(tokens, start)


def _place(tokens: Tokens, start: int) -> Iterator[int]:
    """As in "on the table next to the bed"."""
    if tokens.words[start] in _PLACING and (inner := _link_end(tokens, start)):
        for end in _thing(tokens, inner):
            # "in motion" and "on sale" are no places.
            if not lexicon.DETERMINERS.isdisjoint(tokens.words[inner:end]):
                yield end


def _gapped(tokens: Tokens, start: int) -> Iterator[int]:
    """A verb that lacks its object: "holding", "sitting on", "made of", or just "under"."""
    tags, end = tokens.tags, start + 1
    while tags[end] is Tag.PREPOSITION:
        end += 1
    particle = tokens.words[end - 1] in ("up", "down", "out", "off", "outside", "inside", "around")
    word, stranded = tokens.words[start], end > start + 1
    verbal = tags[start] in (Tag.GERUND, Tag.PARTICIPLE) and stranded
    if (verbal or word in _TRANSITIVE or word in _PLACING) and not particle:
        yield end


def _rest(tokens: Tokens, start: int) -> Iterator[int]:
    """All the words that are left, if they are one clause."""
    if start < tokens.count and {*";:.?!,("}.isdisjoint(tokens.words[start:]):
        yield tokens.count


def _part(tokens: Tokens, start: int) -> Iterator[int]:
    """A phrase without a determiner, up to a conjunction or a mark. Not "than in the spring"."""
    if tokens.tags[start] not in _OPENS_BARE:
        return
    for end in range(start + 1, tokens.count + 1):
        if tokens.words[end - 1] in _LINKS and tokens.words[end - 3] != "same":
            return
        yield end


def _verbal(tokens: Tokens, start: int) -> Iterator[int]:
    """As in "hanging on the door" and "being played", but not "stuffed animal doing"."""
    if tokens.tags[start] in (Tag.GERUND, Tag.PARTICIPLE):
        modifies = tokens.tags[start + 1] is Tag.NOUN and tokens.words[start] not in _TRANSITIVE
        if not modifies:
            yield from _rest(tokens, start)


def _said(tokens: Tokens, start: int) -> Iterator[int]:
    """What is said of a subject that came before the verb, and so no subject itself."""
    tags = (Tag.GERUND, Tag.PARTICIPLE, Tag.PREPOSITION)
    words = tokens.words[start : tokens.count]
    if tokens.tags[start] in tags or words[:2] == ["the", "same"] or "or" in words:
        subject = tokens.tags[start] in (Tag.DETERMINER, Tag.PRONOUN) and words[1:2] != ["same"]
        if not subject:
            yield from _rest(tokens, start)
    elif tokens.tags[start] is Tag.ADJECTIVE or tokens.words[start] == "both":
        yield from _rest(tokens, start)


def _subject(tokens: Tokens, start: int) -> Iterator[int]:
    """The subject of a yes/no question that is about how things are, and not how they look."""
    tags = tokens.tags  # "Is everyone in the room ...?" has more to its subject than the pronoun.
    alone = (
        tokens.words[start] in lexicon.SUBJECT_PRONOUNS or tags[start + 1] is not Tag.PREPOSITION
    )
    definite = tags[start] is Tag.DETERMINER or (tags[start] is Tag.PRONOUN and alone)
    if definite and _HEDGED.isdisjoint(tokens.words):
        with suppress(Skip):
            yield read_clause(tokens, polar_verb(tokens)).predicate


_DEFINITE = (lexicon.DEFINITE, lexicon.DEMONSTRATIVES, lexicon.SUBJECT_PRONOUNS)
_SLOTS: dict[str, Slot] = {
    "be": _one_of("is|are"),
    "do": _one_of("do|does"),
    "attribute": _one_of("|".join(sorted(ATTRIBUTES))),
    "picture": _one_of("|".join(sorted(lexicon.PICTURE_WORDS))),
    "transitive": _one_of("|".join(sorted(_TRANSITIVE))),
    "verb": _one_of("say|show|read|mean|represent|depict|contain|indicate|sell|use|eat|serve"),
    "this": _one_of("this|that"),
    "noun": _starting(_noun, *_DEFINITE),
    "thing": _starting(_thing, *_DEFINITE),
    "named": _starting(_thing, lexicon.DEFINITE),
    "a": _starting(_thing, lexicon.INDEFINITE),
    "one": _starting(_noun, lexicon.INDEFINITE),
    "bare": _bare,
    "some": _some,
    "asked": _asked,
    "wh": _wh,
    "place": _place,
    "gapped": _gapped,
    "rest": _rest,
    "inverted": _starting(_rest, lexicon.AUXILIARIES, lexicon.NEGATIONS - {"no", "not"}),
    "part": _part,
    "said": _said,
    "verbal": _verbal,
    "subject": _subject,
}


class Pattern:
    """A pattern for a whole question. A slot that is used twice is numbered: {part1}, {part2}."""

    def __init__(self, text: str) -> None:
        self._steps = [
            (step[1:-1], _SLOTS[step[1:-1].rstrip("12")]) if step[0] == "{" else ("", _one_of(step))
            for step in text.split()
        ]

    def match(self, tokens: Tokens, step: int = 0, start: int = 0) -> dict[str, str] | None:
        """Each slot's words as they were typed, or None if the question has another form."""
        if step == len(self._steps):
            return {} if start == tokens.count else None
        name, slot = self._steps[step]
        for end in slot(tokens, start):
            if (found := self.match(tokens, step + 1, end)) is not None:
                return found | {name: tokens.typed(start, end)} if name else found
        return None

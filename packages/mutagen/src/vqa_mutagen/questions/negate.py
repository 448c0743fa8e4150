"""Negation (Gokhale et al., 2020, section 3.2): "Is the lady not holding the baby?"."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from vqa_mutagen.protocol import Case, Edit, Skip
from vqa_mutagen.questions import lexicon
from vqa_mutagen.questions.phrases import noun_phrase_end, polar_verb, read_clause
from vqa_mutagen.questions.tokens import Tag, Tokens

FLIPPED = {"yes": "no", "no": "yes"}
_NEGATIVE_PRONOUNS = {
    "anyone": "no one",
    "someone": "no one",
    "anybody": "nobody",
    "somebody": "nobody",
    "anything": "nothing",
    "something": "nothing",
}
_AMOUNTS = lexicon.words("""lot lots plenty few couple little bit bunch multiple numerous equal
    various going supposed about least different large great good even odd""")
_ON_VIEW = lexicon.words("visible present available shown seen pictured depicted")
_COLOR_OF = re.compile(
    r"(what|which) (colou?r (is|are)|(is|'s) the colou?r of) (?=the |this |his |her )"
)
_SCOPE = "the negation could be read in two ways"


@dataclass(frozen=True)
class Negate:
    """Flips a yes/no question, and turns "What color is" into "What is not the color of"."""

    kind = "negate"

    def __call__(self, case: Case) -> Iterator[Edit]:
        tokens = case.question.tokens
        if match := _COLOR_OF.match(tokens.phrase(0)):
            yield Edit("category", "color", _not_the_color(tokens, match[0].count(" ")))
            return
        if case.sample.answer_type != "yes/no" and case.answer not in FLIPPED:
            raise Skip("not a yes/no or colour question")
        verb = polar_verb(tokens)
        if (answer := case.certain_answer()) not in FLIPPED:
            raise Skip("not a yes/no or colour question")
        yield Edit("changes", FLIPPED[answer], _negated(tokens, verb))


def _not_the_color(tokens: Tokens, start: int) -> str:
    """Only for a bare description: "What color is the man wearing?" asks about something else."""
    end = noun_phrase_end(tokens, start)
    while (
        tokens.tags[end] is Tag.PREPOSITION
        and (inner := noun_phrase_end(tokens, end + 1)) > end + 1
    ):
        end = inner
    if end < tokens.count:
        raise Skip("the colour question has a clause of its own")
    color = "colour" if "colour" in tokens.words[:start] else "color"
    return tokens.replace(0, start, f"{tokens.typed(0, 1)} is not the {color} of")


def _before(tokens: Tokens, i: int, word: str) -> str:
    return tokens.replace(i, i + 1, f"{word} {tokens.typed(i, i + 1)}")


def _negated(tokens: Tokens, verb: int) -> str:
    words, subject = tokens.words, verb + 1
    # "Could this not be a zoo?" and "Could this be a zoo?" can both be true.
    if words[verb] in ("could", "may", "might", "must", "should", "shall") or "because" in words:
        raise Skip(_SCOPE)
    if words[verb] == "can" and "be" in words and not _ON_VIEW & set(words):
        raise Skip(_SCOPE)
    if words[subject] == "there" and words[verb] in lexicon.BE:
        return _there_is_no(tokens, subject + 1)
    if (negative := _none_of(tokens, subject)) is not None:
        return negative
    if words[subject] in ("every", "everyone", "everybody", "everything"):
        return _before(tokens, subject, "not")
    if words[subject] in ("all", "both"):
        return _not_all(tokens, verb)
    if tokens.tags[subject] in (Tag.QUANTIFIER, Tag.NUMBER, Tag.ADVERB, Tag.PREPOSITION):
        raise Skip(_SCOPE)
    predicate = read_clause(tokens, verb).predicate
    if words[predicate] in ("still", "already", "ever", "also", "even", "probably", "possibly"):
        raise Skip(_SCOPE)
    indefinite = words[subject] in ("a", "an")
    bare = tokens.tags[subject] not in (Tag.DETERMINER, Tag.PRONOUN)
    if indefinite or (bare and tokens.typed(subject, subject + 1).islower()):
        # "Is a zebra not feeding?" is true of any idle zebra; the opposite is "Is no zebra".
        if (
            words[verb] not in lexicon.BE
            or "and" in words[:predicate]
            or not _AMOUNTS.isdisjoint(words[subject : subject + 2])
        ):
            raise Skip(_SCOPE)
        if tokens.tags[predicate] in (Tag.GERUND, Tag.PREPOSITION) or words[predicate] in _ON_VIEW:
            if indefinite:
                return tokens.replace(subject, subject + 1, "no")
            return _before(tokens, subject, "no")
        if indefinite:
            raise Skip(_SCOPE)
    return _before(tokens, predicate, "not")


def _none_of(tokens: Tokens, i: int) -> str | None:
    """The question with "anyone" as "no one", "any of" as "none of" and so on, if word i is one."""
    word, partitive = tokens.words[i], tokens.words[i + 1] == "of"
    if word in _NEGATIVE_PRONOUNS:
        return tokens.replace(i, i + 1, _NEGATIVE_PRONOUNS[word])
    if word == "either" and tokens.words[i - 1] not in ("are", "do"):
        return tokens.replace(i, i + 1, "neither")
    if partitive and word in ("any", "some", "one", "either"):
        return tokens.replace(i, i + 1, "neither" if word == "either" else "none")
    if word in ("any", "some"):
        return tokens.replace(i, i + 1, "no")
    return None


def _there_is_no(tokens: Tokens, i: int) -> str:
    """Uses "no" where it covers the whole description, and otherwise "not"."""
    words, rest = tokens.words, tokens.words[i : tokens.count]
    if not rest or words[i] in ("still", "also", "already") or tokens.tags[i] is Tag.AUXILIARY:
        raise Skip(_SCOPE)
    article = words[i] in ("a", "an")
    wide = "and" in rest or not lexicon.QUANTIFIERS.isdisjoint(rest)
    if not wide and words[i + article] not in _AMOUNTS:
        if (negative := _none_of(tokens, i)) is not None:
            return negative
        if article:
            return tokens.replace(i, i + 1, "no")
        if tokens.tags[i] in (Tag.NOUN, Tag.ADJECTIVE, Tag.PARTICIPLE, Tag.GERUND):
            return _before(tokens, i, "no")
    return _before(tokens, i, "not")


def _not_all(tokens: Tokens, verb: int) -> str:
    """Turns "Are all the dogs wet?" into "Are the dogs not all wet?"."""
    quantifier = verb + 1
    start = quantifier + 1 + (tokens.words[quantifier + 1] == "of")
    # Reading the question without its quantifier finds the end of the subject.
    article = "" if tokens.tags[start] in (Tag.DETERMINER, Tag.PRONOUN) else "the "
    if start >= tokens.count or tokens.words[start] in ("them", "us"):
        raise Skip(_SCOPE)
    plain = Tokens(tokens.replace(quantifier, start + 1, article + tokens.typed(start, start + 1)))
    return _before(plain, read_clause(plain, verb).predicate, f"not {tokens.words[quantifier]}")

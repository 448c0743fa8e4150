"""Substitution (Gokhale et al., 2020, section 3.2): antonyms, adversarial objects and synonyms."""

from collections.abc import Iterator
from dataclasses import dataclass

from vqa_mutagen.protocol import Case, Edit, Skip
from vqa_mutagen.questions import lexicon
from vqa_mutagen.questions.adversaries import count_of_absent, no_of_absent, yes_of_present
from vqa_mutagen.questions.negate import FLIPPED
from vqa_mutagen.questions.opposites import opposite
from vqa_mutagen.questions.phrases import polar_verb, read_clause
from vqa_mutagen.questions.tokens import Tag, Tokens

_PICTURES = {"picture": "photo", "photo": "picture", "image": "picture", "photograph": "picture"}
_KINDS = {"kind": "type", "type": "kind", "kinds": "types", "types": "kinds", "sort": "kind"}
_SIZES = {"large": "big", "big": "large", "tiny": "small"}
_SYNONYMS = _PICTURES | _KINDS | _SIZES


@dataclass(frozen=True)
class Substitute:
    """Replaces a critical word so that the answer changes, and another so that it does not."""

    kind = "substitute"

    def __call__(self, case: Case) -> Iterator[Edit]:
        yield from _synonym(case.question.tokens)
        ask = case.question.ask
        if ask and ask.kind == "count":
            yield count_of_absent(case)
        elif case.sample.answer_type == "yes/no":
            if not (flips := list(_flips(case))):
                raise Skip("no antonym, and no surely absent object")
            yield from flips
        else:
            raise Skip("neither a yes/no question nor a count of an annotated category")


def _flips(case: Case) -> Iterator[Edit]:
    tokens = case.question.tokens
    verb = polar_verb(tokens)
    if (answer := case.certain_answer()) not in FLIPPED:
        return
    clause = read_clause(tokens, verb)
    if swap := opposite(tokens, clause, answer, case.random):
        start, stop, new = swap
        details = {"rule": "antonym", "old": tokens.typed(start, stop), "new": new}
        yield Edit("changes", FLIPPED[answer], tokens.replace(*swap), details=details)
    yield from no_of_absent(case, clause) if answer == "yes" else yes_of_present(case)


def _synonym(tokens: Tokens) -> Iterator[Edit]:
    words = tokens.words
    for i, word in enumerate(words):
        if word not in _SYNONYMS or not tokens.typed(i, i + 1).islower():
            continue
        if word in _PICTURES:  # the image itself, and no picture on a wall
            whole = words[i - 1] == "this" or tokens.phrase(max(i - 2, 0)) == f"in the {word}"
            safe = whole and words[i + 1] not in ("frame", "perfect", "quality")
        elif word in _KINDS:
            safe = words[i + 1] == "of" and words[i - 1] in ("what", "which", "many")
        else:
            thing = tokens.tags[i + 1] is Tag.NOUN and words[i + 2] != "of"  # no "big amount of"
            named = tokens.phrase(i, i + 2) in lexicon.IDIOMS
            safe = thing and not named and words[i - 1] in lexicon.DEFINITE
        if safe:
            details = {"rule": "synonym", "old": word, "new": _SYNONYMS[word]}
            yield Edit("keeps", question=tokens.replace(i, i + 1, _SYNONYMS[word]), details=details)
            return

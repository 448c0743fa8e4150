"""Refuses a rewrite that asks something else, or that is no rewording."""

import re
from collections import Counter
from itertools import pairwise

from vqa_mutagen.paraphrasing.meaning import read_meaning
from vqa_mutagen.paraphrasing.patterns import ATTRIBUTES
from vqa_mutagen.paraphrasing.synonyms import is_literal
from vqa_mutagen.paraphrasing.wording import is_reworded
from vqa_mutagen.questions import lexicon
from vqa_mutagen.questions.tokens import Tag, Tokens

MAX_LENGTH = 400
TOO_LONG = f"longer than {MAX_LENGTH} characters"
NOT_REWORDED = "not reworded"

# "Is there wind?" and "What is in this can?" ask for more than can be seen.
_UNSEEN = re.compile(
    r"\b(?:wind|breeze|alcohol|caffeine|gluten|protein|sugar|salt|fat|calories|dairy|vitamins?"
    r"|electricity|wifi|music|noise|sound|smell|odor|chance|possibility|risk|danger|reason|need"
    r"|way to|room for|mind|idea)\b|\b(?:in|inside) (?:\w+ ){1,3}"
    r"(?:can|tin|box|bottle|jar|carton|package|packet|sandwich)$"
)
_SIGHT = lexicon.words("see seen show shows shown visible")
_RELATIONS = lexicon.words("left right front same outnumber equal and or than as 's")
_BY_TAG = {
    Tag.NUMBER: "a number",
    Tag.QUANTIFIER: "a number",
    Tag.PREPOSITION: "a relation",
    Tag.ADJECTIVE: "an attribute",
    Tag.ADVERB: "an attribute",
    Tag.GERUND: "an action",
    Tag.PARTICIPLE: "an action",
}
_GRAVEST_FIRST = ("a negation", "a number", "an object", "an attribute", "a relation", "an action")


def _role(term: str) -> str:
    if term in lexicon.NEGATIONS:
        return "a negation"
    if term in _RELATIONS:
        return "a relation"
    if term in ATTRIBUTES:
        return "an attribute"
    if term in lexicon.PLAIN_VERBS:
        return "an action"
    return _BY_TAG.get(Tokens(term).tags[0], "an object")


def _stutters(tokens: Tokens) -> int:
    return sum(word == following for word, following in pairwise(tokens.words[: tokens.count]))


def _asks_to_see_the_unseen(before: Tokens, after: Tokens) -> bool:
    gains_sight = _SIGHT.isdisjoint(before.words) and not _SIGHT.isdisjoint(after.words)
    return gains_sight and bool(_UNSEEN.search(before.phrase(0)))


def check_paraphrase(original: str, rewrite: str) -> str | None:
    """Why `rewrite` cannot stand for `original`, such as "changes a number". None if it can."""
    if len(original) > MAX_LENGTH or len(rewrite) > 2 * MAX_LENGTH:
        return TOO_LONG
    before, after = Tokens(original), Tokens(rewrite)
    if not after.count or _stutters(after) > _stutters(before):
        return "garbled"
    if before.words == after.words:
        return NOT_REWORDED
    literal = is_literal(before)
    old, new = read_meaning(before, literal), read_meaning(after, literal)
    if old.kind != new.kind or _asks_to_see_the_unseen(before, after):
        return "changes the kind of question"
    if old.terms != new.terms:
        lost, gained = Counter(old.terms), Counter(new.terms)
        roles = {_role(term) for term in (lost - gained) + (gained - lost)}
        return "changes " + min(roles, key=_GRAVEST_FIRST.index, default="the order of arguments")
    if old.moods != new.moods:
        return "changes the tense or mood"
    return None if is_reworded(before, after) else NOT_REWORDED

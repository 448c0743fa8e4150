"""Answer normalisation, by the rules of the official VQA evaluator (Antol et al., 2015)."""

import re
from collections.abc import Sequence
from functools import lru_cache

_PUNCTUATION = ';/[]"{}()=+\\_-><@`,?!'
_HAS_PUNCTUATION = re.compile(f"[{re.escape(_PUNCTUATION)}]")
_THOUSANDS = re.compile(r"\d,\d")
_FULL_STOP = re.compile(r"\.(?!\d)")
_FULL_STOPS_DELETED = 32  # the evaluator passes re.UNICODE where a count belongs

_CONTRACTIONS = """
    'ow's'at 'twas ain't aren't can't could've couldn't couldn't've didn't doesn't don't hadn't
    hadn't've hasn't haven't he'd he'd've he's how'd how'll how's isn't it'd it'd've it'll ma'am
    might've mightn't mightn't've must've mustn't needn't not've o'clock oughtn't shan't she'd've
    should've shouldn't shouldn't've somebody'd've somebody'll somebody's someone'd someone'd've
    someone'll someone's something'd something'd've something'll that's there'd there'd've there're
    there's they'd they'd've they'll they're they've wasn't we'd've we've weren't what'll what're
    what's what've when's where'd where's where've who'd who'd've who'll who's who've why'll why're
    why's won't would've wouldn't wouldn't've y'all y'all'd've y'all'll you'd you'd've you'll you're
    you've
"""
_NUMBERS = "zero one two three four five six seven eight nine ten"
_ARTICLES = frozenset({"a", "an", "the"})
_RESPELLED = {
    **{
        form[:at] + form[at + 1 :]: form
        for form in _CONTRACTIONS.split()
        for at, character in enumerate(form)
        if character == "'"
    },
    "somebody'd": "somebodyd",  # backwards in the evaluator too
    **{word: str(value) for value, word in enumerate(_NUMBERS.split())},
    "none": "0",
}
_ALTERED_WORDS = _ARTICLES | _RESPELLED.keys()
_PLAIN_WORDS = re.compile(r"[a-z0-9]+(?: [a-z0-9]+)*")


def is_plain(answer: str) -> bool:
    """A quick sign that no step of normalisation would change an answer."""
    return bool(_PLAIN_WORDS.fullmatch(answer)) and _ALTERED_WORDS.isdisjoint(answer.split())


def trim(answer: str) -> str:
    """Newlines and tabs become spaces, and the ends are trimmed."""
    return answer.replace("\n", " ").replace("\t", " ").strip()


def strip_punctuation(answer: str) -> str:
    """The evaluator's punctuation step: "t-shirt" is "t shirt", and "1,000" is "1000"."""
    text = answer
    if marks := _HAS_PUNCTUATION.findall(answer):
        thousands = _THOUSANDS.search(answer)
        for mark in set(marks):
            delete = thousands or f"{mark} " in answer or f" {mark}" in answer
            text = text.replace(mark, "" if delete else " ")
    return _FULL_STOP.sub("", text, _FULL_STOPS_DELETED) if "." in text else text


@lru_cache(maxsize=1 << 17)
def normalize_answer(answer: str) -> str:
    """The evaluator's full normalisation: "The Two dogs." becomes "2 dogs"."""
    words = strip_punctuation(trim(answer)).lower().split()
    return " ".join([_RESPELLED.get(word, word) for word in words if word not in _ARTICLES])


def most_common_answer(answers: Sequence[str]) -> str:
    """The commonest of the answers once normalised; the first wins a tie. "" if there are none."""
    if len(answers) == 1:
        return normalize_answer(answers[0])
    normalised = list(map(normalize_answer, answers))
    return max(dict.fromkeys(normalised), key=normalised.count, default="")


@lru_cache(maxsize=1024)
def agreement(matches: int, total: int) -> float:
    """The score of an answer that `matches` of `total` people gave.

    Each person is left out in turn, and min(1, matches among the rest / 3) is averaged: 0, 0.3,
    0.6, 0.9 and 1 for ten people. With fewer than four, all of the rest stand in for three, so a
    unanimous answer scores 1.
    """
    if total == 1 or not matches:
        return float(matches)
    needed = min(3, total - 1)
    credit = matches * min(matches - 1, needed) + (total - matches) * min(matches, needed)
    return credit / (needed * total)

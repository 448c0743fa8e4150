"""Differences of typing and prompting, which are not differences of domain."""

import re
import unicodedata
from collections.abc import Sequence
from math import ceil
from os.path import commonprefix

_PLAIN = str.maketrans(
    dict.fromkeys("\u2018\u2019\u02bc`\u00b4", "'")
    | dict.fromkeys("\u201c\u201d\u201e", '"')
    | dict.fromkeys("\u2010\u2011\u2013\u2014", "-")
    | dict.fromkeys("\u00ad\u200b\u2060\ufeff", "")
)
_CLOSING = " ?.!,;:\u3002\u061f"
_SPACING = [
    (re.compile(r" ?([,;:?!)]) ?"), r"\1 "),
    (re.compile(r" ?\( ?"), " ("),
    (re.compile(r" ?([-/.]) ?"), r"\1"),
    (re.compile(r"\.(?=\D)"), ". "),
    (re.compile(r"(?<=\d[,:]) (?=\d)"), ""),
    (re.compile(r" ?' ?(?=(?:s|t|d|m|re|ve|ll)\b)"), "'"),
    (re.compile(r" (?=n't\b)"), ""),
]
_PUNCTUATION = re.compile(r"[^\w ]")

_PROMPT_SHARE = 0.9
_PROMPT_MIN_ROWS = 5
_PROMPT_MAX_LENGTH = 500


def uniform(text: str) -> str:
    """`text` in lower case, with plain quotes, regular spacing and one closing question mark."""
    if not text.isascii() or "`" in text:
        text = unicodedata.normalize("NFKC", text.translate(_PLAIN))
    text = " ".join(text.casefold().split()).rstrip(_CLOSING)
    if _PUNCTUATION.search(text):
        for pattern, replacement in _SPACING:
            text = pattern.sub(replacement, text)
    return " ".join(text.split()) + "?"


def find_prompts(texts: Sequence[str]) -> dict[str, str]:
    """The `prefix` and the `suffix` that at least nine texts in ten share, where there is one."""
    if len(texts) < _PROMPT_MIN_ROWS:
        return {}
    spaced = [" ".join(text.split()) for text in texts]
    prefix = _shared_start(spaced)
    suffix = _shared_start([text[::-1] for text in spaced])[::-1].lstrip(_CLOSING)
    prompts = {}
    # One plain word ("What ...", "... picture?") is how people ask, not a template.
    if any(map(str.isalnum, prefix)) and not (prefix.isascii() and prefix.isalpha()):
        prompts["prefix"] = prefix
    word = suffix.rstrip(" ?.!")
    if any(map(str.isalnum, word)) and not (word.isascii() and word.isalpha()):
        prompts["suffix"] = suffix
    return prompts


def _shared_start(texts: Sequence[str]) -> str:
    """Texts that share a start are neighbours once sorted, so the ends of a run decide it."""
    ordered = sorted(text[:_PROMPT_MAX_LENGTH] for text in texts)
    ends = zip(ordered, ordered[ceil(_PROMPT_SHARE * len(texts)) - 1 :], strict=False)
    shared = ((commonprefix(pair), pair[1]) for pair in ends)  # noqa: RUF071 - not paths
    start, last = max(shared, key=lambda each: len(each[0]))
    if re.match(r"[A-Za-z0-9]", last[len(start) :]):  # it ends inside a word
        start = re.sub(r"[A-Za-z0-9]+$", "", start)
    return start.strip()

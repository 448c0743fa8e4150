"""What counts as rewording."""

import re

from vqa_mutagen.questions import lexicon
from vqa_mutagen.questions.tokens import Tokens

_CONTRACTIONS = (
    (re.compile(r"\b(what|where|who|how|there|it|that|he|she) 's\b"), r"\1 is"),
    (re.compile(r"\b(?:can't|cannot)"), "can not"),
    (re.compile(r"\bwon't"), "will not"),
    (re.compile(r"n't\b"), " not"),
)
_REQUEST = re.compile(
    r"^(?:please |(?:(?:can|could|would|will) you )?(?:please )?tell me |do you know "
    r"|i (?:want|would like) to know |, )+| (?:, )?please$"
)
_SLIGHT = lexicon.BE | lexicon.DO | lexicon.words("a an the")
_POINTERS = lexicon.DEMONSTRATIVES | lexicon.words("there any some")
_SPELLINGS = {"colour": "color", "colours": "colors", "grey": "gray"}


def plain(tokens: Tokens) -> str:
    """Lower-case words in one spelling, without contractions or a "Can you tell me"."""
    text = " ".join(_SPELLINGS.get(word, word) for word in tokens.words[: tokens.count])
    if "'" in text or "cannot" in text:
        for contraction, full in _CONTRACTIONS:
            text = contraction.sub(full, text)
    return _REQUEST.sub("", text)


def wording(tokens: Tokens) -> list[str]:
    """The `plain` words, less punctuation, articles and the forms of "be" and "do"."""
    return [word for word in plain(tokens).split() if word not in _SLIGHT and word[-1].isalnum()]


def is_reworded(original: Tokens, rewrite: Tokens) -> bool:
    """Whether the `wording`s differ by more than a prefix, a suffix, or words like "which"."""
    wordings = wording(original), wording(rewrite)
    old, new = (f" {' '.join(words)} " for words in wordings)
    first, second = (
        ["what" if word == "which" else word for word in words if word not in _POINTERS]
        for words in wordings
    )
    return first != second and old not in new and new not in old

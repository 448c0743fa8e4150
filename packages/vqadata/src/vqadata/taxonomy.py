"""Question types (the 65 prefixes of VQA) and answer types, for data that lacks them."""

import re
from collections.abc import Sequence

from vqadata.answers import most_common_answer

_PREFIXES = """
    are; are the; are there; are there any; are these; are they; can you; could; do; do you;
    does the; does this; has; how; how many; how many people are; how many people are in; is; is he;
    is it; is that a; is the; is the man; is the person; is the woman; is there; is there a;
    is this; is this a; is this an; is this person; was; what; what animal is; what are;
    what are the; what brand; what color; what color are the; what color is; what color is the;
    what does the; what is; what is in the; what is on the; what is the; what is the color of the;
    what is the man; what is the name; what is the person; what is the woman; what is this;
    what kind of; what number is; what room is; what sport is; what time; what type of;
    where are the; where is the; which; who is; why; why is the; none of the above
"""
QUESTION_TYPES = tuple(prefix.strip() for prefix in _PREFIXES.split(";"))

_TYPES = {prefix: prefix for prefix in QUESTION_TYPES}
_LONGEST_PREFIX = re.compile(f"(?:{'|'.join(sorted(_TYPES, key=len, reverse=True))})(?![\\w'’])")
_ASKS_YES_OR_NO = re.compile(
    r"\s*(?:is|are|was|were|am|do|does|did|has|have|had|can|could|will|would|should|might|may|must)"
    r"(?:n?'t)?\b(?!.* or (?!not?\b))",
    re.IGNORECASE,
)
_ASKS_NUMBER = re.compile(r"\b(?:how many|what number|what is the number of)\b", re.IGNORECASE)
_NUMBER = re.compile(r"\d+(?:[.:]\d+)?")


def question_type(question: str) -> str:
    """The longest of `QUESTION_TYPES` that the question starts with, by whole words."""
    match = _LONGEST_PREFIX.match(" ".join(question.lower().split()))
    return _TYPES[match[0]] if match else QUESTION_TYPES[-1]


def answer_type(question: str, answers: Sequence[str] = ()) -> str:
    """One of "yes/no", "number" and "other", by the commonest answer, or else by the wording."""
    if not answers:
        if _ASKS_NUMBER.search(question):
            return "number"
        return "yes/no" if _ASKS_YES_OR_NO.match(question) else "other"
    answer = most_common_answer(answers)
    if answer in ("yes", "no"):
        return "yes/no"
    # Normalisation turns "none" into 0, which is a number only where one was asked for.
    numeric = _NUMBER.fullmatch(answer) and (answer != "0" or "0" in answers)
    return "number" if numeric or _ASKS_NUMBER.search(question) else "other"

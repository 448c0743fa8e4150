"""The short answer in a model's sentence. It reads the question and the reply, never the label."""

import re
from itertools import pairwise
from typing import Literal, NamedTuple

from vqadata.taxonomy import answer_type


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_LONGEST_REPLY = 2000  # characters read
_SHORT, _LONGEST_PHRASE = 3, 4  # words

_UNITS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBERS = {word: value for value, word in enumerate(_UNITS.split())}
_NUMBERS |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_COLOURS = _words(
    """beige black blue bronze brown burgundy cream cyan gold gray green grey khaki lavender magenta
    maroon navy orange pink purple red silver tan teal turquoise violet white yellow blonde"""
)
_VERBS = _words("is are was were has have it's that's there's he's she's they're appears seems")
_FILLERS = _VERBS | _words(
    """a an the it its this that these those he she they there his her their be being been to of
    looks look like appear seem i think believe see can would say likely probably currently some
    made called shown shows depicts visible here do does did"""
)
_PREPOSITIONS = _words("in on at with for from by")
_NEGATIONS = _words("no not none nobody nothing never without cannot")

_WORD = re.compile(r"\d+(?:[.,:]\d+)+|\w+(?:'\w+)?")
_REASONING = re.compile(r"^.*</think>", re.DOTALL)
_STATED = re.compile(r"\b(?:answer(?: is:?|:)|assistant:)\s*(?=\S)")
_SENTENCE_END = re.compile(r"[.!?](?:\s|$)|\n")
_SCENERY = re.compile(
    r"\b(?:based on|according to|looking at|in|from) (?:the|this) (?:image|picture|photo)\b,?"
    r"|\b(?:the|this) (?:image|picture|photo) (?:shows|depicts)\b|^(?:sure|well|okay)[,!.]"
)
_CLAUSE_END = re.compile(r"[,;(]| - |\b(?:because|which|while|although|but)\b")
_REFUSAL = re.compile(
    r"\b(?:i|we)(?: am|'m)? (?:can't|cannot|can not|couldn't|won't|unable|not able|not sure)"
    r"(?! see (?:any|an?) )|\bi (?:don't|do not) (?:know|have)"
    r"|\bi(?:'m| am) sorry|^sorry,|\bas an ai\b"
    r"|\b(?:cannot|can't|can not|unable to|impossible to|not possible to|hard to|difficult to) "
    r"(?:be )?(?:tell|say|determine|answer|know|identif)|\b(?:not enough|insufficient) information"
    r"|^(?:it is |it's )?(?:unanswerable|unclear|not clear|unknown|not sure)\b"
)
_ASKS_COLOUR = re.compile(r"\b(?:what|which)\b(?: \w+){0,3} colou?rs?\b")


class Extracted(NamedTuple):
    answer: str
    status: Literal["answered", "refused", "unparsed"]


def _negated(words: list[str]) -> bool:
    return any(word in _NEGATIONS or word.endswith("n't") for word in words)


def _without_echo(asked: list[str], words: list[str]) -> list[str]:
    """The reply, less the words that only repeat the question, as "red" does in "the red bus"."""
    echoes = set(pairwise(asked))
    return [word for word, following in pairwise([*words, ""]) if (word, following) not in echoes]


def _yes_or_no(asked: list[str], words: list[str]) -> str | None:
    """A stated yes or no, or else the question restated, with or without a negation."""
    if words[0] in ("yes", "yeah", "yep", "no", "nope"):
        hedged = words[1:3] in (["and", "no"], ["or", "no"], ["and", "yes"], ["or", "yes"])
        return None if hedged else "yes" if words[0].startswith("y") else "no"
    if words[-1] in ("yes", "no"):
        return words[-1]
    topic = {word.removesuffix("s") for word in asked[1:] if word not in _FILLERS | {"any"}}
    restated = topic <= {word.removesuffix("s") for word in words}
    if (restated or set(words) <= _FILLERS | {"not", "isn't", "aren't"}) and not _negated(asked):
        return "no" if _negated(words) else "yes"
    return None


def _count(words: list[str]) -> str | None:
    """The first number; "2 or 3" is no answer."""
    found = [at for at, word in enumerate(words) if word in _NUMBERS or word[0].isdigit()]
    found = [at for at in found if words[at - 1 : at + 1] != ["no", "one"]]
    if not found:
        if _negated(words):
            return "0"
        return "1" if "single" in words or words[:3] == ["there", "is", "a"] else None
    word, following = words[found[0]], words[found[0] + 1 : found[0] + 2]
    if following in (["or"], ["to"], ["hundred"], ["thousand"]):
        return None
    if word not in _NUMBERS:
        return word
    unit = _NUMBERS.get(following[0], 0) if following and _NUMBERS[word] >= 20 else 0
    return str(_NUMBERS[word] + unit)


def _colour(words: list[str]) -> str | None:
    """The first run of colours."""
    run: list[str] = []
    for word in words:
        if word in _COLOURS:
            run.append(word)
        elif run and word != "and":
            break
    if not run or _negated(words[: words.index(run[0])]) or "or" in words:
        return None
    return f"{', '.join(run[:-1])} and {run[-1]}" if len(run) > 1 else run[0]


def _option(asked: list[str], words: list[str]) -> str | None:
    """The one side of an either/or question that the reply names."""
    at = asked.index("or")
    sides = [
        [w for w in side if w not in _FILLERS | _PREPOSITIONS]
        for side in (asked[:at], asked[at + 1 :])
    ]
    named = [word for word in (*sides[0][-1:], *sides[1][:1]) if word in words]
    return named[0] if len(named) == 1 and not _negated(words) else None


def _phrase(asked: list[str], words: list[str]) -> str | None:
    """What is left once the restated question and the filler words are trimmed from both ends."""
    stems = {word.removesuffix("s") for word in asked}
    new = [
        at
        for at, word in enumerate(words)
        if word not in _FILLERS | _PREPOSITIONS and word.removesuffix("s") not in stems
    ]
    if not new or _negated(words):
        return None
    phrase = words[new[0] : new[-1] + 1]
    ends = (at for at, word in enumerate(phrase) if word in _PREPOSITIONS | _VERBS | {"that"})
    phrase = phrase[: next(ends, None)]
    return " ".join(phrase) if len(phrase) <= _LONGEST_PHRASE else None


def extract_answer(question: str, reply: str) -> Extracted:
    """The yes or no, number, colour or short phrase in a reply: "Yes, there is a dog." is "yes".

    A reply that is already short stays as it is. A longer refusal becomes "unanswerable", which
    scores only where people said so too. An unparsed reply is returned whole.
    """
    text = _REASONING.sub("", reply)[:_LONGEST_REPLY].lower().replace("’", "'").replace("*", "")
    text = _SCENERY.sub("", _STATED.split(text)[-1]).strip(" \n\t,")
    sentence = _SENTENCE_END.split(text, maxsplit=1)[0]
    asked, words = _WORD.findall(_SCENERY.sub("", question.lower())), _WORD.findall(sentence)
    if not words:
        return Extracted(reply, "unparsed")
    if re.match(r"(?:yes|no)\s*(?:[,.!;:]|$)(?!\s*(?:yes|no)\b)", text):
        return Extracted(words[0], "answered")
    short = len(_WORD.findall(text)) <= _SHORT and not _VERBS.intersection(words)
    if _REFUSAL.search(sentence):
        return Extracted(text if short else "unanswerable", "refused")
    expected = answer_type(question)
    clause = _WORD.findall(_CLAUSE_END.split(sentence, maxsplit=1)[0]) or words
    if expected == "yes/no":
        answer = _yes_or_no(asked, clause) or _yes_or_no(asked, words)
    elif expected == "number":
        answer = _count(_without_echo(asked, words))
    elif short:
        answer = None
    elif _ASKS_COLOUR.search(" ".join(asked)):
        answer = _colour(_without_echo(asked, words))
    else:
        answer = (_option(asked, clause) if "or" in asked else None) or _phrase(asked, clause)
    if answer is None and not short:
        return Extracted(reply, "unparsed")
    return Extracted(answer or text, "answered")

"""The short answer in a model's sentence. It reads the question and the reply, never the label.

This module finds the sentence that answers; the others hold the rules for each kind of question.
Where a sentence could be read two ways, a rule returns None, and the reply counts as unparsed.
"""

import re
from typing import Literal, NamedTuple

from vqadata.scoring.generative.counts import count
from vqadata.scoring.generative.phrases import colour, phrase
from vqadata.scoring.generative.words import VERBS, split_words
from vqadata.scoring.generative.yes_no import yes_or_no
from vqadata.taxonomy import answer_type

_LONGEST_REPLY = 2000  # characters read, after any reasoning
_SHORT = 3  # words

_STATED = re.compile(r"""\b(?:answer(?: is:?|"?:)|assistant:)|<answer>|\\boxed\{""")
_MARKUP = re.compile(r"<[/|]?\w+\|?>|[*{}]")
_SCENERY = re.compile(
    r"\b(?:based on|according to|looking at|in|of|from) (?:the|this) (?:image|picture|photo)\b,?"
    r"|\b(?:the|this) (?:image|picture|photo) (?:shows|depicts)\b"
    r"|^\s*(?:sure|well|okay|unfortunately)[,!.]"
)
_LIST_ITEM = re.compile(r"^ *(?:\d+[.)]|-) +\S.*", re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\bst\.)(?<!\bmr\.)(?<!\bdr\.)\s|\n")
_PREAMBLE = re.compile(r"\s*(?:let me|let's|to (?:determine|answer|find out)|i(?:'ll| will) \w+)\b")
_REFUSAL = re.compile(
    r"\b(?:i|we)(?: am|'m)? (?:can't|cannot|can not|couldn't|won't|unable|not able|not sure)"
    r"(?! see (?:any |an? |the (?!image|picture|photo)))|\bi (?:don't|do not) (?:know|have)"
    r"|\bi(?:'m| am) sorry|^sorry,|\bas an ai\b|\bno idea\b|\btoo (?:blurry|dark|small) to\b"
    r"|\b(?:cannot|can't|can not|(?:unable|impossible|not possible|hard|difficult|no way) to) "
    r"(?:be )?(?:tell|say|determine|answer|know|identif|count)"
    r"|\b(?:not enough|insufficient) information"
    r"|(?:^|\bis |\bit's )(?:unanswerable|unclear|unknown|not sure)\b"
    r"|(?:^|\bit is |\bit's |\bnumber is )not (?:clear|visible)\b"
)
_ASKS_COLOUR = re.compile(r"\b(?:what|which)\b(?: \w+){0,3} colou?rs?\b")


class Extracted(NamedTuple):
    answer: str
    status: Literal["answered", "refused", "unparsed"]


def _final_text(reply: str) -> str:
    """What follows any reasoning and "the answer is", in lower case and without markup."""
    text = reply.rpartition("</think>")[2].lower().replace("’", "'")
    if "<think>" in text:  # cut off before it answered
        return ""
    text = next(filter(split_words, reversed(_STATED.split(text))), "")[:_LONGEST_REPLY]
    return _SCENERY.sub("", _MARKUP.sub("", text)).strip(" \n\t,")


def _answering_sentence(text: str) -> str:
    """The first sentence that is not a preamble, a question or an item of a list."""
    sentences = _SENTENCE_END.split(_LIST_ITEM.sub("", text))
    said = (s for s in sentences if split_words(s) and not (s.endswith("?") or _PREAMBLE.match(s)))
    return next(said, text if len(split_words(text)) <= _SHORT else "")


def extract_answer(question: str, reply: str) -> Extracted:
    """The yes or no, number, colour or short phrase in a reply: "Yes, there is a dog." is "yes".

    A reply that is already short stays as it is. A longer refusal becomes "unanswerable", which
    scores only where people said so too. An unparsed reply is returned whole.
    """
    text, question = _final_text(reply), _SCENERY.sub("", question.lower())
    sentence = _answering_sentence(text)
    asked, words = split_words(question), split_words(sentence)
    if not words:
        return Extracted(reply, "unparsed")
    if re.match(r"(?:yes|no)\s*(?:[,.!;:]|$)(?!\s*(?:yes|no)\b)", sentence):
        return Extracted(words[0], "answered")
    short = len(split_words(text)) <= _SHORT and VERBS.isdisjoint(words)
    rule = {"yes/no": yes_or_no, "number": count}.get(answer_type(question), phrase)
    if rule is phrase and _ASKS_COLOUR.search(" ".join(asked)):
        rule = colour
    elif rule is phrase and words[0] == "yes" and not short:  # "Are there cars or buses?"
        rule = yes_or_no

    # "It is not clear" answers "Is the sky clear?", and declines any other question.
    refusal = _REFUSAL.search(sentence)
    if refusal and refusal[0].split()[-1] not in {"clear", "visible"}.intersection(asked):
        anyway = sentence.partition(" but ")[2]  # "It is hard to tell, but I count five."
        usable = rule is not phrase and split_words(anyway) and not _REFUSAL.search(anyway)
        if usable and (answer := rule(asked, anyway)):
            return Extracted(answer, "answered")
        return Extracted(text if short else "unanswerable", "refused")
    # "Light blue" is an answer as it stands, and "a red car" is not.
    as_it_stands = short and (rule is phrase or (rule is colour and words[-1] not in asked))
    answer = None if as_it_stands else rule(asked, sentence)
    if answer is None and not short:
        return Extracted(reply, "unparsed")
    return Extracted(answer or text, "answered")

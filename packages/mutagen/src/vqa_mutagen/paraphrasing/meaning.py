"""A question reduced to what a paraphrase must keep: its kind, and its terms in order.

Constructions that mean the same are first rewritten to one of them. What then differs between two
questions is taken for a difference in meaning, so an unknown synonym is refused and never trusted.
"""

import re
from typing import NamedTuple

from vqa_mutagen.paraphrasing.patterns import ATTRIBUTES
from vqa_mutagen.paraphrasing.rules import merge_clauses
from vqa_mutagen.paraphrasing.synonyms import CANONICAL
from vqa_mutagen.paraphrasing.wording import plain
from vqa_mutagen.questions import lexicon
from vqa_mutagen.questions.tokens import Tag, Tokens, is_plural, plural

_ATTRIBUTE = f"({'|'.join(sorted(ATTRIBUTES))}|name|location)"
_PICTURE = f"(?:the|this) (?:{'|'.join(sorted(lexicon.PICTURE_WORDS))})"
_BE = "(?:is|are)"

# A word that the text must hold, which spares most of the searches; a pattern; its replacement.
_EQUIVALENTS = [
    (cue, re.compile(rf"(?<!\S)(?:{pattern})(?!\S)"), replacement)
    for cue, pattern, replacement in (
        # Relative pronouns, and constructions that add no term
        ("wh", rf"(?<=. )(?:which|who) ({_BE}|has|have)", r"that \1"),
        ("which", "which", "what"),
        ("it that", r"^(what|who) is it that", r"\1 is"),
        (" to", r"(?:appears?|seems?) to", ""),
        ("got", r"^(?:has|have) (.+?) got(?! .*(?:time|day|party|picnic)$)", r"does \1 have"),
        ("either", r"either(?= .+ or )", ""),
        ("made", r"made (?:from|out of)", "made of"),
        ("to the", r"to the (left|right) of", r"\1 of"),  # but not "on the left of the road"
        # Where "this" and "do" are terms: "Is this a cat?", "What does he do?"
        (" a", r"^(?:is|does) (?:this|that)(?: be)?(?= an? )", "is it"),
        (" do", r"(?<=. )do(?= (?:with|for|to|in|on|at) |$)", "doing"),
        # Comparisons
        ("than", r"^are there more (.+) than (.+)$", r"do \1 outnumber \2"),
        ("than", r"^are there (?:fewer|less) (.+) than (.+)$", r"do \2 outnumber \1"),
        (
            "than",
            r"^is the number of (.+) (?:greater|higher|larger) than the number of (.+)$",
            r"do \1 outnumber \2",
        ),
        (
            "than",
            r"^is the number of (.+) (?:less|lower|smaller) than the number of (.+)$",
            r"do \2 outnumber \1",
        ),
        (
            "number",
            rf"^{_BE} there (?:an |the )?(?:equal|same) numbers? of (.+) and (.+)$",
            r"do \1 equal \2",
        ),
        ("exactly", r"^are there exactly as many (.+) as (.+)$", r"do \1 equal \2"),
        (
            "number",
            r"^is the number of (.+) (?:the same as|equal to) the number of (.+)$",
            r"do \1 equal \2",
        ),
        ("same", rf"(?:have|has|shares?|made of|of) the same {_ATTRIBUTE}", r"the same \1"),
        ("same", rf"^(?:do|are) (.+) and (.+) the same {_ATTRIBUTE}$", r"is \1 the same \3 as \2"),
        (
            "same",
            rf"^is the {_ATTRIBUTE} of (.+) the same as (?:that of |the \1 of )?(.+)$",
            r"is \2 the same \1 as \3",
        ),
        ("match", rf"^does (.+) match (.+) in {_ATTRIBUTE}$", r"is \1 the same \3 as \2"),
        # Ways to ask
        ("count", r"^count|^what is the (?:total )?count of", "how many"),
        # but not "What number of bus is this?"
        ("number", r"what number of(?! \w+ is )|^what is the (?:total )?number of", "how many"),
        ("many of", "how many of", "how many"),
        ("reason", r"^for what reason", "why"),
        ("how", r"^how come", "why"),
        ("how", r"how old", "what age"),
        ("how", r"how (?:big|large)(?= (?:is|are) |$)", "what size"),
        ("where", r"^where", "what location"),
        ("called", rf"^what {_BE} (.+) called$", r"what name is \1"),
        ("made", rf"^what(?: material)? {_BE} (.+) made of$", r"what material is \1"),
        ("made", r"made of what(?: material)?$", "what material"),
        ("what", rf"^what {_BE} the {_ATTRIBUTE} of", r"what \1 is"),
        ("'", rf"^what {_BE} (.+) 's? {_ATTRIBUTE}$", r"what \2 is \1"),
        ("'", rf"^(.+) 's? {_ATTRIBUTE} {_BE} what$", r"what \2 is \1"),
        ("that", rf"^what {_BE} the (?!{_ATTRIBUTE} of)(.+?) that {_BE}", r"what \2 is"),
        ("have", rf"^what {_ATTRIBUTE} (?:do|does) (.+) have$", r"what \1 is \2"),
        ("ha", rf"(?:has|have) what {_ATTRIBUTE}$", r"what \1"),
        # Being in view
        ("th", rf"(?:does )?{_PICTURE} (?:show|contain)s?", "is there"),
        ("see", r"(?:can|do) you see|can be seen", "is there"),
        ("seen", r"^can (.+) be seen", r"is there \1"),
        ("", r"visible|shown|pictured|depicted", "there"),
        ("located", "located", ""),
        ("in th", rf"in {_PICTURE}(?= (?:{_BE}|there|that|\w+ing|,) |$)", ""),
    )
]
_PHRASES = sorted((phrase for phrase in CANONICAL if " " in phrase), key=len, reverse=True)
_SYNONYM = re.compile(rf"(?<!\S)(?:{'|'.join(_PHRASES)})(?!\S)")
_FORMS = {
    **{word: str(number) for number, word in enumerate(lexicon.NUMBER_WORDS)},
    **{plural(verb): verb for verb in lexicon.PLAIN_VERBS | {"show", "read", "use"}},
    "has": "have",
}
_MOODS = {word: word for word in lexicon.MODALS} | dict.fromkeys(("was", "were", "did"), "past")
_SILENT = lexicon.words(
    "a an the any some this that these those be is are am do does there , ; : ? ."
)
_OPENERS = lexicon.WH_WORDS | lexicon.AUXILIARIES
_PHRASE_ENDS = lexicon.PREPOSITIONS - {"of"} | {","}


class Meaning(NamedTuple):
    """`kind` is "yes/no", "existence", "statement", or a question word. `moods` are unordered."""

    kind: str
    moods: frozenset[str]
    terms: list[str]


def _fronted(words: list[str]) -> list[str]:
    """Turns "the car has how many doors" into "how many doors the car has"."""
    start = next((i for i, word in enumerate(words) if word in ("what", "how")), 0)
    if words[0] in _OPENERS and words[:start] != ["is", "there"]:
        return words
    stop = next((i for i in range(start, len(words)) if words[i] in _PHRASE_ENDS), len(words))
    return [*words[start:stop], "is", *words[:start], *words[stop:]] if start else words


def _kind(words: list[str]) -> str:
    first, second = [*words, ""][:2]
    if first == "what":  # "What is the man holding?" is not "What man is holding?"
        return "what" if second in lexicon.AUXILIARIES else "which"
    if first in lexicon.WH_WORDS:
        return first
    if first in lexicon.AUXILIARIES:
        return "existence" if "there" in words or second in lexicon.INDEFINITE else "yes/no"
    return "statement"


def read_meaning(tokens: Tokens, literal: bool) -> Meaning:
    """The meaning of a question. If it is `literal`, synonyms count as different words."""
    text = merge_clauses(plain(tokens))
    for cue, pattern, replacement in _EQUIVALENTS:
        if cue in text:
            text, count = pattern.subn(replacement, text)
            if count:
                text = " ".join(text.split())
    if not literal:
        text = _SYNONYM.sub(lambda match: CANONICAL[match[0]], text)
    words = _fronted(text.split() or [""])
    kind = _kind(words)
    terms = [_FORMS.get(word, word) for word in words if word not in _SILENT and word not in _MOODS]
    if not literal:
        terms = [CANONICAL.get(term, term) for term in terms]
    if kind == "existence":  # "Is there a cat?" is "Are there any cats?"
        sought = next((i for i, term in enumerate(terms) if Tokens(term).tags[0] is Tag.NOUN), None)
        if sought is not None and not is_plural(terms[sought]):
            terms[sought] = plural(terms[sought])
    return Meaning(kind, frozenset(_MOODS[word] for word in words if word in _MOODS), terms)

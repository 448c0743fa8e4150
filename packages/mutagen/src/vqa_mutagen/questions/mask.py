"""Masking (Gokhale et al., 2020, section 3.2): "What color is the [MASK]?" is answered "color"."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from vqa_mutagen.protocol import Case, Edit, Skip
from vqa_mutagen.questions import lexicon
from vqa_mutagen.questions.phrases import opening
from vqa_mutagen.questions.question import Question
from vqa_mutagen.questions.tokens import Tag, Tokens, is_plural
from vqadata import most_common_answer

MASK = "[MASK]"
_FRUIT = re.compile(
    r"(apple|banana|orange|grape|pear|peach|lemon|lime|kiwi|mango|pineapple|\w*melon|plum"
    r"|grapefruit|tangerine|\w+berry|\w+berrie|cherry|cherrie)(e?s)?"
)
_LABELS = {
    "number": re.compile(r"\b(how many|what number|what is the number)\b"),
    "color": re.compile(
        r"\b(what|which)( (is|are|was|were|'s)( the)?)?"
        r"( (?!(same|is|are|has|have|in|with|shares?|match(es)?)\b)\w+){0,3}"
        r" colou?rs?\b(?! (scheme|pattern))"
    ),
    "location": re.compile(
        r"^where\b|^(in )?(what|which) ((kind|type) of )?(room|place|city|country|location)"
        r" (is|was|are|of|does)\b"
    ),
}
# Nouns that say what sort of answer is wanted, and not what the question is about.
_FRAME = lexicon.PICTURE_WORDS | lexicon.words("""color colors colour kind kinds type types sort
    number numbers name shape size material total brand""")
_TELLING = (Tag.GERUND, Tag.ADJECTIVE, Tag.PARTICIPLE)
_NEEDS_A_VERB = lexicon.DO | lexicon.MODALS | {"to"}
_AMOUNTS = lexicon.words(
    "lot lots piece pieces part side group bunch pair couple herd flock amount"
)


@dataclass(frozen=True)
class Mask:
    """Hides the critical word, for a broad label, and a needless one, for the same answer."""

    kind = "mask"

    def __call__(self, case: Case) -> Iterator[Edit | Skip]:
        tokens = case.question.tokens
        if MASK in tokens.text:
            raise Skip("the question is already masked")
        if span := _critical(case.question):
            masked, details = tokens.replace(*span, MASK), {"old": tokens.typed(*span)}
            yield Edit("category", _label(case), masked, details=details)
        else:
            yield Skip("no word is clearly the critical one")
        if (i := _needless(case)) is not None:
            masked, details = tokens.replace(i, i + 1, MASK), {"old": tokens.typed(i, i + 1)}
            yield Edit("keeps", question=masked, details=details)


def _label(case: Case) -> str:
    if case.sample.answer_type == "yes/no":
        return "can't say"
    text = case.question.tokens.phrase(0)
    for label, pattern in _LABELS.items():
        if pattern.search(text):
            return label
    answer = case.answer or most_common_answer(case.sample.answers)
    if answer in lexicon.COLORS and re.search(r"\bcolou?rs?\b", text) and "fruit" not in text:
        return "color"
    doubtful = answer == "orange" and "fruit" not in text
    flavour = any(word in text for word in ("flavor", "brand", "kind of", "type of", "logo"))
    is_fruit = _FRUIT.fullmatch(answer) and not doubtful and (not flavour or "fruit" in text)
    if answer == "apple" and not re.search("fruit|eat|food", text):
        is_fruit = False
    return "fruit" if is_fruit else "can't say"


def _is_noun(tokens: Tokens, i: int) -> bool:
    word = tokens.words[i]
    if tokens.tags[i] is not Tag.NOUN or word in _FRAME:
        return False
    if word in _AMOUNTS and tokens.words[i + 1] == "of":
        return False
    if tokens.words[i - 1] in lexicon.SUBJECT_PRONOUNS and tokens.words[i - 2] in _NEEDS_A_VERB:
        return False  # "Can you count them?"
    if word in lexicon.PLAIN_VERBS and tokens.words[i - 1] in lexicon.DEMONSTRATIVES:
        return False
    verbal = word in lexicon.VERBS or word.removesuffix("s") in lexicon.VERBS
    if not verbal or tokens.tags[i - 1] in (Tag.DETERMINER, Tag.POSSESSIVE, Tag.QUANTIFIER):
        return True
    # "the bathroom sink", but "Where does the boat sink?" and "How many people swim?"
    closes = i == tokens.count - 1 and tokens.tags[i - 1] is Tag.NOUN
    return closes and not is_plural(tokens.words[i - 1]) and _NEEDS_A_VERB.isdisjoint(tokens.words)


def _lacks_its_verb(tokens: Tokens, start: int) -> bool:
    """As in "Does the train bother them?", where an unknown verb passes for a noun."""
    before, after = tokens.words[:start], tokens.words[start:]
    awaited = not (lexicon.DO | lexicon.MODALS).isdisjoint(before[-3:])
    return awaited and lexicon.VERBS.isdisjoint(before[-2:] + after)


def _critical(question: Question) -> tuple[int, int] | None:
    """The words that the question is about: its first noun, or else its last telling word."""
    tokens = question.tokens
    predicate = question.clause.predicate if question.clause else None
    spans: list[tuple[int, int]] = []
    for i in range(opening(tokens), tokens.count):
        mention = next((m for m in question.mentions if m.stop == i + 1 and m.head), None)
        subject = tokens.words[i] in lexicon.PLAIN_SUBJECTS and tokens.words[i - 1] != "a"
        whole = subject or i + 1 == predicate
        ends = tokens.tags[i + 1] is not Tag.POSSESSIVE and (whole or not _is_noun(tokens, i + 1))
        if mention or (ends and _is_noun(tokens, i)):
            start = mention.start if mention else i
            while start != predicate and _is_noun(tokens, start - 1):
                start -= 1
            start = next((m.start for m in question.mentions if m.start < start < m.stop), start)
            if not mention and i > start and _lacks_its_verb(tokens, start):
                return None
            # In "What sport is the boy playing?", the first noun only says what is wanted.
            if tokens.words[start - 1] not in ("what", "which") and not spans:
                return start, i + 1
            spans.append((start, i + 1))
            if len(spans) == 2:
                break
    if spans:
        return spans[-1]
    for i in reversed(range(tokens.count)):
        if tokens.tags[i] in _TELLING and tokens.words[i] not in ("taken", "shown", "pictured"):
            joined = tokens.words[i - 1] == "and" and tokens.tags[i - 2] is tokens.tags[i]
            return i - 2 if joined else i, i + 1  # "black and [MASK]" would hide nothing
    return None


def _needless(case: Case) -> int | None:
    """A word that no other could replace to give another answer."""
    tokens, known = case.question.tokens, case.scene.instances
    words, ask = tokens.words, case.question.ask
    if known and ask and ask.kind == "color" and ask.mention.relation == "same":
        found = known.of(ask.mention.categories)
        i = ask.mention.start - 1
        if len(found) == 1 and not found[0].crowd and tokens.tags[i] is Tag.ADJECTIVE:
            return i  # "the small cube", where there is one cube
    for i in range(1, tokens.count):
        if words[i] in ("the", "this") and words[i + 1] in lexicon.PICTURE_WORDS:
            return i + 1 if words[i + 2] == "taken" else i
        if words[i] == "the" and words[0] in lexicon.WH_WORDS and words[i - 1] in lexicon.BE:
            return i
    return None

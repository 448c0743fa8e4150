"""Objects to put in a critical object's place, chosen so that the annotations give the answer."""

import re
from collections.abc import Iterator

from vqa_mutagen.images.instances import ImageInstances
from vqa_mutagen.protocol import Case, Edit, Skip
from vqa_mutagen.questions import lexicon, thesaurus
from vqa_mutagen.questions.asks import sought
from vqa_mutagen.questions.objects import Mention
from vqa_mutagen.questions.phrases import Clause, noun_phrase_end
from vqa_mutagen.questions.tokens import Tag, Tokens, plural

_PLAINLY_VISIBLE = 0.02  # of the image's area
# With one of these, a question can be true of something that is not there.
_HYPOTHETICAL = (
    lexicon.CONJUNCTIONS
    | lexicon.QUANTIFIERS
    | lexicon.words("""like for to about same different equal only going waiting looking wanting
        trying of""")
) - {"and"}
# With one of these anywhere, it is truest of something that is not there.
_ABSENCE = lexicon.words("missing lacking needing avoiding absent gone away far zero 0")
_NEVER_CALLED_ABSENT = thesaurus.OFTEN_OVERLOOKED | thesaurus.UNCOUNTABLE
_PLACE = re.compile("next to|(front|top|left|right) of")
_AT_MOST = re.compile(rf"\b(under|below) (\d+|{'|'.join(lexicon.NUMBER_WORDS)})\b")
_STATING_VERBS = lexicon.words("have see contain show include")


def _absent(case: Case, mention: Mention, known: ImageInstances) -> str | None:
    """A category like the mentioned one, of which the image surely holds none."""
    present = {instance.category for instance in known.objects}
    if not mention.head or not (named := mention.categories & present):
        return None
    vocabulary = known.vocabulary
    taken = present.union(*(m.categories for m in case.question.mentions if m is not mention))
    for similar in (vocabulary.alike(min(named)), vocabulary.siblings(min(named))):
        choices = [
            category
            for category in similar
            if category not in taken
            and present.isdisjoint(vocabulary.confusable(category))
            and vocabulary.noun(category).lower() not in _NEVER_CALLED_ABSENT
        ]
        if choices:
            return case.random.choice(choices)
    return None


def _phrase_start(tokens: Tokens, mention: Mention) -> tuple[int, int]:
    """Where the compound ("school bus") starts, and where its adjectives do."""
    compound = mention.start
    while tokens.tags[compound - 1] is Tag.NOUN and tokens.words[compound - 1] not in lexicon.VERBS:
        compound -= 1
    adjectives = compound
    while tokens.tags[adjectives - 1] is Tag.ADJECTIVE:
        adjectives -= 1
    return compound, adjectives


def _swapped(case: Case, start: int, stop: int, new: str, answer: str) -> Edit:
    tokens = case.question.tokens
    details = {"rule": "adversarial", "old": tokens.typed(start, stop), "new": new}
    return Edit("changes", answer, tokens.replace(start, stop, new), details=details)


def _renamed(case: Case, mention: Mention, category: str, many: bool, answer: str) -> Edit:
    noun = case.question.vocabulary.noun(category)
    start, _ = _phrase_start(case.question.tokens, mention)
    return _swapped(case, start, mention.stop, plural(noun) if many else noun, answer)


def count_of_absent(case: Case) -> Edit:
    """Turns "How many giraffes" into "How many zebras", of which there are none."""
    ask, known = case.question.required_ask(), case.annotations()
    answer = case.certain_answer()
    if not answer.isdecimal() or answer == "0":
        raise Skip("the count is not a positive number")
    if (category := _absent(case, ask.mention, known)) is None:
        raise Skip("no similar object is surely absent")
    return _renamed(case, ask.mention, category, True, "0")


def yes_of_present(case: Case) -> Iterator[Edit]:
    """Turns "Is there a dog?" (no) into "Is there a cat?", if one is in plain view."""
    tokens, known = case.question.tokens, case.scene.instances
    if not known or not (span := sought(tokens)):
        return
    vocabulary, critical = known.vocabulary, case.question.critical
    least = _PLAINLY_VISIBLE * known.width * known.height
    seen = {each.category for each in known.objects if each.area >= least and not each.crowd}
    choices = sorted(c for c in seen - critical if vocabulary.noun(c) not in thesaurus.UNCOUNTABLE)
    similar = [name for name in choices if critical.intersection(vocabulary.alike(name))]
    single = tokens.words[span[0] - 1] in ("a", "an")
    if choices and (single or "is" not in tokens.words[: span[0]]):
        noun = vocabulary.noun(case.random.choice(similar or choices))
        yield _swapped(case, *span, noun if single else plural(noun), "yes")


def _is_required(tokens: Tokens, mention: Mention, clause: Clause, acting: bool) -> bool:
    """Whether the question is false, and not just idle, when the mentioned thing is absent."""
    words, in_subject = tokens.words, mention.start < clause.predicate
    if in_subject and mention.start >= noun_phrase_end(tokens, clause.verb + 1, words[clause.verb]):
        return False  # in "Is the girl with the cat smiling?", the cat only says which girl
    before = _PLACE.sub("", tokens.phrase(0, mention.start)).split()
    if not _HYPOTHETICAL.isdisjoint(before) or "than" in words or "other" in words:
        return False
    start = _phrase_start(tokens, mention)[1]
    if mention.relation != "same" and start < mention.start:
        return False  # "a professional athlete" must not become "a professional cat"
    # "Is the zebra calm?" has no answer without a zebra; "Is the zebra eating?" is false.
    if words[start - 1] in lexicon.DEFINITE | lexicon.DEMONSTRATIVES:
        unnumbered = words[mention.stop - 1] in ("sheep", "aircraft")
        return acting and not unnumbered
    return (words[start - 1] in ("a", "an") or mention.plural) and (acting or not in_subject)


def no_of_absent(case: Case, clause: Clause) -> Iterator[Edit]:
    """Turns "Is the lady holding the baby?" (yes) into "Is the cat holding the baby?"."""
    known, tokens = case.scene.instances, case.question.tokens
    words, subject = tokens.words, clause.verb + 1
    stated = words[clause.verb] in lexicon.BE or words[clause.predicate] in _STATING_VERBS
    if not known or not stated or words[clause.verb] in lexicon.MODALS - {"can"}:
        return
    if not _ABSENCE.isdisjoint(words) or _AT_MOST.search(tokens.phrase(0)):
        return
    acting = tokens.tags[clause.predicate] is Tag.GERUND and words[clause.predicate] != "going"
    for mention in reversed(case.question.mentions):
        required = _is_required(tokens, mention, clause, acting)
        if required and (category := _absent(case, mention, known)):
            single = words[_phrase_start(tokens, mention)[1] - 1] in ("a", "an")
            yield _renamed(case, mention, category, mention.plural and not single, "no")
            return
    if acting and words[subject] in ("he", "she"):
        people = known.vocabulary.touched(words[subject])
        pronoun = Mention(subject, subject + 1, people, "narrower", plural=False, head=True)
        if category := _absent(case, pronoun, known):
            noun = known.vocabulary.noun(category)
            yield _swapped(case, subject, subject + 1, f"the {noun}", "no")

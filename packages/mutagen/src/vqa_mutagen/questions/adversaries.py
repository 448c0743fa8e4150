"""Objects to put in a critical object's place, chosen so that the annotations give the answer."""

from collections.abc import Iterator

from vqa_mutagen.images.instances import ImageInstances
from vqa_mutagen.protocol import Case, Edit, Skip
from vqa_mutagen.questions import lexicon, thesaurus
from vqa_mutagen.questions.objects import Mention
from vqa_mutagen.questions.phrases import Clause
from vqa_mutagen.questions.tokens import Tag, Tokens, plural

_PLAINLY_VISIBLE = 0.02  # of the image's area
# With one of these, a question can be true of something that is not there.
_HYPOTHETICAL = (
    lexicon.CONJUNCTIONS
    | lexicon.QUANTIFIERS
    | lexicon.words("""like for to about same different equal only going waiting looking wanting
        trying of""")
) - {"and"}
_NEVER_CALLED_ABSENT = thesaurus.OFTEN_OVERLOOKED | thesaurus.UNCOUNTABLE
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


def _swapped(case: Case, mention: Mention, category: str, many: bool, answer: str) -> Edit:
    tokens = case.question.tokens
    noun = case.question.vocabulary.noun(category)
    new = plural(noun) if many else noun
    start, _ = _phrase_start(tokens, mention)
    details = {"rule": "adversarial", "old": tokens.typed(start, mention.stop), "new": new}
    return Edit("changes", answer, tokens.replace(start, mention.stop, new), details=details)


def count_of_absent(case: Case) -> Edit:
    """ "How many giraffes" becomes "How many zebras", of which there are none."""
    ask, known = case.question.required_ask(), case.annotations()
    answer = case.certain_answer()
    if not answer.isdecimal() or answer == "0":
        raise Skip("the count is not a positive number")
    if (category := _absent(case, ask.mention, known)) is None:
        raise Skip("no similar object is surely absent")
    return _swapped(case, ask.mention, category, True, "0")


def yes_of_present(case: Case) -> Iterator[Edit]:
    """ "Is there a dog?" (no) becomes "Is there a cat?", if one is in plain view."""
    ask, known = case.question.ask, case.scene.instances
    if not (ask and known and ask.kind == "exist" and ask.plain):
        return
    tokens, vocabulary = case.question.tokens, known.vocabulary
    article = tokens.words[ask.mention.start - 1] in ("a", "an")
    least = _PLAINLY_VISIBLE * known.width * known.height
    seen = {each.category for each in known.objects if each.area >= least and not each.crowd}
    seen -= ask.mention.categories
    choices = sorted(name for name in seen if vocabulary.noun(name) not in thesaurus.UNCOUNTABLE)
    similar = [name for name in choices if name in vocabulary.alike(min(ask.mention.categories))]
    if choices and (article or ask.mention.plural):
        yield _swapped(
            case, ask.mention, case.random.choice(similar or choices), not article, "yes"
        )


def no_of_absent(case: Case, clause: Clause) -> Iterator[Edit]:
    """ "Is the lady holding the baby?" (yes) becomes "Is the cat holding the baby?"."""
    known, tokens = case.scene.instances, case.question.tokens
    words = tokens.words
    stated = words[clause.verb] in lexicon.BE or words[clause.predicate] in _STATING_VERBS
    if not known or not stated or words[clause.verb] in lexicon.MODALS - {"can"}:
        return
    acting = tokens.tags[clause.predicate] is Tag.GERUND and words[clause.predicate] != "going"
    acting |= words[clause.predicate] == "have"
    for mention in reversed(case.question.mentions):
        before = tokens.phrase(0, mention.start)
        for relation in ("next to", "front of", "top of", "left of", "right of"):
            before = before.replace(relation, "")
        if not _HYPOTHETICAL.isdisjoint(before.split()) or "than" in words:
            continue
        start = _phrase_start(tokens, mention)[1]
        if mention.relation != "same" and start < mention.start:
            continue  # "a professional athlete" must not become "a professional cat"
        determiner = words[start - 1]
        # "Is the zebra calm?" has no answer without a zebra; "Is the zebra eating?" is false.
        if determiner in lexicon.DEFINITE | lexicon.DEMONSTRATIVES:
            if not acting:
                continue
        elif not (determiner in ("a", "an") or mention.plural) or (
            mention.start < clause.predicate and not acting
        ):
            continue
        many = mention.plural and determiner not in ("a", "an", "this", "that")
        if (
            many
            and words[mention.stop - 1] in ("sheep", "aircraft")
            and words[clause.verb] != "are"
        ):
            continue
        if category := _absent(case, mention, known):
            yield _swapped(case, mention, category, many, "no")
            return

"""Where a noun phrase ends, and where the predicate of a yes/no question begins."""

from dataclasses import dataclass

from vqa_mutagen.protocol import Skip
from vqa_mutagen.questions import lexicon
from vqa_mutagen.questions.tokens import Tag, Tokens, is_plural

_SPECIFIERS = (Tag.DETERMINER, Tag.QUANTIFIER, Tag.NUMBER)
_PREDICATES = (Tag.GERUND, Tag.PARTICIPLE, Tag.ADJECTIVE, Tag.ADVERB, *_SPECIFIERS)
_PLACES = lexicon.PICTURE_WORDS | lexicon.words(
    "left right middle center front back background foreground distance top bottom corner side"
)
_HOLDERS = _PLACES | lexicon.words("glass cup mug bowl plate pot pan jar bottle vase table wall")
_SHOWN = lexicon.words("shown pictured depicted seen displayed here")
_SPORTS = lexicon.words("skiing boarding surfing skating sailing gliding climbing painted tasting")
_SPORT_OPENERS = lexicon.words("water snow skate kite wind ice para rock roller spray hand wine")
_SEEMING = lexicon.words("look seem taste smell feel")
_ALTERNATIVES = lexicon.words("or / vs versus")
_REQUESTS = lexicon.words("tell know please say check confirm let")
# These end a predicate that opens with a noun: "gluten free", "heart shaped".
_SUFFIXES = lexicon.words("""free friendly safe shaped colored themed powered operated covered
    filled flavored sized made related""")
_GROUPS = lexicon.words("adults children kids men women boys girls friends twins")
_UNSURE = "the end of the subject is uncertain"


@dataclass(frozen=True, slots=True)
class Clause:
    """A yes/no question: the auxiliary is word `verb`, and the subject runs up to `predicate`."""

    verb: int
    predicate: int


def opening(tokens: Tokens) -> int:
    """Where the question proper starts, after any "In this picture,"."""
    if tokens.tags[0] in (Tag.PREPOSITION, Tag.GERUND) and "," in tokens.words:
        return tokens.words.index(",") + 1
    return 0


def polar_verb(tokens: Tokens) -> int:
    """The auxiliary of a single, positive yes/no question. Raises `Skip` for any other."""
    words, verb = tokens.words, opening(tokens)
    if not _ALTERNATIVES.isdisjoint(words):
        raise Skip("an either/or question")
    if not lexicon.NEGATIONS.isdisjoint(words) or "non-" in tokens.text.lower():
        raise Skip("the question is already negated")
    if tokens.tags[verb] is not Tag.AUXILIARY:
        raise Skip("not worded as a yes/no question")
    for i in range(verb + 1, tokens.count):
        asks_again = tokens.tags[i + 1] is Tag.AUXILIARY or words[i + 1] in lexicon.WH_WORDS
        if words[i] == "?" or (asks_again and words[i] in ("and", "but", *",.;!")):
            raise Skip("two questions in one")
    # The answer to "Can you tell me if it is red?" is about the colour, and not the telling.
    if words[verb + 1] in ("you", "anyone", "someone") and words[verb + 2] in _REQUESTS:
        raise Skip("a request, with another question inside it")
    return verb


def _nouns_end(tokens: Tokens, start: int, verb: str) -> int:
    """The end of "small red fire truck", or `start` if there is no noun."""
    words, tags = tokens.words, tokens.tags
    i = start
    while True:
        verbal = tags[i] in (Tag.GERUND, Tag.PARTICIPLE)
        if tags[i] in (Tag.ADJECTIVE, Tag.NUMBER) and words[i] not in lexicon.PREDICATIVE:
            i += 2 if words[i + 1] == "and" and tags[i + 2] is Tag.ADJECTIVE else 1
        elif verbal and (i == start or words[i - 1] not in lexicon.NOUN_ADJECTIVES):
            i += 1
        else:
            break
    finite = verb not in lexicon.BE
    if tags[i] is not Tag.NOUN or (finite and i > start and words[i] in lexicon.PLAIN_VERBS):
        # "the top", "the writing", "the big orange": the last word that can be a noun is one.
        for j in range(start, i):
            if words[j] in lexicon.NOUN_ADJECTIVES or tags[j] is Tag.GERUND:
                return j + 1
        return start
    i += 1
    while tags[i] is Tag.NOUN or (words[i] == "top" and tags[i + 1] is not Tag.END):
        if finite and _is_main_verb(tokens, i):
            break
        # "Are the girls | twins?", but "Are the zebras stripes | black?"
        agrees = verb in ("are", "were") and is_plural(words[i - 1]) and words[i - 1] != "sports"
        if agrees and tags[i + 1] in (Tag.END, Tag.PREPOSITION):
            break
        if words[i] in _SPORT_OPENERS and words[i + 1] in _SPORTS:
            break
        i += 1
    return i


def _is_main_verb(tokens: Tokens, i: int) -> bool:
    """Whether a noun-like word is the verb: "match" is in "Do the socks match?" alone."""
    if tokens.words[i] in lexicon.PLAIN_VERBS:
        return True
    later = tokens.words[i + 1 : tokens.count]
    if "to" in later:
        later = later[: later.index("to")]
    return tokens.words[i] in lexicon.VERBS and lexicon.PLAIN_VERBS.isdisjoint(later)


def noun_phrase_end(tokens: Tokens, start: int, verb: str = "is") -> int:
    """The end of "the two men's hats" or "the top of the cake", or `start` if none begins there."""
    words, tags = tokens.words, tokens.tags
    i = start
    while (
        tags[i] in _SPECIFIERS and words[i] != "one" and (i == start or tags[i] is not tags[i - 1])
    ):
        i += 1
    end = (
        i + 1 if words[i] == "one" and tags[i + 1] is not Tag.NOUN else _nouns_end(tokens, i, verb)
    )
    if end == i:
        if i == start or tags[i - 1] is not Tag.NUMBER:
            return start
    elif tags[end] is Tag.POSSESSIVE:
        owned = noun_phrase_end(tokens, end + 1, verb)
        return owned if owned > end + 1 else start
    if words[end - 1] == "number" and tags[end] is Tag.NUMBER:
        end += 1
    if words[end] in ("of", "and"):
        joined = noun_phrase_end(tokens, end + 1, verb)
        return joined if joined > end + 1 else start
    return end


def _after_be(tokens: Tokens, subject: int, verb: str) -> int | None:
    """The predicate of "Is the man ...", or None if no word can be told from the subject."""
    words, tags = tokens.words, tokens.tags
    first = i = noun_phrase_end(tokens, subject, verb)
    if i == subject:
        return None
    placed = words[i + 3] in _PLACES and tags[i + 4] is not Tag.END
    if words[i] in _SHOWN and (placed or tags[i + 1] in _PREDICATES):
        first = i = i + 1
    # Phrases such as "on the left" belong to the subject if a predicate follows them.
    while tags[i] is Tag.PREPOSITION:
        inner = i + 1
        while tags[inner] is Tag.PREPOSITION:
            inner += 1
        if tags[inner] is Tag.END:
            return i
        if words[inner - 1] == "to" and tags[inner] is not Tag.DETERMINER:
            return first
        dressed = words[inner] in lexicon.COLORS and tags[inner + 1] in (Tag.GERUND, Tag.DETERMINER)
        end = inner + 1 if dressed else noun_phrase_end(tokens, inner, verb)  # "the girl in red"
        if end == inner:
            return first
        if tags[end] is Tag.END:
            if end - 2 > inner and words[end - 2] in _HOLDERS:  # "in the glass wine", "glass jar"
                raise Skip(_UNSURE)
            return first
        if tags[end] is not Tag.PREPOSITION:
            if words[inner] in ("a", "an") and tags[end] is Tag.GERUND and not words[end + 1]:
                raise Skip(_UNSURE)  # "at a business meeting", "in a suit smiling"
            closes = tags[end] is Tag.ADVERB and tags[end + 1] is Tag.END  # "on the bed now"
            return end if tags[end] in _PREDICATES and not closes else first
        if words[end - 1] in _PLACES and i == first:
            first = end
        i = end
    return i if tags[i] in (*_PREDICATES, Tag.NOUN, Tag.PRONOUN) else None


def _be_predicate(tokens: Tokens, verb: int) -> int:
    words, tags, subject = tokens.words, tokens.tags, verb + 1
    if words[subject] in lexicon.DEMONSTRATIVES and words[subject + 1] != "one":
        next_tag = tags[subject + 1]
        takes_object = next_tag is Tag.GERUND and tags[subject + 2] is Tag.DETERMINER
        if takes_object or next_tag in (Tag.DETERMINER, Tag.PREPOSITION, Tag.PRONOUN, Tag.ADVERB):
            return subject + 1
    predicate = _after_be(tokens, subject, words[verb])
    if words[subject] in lexicon.DEMONSTRATIVES:
        return _after_demonstrative(tokens, subject, predicate)
    if predicate is not None:
        return predicate
    # "Is the bench waterproof?": with nothing after the nouns, the last is the predicate.
    last = tokens.count - 1
    ends = noun_phrase_end(tokens, subject, words[verb]) > last
    if ends and tags[last - 1] is Tag.NOUN and tags[last - 2] is not Tag.NOUN:
        return last
    raise Skip(_UNSURE)


def _after_demonstrative(tokens: Tokens, subject: int, predicate: int | None) -> int:
    """Tells "Is this | good weather for flying?" from "Is this young man | on a boat?"."""
    words, tags, first = tokens.words, tokens.tags, subject + 1
    end = noun_phrase_end(tokens, subject)
    known = any(word in lexicon.COMMON_SUBJECTS for word in words[first:end])
    if predicate is None and tags[end] is Tag.OTHER:  # "Is this man who ...?"
        raise Skip(_UNSURE)
    if predicate is not None:
        if known or tags[predicate] not in (Tag.PREPOSITION, Tag.ADVERB, Tag.NOUN):
            return predicate
        if end == first + 1 and words[predicate] not in ("for", "to"):
            return predicate
    elif end in (subject, first + 1) or (end == tokens.count and not known):
        return first
    elif end == tokens.count == first + 2 and words[first] in lexicon.PLAIN_SUBJECTS:
        return first + 1
    elif end == tokens.count and words[end - 1] in lexicon.COMMON_SUBJECTS:
        return first
    raise Skip(_UNSURE)


def _main_verb(tokens: Tokens, verb: int) -> int:
    """The predicate after "do", "have" or a modal: the main verb, with its adverbs."""
    words, tags, subject = tokens.words, tokens.tags, verb + 1
    perfect = words[verb] in lexicon.HAVE
    for i in range(subject + 1, tokens.count):
        pronoun = i == subject + 1 and words[subject] in lexicon.DEMONSTRATIVES
        if tags[i] in (Tag.OTHER, Tag.AUXILIARY) and words[i] not in ("and", "have", "do", "had"):
            break
        if tags[i - 1] in (*_SPECIFIERS, Tag.POSSESSIVE, Tag.PREPOSITION) and not pronoun:
            continue
        if perfect:
            found = tags[i] is Tag.PARTICIPLE
        else:
            found = _is_main_verb(tokens, i) or words[i] == "like"
            if pronoun and words[i + 1] in lexicon.PLAIN_VERBS and words[i] not in _SEEMING:
                continue
        if found:
            while tags[i - 1] is Tag.ADVERB and words[i - 1] != "here":
                i -= 1
            return i
    raise Skip(_UNSURE)


def _has_second_predicate(tokens: Tokens, start: int) -> bool:
    """As in "Is the man holding the bat smiling?", where the first may describe the subject."""
    words, tags, last = tokens.words, tokens.tags, tokens.count - 1
    # "... made of wood | long and white", "... to the right of her | both clean and large"
    paired = words[last - 1] == "and" and tags[last] is tags[last - 2] is Tag.ADJECTIVE
    if paired and last - 3 > start and (tags[last - 3] is Tag.NOUN or words[last - 3] == "both"):
        return tags[start] in (Tag.GERUND, Tag.PARTICIPLE, Tag.PREPOSITION)
    return tags[start] in (Tag.GERUND, Tag.PARTICIPLE) and any(
        tags[i - 1] is Tag.NOUN
        and (
            (tags[i] is Tag.GERUND and tags[i + 1] is not Tag.NOUN)
            or (i == last and (tags[i] is Tag.ADJECTIVE or words[i] in _GROUPS))
        )
        for i in range(start + 2, tokens.count)
    )


def _splits_a_phrase(tokens: Tokens, i: int) -> bool:
    """As in "Is this meal gluten | free?" and "Is this cross country | skiing?"."""
    words, tags = tokens.words, tokens.tags
    if words[i] in _SUFFIXES and tags[i + 1] is Tag.END:
        return tags[i - 1] is tags[i - 2] is Tag.NOUN
    if words[i] == "to":  # "Is this water potable | to drink?"
        return tags[i + 1] is not Tag.DETERMINER
    dangling = tags[i - 1] is Tag.GERUND and tags[i] is Tag.PREPOSITION and not words[i + 1]
    return dangling or words[i - 2 : i] == ["cross", "country"]


def read_clause(tokens: Tokens, verb: int) -> Clause:
    """Splits subject from predicate. Raises `Skip` rather than guess."""
    words, subject = tokens.words, verb + 1
    if tokens.tags[subject] is Tag.PRONOUN:
        predicate = subject + 1
    elif words[verb] in lexicon.BE:
        predicate = _be_predicate(tokens, verb)
    else:
        predicate = _main_verb(tokens, verb)
    relative = words[predicate] == "that" or words[predicate] in lexicon.SUBJECT_PRONOUNS
    if predicate >= tokens.count or (relative and predicate > subject + 1):
        raise Skip(_UNSURE)
    if predicate > subject + 1 and (
        _has_second_predicate(tokens, predicate) or _splits_a_phrase(tokens, predicate)
    ):
        raise Skip(_UNSURE)
    return Clause(verb, predicate)

"""Words that can stand for one another in a question about a picture."""

from random import Random

from vqa_mutagen.questions import lexicon, thesaurus
from vqa_mutagen.questions.tokens import Tag, Tokens, is_plural, plural


def _table(text: str) -> dict[str, list[str]]:
    """Reads "a > b c; d = e": b or c may replace a, and d and e may replace each other."""
    table: dict[str, list[str]] = {}
    for entry in text.split(";"):
        old, _, new = entry.replace("=", " ").partition(">")
        for word in lexicon.words(old):
            table[word] = sorted(lexicon.words(new or old) - {word})
    return table


# Some go one way only: every cube is a block, but a city block is no cube.
_NOUNS = _table("""cube > block; sphere > ball; object = thing = item; couch = sofa;
    picture = photo = image = photograph; child = kid; woman = lady; guy gentleman > man;
    airplane = plane; motorcycle = motorbike; bicycle > bike; refrigerator = fridge;
    television = TV; cellphone cell_phone > mobile_phone; purse > handbag; store > shop;
    fire_hydrant > hydrant; automobile > car; beverage > drink; veggie > vegetable;
    pants > trousers; street > road; taxi > cab""")
_NOUNS |= {
    plural(noun.lower()): [plural(other) for other in others]
    for noun, others in _NOUNS.items()
    if noun != "pants"
}
_ADJECTIVES = _table("""big = large; tiny > small little; small > little; metallic > metal;
    biggest = largest; bigger = larger; closest = nearest; wooden > wood""")
_PHRASES = _table("""kind_of = type_of = sort_of; kinds_of = types_of = sorts_of;
    next_to = beside; underneath beneath > under; made_of > made_from made_out_of""")
_CHOSEN_AMONG = lexicon.words("""color colors shape size material kind kinds type types sort animal
    animals sport room brand fruit vegetable direction country city season company team letter
    language game vehicle appliance airline breed part pattern""")
_AMOUNTS = lexicon.words("amount bit number quantity enough")
_FINISHES = lexicon.COLORS | lexicon.words("color colour paint finish")
_QUOTES = frozenset("\"“”'‘")
_ABOUT_WORDS = lexicon.words("word words spell spelled called name letter letters term")


def _classes() -> dict[str, str]:
    """Each word and phrase, with the one that stands for all its synonyms."""
    groups = [{*group} for group in thesaurus.SYNONYMS]
    groups += [{plural(word) for word in group} for group in groups]
    for table in (_NOUNS, _ADJECTIVES, _PHRASES):
        groups += [{word.lower() for word in (old, *new)} for old, new in table.items()]
    members: dict[str, set[str]] = {}
    for group in groups:
        merged = group.union(*(members.get(word, ()) for word in group))
        members |= dict.fromkeys(merged, merged)
    return {word: min(group, key=lambda w: (len(w), w)) for word, group in members.items()}


CANONICAL = _classes()
_OPENERS = {phrase.split()[0].lower() for phrase in (*_NOUNS, *_ADJECTIVES, *_PHRASES)}


def is_literal(tokens: Tokens) -> bool:
    """Whether the very words matter, as the answer's do in "Is it a couch or a bed?"."""
    words = tokens.words
    offers = "or" in words and not {"many", "number", "count"} & set(words)
    return offers or not _QUOTES.isdisjoint(words) or not _ABOUT_WORDS.isdisjoint(words)


def _is_head(tokens: Tokens, start: int, stop: int) -> bool:
    """Whether the words are a noun of their own: no verb, and no part of a compound."""
    previous = tokens.words[start - 1]
    if tokens.words[start].removesuffix("s") in lexicon.PICTURE_WORDS:
        # "The picture on the wall" may be a painting.
        whole = previous in ("the", "this") and tokens.words[start - 2] in ("in", "does", "")
        return whole and tokens.tags[stop] is not Tag.PREPOSITION
    if tokens.words[stop] == "of" and tokens.words[start].removesuffix("s") in ("object", "item"):
        return False  # "the object of the game", "an item of clothing"
    if tokens.tags[stop] is Tag.POSSESSIVE and is_plural(tokens.words[stop - 1]):
        return False  # "women's", but "ladies'"
    follows = tokens.tags[start - 1] in (Tag.NOUN, Tag.PRONOUN) or previous in ("to", "same")
    opens = previous in ("metal", "rubber", "there") or not follows
    return opens and tokens.tags[stop] is not Tag.NOUN


def _options(tokens: Tokens, start: int, stop: int) -> list[str] | None:
    """What may replace these words. Names and compounds ("Big Ben", "ice cube") stay whole."""
    phrase, words, tags = tokens.phrase(start, stop), tokens.words, tokens.tags
    if not tokens.typed(start, stop).islower() and phrase != "tv":
        return None
    if phrase in _ADJECTIVES:
        named = tokens.phrase(start, stop + 1) in lexicon.IDIOMS or words[start - 1] == "how"
        named |= phrase == "metallic" and words[stop] in _FINISHES
        modifies = tags[stop] in (Tag.NOUN, Tag.ADJECTIVE) and words[stop] not in _AMOUNTS
        return _ADJECTIVES[phrase] if modifies and not named else None
    if phrase in _NOUNS:
        return _NOUNS[phrase] if _is_head(tokens, start, stop) else None
    return None if _has_another_sense(tokens, start, stop) else _PHRASES.get(phrase)


def _has_another_sense(tokens: Tokens, start: int, stop: int) -> bool:
    """As in "kind of old", "next to bat", "happen next to him" and "What is underneath?"."""
    before, after = tokens.words[start - 1], tokens.tags[stop]
    match tokens.phrase(start, stop):
        case "kind of" | "sort of":
            return before not in ("what", "which", "some")
        case "next to":
            return after is Tag.NOUN or before in ("happen", "happens", "do", "go", "come")
        case "underneath" | "beneath":
            return after is Tag.END
    return False


def swap_synonyms(text: str, rng: Random) -> str:
    """The text with a synonym for each word that has a safe one. A repeated word gets the same."""
    tokens = Tokens(text)
    if is_literal(tokens):
        return text
    chosen: dict[str, str] = {}
    # From the right, so that the places of the words still to come do not move.
    for start in reversed(range(tokens.count)):
        word = tokens.words[start]
        chooses = word == "what" and tokens.words[start + 1] in _CHOSEN_AMONG
        if chooses and tokens.typed(start, start + 1) == word and rng.random() < 0.5:
            tokens.text = tokens.replace(start, start + 1, "which")
        elif word in _OPENERS:
            for stop in range(min(start + 2, tokens.count), start, -1):
                if options := _options(tokens, start, stop):
                    new = chosen.setdefault(tokens.phrase(start, stop), rng.choice(options))
                    tokens.text = tokens.replace(start, stop, new)
                    break
    return tokens.text

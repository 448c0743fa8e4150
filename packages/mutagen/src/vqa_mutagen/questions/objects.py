"""Critical objects: the words of a question that name annotated categories."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from vqa_mutagen.questions import lexicon, thesaurus
from vqa_mutagen.questions.tokens import Tag, Tokens, plural

Relation = Literal["same", "narrower", "broader"]
_Sense = tuple[frozenset[str], Relation, bool]
_NO_NOUN_FOLLOWS = lexicon.PLAIN_VERBS | {"total", "altogether"}


@dataclass(frozen=True, slots=True)
class Mention:
    """Words `start` to `stop` of a question, which name `categories`.

    `relation` is "same" for a name or a synonym, "narrower" for a word such as "woman", which
    fits only some instances, and "broader" for one such as "animal". `head` is false where the
    word only qualifies another: "train station", "the man's shirt".
    """

    start: int
    stop: int
    categories: frozenset[str]
    relation: Relation
    plural: bool
    head: bool


def _spoken(name: str) -> str:
    """A category's name as a question would write it: LVIS's "bat_(animal)" is "bat"."""
    return " ".join(name.lower().partition("(")[0].replace("_", " ").rstrip(". ").split())


class Vocabulary:
    """The words for one list of categories, given as each name's supercategory (or "")."""

    def __init__(self, categories: Mapping[str, str]) -> None:
        self.categories = {name: _spoken(group) for name, group in categories.items()}
        self._named: dict[str, set[str]] = defaultdict(set)
        for name in categories:
            self._named[_spoken(name)].add(name)
        own = {word: set(names) for word, names in self._named.items()}
        for group in thesaurus.SYNONYMS:
            for word in group - own.keys():
                self._named[word].update(*(own.get(other, ()) for other in group))

        broader: dict[str, set[str]] = defaultdict(set)
        for word, members in thesaurus.BROADER.items():
            broader[word] |= self._lookup(members)
        for name, supercategory in self.categories.items():
            # "kitchen" and "outdoor" group COCO's categories, but name no object.
            if supercategory not in ("", "kitchen", "indoor", "outdoor", "sports"):
                broader[supercategory].add(name)
        broader |= {word: set(categories) for word in thesaurus.ANY_OBJECT}
        narrower: dict[str, set[str]] = defaultdict(set)
        for name, members in thesaurus.NARROWER.items():
            for word in members:
                narrower[word] |= self._lookup([name])

        self._senses: dict[str, _Sense] = {}
        self._related: dict[str, set[str]] = defaultdict(set)
        for compound in thesaurus.COMPOUNDS:
            self._define(compound, set(), "same")
        tables: dict[Relation, dict[str, set[str]]]
        tables = {"broader": broader, "narrower": narrower, "same": self._named}
        for relation, table in tables.items():
            for word, names in table.items():
                if names:
                    self._define(word, names, relation)
        for name, cues in thesaurus.IMPLIED.items():
            for word in cues:
                self._related[word] |= self._lookup([name])
        self._longest = max(phrase.count(" ") for phrase in self._senses) + 1
        self._openers = {phrase.partition(" ")[0] for phrase in self._senses}
        self._alike = self._neighbours(thesaurus.ALIKE)
        self._confusable = self._neighbours(thesaurus.CONFUSABLE)

    def _lookup(self, words: Iterable[str]) -> set[str]:
        return {name for word in words for name in self._named.get(word, ())}

    def _define(self, word: str, names: set[str], relation: Relation) -> None:
        forms = {word: False, word + "s": True, word + "ses": True, plural(word): True}
        for form, is_plural in forms.items():
            self._senses[form] = (frozenset(names), relation, is_plural)
            self._related[form] |= names

    def _neighbours(self, groups: Iterable[frozenset[str]]) -> dict[str, set[str]]:
        neighbours: dict[str, set[str]] = {name: set() for name in self.categories}
        for group in groups:
            names = self._lookup(group)
            for name in names:
                neighbours[name] |= names - {name}
        return neighbours

    def find(self, tokens: Tokens) -> list[Mention]:
        """Every mention, by whole words. The longest name wins, so "hot dog" is no dog."""
        mentions = []
        stop = 0
        for start in range(tokens.count):
            if start < stop or tokens.words[start] not in self._openers:
                continue
            for end in range(min(start + self._longest, tokens.count), start, -1):
                if sense := self._senses.get(tokens.phrase(start, end)):
                    stop = end
                    if sense[0] and not _is_adjective(tokens, start, stop):
                        mentions.append(Mention(start, stop, *sense, _is_head(tokens, stop)))
                    break
        return mentions

    def touched(self, text: str) -> frozenset[str]:
        """Every category that a text may speak of, even by "he" or "shirt". Errs toward more."""
        tokens = Tokens(text)
        names: set[str] = set()
        stop = 0
        for start in range(tokens.count):
            if start >= stop:
                for end in range(min(start + self._longest, tokens.count), start, -1):
                    if (related := self._related.get(tokens.phrase(start, end))) is not None:
                        names |= related
                        stop = end
                        break
        return frozenset(names)

    def confusable(self, category: str) -> set[str]:
        """The other categories whose instances a person might call by this one's name."""
        return self._confusable[category]

    def alike(self, category: str) -> list[str]:
        """The categories that the thesaurus holds to be closest in meaning."""
        return sorted(self._alike[category])

    def siblings(self, category: str) -> list[str]:
        """The categories of the same supercategory, this one among them."""
        group = self.categories[category]
        if group in ("", "indoor"):  # COCO's leftovers: a vase is nothing like a toothbrush
            return []
        return [name for name, other in self.categories.items() if other == group]

    def noun(self, category: str) -> str:
        """What a question would call one instance."""
        spoken = _spoken(category)
        return {"sports ball": "ball", "hair drier": "hair dryer", "tv": "TV"}.get(spoken, spoken)


def _is_adjective(tokens: Tokens, start: int, stop: int) -> bool:
    """Whether "orange", "male" or "remote" describes something else here."""
    word = tokens.words[start]
    if stop - start > 1 or (tokens.tags[start] is not Tag.ADJECTIVE and word != "remote"):
        return False
    described = tokens.tags[stop] is Tag.NOUN or tokens.words[stop] == "and"
    described |= tokens.words[stop] == "or" and tokens.tags[stop + 2] is Tag.NOUN
    return described or tokens.tags[start - 1] is not Tag.DETERMINER


def _is_head(tokens: Tokens, stop: int) -> bool:
    tag = tokens.tags[stop]
    return tag is not Tag.POSSESSIVE and (
        tag is not Tag.NOUN or tokens.words[stop] in _NO_NOUN_FOLLOWS
    )

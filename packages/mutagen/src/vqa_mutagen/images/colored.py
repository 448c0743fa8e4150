"""What a colour question is about, and which instances have the colour that people saw."""

import re
from itertools import takewhile
from typing import NamedTuple

from vqa_mutagen.images import colors
from vqa_mutagen.images.files import Pixels
from vqa_mutagen.images.instances import Instance
from vqa_mutagen.images.masks import Layout, Region
from vqa_mutagen.protocol import Case, Skip
from vqa_mutagen.questions import lexicon

_WHAT_COLOR = re.compile(r"(what|which) (colou?r\b|(is|'s) the (main )?colou?r of )")
_IS_IT = re.compile(
    r"(?:is|are) (?:the|this|that|these|those) (.+?)"
    rf"(?: in (?:the|this) (?:{'|'.join(sorted(lexicon.PICTURE_WORDS))}))? (\w+)"
)
_INDIRECT = (
    lexicon.NEGATIONS
    | lexicon.MODALS
    | lexicon.words("or and usually normally typically missing make makes if opposite same")
)
_CLOTHES = lexicon.words("""shirt shirts t-shirt tshirt blouse sweater sweatshirt hoodie jacket coat
    vest jersey jerseys uniform uniforms suit wetsuit dress skirt pants trousers jeans shorts""")
_MANY = 5
_MINOR = 0.25  # of the largest instance's area: "the bus" is not one of these, if unqualified
_PART = 0.04  # of an instance's pixels, for a part of it to have a colour


class ColorAsk(NamedTuple):
    """A question for a colour or, with a `claim`, about one: "Is the bus red?".

    Attributes:
        seen: the words of the colours that people saw; none if they only denied the claim.
        color: the one of these to change.
        categories: of the subject or its wearer; none if it is not annotated.
        whole: whether the colour is that of whole instances, and not of a shirt or a stripe.
        salient: whether the subject is one instance that no words pick out from the others.
    """

    seen: tuple[str, ...]
    color: str | None
    claim: str | None = None
    categories: frozenset[str] = frozenset()
    whole: bool = False
    salient: bool = False

    def answer(self, new_color: str) -> str:
        """The answer once `color` has become another."""
        if self.claim is None:
            return " ".join(new_color if word == self.color else word for word in self.seen)
        return "yes" if new_color == self.claim else "no"


def read_color_ask(case: Case) -> ColorAsk:
    """Raises `Skip` unless the question is about the plain colours of something in view."""
    text = case.question.tokens.phrase(0)
    verifies = _IS_IT.fullmatch(text)
    claim = colors.SPELLINGS.get(verifies[2], verifies[2]) if verifies else None
    if claim not in colors.COLORS and not _WHAT_COLOR.match(text):
        raise Skip("not a colour question")
    words = text.split()[:-1] if claim else text.split()
    if not lexicon.COLORS.isdisjoint(words) or not _INDIRECT.isdisjoint(words):
        raise Skip("the question depends on more than its subject's colour")
    if verifies and claim:
        return _read_claim(case, claim, subject_stop=3 + verifies[1].count(" "))
    seen = tuple(colors.SPELLINGS.get(word, word) for word in case.certain_answer().split())
    names = [word for word in seen if word != "and"]
    blend = len(names) == len(seen) == 2  # "blue green" may be one colour
    if not names or blend or not colors.COLORS.keys() >= set(names):
        raise Skip("the answer is not a plain colour")
    color = next((name for name in names if colors.COLORS[name].hue), names[0])
    if (ask := case.question.ask) and "'s" not in ask.condition:
        salient = ask.plain and not ask.mention.plural
        return ColorAsk(seen, color, None, ask.mention.categories, len(names) == 1, salient)
    subject = takewhile(lambda word: word == "of" or word not in lexicon.PREPOSITIONS, words)
    worn = not _CLOTHES.isdisjoint(subject)
    wearers = case.question.vocabulary.touched("person") if worn else frozenset()
    return ColorAsk(seen, color, None, wearers)


def _read_claim(case: Case, claim: str, subject_stop: int) -> ColorAsk:
    answer = case.certain_answer()
    if answer not in ("yes", "no"):
        raise Skip("the answer does not fit the question")
    ask = ColorAsk((claim,), claim, claim) if answer == "yes" else ColorAsk((), None, claim)
    mention = next((each for each in case.question.mentions if each.stop == subject_stop), None)
    if mention is None:
        return ask
    if not lexicon.PREPOSITIONS.isdisjoint(case.question.tokens.words[: mention.start]):
        raise Skip("asks about a part or a neighbour of an annotated object")
    salient = mention.start == 2 and mention.relation == "same" and not mention.plural
    return ask._replace(categories=mention.categories, whole=True, salient=salient)


class Subject(NamedTuple):
    """An instance that the question may mean, and a sample of its pixels, (n, 3)."""

    instance: Instance
    region: Region
    sample: Pixels


def subjects(case: Case, ask: ColorAsk) -> list[Subject]:
    """Every instance that the question may mean."""
    instances = case.annotations().of(ask.categories)
    if not instances:
        raise Skip("the question's subject is not annotated")
    if any(instance.crowd for instance in instances):
        raise Skip("a crowd hides the question's subject")
    plural = any(mention.plural for mention in case.question.mentions)
    if plural and len(instances) > _MANY:
        raise Skip("among so many instances, some may not be annotated")
    if ask.salient:
        largest = max(instance.area for instance in instances)
        instances = [instance for instance in instances if instance.area >= _MINOR * largest]
    layout, found = Layout.of(case), []
    for instance in instances:
        if (region := layout.mask(instance)) is None:
            raise Skip("an instance has an empty or invalid mask")
        inside = case.scene.pixels[region.box.slices][region.mask]
        found.append(Subject(instance, region, colors.sample(inside)))
    return found


def showing(candidates: list[Subject], color: str) -> list[Subject]:
    """Those that have the colour. Raises `Skip` if none has, or if one of the rest may have it."""
    chosen = []
    for subject in candidates:
        name = colors.name_color(subject.sample)
        share = _share(subject, color)
        # Windows and wheels take up much of a red bus, but a black cat is black all over.
        if name == color or (name is None and share > (0.3 if colors.COLORS[color].hue else 0.6)):
            chosen.append(subject)
        elif share > 0.1 and name is None:
            raise Skip("it is unclear which instances have the colour")
    if not chosen:
        raise Skip("the pixels do not show the colour that people saw")
    return chosen


def partly_showing(candidates: list[Subject], color: str) -> list[Subject]:
    """Those with a part in the colour. Raises `Skip` if there are none."""
    chosen = [each for each in candidates if _share(each, color) > _PART]
    if not chosen:
        raise Skip("the pixels do not show the colour that people saw")
    return chosen


def _share(subject: Subject, color: str) -> float:
    return float(colors.likeness(colors.to_hsv(subject.sample), color).mean())

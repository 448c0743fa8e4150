"""What a colour question is about, and which instances have the colour that people saw."""

import re
from typing import NamedTuple

from vqa_mutagen.images import colors
from vqa_mutagen.images.files import Pixels
from vqa_mutagen.images.instances import Instance
from vqa_mutagen.images.masks import Layout, Region
from vqa_mutagen.protocol import Case, Skip
from vqa_mutagen.questions import lexicon
from vqa_mutagen.questions.objects import Mention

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
_MANY = 5
_MINOR = 0.25  # of the largest instance's area: "the bus" is not one of these, if unqualified


class ColorAsk(NamedTuple):
    """ "What color is the bus?", or with `claim`, "Is the bus red?".

    `color` is what people saw, or None if they only denied the claim. `mention` is None when
    the subject is a part or is not annotated, and `qualified` if words pick it out from others.
    """

    color: str | None
    claim: str | None
    mention: Mention | None = None
    qualified: bool = False

    @property
    def categories(self) -> frozenset[str]:
        return self.mention.categories if self.mention else frozenset()

    def answer(self, new_color: str) -> str:
        """The answer once the subject has another colour."""
        if self.claim is None:
            return new_color
        return "yes" if new_color == self.claim else "no"


def _known(word: str) -> str | None:
    word = colors.SPELLINGS.get(word, word)
    return word if word in colors.COLORS else None


def read_color_ask(case: Case) -> ColorAsk:
    """Raises `Skip` unless the question is about one plain colour of something in view."""
    question = case.question
    text = question.tokens.phrase(0)
    verifies = _IS_IT.fullmatch(text)
    claim = _known(verifies[2]) if verifies else None
    if not claim and not _WHAT_COLOR.match(text):
        raise Skip("not a colour question")
    words = text.split()[:-1] if claim else text.split()
    if not lexicon.COLORS.isdisjoint(words) or not _INDIRECT.isdisjoint(words):
        raise Skip("the question depends on more than its subject's colour")
    answer = case.certain_answer()
    if verifies and claim and answer in ("yes", "no"):
        stop = 3 + verifies[1].count(" ")
        mention = next((m for m in question.mentions if m.stop == stop), None)
        if mention and not lexicon.PREPOSITIONS.isdisjoint(words[: mention.start]):
            raise Skip("asks about a part or a neighbour of an annotated object")
        qualified = mention is not None and (mention.start > 2 or mention.relation != "same")
        return ColorAsk(claim if answer == "yes" else None, claim, mention, qualified)
    if claim or (color := _known(answer)) is None:
        raise Skip("the answer is not one plain colour")
    ask = question.ask
    if ask is None or "'s" in ask.condition:
        return ColorAsk(color, None)
    return ColorAsk(color, None, ask.mention, not ask.plain)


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
    plural = ask.mention is not None and ask.mention.plural
    if plural and len(instances) > _MANY:
        raise Skip("among so many instances, some may not be annotated")
    if not ask.qualified and not plural:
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
        share = colors.likeness(colors.to_hsv(subject.sample), color).mean()
        # Windows and wheels take up much of a red bus, but a black cat is black all over.
        if name == color or (name is None and share > (0.3 if colors.COLORS[color].hue else 0.6)):
            chosen.append(subject)
        elif share > 0.1 and name is None:
            raise Skip("it is unclear which instances have the colour")
    if not chosen:
        raise Skip("the pixels do not show the colour that people saw")
    return chosen

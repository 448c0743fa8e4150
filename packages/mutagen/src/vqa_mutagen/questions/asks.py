"""What a question asks about a category, and whether the annotation is enough to answer it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from vqa_mutagen.questions import lexicon
from vqa_mutagen.questions.objects import Mention
from vqa_mutagen.questions.tokens import Tag, Tokens

AskKind = Literal["count", "exist", "color"]

_OPENINGS: dict[AskKind, re.Pattern[str]] = {
    "count": re.compile(r"(how many|what number of|what is the (total )?number of) "),
    "exist": re.compile(
        r"((is|are) there|(do|can) you see|does (the|this) (picture|photo|image|scene)"
        r" (contain|show|have|include))( (a|an|any|some))? "
        r"|(is|are) (a|an|any) "
    ),
    "color": re.compile(
        r"((what|which) colou?rs? (is|are)|what (is|are|'s) the colou?rs? of)"
        r" (the|this|that|these|those) "
    ),
}
# Words that add nothing to a question: "are there in this picture", "can you see".
_FILLER = re.compile(
    r"(( ?)(are|is|there|here|(can|do) you (see|count)|(can )?be seen|seen|visible|shown|pictured"
    r"|present|depicted|displayed|featured|appear|(in )?total|altogether|anywhere"
    rf"|(in|on) (the|this|that) ({'|'.join(sorted(lexicon.PICTURE_WORDS))}|shot|frame))\b)*"
)
_SEEN = re.compile(r"\bcan (you see|be seen)\b")
_MODIFIER_TAGS = (Tag.ADJECTIVE, Tag.NOUN, Tag.PARTICIPLE, Tag.GERUND)
# After these, the answer is no longer a matter of how many instances fit a description.
_NOT_A_DESCRIPTION = (
    lexicon.NEGATIONS
    | lexicon.QUANTIFIERS
    | lexicon.CONJUNCTIONS
    | lexicon.words("""same different other others only equal types kinds could would will should
        can might missing fit , total identical alike matching compared""")
)
# With these, what is counted need not be in view: "How many people live here?".
_OUT_OF_VIEW = re.compile(
    r"\b(live|sleep|use|feed|serve|seat|hold|carry|accommodate|was|were|did|had|eaten|attended"
    r"|bought|designed|needed|required|supposed|allowed|named|mentioned|referenced|think|probably"
    r"|usually|normally|commonly|painting|mirror|reflected)\b|\bfor$|^an? "
)


@dataclass(frozen=True, slots=True)
class Ask:
    """A question for the number, the existence or the colour of what `mention` names.

    `modifiers` come before the noun ("red" in "red cars") and `condition` after it ("are sitting",
    "left of the cube"). An annotation says nothing of either.
    """

    kind: AskKind
    mention: Mention
    modifiers: tuple[str, ...]
    condition: str

    @property
    def plain(self) -> bool:
        """Whether the question is about every instance of one category, and nothing else."""
        mention = self.mention
        named = mention.relation == "same" and len(mention.categories) == 1
        return named and not self.modifiers and not self.condition


def read_ask(tokens: Tokens, mentions: Sequence[Mention]) -> Ask | str:
    """What the question asks, or the reason why annotations cannot speak to it."""
    text = tokens.phrase(0)
    opened = ((kind, opening.match(text)) for kind, opening in _OPENINGS.items())
    kind, match = next(((kind, match) for kind, match in opened if match), (None, None))
    if kind is None or match is None:
        return "not a count, existence or colour question"
    start = match[0].count(" ")
    mention = next((m for m in mentions if m.head and m.start >= start), None)
    if mention is None or any(t not in _MODIFIER_TAGS for t in tokens.tags[start : mention.start]):
        if any(m.start >= start for m in mentions):
            return "asks about a part or a neighbour of an annotated object"
        return "asks about no annotated category"
    rest = tokens.phrase(mention.stop)
    condition = "" if _FILLER.fullmatch(rest) else _SEEN.sub("", rest).strip()
    modifiers = tuple(tokens.words[start : mention.start])
    if not _NOT_A_DESCRIPTION.isdisjoint((*modifiers, *condition.split())):
        return "compares, negates or joins descriptions"
    if kind != "color" and _OUT_OF_VIEW.search(condition):
        return "asks about what may be out of view"
    if tokens.words[mention.start] in ("car", "cars") and re.search("train|engine", condition):
        return "asks about no annotated category"
    return Ask(kind, mention, modifiers, condition)


def sought(tokens: Tokens) -> tuple[int, int] | None:
    """The words for X, annotated or not, if the question is no more than "Is there an X?"."""
    match = _OPENINGS["exist"].match(tokens.phrase(0))
    if not match or tokens.tags[1] is Tag.DETERMINER:  # "Is a zebra a horse?"
        return None
    start = stop = match[0].count(" ")
    while tokens.tags[stop] in (Tag.ADJECTIVE, Tag.NOUN):
        stop += 1
        if tokens.tags[stop - 1] is Tag.NOUN and _FILLER.fullmatch(tokens.phrase(stop)):
            return start, stop
    return None

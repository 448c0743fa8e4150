"""`remove`: inpaint instances away (MUTANT, section 3.1)."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from vqa_mutagen.images import holes, lama, texture
from vqa_mutagen.images.files import Pixels
from vqa_mutagen.images.holes import Holes
from vqa_mutagen.images.instances import Instance
from vqa_mutagen.images.masks import Box, Layout, Mask, union
from vqa_mutagen.images.tally import Tally, relevant, tally
from vqa_mutagen.protocol import Case, Edit, EditedImage, Skip

_ATTEMPTS = 6
_MAX_COUNT = 10  # people estimate larger numbers
# Shares of the image that an object may cover, when the question is not about it.
_BYSTANDER_SHARE, _UNANCHORED_SHARE = 0.08, 0.02
_SLIVER = 0.35  # of a removed neighbour's area
_SMALLEST_SHARE = 0.0005


@dataclass(frozen=True)
class Remove:
    """Lowers a count or turns yes into no, each with a sham; or removes what does not matter.

    `inpainter` is a LaMa ONNX file or its name on the hub. By default, holes are filled with
    texture from around them.
    """

    inpainter: str | None = None
    kind = "remove"

    def __post_init__(self) -> None:
        if self.inpainter is not None:
            lama.load(self.inpainter)  # a bad name should stop a run before it starts

    def __call__(self, case: Case) -> Iterator[Edit | Skip]:
        case.annotations()
        for edits in (self._critical, self._bystander):
            try:
                yield from edits(case)
            except Skip as skip:
                yield skip

    def _critical(self, case: Case) -> Iterator[Edit]:
        found = tally(case)
        if found.answer in ("0", "no"):
            raise Skip("there is nothing to remove")
        if not found.instances:
            raise Skip("what people saw is not annotated")
        total = len(found.instances)
        if found.exact and total <= _MAX_COUNT:
            real, sham = _some(case, found.instances)
            answer = str(total - sum(each in real.removed for each in found.instances))
        else:
            real, sham = _all(case, found)
            answer = "no" if found.ask.kind == "exist" else "0"
        yield self._edit(case, real, answer)
        yield self._edit(case, sham)
        if found.ask.kind == "exist" and found.ask.plain and total > 1:
            all_but_the_largest = sorted(found.instances, key=lambda each: each.area)[:-1]
            yield self._edit(case, _some(case, all_but_the_largest)[0])

    def _bystander(self, case: Case) -> Iterator[Edit]:
        matter = relevant(case)
        for candidate in _bystanders(case, matter)[:_ATTEMPTS]:
            layout = Layout.of(case)
            if (mask := layout.mask(candidate)) is None:
                continue
            box = holes.hole_box(layout, mask)
            needed = (each for each in layout.near(box) if each.category in matter)
            if any(layout.extent(each).area_in(box) for each in needed):
                continue
            if (Remove, candidate) not in case.scene.memo:
                case.scene.memo[Remove, candidate] = holes.removal(layout, [candidate])
            if len((plan := case.scene.memo[Remove, candidate]).removed) == 1:
                yield self._edit(case, plan)
                return
        raise Skip("no object is surely irrelevant to the question")

    def _edit(self, case: Case, plan: Holes, answer: str | None = None) -> Edit:
        details: dict[str, object] = {"removed": [each.id for each in plan.removed]}
        details |= {"category": plan.removed[0].category} if plan.removed else {"sham": True}
        details["holes"] = [region.box.bbox for region in plan.regions]
        image = EditedImage(plan.name, partial(self._render, case, plan))
        return Edit("changes" if answer else "keeps", answer, image=image, details=details)

    def _render(self, case: Case, plan: Holes) -> Pixels:
        fill = texture.fill if self.inpainter is None else lama.load(self.inpainter).fill
        layout, pixels = Layout.of(case), case.scene.pixels.copy()

        def avoid(box: Box) -> Mask:  # a patch of another zebra would put a zebra back
            return layout.occupied(box, plan.backdrops) | union(plan.regions, box)

        for region in plan.regions:
            fill(pixels, region, avoid)
        return pixels


def _paired(case: Case, targets: list[Instance]) -> tuple[Holes, Holes]:
    """The holes for these targets and their sham, if nothing that the question needs is harmed."""
    layout = Layout.of(case)
    plan = holes.removal(layout, sorted(targets, key=layout.objects.index))
    harmed = plan.damaged + plan.removed[len(targets) :]
    if any(each.category in case.question.critical for each in harmed):
        raise Skip("the hole would harm another object that matters")
    # A sliver at the edge of a hole, such as a second horse's back, no longer reads as anything.
    for target, hole in zip(plan.removed, plan.regions, strict=False):
        for other in layout.near(hole.box):
            sliver = other.category == target.category and other.area < _SLIVER * target.area
            if sliver and other not in plan.removed and layout.extent(other).area_in(hole.box):
                raise Skip("only a sliver of another instance would be left")
    return plan, holes.sham(layout, plan)


def _some(case: Case, instances: list[Instance]) -> tuple[Holes, Holes]:
    """The holes for a random choice of the instances or, failing that, for any single one."""
    random, total = case.random, len(instances)
    choices = [random.sample(instances, random.randint(1, total)) for _ in range(3)]
    *choices, last = choices + [[each] for each in random.sample(instances, total)]
    for targets in choices:
        with suppress(Skip):
            return _paired(case, targets)
    return _paired(case, last)


def _all(case: Case, found: Tally) -> tuple[Holes, Holes]:
    """The holes that leave none, for when it is not known which instances people meant."""
    ask, total = found.ask, len(found.instances)
    if ask.kind == "count" and (ask.plain or int(found.answer) > total):
        raise Skip("the annotated count differs from people's")
    if total > _MAX_COUNT // 2:
        raise Skip("among so many instances, some may not be annotated")
    if ask.mention.relation == "broader":
        raise Skip("the word covers things that are not annotated")
    if case.question.vocabulary.touched(ask.condition) & ask.mention.categories:
        raise Skip("the question describes one instance by another")
    return _paired(case, found.instances)


def _bystanders(case: Case, matter: set[str]) -> list[Instance]:
    """Instances whose loss should not change the answer, the largest first."""
    annotations = case.annotations()
    area = annotations.width * annotations.height
    others = [
        each for each in annotations.objects if each.category not in matter and not each.crowd
    ]
    if case.question.ask and annotations.of(case.question.ask.mention.categories):
        share = _BYSTANDER_SHARE
    elif case.question.ask:
        share = _BYSTANDER_SHARE if case.answer in ("0", "no") and case.question.ask.plain else 0
    elif case.sample.answer_type == "number":
        share = 0  # an unknown word is being counted, and it may be this object's name
    else:
        # "What room is this?" names no object, so one goes only if a larger of its kind stays.
        share = _UNANCHORED_SHARE
        largest = {each.category: each for each in sorted(others, key=lambda each: each.area)}
        others = [each for each in others if each is not largest[each.category]]
    fitting = [each for each in others if _SMALLEST_SHARE <= each.area / area <= share]
    return sorted(fitting, key=lambda each: -each.area)

"""`add`: paste an instance, so that a count rises or no becomes yes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from vqa_mutagen.images.cutouts import Cutout, donated_cutout, find_place, own_cutout, paste
from vqa_mutagen.images.instances import Instance
from vqa_mutagen.images.masks import Layout
from vqa_mutagen.images.tally import relevant, tally
from vqa_mutagen.protocol import Case, Edit, EditedImage, Skip

_MAX_COUNT = 9  # people estimate larger numbers
_SOURCES_TRIED = 3
_SCALES = (1.0, 0.75, 0.55)


@dataclass(frozen=True)
class Add:
    """Copies an instance of the image itself, or else one from another image of the dataset.

    Where the image has an irrelevant object to copy, a sham pastes that and keeps the answer.
    """

    kind = "add"

    def __call__(self, case: Case) -> Iterator[Edit | Skip]:
        found = tally(case)
        ask, total = found.ask, len(found.instances)
        if found.answer == "yes":
            raise Skip("the answer is already yes")
        if ask.condition or not (ask.plain or (found.exact and total)):
            raise Skip("a pasted instance might not fit the description")
        if (found.answer == "no" and total) or (ask.kind == "count" and not found.exact):
            raise Skip("the annotated count differs from people's")
        if total > _MAX_COUNT:
            raise Skip("there are too many instances to count exactly")
        answer = "yes" if ask.kind == "exist" else str(total + 1)
        # A smaller copy of a "large cube" would not be one.
        scales = _SCALES[:1] if ask.modifiers else _SCALES
        edit = _pasted(case, _own(case, found.instances), scales, answer)
        if edit is None and ask.plain:
            edit = _pasted(case, _donated(case, *ask.mention.categories), scales, answer)
        if edit is None:
            raise Skip("no whole instance fits into a free place")
        yield edit
        matter = relevant(case)
        others = [each for each in case.annotations().objects if each.category not in matter]
        if sham := _pasted(case, _own(case, others), _SCALES, None):
            yield sham


def _own(case: Case, instances: list[Instance]) -> Iterator[Cutout | None]:
    for instance in case.random.sample(instances, len(instances)):
        if not instance.crowd:
            yield own_cutout(Layout.of(case), case.scene.pixels, instance)


def _donated(case: Case, category: str) -> Iterator[Cutout | None]:
    donors = case.scene.donors.get(category, ())
    for donor in case.random.sample(donors, len(donors)):
        yield donated_cutout(donor, Layout.of(case).frame)


def _pasted(
    case: Case, sources: Iterator[Cutout | None], scales: tuple[float, ...], answer: str | None
) -> Edit | None:
    """The first source that fits somewhere, at the largest scale that does."""
    layout, pixels = Layout.of(case), case.scene.pixels
    for _, source in zip(range(_SOURCES_TRIED), filter(None, sources), strict=False):
        for cutout in map(source.scaled, scales):
            if box := find_place(layout, pixels, cutout, case.random):
                instance = source.instance
                details = {"source": instance.id, "category": instance.category, "bbox": box.bbox}
                name = f"add {instance.id} {instance.bbox} {box}"
                image = EditedImage(name, partial(paste, pixels, cutout, box))
                if answer is None:
                    return Edit("keeps", image=image, details={**details, "sham": True})
                return Edit("changes", answer, image=image, details=details)
    return None

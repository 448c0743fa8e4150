"""What a run of adaptation found."""

import msgspec

from vqa_adapt.collapse import CollapseReport
from vqa_adapt.vqa.probe import Gap
from vqa_adapt.vqa.settings import Adaptation, Side


class SideResult(msgspec.Struct, frozen=True):
    """One side of the model. A `weight` of 0 means that it was only measured."""

    weight: float
    before: Gap
    after: Gap
    health: CollapseReport


class AdaptationResult(msgspec.Struct, frozen=True):
    """The adapted checkpoint, and its label-free checks. Accuracies are on source validation."""

    checkpoint: str
    source_checkpoint: str
    settings: Adaptation
    source_accuracy_before: float
    source_accuracy_after: float
    sides: dict[Side, SideResult]

    @property
    def collapse(self) -> list[str]:
        """The signs that the run has collapsed; none for a healthy one."""
        reasons = (reason for side in self.sides.values() for reason in side.health.reasons)
        return list(dict.fromkeys(reasons))

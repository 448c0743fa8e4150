"""Unsupervised domain adaptation. Each name loads its module on first use."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vqa_adapt.alignment import AlignmentLoss
    from vqa_adapt.collapse import CollapseMonitor, CollapseReport
    from vqa_adapt.dann import DANNLoss, reverse_gradient
    from vqa_adapt.distances import MMDLoss, MomentMatchingLoss
    from vqa_adapt.schedule import ramp
    from vqa_adapt.two_stage import TwoStageLoss, freeze, train_extractor

_MODULES = {
    "alignment": ["AlignmentLoss"],
    "collapse": ["CollapseMonitor", "CollapseReport"],
    "dann": ["DANNLoss", "reverse_gradient"],
    "distances": ["MMDLoss", "MomentMatchingLoss"],
    "schedule": ["ramp"],
    "two_stage": ["TwoStageLoss", "freeze", "train_extractor"],
}

__all__ = [
    "AlignmentLoss",
    "CollapseMonitor",
    "CollapseReport",
    "DANNLoss",
    "MMDLoss",
    "MomentMatchingLoss",
    "TwoStageLoss",
    "freeze",
    "ramp",
    "reverse_gradient",
    "train_extractor",
]


def __getattr__(name: str) -> object:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

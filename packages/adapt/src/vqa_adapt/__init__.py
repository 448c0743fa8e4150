"""Unsupervised domain adaptation. Each name loads its module on first use.

Those under `vqa` and `study` need the extra [vqa].
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vqa_adapt.alignment import AlignmentLoss
    from vqa_adapt.collapse import CollapseMonitor, CollapseReport
    from vqa_adapt.confusion import ClassConfusionLoss
    from vqa_adapt.dann import DANNLoss, reverse_gradient
    from vqa_adapt.distances import MMDLoss, MomentMatchingLoss
    from vqa_adapt.schedule import ramp
    from vqa_adapt.study.config import Study, load_study, parse_study
    from vqa_adapt.study.grid import run_study
    from vqa_adapt.two_stage import TwoStageLoss, freeze, train_extractor
    from vqa_adapt.vqa.result import AdaptationResult
    from vqa_adapt.vqa.run import adapt
    from vqa_adapt.vqa.settings import Adaptation

_MODULES = {
    "alignment": ["AlignmentLoss"],
    "collapse": ["CollapseMonitor", "CollapseReport"],
    "confusion": ["ClassConfusionLoss"],
    "dann": ["DANNLoss", "reverse_gradient"],
    "distances": ["MMDLoss", "MomentMatchingLoss"],
    "schedule": ["ramp"],
    "study.config": ["Study", "load_study", "parse_study"],
    "study.grid": ["run_study"],
    "two_stage": ["TwoStageLoss", "freeze", "train_extractor"],
    "vqa.result": ["AdaptationResult"],
    "vqa.run": ["adapt"],
    "vqa.settings": ["Adaptation"],
}

__all__ = [
    "Adaptation",
    "AdaptationResult",
    "AlignmentLoss",
    "ClassConfusionLoss",
    "CollapseMonitor",
    "CollapseReport",
    "DANNLoss",
    "MMDLoss",
    "MomentMatchingLoss",
    "Study",
    "TwoStageLoss",
    "adapt",
    "freeze",
    "load_study",
    "parse_study",
    "ramp",
    "reverse_gradient",
    "run_study",
    "train_extractor",
]


def __getattr__(name: str) -> object:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

"""The adaptation losses, as terms of the trainer's objective."""

import copy
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from vqa_adapt.dann import DANNLoss
from vqa_adapt.distances import MMDLoss, MomentMatchingLoss
from vqa_adapt.schedule import RampedLoss
from vqa_adapt.two_stage import TwoStageLoss, freeze
from vqa_adapt.vqa.settings import Method, Side
from vqa_adapt.vqa.sides import side_of
from vqamodels import Backbone, Batch, Features, Term


class Alignment(Term):
    """One loss for each adapted side. `strengths` multiply the losses' default weights."""

    def __init__(
        self, method: Method, strengths: Mapping[Side, float], widths: Mapping[Side, int]
    ) -> None:
        super().__init__()
        self.sides = list(strengths)
        self.losses = nn.ModuleDict({side: _loss(method, widths[side]) for side in strengths})
        for side, strength in strengths.items():
            for part in self.losses[side].modules():
                if isinstance(part, RampedLoss):
                    part.weight *= strength

    def forward(self, batch: Batch, features: Features, logits: Tensor) -> dict[str, Tensor]:
        return {f"{side}_gap": self._compare(side, batch, features) for side in self._sides(batch)}

    def discriminator_accuracy(self, side: Side) -> float | None:
        if side not in self.sides:
            return None
        judges = (part for part in self.losses[side].modules() if isinstance(part, DANNLoss))
        return next((judge.accuracy for judge in judges), None)

    def _sides(self, batch: Batch) -> list[Side]:
        return [] if batch.target is None else self.sides  # a counterfactual batch has no target

    def _compare(self, side: Side, batch: Batch, features: Features, *reference: Tensor) -> Tensor:
        assert batch.target is not None and features.target is not None
        longest = max(batch.inputs.regions.shape[1], batch.target.regions.shape[1])
        source, source_mask = side_of(side, features, batch.inputs, longest)
        target, target_mask = side_of(side, features.target, batch.target, longest)
        loss: Tensor = self.losses[side](
            source,
            target,
            *reference,
            progress=batch.progress,
            source_mask=source_mask,
            target_mask=target_mask,
        )
        return loss


class FirstStage(Alignment):
    """Replaces the answer loss: keep the source's features, and confuse a domain classifier."""

    def __init__(
        self, backbone: Backbone, strengths: Mapping[Side, float], widths: Mapping[Side, int]
    ) -> None:
        super().__init__("two-stage", strengths, widths)
        self.reference = freeze(copy.deepcopy(backbone))

    def forward(self, batch: Batch, features: Features, logits: Tensor) -> dict[str, Tensor]:
        losses = []
        for side in self.sides:
            with torch.no_grad():
                if side == "image":
                    wanted = self.reference.forward_visual(batch.inputs)
                    assert wanted is not None and features.visual is not None
                    padding = features.visual.shape[1] - wanted.shape[1]  # the target's is longer
                    wanted = nn.functional.pad(wanted, (0, 0, 0, padding))
                else:
                    wanted = self.reference.forward_features(batch.inputs).question
            losses.append(self._compare(side, batch, features, wanted))
        return {"answer": torch.stack(losses).sum()}


def _loss(method: Method, width: int) -> nn.Module:
    if method == "moments":
        return MomentMatchingLoss()
    if method == "mmd":
        return MMDLoss()
    return DANNLoss(width) if method == "dann" else TwoStageLoss(width)

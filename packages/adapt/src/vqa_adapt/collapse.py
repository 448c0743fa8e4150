"""Notices, without target labels, that adaptation has destroyed what the model knew."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from vqa_adapt.regions import as_regions

_ACCURACY_KEPT = 0.8
_VARIANCE_KEPT = 0.01
_OUTRUN, _SEPARABLE = 0.25, 0.95


@dataclass(frozen=True)
class CollapseReport:
    """What one check measured. `reasons` say why the run has collapsed; `warnings` are milder."""

    source_accuracy: float
    best_accuracy: float
    source_variance: float
    target_variance: float
    discriminator_accuracy: float | None
    reasons: tuple[str, ...]
    warnings: tuple[str, ...]

    @property
    def collapsed(self) -> bool:
        return bool(self.reasons)


class CollapseMonitor(nn.Module):
    """Compares each check with the best before it, which `state_dict` holds."""

    best_accuracy: Tensor
    best_variance: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("best_accuracy", torch.zeros(()))
        self.register_buffer("best_variance", torch.zeros(()))

    def check(
        self,
        source: Tensor,
        target: Tensor,
        *,
        source_accuracy: float,
        baseline_accuracy: float = 0.0,
        discriminator_accuracy: float | None = None,
        source_mask: Tensor | None = None,
        target_mask: Tensor | None = None,
    ) -> CollapseReport:
        """Judges features, shaped as for the losses, and the accuracy on held-out source data.

        `baseline_accuracy` is that of a source-only model trained as long, in the same unit. It
        reveals a run that never learned.
        """
        if not 0 <= source_accuracy < math.inf:
            raise ValueError(f"source_accuracy must be a number from 0 up, got {source_accuracy}")
        if discriminator_accuracy is not None and not 0 <= discriminator_accuracy <= 1:
            raise ValueError(
                f"discriminator_accuracy is a share, from 0 to 1, got {discriminator_accuracy}"
            )
        variances = {
            "source": _variance("source", source, source_mask),
            "target": _variance("target", target, target_mask),
        }
        best = max(self.best_accuracy.item(), source_accuracy)
        widest = max([self.best_variance.item(), *filter(math.isfinite, variances.values())])
        self.best_accuracy.fill_(best)
        self.best_variance.fill_(widest)

        reasons, warnings = [], []
        expected = max(best, baseline_accuracy)
        if source_accuracy < _ACCURACY_KEPT * expected:
            reasons.append(f"source accuracy is {source_accuracy:.3g}, against {expected:.3g}")
        for name, variance in variances.items():
            if not math.isfinite(variance):
                reasons.append(f"{name} features are not finite")
            elif variance <= _VARIANCE_KEPT * widest:
                reasons.append(
                    f"{name} features have variance {variance:.3g}, against {widest:.3g}"
                )
        if discriminator_accuracy is not None:
            right = f"the discriminator is right {discriminator_accuracy:.0%} of the time"
            if discriminator_accuracy < _OUTRUN:
                reasons.append(f"{right}: the domains trade places and do not merge")
            elif discriminator_accuracy > _SEPARABLE:
                warnings.append(f"{right}: the domains are still apart")
        return CollapseReport(
            float(source_accuracy),
            float(best),
            variances["source"],
            variances["target"],
            discriminator_accuracy,
            tuple(reasons),
            tuple(warnings),
        )


def _variance(name: str, features: Tensor, mask: Tensor | None) -> float:
    """Between samples, place by place: features that only tell a region's position have none."""
    regions, mask = as_regions(name, features, mask)
    if len(regions) < 2:
        raise ValueError(f"{name} must hold at least two samples")
    values = regions.detach().cpu().double()
    real = torch.ones(values.shape[:2], dtype=torch.bool) if mask is None else mask.cpu()
    real = real[..., None]
    means = values.where(real, 0).sum(0) / real.sum(0)
    return float((values - means).where(real, 0).square().sum() / (real.sum() * values.shape[2]))

"""Takes the features' position and scale out of a loss, so that one weight fits many models."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

# The share of the mean variance added to each channel's, so that a nearly dead one stays small.
_FLOOR = 0.1
# Below this share of the squared mean, variance is rounding error and must not be magnified.
_ROUNDING = 1e-12


def standardize(source: Tensor, target: Tensor) -> Tensor:
    """The pooled rows (n + m, d), centred, with channels of much the same variance: 1 on average.

    Gradients pass through the statistics, so that rescaling the features gains nothing.
    """
    rows: Tensor = _Standardize.apply(source, target)
    return rows


class _Standardize(torch.autograd.Function):
    """Differentiated by hand: autograd makes twice as many passes over the rows."""

    @staticmethod
    def forward(ctx: Any, source: Tensor, target: Tensor) -> Tensor:
        rows = torch.cat([source, target])
        mean = rows.mean(0)
        variance = rows.sub_(mean).square().mean(0)
        variance += variance.sum() <= _ROUNDING * (mean @ mean) + 1e-30
        floored = variance.add(variance.mean(), alpha=_FLOOR)
        shares = variance / floored
        scales = (floored * shares.mean()).rsqrt()
        ctx.save_for_backward(rows.mul_(scales), scales, floored, shares)
        ctx.sizes = len(source), len(target)
        return rows

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, ...]:
        rows, scales, floored, shares = ctx.saved_tensors
        products = upstream * rows
        by_log_scale = products.sum(0)
        # -2 log scale = log floored + log mean(shares); the next three are -2 times gradients.
        by_share = by_log_scale.sum() / shares.sum()
        by_floored = (by_log_scale - by_share * shares) / floored
        by_variance = (by_floored + by_share / floored).add(by_floored.mean(), alpha=_FLOOR)
        gradient = torch.sub(upstream, upstream.mean(0), out=products).mul_(scales)
        gradient.addcmul_(rows, by_variance / scales, value=-1 / len(rows))
        return gradient.split_with_sizes(ctx.sizes)

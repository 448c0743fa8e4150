"""A backbone's two sides: what it makes of the image, and of the question, before they meet."""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor

from vqa_adapt.vqa.settings import Side
from vqamodels import Backbone, Features, Inputs


def side_of(
    side: Side, features: Features, inputs: Inputs, longest: int = 0
) -> tuple[Tensor, Tensor | None]:
    """Vectors (B, d) for the question or regions (B, R, d) for the image, and the regions' mask.

    `longest` is the number of regions to which the inputs were padded, in a joint pass.
    """
    if side == "question":
        return features.question, None
    if features.visual is None:
        raise ValueError("the model does not look at the image; adapt its question side")
    mask = F.pad(inputs.region_mask, (0, max(0, longest - inputs.region_mask.shape[1])))
    own_regions = mask.shape != features.visual.shape[:2]  # as a pixel stem makes
    return features.visual, None if own_regions or mask.all() else mask


def extractor_names(backbone: Backbone, inputs: Inputs, sides: Iterable[Side]) -> list[str]:
    """The parameters on which these sides depend. Gradients find them, so any backbone will do."""
    features = backbone.train().forward_features(inputs)
    total = torch.stack([side_of(side, features, inputs)[0].sum() for side in sides]).sum()
    names, weights = zip(*backbone.named_parameters(), strict=True)
    if not total.requires_grad:
        raise ValueError("that side of the model has no weights to adapt; set model.adapter = true")
    gradients = torch.autograd.grad(total, weights, allow_unused=True)
    return [name for name, gradient in zip(names, gradients, strict=True) if gradient is not None]

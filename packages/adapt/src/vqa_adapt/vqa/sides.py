"""A backbone's two sides: what it makes of the image, and of the question, before they meet."""

from collections.abc import Iterable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from vqa_adapt.vqa.settings import Side
from vqamodels import Backbone, Features, Inputs
from vqamodels.checkpoint import Description
from vqamodels.config import ModelConfig
from vqamodels.training.setup import within

_READ_FEATURES_UNTOUCHED = ("relnet", "updn")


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


def lacks_adapter(model: ModelConfig, saved: Description) -> bool:
    """Whether the image side of this checkpoint is an adapter that it does not have yet."""
    wanted = model.adapter or model.name in _READ_FEATURES_UNTOUCHED
    return wanted and saved.stem is None and not saved.adapter


def extractor_names(
    backbone: Backbone, inputs: Inputs, sides: Iterable[Side], frozen: Sequence[str]
) -> list[str]:
    """The parameters on which these sides depend. Gradients find them, so any backbone will do.

    Raises ValueError for a side that has none outside the `frozen` parts: it could not adapt.
    """
    names, weights = zip(*backbone.named_parameters(), strict=True)
    features, used = backbone.train().forward_features(inputs), set()
    for side in sides:
        total, own = side_of(side, features, inputs)[0].sum(), set()
        if total.requires_grad:
            gradients = torch.autograd.grad(total, weights, retain_graph=True, allow_unused=True)
            own = {name for name, found in zip(names, gradients, strict=True) if found is not None}
        if all(any(within(name, part) for part in frozen) for name in own):
            cure = "shorten model.freeze" if own else "set model.adapter = true"
            raise ValueError(f"the model's {side} side has no weights to adapt; {cure}")
        used |= own
    return [name for name in names if name in used]

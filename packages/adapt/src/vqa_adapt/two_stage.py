"""Two-stage DANN (Zhang et al., 2021, section 3.4): adapt the extractor, then learn the task."""

import copy
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vqa_adapt.alignment import MAX_REGIONS
from vqa_adapt.dann import DANNLoss
from vqa_adapt.regions import as_regions, as_rows

# It starts from nothing, so the small rate of a pretrained extractor would leave it behind.
_DISCRIMINATOR_RATE = 3e-3


class TwoStageLoss(nn.Module):
    """MSE(source, reference) / the reference's variance, plus a `DANNLoss`, kept as `domain`."""

    def __init__(
        self, dim: int, *, weight: float = 0.1, damping: float = 1.0, max_regions: int = MAX_REGIONS
    ) -> None:
        super().__init__()
        self.domain = DANNLoss(dim, weight=weight, damping=damping, max_regions=max_regions)

    def forward(
        self,
        source: Tensor,
        target: Tensor,
        reference: Tensor,
        *,
        progress: float | None = None,
        source_mask: Tensor | None = None,
        target_mask: Tensor | None = None,
    ) -> Tensor:
        """`reference` holds the features that the unadapted extractor gives the source batch."""
        if reference.shape != source.shape:
            raise ValueError(
                f"reference must be {tuple(source.shape)} like source, got {tuple(reference.shape)}"
            )
        confusion: Tensor = self.domain(
            source, target, progress=progress, source_mask=source_mask, target_mask=target_mask
        )
        wanted = as_rows("reference", reference.detach(), source_mask)
        variance = (wanted - wanted.mean()).square().mean()
        error = F.mse_loss(as_rows("source", source, source_mask), wanted)
        return error / variance.where(variance > 0, 1) + confusion


def train_extractor[Module: nn.Module](
    extractor: Module,
    source: Iterable[Any],
    target: Iterable[Any],
    *,
    steps: int,
    learning_rate: float = 2e-4,
    loss: TwoStageLoss | None = None,
    join: Callable[[list[Any]], Any] = torch.cat,
    on_step: Callable[[int, Tensor], None] | None = None,
) -> Module:
    """The first stage: trains `extractor` in place, against a copy of itself, and freezes it.

    It maps a batch to features, or to a pair of features and their mask. `source` and `target` give
    batches without labels, on its device, and are restarted when they end. `join([source batch,
    target batch])` makes one batch of the two, so that they share BatchNorm's statistics.
    `on_step` gets the number of steps done and the last loss.
    """
    if steps < 1:
        raise ValueError(f"steps must be at least 1, got {steps}")
    if not learning_rate > 0:
        raise ValueError(f"learning_rate must be positive, got {learning_rate}")
    if not any(parameter.requires_grad for parameter in extractor.parameters()):
        raise ValueError("the extractor has no trainable parameters")
    reference = freeze(copy.deepcopy(extractor))
    extractor.train()
    pairs = zip(range(steps), _endless("source", source), _endless("target", target), strict=False)
    for step, source_batch, target_batch in pairs:
        with torch.no_grad():
            wanted, _ = _extract(reference, source_batch)
        features, mask = _extract(extractor, join([source_batch, target_batch]))
        if step == 0:  # only now is the features' width known
            loss = (loss or TwoStageLoss(wanted.shape[-1])).to(wanted.device).train()
            optimizer = torch.optim.Adam(extractor.parameters(), fused=True)
            optimizer.add_param_group({"params": loss.parameters(), "lr": _DISCRIMINATOR_RATE})
        assert loss is not None
        count = len(wanted)
        # Joining may have padded the source with more regions.
        wanted = F.pad(wanted, (0, 0, 0, features.shape[1] - wanted.shape[1]))
        masks = {} if mask is None else {"source_mask": mask[:count], "target_mask": mask[count:]}
        value = loss(features[:count], features[count:], wanted, progress=step / steps, **masks)
        if not value.isfinite():
            raise ValueError(f"the extractor's loss is {value.item()} at step {step + 1}")
        # The two players circle each other at a constant rate, and settle as it falls.
        optimizer.param_groups[0]["lr"] = learning_rate * (1 - step / steps)
        optimizer.zero_grad()
        value.backward()
        optimizer.step()
        if on_step:
            on_step(step + 1, value.detach())
    return freeze(extractor)


def freeze[Module: nn.Module](module: Module) -> Module:
    """Stops its gradients and keeps it in evaluation mode, even when its parent calls `train()`."""
    module.eval().requires_grad_(False).zero_grad()
    for part in module.modules():
        vars(part)["train"] = partial(_stay_in_evaluation, part)
    return module


def _stay_in_evaluation[Module: nn.Module](module: Module, mode: bool = True) -> Module:
    return module


def _extract(extractor: nn.Module, batch: Any) -> tuple[Tensor, Tensor | None]:
    output = extractor(batch)
    features, mask = output if isinstance(output, tuple) else (output, None)
    return as_regions("the extractor's output", features, mask)


def _endless(name: str, batches: Iterable[Any]) -> Iterator[Any]:
    while True:
        empty = True
        for batch in batches:
            empty = False
            yield batch
        if empty:
            raise ValueError(f"{name} has no batches left; give a list or a DataLoader")

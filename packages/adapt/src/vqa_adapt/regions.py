"""Vectors, region sets and feature maps, all seen as sets of regions."""

import torch
from torch import Tensor


def as_regions(name: str, features: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """(B, d), (B, R, d) or (B, d, H, W) as (B, R, d), and its mask as booleans (B, R)."""
    if not isinstance(features, Tensor) or not features.is_floating_point():
        found = getattr(features, "dtype", type(features))
        raise ValueError(f"{name} must be a floating-point tensor, got {found}")
    if not 2 <= features.dim() <= 4 or features.numel() == 0:
        raise ValueError(
            f"{name} must be (B, d), (B, R, d) or (B, C, H, W) and not empty, "
            f"got {tuple(features.shape)}"
        )
    if features.dim() == 4:
        features = features.movedim(1, -1)
    if mask is not None:
        if mask.shape != features.shape[:-1]:
            raise ValueError(
                f"the mask of {name} must be {tuple(features.shape[:-1])}, got {tuple(mask.shape)}"
            )
        if mask.dtype != torch.bool and (mask < 0).any():  # as booleans, it would keep the padding
            raise ValueError(f"the mask of {name} is additive; it must be true at real regions")
        mask = mask.reshape(len(mask), -1).to(features.device, torch.bool)
        if not mask.any():
            raise ValueError(f"the mask of {name} keeps nothing; it must be true at real regions")
    return features.reshape(len(features), -1, features.shape[-1]), mask


def as_rows(name: str, features: Tensor, mask: Tensor | None, limit: int | None = None) -> Tensor:
    """The unmasked vectors or regions (n, d), in float32 or better.

    Of more than `limit` regions, that many are drawn at random. Vectors are all kept.
    """
    regions, mask = as_regions(name, features, mask)
    batch, each, width = regions.shape
    if features.dim() == 2 or limit is None:
        limit = batch * each
    if mask is not None:
        kept = mask.flatten().nonzero()[:, 0]
        if len(kept) > limit:
            kept = kept[torch.randperm(len(kept), device=kept.device)[:limit]]
    elif batch * each > limit:
        kept = torch.randperm(batch * each, device=regions.device)[:limit]
    else:
        return precise(features if features.dim() == 2 else regions.reshape(-1, width))

    if features.dim() == 4:  # indexed as it lies, a map gets its gradient in its own layout
        return precise(features.flatten(2)[kept // each, :, kept % each])
    return precise(regions.reshape(-1, width).index_select(0, kept))


def precise(values: Tensor) -> Tensor:
    """Half precision overflows in a sum of squares."""
    return values if values.dtype == torch.float64 else values.float()

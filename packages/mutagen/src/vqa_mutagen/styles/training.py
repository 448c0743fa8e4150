"""Trains an AdaIN decoder for an encoder on the hub."""

from __future__ import annotations  # else `inspect.signature` needs the names imported for types

import math
from pathlib import Path
from typing import TYPE_CHECKING

from vqa_mutagen.runner import Progress, claim, fingerprint
from vqa_mutagen.sources import PathLike

if TYPE_CHECKING:
    from torch import Tensor, nn

    from vqa_mutagen.styles.autoencoder import Encoder

ENCODER, DECODER = "microsoft/resnet-50", "decoder.safetensors"
_STEPS_A_CHECKPOINT = 200
_STYLE_WEIGHT, _PIXEL_WEIGHT = 3.0, 100.0


def train_decoder(
    images: PathLike,
    out: PathLike,
    *,
    styles: PathLike,
    encoder: PathLike = ENCODER,
    stages: int = 1,
    steps: int = 20_000,
    batch_size: int = 8,
    crop: int = 128,
    learning_rate: float = 1e-3,
    seed: int = 0,
    progress: Progress | None = None,
) -> list[float]:
    """Writes decoder.safetensors in the folder `out`, and returns each step's loss.

    Called again after an interruption, it goes on from its last checkpoint.

    Args:
        images, styles: folders of photographs and of paintings.
        encoder: the hub name or folder of a convolutional network, of which `stages` are used.
        crop: the side of the squares that are trained on, a multiple of 32.
        progress: called with the number of steps done, and their total.
    """
    if min(steps, batch_size) < 1 or not 0 < learning_rate < math.inf:
        raise ValueError("the steps, the batch size and the learning rate must be positive")
    if crop < 64 or crop % 32:
        raise ValueError(f"the crop must be a multiple of 32 and at least 64, not {crop}")
    from vqa_mutagen.styles.crops import Crops

    crops = Crops(Path(images), Path(styles), batch_size, crop, seed)

    import torch
    from torch.utils.data import DataLoader

    from vqa_mutagen.hub import best_device, save_checkpoint
    from vqa_mutagen.styles.autoencoder import Encoder, new_decoder, save_decoder
    from vqa_mutagen.styles.neural import as_tensor

    frozen, device = Encoder(encoder, stages), best_device()
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        decoder = new_decoder(frozen).to(device)
    frozen.to(device)
    optimizer = torch.optim.Adam(decoder.parameters(), fused=True)
    out, losses = Path(out), []
    checkpoint = out / ".checkpoint"
    settings = fingerprint((crops, frozen.digest, steps, learning_rate), ())
    with claim(out, [out / DECODER], checkpoint, settings):
        if checkpoint.exists():
            weights, state, losses = torch.load(checkpoint, device, weights_only=True)
            decoder.load_state_dict(weights)
            optimizer.load_state_dict(state)
        left = range(len(losses), steps)
        readers = 4 * (device.type == "cuda")
        batches = DataLoader(crops, None, sampler=left, num_workers=readers)  # type: ignore[arg-type,var-annotated]
        for step, batch in enumerate(batches, left.start + 1):
            loss = _loss(frozen, decoder, *as_tensor(batch.numpy()).to(device).chunk(2))
            if not loss.isfinite():
                raise ValueError(f"the loss is not finite at step {step}; lower the learning rate")
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(decoder.parameters(), 1.0)
            optimizer.param_groups[0]["lr"] = learning_rate * min(
                step / 20, 2 - 2 * (step - 1) / steps, 1
            )
            optimizer.step()
            losses.append(loss.item())
            if step % _STEPS_A_CHECKPOINT == 0:
                save_checkpoint((decoder.state_dict(), optimizer.state_dict(), losses), checkpoint)
            if progress:
                progress(step, steps)
        save_decoder(decoder, frozen, out / DECODER)
    return losses


def _loss(encoder: Encoder, decoder: nn.Module, content: Tensor, style: Tensor) -> Tensor:
    """The paper's content and style losses, and one that makes alpha 0 give the image back.

    Errors in features are relative to their size, so that one weighting suits any encoder.
    """
    import torch
    from torch.nn.functional import mse_loss

    from vqa_mutagen.styles.autoencoder import grey
    from vqa_mutagen.styles.neural import adain, moments

    def error(made: Tensor, wanted: Tensor) -> Tensor:
        return mse_loss(made, wanted) / (wanted.square().mean() + 1e-5)

    features, styles = encoder(content), [moments(level) for level in encoder.levels(style)]
    target = adain(features, styles[-1])
    restyled, rebuilt = decoder(torch.cat([target, features])).chunk(2)
    levels = encoder.levels(restyled)
    loss = error(levels[-1], target) + _PIXEL_WEIGHT * mse_loss(rebuilt, grey(content))
    for level, wanted in zip([restyled, *levels], [moments(grey(style)), *styles], strict=True):
        loss = loss + _STYLE_WEIGHT * error(torch.cat(moments(level)), torch.cat(wanted))
    return loss

"""What the adaptation losses cost: alone, beside their textbook formulas, and in a training step.

Arguments choose sections (`losses`, `step`).
"""

import sys
from functools import partial

import torch
import torch.nn.functional as F
from torch import nn

import vqa_adapt
from benchmarks.harness import duration, print_race, print_table, race

# Of each domain: pooled vectors, a small grid, detected regions, and ResNet's third stage.
SHAPES = [(64, 128), (128, 2048), (8, 64, 48), (32, 36, 768), (8, 1024, 14, 14)]


class Reversal(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.view_as(x)

    @staticmethod
    def backward(ctx, gradient):
        return -0.1 * gradient


def plain_dann(discriminator, source, target):
    logits = discriminator(Reversal.apply(torch.cat([source, target]))).squeeze(1)
    labels = torch.cat([torch.ones(len(source)), torch.zeros(len(target))])
    return F.binary_cross_entropy_with_logits(logits, labels)


def plain_moments(source, target):
    first = source.mean(0) - target.mean(0)
    return first.norm() + (source.square().mean(0) - target.square().mean(0)).norm()


def plain_mmd(source, target):
    rows, n = torch.cat([source, target]), len(source)
    squared = torch.cdist(rows, rows).square()
    kernel = sum(torch.exp(squared / (-2 * b**2 * squared.detach().mean())) for b in (0.25, 0.5, 1))
    return kernel[:n, :n].mean() + kernel[n:, n:].mean() - 2 * kernel[:n, n:].mean()


def on_every_region(formula, *domains):
    return formula(*((x.movedim(1, -1) if x.dim() == 4 else x).flatten(0, -2) for x in domains))


def differentiate(loss, leaves, parameters):
    torch.autograd.grad(loss(*leaves), [*leaves, *parameters])


def loss_races():
    for shape in SHAPES:
        leaves = [torch.randn(shape, requires_grad=True) for _ in range(2)]
        dann = vqa_adapt.DANNLoss(shape[1] if len(shape) == 4 else shape[-1])
        for name, ours, plain in [
            ("DANN", dann, partial(plain_dann, dann.discriminator)),
            ("moments", vqa_adapt.MomentMatchingLoss(), plain_moments),
            ("MMD", vqa_adapt.MMDLoss(), plain_mmd),
        ]:
            call = partial(differentiate, leaves=leaves, parameters=list(ours.parameters()))
            losses = {"ours": ours, "textbook": partial(on_every_region, plain)}
            calls = {key: partial(call, loss) for key, loss in losses.items()}
            yield f"{name}, {'×'.join(map(str, shape))}", race(calls, seconds=0.05)


def convolutions(*widths):
    blocks = [
        nn.Sequential(nn.Conv2d(a, b, 3, 2, 1), nn.BatchNorm2d(b), nn.ReLU())
        for a, b in zip((3, *widths), widths, strict=False)
    ]
    return nn.Sequential(*blocks)


def models():
    """A name, the body, the width of its features, and a batch."""
    for size, widths in [(128, (16, 32, 48, 48)), (64, (32, 48, 48))]:
        images = torch.randn(16, 3, size, size)
        yield f"CNN, 16 images of {size} px, 64 cells × 48", convolutions(*widths), 48, images
    layer = nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
    yield "transformer layer, 32 × 36 regions × 256", layer, 256, torch.randn(32, 36, 256)
    wide = nn.Sequential(nn.Linear(2048, 1024), nn.ReLU(), nn.Linear(1024, 256), nn.ReLU())
    yield "MLP 2048-1024-256, 128 vectors", wide, 256, torch.randn(128, 2048)
    tiny = nn.Sequential(nn.Linear(800, 128), nn.ReLU())
    yield "MLP 800-128, 128 vectors", tiny, 128, torch.randn(128, 800)


def training_step(body, batch, align=None, confusion=None):
    """A plain step learns from the whole batch; an adapted one takes half of it as the target."""
    head = nn.Sequential(nn.Flatten(), nn.Linear(body(batch)[0].numel(), 10))
    optimizer = torch.optim.Adam(nn.ModuleList([body, head, align]).parameters(), 1e-5, fused=True)
    n = len(batch) // 2 if align else len(batch)
    labels = torch.randint(10, (n,))

    def step():
        features = body(batch)
        logits = head(features)
        loss = F.cross_entropy(logits[:n], labels)
        if align:
            loss = loss + align(*features.split(n), progress=0.5)
        if confusion:
            loss = loss + confusion(logits[n:], progress=0.5)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    return step


def step_rows():
    for name, body, width, batch in models():
        terms = [
            [],
            [vqa_adapt.DANNLoss(width)],
            [vqa_adapt.MomentMatchingLoss()],
            [vqa_adapt.MMDLoss()],
            [vqa_adapt.MMDLoss(), vqa_adapt.ClassConfusionLoss()],
        ]
        steps = {str(i): training_step(body, batch, *losses) for i, losses in enumerate(terms)}
        plain, *adapted = race(steps, rounds=15, seconds=0.03).values()
        yield [name, duration(plain), *(f"{seconds / plain:.2f}×" for seconds in adapted)]


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.manual_seed(0)
    sections = sys.argv[1:] or ["losses", "step"]
    if "losses" in sections:
        print_race("Forward and backward", loss_races())
    if "step" in sections:
        header = ["Model", "Plain step", "DANN", "Moments", "MMD", "MMD + class confusion"]
        print_table(header, step_rows())

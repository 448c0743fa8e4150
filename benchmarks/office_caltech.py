"""Every adaptation loss at its defaults, and skada's DANN, on Office-Caltech-10's SURF features.

The network, the schedule and the losses' defaults were chosen on the four DEVELOPMENT pairs, which
the argument `development` runs. Without it, the other eight are run. Methods never get the target's
labels, and the last step's model is scored. Needs `pip install pandas skada skorch`.
"""

import itertools
import sys
import time
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from skada.deep import DANN
from skada.deep.modules import DomainClassifier
from skorch.callbacks import LRScheduler
from torch import nn
from torch.optim.lr_scheduler import LinearLR

import vqa_adapt
from benchmarks.harness import duration, print_table, require_data

DOMAINS = {"A": "amazon", "C": "caltech10", "D": "dslr", "W": "webcam"}
DEVELOPMENT = [("A", "C"), ("C", "W"), ("W", "D"), ("D", "A")]
REPORTED = [pair for pair in itertools.permutations(DOMAINS, 2) if pair not in DEVELOPMENT]
SEEDS = range(5)
STEPS, BATCH, WIDTH, CLASSES = 300, 64, 128, 10
ADAM = {"lr": 3e-3, "weight_decay": 1e-2, "fused": True}


def load(name):
    """Square roots of the histograms, standardised within the domain, and the labels."""
    with np.load(require_data() / "office_caltech" / f"{name}.npz") as file:
        counts, labels = torch.tensor(file["features"]).float(), torch.tensor(file["labels"]).long()
    roots = F.normalize(counts, p=1).sqrt()
    return (roots - roots.mean(0)) / (roots.std(0) + 1e-8), labels


class Network(nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(inputs, WIDTH), nn.ReLU())
        self.head = nn.Sequential(nn.Dropout(0.5), nn.Linear(WIDTH, CLASSES))

    def forward(self, x, sample_weight=None):  # skada passes the weights
        return self.head(self.body(x))


def draws(rows):
    return torch.randint(len(rows), (STEPS, BATCH))


def train(model, source, labels, target, *, align=None, confusion=None):
    """`align` and `confusion` make the losses. Without either, no target row is seen."""
    align, confusion = align and align(), confusion and confusion()
    optimizer = torch.optim.Adam(nn.ModuleList([model, align]).train().parameters(), **ADAM)
    for step, (i, j) in enumerate(zip(draws(source), draws(target), strict=True)):
        progress = step / STEPS
        features = model.body(
            torch.cat([source[i], target[j]]) if align or confusion else source[i]
        )
        logits = model.head(features)
        loss = F.cross_entropy(logits[:BATCH], labels[i])
        if align:
            loss = loss + align(features[:BATCH], features[BATCH:], progress=progress)
        if confusion:
            loss = loss + confusion(logits[BATCH:], progress=progress)
        optimizer.param_groups[0]["lr"] = ADAM["lr"] * (1 - progress)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


def two_stage(model, source, labels, target):
    """The extractor to adapt is the source-only network's; a new head is then trained on it."""
    train(model, source, labels, target)
    vqa_adapt.train_extractor(model.body, source[draws(source)], target[draws(target)], steps=STEPS)
    model.head[1].reset_parameters()
    train(model, source, labels, target)


def skada_dann(model, source, labels, target, *, weight=1, sigmoid=False):
    """The same network, optimiser, batch and schedule, for as many steps to the nearest epoch."""
    epochs = round(STEPS / (max(len(source), len(target)) // BATCH))
    schedule = LRScheduler(LinearLR, start_factor=1, end_factor=0, total_iters=epochs)
    discriminator = DomainClassifier(WIDTH)
    if sigmoid:  # skada 0.6.0 ends it with a softmax over one output, which is always 1
        discriminator.classifier[-1] = nn.Sigmoid()
    net = DANN(
        model,
        "body",
        reg=weight,
        domain_classifier=discriminator,
        batch_size=BATCH,
        max_epochs=epochs,
        optimizer=torch.optim.Adam,
        callbacks=[schedule],
        train_split=None,
        verbose=0,
        **{f"optimizer__{name}": value for name, value in ADAM.items()},
    )
    hidden = torch.full((len(target),), -1)
    domains = torch.cat([torch.ones_like(labels), hidden])
    net.fit(torch.cat([source, target]), torch.cat([labels, hidden]), sample_domain=domains)


METHODS = {
    "source only": train,
    "DANN": partial(train, align=partial(vqa_adapt.DANNLoss, WIDTH)),
    "DANN, damping 0": partial(train, align=partial(vqa_adapt.DANNLoss, WIDTH, damping=0)),
    "moment matching": partial(train, align=vqa_adapt.MomentMatchingLoss),
    "MMD": partial(train, align=vqa_adapt.MMDLoss),
    "two-stage DANN": two_stage,
    "class confusion": partial(train, confusion=vqa_adapt.ClassConfusionLoss),
    "MMD + class confusion": partial(
        train, align=vqa_adapt.MMDLoss, confusion=vqa_adapt.ClassConfusionLoss
    ),
    "skada DANN": skada_dann,
    "skada DANN, sigmoid": partial(skada_dann, sigmoid=True),
    "skada DANN, sigmoid, weight 0.1": partial(skada_dann, sigmoid=True, weight=0.1),
}


def run(method, source, target, seed):
    """Target accuracy in percent, and the CPU seconds that training took."""
    torch.manual_seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    rows, labels = target
    model, start = Network(rows.shape[1]), time.process_time()
    method(model, *source, rows)
    seconds = time.process_time() - start
    return 100 * (model.eval()(rows).argmax(1) == labels).float().mean().item(), seconds


def results(pairs):
    data, baseline = {key: load(name) for key, name in DOMAINS.items()}, None
    for name, method in METHODS.items():
        runs = np.array([[run(method, data[s], data[t], seed) for s, t in pairs] for seed in SEEDS])
        accuracy, seconds = runs[..., 0], runs[..., 1]
        means = accuracy.mean(1)
        baseline = means if baseline is None else baseline
        yield [
            name,
            *(f"{value:.1f}" for value in accuracy.mean(0)),
            f"{means.mean():.1f} ± {means.std(ddof=1):.1f}",
            f"{(means - baseline).mean():+.1f}",
            duration(np.median(seconds)),
        ]


if __name__ == "__main__":
    torch.set_num_threads(1)
    chosen = DEVELOPMENT if "development" in sys.argv[1:] else REPORTED
    print_table(["Method", *map("→".join, chosen), "Mean", "Gain", "Time"], results(chosen))

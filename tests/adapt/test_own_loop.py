"""The losses in a user's training loop, on three classes whose target domain is displaced."""

import copy
import re
import sys
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
import torch.multiprocessing as mp
import torch.nn.functional as F
from torch import nn

from vqa_adapt import DANNLoss, MMDLoss, MomentMatchingLoss, TwoStageLoss, train_extractor

README = Path(__file__).parents[2] / "packages/adapt/README.md"
STEPS = 200


def draw(count, shift=0):
    labels = torch.randint(3, (count,))
    x = F.one_hot(labels, 6) + 0.15 * torch.randn(count, 6)
    return x + shift * torch.tensor([1.5, 0, -1, 2, -2, 2]), labels


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(6, 32), nn.Tanh()), nn.Linear(32, 3)


def target_accuracy(body, head):
    x, labels = draw(1000, shift=1)
    return (head(body(x)).argmax(1) == labels).float().mean()


def train(body, head, align=None):
    optimizer = torch.optim.Adam(nn.ModuleList([body, head, align]).parameters(), 0.01)
    for step in range(STEPS):
        x, labels = draw(32)
        features = body(x)
        loss = F.cross_entropy(head(features), labels)
        if align:
            loss = loss + align(features, body(draw(24, shift=1)[0]), progress=step / STEPS)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return target_accuracy(body, head)


def test_the_shift_defeats_a_plain_model():
    assert train(*network()) < 0.6


@pytest.mark.parametrize("make", [lambda: DANNLoss(32), MomentMatchingLoss, MMDLoss])
def test_each_loss_at_its_defaults_recovers_the_target(make):
    assert train(*network(), make()) > 0.9


def test_two_stages_recover_the_target():
    body, head = network()
    source, target = draw(512)[0].split(32), draw(480, shift=1)[0].split(24)
    loss = TwoStageLoss(32, weight=1)
    train_extractor(body, source, target, steps=STEPS, learning_rate=0.01, loss=loss)
    assert train(body, head) > 0.9


def test_the_readme_example_recovers_the_target_in_five_lines():
    code = re.search(r"```python\n(.*?)```", README.read_text(), re.DOTALL)[1]
    assert re.findall(r"# (\d)$", code, re.MULTILINE) == list("12345")
    body, head = network()
    names = {
        "body": body,
        "head": head,
        "steps": STEPS,
        "optimizer": torch.optim.Adam([*body.parameters(), *head.parameters()], 0.01),
        "source_batches": [draw(32) for _ in range(STEPS)],
        "target_batches": [draw(24, shift=1)[0] for _ in range(STEPS)],
    }
    exec(code, names)
    assert target_accuracy(body, head) > 0.9


class Adapted(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = network()[0]
        self.losses = nn.ModuleList([DANNLoss(32), MomentMatchingLoss(), MMDLoss()])

    def forward(self, source, target):
        features = self.body(torch.cat([source, target])).split([len(source), len(target)])
        return sum(loss(*features) for loss in self.losses)


def one_rank(rank, folder):
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    model = Adapted()
    alone, shared = copy.deepcopy(model), nn.parallel.DistributedDataParallel(model)
    torch.manual_seed(1)
    for sizes in [[(8, 5), (6, 9)], [(4, 1), (7, 3)]]:  # then one rank has no pair for MMD
        batches = [(draw(n)[0], draw(m, shift=1)[0]) for n, m in sizes]
        shared(*batches[rank]).backward()
        (sum(alone(*batch) for batch in batches) / 2).backward()
        torch.testing.assert_close(*([p.grad for p in m.parameters()] for m in (model, alone)))
    dist.destroy_process_group()


def test_two_processes_average_the_gradients_of_their_own_batches(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    mp.spawn(one_rank, (tmp_path,), nprocs=2)

import copy
import math
import pickle

import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from vqa_adapt import TwoStageLoss, freeze, train_extractor


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def test_the_loss_is_relative_mse_over_real_regions_plus_dann():
    loss, mask = TwoStageLoss(4), torch.rand(6, 5) > 0.3
    source, target = torch.randn(6, 5, 4, requires_grad=True), torch.randn(3, 5, 4)
    reference = torch.randn(6, 5, 4).masked_fill(~mask[..., None], math.nan).requires_grad_()
    error = (source - reference)[mask].square().mean() / reference[mask].var(correction=0)
    wanted = error + loss.domain(source, target, source_mask=mask)
    for scale in (1, 1000):
        found = loss(source * scale, target * scale, reference * scale, source_mask=mask)
        torch.testing.assert_close(found, wanted)
    found.backward()
    assert reference.grad is None
    with pytest.raises(ValueError, match="reference must be"):
        loss(source, target, reference[:, :1])


def test_source_features_stay_while_the_domains_merge():
    extractor = nn.Conv2d(3, 8, 1)
    before = copy.deepcopy(extractor)
    source = torch.randn(64, 3, 2, 2) * torch.tensor([1, 1, 0])[:, None, None]
    target = source.flip(0) + torch.tensor([0, 0, 3])[:, None, None]
    trained = train_extractor(
        extractor, source.split(16), target.split(12), steps=200, learning_rate=0.02
    )

    def gap(model):
        return (model(source).mean((0, 2, 3)) - model(target).mean((0, 2, 3))).norm()

    assert trained is extractor
    assert gap(trained) < 0.1 * gap(before)
    assert (trained(source) - before(source)).square().mean() < 0.01 * before(source).var()


def test_both_domains_share_one_forward_pass():
    extractor, seen, steps = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4)), [], []
    extractor.register_forward_pre_hook(lambda module, x: seen.append((module.training, len(x[0]))))
    source, target = [torch.randn(5, 3)], [torch.randn(2, 3), torch.randn(3, 3)]
    train_extractor(extractor.eval(), source, target, steps=3, on_step=lambda n, _: steps.append(n))
    assert [size for training, size in seen if training] == [7, 8, 7]
    assert [size for training, size in seen if not training] == [5, 5, 5]
    assert steps == [1, 2, 3]


class Ragged(nn.Linear):
    def forward(self, sets):
        mask = pad_sequence([torch.ones(len(rows)) for rows in sets], batch_first=True)
        return super().forward(pad_sequence(sets, batch_first=True)), mask


def test_ragged_batches_with_their_own_join():
    source, target = [[torch.randn(n, 3) for n in sizes] for sizes in [(2, 3), (6, 1, 4)]]
    extractor, loss, values = Ragged(3, 4), TwoStageLoss(4), []
    (s, source_mask), (t, target_mask) = extractor(source), extractor(target)
    wanted = loss.domain(s, t, progress=0, source_mask=source_mask, target_mask=target_mask)
    train_extractor(
        extractor,
        [source],
        [target],
        steps=1,
        loss=loss,
        join=lambda pair: pair[0] + pair[1],
        on_step=lambda _, value: values.append(value),
    )
    torch.testing.assert_close(values[0], wanted)


@pytest.mark.parametrize(
    "clone", [lambda m: m, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_a_frozen_extractor_ignores_its_parents_train(clone):
    extractor = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout())
    state = copy.deepcopy(extractor.state_dict())
    frozen = clone(freeze(extractor))
    model = nn.Sequential(frozen, nn.Linear(4, 1)).train()
    model(torch.randn(8, 3)).sum().backward()
    assert model[1].training and frozen.train() is frozen
    assert not any(part.training for part in frozen.modules())
    assert all(parameter.grad is None for parameter in frozen.parameters())
    torch.testing.assert_close(frozen.state_dict(), state, rtol=0, atol=0)


@pytest.mark.parametrize(
    "change, message",
    [
        ({"steps": 0}, "steps must be"),
        ({"learning_rate": -1e-3}, "learning_rate must be positive"),
        ({"extractor": freeze(nn.Linear(3, 4))}, "no trainable parameters"),
        ({"source": []}, "source has no batches"),
        ({"target": iter([torch.ones(2, 3)])}, "target has no batches left"),
        ({"target": [torch.full((2, 3), math.nan)]}, "loss is nan at step 1"),
    ],
)
def test_bad_input_is_named(change, message):
    batches = [torch.randn(4, 3)]
    given = {"extractor": nn.Linear(3, 4), "source": batches, "target": batches, "steps": 2}
    with pytest.raises(ValueError, match=message):
        train_extractor(**given | change)

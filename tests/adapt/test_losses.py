import io
import math

import pytest
import torch
import torch.nn.functional as F

from domaingap.torch import mmd2_reference
from vqa_adapt import (
    ClassConfusionLoss,
    DANNLoss,
    MMDLoss,
    MomentMatchingLoss,
    ramp,
    reverse_gradient,
)
from vqa_adapt.regions import as_rows
from vqa_adapt.standardize import standardize

WIDTH = 6
MAKERS = {
    "dann": lambda **options: DANNLoss(WIDTH, **options),
    "moments": MomentMatchingLoss,
    "mmd": MMDLoss,
}


@pytest.fixture(params=MAKERS)
def make(request):
    return MAKERS[request.param]


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def domains(*middle, dtype=torch.float32):
    scales = torch.logspace(-1, 1, WIDTH, dtype=dtype)
    source = torch.randn(9, *middle, WIDTH, dtype=dtype) * scales
    target = torch.randn(5, *middle, WIDTH, dtype=dtype) * scales * 1.5 + 1
    return source.requires_grad_(), target.requires_grad_()


def standardized(source, target):
    rows = torch.cat([source, target])
    rows = (rows - rows.mean(0)) / (rows.var(0) + 0.1 * rows.var(0).mean()).sqrt()
    return (rows / rows.square().mean().sqrt()).split([len(source), len(target)])


def assert_same(found, wanted, leaves):
    torch.testing.assert_close(found, wanted)
    torch.testing.assert_close(*(torch.autograd.grad(value, leaves) for value in (found, wanted)))


def test_ramp_is_the_papers():
    for progress in (0, 0.1, 0.5, 1):
        assert ramp(progress) == pytest.approx(2 / (1 + math.exp(-10 * progress)) - 1)
    assert ramp(None) == 1


@pytest.mark.parametrize("strength", [0, 0.3, 1, 7])
def test_reversal_keeps_values_and_turns_gradients(strength):
    x, upstream = torch.randn(4, 3, requires_grad=True), torch.randn(4, 3)
    y = reverse_gradient(x, strength)
    assert torch.equal(x, y)
    torch.testing.assert_close(torch.autograd.grad(y, x, upstream)[0], -strength * upstream)


def test_standardizing_has_the_true_gradient():
    assert torch.autograd.gradcheck(standardize, domains(dtype=torch.float64))


def test_moment_matching_follows_its_formula():
    leaves = domains()
    s, t = standardized(*leaves)
    wanted = sum(((s**k).mean(0) - (t**k).mean(0)).norm() for k in (1, 2)) / WIDTH**0.5
    assert_same(MomentMatchingLoss(weight=2)(*leaves, progress=0.1), 2 * ramp(0.1) * wanted, leaves)


def test_mmd_follows_its_formula():
    leaves = domains()
    wanted = mmd2_reference(
        *standardized(*leaves), torch.tensor([0.25, 0.5, 1]) * (2 * WIDTH) ** 0.5
    )
    assert_same(MMDLoss(weight=2)(*leaves, progress=0.1), 2 * ramp(0.1) * wanted, leaves)


def test_dann_scales_only_the_reversed_gradient_and_only_once():
    leaves, loss = domains(), DANNLoss(WIDTH, weight=2, damping=0)
    s, t = map(loss.discriminator, standardized(*leaves))
    wanted = -(F.logsigmoid(s).mean() + F.logsigmoid(-t).mean()) / 2
    found = loss(*leaves, progress=0.1)
    torch.testing.assert_close(found, wanted)
    inputs = [*leaves, *loss.parameters()]
    plain = torch.autograd.grad(wanted, inputs)
    expected = [-2 * ramp(0.1) * gradient for gradient in plain[:2]] + list(plain[2:])
    torch.testing.assert_close(list(torch.autograd.grad(found, inputs)), expected)


def test_damping_adds_the_squared_gap_between_the_means():
    leaves, loss, undamped = domains(), DANNLoss(WIDTH, damping=3), DANNLoss(WIDTH, damping=0)
    undamped.load_state_dict(loss.state_dict())
    s, t = standardized(*leaves)
    extra = 0.1 * ramp(0.1) * 3 * F.mse_loss(s.mean(0), t.mean(0))
    assert_same(loss(*leaves, progress=0.1), undamped(*leaves, progress=0.1) + extra, leaves)


def test_class_confusion_is_the_off_diagonal_of_the_confusion_matrix():
    logits = (4 * torch.randn(7, 5)).requires_grad_()
    p = (logits / 2.5).softmax(1)
    weights = 1 + (p * p.log()).sum(1, keepdim=True).exp().detach()
    matrix = F.normalize((weights * p).T @ p, p=1)
    wanted = 0.5 * ramp(0.2) * (matrix.sum() - matrix.trace()) / 5
    assert_same(ClassConfusionLoss()(logits, progress=0.2), wanted, [logits])


def test_class_confusion_does_not_reward_one_class_and_survives_impossible_ones():
    loss = ClassConfusionLoss(weight=1)
    assert loss(1000 * torch.eye(4)) == 0
    logits = torch.tensor([[0, -math.inf, -1000, -60]] * 4, requires_grad=True)
    value = loss(logits)
    assert value.item() == pytest.approx(0.75)
    assert torch.autograd.grad(value, logits)[0].abs().max() < 1e-3


@pytest.mark.parametrize("scale", [1e-5, 1e5])
def test_scale_changes_nothing_and_shrinking_gains_nothing(make, scale):
    loss, (source, target) = make(), domains()
    factor = torch.tensor(1.0, requires_grad=True)
    value = loss(source * factor * scale, target * factor * scale)
    torch.testing.assert_close(value, loss(source, target))
    assert abs(torch.autograd.grad(value, factor)[0]) < 1e-5


def test_maps_region_sets_and_vectors_agree(make):
    loss, leaves = make(), domains(2, 3)
    wanted = loss(*(x.flatten(0, 2) for x in leaves))
    torch.testing.assert_close(loss(*(x.flatten(1, 2) for x in leaves)), wanted)
    assert_same(loss(*(x.movedim(-1, 1).contiguous() for x in leaves)), wanted, leaves)


@pytest.mark.parametrize("middle", [(), (4,), (2, 3)])
def test_masked_regions_do_not_count_whatever_they_hold(make, middle):
    loss, leaves = make(), domains(*middle)
    masks = [torch.arange(x[..., 0].numel()).view(x.shape[:-1]) % 3 > 0 for x in leaves]
    padded = [x.masked_fill(~m[..., None], math.nan) for x, m in zip(leaves, masks, strict=True)]
    if len(middle) == 2:
        padded = [x.movedim(-1, 1) for x in padded]
    found = loss(*padded, source_mask=masks[0], target_mask=masks[1].long())
    assert_same(found, loss(leaves[0][masks[0]], leaves[1][masks[1]]), leaves)


@pytest.mark.parametrize("shape", [(4, 15, 1), (4, 1, 3, 5)])
@pytest.mark.parametrize("masked", [False, True])
def test_the_cap_draws_distinct_real_regions_and_reaches_them_all(shape, masked):
    features = torch.arange(60.0).view(shape)
    mask = features.squeeze() % 2 == 0 if masked else None
    draws = [set(as_rows("x", features, mask, 20).flatten().tolist()) for _ in range(40)]
    assert {len(draw) for draw in draws} == {20}
    assert set.union(*draws) == set(range(0, 60, 2 if masked else 1))


def test_the_cap_spares_vectors(make):
    for leaves, used in [(domains(), 9), (domains(7), 3)]:
        gradient = torch.autograd.grad(make(max_regions=3)(*leaves), leaves)[0]
        assert gradient.any(-1).sum() == used


@pytest.mark.parametrize(
    "source, target",
    [
        (torch.zeros(4, WIDTH), torch.zeros(3, WIDTH)),
        (torch.full((4, WIDTH), 0.1), torch.full((3, WIDTH), 0.1)),
        (torch.eye(WIDTH), torch.eye(WIDTH)),
        (torch.eye(WIDTH)[:3], torch.ones(1, WIDTH)),
    ],
    ids=["dead", "constant", "equal", "one sample"],
)
def test_degenerate_batches_give_finite_gradients(make, source, target):
    leaves = source.clone().requires_grad_(), target.clone().requires_grad_()
    value = make()(*leaves)
    assert value.isfinite()
    assert all(gradient.abs().max() < 10 for gradient in torch.autograd.grad(value, leaves))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_computes_in_float32(make, dtype):
    loss = make()
    leaves = [(500 * x).detach().to(dtype).requires_grad_() for x in domains(4)]
    with torch.autocast("cpu", dtype):
        found = loss(*leaves)
    assert_same(found, loss(*(x.float() for x in leaves)), leaves)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64])
def test_a_loss_cast_with_its_model_still_works(make, dtype):
    loss, leaves = make(), domains()
    wanted = loss(*leaves).item()
    found = loss.to(dtype)(*(x.to(dtype) for x in leaves))
    found.backward()
    assert found.item() == pytest.approx(wanted, abs=0.01)


def test_accuracy_is_balanced_and_only_follows_training():
    loss = DANNLoss(WIDTH)
    assert loss.accuracy == 0.5
    torch.nn.init.constant_(loss.discriminator[-1].bias, 100)  # always says "source"
    loss(torch.randn(90, WIDTH), torch.randn(10, WIDTH))
    assert loss.accuracy == pytest.approx(0.5)

    loss = DANNLoss(WIDTH)
    optimizer = torch.optim.Adam(loss.parameters(), 0.05)
    for _ in range(60):
        optimizer.zero_grad()
        loss(torch.randn(20, WIDTH), torch.randn(5, WIDTH) + 5).backward()
        optimizer.step()
    learned = loss.accuracy
    loss.eval()(torch.randn(20, WIDTH) + 5, torch.randn(5, WIDTH))
    assert loss.accuracy == learned > 0.95


def test_a_checkpoint_holds_all_state(make):
    loss, restored, leaves, file = make(), make(), domains(), io.BytesIO()
    loss(*leaves)
    torch.save(loss.state_dict(), file)
    restored.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    assert restored(*leaves[::-1]) == loss(*leaves[::-1])
    assert getattr(restored, "accuracy", None) == getattr(loss, "accuracy", None)


@pytest.mark.parametrize(
    "change, message",
    [
        ({"source": torch.ones(4, WIDTH, dtype=torch.long)}, "source must be a floating-point"),
        ({"target": torch.ones(WIDTH)}, r"target must be \(B, d\)"),
        ({"target": torch.ones(0, WIDTH)}, "not empty"),
        ({"target": torch.ones(4, 7)}, "6 channels and target 7"),
        ({"source_mask": torch.ones(9, 2)}, r"mask of source must be \(9,\)"),
        ({"target_mask": torch.zeros(5)}, "keeps nothing"),
        ({"target_mask": torch.tensor([0, 0, 0, -1e9, -1e9])}, "additive"),
        ({"progress": 17}, "from 0 to 1"),
    ],
)
def test_bad_input_is_named(make, change, message):
    source, target = domains()
    with pytest.raises(ValueError, match=message):
        make()(**{"source": source, "target": target, **change})


def test_bad_settings_are_named():
    for call, message in [
        (lambda: MMDLoss(weight=-1), "weight"),
        (lambda: MMDLoss(max_regions=1), "max_regions"),
        (lambda: DANNLoss(3, damping=-1), "damping"),
        (lambda: DANNLoss(3)(*domains()), "made for 3 channels, got 6"),
        (lambda: ClassConfusionLoss()(torch.ones(4, 1)), "2 or more classes"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()

import subprocess
import sys
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch.fx.experimental.proxy_tensor import make_fx

from tests import engine
from tests.engine import DEVICES, assert_matches, value_and_gradients
from vqamodels import _native
from vqamodels.nce import NO_TARGET, nce_loss

instruction_set = engine.instruction_set_fixture(_native)
on_devices = pytest.mark.parametrize("device", DEVICES)


def problem(batch=13, count=50, width=9, soft=False, device="cpu"):
    """Features, answers and a target. Row 1, if there is one, has no target."""
    generator = torch.Generator().manual_seed(0)
    rows = torch.randn(batch + count, width, generator=generator)
    rows *= torch.rand(batch + count, 1, generator=generator) * 4 + 0.1
    target = torch.randint(count, (batch,), generator=generator)
    target[0] = count - 1
    if soft:
        extra = torch.rand(batch, count, generator=generator) < 2 / count
        target = F.one_hot(target, count) + 0.3 * extra
    target[1:2] = 0 if soft else NO_TARGET
    return rows[:batch].to(device), rows[batch:].to(device), target.to(device)


def check(features, answers, target, temperature=1.0, reduction="none"):
    loss = partial(nce_loss, target=target, temperature=temperature, reduction=reduction)
    wanted = value_and_gradients(loss, features.double(), answers.double())
    # A float32 cosine is off by a few 1e-7, and the temperature magnifies that.
    assert_matches(value_and_gradients(loss, features, answers), wanted, 2e-6 + 3e-7 / temperature)


@pytest.mark.parametrize("soft", [False, True])
def test_it_is_cross_entropy_over_cosines_averaged_over_rows_with_a_target(soft):
    features, answers, target = problem(soft=soft)
    logits = F.cosine_similarity(features[:, None], answers[None], dim=2) / 0.5
    wanted = F.cross_entropy(logits, target, reduction="sum") / (len(features) - 1)
    assert torch.allclose(nce_loss(features, answers, target, 0.5), wanted)


@on_devices
@pytest.mark.parametrize("soft", [False, True])
@pytest.mark.parametrize("reduction", ["none", "mean"])
@pytest.mark.parametrize("shape", [(1, 2, 2), (31, 33, 32), (33, 3129, 300), (200, 431, 31)])
def test_values_and_gradients(instruction_set, device, soft, reduction, shape):
    check(*problem(*shape, soft=soft, device=device), reduction=reduction)


@on_devices
@pytest.mark.parametrize("temperature", [0.01, 0.1, 20.0])
def test_temperature(device, temperature):
    features, answers, target = problem(40, 700, 33, device=device)
    features[2], features[3] = answers[target[2]], -answers[target[3]]
    check(features, answers, target, temperature, "sum")


@on_devices
def test_more_answers_than_the_kernel_keeps_logits_for(device):
    check(*problem(130, 50_000, 5, device=device), reduction="sum")


@on_devices
@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_scores_far_from_one(device, scale):
    features, answers, target = problem(70, 200, soft=True, device=device)
    check(features, answers, target * scale)


@pytest.mark.gpu
def test_several_rounds_of_answers():
    check(*problem(1100, 40_001, 70, device="cuda"), 0.1, "mean")


@pytest.mark.gpu
@pytest.mark.parametrize("target", ["[0, 3]", "[-1, 0]", "[[1, 0, -0.5], [1, 0, 0]]"])
def test_a_bad_target_stops_the_device(target):
    script = f"""import torch, vqamodels
rows = torch.ones(5, 4, device="cuda")
print(float(vqamodels.nce_loss(rows[:2], rows[2:], torch.tensor({target}, device="cuda"))))"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode and "a target is an index out of range" in done.stdout + done.stderr


@on_devices
def test_zero_vectors_have_cosine_zero_and_a_moderate_gradient(device):
    features, answers, target = problem(device=device)
    features[0], answers[-1] = 0, 0
    check(features, answers, target)
    losses, gradient, _ = value_and_gradients(
        partial(nce_loss, target=target, reduction="none"), features, answers
    )
    assert float(losses[0]) == pytest.approx(torch.tensor(50.0).log().item())
    assert gradient[0].norm() < 3


@on_devices
@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_extreme_lengths(device, scale):
    features, answers, target = problem(device=device)
    check(features * scale, answers * scale, target)


@on_devices
def test_strided_and_identical_inputs(device):
    features, answers, target = problem(26, width=18, soft=True, device=device)
    check(features[::2, ::2], answers.T.contiguous().T[:, :9], target[::2])
    check(answers, answers, torch.arange(50, device=device, dtype=torch.int32))


@on_devices
def test_no_target_at_all_gives_zero(device):
    features, answers, target = problem(device=device)
    for rows in (13, 0):
        loss = partial(nce_loss, target=torch.full_like(target[:rows], NO_TARGET))
        assert not any(t.any() for t in value_and_gradients(loss, features[:rows], answers))


@on_devices
def test_nan_is_not_hidden(device):
    features, answers, target = problem(device=device)
    answers[7, 0] = torch.nan
    assert nce_loss(features, answers, target).isnan()


@pytest.mark.parametrize("frozen", [0, 1])
@pytest.mark.parametrize("reduction", ["none", "mean"])
def test_one_side_frozen_and_a_retained_graph(frozen, reduction):
    *inputs, target = problem()
    loss = partial(nce_loss, target=target, reduction=reduction)
    wanted = value_and_gradients(lambda f, a: loss(f, a).sum(), *inputs)[2 - frozen]
    leaf = inputs[1 - frozen].requires_grad_()
    value = loss(*inputs).sum() * -1.5
    found = [torch.autograd.grad(value, leaf, retain_graph=True)[0] for _ in range(2)]
    assert_matches(found, [wanted] * 2, 1e-6)


def test_no_matrix_of_logits_is_saved():
    features, answers, target = problem(64, 500, 4)
    sizes = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()), lambda t: t):
        nce_loss(features.requires_grad_(), answers.requires_grad_(), target)
    assert max(sizes) == answers.numel()


def test_a_tracer_sees_the_operator():
    inputs = problem()
    graph = make_fx(lambda f, a, t: nce_loss(f, a, t))(*inputs)
    changed = inputs[0].flip(0), *inputs[1:]
    assert graph(*changed) == nce_loss(*changed) != nce_loss(*inputs)


def test_forward_mode_and_torch_func():
    features, answers, target = problem()
    engine.assert_other_modes_agree(lambda rows: nce_loss(rows, answers, target), features)


def test_second_derivatives():
    features, answers, target = problem()

    def penalty(f, a):
        return torch.autograd.grad(nce_loss(f, a, target), f, create_graph=True)[0].norm()

    wanted = value_and_gradients(penalty, features.double(), answers.double())
    assert_matches(value_and_gradients(penalty, features, answers), wanted, 2e-5)


@on_devices
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_and_autocast(device, dtype):
    features, answers, target = problem(device=device)
    features, answers = features.to(dtype), answers.to(dtype)
    with torch.autocast(device, dtype):
        value, gradient, _ = value_and_gradients(
            partial(nce_loss, target=target), features, answers
        )
    assert (value.dtype, gradient.dtype) == (torch.float32, dtype)
    assert value == nce_loss(features.float(), answers.float(), target)


@on_devices
@pytest.mark.parametrize(("soft", "reduction"), [(False, "mean"), (True, "none")])
def test_opcheck(device, soft, reduction):
    features, answers, target = problem(soft=soft, device=device)
    leaves = features.clone().requires_grad_(), answers.clone().requires_grad_()
    arguments = *leaves, target, 0.5, reduction, not soft, not soft
    results = torch.library.opcheck(torch.ops.vqamodels.nce.default, arguments)
    rows = torch.ops.vqamodels.nce(*arguments)[1]
    arguments = features, answers, target, 0.5, rows, features[:, 0], True
    backward = torch.library.opcheck(torch.ops.vqamodels.nce_backward.default, arguments)
    assert {*results.values(), *backward.values()} == {"SUCCESS"}


@on_devices
@pytest.mark.parametrize("reduction", ["none", "mean"])
def test_compiles_without_a_graph_break(device, reduction):
    *inputs, target = problem(device=device)

    def loss(features, answers):
        return nce_loss(features, answers, target, 0.5, reduction)

    found = value_and_gradients(torch.compile(loss, fullgraph=True), *inputs)
    assert_matches(found, value_and_gradients(loss, *inputs), 1e-6)


def test_thread_count_changes_nothing():
    *inputs, target = problem(200, 2000, 40)
    before, results = torch.get_num_threads(), []
    for threads in (1, 2, 5):
        torch.set_num_threads(threads)
        results.append(value_and_gradients(partial(nce_loss, target=target), *inputs))
    torch.set_num_threads(before)
    for result in results[1:]:
        assert_matches(result, results[0], 0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("index", [-1, 50, 2**32 + 3])
def test_an_index_out_of_range_is_an_error(dtype, index):
    features, answers, target = problem()
    target[4] = index
    with pytest.raises(ValueError, match="index below 50"):
        nce_loss(features.to(dtype), answers, target)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"answers": torch.ones(50, 8)}, r"features \(B, d\)"),
        ({"target": torch.zeros(13)}, "integer indices"),
        ({"target": torch.zeros(13).bool()}, "integer indices"),
        ({"target": torch.zeros(13, 49)}, r"scores \(13, 50\)"),
        ({"target": -torch.ones(13, 50)}, "negative"),
        ({"temperature": 0}, "temperature"),
        ({"reduction": "average"}, "reduction"),
    ],
)
def test_bad_input(change, message):
    arguments = dict(zip(("features", "answers", "target"), problem(), strict=True))
    with pytest.raises(ValueError, match=message):
        nce_loss(**arguments | change)


def test_the_build_has_cuda_where_nvcc_is():
    engine.assert_has_cuda_where_nvcc_is(_native)


@pytest.mark.gpu
def test_never_waits_for_the_device():
    *inputs, target = problem(device="cuda")
    engine.assert_only_enqueues(partial(nce_loss, target=target), *inputs)


@on_devices
@pytest.mark.large
def test_indices_past_two_to_the_31(device, sparse_zeros):
    features, answers, _ = problem(2**11 + 1, 2**20, 2, device=device)
    scores = sparse_zeros((len(features), len(answers)), device)
    scores[-1, -5] = 1
    losses = nce_loss(features, answers, scores, reduction="none")
    wanted = nce_loss(features[-1:].double(), answers, scores[-1:])
    assert float(losses[-1]) == pytest.approx(float(wanted), rel=1e-6)
    assert not losses[:-1].any()

from functools import partial

import pytest

import domaingap
from domaingap import _native
from tests import engine
from tests.engine import DEVICES, assert_matches, value_and_gradients

torch = pytest.importorskip("torch")
from domaingap.torch import mmd2, mmd2_reference  # noqa: E402

instruction_set = engine.instruction_set_fixture(_native)
on_devices = pytest.mark.parametrize("device", DEVICES)


def pair(*batch, n=21, m=30, width=9, device="cpu"):
    rows = torch.randn(*batch, n + m, width, generator=torch.Generator().manual_seed(0)).to(device)
    return rows[..., :n, :], rows[..., n:, :] * 1.3 + 0.2


def check(x, y, tolerance=5e-6, **settings):
    loss = partial(mmd2, **settings)
    value, *gradients = value_and_gradients(loss, x, y)
    wanted, *wanted_gradients = value_and_gradients(loss, x.double(), y.double())
    assert_matches([value], [wanted], 5e-6, floor=0.1)
    assert_matches(gradients, wanted_gradients, tolerance)


@pytest.mark.parametrize("biased", [False, True])
@pytest.mark.parametrize("bandwidth", [None, 2.5, [1, 2, 8]])
def test_reference_agrees_with_the_array_library(bandwidth, biased):
    x, y = (rows.double() for rows in pair())
    wanted = domaingap.mmd2(x, y, bandwidth=bandwidth, biased=biased)
    assert float(mmd2(x, y, bandwidth=bandwidth, biased=biased)) == pytest.approx(wanted, abs=2e-6)


@on_devices
@pytest.mark.parametrize(
    ("batch", "n", "m", "width"),
    [((), 2, 2, 1), ((), 31, 33, 32), ((2, 3), 36, 17, 31), ((), 97, 200, 33), ((2,), 64, 64, 768)],
)
def test_values_and_gradients(instruction_set, device, batch, n, m, width):
    x, y = pair(*batch, n=n, m=m, width=width, device=device)
    check(x, y, bandwidth=[width**0.5 * factor for factor in (0.5, 1, 3)], biased=n % 2 == 1)


@on_devices
@pytest.mark.parametrize("count", [_native.MOST_CONSTANTS, _native.MOST_CONSTANTS + 1])
def test_many_bandwidths(device, count):
    check(*pair(device=device), bandwidth=range(1, count + 1))


@on_devices
def test_a_gradient_from_only_distant_pairs(device):
    check(*pair(width=64, device=device), tolerance=2e-5, bandwidth=1.6)


@pytest.mark.gpu
def test_several_rounds_of_rows():
    x, y = pair(2, n=2100, m=1703, width=70, device="cuda")
    check(x, y, bandwidth=[6, 12])
    assert torch.equal(mmd2(x, y, bandwidth=9), mmd2(x.requires_grad_(), y, bandwidth=9))


@on_devices
def test_each_item_of_a_batch_gets_its_own_median(device):
    x, y = pair(2, device=device)
    x[1], y[1] = x[1] * 100, y[1] * 100
    assert torch.allclose(mmd2(x, y), torch.stack([mmd2(x[i], y[i]) for i in (0, 1)]))
    check(x, y)


@on_devices
def test_strided_and_broadcast_inputs(device):
    x, y = pair(3, width=18, device=device)
    check(x[..., ::2], y[0].T.contiguous().T[:, :9], bandwidth=4.0)


@on_devices
@pytest.mark.parametrize(("scale", "offset"), [(1e-20, 0), (1e20, 0), (1, 5e5)])
def test_scale_and_offset(device, scale, offset):
    check(*(rows * scale + offset for rows in pair(device=device)), bandwidth=4.0 * scale)


@on_devices
def test_far_clusters_and_an_outlier(device):
    x, y = pair(device=device)
    check(x, y + 300, tolerance=1e-4, bandwidth=4.0)
    x[3] = 1e6
    check(x, y, bandwidth=4.0)


@on_devices
def test_identical_inputs_and_zero_vectors(device):
    x, _ = pair(device=device)
    for rows in (x, torch.zeros_like(x)):
        for found in value_and_gradients(partial(mmd2, biased=True), rows, rows):
            assert found.abs().max() < 1e-6


@on_devices
def test_nan_reaches_only_its_own_item(device):
    x, y = pair(2, device=device)
    x[0, 4, 2] = torch.nan
    assert mmd2(x, y, bandwidth=1.0).isnan().tolist() == [True, False]


@on_devices
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_and_autocast(device, dtype):
    dtype = getattr(torch, dtype)
    x, y = (rows.to(dtype) for rows in pair(device=device))
    with torch.autocast(device, dtype):
        value, gradient, _ = value_and_gradients(partial(mmd2, bandwidth=4.0), x, y)
    assert (value.dtype, gradient.dtype) == (torch.float32, dtype)
    assert value == mmd2(x.float(), y.float(), bandwidth=4.0)


@on_devices
@pytest.mark.parametrize("with_gradient", [False, True])
def test_opcheck(device, with_gradient):
    x, y = (rows.clone().requires_grad_() for rows in pair(2, device=device))
    arguments = x, y, x.new_tensor([2, 4]), False, with_gradient
    results = torch.library.opcheck(torch.ops.domaingap.mmd2.default, arguments)
    assert set(results.values()) == {"SUCCESS"}


@on_devices
@pytest.mark.parametrize("bandwidth", [None, [2.0, 4.0]])
def test_compiles_without_a_graph_break(device, bandwidth):
    def loss(x, y):
        return mmd2(x, y, bandwidth=bandwidth)

    inputs = pair(2, device=device)
    found = value_and_gradients(torch.compile(loss, fullgraph=True), *inputs)
    assert_matches(found, value_and_gradients(loss, *inputs), 1e-6)


@pytest.mark.parametrize("bandwidth", [None, 4.0])
def test_forward_mode_and_torch_func(bandwidth):
    x, y = pair()
    engine.assert_other_modes_agree(lambda rows: mmd2(rows, y, bandwidth=bandwidth), x)


def test_second_derivatives():
    def penalty(x, y):
        return torch.autograd.grad(mmd2(x, y, bandwidth=4.0), x, create_graph=True)[0].norm()

    x, y = pair()
    wanted = value_and_gradients(penalty, x.double(), y.double())
    assert_matches(value_and_gradients(penalty, x, y), wanted, 2e-5)


def test_a_learned_bandwidth_gets_its_gradient():
    x, y = pair()
    found = value_and_gradients(lambda width: mmd2(x, y, bandwidth=width), torch.tensor(3.0))
    wanted = value_and_gradients(lambda width: mmd2_reference(x, y, width[None]), torch.tensor(3.0))
    assert_matches(found, wanted, 1e-6)


def test_thread_count_changes_nothing():
    before, results = torch.get_num_threads(), []
    for threads in (1, 2, 5):
        torch.set_num_threads(threads)
        results.append(value_and_gradients(mmd2, *pair(4, n=150, m=120, width=100)))
    torch.set_num_threads(before)
    for result in results[1:]:
        assert_matches(result, results[0], 0)


@pytest.mark.parametrize(
    ("x", "y", "bandwidth", "message"),
    [
        ((1, 3), (4, 3), 1, "x must be"),
        ((4, 3), (4,), 1, "y must be"),
        ((4, 3), (4, 2), 1, "do not match"),
        ((2, 4, 3), (3, 4, 3), 1, "do not match"),
        ((4, 3), (4, 3), 0, "positive"),
        ((4, 3), (4, 3), 1e-60, "positive in float32"),
        ((4, 3), (4, 3), torch.tensor([1.0, -1.0]), "positive"),
    ],
)
def test_bad_input(x, y, bandwidth, message):
    with pytest.raises(ValueError, match=message):
        mmd2(torch.ones(x), torch.ones(y), bandwidth=bandwidth)


def test_empty_batch():
    assert mmd2(torch.ones(0, 4, 3), torch.ones(0, 5, 3)).shape == (0,)


@pytest.mark.gpu
def test_never_waits_for_the_device():
    x, y = pair(2, device="cuda")
    engine.assert_only_enqueues(partial(mmd2, bandwidth=[2, 4]), x, y)


@on_devices
@pytest.mark.large
def test_indices_past_two_to_the_31(device, sparse_zeros):
    x = sparse_zeros((2**15 + 1, 2, 2**15), device)
    x[-1, :, :9] = pair(n=2, device=device)[0]
    y = x[:1].expand_as(x) if device == "cuda" else sparse_zeros(x.shape, device)
    values = mmd2(x, y, bandwidth=3.0)
    assert values[-1] == mmd2(x[-1], y[-1], bandwidth=3.0) != values[0]

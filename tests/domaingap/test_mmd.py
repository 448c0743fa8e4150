import numpy as np
import pytest

import domaingap
from domaingap import _native
from tests import engine
from tests.domaingap.reference import assert_accurate, distances, normal_pair, reference_mmd2

instruction_set = engine.instruction_set_fixture(_native)


@pytest.mark.parametrize("biased", [False, True])
@pytest.mark.parametrize(
    ("n", "m", "width"), [(2, 2, 1), (31, 33, 32), (191, 193, 31), (400, 577, 33), (200, 150, 769)]
)
def test_sizes_that_fit_no_tile(instruction_set, n, m, width, biased):
    x, y = normal_pair(n, m, width)
    x[::7] *= 30  # off the grid
    found = domaingap.mmd2(x, y, bandwidth=width**0.5, biased=biased)
    assert_accurate(found, reference_mmd2(x, y, width**0.5, biased))


def _with(rows, index, value):
    rows = rows.copy()
    rows[index] = value
    return rows


AWKWARD = {
    "heavy tails": lambda x, y: (x / y[: len(x)], y / y[::-1]),
    "one huge outlier": lambda x, y: (_with(x, 5, 1e300), y),
    "one dominant column": lambda x, y: (
        _with(x, np.s_[:, 0], x[:, 0] * 1e4),
        _with(y, np.s_[:, 0], y[:, 0] * 1e4),
    ),
    "offset": lambda x, y: ((x + 5e5).astype(np.float32), (y + 5e5).astype(np.float32)),
    "tiny": lambda x, y: ((x * 1e-20).astype(np.float32), (y * 1e-20).astype(np.float32)),
    "huge": lambda x, y: ((x * 1e20).astype(np.float32), (y * 1e20).astype(np.float32)),
    "too tiny to square": lambda x, y: (x * 1e-300, y * 1e-300),
    "too huge to square": lambda x, y: (x * 1e300, y * 1e300),
    "mostly duplicates": lambda x, y: (_with(x, np.s_[20:], x[0]), _with(y, np.s_[60:], x[0])),
    "two close points": lambda x, y: (x[[0] * 300], _with(x[[0] * 400] + 0.1, np.s_[:99], y[:99])),
    "binary": lambda x, y: (x > 0, y > 0.2),
    "far clusters": lambda x, y: (
        _with(x, np.s_[:40], x[:40] + 1e9),
        _with(y, np.s_[:90], y[:90] + 1e9),
    ),
    "no gap": lambda x, y: (y[::2], y[1::2]),
}


@pytest.mark.parametrize("width", [3, 200])
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_data_at_the_reported_bandwidth(case, width):
    x, y = AWKWARD[case](*normal_pair(300, 400, width))
    result = domaingap.two_sample_test(x, y, permutations=1)
    assert_accurate(result.mmd2, reference_mmd2(x, y, result.bandwidth))
    assert result.mmd2 == pytest.approx(domaingap.mmd2(x, y), abs=1e-14)


@pytest.mark.parametrize("bandwidth", [1e-200, 1e-6, 0.05, 0.5, 1e3, 1e200])
def test_a_bandwidth_far_from_the_scale_of_the_data(bandwidth):
    x, y = normal_pair(300, 400, 8)
    x[:100], y[:50] = x[0], x[0] + 1e-6
    assert_accurate(domaingap.mmd2(x, y, bandwidth=bandwidth), reference_mmd2(x, y, bandwidth))


def test_real_surf_histograms(data):
    x, y = (np.load(data / "office_caltech" / f"{n}.npz")["features"] for n in ("dslr", "webcam"))
    result = domaingap.two_sample_test(x, y)
    assert_accurate(result.mmd2, reference_mmd2(x, y, result.bandwidth))


def test_the_default_bandwidth_is_the_median_distance_that_is_not_zero():
    x, y = normal_pair(40, 53, 5)
    x[:35] = y[:45] = 0
    apart = distances(*[np.vstack([x, y])] * 2)
    assert domaingap.two_sample_test(x, y).bandwidth == pytest.approx(np.median(apart[apart > 0]))


def test_constant_data():
    result = domaingap.two_sample_test(np.full((9, 2), 0.1), np.full((700, 2), 0.1))
    assert (result.mmd2, result.p_value, result.bandwidth) == (0, 1, 1)


def test_the_order_of_the_datasets_does_not_matter():
    x, y = normal_pair(900, 700, 12)
    assert domaingap.mmd2(x, y) == pytest.approx(domaingap.mmd2(y, x), abs=1e-14)
    assert domaingap.mmd2(x, x, biased=True) < 1e-14


def test_several_bandwidths():
    x, y = normal_pair(200, 250, 10)
    wanted = [reference_mmd2(x, y, bandwidth) for bandwidth in (0.5, 3, 40)]
    assert_accurate(domaingap.mmd2_profile(x, y, bandwidths=[0.5, 3, 40]), wanted)
    assert_accurate(domaingap.mmd2(x, y, bandwidth=np.array([0.5, 3, 40])), np.mean(wanted))
    assert_accurate(domaingap.two_sample_test(x, y, bandwidth=(0.5, 3, 40)).mmd2, np.mean(wanted))


def test_a_table_has_one_bandwidth():
    arrays = [*normal_pair(60, 210, 4), normal_pair(90, 2, 4, seed=1)[0] * 3]
    table = domaingap.gap_table(arrays, biased=True)
    wanted = [[reference_mmd2(a, b, table.bandwidth, True) for a in arrays] for b in arrays]
    assert_accurate(table.mmd2, wanted)
    assert_accurate(domaingap.mmd2_matrix(arrays, biased=True), wanted)


@pytest.mark.parametrize(
    "dtype", ["f2", "f4", ">f8", "g", "i1", "i2", "i4", "i8", "u1", "u2", "u8", "?", "O"]
)
def test_number_types(dtype):
    x, y = normal_pair(50, 60, 6)
    x, y = ((abs(rows) if dtype[0] == "u" else rows * 9).astype(dtype) for rows in (x, y))
    assert domaingap.mmd2(x, y) == domaingap.mmd2(x.astype(float), y.astype(float))


def test_lists_strides_and_memory_maps(tmp_path):
    x, y = normal_pair(100, 120, 12)
    np.save(tmp_path / "x.npy", np.asfortranarray(x))
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    wanted = domaingap.mmd2(x[::-2, ::3].copy(), y[:, ::3].copy())
    assert domaingap.mmd2(mapped[::-2, ::3], y[:, ::3].tolist()) == wanted
    assert domaingap.mmd2(x[:, 0], y[:, 0]) == domaingap.mmd2(x[:, :1], y[:, :1])


def test_tensors():
    torch = pytest.importorskip("torch")
    x, y = (torch.from_numpy(rows).bfloat16() for rows in normal_pair(30, 40, 3))
    wanted = domaingap.mmd2(x.double().numpy(), y.double().numpy())
    assert domaingap.mmd2(x, y.float().requires_grad_()) == wanted


@pytest.mark.parametrize("call", [domaingap.mmd2, domaingap.two_sample_test])
@pytest.mark.parametrize("dtype", ["f2", "f8"])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_value_that_is_not_finite_is_named(call, dtype, value):
    x, y = (rows.astype(dtype) for rows in normal_pair(30, 2000, 5))
    y[[1234, 1999], 4] = value
    with pytest.raises(ValueError, match="y has a NaN or infinite value in row 1234"):
        call(x, y)


@pytest.mark.parametrize(
    ("y", "bandwidth", "message"),
    [
        ([[1, 2]], None, "y needs at least 2 rows, got 1"),
        ([[1, 2, 3]] * 2, None, "y has 3 columns, but x has 2"),
        ([[1, 2], [3]], None, "y has 1 values in row 1"),
        ([["a", "b"]] * 2, None, "y must hold real numbers"),
        ([[np.nan] * 2] * 9, None, "y has a NaN or infinite value in row 0"),
        (np.ones((2, 2, 2)), None, "y must have shape"),
        (np.ma.masked_equal(np.eye(2), 0), None, "y has masked values"),
        *[
            (np.eye(2), bad, "bandwidth")
            for bad in (0, -1, np.nan, np.inf, [], "median", [1, 1e13])
        ],
    ],
)
def test_bad_input(y, bandwidth, message):
    with pytest.raises(ValueError, match=message):
        domaingap.mmd2(np.eye(2), y, bandwidth=bandwidth)

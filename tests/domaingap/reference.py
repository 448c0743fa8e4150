"""The float64 truth that the kernels are held to."""

import numpy as np


def normal_pair(n, m, width, seed=0, shift=0.3):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, width)), rng.normal(shift, size=(m, width))


def distances(a, b, unit=1.0):
    a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
    with np.errstate(over="ignore"):
        return np.stack([np.linalg.norm((b - row) / unit, axis=1) for row in a])


def kernel(a, b, bandwidth):
    with np.errstate(over="ignore"):
        return np.exp(-(distances(a, b, bandwidth) ** 2) / 2)


def reference_mmd2(x, y, bandwidth, biased=False):
    def within(rows):
        k = kernel(rows, rows, bandwidth)
        return k.mean() if biased else k[~np.eye(len(k), dtype=bool)].mean()

    return within(x) + within(y) - 2 * kernel(x, y, bandwidth).mean()


def assert_accurate(found, wanted):
    np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-6)

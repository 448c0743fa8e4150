"""By simulation: are the p-values calibrated, what do bundles cost in power, do intervals cover?"""

import numpy as np

import domaingap
from benchmarks.harness import print_table


def _plain(n, m):
    return lambda rng: (rng.normal(size=(n, 3)), rng.normal(size=(m, 3)), None)


def _tied(n, m):
    return lambda rng: (rng.poisson(0.3, (n, 2)), rng.poisson(0.3, (m, 2)), None)


def _grouped(count):
    def side(rng):
        labels = np.repeat(np.arange(count), rng.integers(1, 6, count))
        return rng.normal(size=(count, 3))[labels] + rng.normal(0, 0.3, (len(labels), 3)), labels

    def draw(rng):
        (x, x_labels), (y, y_labels) = side(rng), side(rng)
        return x, y, (x_labels, y_labels)

    return draw


# Each draws x, y and their groups from one distribution.
NULLS = {
    "plain": _plain(30, 50),
    "tied": _tied(60, 80),
    "grouped": _grouped(25),
    "bundled": _plain(521, 531),
    "bundled and tied": _tied(521, 531),
    "bundled and grouped": _grouped(521),
    "unequal": _plain(20, 600),
}


def rejection_rate(draw, level, trials, permutations):
    rng, rejected = np.random.default_rng(0), 0
    for seed in range(trials):
        x, y, groups = draw(rng)
        result = domaingap.two_sample_test(
            x, y, permutations=permutations, seed=seed, groups=groups
        )
        rejected += result.p_value <= level
    return rejected / trials


def coverage(rows, shift, copies, trials, confidence=0.95):
    """For unit Gaussians in 3 dimensions whose means differ by `shift` in each, at bandwidth 2."""
    truth = 2 * (4 / 6) ** 1.5 * (1 - np.exp(-3 * shift**2 / 12))
    rng, covered = np.random.default_rng(0), 0
    labels = np.repeat(np.arange(rows), copies)
    for _ in range(trials):
        x, y = rng.normal(size=(2, rows, 3))[:, labels]
        low, high = domaingap.two_sample_test(
            x,
            y + shift,
            bandwidth=2,
            permutations=1,
            groups=(labels, labels),
            confidence=confidence,
        ).interval
        covered += low <= truth <= high
    return covered / trials


def dense_test(x, y, bandwidth, permutations):
    """A p-value from the stored kernel matrix, with one product for all permutations."""
    n, m, z = len(x), len(y), np.concatenate([x, y])
    halves = (z * z).sum(1) / 2
    k = z @ z.T
    k -= halves[:, None]
    k -= halves
    k /= bandwidth**2
    np.fill_diagonal(np.exp(k, out=k), 0)
    members = np.tile((np.arange(n + m) < n).astype(k.dtype), (permutations + 1, 1))
    members[1:] = np.random.default_rng(0).permuted(members[1:], axis=1)
    rows = k.sum(1, dtype=np.float64)
    xx, with_x = ((members @ k) * members).sum(1, dtype=np.float64), members @ rows
    yy = rows.sum() - 2 * with_x + xx
    values = xx / (n * (n - 1)) + yy / (m * (m - 1)) - 2 * (with_x - xx) / (n * m)
    return (values >= values[0]).mean()


def power(n, m, trials=200):
    """How often each test rejects at 5%, on the same draws."""
    rng, rejected = np.random.default_rng(0), np.zeros(2)
    for seed in range(trials):
        x, y = rng.standard_normal((n, 10), np.float32), rng.standard_normal((m, 10), np.float32)
        y += (1 / n + 1 / m) ** 0.5
        ours = domaingap.two_sample_test(x, y, bandwidth=4, permutations=199, seed=seed).p_value
        rejected += np.array([ours, dense_test(x, y, 4, 199)]) <= 0.05
    return rejected / trials


if __name__ == "__main__":
    print_table(
        ["No gap", "rejected at 5%"],
        ((name, f"{rejection_rate(draw, 0.05, 1000, 99):.1%}") for name, draw in NULLS.items()),
    )
    print_table(
        ["Rows", "power with bundles", "power with single rows"],
        (
            (f"{n:,} and {m:,}", *(f"{rate:.1%}" for rate in power(n, m)))
            for n, m in ((1500, 1500), (100, 3000))
        ),
    )
    print_table(
        ["Coverage of 95% intervals", "shift 0", "0.1", "0.3", "1"],
        (
            (
                f"{rows} groups of {copies}",
                *(f"{coverage(rows, s, copies, 1000):.1%}" for s in (0, 0.1, 0.3, 1)),
            )
            for rows, copies in ((30, 1), (300, 1), (100, 4))
        ),
    )

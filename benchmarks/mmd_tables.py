"""domaingap's numerical library beside its peers. Arguments choose sections, as in `pair small`."""

import sys
from functools import partial
from itertools import combinations

import numpy as np
import torch

import domaingap
from benchmarks import mmd_peers as peers
from benchmarks.harness import duration, peak_megabytes, print_race, print_table, race
from benchmarks.mmd_statistics import dense_test


def datasets(count, rows, width):
    """Float32 Gaussians whose means drift apart, and a bandwidth near their median distance."""
    rng = np.random.default_rng(0)
    arrays = [rng.standard_normal((rows, width), np.float32) for _ in range(count)]
    for i, array in enumerate(arrays):
        array += 0.05 * i
    return arrays, (2 * width) ** 0.5


def pair_peers(bandwidth):
    fused, scales = peers.compiled(peers.dense_torch), peers.scales_of(bandwidth)
    return {
        "torch.compile": lambda x, y: float(
            fused(torch.from_numpy(x), torch.from_numpy(y), scales)
        ),
        "tiled numpy": partial(peers.tiled_numpy, bandwidth=bandwidth),
        "scikit-learn": partial(peers.scikit_learn, bandwidth=bandwidth),
        "geomloss": partial(peers.geomloss, bandwidth=bandwidth),
    }


def pair():
    def times(width):
        (x, y), bandwidth = datasets(2, 10_000, width)
        calls = {"ours": partial(domaingap.mmd2, bandwidth=bandwidth), **pair_peers(bandwidth)}
        assert abs(calls["ours"](x, y) - calls["tiled numpy"](x, y)) < 1e-5
        return race({name: partial(call, x, y) for name, call in calls.items()}, rounds=2)

    print_race("10,000 rows each", ((f"d = {d}", times(d)) for d in (20, 768, 2048)))


def table():
    arrays, bandwidth = datasets(9, 10_000, 768)
    others = {name: partial(call, *arrays[:2]) for name, call in pair_peers(bandwidth).items()}
    name = min((times := race(others, rounds=1)), key=times.get)
    peer = pair_peers(bandwidth)[name]
    peer(*arrays[:2])
    calls = {
        "`mmd2_matrix`": lambda: domaingap.mmd2_matrix(arrays),
        "`gap_table`, 1,000 permutations": lambda: domaingap.gap_table(arrays),
        f"{name}, pair by pair": lambda: [peer(x, y) for x, y in combinations(arrays, 2)],
    }
    times = race(calls, rounds=1, warm_up=False)
    print_table(
        ["Nine datasets of 10,000 × 768", "time"], ((n, duration(t)) for n, t in times.items())
    )


def permutations():
    (x, y), bandwidth = datasets(2, 2000, 768)
    calls = {
        "ours": lambda: domaingap.two_sample_test(x, y, bandwidth=bandwidth, permutations=200),
        "dense product": lambda: dense_test(x, y, bandwidth, 200),
    }
    times = race(calls, seconds=0.5)
    slow = {"torchdrift": lambda: peers.torchdrift_test(x, y, bandwidth, 200)}
    print_race(
        "200 permutations", [("2,000 × 768 each", times | race(slow, rounds=1, warm_up=False))]
    )


def small():
    def plain(x, y, bandwidth):
        if bandwidth is None:
            z = np.concatenate([x, y])
            norms = (z * z).sum(1)
            squared = (norms[:, None] + norms - 2 * z @ z.T)[np.triu_indices(len(z), 1)]
            bandwidth = float(np.median(squared)) ** 0.5
        return peers.dense(x, y, peers.scales_of(bandwidth), np.exp)

    def rows():
        for width in (20, 768, 2048):
            (x, y), given = datasets(2, 100, width)
            for label, bandwidth in (("given", given), ("median", None)):
                calls = {"ours": domaingap.mmd2, "plain numpy": plain}
                calls = {n: partial(call, x, y, bandwidth=bandwidth) for n, call in calls.items()}
                yield f"d = {width}, {label} bandwidth", race(calls)

    print_race("100 rows each", rows())


def awkward():
    """Data that leaves the 16-bit grid, in part or altogether."""
    (x, y), bandwidth = datasets(2, 4000, 768)
    tails = np.random.default_rng(1).standard_cauchy((len(y), 1)).astype(np.float32)
    cases = {
        "heavy tails": (y * tails, bandwidth),
        "clusters 100 bandwidths apart": (y + 140, bandwidth),
        "bandwidth a 20th of the median": (y, bandwidth / 20),
    }
    calls = {"ours": domaingap.mmd2, "tiled numpy": peers.tiled_numpy}
    rows = (
        (case, race({n: partial(call, x, other, bandwidth=width) for n, call in calls.items()}))
        for case, (other, width) in cases.items()
    )
    print_race("4,000 × 768 each", rows)


def prepared_test(rows, width):
    return partial(domaingap.two_sample_test, *datasets(2, rows, width)[0])


def memory():
    print_table(
        ["`two_sample_test`", "inputs", "peak beyond them"],
        (
            (
                f"{n:,} × {d} each",
                f"{8e-6 * n * d:.0f} MB",
                f"{peak_megabytes(prepared_test, n, d):.0f} MB",
            )
            for n, d in ((10_000, 2048), (100_000, 20), (100_000, 768))
        ),
    )


if __name__ == "__main__":
    for section in (pair, table, permutations, small, awkward, memory):
        if section.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            section()

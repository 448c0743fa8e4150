"""The two training losses beside torch, forward plus backward.

Arguments choose sections (`nce`, `mmd`, `step`, `memory`). `cuda` runs them on a GPU, and adds
`large_pair`. `tf32` lets the peers round their products' inputs to 11 bits there.
"""

import sys
from functools import partial

import torch
import torch.nn.functional as F

import domaingap
import domaingap.torch
from benchmarks import mmd_peers as peers
from benchmarks.harness import peak_megabytes, print_race, race
from vqamodels.nce import nce_loss

DEVICE = "cuda" if "cuda" in sys.argv[1:] else "cpu"


def leaf(*shape):
    return torch.randn(*shape, device=DEVICE).requires_grad_()


def finished(call):
    def run():
        call()
        if DEVICE == "cuda":
            torch.cuda.synchronize()

    return run


def backward(loss, leaves):
    return finished(lambda: torch.autograd.grad(loss(*leaves).sum(), leaves))


def plain_nce(features, answers, target):
    return F.cross_entropy(F.normalize(features) @ F.normalize(answers).T, target)


def linear_nce(features, answers, target):
    options = torch.nn.LinearCrossEntropyOptions()
    return F.linear_cross_entropy(
        F.normalize(features), F.normalize(answers), target, options=options
    )


def nce_contenders(batch, count):
    target = torch.randint(count, (batch,), device=DEVICE)
    calls = {"ours": nce_loss, "eager": plain_nce, "torch.compile": peers.compiled(plain_nce)}
    if hasattr(F, "linear_cross_entropy"):
        calls["linear_cross_entropy"] = linear_nce
    return {name: partial(call, target=target) for name, call in calls.items()}


def mmd_contenders(width):
    bandwidths = [(2 * width) ** 0.5 * 2.0**power for power in range(-2, 3)]
    scales = peers.scales_of(*bandwidths)
    return {
        "ours": partial(domaingap.torch.mmd2, bandwidth=bandwidths),
        "eager": partial(peers.dense_torch, scales=scales),
        "torch.compile": partial(peers.compiled(peers.dense_torch), scales=scales),
    }


def compete(contenders, *leaves):
    values = [float(loss(*leaves).detach().sum()) for loss in contenders.values()]
    assert max(values) - min(values) < 1e-3, values
    return race({name: backward(loss, leaves) for name, loss in contenders.items()})


def nce():
    sizes = [(32, 3129), (32, 16_119), (512, 3129), (512, 16_119), (512, 250_000)]
    rows = (
        (f"batch {b}, {a:,} answers", compete(nce_contenders(b, a), leaf(b, 300), leaf(a, 300)))
        for b, a in sizes
    )
    print_race("NCE, d = 300", rows)


def mmd():
    shapes = [(64, 1024), (512, 256), (512, 1024), (32, 36, 768)]
    shapes += [(4096, 1024)] * (DEVICE == "cuda")
    rows = (
        (" × ".join(map(str, s)), compete(mmd_contenders(s[-1]), leaf(*s), leaf(*s)))
        for s in shapes
    )
    print_race("MMD loss, 5 bandwidths", rows)


def step():
    """A linear layer on either side of the loss and an SGD update, so torch's threads are awake."""

    def times(contenders, rows, width):
        inputs = [torch.randn(count, 64, device=DEVICE) for count in rows]
        layers = torch.nn.ModuleList(torch.nn.Linear(64, width, device=DEVICE) for _ in rows)
        optimizer = torch.optim.SGD(layers.parameters(), 1e-3)

        def train(loss):
            optimizer.zero_grad()
            loss(*(layer(batch) for layer, batch in zip(layers, inputs, strict=True))).backward()
            optimizer.step()

        return race(
            {n: finished(partial(train, contenders[n])) for n in ("ours", "eager", "torch.compile")}
        )

    def rows():
        for batch in (32, 512):
            yield (
                f"NCE, batch {batch}, 3,129 answers",
                times(nce_contenders(batch, 3129), (batch, 3129), 300),
            )
        for batch in (64, 512):
            yield f"MMD, {batch} × 1024", times(mmd_contenders(1024), (batch, batch), 1024)

    print_race("A whole training step", rows())


def prepared_nce():
    def sized(batch, count):
        loss = partial(nce_loss, target=torch.randint(count, (batch,), device=DEVICE))
        return backward(loss, (leaf(batch, 300), leaf(count, 300)))

    sized(2, 4)()
    return sized(512, 250_000)


def gpu_megabytes(prepare):
    call = prepare()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    call()
    return (torch.cuda.max_memory_allocated() - before) / 1e6


def memory():
    peak = gpu_megabytes if DEVICE == "cuda" else peak_megabytes
    beyond = peak(prepared_nce) - (512 + 250_000) * 300 * 4e-6
    print(f"\nNCE, batch 512, 250,000 answers: {beyond:.0f} MB beyond inputs and gradients")


def large_pair():
    """One value and no gradient. From the host, ours is the path of tables, and peers copy too."""

    def rows(width):
        x, y = torch.randn(2, 10_000, width, device=DEVICE)
        bandwidth = (2 * width) ** 0.5
        dense = {"eager": peers.dense_torch, "torch.compile": peers.compiled(peers.dense_torch)}

        def by_peer(call, *sides):
            return call(*(side.to(DEVICE) for side in sides), peers.scales_of(bandwidth))

        for place, ours, sides in (
            ("device", domaingap.torch.mmd2, (x, y)),
            ("host", domaingap.mmd2, (x.cpu(), y.cpu())),
        ):
            calls = {"ours": partial(ours, *sides, bandwidth=bandwidth)}
            calls |= {name: partial(by_peer, call, *sides) for name, call in dense.items()}
            yield f"d = {width}, from the {place}", race({n: finished(c) for n, c in calls.items()})

    print_race("MMD, 10,000 rows each", (row for d in (20, 768, 2048) for row in rows(d)))


if __name__ == "__main__":
    chosen = set(sys.argv[1:]) - {"cuda", "tf32"}
    torch.set_float32_matmul_precision("high" if "tf32" in sys.argv else "highest")
    for section in (nce, mmd, step, memory, *[large_pair] * (DEVICE == "cuda")):
        if section.__name__ in chosen or not chosen:
            section()

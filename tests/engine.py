"""What the tests of both compiled packages need."""

import shutil

import pytest

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def instruction_set_fixture(native):
    """A fixture that runs its test once on each instruction set that this processor has."""

    @pytest.fixture(params=native.instruction_sets())
    def instruction_set(request):
        native.use_instruction_set(request.param)
        yield
        native.use_instruction_set(native.instruction_sets()[0])

    return instruction_set


def value_and_gradients(loss, *inputs):
    """The loss, then its gradients under uneven upstream weights."""
    import torch

    leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    value = loss(*leaves)
    upstream = torch.linspace(-1.5, 2, value.numel(), device=value.device).reshape(value.shape)
    return value.detach(), *torch.autograd.grad(value, leaves, upstream.to(value.dtype))


def assert_matches(found, wanted, tolerance, floor=1e-30):
    """Each tensor's worst error, relative to the largest wanted value or to `floor`."""
    for a, b in zip(found, wanted, strict=True):
        assert a.shape == b.shape
        assert (a.double() - b).abs().max() <= tolerance * max(b.abs().max(), floor)


def assert_other_modes_agree(loss, rows):
    import torch
    from torch.autograd import forward_ad

    leaf = rows.clone().requires_grad_()
    (gradient,) = torch.autograd.grad(loss(leaf), leaf)
    with forward_ad.dual_level():
        tangent = forward_ad.unpack_dual(loss(forward_ad.make_dual(rows, gradient))).tangent
    found = torch.func.grad(loss)(rows), tangent, torch.func.jvp(loss, (rows,), (gradient,))[1]
    assert_matches(found, [gradient, *[gradient.square().sum()] * 2], 1e-5)


def assert_only_enqueues(loss, *inputs):
    """Capturing a CUDA graph fails if anything waits for it or leaves the current stream."""
    import torch

    wanted = value_and_gradients(loss, *inputs)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        found = value_and_gradients(loss, *inputs)
    graph.replay()
    assert all(torch.equal(a, b) for a, b in zip(found, wanted, strict=True))
    torch.cuda.set_sync_debug_mode("error")
    try:
        value_and_gradients(loss, *inputs)
    finally:
        torch.cuda.set_sync_debug_mode("default")


def assert_has_cuda_where_nvcc_is(native):
    """The module has been imported by now, so this also shows that it needs no driver."""
    if not shutil.which("nvcc"):
        pytest.skip("no nvcc")
    assert native.cuda_built()
    assert shutil.which("nvidia-smi") or not native.cuda_usable()

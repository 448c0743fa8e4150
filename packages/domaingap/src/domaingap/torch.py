"""Squared MMD as a differentiable, batched torch loss, on the native CPU and CUDA kernels."""

from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from domaingap import _native
from domaingap._bandwidth import Bandwidth, as_bandwidths, median_distance
from domaingap._mmd import estimate

__all__ = ["mmd2", "mmd2_reference"]

_CUDA_BUILT = _native.cuda_built()
_FLOAT32 = torch.finfo(torch.float32)

_Widths = Tensor | list[float]


def mmd2(
    x: Tensor,
    y: Tensor,
    *,
    bandwidth: Bandwidth | Tensor = None,
    biased: bool = False,
) -> Tensor:
    """Squared MMD of x (..., n, d) against y (..., m, d), with gradients to both: shape (...).

    The kernel is exp(-|x - y|² / (2 bandwidth²)); a sequence of bandwidths averages their kernels.
    The default is each pair's own median distance, taken as a constant. Finding it waits for the
    device, which a given bandwidth never does. The result is float32, or float64 for float64 input.
    """
    _check(x, y)
    dtype = torch.float64 if torch.float64 in (x.dtype, y.dtype) else torch.float32
    if not x.dtype == y.dtype == dtype:
        x, y = x.to(dtype), y.to(dtype)
    if x.shape[:-2] != y.shape[:-2]:
        batch = torch.broadcast_shapes(x.shape[:-2], y.shape[:-2])
        x, y = x.expand(*batch, -1, -1), y.expand(*batch, -1, -1)

    widths = _bandwidths(bandwidth, x, y)
    tensors = (x, y, widths) if isinstance(widths, Tensor) else (x, y)
    learned = isinstance(widths, Tensor) and widths.requires_grad
    if dtype == torch.float64 or learned or not _has_kernel(*tensors):
        return mmd2_reference(x, y, _as_tensor(widths, x), biased)
    with_gradient = torch.is_grad_enabled() and (x.requires_grad or y.requires_grad)
    loss: Tensor = (
        torch.ops.domaingap.mmd2.default(x, y, _as_tensor(widths, x), biased, with_gradient)[0]
        if _traced(*tensors)
        else _Eager.apply(x, y, widths, biased, with_gradient)
    )
    return loss


def mmd2_reference(x: Tensor, y: Tensor, bandwidths: Tensor, biased: bool = False) -> Tensor:
    """The same in plain torch, for bandwidths (..., k). It stores the whole kernel matrix."""
    n, m = x.shape[-2], y.shape[-2]
    precise = torch.float32 if x.device.type == "mps" else torch.float64  # the product cancels
    z, bandwidths = torch.cat([x, y], -2).to(precise), bandwidths.to(precise)
    z = z - z.detach().median(-2, keepdim=True).values
    gram = z @ z.mT
    norms = gram.diagonal(dim1=-2, dim2=-1)
    squared = (norms[..., :, None] + norms[..., None, :] - 2 * gram).clamp(min=0)
    k = torch.exp(squared.unsqueeze(-3) / (-2 * bandwidths[..., None, None] ** 2)).mean(-3)
    xx, xy, yy = (block.sum((-2, -1)) for block in (k[..., :n, :n], k[..., :n, n:], k[..., n:, n:]))
    loss: Tensor = estimate(xx, xy, yy, n, m, biased)
    return loss.to(x.dtype)


def _check(x: Tensor, y: Tensor) -> None:
    for name, rows in (("x", x), ("y", y)):
        if not isinstance(rows, Tensor) or not rows.is_floating_point():
            found = getattr(rows, "dtype", type(rows))
            raise ValueError(f"mmd2: {name} must be a floating-point tensor, got {found}")
        if rows.dim() < 2 or rows.shape[-2] < 2 or rows.shape[-1] < 1:
            raise ValueError(f"mmd2: {name} must be (..., 2 or more, d), got {tuple(rows.shape)}")
    leading = zip(x.shape[-3::-1], y.shape[-3::-1], strict=False)
    if x.shape[-1] != y.shape[-1] or any(a != b and a != 1 and b != 1 for a, b in leading):
        raise ValueError(f"mmd2: x {tuple(x.shape)} and y {tuple(y.shape)} do not match")
    if x.device != y.device:
        raise ValueError(f"mmd2: x is on {x.device} and y on {y.device}")


def _bandwidths(bandwidth: Bandwidth | Tensor, x: Tensor, y: Tensor) -> _Widths:
    if bandwidth is None:
        medians: Tensor = torch.ops.domaingap.median_bandwidths(x.detach(), y.detach())
        return medians
    if isinstance(bandwidth, Tensor):
        if bandwidth.dim() > 1 or bandwidth.numel() == 0:
            raise ValueError(f"mmd2: expected one or more bandwidths, got {tuple(bandwidth.shape)}")
        return bandwidth.to(x.device, x.dtype, non_blocking=x.is_cuda).flatten()
    values = as_bandwidths(bandwidth)
    return values if len(values) <= _native.MOST_CONSTANTS else _as_tensor(values, x)


def _as_tensor(widths: _Widths, x: Tensor) -> Tensor:
    if isinstance(widths, Tensor):
        return widths
    if x.is_cuda:  # a copy from the host would wait for the device, or go stale in a CUDA graph
        return torch.stack([x.new_full((), value) for value in widths])
    return torch.tensor(widths, dtype=x.dtype, device=x.device)


def _has_kernel(*tensors: Tensor) -> bool:
    # The kernel has only reverse-mode autograd: neither tangents nor torch.func's transforms.
    if torch._C._are_functorch_transforms_active() or any(
        unpack_dual(tensor).tangent is not None for tensor in tensors
    ):
        return False
    device = tensors[0].device
    if device.type == "cuda" and _CUDA_BUILT:
        return torch.cuda.get_device_properties(device).major >= 8
    return device.type == "cpu"


def _traced(*tensors: Tensor) -> bool:
    """Whether a compiler, a mode or a subclass is watching, and needs the registered operator."""
    return (
        torch.compiler.is_compiling()
        or torch._C._len_torch_dispatch_stack() > 0
        or torch._C._is_tracing()
        or not {Tensor, torch.nn.Parameter}.issuperset(map(type, tensors))
    )


def _median_bandwidths(x: Tensor, y: Tensor) -> Tensor:
    xs, ys = (rows.detach().reshape(-1, *rows.shape[-2:]).cpu().numpy() for rows in (x, y))
    medians = [median_distance(pair, torch.get_num_threads()) for pair in zip(xs, ys, strict=True)]
    return x.new_tensor(medians).reshape(*x.shape[:-2], 1)


def _outputs(
    x: Tensor, y: Tensor, bandwidths: _Widths, biased: bool, with_gradient: bool
) -> tuple[Tensor, Tensor]:
    *batch, n, width = x.shape
    return x.new_empty(batch), x.new_empty((*batch, n + y.shape[-2] if with_gradient else 0, width))


def _launch(
    x: Tensor, y: Tensor, bandwidths: _Widths, biased: bool, with_gradient: bool
) -> tuple[Tensor, Tensor]:
    (*batch, n, width), m = x.shape, y.shape[-2]
    x, y = x.contiguous(), y.contiguous()
    loss, gradient = _outputs(x, y, bandwidths, biased, with_gradient)
    if loss.numel() == 0:
        return loss, gradient
    if isinstance(bandwidths, Tensor):
        kernels, constants = bandwidths.shape[-1], []
        bandwidths = bandwidths.expand(*batch, kernels).contiguous()
        array, known = bandwidths.data_ptr(), [] if x.is_cuda else bandwidths.flatten().tolist()
    else:
        kernels, constants, array, known = len(bandwidths), bandwidths, 0, bandwidths
    if not all(_FLOAT32.tiny <= value <= _FLOAT32.max for value in known):
        raise ValueError(f"mmd2: bandwidths must be positive in float32, got {bandwidths}")
    pointers = x.data_ptr(), y.data_ptr(), array, loss.data_ptr(), gradient.data_ptr()
    problem = _native.MmdLoss(pointers, loss.numel(), n, m, width, kernels, biased, constants)
    if x.is_cuda:
        with torch.cuda.device(index := x.get_device()):
            workspace = x.new_empty(problem.workspace_bytes() // 4)
            problem.run_cuda(workspace.data_ptr(), torch._C._cuda_getCurrentRawStream(index))
    else:
        problem.run_cpu(torch.get_num_threads())
    return loss, gradient


@cache
def _verify(device: torch.device) -> None:
    """Checks the CUDA kernel against the CPU's, which tests hold to the reference."""
    rows = torch.randn(
        2, 150, 70, generator=torch.Generator().manual_seed(0), dtype=torch.float32, device="cpu"
    )
    inputs = rows[:, :83], rows[:, 83:] * 1.5, rows.new_tensor([[8, 16], [12, 20]])
    x, y, widths = (tensor.to(device) for tensor in inputs)
    for found, wanted in zip(
        _launch(x, y, widths, False, True), _launch(*inputs, False, True), strict=True
    ):
        if not (found.cpu() - wanted).norm() <= 1e-4 * wanted.norm():
            raise RuntimeError(f"mmd2: the CUDA kernel is wrong on {device}; please report it")


def _run(x: Tensor, *others: Any) -> tuple[Tensor, Tensor]:
    if x.is_cuda and not torch.cuda.is_current_stream_capturing():
        _verify(x.device)
    return _launch(x, *others)


def _mmd2(
    x: Tensor, y: Tensor, bandwidths: Tensor, biased: bool, with_gradient: bool
) -> tuple[Tensor, Tensor]:
    """The losses (...) and, if asked for, their gradients at the pooled rows (..., n + m, d)."""
    kinds = {(tensor.dtype, tensor.device) for tensor in (x, y, bandwidths)}
    if kinds != {(torch.float32, x.device)} or y.shape != (*x.shape[:-2], y.shape[-2], x.shape[-1]):
        raise ValueError("domaingap::mmd2 takes float32 (..., n, d) and (..., m, d) on one device")
    return _run(x, y, bandwidths, biased, with_gradient)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    x, y, widths, ctx.biased, ctx.with_gradient = inputs
    ctx.constants, array = (None, widths) if isinstance(widths, Tensor) else (widths, None)
    ctx.save_for_backward(x, y, array, output[1])


def _set_up(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    _save(ctx, inputs, output)
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)


def _backward(ctx: Any, upstream: Tensor | None, *_: Tensor | None) -> tuple[Tensor | None, ...]:
    x, y, array, gradient = ctx.saved_tensors
    if upstream is None:
        return (None,) * 5
    if torch.is_grad_enabled():  # create_graph: the kernel has no second derivative
        bandwidths = _as_tensor(ctx.constants or array, x)
        reference = partial(mmd2_reference, bandwidths=bandwidths, biased=ctx.biased)
        pull_back = torch.func.vjp(reference, x, y)[1]
        return *pull_back(upstream), None, None, None
    if not ctx.with_gradient:
        gradient = torch.ops.domaingap.mmd2(x, y, array, ctx.biased, True)[1]
    scaled = gradient * (upstream[..., None, None] if upstream.dim() else upstream)
    return *scaled.split_with_sizes([x.shape[-2], y.shape[-2]], -2), None, None, None


class _Eager(torch.autograd.Function):
    """The operator without the dispatcher, which on a GPU takes longer than the kernel."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        _save(ctx, inputs, outputs := _run(*inputs))
        return outputs[0]

    backward = staticmethod(_backward)


# Registered by hand: `custom_op` costs more a call, and imports the compiler on the first.
_LIBRARY = torch.library.Library("domaingap", "DEF")
_LIBRARY.define("median_bandwidths(Tensor x, Tensor y) -> Tensor")
_LIBRARY.impl("median_bandwidths", _median_bandwidths, "CompositeExplicitAutograd")
torch.library.register_fake(
    "domaingap::median_bandwidths", lambda x, y: x.new_empty(*x.shape[:-2], 1)
)
_LIBRARY.define(
    "mmd2(Tensor x, Tensor y, Tensor bandwidths, bool biased, bool gradient) -> (Tensor, Tensor)"
)
for _device in ("CPU", "CUDA"):
    _LIBRARY.impl("mmd2", _mmd2, _device)
torch.library.register_fake("domaingap::mmd2", _outputs)
torch.library.register_autograd("domaingap::mmd2", _backward, setup_context=_set_up)

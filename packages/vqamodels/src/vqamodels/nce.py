"""MUTANT's noise-contrastive loss over the full answer set (Gokhale et al. 2020, Eq. 2)."""

import math
from functools import cache, partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from vqamodels import _native

NO_TARGET = _native.NO_TARGET

_CUDA_BUILT = _native.cuda_built()
# A scalar loss makes its gradients in the forward pass, which saves one product in four. Past this
# many values in the answers nothing is saved, and they would only take up memory until backward.
_EARLY_GRADIENT_VALUES = 6 << 20

_Outputs = tuple[Tensor, Tensor, Tensor, Tensor, Tensor]


def nce_loss(
    features: Tensor,
    answers: Tensor,
    target: Tensor,
    temperature: float = 1.0,
    reduction: str = "mean",
) -> Tensor:
    """-Σ_a target_a log softmax_a(cos(features, answers) / temperature), fused.

    Features are (B, d) and answers (A, d). The target is indices (B,), with -100 for a row that has
    none, or scores (B, A), used as they are. "mean" is over the rows that have a target, and is 0
    if none has. The result is float32, or float64 for float64 input.
    """
    _check(features, answers, target, temperature, reduction)
    dtype = torch.float64 if torch.float64 in (features.dtype, answers.dtype) else torch.float32
    if not features.dtype == answers.dtype == dtype:
        features, answers = features.to(dtype), answers.to(dtype)
    target = target.long() if target.dim() == 1 else target.to(dtype)
    if dtype == torch.float64 or target.requires_grad or not _has_kernel(features, answers, target):
        return nce_reference(features, answers, target, temperature, reduction)

    early = reduction != "none" and answers.numel() <= _EARLY_GRADIENT_VALUES
    early = early and torch.is_grad_enabled()
    to_answers = early and answers.requires_grad
    to_features = to_answers or (early and features.requires_grad)
    inputs = features, answers, target, temperature, reduction, to_features, to_answers
    traced = _traced(features, answers, target)
    loss: Tensor = torch.ops.vqamodels.nce.default(*inputs)[0] if traced else _Eager.apply(*inputs)
    return loss


def nce_reference(
    features: Tensor,
    answers: Tensor,
    target: Tensor,
    temperature: float = 1.0,
    reduction: str = "mean",
) -> Tensor:
    """The same in plain torch. It stores the (B, A) logits."""
    _check_range(target, len(answers))
    with torch.autocast("cuda" if features.is_cuda else "cpu", enabled=False):
        logits = _unit(features) @ _unit(answers).T / temperature
    losses = F.cross_entropy(logits, target, reduction="none", ignore_index=NO_TARGET)
    if reduction == "mean":
        labelled = target != NO_TARGET if target.dim() == 1 else target.sum(1) > 0
        return losses.sum() / labelled.sum().clamp(min=1)
    return losses.sum() if reduction == "sum" else losses


def _unit(rows: Tensor) -> Tensor:
    # A zero vector is left as it is: dividing by an epsilon would blow its gradient up.
    squared = rows.square().sum(1, keepdim=True)
    return rows * torch.where(squared == 0, 1, squared).rsqrt()


def _check(
    features: Tensor, answers: Tensor, target: Tensor, temperature: float, reduction: str
) -> None:
    if features.dim() != 2 or answers.shape[1:] != features.shape[1:] or answers.numel() == 0:
        found = f"{tuple(features.shape)} and {tuple(answers.shape)}"
        raise ValueError(f"nce_loss: expected features (B, d) and answers (A, d), got {found}")
    if not (features.is_floating_point() and answers.is_floating_point()):
        raise ValueError(f"nce_loss: expected floats, got {features.dtype} and {answers.dtype}")
    batch, count = features.shape[0], answers.shape[0]
    indices = target.shape == (batch,) and not (
        target.is_floating_point() or target.dtype == torch.bool
    )
    if not indices and target.shape != (batch, count):
        raise ValueError(
            f"nce_loss: expected integer indices ({batch},) or scores ({batch}, {count}) as the "
            f"target, got {target.dtype} {tuple(target.shape)}"
        )
    if not features.device == answers.device == target.device:
        found = f"{features.device}, {answers.device} and {target.device}"
        raise ValueError(f"nce_loss: expected tensors on one device, got {found}")
    if isinstance(temperature, Tensor) or not 0 < temperature < math.inf:
        raise ValueError(f"nce_loss: temperature must be a positive number, got {temperature}")
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"nce_loss: reduction must be mean, sum or none, got {reduction!r}")


def _check_range(target: Tensor, count: int) -> None:
    if target.numel() == 0:
        return
    if target.dim() == 1:
        valid = ((target >= 0) & (target < count) | (target == NO_TARGET)).all()
        message = f"nce_loss: each target must be an index below {count}, or {NO_TARGET} for none"
    else:
        valid, message = target.amin() >= 0, "nce_loss: target scores must not be negative or NaN"
    if target.device.type != "cpu" or torch.compiler.is_compiling():
        torch._assert_async(valid, message)  # reading `valid` would wait for the device
    elif not valid:
        raise ValueError(message)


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


def _launch(
    features: Tensor,
    answers: Tensor,
    target: Tensor,
    temperature: float,
    mean: bool = False,
    **more: Tensor,
) -> None:
    """Runs the kernel. `more` names its other arrays, all contiguous, as in csrc/nce_loss.h."""
    batch, (count, width) = features.shape[0], answers.shape
    if batch == 0:
        for name, tensor in more.items():
            tensor.fill_(name == "divisor")
        return
    more |= {"features": features.contiguous(), "answers": answers.contiguous()}
    more["indices" if target.dim() == 1 else "scores"] = target.contiguous()
    pointers = {name: tensor.data_ptr() for name, tensor in more.items()}
    problem = _native.NceLoss(pointers, batch, count, width, temperature, mean)
    if features.is_cuda:
        with torch.cuda.device(index := features.get_device()):
            workspace = features.new_empty(problem.workspace_bytes() // 4)
            problem.run_cuda(workspace.data_ptr(), torch._C._cuda_getCurrentRawStream(index))
    else:
        problem.run_cpu(torch.get_num_threads())


def _gradient_like(rows: Tensor, wanted: bool) -> Tensor:
    return rows.new_empty(rows.shape if wanted else (0,))


def _outputs(
    features: Tensor,
    answers: Tensor,
    target: Tensor,
    temperature: float,
    reduction: str,
    to_features: bool,
    to_answers: bool,
) -> _Outputs:
    batch = features.shape[0]
    return (
        features.new_empty((batch,) if reduction == "none" else ()),
        features.new_empty((batch, 2)),
        features.new_empty(()),
        _gradient_like(features, to_features or to_answers),
        _gradient_like(answers, to_answers),
    )


def _forward(
    features: Tensor,
    answers: Tensor,
    target: Tensor,
    temperature: float,
    reduction: str,
    to_features: bool,
    to_answers: bool,
) -> _Outputs:
    outputs = _outputs(features, answers, target, temperature, reduction, to_features, to_answers)
    ours, other = ("losses", "loss") if reduction == "none" else ("loss", "losses")
    arrays = dict(zip((ours, "rows", "divisor", "d_features", "d_answers"), outputs, strict=True))
    arrays[other] = features.new_empty(features.shape[0])
    _launch(features, answers, target, temperature, reduction == "mean", **arrays)
    return outputs


@cache
def _verify(device: torch.device) -> None:
    """Checks the CUDA kernel against the CPU's, which tests hold to the reference."""
    rows = torch.randn(
        400, 75, generator=torch.Generator().manual_seed(0), dtype=torch.float32, device="cpu"
    )
    inputs = rows[:70], rows[70:], torch.arange(70, device="cpu") * 3
    run = partial(_forward, temperature=0.1, reduction="mean", to_features=True, to_answers=True)
    for found, wanted in zip(run(*(t.to(device) for t in inputs)), run(*inputs), strict=True):
        if not (found.cpu() - wanted).norm() <= 1e-4 * wanted.norm():
            raise RuntimeError(f"nce_loss: the CUDA kernel is wrong on {device}; please report it")


def _run(features: Tensor, answers: Tensor, target: Tensor, *settings: Any) -> _Outputs:
    if not features.is_cuda:  # on a GPU the kernel checks the target
        _check_range(target, answers.shape[0])
    elif not torch.cuda.is_current_stream_capturing():
        _verify(features.device)
    return _forward(features, answers, target, *settings)


def _check_operands(features: Tensor, answers: Tensor, target: Tensor, *more: Tensor) -> None:
    """The operators can be called directly, and must not hand the kernel a wrong pointer."""
    _check(features, answers, target, 1, "none")
    floats = features, answers, *more, *([target] if target.dim() > 1 else [])
    if {(t.dtype, t.device) for t in floats} != {(torch.float32, features.device)} or (
        target.dim() == 1 and target.dtype != torch.int64
    ):
        raise ValueError("vqamodels::nce takes float32 values and int64 indices, on one device")


def _nce(
    features: Tensor,
    answers: Tensor,
    target: Tensor,
    temperature: float,
    reduction: str,
    to_features: bool,
    to_answers: bool,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """The loss; each row's peak logit and target share; the loss's divisor; the sum's gradients."""
    _check_operands(features, answers, target)
    return _run(features, answers, target, temperature, reduction, to_features, to_answers)


def _nce_backward(
    features: Tensor,
    answers: Tensor,
    target: Tensor,
    temperature: float,
    rows: Tensor,
    upstream: Tensor,
    to_answers: bool,
) -> tuple[Tensor, Tensor]:
    _check_operands(features, answers, target, rows, upstream)
    d_features, d_answers = _backward_outputs(features, answers, to_answers)
    _launch(
        features,
        answers,
        target,
        temperature,
        rows=rows.expand(len(features), 2).contiguous(),
        upstream=upstream.expand(len(features)).contiguous(),
        d_features=d_features,
        d_answers=d_answers,
    )
    return d_features, d_answers


def _backward_outputs(features: Tensor, answers: Tensor, *others: Any) -> tuple[Tensor, Tensor]:
    return _gradient_like(features, True), _gradient_like(answers, others[-1])


def _save(ctx: Any, inputs: tuple[Any, ...], output: _Outputs) -> None:
    *tensors, ctx.temperature, ctx.reduction, to_features, to_answers = inputs
    ctx.save_for_backward(*tensors, *output[1:3])
    complete = to_answers or (to_features and not tensors[1].requires_grad)
    ctx.early = output[3:] if ctx.reduction != "none" and complete else None


def _set_up(ctx: Any, inputs: tuple[Any, ...], output: _Outputs) -> None:
    _save(ctx, inputs, output)
    ctx.scale = Tensor.mul
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)


def _backward(ctx: Any, upstream: Tensor | None, *_: Tensor | None) -> tuple[Tensor | None, ...]:
    features, answers, target, rows, divisor = ctx.saved_tensors
    early, ctx.early = ctx.early, None  # handed over once; a retained graph computes them again
    to_answers = ctx.needs_input_grad[1]
    if upstream is None:
        return (None,) * 7
    weight = upstream / divisor if ctx.reduction == "mean" else upstream
    if torch.is_grad_enabled():  # create_graph: the kernel has no second derivative
        reference = partial(
            nce_reference, target=target, temperature=ctx.temperature, reduction=ctx.reduction
        )
        pull_back = torch.func.vjp(reference, features, answers)[1]
        d_features, d_answers = pull_back(upstream)
    elif early:
        d_features, d_answers = ctx.scale(early[0], weight), ctx.scale(early[1], weight)
    else:
        d_features, d_answers = torch.ops.vqamodels.nce_backward(
            features, answers, target, ctx.temperature, rows, weight, to_answers
        )
    return d_features, d_answers if to_answers else None, *(None,) * 5


class _Eager(torch.autograd.Function):
    """The operator without the dispatcher, which on a GPU takes longer than the kernel."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        _save(ctx, inputs, outputs := _run(*inputs))
        ctx.scale = Tensor.mul_  # nobody else holds the gradients, and a copy is slow
        return outputs[0]

    backward = staticmethod(_backward)


# Registered by hand: `custom_op` costs more a call, and imports the compiler on the first.
_LIBRARY = torch.library.Library("vqamodels", "DEF")
for _name, _kernel, _fake in (
    ("nce", _nce, _outputs),
    ("nce_backward", _nce_backward, _backward_outputs),
):
    _LIBRARY.define(_name + torch.library.infer_schema(_kernel, mutates_args=()))
    _LIBRARY.impl(_name, _kernel, "CPU")
    _LIBRARY.impl(_name, _kernel, "CUDA")
    torch.library.register_fake(f"vqamodels::{_name}", _fake)
torch.library.register_autograd("vqamodels::nce", _backward, setup_context=_set_up)

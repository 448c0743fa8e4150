"""MUTANT's noise-contrastive loss over the full answer set (Gokhale et al. 2020, Eq. 2)."""

import math
from functools import cache, partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from vqamodels import _native

NO_TARGET = -100  # as in torch's cross-entropy

_CUDA_BUILT = _native.cuda_built()
# A scalar loss makes its gradients in the forward pass, which saves one product in four. Past this
# many values in the answers nothing is saved, and they would only take up memory until backward.
_EARLY_GRADIENT_VALUES = 6 << 20

_Outputs = tuple[Tensor, Tensor, Tensor, Tensor]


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
    features, answers = features.to(dtype), answers.to(dtype)
    target = target.long() if target.dim() == 1 else target.to(dtype)
    if dtype == torch.float64 or target.requires_grad or not _has_kernel(features, answers, target):
        return nce_reference(features, answers, target, temperature, reduction)

    summed = reduction != "none"
    early = summed and torch.is_grad_enabled() and answers.numel() <= _EARLY_GRADIENT_VALUES
    to_answers = early and answers.requires_grad
    to_features = to_answers or (early and features.requires_grad)
    outputs: _Outputs = torch.ops.vqamodels.nce.default(
        features, answers, target, temperature, summed, to_features, to_answers
    )
    loss, rows = outputs[:2]
    return loss / rows[:, 1].count_nonzero().clamp(min=1) if reduction == "mean" else loss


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


def _launch(
    features: Tensor, answers: Tensor, target: Tensor, temperature: float, **more: Tensor
) -> None:
    """Runs the kernel. `more` names its other arrays, as in csrc/nce_loss.h."""
    _check(features, answers, target, temperature, "none")
    more |= {"features": features, "answers": answers}
    more["indices" if target.dim() == 1 else "scores"] = target
    arrays = {name: tensor.contiguous() for name, tensor in more.items()}
    for name, tensor in arrays.items():
        if tensor.dtype != (torch.int64 if name == "indices" else torch.float32):
            raise ValueError(f"vqamodels::nce cannot take {name} of {tensor.dtype}")
    if len(features) == 0:
        arrays["d_answers"].zero_()
        return
    pointers = {name: tensor.data_ptr() for name, tensor in arrays.items()}
    problem = _native.NceLoss(pointers, len(features), len(answers), answers.shape[1], temperature)
    if features.is_cuda:
        with torch.cuda.device(features.device):
            workspace = features.new_empty(problem.workspace_bytes(), dtype=torch.uint8)
            problem.run_cuda(workspace.data_ptr(), torch.cuda.current_stream().cuda_stream)
    else:
        problem.run_cpu(torch.get_num_threads())


def _gradient_like(rows: Tensor, wanted: bool) -> Tensor:
    return rows.new_empty(rows.shape if wanted else (0,))


def _outputs(
    features: Tensor,
    answers: Tensor,
    target: Tensor,
    temperature: float,
    summed: bool,
    to_features: bool,
    to_answers: bool,
) -> _Outputs:
    batch = features.shape[0]
    gradients = (
        _gradient_like(features, to_features or to_answers),
        _gradient_like(answers, to_answers),
    )
    return features.new_empty(() if summed else (batch,)), features.new_empty(batch, 2), *gradients


def _forward(
    features: Tensor,
    answers: Tensor,
    target: Tensor,
    temperature: float,
    to_features: bool,
    to_answers: bool,
) -> _Outputs:
    outputs = _outputs(features, answers, target, temperature, False, to_features, to_answers)
    names = "losses", "rows", "d_features", "d_answers"
    _launch(features, answers, target, temperature, **dict(zip(names, outputs, strict=True)))
    return outputs


@cache
def _verify(device: torch.device) -> None:
    """Checks the CUDA kernel against the CPU's, which tests hold to the reference."""
    rows = torch.randn(
        400, 75, generator=torch.Generator().manual_seed(0), dtype=torch.float32, device="cpu"
    )
    inputs = rows[:70], rows[70:], torch.arange(70, device="cpu") * 3
    features, answers, target = (tensor.to(device) for tensor in inputs)
    on_device = _forward(features, answers, target, 0.1, True, True)
    for found, wanted in zip(on_device, _forward(*inputs, 0.1, True, True), strict=True):
        if not (found.cpu() - wanted).norm() <= 1e-4 * wanted.norm():
            raise RuntimeError(f"nce_loss: the CUDA kernel is wrong on {device}; please report it")


def _nce(
    features: Tensor,
    answers: Tensor,
    target: Tensor,
    temperature: float,
    summed: bool,
    to_features: bool,
    to_answers: bool,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The loss; each row's peak logit and target share; the gradients of the sum, if asked for."""
    _check_range(target, len(answers))
    if features.is_cuda and not torch.cuda.is_current_stream_capturing():
        _verify(features.device)
    losses, rows, d_features, d_answers = _forward(
        features, answers, target, temperature, to_features, to_answers
    )
    return losses.sum() if summed else losses, rows, d_features, d_answers


def _nce_backward(
    features: Tensor,
    answers: Tensor,
    target: Tensor,
    temperature: float,
    rows: Tensor,
    upstream: Tensor,
    to_answers: bool,
) -> tuple[Tensor, Tensor]:
    d_features, d_answers = _backward_outputs(features, answers, to_answers)
    more = {"rows": rows.expand(len(features), 2), "upstream": upstream.expand(len(features))}
    _launch(
        features, answers, target, temperature, d_features=d_features, d_answers=d_answers, **more
    )
    return d_features, d_answers


def _backward_outputs(features: Tensor, answers: Tensor, *others: Any) -> tuple[Tensor, Tensor]:
    return _gradient_like(features, True), _gradient_like(answers, others[-1])


def _save(ctx: Any, inputs: tuple[Any, ...], output: _Outputs) -> None:
    *tensors, ctx.temperature, ctx.summed, to_features, to_answers = inputs
    ctx.save_for_backward(*tensors, output[1])
    complete = to_answers or (to_features and not tensors[1].requires_grad)
    ctx.early = output[2:] if ctx.summed and complete else None
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)


def _backward(ctx: Any, upstream: Tensor | None, *_: Tensor | None) -> tuple[Tensor | None, ...]:
    features, answers, target, rows = ctx.saved_tensors
    early, ctx.early = ctx.early, None  # handed over once; a retained graph computes them again
    to_answers = ctx.needs_input_grad[1]
    if upstream is None:
        return (None,) * 7
    if torch.is_grad_enabled():  # create_graph: the kernel has no second derivative
        reduction = "sum" if ctx.summed else "none"
        reference = partial(
            nce_reference, target=target, temperature=ctx.temperature, reduction=reduction
        )
        pull_back = torch.func.vjp(reference, features, answers)[1]
        d_features, d_answers = pull_back(upstream)
    elif early:
        # A fresh copy costs more than the kernel at small batches. A tracer needs one all the same.
        scale = Tensor.mul_ if type(early[0]) is Tensor else Tensor.mul
        d_features, d_answers = (scale(gradient, upstream) for gradient in early)
    else:
        d_features, d_answers = torch.ops.vqamodels.nce_backward(
            features, answers, target, ctx.temperature, rows, upstream, to_answers
        )
    return d_features, d_answers if to_answers else None, *(None,) * 5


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
torch.library.register_autograd("vqamodels::nce", _backward, setup_context=_save)

"""Saving a run in the middle, and taking it up again."""

from pathlib import Path
from typing import Any

import msgspec
import torch
from torch import Tensor, nn

from vqamodels.checkpoint import (
    Description,
    Progress,
    load_checkpoint,
    load_weights,
    save_checkpoint,
    section,
)
from vqamodels.config import Config, DataConfig, TrainingConfig

# Settings that change no weight. The data's own digest stands in for its paths.
_FREE = {"out", "data.train", "data.val", "data.mutants", "data.features", "data.answers"}
_FREE |= {"model.start", "training.workers", "training.log_every", "training.save_every"}
_DEFAULTS = msgspec.to_builtins(Config("", DataConfig("", [""]), TrainingConfig(epochs=1)))
_OWN_DATA = 128  # of a digest: the training and validation samples' hashes come first


def save_state(
    path: Path,
    description: Description,
    model: nn.Module,
    optimizer: torch.optim.Optimizer,
    scaler: Any,
) -> None:
    tensors = dict(model.state_dict())
    for name, parameter in model.named_parameters():
        for key, value in optimizer.state.get(parameter, {}).items():
            tensors[f"optimizer.{name}/{key}"] = value
    state = scaler.state_dict() if scaler else None
    save_checkpoint(path, msgspec.structs.replace(description, scaler=state), tensors)


def restore_state(
    path: Path,
    description: Description,
    model: nn.Module,
    optimizer: torch.optim.Optimizer,
    scaler: Any,
) -> Progress:
    """Loads the run saved at `path`, which must be the one that `description` describes."""
    saved, tensors = load_own_checkpoint(path, description)
    weights = {name: value for name, value in tensors.items() if not name.startswith("optimizer.")}
    if weights.keys() != model.state_dict().keys():
        raise ValueError(f"{path.parent} holds a run with other terms; choose another `out`")
    load_weights(model, weights, path)
    names = {parameter: name for name, parameter in model.named_parameters()}
    ordered = [names[p] for group in optimizer.param_groups for p in group["params"]]
    states = {i: section(tensors, f"optimizer.{name}/") for i, name in enumerate(ordered)}
    optimizer.load_state_dict(
        optimizer.state_dict() | {"state": {i: state for i, state in states.items() if state}}
    )
    if scaler and saved.scaler:
        scaler.load_state_dict(saved.scaler)
    return saved.progress


def load_own_checkpoint(
    path: Path, description: Description
) -> tuple[Description, dict[str, Tensor]]:
    """`load_checkpoint`, but a checkpoint of any other run than the one described is an error."""
    saved, tensors = load_checkpoint(path)
    saved.extractor.require_same(description.extractor, path, "the feature store")
    # A key that an earlier release did not have was then at its default.
    before, now = _flatten(_DEFAULTS) | _flatten(saved.config), _flatten(description.config)
    changed = [key for key in before if key not in _FREE and before[key] != now.get(key)]
    # The defaults of a user's backbone, or a pretrained model's sizes, are not in the config.
    options = msgspec.json.decode(msgspec.json.encode(description.options))
    changed += [
        f"the model's {key}" for key in saved.options if saved.options[key] != options.get(key)
    ]
    same_data = saved.data_digest[:_OWN_DATA] == description.data_digest[:_OWN_DATA]
    if not same_data or saved.vocabulary != description.vocabulary:
        changed.append("the data")
    elif saved.data_digest != description.data_digest:
        changed.append("its start, its target or how it adapts")
    if changed:
        raise ValueError(
            f"{path.parent} holds another run, which differs in {', '.join(changed)}; "
            "choose another `out`, or delete that folder"
        )
    return saved, tensors


def _flatten(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, dict) and not prefix:
            flat |= _flatten(value, f"{key}.")
        else:
            flat[prefix + key] = value
    return flat

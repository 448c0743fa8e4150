"""Continuing from a checkpoint. What is added to it leaves its answers to known words unchanged."""

from collections.abc import Iterable, Mapping

import torch
from msgspec.structs import replace
from tokenizers import Tokenizer
from torch import Tensor, nn

from vqamodels.backbones.base import Backbone
from vqamodels.checkpoint import (
    Description,
    Progress,
    checkpoint_file,
    load_checkpoint,
    load_weights,
    section,
)
from vqamodels.config import ModelConfig
from vqamodels.features.store import FeatureStore
from vqamodels.text import UNKNOWN, add_words


def load_start(
    model: ModelConfig, start: str, store: FeatureStore, questions: Iterable[str]
) -> tuple[Description, Backbone, dict[str, Tensor]]:
    """The checkpoint's backbone, with the questions' new words and any new adapter; its tensors."""
    path = checkpoint_file(start)
    saved, tensors = load_checkpoint(path)
    if saved.model != model.name:
        raise ValueError(f"{path} holds the model {saved.model!r}; give that as model.name")
    if saved.stem != (model.stem or saved.stem):
        raise ValueError(f"{path} has another stem; leave out model.stem")
    saved.extractor.require_same(store.extractor, path, "the feature store")
    tokenizer = Tokenizer.from_str(saved.tokenizer)
    added = add_words(tokenizer, questions)
    description = replace(
        saved,
        options=saved.options | model.options,
        tokenizer=tokenizer.to_str(),
        adapter=saved.adapter or model.adapter,
        progress=Progress(),
        scaler=None,
    )
    backbone = description.create_model()
    old = backbone.get_submodule("model" if description.adapter > saved.adapter else "")
    weights = section(tensors, "backbone.")
    for name, wanted in old.state_dict().items():
        if added and name in weights:
            weights[name] = _grown(weights[name], wanted.shape, added)
    load_weights(old, weights, path)
    return description, backbone, tensors


@torch.no_grad()
def copy_heads(objective: nn.Module, tensors: Mapping[str, Tensor]) -> None:
    """Heads and terms that the checkpoint also has go on from its weights."""
    for name, weight in objective.named_parameters():
        fits = name in tensors and tensors[name].shape == weight.shape
        if fits and weight.requires_grad and not name.startswith("backbone."):
            weight.copy_(tensors[name])


def _grown(weight: Tensor, shape: torch.Size, added: int) -> Tensor:
    """A new word starts as a copy of the unknown one, which is how it was read before."""
    for axis, (size, wanted) in enumerate(zip(weight.shape, shape, strict=False)):
        if size + added == wanted:
            weight = weight.index_select(axis, torch.tensor([*range(size), *[UNKNOWN] * added]))
    return weight

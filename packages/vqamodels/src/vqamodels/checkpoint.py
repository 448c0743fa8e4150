"""Checkpoints: one safetensors file with the weights and all that is needed to answer with them.

Tensors are named `backbone.*`, `mutant.*`, `terms.*` and, in the file a run resumes from,
`optimizer.*`. The metadata entry "vqamodels.checkpoint" holds a `Description` as JSON.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import safetensors.torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from vqadata.files import PathLike
from vqamodels.backbones import create_model
from vqamodels.backbones.base import Backbone
from vqamodels.config import Stem
from vqamodels.features.store import ExtractorInfo
from vqamodels.tensorfile import open_tensors, write_tensors
from vqamodels.vocabulary import Vocabulary

FORMAT = 1
BEST, LAST = "best.safetensors", "last.safetensors"


class Progress(msgspec.Struct, frozen=True):
    """How far a run has come. Accuracy is on validation, in percent."""

    step: int = 0
    best_step: int = 0
    best_accuracy: float = -1.0
    accuracies: tuple[float, ...] = ()  # of every validation so far


class Description(msgspec.Struct, frozen=True, kw_only=True):
    """Everything in a checkpoint but its tensors."""

    format: int = FORMAT
    model: str
    options: dict[str, Any]
    feature_dim: int
    extractor: ExtractorInfo
    vocabulary: Vocabulary
    tokenizer: str
    config: dict[str, Any]  # untyped, so that a later release's config cannot refuse it
    data_digest: str
    progress: Progress = Progress()
    scaler: dict[str, float | int] | None = None
    stem: Stem | None = None
    adapter: bool = False

    def create_model(self, pretrained: str | None = None) -> Backbone:
        """A backbone of this shape, with new weights."""
        return create_model(
            self.model,
            num_answers=len(self.vocabulary),
            vocab_size=Tokenizer.from_str(self.tokenizer).get_vocab_size(),
            feature_dim=self.feature_dim,
            pretrained=pretrained,
            stem=self.stem,
            adapter=self.adapter,
            **self.options,
        )


def checkpoint_file(path: PathLike) -> Path:
    """The file itself, or the chosen checkpoint of a run's folder."""
    return Path(path) / BEST if Path(path).is_dir() else Path(path)


def save_checkpoint(path: Path, description: Description, tensors: Mapping[str, Tensor]) -> None:
    # Copies, because safetensors refuses tensors that share memory, as a GRU's do under cuDNN.
    copies = {name: value.to("cpu", copy=True).contiguous() for name, value in tensors.items()}
    write_tensors(safetensors.torch.save_file, path, copies, "checkpoint", description)


def load_checkpoint(path: PathLike) -> tuple[Description, dict[str, Tensor]]:
    with open_tensors(path, "pt", "checkpoint", Description, FORMAT) as (description, file):
        names = file.keys()
        return description, {name: file.get_tensor(name) for name in names}


def load_weights(model: nn.Module, weights: Mapping[str, Tensor], path: PathLike) -> None:
    """Copies in the weights from `path`, which may not fit if a user has edited their module."""
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        first = str(error).splitlines()[1].strip()  # a heading, then a line for each weight
        raise ValueError(f"{path} does not fit the model's code or options: {first}") from None


def section(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """The tensors whose names start with `prefix`, without it."""
    return {k.removeprefix(prefix): value for k, value in tensors.items() if k.startswith(prefix)}

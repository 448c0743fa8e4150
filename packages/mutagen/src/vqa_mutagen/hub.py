"""Models from the Hugging Face hub or a folder. Importing this needs the extra `neural`."""

import io
import os
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import get_hf_file_metadata, hf_hub_url
from transformers import logging

from vqadata import atomic_write


def from_hub(loader: Any, name: str | os.PathLike[str], **options: Any) -> Any:
    """A quiet `loader.from_pretrained` that fails in one line, and runs no code of the model's."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        offline = Path(name).is_dir() or not _hub_answers(os.fspath(name))
        return loader.from_pretrained(
            name, trust_remote_code=False, local_files_only=offline, **options
        )
    except Exception as error:  # each file format's loader has errors of its own
        cause = str(error).strip().partition("\n")[0]
        raise ValueError(f"{loader.__name__} cannot load {name}: {cause}") from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def _hub_answers(name: str) -> bool:
    """One attempt, where a download would retry for minutes, even of a model that is cached."""
    try:
        get_hf_file_metadata(hf_hub_url(name, "config.json"))
    except Exception as error:  # a refusal is an answer, which the download will explain
        return bool(getattr(getattr(error, "response", None), "status_code", 500) < 500)
    return True


def load_network(loader: Any, name: str | os.PathLike[str], **options: Any) -> Any:
    """`from_hub` for a network, which must not be left with random weights."""
    network, report = from_hub(loader, name, output_loading_info=True, **options)
    if missing := sorted(report["missing_keys"]):
        raise ValueError(f"{name} lacks {len(missing)} of the model's weights: {missing[0]}, ...")
    return network


def best_device() -> torch.device:
    """A GPU if there is one."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def save_checkpoint(state: object, path: Path) -> None:
    """`torch.save`, atomically. Given the path, it would report a full disk as a RuntimeError."""
    torch.save(state, saved := io.BytesIO())
    with atomic_write(path) as temporary:
        temporary.write_bytes(saved.getbuffer())

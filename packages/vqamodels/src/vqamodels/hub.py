"""Loading from transformers: safetensors only, and nothing silently left empty or random."""

from pathlib import Path
from typing import Any

import torch
from huggingface_hub import get_hf_file_metadata, hf_hub_url
from transformers import PreTrainedTokenizerBase, logging


def from_hub(loader: Any, source: str, **options: Any) -> Any:
    """A quiet `loader.from_pretrained` on a hub name or a folder, which runs none of its code."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # its report lists the task heads that we drop on purpose
    try:
        loaded = loader.from_pretrained(
            source, trust_remote_code=False, local_files_only=_is_offline(source), **options
        )
    except ImportError as error:
        raise ValueError(f"{source} needs another package: {error}") from error
    except Exception as error:  # each file format's loader has errors of its own
        cause = str(error).strip().partition("\n")[0]
        kind = ValueError if isinstance(error, ValueError) else OSError
        raise kind(f"cannot load {source}: {cause}") from error
    finally:
        logging.set_verbosity(verbosity)
    # Without its files a tokenizer loads all the same, and reads every word as unknown.
    words = getattr(loaded, "tokenizer", loaded)
    if isinstance(words, PreTrainedTokenizerBase) and len(words) <= len(words.all_special_tokens):
        raise ValueError(f"{source} has no tokenizer files")
    return loaded


def load_pretrained(loader: Any, source: str, **options: Any) -> Any:
    """`from_hub` for a network, in evaluation mode.

    Weights that the file lacks are an error, apart from a pooler, which many files leave out.
    """
    options = {"dtype": torch.float32, **options}
    model, report = from_hub(
        loader, source, use_safetensors=True, output_loading_info=True, **options
    )
    missing = sorted(key for key in report["missing_keys"] if "pooler" not in key)
    if missing:
        raise ValueError(f"{source} lacks {len(missing)} of the model's weights: {missing[0]}, ...")
    return model.eval()


def _is_offline(source: str) -> bool:
    """Asks once. A download from a hub that is out of reach retries for minutes, cached or not."""
    if Path(source).is_dir():
        return True
    try:
        get_hf_file_metadata(hf_hub_url(source, "config.json"))
    except Exception as error:  # the hub's errors share no base class with its HTTP client's
        status: int = getattr(getattr(error, "response", None), "status_code", 500)
        return status >= 500  # a refusal is better explained by the download
    return False

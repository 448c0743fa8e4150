"""Loading transformers models: safetensors only, and no silently random weights."""

from typing import Any

import torch
from transformers import logging


def load_pretrained(loader: Any, source: str, **options: Any) -> Any:
    """`loader.from_pretrained` on a hub name or a folder, in evaluation mode.

    Weights that the file lacks are an error, apart from a pooler, which many files leave out.
    """
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # its report lists the task heads that we drop on purpose
    try:
        model, report = loader.from_pretrained(
            source,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
            **{"dtype": torch.float32, **options},
        )
    except ImportError as error:
        raise ValueError(f"{source} needs another package: {error}") from error
    finally:
        logging.set_verbosity(verbosity)
    missing = sorted(key for key in report["missing_keys"] if "pooler" not in key)
    if missing:
        raise ValueError(f"{source} lacks {len(missing)} of the model's weights: {missing[0]}, ...")
    return model.eval()

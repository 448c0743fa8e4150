"""VQA models, MUTANT's heads and one trainer. Each name loads its module on first use."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vqamodels.backbones import create_model, list_models
    from vqamodels.backbones.base import Backbone, Features, Inputs
    from vqamodels.config import Config, Stem, load_config, parse_config
    from vqamodels.features.extract import extract_features
    from vqamodels.features.extractors import create_extractor
    from vqamodels.features.store import FeatureStore
    from vqamodels.features.tsv import import_tsv
    from vqamodels.heads.mutant import MutantLoss
    from vqamodels.heads.term import Batch, Term
    from vqamodels.heads.vectors import answer_vectors
    from vqamodels.nce import nce_loss
    from vqamodels.prediction.predict import predict
    from vqamodels.prediction.trained import TrainedModel, ask
    from vqamodels.training.target import Target
    from vqamodels.training.trainer import Diverged, train

_MODULES = {
    "backbones": ["create_model", "list_models"],
    "backbones.base": ["Backbone", "Features", "Inputs"],
    "config": ["Config", "Stem", "load_config", "parse_config"],
    "features.extract": ["extract_features"],
    "features.extractors": ["create_extractor"],
    "features.store": ["FeatureStore"],
    "features.tsv": ["import_tsv"],
    "heads.mutant": ["MutantLoss"],
    "heads.term": ["Batch", "Term"],
    "heads.vectors": ["answer_vectors"],
    "nce": ["nce_loss"],
    "prediction.predict": ["predict"],
    "prediction.trained": ["TrainedModel", "ask"],
    "training.target": ["Target"],
    "training.trainer": ["Diverged", "train"],
}

__all__ = [
    "Backbone",
    "Batch",
    "Config",
    "Diverged",
    "FeatureStore",
    "Features",
    "Inputs",
    "MutantLoss",
    "Stem",
    "Target",
    "Term",
    "TrainedModel",
    "answer_vectors",
    "ask",
    "create_extractor",
    "create_model",
    "extract_features",
    "import_tsv",
    "list_models",
    "load_config",
    "nce_loss",
    "parse_config",
    "predict",
    "train",
]


def __getattr__(name: str) -> object:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

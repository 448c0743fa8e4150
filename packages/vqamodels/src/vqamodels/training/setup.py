"""Everything a run needs before its first step."""

import hashlib
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import torch
from msgspec.structs import replace
from tokenizers import Tokenizer

from vqadata import Sample, normalize_answer
from vqamodels.backbones import model_class, model_options
from vqamodels.backbones.base import Backbone
from vqamodels.checkpoint import (
    Description,
    Progress,
    checkpoint_file,
    load_checkpoint,
    load_weights,
    section,
)
from vqamodels.config import Config, ModelConfig, Stem
from vqamodels.encoding import EncodedSamples
from vqamodels.features.store import FeatureStore, content_key
from vqamodels.heads.term import Term
from vqamodels.heads.vectors import read_glove
from vqamodels.text import pretrained_tokenizer, word_tokenizer
from vqamodels.training.dataset import TrainingSet
from vqamodels.training.objective import Objective, build_objective
from vqamodels.training.splits import load_splits
from vqamodels.training.target import Target, TargetSet
from vqamodels.vocabulary import Vocabulary

TermFactory = Callable[[Backbone], Mapping[str, Term]]


class Setup(NamedTuple):
    objective: Objective
    train: TrainingSet
    val: list[Sample]
    val_inputs: EncodedSamples
    description: Description
    target: TargetSet | None


def set_up(config: Config, terms: TermFactory | None = None, target: Target | None = None) -> Setup:
    if target and not target.samples:
        raise ValueError("there are no target samples")
    model = config.model
    options = model_options(model.name, model.pretrained, model.options)
    store = FeatureStore(*config.data.features)
    samples, val = load_splits(config.data)
    torch.manual_seed(config.seed)
    if model.start:
        description, backbone = _continued(model, model.start, store)
    else:
        description, backbone = _new(config, options, store, samples, target)
    _freeze(backbone, model.freeze)

    tokenizer = Tokenizer.from_str(description.tokenizer)
    encoded = partial(
        EncodedSamples, tokenizer=tokenizer, store=store, shared=backbone.shares_images
    )
    programs = backbone.encode_programs(samples)
    train = TrainingSet(samples, description.vocabulary, tokenizer, encoded(samples), programs)
    unlabelled = TargetSet(target, encoded(target.samples)) if target else None
    digests = [train.digest(), _digest(val)]
    digests += [unlabelled.digest()] if unlabelled else []
    digests += [content_key(checkpoint_file(model.start))] if model.start else []
    description = replace(
        description, config=msgspec.to_builtins(config), data_digest="".join(digests)
    )
    objective = build_objective(config, backbone, train, terms(backbone) if terms else {})
    return Setup(objective, train, val, encoded(val), description, unlabelled)


def _new(
    config: Config,
    options: dict[str, Any],
    store: FeatureStore,
    samples: list[Sample],
    target: Target | None,
) -> tuple[Description, Backbone]:
    model, on_pixels = config.model, store.extractor.kind == "pixels"
    if model.stem and not on_pixels:
        raise ValueError("model.stem needs pixels; store them with `--extractor pixels:128`")
    given = _read_answers(config.data.answers) if config.data.answers else []
    vocabulary = Vocabulary.build(samples, config.data.min_answer_count, given)
    if source := model.tokenizer or model.pretrained:
        tokenizer = pretrained_tokenizer(source, model.max_tokens)
    else:
        worded = [*samples, *(target.samples if target and target.questions else ())]
        tokenizer = word_tokenizer((sample.question for sample in worded), model.max_tokens)
    description = Description(
        model=model.name,
        options=options | model_class(model.name).data_options(samples, vocabulary.labels),
        feature_dim=store.dim,
        extractor=store.extractor,
        vocabulary=vocabulary,
        tokenizer=tokenizer.to_str(),
        config={},
        data_digest="",
        stem=(model.stem or Stem()) if on_pixels else None,
        adapter=model.adapter,
    )
    backbone = description.create_model(model.pretrained)
    if model.word_vectors:
        _copy_word_vectors(backbone, tokenizer, model.word_vectors)
    return description, backbone


def _continued(model: ModelConfig, start: str, store: FeatureStore) -> tuple[Description, Backbone]:
    """The backbone of a checkpoint, with its answers and its words."""
    path = checkpoint_file(start)
    saved, tensors = load_checkpoint(path)
    if saved.model != model.name:
        raise ValueError(f"{path} holds the model {saved.model!r}; give that as model.name")
    if saved.stem != (model.stem or saved.stem) or model.adapter > saved.adapter:
        raise ValueError(f"{path} has another stem or no adapter; leave these keys out")
    saved.extractor.require_same(store.extractor, path, "the feature store")
    saved = replace(saved, options=saved.options | model.options, progress=Progress(), scaler=None)
    backbone = saved.create_model()
    load_weights(backbone, section(tensors, "backbone."), path)
    return saved, backbone


def _freeze(backbone: Backbone, names: list[str]) -> None:
    parameters = dict(backbone.named_parameters())
    for name in names:
        chosen = [value for key, value in parameters.items() if f"{key}.".startswith(f"{name}.")]
        if not chosen:
            parts = ", ".join(dict.fromkeys(key.partition(".")[0] for key in parameters))
            raise ValueError(f"cannot freeze {name!r}; the model's parts are {parts}")
        for parameter in chosen:
            parameter.requires_grad_(False)
    if not any(parameter.requires_grad for parameter in parameters.values()):
        raise ValueError("model.freeze leaves nothing to train")


def _digest(samples: list[Sample]) -> str:
    records = [(sample.image_id, sample.question, sample.answers) for sample in samples]
    return hashlib.sha256(msgspec.json.encode(records)).hexdigest()


def _read_answers(path: str) -> list[str]:
    try:
        answers = msgspec.json.decode(Path(path).read_text(encoding="utf-8-sig"), type=list[str])
    except ValueError as error:
        raise ValueError(f"{path} is not a JSON list of answers: {error}") from None
    return [normalize_answer(answer) for answer in answers]


@torch.no_grad()
def _copy_word_vectors(backbone: Backbone, tokenizer: Tokenizer, path: str) -> None:
    table, ids = backbone.word_embeddings().weight, tokenizer.get_vocab()
    for word, vector in read_glove(path, ids).items():
        if len(vector) != table.shape[1]:
            raise ValueError(
                f"{path} has vectors of {len(vector)} numbers, the model's words {table.shape[1]}"
            )
        table[ids[word]] = vector

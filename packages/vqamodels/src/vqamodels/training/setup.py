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
from vqamodels.checkpoint import Description, checkpoint_file
from vqamodels.config import Config, Stem
from vqamodels.encoding import EncodedSamples
from vqamodels.features.store import FeatureStore, content_key
from vqamodels.heads.term import Term
from vqamodels.heads.vectors import read_glove
from vqamodels.text import pretrained_tokenizer, word_tokenizer
from vqamodels.training.dataset import TrainingSet
from vqamodels.training.objective import Objective, build_objective
from vqamodels.training.splits import load_splits
from vqamodels.training.start import copy_heads, load_start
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
    options = model_options(model.name, None if model.start else model.pretrained, model.options)
    store = FeatureStore(*config.data.features)
    samples, val = load_splits(config.data)
    worded = [*samples, *(target.samples if target and target.questions else ())]
    questions = [sample.question for sample in worded]
    torch.manual_seed(config.seed)
    saved: Mapping[str, torch.Tensor] = {}
    if model.start:
        description, backbone, saved = load_start(model, model.start, store, questions)
    else:
        description, backbone = _new(config, options, store, samples, questions)
    _freeze(backbone, model.freeze)

    tokenizer = Tokenizer.from_str(description.tokenizer)
    encoded = partial(
        EncodedSamples, tokenizer=tokenizer, store=store, shared=backbone.shares_images
    )
    programs = backbone.encode_programs(samples)
    train = TrainingSet(samples, description.vocabulary, tokenizer, encoded(samples), programs)
    unlabelled = None
    if target:
        unlabelled = TargetSet(target, encoded(target.samples, store=store.beside(target.features)))
    digests = [train.digest(), _digest(val)]
    digests += [unlabelled.digest()] if unlabelled else []
    digests += [content_key(checkpoint_file(model.start))] if model.start else []
    description = replace(
        description, config=msgspec.to_builtins(config), data_digest="".join(digests)
    )
    objective = build_objective(config, backbone, train, terms(backbone) if terms else {})
    copy_heads(objective, saved)
    return Setup(objective, train, val, encoded(val), description, unlabelled)


def _new(
    config: Config,
    options: dict[str, Any],
    store: FeatureStore,
    samples: list[Sample],
    questions: list[str],
) -> tuple[Description, Backbone]:
    model, on_pixels = config.model, store.extractor.kind == "pixels"
    if model.stem and not on_pixels:
        raise ValueError("model.stem needs pixels; store them with `--extractor pixels:128`")
    given = _read_answers(config.data.answers) if config.data.answers else []
    vocabulary = Vocabulary.build(samples, config.data.min_answer_count, given)
    if source := model.tokenizer or model.pretrained:
        tokenizer = pretrained_tokenizer(source, model.max_tokens)
    else:
        tokenizer = word_tokenizer(questions, model.max_tokens)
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


def within(parameter: str, part: str) -> bool:
    """Whether a parameter's name lies under one of the names in `model.freeze`."""
    return f"{parameter}.".startswith(f"{part}.")


def _freeze(backbone: Backbone, names: list[str]) -> None:
    parameters = dict(backbone.named_parameters())
    for name in names:
        chosen = [value for key, value in parameters.items() if within(key, name)]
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

"""Everything a run needs before its first step."""

import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec
import torch
from tokenizers import Tokenizer

from vqadata import Sample, normalize_answer
from vqamodels.backbones import create_model, model_options
from vqamodels.backbones.base import Backbone
from vqamodels.checkpoint import Description
from vqamodels.config import Config
from vqamodels.encoding import EncodedSamples
from vqamodels.features.store import FeatureStore
from vqamodels.heads.term import Term
from vqamodels.heads.vectors import read_glove
from vqamodels.text import pretrained_tokenizer, word_tokenizer
from vqamodels.training.dataset import TrainingSet
from vqamodels.training.objective import Objective, build_objective
from vqamodels.training.splits import load_splits
from vqamodels.vocabulary import Vocabulary

TermFactory = Callable[[Backbone], Mapping[str, Term]]


class Setup(NamedTuple):
    objective: Objective
    train: TrainingSet
    val: list[Sample]
    val_inputs: EncodedSamples
    description: Description


def set_up(config: Config, terms: TermFactory | None = None) -> Setup:
    model = config.model
    options = model_options(model.name, model.pretrained, model.options)
    store = FeatureStore(*config.data.features)
    samples, val = load_splits(config.data)
    given = _read_answers(config.data.answers) if config.data.answers else []
    vocabulary = Vocabulary.build(samples, config.data.min_answer_count, given)
    if source := model.tokenizer or model.pretrained:
        tokenizer = pretrained_tokenizer(source, model.max_tokens)
    else:
        tokenizer = word_tokenizer((sample.question for sample in samples), model.max_tokens)
    train = TrainingSet(samples, vocabulary, tokenizer, store)

    torch.manual_seed(config.seed)
    backbone = create_model(
        model.name,
        num_answers=len(vocabulary),
        vocab_size=tokenizer.get_vocab_size(),
        feature_dim=store.dim,
        pretrained=model.pretrained,
        **options,
    )
    if model.word_vectors:
        _copy_word_vectors(backbone, tokenizer, model.word_vectors)
    description = Description(
        model=model.name,
        options=options,
        feature_dim=store.dim,
        extractor=store.extractor,
        vocabulary=vocabulary,
        tokenizer=tokenizer.to_str(),
        config=msgspec.to_builtins(config),
        data_digest=train.digest() + _digest(val),
    )
    objective = build_objective(config, backbone, train, terms(backbone) if terms else {})
    return Setup(objective, train, val, EncodedSamples(val, tokenizer, store), description)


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

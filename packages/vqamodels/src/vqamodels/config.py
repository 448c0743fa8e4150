"""A training run, as one typed TOML file. docs/training.md describes every key."""

import os
import tomllib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field
from msgspec.structs import replace

from vqadata.files import PathLike

Count = Annotated[int, Meta(ge=1)]
Weight = Annotated[float, Meta(ge=0)]
Positive = Annotated[float, Meta(gt=0)]


class _Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    pass


class DataConfig(_Section, frozen=True):
    train: str
    features: Annotated[list[str], Meta(min_length=1)]
    val: str | None = None
    holdout: Annotated[float, Meta(gt=0, lt=1)] = 0.02
    mutants: list[str] = field(default_factory=list)
    kinds: list[str] | None = None
    answers: str | None = None
    min_answer_count: Count = 1
    rebalance: bool = False

    def __post_init__(self) -> None:
        if self.rebalance and self.mutants:
            raise ValueError("rebalance is the control for mutants; use one or the other")


class Stem(_Section, frozen=True):
    """The 3×3 convolutions through which a model sees pixels. The defaults are RelNet's."""

    channels: Annotated[list[Count], Meta(min_length=1)] = field(default_factory=lambda: [24] * 4)
    strides: list[Count] = field(default_factory=lambda: [2] * 4)

    def __post_init__(self) -> None:
        if len(self.channels) != len(self.strides):
            raise ValueError("the stem needs as many strides as channels")


class ModelConfig(_Section, frozen=True):
    name: str = "updn"
    options: dict[str, Any] = field(default_factory=dict)
    pretrained: str | None = None
    tokenizer: str | None = None
    word_vectors: str | None = None
    max_tokens: Annotated[int, Meta(ge=3, le=512)] = 48
    stem: Stem | None = None
    adapter: bool = False
    start: str | None = None
    freeze: list[str] = field(default_factory=list)


class HeadsConfig(_Section, frozen=True):
    projection: Weight = 0.0
    type_exposure: Weight = 0.0
    pairwise: Weight = 0.0
    temperature: Positive = 1.0
    answer_vectors: str = "sentence-transformers/all-MiniLM-L6-v2"


class DebiasConfig(_Section, frozen=True):
    methods: list[Literal["lmh", "rubi", "areg", "css"]] = field(default_factory=list)
    lmh_entropy: Weight = 0.36
    areg_reversal: Weight = 0.1
    areg_entropy: Weight = 0.1

    def __post_init__(self) -> None:
        if {"lmh", "rubi"} <= set(self.methods):
            raise ValueError("lmh and rubi each replace the answer loss; choose one")


class TrainingConfig(_Section, frozen=True):
    epochs: Count | None = None
    steps: Count | None = None
    batch_size: Annotated[int, Meta(ge=2, multiple_of=2)] = 512
    questions_per_image: Count = 1
    answer_loss: Literal["sigmoid", "softmax"] = "sigmoid"
    optimizer: Literal["adamax", "adamw", "muon"] = "adamax"
    learning_rate: Positive = 2e-3
    weight_decay: Weight = 0.0
    schedule: Literal["constant", "linear"] = "constant"
    warmup: Annotated[float, Meta(ge=0, lt=1)] = 0.0
    clip: Positive = 0.25
    precision: Literal["fp32", "bf16", "fp16"] = "fp32"
    validate_every: Count | None = None
    keep: Literal["best", "last"] = "best"
    save_every: Count = 1000
    log_every: Count = 50
    workers: Annotated[int, Meta(ge=0)] = 2

    def __post_init__(self) -> None:
        if (self.epochs is None) == (self.steps is None):
            raise ValueError("give either epochs or steps")


class Config(_Section, frozen=True):
    out: str
    data: DataConfig
    training: TrainingConfig
    model: ModelConfig = ModelConfig()
    heads: HeadsConfig = HeadsConfig()
    debias: DebiasConfig = DebiasConfig()
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0


def parse_table[T](table: dict[str, Any], kind: type[T]) -> T:
    """Nested dictionaries as a struct. Unknown keys and wrong types raise ValueError."""
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        raise ValueError(str(error).replace("`$.", "`")) from None


def read_toml[T](path: PathLike, parse: Callable[[dict[str, Any]], T]) -> T:
    """What `parse` makes of a TOML file. Any ValueError names the file."""
    try:
        return parse(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
    except RecursionError:
        raise ValueError(f"{path}: the TOML is nested too deeply") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path}: not UTF-8 text; a config is a TOML file") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def place_path(folder: Path, name: str) -> str:
    """A config's path, which is relative to its folder."""
    return os.path.normpath(folder / Path(name).expanduser())


def parse_config(table: dict[str, Any]) -> Config:
    """A config from nested dictionaries. Unknown keys and wrong types raise ValueError."""
    return parse_table(table, Config)


def load_config(path: PathLike, overrides: dict[str, Any] | None = None) -> Config:
    """Reads a TOML file, whose paths are relative to itself.

    `overrides` maps dotted keys, such as "training.steps", to values; None removes a key. Their
    paths are relative to the working directory.
    """
    config = _rebase(read_toml(path, parse_config), Path(path).resolve().parent)
    table = msgspec.to_builtins(config)
    for key, value in (overrides or {}).items():
        *sections, name = key.split(".")
        section = table
        for part in sections:
            section = section.get(part)
            if not isinstance(section, dict):
                raise ValueError(f"cannot set {key}: there is no section {part!r}")
        if value is None and name in section:
            del section[name]
        else:
            section[name] = value
    return parse_config(table)


def _rebase(config: Config, folder: Path) -> Config:
    path = partial(place_path, folder)

    def path_or_name(name: str) -> str:
        local = name.startswith((".", "~")) or Path(path(name)).exists()
        return path(name) if local else name  # else it is on the hub

    data, model = config.data, config.model
    return replace(
        config,
        out=path(config.out),
        data=replace(
            data,
            train=path(data.train),
            val=data.val and path(data.val),
            answers=data.answers and path(data.answers),
            features=list(map(path, data.features)),
            mutants=list(map(path, data.mutants)),
        ),
        model=replace(
            model,
            name=path(model.name) if ".py:" in model.name else model.name,
            pretrained=model.pretrained and path_or_name(model.pretrained),
            tokenizer=model.tokenizer and path_or_name(model.tokenizer),
            word_vectors=model.word_vectors and path(model.word_vectors),
            start=model.start and path(model.start),
        ),
        heads=replace(config.heads, answer_vectors=path_or_name(config.heads.answer_vectors)),
    )

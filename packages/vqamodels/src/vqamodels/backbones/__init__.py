"""The models, one family a file, behind `create_model`."""

from __future__ import annotations  # else `inspect.signature` needs the names imported for types

import inspect
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import msgspec

from vqamodels.config import Stem
from vqamodels.plugins import import_callable, names_code

if TYPE_CHECKING:
    from vqamodels.backbones.base import Backbone

_MODELS = {
    "lxmert": "vqamodels.backbones.lxmert:Lxmert",
    "mac": "vqamodels.backbones.mac:Mac",
    "nscl": "vqamodels.backbones.nscl:Nscl",
    "question_only": "vqamodels.backbones.question_only:QuestionOnly",
    "relnet": "vqamodels.backbones.relnet:RelNet",
    "tbd": "vqamodels.backbones.tbd:Tbd",
    "updn": "vqamodels.backbones.updn:UpDn",
}
_SIZES = ("num_answers", "vocab_size", "feature_dim")


def list_models() -> list[str]:
    """The names that `create_model` knows."""
    return sorted(_MODELS)


def create_model(
    name: str,
    *,
    num_answers: int = 3129,
    vocab_size: int = 30522,
    feature_dim: int = 2048,
    pretrained: str | None = None,
    stem: Stem | None = None,
    adapter: bool = False,
    **options: Any,
) -> Backbone:
    """A backbone, at its paper's size unless `options` say otherwise.

    `name` is one of `list_models()`, or your own `Backbone` subclass as `module:Class` or
    `file.py:Class`. `pretrained` is a hub name or a folder to take the weights from.
    With a `stem` the model learns from pixels, and `feature_dim` is not used. An `adapter` is a
    trained residual block on stored features.
    """
    from vqamodels.backbones.perception import Adapter, Perceiving, PixelStem

    if stem is not None:
        if adapter:
            raise ValueError("an adapter is for stored features; on pixels the stem does its job")
        feature_dim = stem.channels[-1]
    sizes = dict(zip(_SIZES, (num_answers, vocab_size, feature_dim), strict=True))
    model = model_class(name)(**sizes, **model_options(name, pretrained, options))
    if pretrained is not None:
        model.load_pretrained(pretrained)
    if stem is not None or adapter:
        model = Perceiving(Adapter(feature_dim) if stem is None else PixelStem(stem), model)
    return model.train()


def model_options(name: str, pretrained: str | None, given: Mapping[str, Any]) -> dict[str, Any]:
    """Every option of a model, checked: enough to build it again, whatever later defaults are."""
    family = model_class(name)
    parameters = {
        key: parameter
        for key, parameter in inspect.signature(family.__init__, eval_str=True).parameters.items()
        if key not in ("self", *_SIZES)
    }
    options: dict[str, Any] = {
        key: parameter.default
        for key, parameter in parameters.items()
        if isinstance(parameter.default, int | float | str)
    }
    if pretrained is not None:
        options |= family.pretrained_options(pretrained)
    for key, value in given.items():
        if key not in parameters:
            raise ValueError(f"{name} has no option {key!r}; it has {', '.join(parameters)}")
        kind = parameters[key].annotation
        try:
            options[key] = msgspec.convert(value, Any if kind is inspect.Parameter.empty else kind)
        except msgspec.ValidationError as error:
            raise ValueError(f"option {key!r} of {name}: {error}") from None
    return options


def model_class(name: str) -> type[Backbone]:
    from vqamodels.backbones.base import Backbone

    if name not in _MODELS and not names_code(name):
        raise ValueError(f"unknown model {name!r}; choose {', '.join(_MODELS)} or module:Class")
    found = import_callable(_MODELS.get(name, name))
    if not (isinstance(found, type) and issubclass(found, Backbone)):
        raise ValueError(f"{name} is not a subclass of vqamodels.Backbone")
    return found

"""The training that adapts a source-only checkpoint: one stage, or two."""

import logging
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

import vqamodels
from vqa_adapt.vqa.probe import Probe, View
from vqa_adapt.vqa.settings import Adaptation, Side
from vqa_adapt.vqa.sides import extractor_names, lacks_adapter
from vqa_adapt.vqa.terms import Alignment, FirstStage
from vqamodels import Config, Target
from vqamodels.config import DebiasConfig, HeadsConfig

ADAPTED, EXTRACTOR = "adapted", "extractor"
_log = logging.getLogger("vqamodels.adapt")


def continued(config: Config, start: Path, share: float, frozen: Iterable[str] = ()) -> Config:
    """A shorter run from a checkpoint, which keeps its last step.

    Source accuracy would favour an early step, which is not yet adapted.
    """
    unit = "epochs" if config.training.steps is None else "steps"
    length: dict[str, Any] = {unit: math.ceil(getattr(config.training, unit) * share)}
    return replace(
        config,
        model=replace(config.model, start=str(start), freeze=[*config.model.freeze, *frozen]),
        training=replace(config.training, keep="last", **length),
    )


def train_stages(
    config: Config,
    settings: Adaptation,
    start: Path,
    target: Target,
    weights: Mapping[Side, float],
    probe: Probe,
    views: Mapping[Side, View],
) -> tuple[Path, Alignment]:
    """The adapted checkpoint, and the term that pulled its domains together."""
    strengths = {side: weight * settings.strength for side, weight in weights.items()}
    widths = {side: view.source.shape[1] for side, view in views.items()}
    identity = f"{settings.method} {strengths}"
    target = target._replace(questions="question" in weights, identity=identity)
    model = probe.open(start)
    backbone = model.backbone
    if lacks_adapter(config.model, model.description):
        if "image" in weights or config.model.adapter:
            behind = [f"model.{name}" for name in config.model.freeze]
            config = replace(config, model=replace(config.model, adapter=True, freeze=behind))
        else:
            backbone = backbone.get_submodule("model")  # type: ignore[assignment]
    extractor = extractor_names(backbone, next(probe.batches(model)), weights, config.model.freeze)
    task = [name for name, _ in backbone.named_parameters() if name not in extractor]
    del model, backbone  # training needs their memory
    terms: dict[str, Alignment] = {}

    def make_term(backbone: vqamodels.Backbone) -> dict[str, Alignment]:
        if settings.method == "two-stage":
            terms["adapt"] = FirstStage(backbone, strengths, widths)
        else:
            terms["adapt"] = Alignment(settings.method, strengths, widths)
        return terms

    def stage(name: str, start: Path, frozen: Iterable[str] = ()) -> Config:
        placed = replace(config, out=str(Path(config.out) / name))
        return continued(placed, start, settings.share, frozen)

    _log.info("adapting the %s side by %s", " and the ".join(weights), settings.method)
    if settings.method != "two-stage":
        result = vqamodels.train(stage(ADAPTED, start), make_term, target=target)
        return result.checkpoint, terms["adapt"]

    first = replace(stage(EXTRACTOR, start, task), heads=HeadsConfig(), debias=DebiasConfig())
    start = vqamodels.train(first, make_term, target=target).checkpoint
    _log.info("training the task on the frozen extractor")
    return vqamodels.train(stage(ADAPTED, start, extractor)).checkpoint, terms["adapt"]

"""Adapting a VQA model: train on the source, measure the gaps, adapt, and check for collapse."""

import logging
import math
import os
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import msgspec
import torch
from msgspec.structs import replace

import vqadata
import vqamodels
from vqa_adapt.collapse import CollapseMonitor
from vqa_adapt.vqa.probe import Gap, Probe, View
from vqa_adapt.vqa.report import write_report
from vqa_adapt.vqa.result import AdaptationResult, SideResult
from vqa_adapt.vqa.settings import SIDES, Adaptation, Side, parse_adaptation
from vqa_adapt.vqa.sides import extractor_names
from vqa_adapt.vqa.terms import Alignment, FirstStage
from vqadata import Sample
from vqadata.files import PathLike
from vqamodels import Config, Target, TrainedModel
from vqamodels.checkpoint import checkpoint_file, load_checkpoint
from vqamodels.config import DebiasConfig, HeadsConfig
from vqamodels.ranks import rank

_UNIT_GAP = 0.1  # at this gap a loss has its own default weight
_log = logging.getLogger("vqamodels.adapt")


def adapt(
    config: Config,
    target: PathLike | Iterable[Sample],
    settings: Adaptation | None = None,
    *,
    features: Iterable[PathLike] = (),
    source: PathLike | None = None,
) -> AdaptationResult:
    """Adapts the model of `config` to `target`, in `config.out`, or takes up the run that is there.

    The target's answers are dropped at once. `features` are its stores, if the config lacks them.
    `source` is a checkpoint or a run of `config` on the source alone; without it, one is trained.
    """
    settings = parse_adaptation(msgspec.to_builtins(settings or Adaptation()))
    unlabelled = _unlabelled(target)
    stores = list(dict.fromkeys([*config.data.features, *map(str, features)]))
    config = replace(config, data=replace(config.data, features=stores))
    store = vqamodels.FeatureStore(*stores)
    store.locate(unlabelled)  # refuse now, not after training on the source
    probe = Probe(vqadata.load(config.data.train), unlabelled, store)
    out = Path(config.out)
    with vqadata.claim_folder(out) if rank() == 0 else nullcontext():
        if source is None:
            _log.info("training on the source alone")
            source = vqamodels.train(adaptable(replace(config, out=str(out / "source")))).checkpoint
        start = checkpoint_file(source)
        if (trained := load_checkpoint(start)[0].model) != config.model.name:
            raise ValueError(f"{start} holds the model {trained!r}, not the config's")
        before = probe.views(start)
        gaps = {side: view.gap() for side, view in before.items()}
        weights = side_weights(settings, gaps)
        checkpoint, term = start, None
        if weights:
            checkpoint, term = _train(config, settings, start, unlabelled, weights, probe, before)
        after = probe.views(checkpoint)
        accuracies = [load_checkpoint(p)[0].progress.best_accuracy for p in (start, checkpoint)]
        sides = {}
        for side in before:
            monitor = CollapseMonitor()
            monitor.check(*map(torch.from_numpy, before[side]), source_accuracy=accuracies[0])
            health = monitor.check(
                *map(torch.from_numpy, after[side]),
                source_accuracy=accuracies[1],
                discriminator_accuracy=term.discriminator_accuracy(side) if term else None,
            )
            sides[side] = SideResult(weights.get(side, 0), gaps[side], after[side].gap(), health)
        result = AdaptationResult(str(checkpoint), str(start), settings, *accuracies, sides)
        if rank() == 0:
            write_report(out, result, before, after)
    return result


def side_weights(settings: Adaptation, gaps: Mapping[Side, Gap]) -> dict[Side, float]:
    """The sides to adapt, each weighted by its gap: a slight shift needs only a gentle pull."""
    if settings.side == "auto":
        chosen = [side for side, gap in gaps.items() if gap.significant]
    else:
        chosen = [side for side in SIDES if settings.side in (side, "both")]
    if not gaps.keys() >= set(chosen):
        raise ValueError("the model does not look at the image; adapt its question side")
    return {side: max(round(gaps[side].mmd2 / _UNIT_GAP, 1), 0.1) for side in chosen}


def _unlabelled(target: PathLike | Iterable[Sample]) -> list[Sample]:
    """Questions and images alone: no answer, type, choice or program."""
    samples = vqadata.load(target) if isinstance(target, str | os.PathLike) else target
    return [Sample(s.question_id, s.image_id, s.question, [], s.image) for s in samples]


def adaptable(config: Config) -> Config:
    """UpDn pools the stored features themselves, so it needs an adapter to have an image side."""
    if config.model.name != "updn" or config.model.start:
        return config
    stored = vqamodels.FeatureStore(*config.data.features).extractor.kind != "pixels"
    return replace(config, model=replace(config.model, adapter=stored))


def continued(config: Config, start: Path, share: float, frozen: Iterable[str] = ()) -> Config:
    """A shorter run from a checkpoint, which keeps its last step.

    Source accuracy would favour an early step, which is not yet adapted.
    """
    unit = "epochs" if config.training.steps is None else "steps"
    length: dict[str, Any] = {unit: math.ceil(getattr(config.training, unit) * share)}
    freeze = [*config.model.freeze, *frozen]
    return replace(
        config,
        model=replace(config.model, start=str(start), adapter=False, freeze=freeze),
        training=replace(config.training, keep="last", **length),
    )


def _train(
    config: Config,
    settings: Adaptation,
    start: Path,
    samples: list[Sample],
    weights: Mapping[Side, float],
    probe: Probe,
    views: Mapping[Side, View],
) -> tuple[Path, Alignment]:
    strengths = {side: weight * settings.strength for side, weight in weights.items()}
    widths = {side: view.source.shape[1] for side, view in views.items()}
    identity = f"{settings.method} {strengths}"
    target = Target(samples, "question" in weights, identity)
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
        result = vqamodels.train(stage("adapted", start), make_term, target=target)
        return result.checkpoint, terms["adapt"]

    model = TrainedModel(start, trust_code=True)
    extractor = extractor_names(model.backbone, next(probe.batches(model)), weights)
    task = [name for name, _ in model.backbone.named_parameters() if name not in extractor]
    first = replace(stage("extractor", start, task), heads=HeadsConfig(), debias=DebiasConfig())
    start = vqamodels.train(first, make_term, target=target).checkpoint
    _log.info("training the task on the frozen extractor")
    return vqamodels.train(stage("adapted", start, extractor)).checkpoint, terms["adapt"]

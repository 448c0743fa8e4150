"""Adapting a VQA model: train on the source, measure the gaps, adapt, and check for collapse."""

import dataclasses
import logging
import os
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from pathlib import Path

import msgspec
import torch
from msgspec.structs import replace

import vqadata
import vqamodels
from vqa_adapt.collapse import CollapseMonitor, CollapseReport
from vqa_adapt.vqa.probe import Gap, Measurement, Probe
from vqa_adapt.vqa.report import write_report
from vqa_adapt.vqa.result import AdaptationResult, SideResult
from vqa_adapt.vqa.settings import SIDES, Adaptation, Side
from vqa_adapt.vqa.stages import ADAPTED, train_stages
from vqa_adapt.vqa.terms import Alignment
from vqadata import Sample
from vqadata.files import PathLike
from vqamodels import Config, Target
from vqamodels.checkpoint import BEST, checkpoint_file
from vqamodels.config import parse_table
from vqamodels.ranks import on_first, rank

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

    The target's answers are dropped at once. `features` are its stores, if not the config's.
    `source` is a checkpoint or a run of `config` on the source alone; without it, one is trained.
    """
    settings = parse_table(msgspec.to_builtins(settings or Adaptation()), Adaptation)
    unlabelled = Target(_unlabelled(target), features=list(features))
    probe, out = Probe(config, unlabelled), Path(config.out)
    with vqadata.claim_folder(out) if rank() == 0 else nullcontext():
        if source is None:
            _log.info("training on the source alone")
            source = vqamodels.train(replace(config, out=str(out / "source"))).checkpoint
        start = checkpoint_file(source)
        before = on_first(lambda: probe.measure(start))  # devices may round a gap differently
        checkpoint, term = start, None
        if weights := side_weights(settings, before.gaps):
            checkpoint, term = train_stages(
                config, settings, start, unlabelled, weights, probe, before.views
            )
        elif (out / ADAPTED / BEST).exists():
            raise ValueError(
                f"{out} holds a run that adapted to another target; choose a new `out`"
            )

        def finish() -> AdaptationResult:
            after = probe.measure(checkpoint) if weights else before
            sides = {
                side: SideResult(
                    weights.get(side, 0), gap, after.gaps[side], _health(side, before, after, term)
                )
                for side, gap in before.gaps.items()
            }
            accuracies = before.accuracy, after.accuracy
            result = AdaptationResult(str(checkpoint), str(start), settings, *accuracies, sides)
            write_report(out, result, before.views, after.views)
            return result

        return on_first(finish)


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


def _health(
    side: Side, before: Measurement, after: Measurement, term: Alignment | None
) -> CollapseReport:
    monitor = CollapseMonitor()
    first = monitor.check(
        *map(torch.from_numpy, before.views[side]), source_accuracy=before.accuracy
    )
    report = monitor.check(
        *map(torch.from_numpy, after.views[side]),
        source_accuracy=after.accuracy,
        discriminator_accuracy=term.discriminator_accuracy(side) if term else None,
    )
    # A domain that asks one question throughout never had a variance to lose.
    flat = tuple(reason.partition(" variance")[0] for reason in first.reasons)
    kept = tuple(reason for reason in report.reasons if not reason.startswith(flat))
    return dataclasses.replace(report, reasons=kept)

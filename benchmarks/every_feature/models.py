"""The features of vqamodels and vqa-adapt, and domaingap's loss."""

from collections.abc import Callable
from pathlib import Path

import torch
from msgspec.structs import replace
from torch import Tensor

import domaingap.torch
import vqa_adapt
import vqamodels
from benchmarks.every_feature.feature import Feature
from vqadata import load
from vqamodels.options import config_from_options

_FAMILIES = {
    "lxmert": "width=48, heads=4, feed_forward=96, language_layers=2, region_layers=1, "
    "cross_layers=1",
    "relnet": "width=40, question_width=40, head_width=40",
    "mac": "width=40, steps=3",
    "tbd": "width=20, projection=40, hidden=40, parser_width=40",
    "nscl": "width=40, parser_width=40",
}


def _loss(name: str, loss: Callable[[Tensor, Tensor], Tensor], power: int = 1) -> Feature:
    def call(scale: int) -> None:
        first, second = torch.randn(2, 100 * scale, 333, requires_grad=True)
        loss(first, second).backward()

    return Feature(name, "100 rows a batch", call, power=power)


def _nce(features: Tensor, _: Tensor) -> Tensor:
    return vqamodels.nce_loss(features, torch.rand(2001, 333), torch.arange(len(features)))


def _heads(fused: Tensor, logits: Tensor) -> Tensor:
    criterion = vqamodels.MutantLoss(333, torch.rand(333, 50), torch.rand(3, 333) < 0.5)
    rows = torch.arange(len(fused))
    return criterion(fused, logits, torch.rand_like(logits), rows % 3, rows.view(-1, 2))


def _extracting(name: str, extractor: str) -> Feature:
    def call(photos: Path, out: Path) -> object:
        return vqamodels.extract_features(load(photos), out, vqamodels.create_extractor(extractor))

    command = f"vqamodels features {{photos}} --extractor {extractor} --out {{out}}"
    return Feature(f"features by {name}", "3 photographs", call, command)


def _training(name: str, *settings: str, command: str | None = None) -> Feature:
    def call(config: Path, mutants: Path, grids: Path, out: Path) -> object:
        changes = [
            s.replace("MUTANTS", str(mutants)).replace("GRIDS", str(grids)) for s in settings
        ]
        return vqamodels.train(config_from_options(config, out, None, changes))

    return Feature(f"train {name}", "330 questions", call, command)


def _adapting(method: str, command: str | None = None) -> Feature:
    def call(config: Path, restyled: Path, run: Path, out: Path) -> object:
        settings = vqa_adapt.Adaptation(method=method, side="both")
        return vqa_adapt.adapt(
            config_from_options(config, out, None, []), restyled, settings, source=run
        )

    return Feature(f"adapt by {method}", "330 questions", call, command)


def _ask(run: Path, photos: Path) -> None:
    model = vqamodels.TrainedModel(run)
    for sample in load(photos):
        model(sample.image, sample.question)


DOMAINGAP = [_loss("torch.mmd2", domaingap.torch.mmd2, power=2)]

VQAMODELS = [
    _loss("nce_loss", _nce),
    _loss("MutantLoss", _heads),
    _extracting("ResNet-50", "microsoft/resnet-50"),
    _extracting("pixels", "pixels:64"),
    Feature(
        "features from TSV",
        "40 images",
        lambda regions, out: vqamodels.import_tsv(regions, out, name="mine"),
        "vqamodels features {regions} --name mine --out {out}",
    ),
    _training("updn", command="vqamodels train {config} --out {out}"),
    _training(
        "updn with MUTANT",
        'data.mutants=["MUTANTS/mutants.jsonl"]',
        'data.kinds=["negate", "recolor"]',
        "heads={projection=1, type_exposure=1, pairwise=1}",
    ),
    _training("updn with LMH and CSS", 'debias.methods=["lmh", "css"]', 'data.features=["GRIDS"]'),
    _training("updn with RUBi and AReg", 'debias.methods=["rubi", "areg"]'),
    *(
        _training(name, f"model.name={name}", f"model.options={{{options}}}")
        for name, options in _FAMILIES.items()
    ),
    Feature(
        "predict",
        "330 questions",
        lambda run, world, store, out: vqamodels.predict(run, load(world), out, features=[store]),
        "vqamodels predict {run} {world} --features {store} --out {out}",
    ),
    Feature("ask", "3 photographs", _ask, "vqamodels ask {run} {folder}/photos/0.jpg Why?"),
]

ADAPT = [
    _loss("MMDLoss", lambda source, target: vqa_adapt.MMDLoss()(source, target), power=2),
    _loss("DANNLoss", lambda source, target: vqa_adapt.DANNLoss(333)(source, target)),
    _loss("MomentMatchingLoss", vqa_adapt.MomentMatchingLoss()),
    _loss("ClassConfusionLoss", lambda logits, _: vqa_adapt.ClassConfusionLoss()(logits)),
    _adapting(
        "mmd",
        "vqa-adapt train {config} --target {restyled} --source {run} --method mmd --side both "
        "--out {out}",
    ),
    *map(_adapting, ["moments", "dann", "two-stage"]),
    Feature(
        "study",
        "330 questions",
        lambda study, out: vqa_adapt.run_study(replace(vqa_adapt.load_study(study), out=str(out))),
        "vqa-adapt study {study} --out {out}",
    ),
]

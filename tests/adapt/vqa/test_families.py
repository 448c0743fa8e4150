"""Every family adapts, on each side, in one stage and in two."""

import itertools

import pytest
import torch

import vqa_adapt
import vqamodels
from tests.adapt.vqa.domains import configure
from vqa_adapt import Adaptation

FAMILIES = [name for name in vqamodels.list_models() if name != "question_only"]
CASES = [
    *itertools.product(FAMILIES, ["pixels", "quarters"], ["image", "question"]),
    *((name, "bands", "both") for name in FAMILIES if name != "tbd"),  # which needs a grid
    ("question_only", "bands", "question"),
]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    return tmp_path_factory.mktemp("sources")


@pytest.fixture(autouse=True)
def no_plot(monkeypatch):
    monkeypatch.setattr("vqa_adapt.vqa.run.write_report", lambda *_: None)


def changed(*runs):
    """The weights that differ. An adapter or a word that the first run lacks is a difference."""
    before, after = (vqamodels.TrainedModel(run).backbone.state_dict() for run in runs)
    before = {name.removeprefix("model."): value for name, value in before.items()}
    after = {name.removeprefix("model."): value for name, value in after.items()}
    return {n for n, value in after.items() if n not in before or not torch.equal(before[n], value)}


@pytest.mark.parametrize(("model", "store", "side"), CASES)
def test_a_family_adapts(domains, sources, tmp_path, model, store, side):
    source = sources / f"{model}-{store}"
    if not source.exists():
        vqamodels.train(configure(domains, source, model, store, steps=1))
    target = domains / ("worded.jsonl" if side == "question" else "dark.jsonl")
    for method in ("dann", "two-stage"):
        config = configure(domains, tmp_path / method, model, store, steps=2)
        settings = Adaptation(method=method, side=side, share=1)
        result = vqa_adapt.adapt(config, target, settings, source=source)
        for name, found in result.sides.items():
            assert (found.weight > 0) == (side in (name, "both"))
            assert found.before != found.after or not found.weight

    first = changed(source, tmp_path / "two-stage/extractor")
    second = changed(tmp_path / "two-stage/extractor", tmp_path / "two-stage/adapted")
    assert first and second and not first & second
    assert not any("classifier" in name for name in first)
    if side == "image" and (store == "pixels" or model in ("updn", "relnet")):
        assert all(name.startswith("front.") for name in first)

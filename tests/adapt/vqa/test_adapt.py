import json
import random
import sys
from functools import partial

import pytest
import torch
from msgspec.structs import replace
from safetensors.torch import load_file

import vqa_adapt
import vqadata
import vqamodels
from tests.adapt.vqa.domains import configure
from vqa_adapt import Adaptation
from vqa_adapt.cli import main
from vqa_adapt.vqa.probe import Gap
from vqa_adapt.vqa.run import side_weights

METHODS = ["moments", "mmd", "dann", "two-stage"]


@pytest.fixture(scope="module")
def source(domains, tmp_path_factory):
    return vqamodels.train(configure(domains, tmp_path_factory.mktemp("source"), steps=40))


def weights(checkpoint):
    return {k: v for k, v in load_file(checkpoint).items() if k.startswith("backbone.")}


def test_the_gap_closes_and_the_run_reports_it(domains, tmp_path, source):
    config = configure(domains, tmp_path, steps=120)
    run = partial(vqa_adapt.adapt, config, domains / "dark.jsonl", source=source.checkpoint)
    result = run(Adaptation(method="moments", strength=2))
    image = result.sides["image"]
    assert image.weight > 1 and result.sides["question"].weight == 0
    assert image.after.mmd2 < image.before.mmd2 / 2
    assert json.loads((tmp_path / "report.json").read_text())["checkpoint"] == result.checkpoint
    assert f"{image.before.mmd2:.3f}" in (tmp_path / "report.html").read_text()
    assert (tmp_path / "features.png").read_bytes().startswith(b"\x89PNG")
    assert run(result.settings) == result
    with pytest.raises(ValueError, match="holds another run"):
        run(Adaptation(method="moments"))


@pytest.mark.parametrize("method", METHODS)
def test_shuffling_the_targets_answers_changes_nothing(domains, tmp_path, source, method):
    target = list(vqadata.load(domains / "dark.jsonl"))
    others = random.Random(0).sample(target, len(target))
    shuffled = [
        replace(
            other,
            question_id=s.question_id,
            image_id=s.image_id,
            question=s.question,
            image=s.image,
        )
        for s, other in zip(target, others, strict=True)
    ]
    settings = Adaptation(method=method, side="both", share=1)
    first, second = (
        vqa_adapt.adapt(
            configure(domains, tmp_path / name), samples, settings, source=source.checkpoint
        )
        for name, samples in (("true", target), ("shuffled", shuffled))
    )
    assert first.sides == second.sides
    torch.testing.assert_close(*(load_file(r.checkpoint) for r in (first, second)), rtol=0, atol=0)
    assert any(
        not torch.equal(value, weights(source.checkpoint)[name])
        for name, value in weights(first.checkpoint).items()
    )


def test_the_baseline_is_the_plain_run(domains, tmp_path):
    plain = vqamodels.train(configure(domains, tmp_path / "plain"))
    result = vqa_adapt.adapt(configure(domains, tmp_path / "adapted"), domains / "dark.jsonl")
    torch.testing.assert_close(
        weights(plain.checkpoint), weights(result.source_checkpoint), rtol=0, atol=0
    )


@pytest.mark.parametrize(
    ("model", "store", "side", "extractor"),
    [
        ("updn", "pixels", "image", "backbone.front."),
        ("updn", "bands", "image", "backbone.front."),
        ("lxmert", "bands", "image", "vis"),
        ("question_only", "bands", "question", "backbone.question."),
    ],
)
def test_two_stages_train_the_extractor_and_then_the_rest(
    domains, tmp_path, model, store, side, extractor
):
    settings = Adaptation(method="two-stage", side=side, share=1)
    config = configure(domains, tmp_path, model, store)
    vqa_adapt.adapt(config, domains / "dark.jsonl", settings)
    stages = [
        weights(tmp_path / s / "best.safetensors") for s in ("source", "extractor", "adapted")
    ]
    first, second = (
        {name for name in before if not torch.equal(before[name], after[name])}
        for before, after in (stages[:2], stages[1:])
    )
    assert first and second and not first & second
    assert all(extractor in name or "r_layers" in name for name in first)


def test_adaptation_combines_with_mutant_heads_and_counterfactuals(domains, tmp_path):
    config = configure(domains, tmp_path, store="bands")
    heads, debias = replace(config.heads, type_exposure=1), replace(config.debias, methods=["css"])
    settings = Adaptation(method="dann", side="both")
    result = vqa_adapt.adapt(
        replace(config, heads=heads, debias=debias), domains / "worded.jsonl", settings
    )
    parts = {name.split(".")[1] for name in load_file(result.checkpoint)}
    assert {"exposure", "adapt"} <= parts
    assert all(side.health.discriminator_accuracy is not None for side in result.sides.values())


def test_gaps_choose_the_sides(domains, tmp_path, source):
    chosen = {
        name: vqa_adapt.adapt(
            configure(domains, tmp_path / name), domains / f"{name}.jsonl", source=source.checkpoint
        )
        for name in ("worded", "same")
    }
    assert [side.weight > 0 for side in chosen["worded"].sides.values()] == [False, True]
    assert chosen["same"].checkpoint == str(source.checkpoint)
    gaps = {"image": Gap(0.4, 0.001), "question": Gap(0.1, 0.001)}
    assert side_weights(Adaptation(), gaps) == {"image": 4, "question": 1}


def test_the_command_reports_a_collapse(domains, tmp_path, source, monkeypatch, capsys):
    (tmp_path / "run.toml").write_text(
        f'out = "run"\n[data]\ntrain = "{domains}/source.jsonl"\n'
        f'val = "{domains}/source-val.jsonl"\nfeatures = ["{domains}/pixels"]\n'
        "[training]\nsteps = 20\nbatch_size = 16\nlearning_rate = 30.0\n"
    )
    options = ["--target", domains / "dark.jsonl", "--source", source.checkpoint]
    monkeypatch.setattr(
        sys, "argv", ["vqa-adapt", "train", *map(str, [tmp_path / "run.toml", *options])]
    )
    with pytest.raises(SystemExit, match="1"):
        main()
    printed = capsys.readouterr()
    assert "image gap:" in printed.out
    assert printed.err.splitlines()[-1].startswith("error: the run collapsed: ")
    assert "has collapsed" in (tmp_path / "run/report.html").read_text()


def test_mistakes_are_refused_before_any_training(domains, tmp_path):
    config = configure(domains, tmp_path / "run")
    target = list(vqadata.load(domains / "dark.jsonl"))
    with pytest.raises(ValueError, match="have no features"):
        vqa_adapt.adapt(config, [replace(sample, image=None) for sample in target])
    with pytest.raises(ValueError, match="needs at least four"):
        vqa_adapt.adapt(config, target[:2])
    with pytest.raises(ValueError, match="method"):
        vqa_adapt.adapt(config, target, Adaptation(method="coral"))
    assert not (tmp_path / "run").exists()

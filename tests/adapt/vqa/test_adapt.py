import json
import random
import subprocess
import sys
from functools import partial

import msgspec
import numpy as np
import pytest
import torch
from msgspec.structs import replace
from safetensors.torch import load_file

import vqa_adapt
import vqadata
import vqamodels
from tests.adapt.vqa.domains import configure
from tests.gloo import NO_GLOO_THREAD_LEFT
from vqa_adapt import Adaptation
from vqa_adapt.cli import main
from vqa_adapt.vqa.probe import Gap, View
from vqa_adapt.vqa.run import side_weights
from vqamodels.checkpoint import Progress, load_checkpoint, save_checkpoint
from vqamodels.features.store import ExtractorInfo, FeatureStore, StoreWriter, id_key

METHODS = ["moments", "mmd", "dann", "two-stage"]
UNDER_TORCHRUN = """
import json, os, pathlib, sys
import msgspec, vqa_adapt, vqamodels

config = vqamodels.parse_config(json.loads(sys.argv[1]))
result = vqa_adapt.adapt(config, sys.argv[2], vqa_adapt.Adaptation(method="two-stage", share=1))
pathlib.Path(config.out, os.environ["RANK"] + ".json").write_bytes(msgspec.json.encode(result))
"""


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
    with pytest.raises(ValueError, match=r"holds another run.*how it adapts"):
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


@pytest.mark.parametrize("store", ["pixels", "bands"])
def test_the_baseline_is_the_plain_run(domains, tmp_path, store):
    plain, config = (configure(domains, tmp_path / name, store=store) for name in "ab")
    plain, result = vqamodels.train(plain), vqa_adapt.adapt(config, domains / "dark.jsonl")
    torch.testing.assert_close(
        weights(plain.checkpoint), weights(result.source_checkpoint), rtol=0, atol=0
    )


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


def test_a_target_with_one_question_has_not_collapsed(domains, tmp_path, source):
    target = [replace(s, question="Is it red?") for s in vqadata.load(domains / "dark.jsonl")]
    result = vqa_adapt.adapt(configure(domains, tmp_path), target, source=source.checkpoint)
    assert result.sides["question"].health.target_variance < 1e-9 and not result.collapse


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


def test_a_finished_run_reports_its_discriminator_again(domains, tmp_path, source):
    config, settings = configure(domains, tmp_path), Adaptation(method="two-stage", share=2)
    first, again = (
        vqa_adapt.adapt(config, domains / "dark.jsonl", settings, source=source.checkpoint)
        for _ in range(2)
    )
    assert first == again and first.sides["image"].health.discriminator_accuracy != 0.5
    with pytest.raises(ValueError, match="adapted to another target"):
        vqa_adapt.adapt(config, domains / "source.jsonl", source=source.checkpoint)


def test_a_given_source_is_judged_on_this_runs_validation(domains, tmp_path, source):
    description, tensors = load_checkpoint(source.checkpoint)
    for recorded in (100.0, -1.0):  # on easier data, and not validated yet
        start = tmp_path / f"{recorded}.safetensors"
        save_checkpoint(
            start, replace(description, progress=Progress(best_accuracy=recorded)), tensors
        )
        config = configure(domains, tmp_path / str(recorded))
        result = vqa_adapt.adapt(config, domains / "source.jsonl", source=start)
        assert result.source_accuracy_before == source.accuracy
        assert result.checkpoint == str(start) and not result.collapse


def test_a_source_that_does_not_fit_is_refused(domains, tmp_path, source):
    for options, message in (({"store": "bands"}, "be mixed"), ({"model": "mac"}, "the model")):
        config = configure(domains, tmp_path, **options)
        with pytest.raises(ValueError, match=message):
            vqa_adapt.adapt(config, domains / "same.jsonl", source=source.checkpoint)


def test_a_frozen_side_is_refused(domains, tmp_path, source):
    config = configure(domains, tmp_path)
    config = replace(config, model=replace(config.model, freeze=["front"]))
    with pytest.raises(ValueError, match="image side has no weights to adapt; shorten"):
        vqa_adapt.adapt(config, domains / "dark.jsonl", source=source.checkpoint)


@pytest.mark.parametrize("value", [0, 1e30, np.inf, np.nan])
def test_features_that_have_died_or_blown_up_still_have_a_gap(value):
    vectors = np.full((6, 3), value, np.float32)
    assert not View(vectors, vectors).gap().significant


def test_imported_ids_never_give_the_target_the_sources_images(domains, tmp_path):
    images = FeatureStore(domains / "bands")
    for name in ("source", "dark"):  # the two worlds number their images alike
        samples = [*vqadata.load(domains / name / "samples.jsonl")]
        with StoreWriter(tmp_path / name, ExtractorInfo("bands", "imported")) as writer:
            for sample, position in zip(samples, images.locate(samples), strict=True):
                features, boxes, _ = images.read(position[None])
                writer.add(id_key(sample.image_id), features[0], boxes[0])
    config, target = configure(domains, tmp_path / "run"), domains / "dark.jsonl"
    config = replace(
        configure(domains, tmp_path / "run", store="bands"),
        data=replace(config.data, features=[str(tmp_path / "source")]),
    )
    with pytest.raises(ValueError, match="share the image id"):
        vqa_adapt.adapt(config, target)
    imported = vqa_adapt.adapt(config, target, features=[tmp_path / "dark"])
    extracted = vqa_adapt.adapt(configure(domains, tmp_path / "other", store="bands"), target)
    assert imported.sides["image"].before == extracted.sides["image"].before
    assert imported.sides["image"].weight > 1


def test_two_processes_adapt_together(domains, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    (tmp_path / "run.py").write_text(NO_GLOO_THREAD_LEFT + UNDER_TORCHRUN)
    config, target = configure(domains, tmp_path / "run"), domains / "dark.jsonl"
    torchrun = "-m torch.distributed.run --standalone --local-addr=127.0.0.1 --nproc-per-node=2"
    arguments = [tmp_path / "run.py", msgspec.json.encode(config), target]
    subprocess.run([sys.executable, *torchrun.split(), *arguments], check=True)
    first, second = (json.loads((tmp_path / f"run/{rank}.json").read_text()) for rank in (0, 1))
    assert first == second == json.loads((tmp_path / "run/report.json").read_text())
    assert first["sides"]["image"]["weight"] > 0

import shutil
import signal
import subprocess
import sys

import msgspec
import pytest
import torch
from msgspec.structs import replace
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import vqadata
import vqamodels
from tests.gloo import NO_GLOO_THREAD_LEFT
from tests.vqamodels import tiny_models
from tests.vqamodels.toy import ALL_HEADS, configure
from vqamodels import checkpoint
from vqamodels.config import TrainingConfig
from vqamodels.training.setup import set_up
from vqamodels.training.trainer import learning_rate

OWN = "tests.vqamodels.own_backbone:BagOfWords"
SCRIPT = """
import json, os, signal, sys
import vqamodels
from vqamodels.training.trainer import Trainer

step = Trainer.step

def step_or_die(self, batch):
    if self.progress.step == int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)
    return step(self, batch)

Trainer.step = step_or_die
vqamodels.train(vqamodels.parse_config(json.loads(sys.argv[1])))
"""


def train_apart(config, folder, launcher=(), die_at=-1):
    (folder / "train.py").write_text(NO_GLOO_THREAD_LEFT + SCRIPT)
    arguments = [folder / "train.py", msgspec.json.encode(config), str(die_at)]
    return subprocess.run([sys.executable, *launcher, *arguments], check=False).returncode


def logged(out):
    return EventAccumulator(str(out / "logs")).Reload()


def test_full_mutant_learns_and_logs(trained):
    assert trained.accuracy == 100
    events = logged(trained.checkpoint.parent)
    for name in ("answer", "type", "projection", "pairwise"):
        first, *_, last = events.Scalars(f"loss/{name}")
        assert last.value < first.value
    assert events.Scalars("validation/accuracy")[-1].step == 300


@pytest.mark.parametrize("model", ["updn", "lxmert", "question_only", OWN])
@pytest.mark.parametrize(
    ("debias", "precision", "losses"),
    [
        (["lmh", "css"], "fp32", {"lmh_entropy", "css"}),
        (["rubi", "areg"], "bf16", {"rubi_question", "areg_question", "areg_entropy"}),
    ],
)
def test_every_term_attaches_to_every_backbone_on_regions(
    toy, tmp_path, model, debias, precision, losses
):
    training = {"steps": 2, "precision": precision, "workers": 2}
    config = configure(toy, tmp_path, model, heads=ALL_HEADS, debias=debias, training=training)
    result = vqamodels.train(config)
    tags = {tag[5:] for tag in logged(tmp_path).Tags()["scalars"] if tag.startswith("loss/")}
    assert tags == {"answer", "type", "projection", "pairwise", *losses}
    assert vqamodels.TrainedModel(result.checkpoint, trust_code=True).description.model == model


def test_a_term_of_ones_own_is_trained_and_saved(toy, tmp_path):
    class Pull(vqamodels.Term):
        def __init__(self, width):
            super().__init__()
            self.centre = torch.nn.Parameter(torch.zeros(width))

        def forward(self, batch, features, logits):
            return {"pull": (features.fused - self.centre).square().mean()}

    result = vqamodels.train(configure(toy, tmp_path), lambda net: {"pull": Pull(net.fused_dim)})
    assert load_file(result.checkpoint)["terms.pull.centre"].any()


@pytest.mark.parametrize("optimizer", ["adamax", "muon"])
def test_a_killed_run_ends_where_an_unbroken_one_does(toy, tmp_path, optimizer):
    training = {"steps": 12, "save_every": 5, "validate_every": 4, "schedule": "linear"}
    training["optimizer"] = optimizer
    whole, broken = (
        configure(toy, tmp_path / name, heads=ALL_HEADS, training=training, dropout=0.3)
        for name in ("whole", "broken")
    )
    assert train_apart(broken, tmp_path, die_at=7) == -signal.SIGKILL
    assert checkpoint.load_checkpoint(tmp_path / "broken/last.safetensors")[0].progress.step == 5
    assert vqamodels.train(broken)[1:] == vqamodels.train(whole)[1:]
    for name in ("last.safetensors", "best.safetensors"):
        ends = [load_file(tmp_path / run / name) for run in ("whole", "broken")]
        torch.testing.assert_close(*ends)


def test_two_processes_end_where_one_does(toy, tmp_path, monkeypatch):
    one, two = (
        configure(toy, tmp_path / name, heads=ALL_HEADS, debias=["lmh"]) for name in ("one", "two")
    )
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    torchrun = "-m torch.distributed.run --standalone --local-addr=127.0.0.1 --nproc-per-node=2"
    assert train_apart(two, tmp_path, torchrun.split()) == 0
    assert vqamodels.train(one)[1:] == vqamodels.train(two)[1:]  # the second has nothing left to do
    ends = [load_file(tmp_path / run / "best.safetensors") for run in ("one", "two")]
    for end in ends:  # softmax ignores this bias, so Adamax only amplifies its rounding errors
        del end["backbone.attention.1.bias"]
    torch.testing.assert_close(*ends, atol=2e-4, rtol=1e-3)


def test_nan_stops_the_run_and_spoils_no_checkpoint(toy, tmp_path):
    class Poison(vqamodels.Term):
        def forward(self, batch, features, logits):
            return {"poison": logits.mean() * (torch.nan if batch.progress >= 0.5 else 0)}

    config = configure(toy, tmp_path, training={"steps": 10, "save_every": 4})
    with pytest.raises(vqamodels.Diverged, match="the poison loss is NaN or infinite at step 6"):
        vqamodels.train(config, lambda _: {"poison": Poison()})
    description, tensors = checkpoint.load_checkpoint(tmp_path / "last.safetensors")
    assert description.progress.step == 4
    assert all(tensor.isfinite().all() for tensor in tensors.values())


def test_another_run_never_overwrites_a_folder(toy, tmp_path):
    out = tmp_path / "run"
    vqamodels.train(configure(toy, out))
    before = (out / "best.safetensors").read_bytes()
    with pytest.raises(ValueError, match=r"differs in training\.learning_rate"):
        vqamodels.train(configure(toy, out, training={"learning_rate": 0.5}))
    vqadata.save(vqadata.load(toy / "mutants.jsonl")[1:], tmp_path / "fewer.jsonl")
    with pytest.raises(ValueError, match="differs in the data"):
        vqamodels.train(configure(toy, out, data={"mutants": [str(tmp_path / "fewer.jsonl")]}))
    vqadata.save(vqadata.load(toy / "val.jsonl")[1:], tmp_path / "fewer.jsonl")
    with pytest.raises(ValueError, match="differs in the data"):
        vqamodels.train(configure(toy, out, data={"val": str(tmp_path / "fewer.jsonl")}))
    (out / "last.safetensors").unlink()
    with pytest.raises(ValueError, match="differs in training"):
        vqamodels.train(configure(toy, out, training={"steps": 7}))
    assert (out / "best.safetensors").read_bytes() == before


def test_a_run_of_an_earlier_release_resumes_only_with_the_later_keys_defaults(toy, tmp_path):
    result = vqamodels.train(configure(toy, tmp_path))
    description, tensors = checkpoint.load_checkpoint(tmp_path / "last.safetensors")
    del description.config["training"]["answer_loss"]
    checkpoint.save_checkpoint(tmp_path / "last.safetensors", description, tensors)
    assert vqamodels.train(configure(toy, tmp_path)) == result
    with pytest.raises(ValueError, match=r"differs in training\.answer_loss"):
        vqamodels.train(configure(toy, tmp_path, training={"answer_loss": "softmax"}))


def test_two_runs_never_share_a_folder(toy, tmp_path):
    with vqadata.claim_folder(tmp_path), pytest.raises(ValueError, match="another run is writing"):
        vqamodels.train(configure(toy, tmp_path))


def test_the_last_step_is_kept_on_request(toy, tmp_path):
    training = {"steps": 4, "validate_every": 2, "learning_rate": 1e-9}
    steps = [
        vqamodels.train(configure(toy, tmp_path / keep, training=training | {"keep": keep})).step
        for keep in ("best", "last")
    ]
    assert steps == [2, 4]


def test_an_edited_backbone_does_not_take_up_the_old_ones_run(toy, tmp_path):
    def write(dropout, width):
        (tmp_path / "mine.py").write_text(
            "from vqamodels.backbones.updn import UpDn\n"
            "class Mine(UpDn):\n"
            f"    def __init__(self, num_answers, vocab_size, feature_dim, dropout={dropout}):\n"
            "        super().__init__(num_answers=num_answers, vocab_size=vocab_size,\n"
            f"                         feature_dim=feature_dim, dropout=dropout, width={width})\n"
        )

    config = configure(toy, tmp_path / "run", f"{tmp_path}/mine.py:Mine")
    write(0.1, 8)
    vqamodels.train(config)
    write(0.2, 8)
    with pytest.raises(ValueError, match="differs in the model's dropout"):
        vqamodels.train(config)
    write(0.1, 4)
    with pytest.raises(ValueError, match="does not fit the model's code"):
        vqamodels.train(config)
    with pytest.raises(ValueError, match="does not fit the model's code"):
        vqamodels.TrainedModel(config.out, trust_code=True)


def test_a_checkpoint_needs_neither_its_pretrained_model_nor_its_tokenizer(toy, tmp_path):
    config = configure(toy, tmp_path / "run", "lxmert")
    source = tiny_models.lxmert(tmp_path / "source")
    result = vqamodels.train(
        replace(config, model=replace(config.model, options={}, pretrained=source))
    )
    shutil.rmtree(source)
    val = vqadata.load(toy / "val.jsonl")
    answers = vqamodels.predict(result.checkpoint, val, features=[toy / "features"])
    assert vqadata.score(val, answers).overall == result.accuracy


def test_word_embeddings_start_from_glove(toy, tmp_path):
    config = configure(toy, tmp_path)
    setup = set_up(
        replace(config, model=replace(config.model, word_vectors=str(toy / "glove.txt")))
    )
    row = setup.objective.backbone.word_embeddings().weight[
        setup.train.tokenizer.token_to_id("red")
    ]
    written = (toy / "glove.txt").read_text().splitlines()[0].split()[1:]
    assert row.tolist() == pytest.approx(list(map(float, written)))


def test_the_rate_warms_up_and_decays():
    settings = TrainingConfig(steps=6, learning_rate=1.0, warmup=1 / 3, schedule="linear")
    assert [learning_rate(settings, step, 6) for step in range(6)] == [0.5, 1, 1, 0.75, 0.5, 0.25]


def test_foreign_and_newer_checkpoints_are_refused(trained, tmp_path):
    torch.save({}, tmp_path / "model.pth")
    with pytest.raises(ValueError, match="not a vqamodels checkpoint"):
        vqamodels.TrainedModel(tmp_path / "model.pth")
    description, tensors = checkpoint.load_checkpoint(trained.checkpoint)
    checkpoint.save_checkpoint(tmp_path / "new", replace(description, format=2), tensors)
    with pytest.raises(ValueError, match="newer vqamodels"):
        vqamodels.TrainedModel(tmp_path / "new")

"""The encoders, the cache and torchrun, on small random models in the hub's format."""

import json
import shutil
import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image

import domaingap
from domaingap.inputs.images import Picture
from domaingap.representations.embedding import Embedder, Model
from tests.domaingap.samples import (
    NOUNS,
    long_questions,
    short_questions,
    write_images,
    write_jsonl,
)

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

TEXTS = [*short_questions(60), *long_questions(60), "", "cat " * 900]
SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
RESNET = {"embedding_size": 8, "hidden_sizes": [16, 32, 48, 64], "depths": [2, 2, 1, 1]}


def save_model(folder, kind, seed=0, **config):
    torch.manual_seed(seed)
    network = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **config))
    for name, value in network.state_dict().items():
        if name.endswith(("bias", "running_mean", "running_var")):  # else all 0 or 1
            value.add_(torch.rand_like(value) / 4)
    network.save_pretrained(folder)
    if network.main_input_name == "input_ids":
        words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "?", "is", "the", *NOUNS]
        transformers.BertTokenizer({w: i for i, w in enumerate(words)}).save_pretrained(folder)
    else:
        processor = {
            "image_processor_type": "ConvNextImageProcessor",
            "size": {"shortest_edge": 32},
        }
        (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return folder


def save_bert(folder, kind="bert", seed=0):
    sizes = {"vocab_size": 16, "intermediate_size": 64, "max_position_embeddings": 64}
    return save_model(folder, kind, seed, initializer_range=0.2, **SMALL, **sizes)


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return save_bert(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("resnet"), "resnet", **RESNET)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DOMAINGAP_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.parametrize("kind", ["bert", "electra"])
@torch.no_grad()
def test_texts_match_transformers(tmp_path, kind):
    folder, threads = save_bert(tmp_path / "model", kind), torch.get_num_threads()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    batch = tokenizer(TEXTS, padding=True, truncation=True, max_length=64, return_tensors="pt")
    expected = transformers.AutoModel.from_pretrained(folder)(**batch).last_hidden_state[:, 0]
    found = Embedder().texts(Model.find(str(folder)), TEXTS)
    np.testing.assert_allclose([found[text] for text in TEXTS], expected, atol=1e-4)
    assert torch.get_num_threads() == threads


@pytest.mark.parametrize("change", [{}, {"layer_type": "basic"}, {"hidden_act": "silu"}])
@torch.no_grad()
def test_images_match_transformers(tmp_path, change):
    folder = save_model(tmp_path / "model", "resnet", **RESNET, **change)
    paths = sorted(write_images(tmp_path / "images", range(3)).iterdir())
    for number, size in enumerate([(1, 1), (3, 3), (33, 77), (91, 35)]):
        paths.append(tmp_path / f"{number}.png")
        Image.open(paths[0]).resize(size).save(paths[-1])
    processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
    pixels = processor([Image.open(path) for path in paths], return_tensors="pt")
    output = transformers.AutoModel.from_pretrained(folder)(**pixels, output_hidden_states=True)
    pictures = [Picture(path.name, path, bytes([i] * 32)) for i, path in enumerate(paths)]
    for _ in ("computed", "cached"):
        found = Embedder().pictures(Model.find(str(folder)), pictures)
        records = np.stack([found[picture.digest] for picture in pictures])
        appearance, content = output.hidden_states[2].mean((2, 3)), output.pooler_output.flatten(1)
        np.testing.assert_allclose(records["appearance"], appearance, atol=1e-4)
        np.testing.assert_allclose(records["content"], content, atol=1e-4)


def test_unreadable_images_are_skipped_counted_and_named(tmp_path):
    vit = save_model(tmp_path / "vit", "vit", image_size=32, intermediate_size=8, **SMALL)
    bright, dark = (
        write_images(tmp_path / "a", range(12)),
        write_images(tmp_path / "b", range(12), 60),
    )
    (dark / "text.jpg").write_text("not an image")
    (dark / "cut.png").write_bytes((dark / "0.png").read_bytes()[:900])
    result = domaingap.compare([bright, dark], image_model=vit)
    assert list(result.gaps) == ["appearance", "content"]
    assert all(gaps.samples == [12, 12] and gaps.differs(0, 1) for gaps in result.gaps.values())
    assert all(part in result.notes[0] for part in ("skipped 2", "text.jpg", "cut.png"))
    assert "data:image/jpeg" in result.to_html()
    typical = json.loads(result.to_json())["gaps"]["content"]["pairs"][0]["typical"]
    assert typical[1][0].startswith(str(dark))


def test_images_follow_the_chosen_group(tmp_path, resnet):
    datasets = {}
    for name, prefix in [("beside", "beside/"), ("joined", "C:\\frames\\")]:
        rows = [{"image": f"{prefix}{i}.png", "video": i // 4} for i in range(12)]
        folder = write_images(tmp_path / name, range(12))
        datasets[name] = [write_jsonl(tmp_path / f"{name}.jsonl", rows), folder]
    for group_by, groups in [(None, [12, 12]), ("video", [3, 3])]:
        result = domaingap.compare(datasets, group_by=group_by, image_model=resnet)
        assert result.gaps["content"].groups == groups


def test_only_new_content_or_a_new_model_is_embedded(tmp_path, bert, cache, capsys):
    def embed(folder, texts):
        Embedder(progress=True).texts(Model.find(str(folder)), texts)
        return capsys.readouterr().err

    assert "Embedding 2 texts (0 cached)" in embed(bert, ["cat", "dog", "cat"])
    assert "Embedding 1 texts (2 cached)" in embed(bert, ["cat", "dog", "bus"])
    copy = shutil.copytree(bert, tmp_path / "copy")
    assert embed(copy, ["bus", "cat"]) == ""
    assert "(0 cached)" in embed(save_bert(copy, seed=1), ["bus", "cat"])
    for shard in cache.rglob("*.npz"):
        shard.write_bytes(shard.read_bytes()[:-40])
    assert "(0 cached)" in embed(bert, ["cat"])


def test_an_interrupted_run_resumes(bert, monkeypatch, capsys):
    from domaingap.representations.text_encoder import TextEncoder

    whole, model = TextEncoder.__call__, Model.find(str(bert))

    def interrupted(self, texts):
        yield from whole(self, texts[:2])
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(TextEncoder, "__call__", interrupted)
        Embedder().texts(model, NOUNS)
    Embedder(progress=True).texts(model, NOUNS)
    assert "Embedding 6 texts (2 cached)" in capsys.readouterr().err


def test_unsuitable_models_are_refused(tmp_path, bert, resnet):
    with pytest.raises(ValueError, match="reads pixel_values"):
        Embedder().texts(Model.find(str(resnet)), ["cat"])
    deeper = shutil.copytree(bert, tmp_path / "deeper")
    config = json.loads((deeper / "config.json").read_text()) | {"num_hidden_layers": 3}
    (deeper / "config.json").write_text(json.dumps(config))
    with pytest.raises(ValueError, match="lacks 16 weights"):
        Embedder().texts(Model.find(str(deeper)), ["cat"])


def test_a_model_without_its_tokenizer_is_refused(tmp_path, bert):
    bare = shutil.copytree(bert, tmp_path / "bare", ignore=shutil.ignore_patterns("tok*", "vocab*"))
    with pytest.raises(ValueError, match="lacks its tokenizer's files"):
        Embedder().texts(Model.find(str(bare)), ["cat"])


def test_a_hub_out_of_reach_is_asked_once_and_then_left_alone(monkeypatch):
    from domaingap.representations.runtime import load_part

    hub, auto_class = Mock(side_effect=OSError), Mock()
    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", hub)
    model = Model("some/model", "0" * 40)
    for _ in ("network", "tokenizer"):
        load_part(auto_class, model)
        assert auto_class.from_pretrained.call_args.kwargs["local_files_only"]
    assert hub.call_count == 1


def test_torchrun_ranks_share_the_work(tmp_path, bert, resnet, cache):
    datasets = [
        f"{name}={write_jsonl(tmp_path / f'{name}.jsonl', make(40))},"
        f"{write_images(tmp_path / name, range(8), brightest)}"
        for name, make, brightest in [("a", short_questions, 255), ("b", long_questions, 99)]
    ]
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"]
    options = ["--text-model", bert, "--image-model", resnet, "--json", tmp_path / "out.json"]
    command = [*launch, "--local-addr=127.0.0.1", "-m", "domaingap", *datasets, *options]
    output = subprocess.run(command, capture_output=True, text=True, check=False, timeout=600)
    assert output.returncode == 0, output.stderr
    assert output.stdout.count("semantic:") == 1

    shares = [len(np.load(shard)["keys"]) for shard in cache.glob("*/images-*/*.npz")]
    assert sum(shares) == 16 > max(shares)
    alone = domaingap.compare(datasets, text_model=bert, image_model=resnet, cache=tmp_path / "own")
    shared = json.loads((tmp_path / "out.json").read_text())["gaps"]
    assert list(shared) == ["syntax", "semantic", "appearance", "content"]
    for name, gaps in alone.gaps.items():
        np.testing.assert_allclose(shared[name]["mmd2"], gaps.mmd2, atol=1e-4)

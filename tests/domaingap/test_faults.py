"""A full disk, a shared cache, an absent hub, the limits, and the command's last words."""

import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from random import Random

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import domaingap
from domaingap.cli import app
from domaingap.inputs.images import Picture
from domaingap.inputs.records import MAX_NESTING, MAX_TEXT_LENGTH
from domaingap.representations.cache import Cache
from domaingap.representations.embedding import Embedder, Model, can_embed
from tests.domaingap.samples import long_questions, short_questions, write_images, write_jsonl
from tests.faults import contents, damage, disk_full_after, nested

VECTORS = {bytes([n] * 32): np.full(300, n, np.float32) for n in range(40)}


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_jsonl(tmp_path / "a.jsonl", short_questions(20))
    write_jsonl(tmp_path / "b.jsonl", long_questions(20))
    return ["a.jsonl", "b.jsonl"]


def run(*arguments):
    return CliRunner().invoke(app, [*arguments, "--features", "syntax"], catch_exceptions=False)


def embed(embedder):
    def encoder(keys):
        yield from ({at: VECTORS[key]} for at, key in enumerate(keys))

    return embedder._embed("texts", Model("a", "b"), lambda: encoder, {k: k for k in VECTORS})


def assert_right(found):
    assert all(np.array_equal(vector, VECTORS[key]) for key, vector in found.items())


def test_a_full_disk_is_named_and_changes_neither_output(tmp_path, files):
    outputs = ["--json", "gaps.json", "--html", "gaps.html"]
    run(*files, *outputs)
    before = contents(tmp_path)
    with disk_full_after((tmp_path / "gaps.json").stat().st_size + 500):
        result = run(*files, *outputs, "--seed", "1")
    assert result.stderr == f"error: {tmp_path / 'gaps.html'}: File too large\n"
    assert contents(tmp_path) == before


def test_a_full_cache_loses_no_result(tmp_path):
    embedder = Embedder(tmp_path)
    with disk_full_after(1000):
        found = embed(embedder)
    assert len(found) == len(VECTORS)
    assert "were not saved" in embedder.notes[0]
    assert not contents(tmp_path)


def test_runs_at_once_share_a_cache(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(embed, [Embedder(tmp_path)] * 8))
    for found in [*results, Cache(tmp_path, "texts-b").read(VECTORS)]:
        assert len(found) == len(VECTORS)
        assert_right(found)


def test_a_damaged_shard_never_gives_a_wrong_vector(tmp_path):
    cache = Cache(tmp_path, "a")
    cache.write(dict(list(VECTORS.items())[:2]))
    (shard,) = cache.folder.iterdir()
    whole = shard.read_bytes()
    for seed in range(300):
        shard.write_bytes(damage(whole, Random(seed)))
        assert_right(cache.read(VECTORS))


@pytest.mark.skipif(not can_embed(), reason="needs the extra [embed]")
def test_a_hub_out_of_reach_is_one_line(files):
    with socket.socket() as deaf:  # it does not listen, so a connection is refused
        deaf.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}", "HF_HUB_CACHE": "hub"}
        line = [sys.executable, "-m", "domaingap", *files]
        result = subprocess.run(line, env=os.environ | hub, capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "--features syntax needs no model" in result.stderr


def test_the_limit_on_nesting(tmp_path, files):
    (tmp_path / "a.jsonl").write_text(f"{nested(MAX_NESTING)}\n" * 2)
    assert run(*files).exit_code == 0
    for levels in (MAX_NESTING + 1, 100_000):
        (tmp_path / "a.jsonl").write_text(nested(levels))
        assert "a.jsonl: the JSON is nested more than 100 levels" in run(*files).stderr


def test_the_limit_on_text(tmp_path, files):
    write_jsonl(tmp_path / "a.jsonl", ["Why?", "a" * MAX_TEXT_LENGTH])
    assert run(*files).exit_code == 0
    write_jsonl(tmp_path / "a.jsonl", ["Why?", "a" * (MAX_TEXT_LENGTH + 1)])
    with pytest.raises(ValueError, match="text 2 has more than 100,000 characters"):
        domaingap.compare(files)


def test_the_limit_on_images(tmp_path, monkeypatch):
    write_images(tmp_path, [0])
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    with pytest.raises(ValueError, match="exceeds limit"):
        Picture("a", tmp_path / "0.png", b"").open()


def test_ctrl_c_is_one_line(files, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("domaingap._compare.measure", interrupt)
    result = run(*files)
    assert (result.exit_code, result.stderr) == (130, "error: interrupted\n")


def test_a_closed_pipe_is_one_line(files):
    reader, writer = os.pipe()
    os.close(reader)
    line = [sys.executable, "-m", "domaingap", *files, "--features", "syntax"]
    result = subprocess.run(line, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert result.stderr == "error: a pipe was closed before all the output was written\n"

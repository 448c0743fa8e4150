"""Kills, full disks, rival runs and damaged files, for the mutators and for a shift."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from random import Random

import pytest
from msgspec.structs import replace
from PIL import Image

import vqadata
from tests.mutagen.test_dataset import contents
from tests.mutagen.test_mutate import Mirror
from vqa_mutagen import export, mutate_dataset, restyle_dataset
from vqa_mutagen.images import files
from vqadata.shapes import write_world


def mutate(data, out, **options):
    return mutate_dataset(data, out, kinds=["negate", Mirror()], **{"workers": 1} | options)


def restyle(data, out, **options):
    return restyle_dataset(data, out, style="waves", **{"workers": 1} | options)


def interrupt(done, total):
    raise KeyboardInterrupt


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults") / "world"
    write_world(folder, images=36, questions=2, size=64)
    return folder


@pytest.fixture(scope="module", params=[mutate, restyle])
def job(request):
    return request.param


@pytest.fixture(scope="module")
def expected(job, world):
    job(world, world.parent / job.__name__)
    return contents(world.parent / job.__name__)


@pytest.fixture
def out(world):
    yield world.parent / "out"
    shutil.rmtree(world.parent / "out", ignore_errors=True)


def test_a_run_that_is_killed_as_it_writes_is_finished_by_the_next(job, world, out, expected):
    code = f"""
import os, pathlib, signal, sys
from tests.mutagen.test_faults import {job.__name__} as job

def arm(done, total):
    pathlib.Path.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL)

job(*sys.argv[1:], progress=arm)
"""
    done = subprocess.run([sys.executable, "-c", code, world, out], cwd=Path(__file__).parents[2])
    assert done.returncode == -signal.SIGKILL
    assert list(out.rglob(".partial-*"))
    assert not list(out.glob("*.jsonl"))
    steps = []
    job(world, out, progress=lambda done, total: steps.append(done))
    assert steps == [72]
    assert contents(out) == expected


@pytest.mark.parametrize("room", [0, 2000, 12_000])
def test_a_full_disk_loses_nothing(job, world, out, expected, room):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(OSError) as caught:
            job(world, out)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caught.value.errno == errno.EFBIG
    assert str(out) in caught.value.filename
    assert not list(out.glob("*.jsonl"))
    job(world, out)
    assert contents(out) == expected


def test_images_that_were_deleted_meanwhile_are_made_again(job, world, out, expected):
    with pytest.raises(KeyboardInterrupt):
        job(world, out, progress=interrupt)
    shutil.rmtree(out / "images")
    job(world, out)
    assert contents(out) == expected


def test_a_journal_may_end_inside_a_character(job, world, out):
    sample = replace(vqadata.load(world)[0], question="Is the café 赤?")
    with pytest.raises(KeyboardInterrupt):
        job([sample], out, progress=interrupt)
    journal = (out / ".journal").read_bytes()
    (out / ".journal").write_bytes(journal[: journal.index("赤".encode()) + 1])
    job([sample], out)
    assert "café 赤" in (out / "report.html").read_text(encoding="utf-8")


def test_a_second_run_on_the_folder_is_refused_and_harms_nothing(job, world, out, expected):
    def rival(done, total):
        with pytest.raises(ValueError, match="another run is writing"):
            job(world, out)

    job(world, out, progress=rival)
    assert contents(out) == expected


def test_someone_elses_run_json_is_kept(job, world, tmp_path):
    (tmp_path / "run.json").write_text('{"mine": 1}')
    with pytest.raises(ValueError, match="other data or settings"):
        job(world, tmp_path)
    assert (tmp_path / "run.json").read_text() == '{"mine": 1}'


def test_inputs_are_never_outputs(world):
    before = contents(world)
    with pytest.raises(ValueError, match="is an input"):
        restyle(world / "samples.jsonl", world)
    with pytest.raises(ValueError, match="is an input"):
        restyle(list(vqadata.load(world)), world)
    assert contents(world) == before


@dataclass(frozen=True)
class Fatal:
    kind = "fatal"

    def __call__(self, case):
        os._exit(1)


def test_a_worker_that_dies_gives_a_clear_error(world, out):
    with pytest.raises(OSError, match="a worker died"):
        mutate_dataset(world, out, kinds=[Fatal()], workers=2)


@pytest.mark.parametrize("kind", ["empty", "truncated", "image", "nested"])
def test_damaged_data_is_refused_before_anything_is_written(job, world, tmp_path, kind):
    path = tmp_path / "data.jsonl"
    content = {
        "empty": b"",
        "truncated": (world / "samples.jsonl").read_bytes()[:-30],
        "image": min((world / "images").iterdir()).read_bytes(),
        "nested": b"[" * 100_000,
    }[kind]
    path.write_bytes(content)
    with pytest.raises(ValueError, match=r"data\.jsonl"):
        job(path, tmp_path / "out")
    with pytest.raises(ValueError, match=r"data\.jsonl"):
        mutate_dataset(world, tmp_path / "out", instances=path)
    assert not (tmp_path / "out").exists()


def test_unusable_images_are_counted_and_never_passed_on(world, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_PIXELS", 64 * 64)
    copy = shutil.copytree(world, tmp_path / "world")
    missing, empty, cut, large = sorted((copy / "images").iterdir())[:4]
    missing.unlink()
    empty.write_bytes(b"")
    cut.write_bytes(cut.read_bytes()[:500])
    Image.new("RGB", (65, 64)).save(large)
    summary = restyle(copy, tmp_path / "out")
    assert summary.skips == {
        "the image file is corrupt": 4,
        "the image file is missing": 2,
        "the image is too large": 2,
    }
    assert "8 were left out" in summary.headline()
    assert len(vqadata.load(tmp_path / "out" / "samples.jsonl")) == 64
    with pytest.raises(ValueError, match="every question was left out: the image file is corrupt"):
        restyle(vqadata.load(copy)[2:4], tmp_path / "none")


def test_no_id_leads_out_of_the_folder(job, world, tmp_path):
    random, sample = Random(0), vqadata.load(world)[0]
    parts = ["..", "/", "\\", ".", "a", "A", "\0", "é", "C:", "~", "x" * 300, str(tmp_path)]
    ids = sorted({"".join(random.choices(parts, k=random.randrange(6))) for _ in range(60)})
    out = tmp_path / "deep" / "down" / "out"
    job([replace(sample, question_id=each, image_id=each) for each in ids], out)
    written = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert {path.parent for path in written} == {out, out / "images"}
    assert len({path.name.lower() for path in out.glob("images/*")}) == len(ids)


def test_another_worlds_annotations_are_refused_but_a_recompressed_copy_is_not(world, tmp_path):
    write_world(tmp_path / "other", images=3, seed=1, size=64)
    with pytest.raises(ValueError, match="is another picture"):
        mutate(world, tmp_path / "out", instances=tmp_path / "other" / "instances.json")
    sample = vqadata.load(world)[0]
    copy = tmp_path / Path(sample.image).with_suffix(".jpg").name
    Image.fromarray(files.read_image(sample.image)).save(copy, quality=70)
    copied = [replace(sample, image=str(copy))]
    assert mutate(copied, tmp_path / "out", instances=world / "instances.json").mutants


def test_an_export_refuses_a_busy_folder_and_a_damaged_run(world, tmp_path):
    mutate(world, tmp_path / "run")
    with vqadata.claim_folder(tmp_path / "vqa"), pytest.raises(ValueError, match="another run"):
        export(tmp_path / "run", tmp_path / "vqa", "vqa")
    mutants = tmp_path / "run" / "mutants.jsonl"
    mutants.write_bytes(mutants.read_bytes()[:-30])
    with pytest.raises(ValueError, match=r"mutants\.jsonl"):
        export(tmp_path / "run", tmp_path / "all.json", "mutant")
    assert not (tmp_path / "all.json").exists()

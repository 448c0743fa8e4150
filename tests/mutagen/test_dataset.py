import json
import shutil
from collections import Counter
from dataclasses import dataclass

import joblib
import pytest
from msgspec.structs import replace

import vqadata
from tests.mutagen.test_mutate import Mirror
from vqa_mutagen import Edit, export, mutate, mutate_dataset
from vqa_mutagen.images import files
from vqa_mutagen.sources import permits
from vqadata.shapes import write_world


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shapes") / "world"
    write_world(folder, images=70, questions=3)
    return folder


def run(world, out, data=None, **options):
    options = {"instances": world / "instances.json", "workers": 1} | options
    return mutate_dataset(data or world / "samples.jsonl", out, **options)


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture(scope="module")
def finished(world):
    run(world, world.parent / "first")
    return world.parent / "first"


class ListsOnly(joblib.parallel.ThreadingBackend):
    """Cannot stream its results, as Ray's backend cannot."""

    supports_return_generator = False


def test_workers_and_backends_do_not_change_the_output(world, finished):
    inputs = contents(world)
    run(world, world.parent / "processes", workers=2)
    with joblib.parallel_config(backend=ListsOnly()):
        run(world, world.parent / "threads", workers=3)
    assert contents(world.parent / "processes") == contents(finished)
    assert contents(world.parent / "threads") == contents(finished)
    assert contents(world) == inputs


def test_an_interrupted_run_goes_on_where_it_stopped(world, finished):
    out = world.parent / "resumed"

    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(world, out, progress=interrupt)
    assert not (out / "mutants.jsonl").exists()
    with (out / ".journal").open("ab") as journal:
        journal.write(b'{"index":1,"samples":[{"quest')
    steps = []
    run(world, out, progress=lambda done, total: steps.append(done))
    assert len(steps) == 2  # of three batches
    assert contents(out) == contents(finished)


def test_another_run_in_the_same_folder_is_refused(world, finished):
    before = contents(finished)
    with pytest.raises(ValueError, match="other data or settings"):
        run(world, finished, seed=1)
    assert contents(finished) == before


def test_inputs_are_never_outputs(world, finished):
    with pytest.raises(ValueError, match="is an input"):
        run(world, world)
    with pytest.raises(ValueError, match="is an input"):
        run(world, finished, finished / "originals.jsonl")
    with pytest.raises(ValueError, match="is an input"):
        export(finished, finished / "mutants.jsonl", "mutant")


def test_other_files_are_not_replaced(world, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(ValueError, match="no run made it"):
        run(world, tmp_path)
    assert list(filter(None, contents(tmp_path).values())) == [b"mine"]


def test_each_image_is_decoded_once(world, tmp_path, monkeypatch):
    decoded, read = Counter(), files.read_image
    monkeypatch.setattr(files, "read_image", lambda path: decoded.update([path]) or read(path))
    run(world, tmp_path, kinds=["remove", "invert", "recolor", Mirror()])
    assert Counter(decoded.values()) == {1: 70}


def test_the_summary_counts_what_was_written(world, finished):
    summary = json.loads((finished / "summary.json").read_text())
    mutants = vqadata.load(finished / "mutants.jsonl")
    counts = Counter((m.mutation["kind"], m.mutation["effect"]) for m in mutants)
    stated = {(k, e): n for k, row in summary["kinds"].items() for e, n in row.items() if n}
    assert stated == counts
    assert sum(row["mutants"] for row in summary["question_types"].values()) == len(mutants)
    assert summary["skips"]["negate"]["not a yes/no or colour question"] > 0
    originals = vqadata.load(world / "samples.jsonl")
    exact = [m for m in mutants if m.mutation["effect"] != "category"]
    for key, samples in (("priors_before", originals), ("priors_after", [*originals, *exact])):
        expected = vqadata.answer_priors(samples)["is there a"]
        assert summary[key]["is there a"] == pytest.approx(expected)


def test_the_file_holds_what_mutate_yields(world, finished):
    written = {m.question_id: m.answers for m in vqadata.load(finished / "mutants.jsonl")}
    kinds = ["negate", "substitute", "mask", "remove", "invert", "recolor"]
    for sample in vqadata.load(world / "samples.jsonl")[:30]:
        for mutant in mutate(sample, instances=world / "instances.json", kinds=kinds):
            assert written[mutant.question_id] == mutant.answers


def test_missing_and_corrupt_images_are_counted(world, tmp_path):
    copy = shutil.copytree(world, tmp_path / "world")
    first, second = sorted((copy / "images").iterdir())[:2]
    first.unlink()
    second.write_bytes(second.read_bytes()[:200])
    summary = run(copy, tmp_path / "out", kinds=[Mirror()])
    assert summary.skips["mirror"] == {
        "the image file is missing": 3,
        "the image file is corrupt": 3,
    }
    assert summary.mutants == 68 * 3


@pytest.mark.parametrize("named", ["pictures/COCO_val2014_000000000005.png", None])
def test_2014_names_find_2017_files(world, tmp_path, named):
    sample = vqadata.load(world / "samples.jsonl")[15]
    (tmp_path / "pictures").mkdir()
    shutil.copy(sample.image, tmp_path / "pictures" / "000000000005.png")
    image = named and str(tmp_path / named)
    sample = replace(sample, image_id="COCO_val2014_000000000005", image=image)
    folders = [] if named else [tmp_path]
    assert run(world, tmp_path / "out", [sample], images=folders, kinds=[Mirror()]).mutants == 1


def test_ids_and_text_stay_data(world, tmp_path):
    sample = vqadata.load(world / "samples.jsonl")[0]
    sample = replace(sample, image_id="../../up", question="Is <script>it</script> red?")
    mutate_dataset([sample], tmp_path / "a" / "out", kinds=[Mirror()])
    assert [path.parent for path in tmp_path.rglob("*.png")] == [tmp_path / "a" / "out" / "images"]
    assert "Is &lt;script&gt;it" in (tmp_path / "a" / "out" / "report.html").read_text()


@pytest.mark.parametrize(
    ("licence", "alterable", "commercial"),
    [
        ("Attribution License http://creativecommons.org/licenses/by/2.0/", True, True),
        ("Attribution-NonCommercial-ShareAlike License", True, False),
        ("CC BY-NC-ND 4.0", False, False),
        ("Attribution-NoDerivs License", False, False),
        ("No known copyright restrictions", True, True),
        ("All rights reserved", False, False),
        ("", False, False),
    ],
)
def test_licences(licence, alterable, commercial):
    assert (permits(licence, "alterable"), permits(licence, "commercial")) == (
        alterable,
        commercial,
    )


def test_nothing_comes_from_an_image_that_may_not_be_altered(world, tmp_path):
    coco = json.loads((world / "instances.json").read_text())
    coco["licenses"].append({"id": 2, "name": "Attribution-NoDerivs License"})
    for image in coco["images"][10:]:
        image["license"] = 2
    (tmp_path / "coco.json").write_text(json.dumps(coco))
    out = tmp_path / "out"
    summary = run(world, out, instances=tmp_path / "coco.json", licence="alterable")
    assert (summary.questions, summary.excluded) == (30, 180)
    allowed = {each["id"] for each in coco["annotations"] if each["image_id"] < 10}
    mutants = vqadata.load(out / "mutants.jsonl")
    assert {m.mutation["source"] for m in mutants if "source" in m.mutation} <= allowed
    assert {int(m.parent_id) // 1000 for m in mutants} == set(range(10))


def test_an_edit_without_an_answer_is_an_error(world, tmp_path):
    @dataclass
    class Careless:
        kind = "careless"

        def __call__(self, case):
            yield Edit("changes", question="Why?")

    with pytest.raises(ValueError, match="careless"):
        run(world, tmp_path, kinds=[Careless()])


def test_exports_hold_mutants_and_parents(finished, tmp_path):
    mutants = vqadata.load(finished / "mutants.jsonl")
    total = export(finished, tmp_path / "vqa", "vqa")
    assert total == len(vqadata.load(tmp_path / "vqa")) == 210 + len(mutants)
    export(finished, tmp_path / "mutant.json", "mutant")
    rows = json.loads((tmp_path / "mutant.json").read_text())
    parents = {row["question_id"]: row["sent"] for row in rows[:210]}
    assert len(rows) == total
    assert all(parents[row["orig_question_id"]] == row["orig_sent"] for row in rows[210:])


def test_the_hugging_face_export_holds_the_images(finished, tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet")
    total = export(finished, tmp_path, "huggingface")
    table = parquet.read_table(list(tmp_path.rglob("*.parquet")))
    assert len(table) == total
    assert all(image["bytes"].startswith(b"\x89PNG") for image in table["image"].to_pylist())


def test_the_output_is_scored_as_it_is(finished):
    originals, mutants = (vqadata.load(finished / f"{n}.jsonl") for n in ("originals", "mutants"))
    predictions = {sample.question_id: sample.answers[0] for sample in [*originals, *mutants]}
    assert vqadata.score(originals, predictions, mutants=mutants).overall == 100

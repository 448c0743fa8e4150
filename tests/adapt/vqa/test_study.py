import json
import shutil

import pytest
from msgspec.structs import replace

import vqa_adapt
import vqadata
import vqamodels
from tests.adapt.vqa.domains import configure
from vqa_adapt.study.plan import Cell, Run, Table
from vqa_adapt.study.runs import Outcome, Series
from vqa_adapt.study.tables import fill
from vqamodels.checkpoint import load_checkpoint

MODEL = """
out = "unused"
data = { train = "unused", features = ["unused"] }
model = { name = "updn", options = { width = 8, word_dim = 8 } }
training = { steps = 4, batch_size = 16, validate_every = 100, workers = 0 }
"""
SHIFTS = {"kind": "shifts", "source": "source", "targets": ["dark", "worded"]}
ADAPTATION = {"kind": "adaptation", "source": "source", "target": "dark", "seeds": [1]}
TRANSFER = {"kind": "transfer", "domains": ["source", "dark"], "answers": 3, "seeds": [1]}


def study(domains, folder, tables, model=MODEL, **more):
    (folder / "model.toml").write_text(model)
    parts = {
        name: {
            "train": f"{domains}/{name}.jsonl",
            "test": f"{domains}/{name}-val.jsonl",
            "features": [f"{domains}/pixels"],
        }
        for name in ("source", "dark", "worded")
    }
    table = {"out": "out", "models": {"small": "model.toml"}, "domains": parts, "tables": tables}
    return vqa_adapt.parse_study(table | {"seeds": [1, 2]} | more, folder)


def test_every_table_is_filled_and_a_second_call_does_only_what_is_missing(domains, tmp_path):
    tables = [ADAPTATION, SHIFTS, TRANSFER]
    planned = study(domains, tmp_path, tables, methods={"mmd": {"method": "mmd", "side": "image"}})
    adaptation, shifts, transfer = vqa_adapt.run_study(planned)
    runs = tmp_path / "out/small/seed-1"
    assert list(adaptation.rows)[1:3] == ["Target, direct", "Target, mmd"]

    test = vqadata.load(domains / "dark-val.jsonl")
    answers = vqamodels.predict(runs / "source.plain", test, features=[domains / "pixels"])
    direct = vqadata.score(test, answers).overall
    assert adaptation.rows["Target, direct"][0].accuracies == [direct]
    assert shifts.rows["small"][1].accuracies[0] == direct
    assert len({s.image_id for s in vqadata.load(runs / "dark.few/train.jsonl")}) == 3
    shared = [vqamodels.TrainedModel(path).labels for path in runs.glob("*.shared.*")]
    assert shared[0] == shared[1] and len(shared[0]) == 3
    assert transfer.rows["small, trained on dark"][1].share == 1
    link = adaptation.rows["Target, mmd"][0].reports[1]
    assert link in (tmp_path / "out/report.html").read_text() and (tmp_path / "out" / link).exists()

    written = (tmp_path / "out/table.md").read_text()
    shutil.rmtree(runs / "source.adapted.dark.mmd")
    (runs / "source.plain/outcome.json").write_text('{"model": "sm')
    kept = {path: path.stat().st_mtime_ns for path in runs.glob("*/*.safetensors")}
    vqa_adapt.run_study(planned)
    assert (tmp_path / "out/table.md").read_text() == written
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    assert len(json.loads((tmp_path / "out/results.json").read_text())) == 8


def test_changed_settings_never_reuse_a_result(domains, tmp_path):
    planned = study(domains, tmp_path, [SHIFTS], seeds=[1])
    vqa_adapt.run_study(planned)
    (tmp_path / "model.toml").write_text(MODEL.replace("steps = 4", "steps = 5"))
    with pytest.raises(ValueError, match=r"differs in training\.steps"):
        vqa_adapt.run_study(planned)


def test_two_workers_give_what_one_does(domains, tmp_path):
    planned = study(domains, tmp_path, [SHIFTS])
    apart = replace(planned, out=str(tmp_path / "apart"))
    assert vqa_adapt.run_study(apart, workers=2) == vqa_adapt.run_study(planned)


def test_a_domain_without_features_takes_each_models_own(domains, tmp_path):
    stores = ("bands", "pixels")
    for store in stores:
        (tmp_path / store).write_text(MODEL.replace('["unused"]', f'["{domains / store}"]'))
    planned = study(domains, tmp_path, [SHIFTS], seeds=[1], models={s: s for s in stores})
    bare = {name: replace(domain, features=[]) for name, domain in planned.domains.items()}
    vqa_adapt.run_study(replace(planned, domains=bare))
    runs = (tmp_path / f"out/{store}/seed-1/source.plain/best.safetensors" for store in stores)
    assert [load_checkpoint(run)[0].extractor.kind for run in runs] == ["custom", "pixels"]


def test_a_diverged_run_is_a_collapsed_cell(domains, tmp_path):
    model = MODEL.replace("steps = 4", "steps = 4, learning_rate = 1e30")
    [table] = vqa_adapt.run_study(study(domains, tmp_path, [ADAPTATION], model, methods={"a": {}}))
    assert str(table.rows["Target, a"][0]) == "none, 1 collapsed"
    assert "NaN or infinite" in (tmp_path / "out/report.html").read_text()


def test_a_model_with_mutants_fills_the_rows_that_have_none(domains, tmp_path):
    samples = list(vqadata.load(domains / "source.jsonl"))
    made = {"kind": "copy", "effect": "keeps"}
    mutants = [
        replace(s, question_id=f"{s.question_id}-m", parent_id=s.question_id, mutation=made)
        for s in samples
    ]
    vqadata.save(mutants, tmp_path / "mutants.jsonl")
    (tmp_path / "glove.txt").write_text("yes 1 0\nno 0 1\n")
    model = MODEL.replace('["unused"]', '["unused"], kinds = ["copy"]')
    model += 'heads = { pairwise = 1.0, type_exposure = 1.0, answer_vectors = "glove.txt" }'
    planned = study(domains, tmp_path, [ADAPTATION], model, methods={"a": {"side": "image"}})
    with pytest.raises(ValueError, match="needs mutants, and no domain names any"):
        vqa_adapt.run_study(planned)
    source = replace(planned.domains["source"], mutants=[str(tmp_path / "mutants.jsonl")])
    vqa_adapt.run_study(replace(planned, domains=planned.domains | {"source": source}))
    paired = {
        run.name
        for run in (tmp_path / "out/small/seed-1").iterdir()
        if load_checkpoint(next(run.rglob("best.safetensors")))[0].config["heads"]["pairwise"]
    }
    assert paired == {"source.plain", "source.adapted.dark.a"}


def test_a_start_is_part_of_a_result_and_cannot_share_answers(domains, tmp_path):
    model = MODEL.replace('name = "updn"', 'name = "updn", start = "first"')
    first = configure(domains, tmp_path / "first")
    first = replace(first, model=replace(first.model, options={"width": 8, "word_dim": 8}))
    vqamodels.train(first)
    with pytest.raises(ValueError, match="keeps its start's answers"):
        vqa_adapt.run_study(study(domains, tmp_path, [TRANSFER], model))
    planned = study(domains, tmp_path, [SHIFTS], model, seeds=[1])
    vqa_adapt.run_study(planned)
    shutil.rmtree(first.out)
    vqamodels.train(replace(first, seed=1))
    with pytest.raises(ValueError, match="differs in its start"):
        vqa_adapt.run_study(planned)


def test_edited_annotations_beside_the_questions_are_scored_again(domains, tmp_path):
    test = list(vqadata.load(domains / "dark-val.jsonl"))
    planned = study(domains, tmp_path, [SHIFTS | {"targets": ["dark"]}], seeds=[1])
    official = tmp_path / "official"
    vqadata.save_vqa(test, official)
    [questions], [annotations] = official.glob("*questions*"), official.glob("*annotations*")
    dark = replace(planned.domains["dark"], test=str(questions))
    series = Series(replace(planned, domains=planned.domains | {"dark": dark}), "small", 1)
    before = series._signature(Run("source"), ["dark"])
    annotations.write_text(annotations.read_text().replace('"yes"', '"no!"'))
    assert series._signature(Run("source"), ["dark"]) != before


def test_a_cell_shows_its_spread_its_share_and_its_collapsed_runs():
    runs = [Run("a"), Run("a", "adapted", "b", "dann"), Run("b")]
    scores = [[40, 40, 40], [50, 70, None], [90, 90, 90]]
    outcomes = [
        Outcome("m", seed, run.folder, "", 0, {"b": v} if v else {}, [] if v else ["NaN"])
        for run, values in zip(runs, scores, strict=True)
        for seed, v in enumerate(values)
    ]
    direct, adapted, full = (Cell("m", run, "b") for run in runs)
    table = Table("", "", ["m"], {"dann": [adapted._replace(bounds=(direct, full))]}, [0, 1, 2])
    assert str(fill(table, outcomes).rows["dann"][0]) == "60.0 ± 14.1 (40%), 1 collapsed"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tables": [SHIFTS | {"targets": ["light"]}]}, "domain 'light'"),
        ({"tables": [SHIFTS | {"models": ["large"]}]}, "model 'large'"),
        ({"tables": [SHIFTS | {"seeds": [9]}]}, "seed 9"),
        ({"models": {"../up": "model.toml"}}, "matching regex"),
        ({"models": {"small": "absent.toml"}}, "absent.toml"),
        ({"seeds": [1, 1]}, "only once"),
        ({"tables": [SHIFTS | {"seeds": [1, 1]}]}, "only once"),
        ({"tables": [ADAPTATION | {"target": "source"}]}, "to itself"),
        ({"tables": [TRANSFER | {"domains": ["dark", "dark"]}]}, "a domain twice"),
        ({"models": {"small": "model.toml", "Small": "model.toml"}}, "only in case"),
        ({"methods": {"direct": {}}}, "rename that method"),
    ],
)
def test_a_wrong_study_is_refused_before_any_run(domains, tmp_path, change, message):
    with pytest.raises((ValueError, OSError), match=message):
        vqa_adapt.run_study(study(domains, tmp_path, **{"tables": [SHIFTS]} | change))
    assert not (tmp_path / "out").exists()

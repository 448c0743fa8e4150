import json
import shutil

import pytest

import vqa_adapt
import vqadata
import vqamodels
from vqa_adapt.study.plan import Cell, Run, Table
from vqa_adapt.study.runs import Outcome
from vqa_adapt.study.tables import fill

MODEL = """
out = "unused"
data = { train = "unused", features = ["unused"] }
model = { name = "updn", options = { width = 8, word_dim = 8 } }
training = { steps = 4, batch_size = 16, validate_every = 100, workers = 0 }
"""
SHIFTS = {"kind": "shifts", "source": "source", "targets": ["dark", "worded"]}


def study(domains, folder, tables, **more):
    (folder / "model.toml").write_text(MODEL)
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
    tables = [
        {"kind": "adaptation", "source": "source", "target": "dark", "seeds": [1]},
        SHIFTS,
        {"kind": "transfer", "domains": ["source", "dark"], "answers": 3, "seeds": [1]},
    ]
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
    ],
)
def test_a_wrong_study_is_refused_before_any_run(domains, tmp_path, change, message):
    with pytest.raises((ValueError, OSError), match=message):
        vqa_adapt.run_study(study(domains, tmp_path, **{"tables": [SHIFTS]} | change))
    assert not (tmp_path / "out").exists()

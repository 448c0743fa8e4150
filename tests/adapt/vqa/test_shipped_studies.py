from pathlib import Path

import pytest

import vqa_adapt
from vqa_adapt.study.plan import plan
from vqa_adapt.study.runs import Series

CONFIGS = Path(__file__).parents[3] / "configs"


@pytest.mark.parametrize("path", sorted(CONFIGS.glob("*-study.toml")), ids=lambda path: path.stem)
def test_a_shipped_study_has_a_plan_and_its_models_load(path):
    study = vqa_adapt.load_study(path)
    assert all(table.rows for table in plan(study))
    for model in study.models:
        assert Series(study, model, study.seeds[0]).base.seed == study.seeds[0]

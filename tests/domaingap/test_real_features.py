"""The accuracy limit on what the default models make of real questions and photographs."""

import numpy as np
import pytest

from benchmarks.mmd_accuracy import bert_features, resnet_features, shares_of_limit

pytest.importorskip("transformers")


def test_bert(data, tmp_path):
    datasets = bert_features(data, ("vqa1", "vqa2", "clevr"), 200, tmp_path)
    assert max(shares_of_limit(list(datasets))) < 1


def test_resnet(data, tmp_path):
    records = list(
        resnet_features(data, ("coco/images", "images/gqa", "images/clevr"), 40, tmp_path)
    )
    for stage in ("appearance", "content"):
        for copies in (1, 10):  # so few rows are mostly taken in float64, and more on the grid
            assert max(shares_of_limit([np.tile(r[stage], (copies, 1)) for r in records])) < 1

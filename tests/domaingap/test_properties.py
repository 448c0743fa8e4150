"""Seeded properties of the readers, and of the MMD kernel on random shapes, scales and repeats."""

import csv
import gzip
import io
import json
from random import Random

import numpy as np
import pytest

import domaingap
from domaingap._settings import Settings
from domaingap.inputs.dataset import load_dataset
from domaingap.inputs.images import Picture
from tests.domaingap.reference import assert_accurate, reference_mmd2
from tests.domaingap.samples import noise
from tests.faults import awkward_text, damage, workbook


def as_json(rows, rng):
    value = rows
    for _ in range(rng.randrange(4)):
        value = rng.choice([[value], {"data": value, "version": 1}])
    return "a.json", json.dumps(value, indent=rng.choice([None, 1])).encode()


def as_lines(rows, rng):
    text = "".join(json.dumps(row, ensure_ascii=False) + "\r\n" for row in rows)
    return "a.jsonl.gz", gzip.compress(text.encode("utf-8-sig"))


def as_csv(rows, rng):
    text = io.StringIO()
    text.write(rng.choice(["", "\ufeff", "Round 2\r\n\r\n"]))
    # A quoted cell with both a tab and a line break is also two rows of TSV without quoting.
    ambiguous = any({"\t", "\n"} <= {*row["question"]} for row in rows)
    quoting = csv.QUOTE_ALL if ambiguous else rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(text, delimiter=rng.choice(",;\t|"), quoting=quoting)
    writer.writerows([rows[0].keys(), *map(dict.values, rows)])
    return "a.csv", text.getvalue().encode()


def as_workbook(rows, rng):
    return "a.xlsx", workbook({"data": [rows[0].keys(), *map(dict.values, rows)]})


def as_parquet(rows, rng):
    pyarrow, content = pytest.importorskip("pyarrow"), io.BytesIO()
    pytest.importorskip("pyarrow.parquet").write_table(pyarrow.Table.from_pylist(rows), content)
    return "a.parquet", content.getvalue()


def as_array(rows, rng):
    np.save(content := io.BytesIO(), np.ones((len(rows), 2)))
    return "a.npy", content.getvalue()


TEXT_WRITERS = [as_json, as_lines, as_csv, as_workbook, as_parquet]


def random_rows(rng):
    count = rng.randint(1, 12)
    return [{"image_id": rng.randrange(5), "question": awkward_text(rng)} for _ in range(count)]


def load(path, content):
    path.write_bytes(content)
    return load_dataset("a", [path], Settings(), progress=False)


@pytest.mark.parametrize("writer", TEXT_WRITERS)
def test_what_is_written_is_read_back(tmp_path, writer):
    for seed in range(60):
        rows = random_rows(rng := Random(seed))
        name, content = writer(rows, rng)
        dataset = load(tmp_path / name, content)
        assert dataset.texts == [row["question"] for row in rows], seed
        assert dataset.groups == [str(row["image_id"]) for row in rows], seed


@pytest.mark.parametrize("writer", [*TEXT_WRITERS, as_array])
def test_a_damaged_file_is_read_or_named(tmp_path, writer):
    for seed in range(150):
        name, content = writer(random_rows(rng := Random(seed)), rng)
        try:
            load(tmp_path / name, damage(content, rng))
        except ValueError as error:
            assert name in str(error), seed


@pytest.mark.parametrize("writer", [as_json, as_lines, as_workbook, as_parquet, as_array])
def test_a_truncated_document_is_never_a_smaller_dataset(tmp_path, writer):
    for seed in range(40):
        name, content = writer(random_rows(rng := Random(seed)), rng)
        with pytest.raises(ValueError, match=name):
            load(tmp_path / name, content[: rng.randrange(len(content))])


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP"])
def test_a_truncated_image_is_never_a_partly_grey_one(kind):
    for seed in range(20):
        noise(seed).save(stream := io.BytesIO(), kind)
        cut = stream.getvalue()[: Random(seed).randrange(stream.tell() - 40)]
        with pytest.raises(ValueError):
            Picture("a", cut, b"").open()


def random_problem(seed):
    """Two sets of any size, scale and offset, which may have repeats and an outlier."""
    rng = np.random.default_rng(seed)
    width, scale = int(2 ** rng.uniform(0, 8)), 10 ** rng.uniform(-6, 6)
    offset = rng.normal(size=width) * rng.choice([0, 1000])

    def side():
        rows = rng.standard_t(rng.choice([2, 50]), (rng.integers(2, 150), width)) + rng.random()
        if rng.random() < 0.3:
            rows = rows[rng.integers(len(rows), size=len(rows))]
        rows[0] *= rng.choice([1, 1, 1e4])
        return (rows + offset) * scale

    return side(), side(), scale * width**0.5 * 10 ** rng.uniform(-1, 1), rng


@pytest.mark.parametrize("seed", range(40))
def test_mmd_equals_its_formula_and_keeps_its_symmetries(seed):
    x, y, bandwidth, rng = random_problem(seed)
    biased = bool(seed % 2)
    wanted = reference_mmd2(x, y, bandwidth, biased)
    rotation = np.linalg.qr(rng.normal(size=(x.shape[1],) * 2))[0]
    for a, b, unit in [
        (x, y, 1),
        (y, x, 1),
        (rng.permutation(x), rng.permutation(y), 1),
        (x - y[-1], y - y[-1], 1),
        (x @ rotation, y @ rotation, 1),
        (x * 37, y * 37, 37),
    ]:
        assert_accurate(domaingap.mmd2(a, b, bandwidth=bandwidth * unit, biased=biased), wanted)


@pytest.mark.parametrize("seed", range(40, 55))
def test_the_biased_mmd_is_a_squared_distance_between_distributions(seed):
    x, y, bandwidth, _ = random_problem(seed)
    sets = [x, y, np.vstack([x, y]), np.vstack([x, x])]
    gaps = domaingap.mmd2_matrix(sets, bandwidth=bandwidth, biased=True)
    assert_accurate(gaps[0, 3], 0)
    # The pooled set's mean lies on the line between the other two.
    assert_accurate(gaps[0, 2], gaps[0, 1] * (len(y) / len(sets[2])) ** 2)


@pytest.mark.parametrize("seed", range(55, 70))
def test_the_test_reports_the_same_mmd_and_repeats_with_its_seed(seed):
    x, y, _, _ = random_problem(seed)
    first, second = (domaingap.two_sample_test(x, y, permutations=49, seed=seed) for _ in range(2))
    assert_accurate(first.mmd2, reference_mmd2(x, y, first.bandwidth))
    assert 1 / 50 <= first.p_value == second.p_value <= 1

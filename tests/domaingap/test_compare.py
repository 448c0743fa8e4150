import json
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import domaingap
from domaingap._gaps import holm
from domaingap.cli import app
from domaingap.representations.syntax import syntax_counts
from tests.domaingap.samples import long_questions, short_questions, write_images, write_jsonl
from tests.faults import workbook

EXAMPLES = sorted((Path(__file__).parents[2] / "examples/questions").iterdir())


@pytest.fixture(autouse=True)
def without_embed(monkeypatch):
    monkeypatch.setattr("domaingap._compare.can_embed", lambda: False)


@pytest.fixture
def files(tmp_path):
    return [
        write_jsonl(tmp_path / "short.jsonl", short_questions(80)),
        write_jsonl(tmp_path / "long.jsonl", long_questions(60)),
    ]


def run(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)


def save_arrays(folder, arrays):
    for number, array in enumerate(arrays):
        np.save(folder / f"{number}.npy", array)
    return [folder / f"{number}.npy" for number in range(len(arrays))]


def test_the_example_shows_what_its_readme_says(tmp_path):
    result = run(*EXAMPLES, "--json", tmp_path / "out/a.json", "--html", tmp_path / "a.html")
    saved = json.loads((tmp_path / "out/a.json").read_text())
    assert saved["datasets"] == ["blocks", "charts", "more_photos", "photos", "spoken"]
    alike = np.argwhere(np.triu(np.array(saved["gaps"]["syntax"]["p_holm"]) > 0.05, 1))
    assert alike.tolist() == [[2, 3]]
    assert "Reply with one word." in result.stdout
    assert "domaingap[embed]" in result.stdout
    assert "no clear gap" in (tmp_path / "a.html").read_text()


def test_gaps_are_the_librarys(files):
    gaps = domaingap.compare(files, as_typed=True, biased=True, bandwidth=2).gaps["syntax"]
    x, y = syntax_counts(short_questions(80)), syntax_counts(long_questions(60))
    assert gaps.mmd2[0, 1] == pytest.approx(domaingap.mmd2(x, y, bandwidth=2, biased=True))
    assert gaps.low[0, 1] < gaps.mmd2[0, 1] < gaps.high[0, 1]
    assert {*gaps.pairs[0].typical[1]} <= {*long_questions(60)}
    assert gaps.pairs[0].counts[0].effect < 0


def test_the_json_reproduces_itself(files):
    first = domaingap.compare(files, max_samples=30, seed=5, features="syntax").to_json()
    saved = json.loads(first)
    datasets = {each["name"]: each["paths"] for each in saved["inputs"]}
    assert domaingap.compare(datasets, **saved["settings"]).to_json() == first


def test_a_retyped_copy_has_no_gap(tmp_path, files):
    retyped = [q.upper().replace("?", " ?").replace("'", " '") for q in short_questions(80)]
    pair = [files[0], write_jsonl(tmp_path / "copy.jsonl", retyped)]
    assert domaingap.compare(pair, biased=True).gaps["syntax"].mmd2[0, 1] == pytest.approx(
        0, abs=1e-6
    )
    assert domaingap.compare(pair).gaps["syntax"].p_value[0, 1] > 0.9
    assert domaingap.compare(pair, as_typed=True).gaps["syntax"].differs(0, 1)


def false_alarms(make_pair):
    results = [domaingap.compare(make_pair(np.random.default_rng(seed))) for seed in range(20)]
    return sum(gaps.differs(0, 1) for result in results for gaps in result.gaps.values())


@pytest.mark.parametrize(("key", "alarms"), [("image_id", range(4)), ("other", range(10, 21))])
def test_questions_on_one_image_are_permuted_together(tmp_path, key, alarms):
    def make_pair(rng):
        def rows():
            lengths = enumerate(rng.integers(1, 15, 20).tolist())
            return [{key: i, "question": "word " * n} for i, n in lengths] * 10

        return [write_jsonl(tmp_path / f"{side}.jsonl", rows()) for side in "ab"]

    assert false_alarms(make_pair) in alarms


def test_repeated_embeddings_are_permuted_together(tmp_path):
    def make_pair(rng):
        return save_arrays(tmp_path, rng.normal(size=(2, 20, 64)).repeat(5, axis=1))

    assert false_alarms(make_pair) < 4


def test_a_single_group_does_not_hide_a_gap(tmp_path):
    pair = [
        write_jsonl(tmp_path / f"{i}.jsonl", [{"question": q, "image_id": 0} for q in make(40)])
        for i, make in enumerate([short_questions, long_questions])
    ]
    result = domaingap.compare(pair)
    assert result.gaps["syntax"].differs(0, 1)
    assert any("one group" in note for note in result.notes)


def test_a_dataset_against_itself():
    result = domaingap.compare([EXAMPLES[0], EXAMPLES[0]])
    assert result.gaps["syntax"].p_value[0, 1] > 0.9
    assert any("share 40" in note for note in result.notes)


def test_tokens_read_as_texts_are_pointed_out(tmp_path, files):
    rows = [{"question": text.split()} for text in short_questions(20)]
    result = domaingap.compare([write_jsonl(tmp_path / "split.jsonl", rows), *files])
    assert [note.split(":")[0] for note in result.notes if "single word" in note] == ["split"]


def test_holm():
    np.testing.assert_allclose(holm(np.array([0.04, 0.01, 0.03, 0.9])), [0.09, 0.04, 0.09, 0.9])


def test_many_pairs_get_enough_permutations(tmp_path):
    rng = np.random.default_rng(0)
    paths = save_arrays(tmp_path, [rng.normal(9 * i, size=(20, 2)) for i in range(12)])
    gaps = domaingap.compare(paths).gaps["vectors"]
    assert all(gaps.differs(*pair.datasets) for pair in gaps.pairs)
    assert "cannot show a gap" in domaingap.compare(paths, permutations=99).notes[0]


def test_a_dataset_without_a_representation_has_nulls(tmp_path, files):
    a, b = save_arrays(tmp_path, np.random.default_rng(0).normal(size=(2, 30, 4)))
    result = run(a, f"both={files[0]},{b}", files[1], "--json", tmp_path / "a.json")
    gaps = json.loads((tmp_path / "a.json").read_text())["gaps"]
    assert [value is None for value in gaps["syntax"]["mmd2"][1]] == [True, False, False]
    assert [value is None for value in gaps["vectors"]["mmd2"][1]] == [False, False, True]
    assert "long: has fewer than two vectors" in result.stdout


def test_users_text_stays_text(tmp_path, files):
    markup = "<script>x</script>[/red]\x1b[2J{{7*7}}\ud800"
    odd = write_jsonl(tmp_path / "odd.jsonl", [f"{markup} {q}" for q in short_questions(20)])
    result = run(f'"><b id>[/b]={odd}', files[1], "--html", tmp_path / "a.html")
    assert '"><b id>[/b]' in result.stdout
    assert "[/red]\\x1b[2J" in result.stdout

    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed((tmp_path / "a.html").read_text())
    assert ("b", {"id": None}) not in tags
    assert not any(tag in ("script", "link") or "src" in attributes for tag, attributes in tags)
    assert any(text.startswith(markup[:-1]) for text in texts)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--features", "colour"], "must be among"),
        (["--features", "semantic"], "domaingap[embed]"),
        (["--features", "content"], "needs two datasets"),
        (["--group-by", "worker"], "no dataset has the field"),
        (["--max-samples", "1"], "at least 2"),
        (["--bandwidth", "-1", "gone.json"], "bandwidth"),
        (["--json", "short.jsonl"], "is an input"),
        (["--json", "same", "--html", "same"], "different files"),
        (["--html", "."], "not a regular file"),
        (["gone.json"], "no such file"),
    ],
)
def test_bad_use_gets_one_line_and_changes_nothing(tmp_path, monkeypatch, files, options, message):
    monkeypatch.chdir(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = run(*files, *options)
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert result.stderr.startswith("error: ")
    assert message in result.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_option_that_swallows_a_dataset_does_not_overwrite_it(tmp_path, files):
    texts = write_jsonl(tmp_path / "first.json", short_questions(9))
    for path in (texts, *save_arrays(tmp_path, [np.eye(3)])):
        before = path.read_bytes()
        assert "holds a dataset" in run("--json", path, *files).stderr
        assert path.read_bytes() == before


def test_earlier_outputs_are_replaced(tmp_path, files):
    outputs = ["--json", tmp_path / "gaps.txt", "--html", tmp_path / "report"]
    assert [run(*files, *outputs, "--seed", seed).exit_code for seed in (0, 1)] == [0, 0]
    assert json.loads((tmp_path / "gaps.txt").read_text())["settings"]["seed"] == 1


def test_images_alone_say_how_to_get_the_extra(tmp_path):
    with pytest.raises(ValueError, match=r"domaingap\[embed\]"):
        domaingap.compare([write_images(tmp_path / name, range(3)) for name in "ab"])


def test_syntax_imports_no_torch(files):
    code = f"""
import sys, domaingap
domaingap.compare({[*map(str, files)]!r}, features="syntax").to_html()
sys.exit("torch" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_nearest_datasets_come_first(tmp_path, files):
    mine = write_jsonl(tmp_path / "mine.jsonl", long_questions(50, seed=1))
    result = domaingap.compare([mine, *files, *save_arrays(tmp_path, [np.eye(3)])])
    gaps = result.gaps["syntax"].mmd2
    assert [*result.nearest("syntax").items()] == [("long", gaps[0, 2]), ("short", gaps[0, 1])]
    assert [*result.nearest("syntax", to="long")] == ["mine", "short"]
    assert f"nearest to mine: long {gaps[0, 2]:z.4f}, short" in run(mine, *files).stdout
    with pytest.raises(ValueError, match="no content gaps to mine"):
        result.nearest("content")


def test_spreadsheets_may_name_the_column_differently(tmp_path, files):
    table = [["Round 2"], [], ["ID", "Prompt"], *enumerate(short_questions(80))]
    sheets = {"About": [["Collected in May"]], "Old": table, "Data": table}
    (book := tmp_path / "short.xlsx").write_bytes(workbook(sheets, hidden=["Old"]))
    found = domaingap.compare([book, files[1]], field="question,prompt").gaps["syntax"]
    assert found.mmd2.tolist() == domaingap.compare(files).gaps["syntax"].mmd2.tolist()
    assert "among ['ID', 'Prompt']" in run(book, files[1]).stderr
    book.write_bytes(workbook(sheets))
    assert "the sheets Old, Data each hold" in run(book, files[1], "--field", "prompt").stderr


def test_parquet_shards_by_folder_or_by_wildcard(tmp_path):
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    (data := tmp_path / "hub/data").mkdir(parents=True)
    for name in ("train-0", "train-1", "test-0", ".partial-0"):
        table = pyarrow.table({"question": short_questions(10)})
        parquet.write_table(table, data / f"{name}.parquet")
    result = domaingap.compare([tmp_path / "hub", f"train={data}/train-*"])
    assert (result.datasets, result.gaps["syntax"].samples) == (["hub", "train"], [30, 20])

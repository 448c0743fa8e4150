from functools import partial
from unittest.mock import Mock

import pytest
from typer.testing import CliRunner

from vqa_mutagen import reword, train_paraphraser
from vqa_mutagen.cli import app
from vqa_mutagen.paraphrasing.pairs import read_pairs

PAIRS = [("Is it red, or not?", "Is it red?"), ('Does it say "go"?', "What does it say?")]
QUORA = "id\tqid1\tqid2\tquestion1\tquestion2\tis_duplicate\n"
ANIMALS = ["goat", "cow", "duck", "hen", "pig", "fox"]


def read(tmp_path, text):
    path = tmp_path / "pairs.txt"
    path.write_bytes(text.encode())
    return read_pairs(path)


@pytest.mark.parametrize(
    "text",
    [
        QUORA + "0\t1\t2\tIs it red, or not?\tIs it red?\t1\n1\t3\t4\tWho?\tWhy?\t0\n"
        '2\t5\t6\t"Does it say ""go""?"\tWhat does it say?\t1\n3\t7\t8\t\tWho?\t1\n',
        QUORA + '0\t1\t2\tIs it red, or not?\tIs it red?\t1\n1\t3\t4\t"Who" is it?\tWhy?\t0\n'
        '2\t5\t6\tDoes it say "go"?\tWhat does it say?\t1\n',
        'Is it red, or not?\tIs it red?\nDoes it say "go"?\tWhat does it say?',
        '\ufeffMy pairs,\r\n\r\nsource,target\r\n"Is it red, or not?",Is it red?\r\n,\r\n'
        'Does it say "go"?,What does it say?\r\n',
        'a,b\n"Is it\tred, or not?",Is it\xa0red?\nDoes it say "go"?,"What does\nit say?"',
        'Question 1;Question 2\nIs it red, or not?;Is it red?\nDoes it say "go"?;What does it say?',
    ],
)
def test_layouts(tmp_path, text):
    assert read(tmp_path, text) == PAIRS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no pair"),
        (QUORA + "0\t1\t2\tWho?\tWhy?\t0\n", "no pair"),
        (QUORA + "0\t1\t2\tWho?\n", "line 2: 4 cells"),
        (QUORA + "0\t1\t2\tWho?\tWhy?\tmaybe\n", "line 2: the label"),
        ("Who?,Why?\nIs it red, or not?,Is it red?\n", "line 2: 3 cells"),
    ],
)
def test_bad_files(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


def test_training_never_replaces_a_folder(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ValueError, match="exists"):
        train_paraphraser(PAIRS, tmp_path)


@pytest.fixture
def untrained(tmp_path):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    words = ["paraphrase", ":", "?", "is", "there", "a", "can", "you", "see", "big", *ANIMALS]
    vocab = [("<pad>", 0.0), ("</s>", 0.0), ("<unk>", 0.0), ("?", -1.0), (":", -1.0)]
    vocab += [(f"▁{word}", -1.0) for word in words if word.isalpha()]
    transformers.T5Tokenizer(vocab=vocab, extra_ids=0).save_pretrained(tmp_path / "base")
    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 1, "num_heads": 4}
    config = transformers.T5Config(
        vocab_size=len(vocab), dropout_rate=0.0, decoder_start_token_id=0, **sizes
    )
    torch.manual_seed(0)
    transformers.T5ForConditionalGeneration(config).save_pretrained(tmp_path / "base")
    return tmp_path / "base"


def test_a_model_learns_to_paraphrase_from_pairs(tmp_path, untrained):
    things = [*ANIMALS, *(f"big {animal}" for animal in ANIMALS)]
    pairs = [(f"is there a {thing}?", f"can you see a {thing}?") for thing in things]
    file, out = tmp_path / "pairs.tsv", tmp_path / "trained"
    file.write_text("".join(f"{a}\t{b}\n" for a, b in pairs))
    options = ["--model", str(untrained), "--epochs", "150", "--learning-rate", "0.01"]
    result = CliRunner().invoke(app, ["train-paraphraser", str(file), "--out", str(out), *options])
    assert "Trained on 11 pairs" in result.output, result.exception
    questions = [question for question, _ in pairs]
    assert all(result.refusal for result in reword(questions, model=untrained))
    learned = [result.question for result in reword(questions, model=out)]
    assert sum(got == target for got, (_, target) in zip(learned, pairs, strict=True)) >= 10


def test_training_resumes_to_the_same_weights(tmp_path, untrained, monkeypatch):
    monkeypatch.setattr("vqa_mutagen.paraphrasing.training._STEPS_A_CHECKPOINT", 2)
    pairs = [(f"is there a {animal}?", f"can you see a {animal}?") for animal in ANIMALS]
    train, steps = partial(train_paraphraser, pairs, model=untrained, epochs=5), []

    def stop_once(done, total):
        steps.append(done)
        if steps == [1, 2, 3]:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "a", progress=stop_once)
    assert train(tmp_path / "a", progress=stop_once) == train(tmp_path / "b")
    assert steps == [1, 2, 3, 3, 4, 5]
    first, second = ((tmp_path / name / "model.safetensors").read_bytes() for name in "ab")
    assert first == second


def test_a_folder_without_a_model(tmp_path):
    pytest.importorskip("torch")
    with pytest.raises(ValueError, match="cannot load"):
        reword(["Is there a goat?"], model=tmp_path)


def test_a_model_without_its_tokenizer(untrained):
    for file in untrained.glob("tokenizer*"):
        file.unlink()
    with pytest.raises(ValueError, match="tokenizer"):
        reword(["Is there a goat?"], model=untrained)


@pytest.mark.parametrize(("status", "offline"), [(None, True), (503, True), (404, False)])
def test_a_hub_that_is_out_of_reach_is_asked_once(monkeypatch, status, offline):
    pytest.importorskip("torch"), pytest.importorskip("transformers")
    from vqa_mutagen import hub

    error, loader = OSError(), Mock()
    error.response = status and Mock(status_code=status)
    monkeypatch.setattr(hub, "get_hf_file_metadata", Mock(side_effect=error))
    hub.from_hub(loader, "owner/model")
    assert loader.from_pretrained.call_args.kwargs["local_files_only"] == offline

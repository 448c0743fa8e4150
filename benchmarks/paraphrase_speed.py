"""Paraphrasing speed: the rules through each interface, and a model against plain transformers."""

import subprocess
import sys
import tempfile
from itertools import count
from pathlib import Path

import vqa_mutagen
import vqadata
from benchmarks.harness import duration, print_race, print_table, race, require_data

MODEL = "google/flan-t5-small"
PROMPT = "Rewrite this question in different words: {question}"


def rules():
    path = require_data() / "questions/large/vqa2_60k.jsonl.gz"
    samples, runs = vqadata.load(path), count()
    with tempfile.TemporaryDirectory() as folder:

        def command():
            out = Path(folder) / str(next(runs))
            arguments = ["vqa-mutagen", "paraphrase", path, "--out", out]
            subprocess.run(arguments, check=True, stdout=subprocess.DEVNULL)

        calls = {
            "one sample": lambda: vqa_mutagen.paraphrase(samples[:1]),
            "60,000 samples in memory": lambda: vqa_mutagen.paraphrase(samples),
            "60,000 samples, the command": command,
        }
        times = race(calls, rounds=1, warm_up=False)
    print_table(("Rules", "Time"), ((name, duration(time)) for name, time in times.items()))


def model():
    """The peer is the usual loop: float32, batches in the file's order, the same beams."""
    import transformers

    from vqa_mutagen.paraphrasing.seq2seq import Seq2Seq

    texts = [each.question for each in vqadata.load(require_data() / "questions/vqa2.jsonl")[-192:]]
    ours = Seq2Seq(MODEL, PROMPT)
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained(MODEL)

    def plain():
        for start in range(0, len(texts), 32):
            prompts = [PROMPT.format(question=text) for text in texts[start : start + 32]]
            inputs = tokenizer(prompts, padding=True, return_tensors="pt")
            outputs = network.generate(**inputs, num_beams=4, num_return_sequences=4, max_length=40)
            tokenizer.batch_decode(outputs, skip_special_tokens=True)

    calls = {"reword": lambda: vqa_mutagen.reword(texts, model=ours), "transformers": plain}
    print_race(MODEL, [(f"{len(texts)} questions", race(calls, rounds=1, warm_up=False))])


if __name__ == "__main__":
    for name in sys.argv[1:] or ("rules", "model"):
        {"rules": rules, "model": model}[name]()

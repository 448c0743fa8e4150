"""How much paraphrasing rewords, whether the meaning stays, and the gap that it opens.

python -m benchmarks.paraphrase_quality yield       # the rules, on each dataset
python -m benchmarks.paraphrase_quality audit       # a draw to label
python -m benchmarks.paraphrase_quality execution   # answers in the shapes world
python -m benchmarks.paraphrase_quality models [FOLDER]
python -m benchmarks.paraphrase_quality pairs FILE  # pairs for train-paraphraser, by the rules
python -m benchmarks.paraphrase_quality gap
"""

import csv
import re
import statistics
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from random import Random

import vqa_mutagen
import vqadata
from benchmarks.harness import print_table, require_data
from vqa_mutagen.paraphrasing.rules import Rules
from vqa_mutagen.paraphrasing.synonyms import CANONICAL
from vqa_mutagen.paraphrasing.wording import plain, wording
from vqa_mutagen.questions.tokens import Tokens
from vqadata import shapes

PROMPTS = (
    "paraphrase: {question}",
    "Rewrite this question in different words: {question}",
    "{question}\nAsk the same question in another way.",
)


def questions(name):
    return [sample.question for sample in vqadata.load(require_data() / "questions" / name)]


def held_out():
    """Questions that the rules were not developed on."""
    seen = set(questions("vqa2.jsonl"))
    large = vqadata.load(require_data() / "questions/large/vqa2_60k.jsonl.gz")
    rng, vqa = Random(0), []
    # The large file has equal thirds; these counts restore VQA v2's mix of answer types.
    for kind, count in (("other", 2470), ("yes/no", 1880), ("number", 650)):
        fresh = [s.question for s in large if s.answer_type == kind and s.question not in seen]
        vqa += rng.sample(fresh, count)
    return {"VQA v2": rng.sample(vqa, len(vqa)), "CLEVR": questions("clevr.jsonl")[2500:]}


def world(images):
    return [shapes.make_example(index) for index in range(images)]


def accepted(texts, **options):
    results = zip(texts, vqa_mutagen.reword(texts, **options), strict=True)
    return [(text, new.question) for text, new in results if not new.refusal]


def only_synonyms(old, new):
    def terms(text):
        words = (
            " ".join(wording(Tokens(text))).replace("which", "what").replace("next to", "beside")
        )
        return [word for word in words.split() if word not in ("of", "from", "out")]

    old, new = terms(old), terms(new)
    known = {*CANONICAL, "kind", "type", "sort", "kinds", "types", "sorts"}
    return [w for w in old if w not in known] == [w for w in new if w not in known]


def distance(original, rewrite):
    """The fewest words to insert, delete or replace between the two `plain` texts."""
    old, new = (re.findall(r"\w\S*", plain(Tokens(text))) for text in (original, rewrite))
    row = list(range(len(new) + 1))
    for i, word in enumerate(old, 1):
        above, row = row, [i]
        for j, other in enumerate(new):
            row.append(min(above[j] + (word != other), above[j + 1] + 1, row[j] + 1))
    return row[-1]


def yields():
    sets = held_out() | {"shapes": [s.question for each in world(500) for s in each.samples]}
    sets |= {name: questions(f"{name}.jsonl") for name in ("gqa", "visual7w", "cocoqa", "vizwiz")}

    def row(name, texts):
        pairs = accepted(texts)
        moved = [distance(*pair) for pair in pairs]
        words = statistics.mean(len(old.split()) for old, _ in pairs)
        shares = (len(pairs), sum(not only_synonyms(*p) for p in pairs), sum(d > 1 for d in moved))
        percents = (f"{share / len(texts):.0%}" for share in shares)
        return name, f"{len(texts):,}", *percents, f"{statistics.mean(moved):.1f} of {words:.1f}"

    header = ("Data", "Questions", "Reworded", "New construction", "2+ edits", "Words edited")
    print_table(header, (row(*each) for each in sets.items()))


def audit():
    for name, texts in held_out().items():
        for number, (old, new) in enumerate(Random(2).sample(accepted(texts), 100), 1):
            print(f"{name} {number}: {old} => {new}")


def execution():
    """Answers to the rewrites that the world's parser reads, and the guard on other questions."""
    examples, tally = world(500), Counter()
    for example in examples:
        for sample in vqa_mutagen.paraphrase(example.samples):
            tally["questions"] += 1
            with suppress(ValueError):
                shapes.parse(sample.question)
                tally["rewrites parsed"] += 1
                tally["same answer"] += (
                    shapes.answer(sample.question, example.scene) in sample.answers
                )
    # Sorted, a question's neighbours differ from it in little, which makes them hard to refuse.
    texts = sorted({sample.question for each in examples for sample in each.samples})
    rewrites = [new.question for new in vqa_mutagen.reword(texts)]
    programs = list(map(shapes.parse, texts))
    for i, text in enumerate(texts):
        for j in range(max(i - 5, 0), min(i + 6, len(texts))):
            if programs[i] != programs[j]:
                tally["rewrites of another program"] += 1
                tally["of those, let through"] += not vqa_mutagen.check_paraphrase(
                    text, rewrites[j]
                )
    print_table(("", "Count"), tally.items())


def models(folder=None):
    from vqa_mutagen.paraphrasing.seq2seq import Seq2Seq

    sets = {name: texts[:50] for name, texts in held_out().items()}
    settings = [("google-t5/t5-small", PROMPTS[0])]
    settings += [(f"google/flan-t5-{size}", p) for size in ("small", "base") for p in PROMPTS]

    def row(rewriter, prompt):
        start = time.process_time()
        results = [vqa_mutagen.reword(texts, model=rewriter) for texts in sets.values()]
        each = (time.process_time() - start) * 1e3 / sum(map(len, results))
        shares = (f"{statistics.mean(not r.refusal for r in found):.0%}" for found in results)
        reasons = Counter(r.refusal for found in results for r in found if r.refusal)
        commonest = [f"{reason} ({count})" for reason, count in reasons.most_common(1)]
        return rewriter, repr(prompt), *shares, "".join(commonest), f"{each:.3g}"

    header = ("Rewriter", "Prompt", *sets, "Commonest refusal", "ms a question")
    print_table(header, [row(Rules(), "")])
    for name, prompt in [(folder, PROMPTS[0])] if folder else settings:
        print("|", " | ".join(map(str, row(Seq2Seq(name, prompt), prompt))), "|", flush=True)


def pairs(path):
    """In Quora's layout, from questions that `held_out` lacks."""
    tested = {text for texts in held_out().values() for text in texts}
    texts = questions("vqa2.jsonl")[:3000] + questions("clevr.jsonl")[:700]
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t")
        writer.writerow(("id", "qid1", "qid2", "question1", "question2", "is_duplicate"))
        for i, pair in enumerate(accepted([text for text in texts if text not in tested])):
            writer.writerow((i, 2 * i, 2 * i + 1, *pair, 1))


def gap(size=500):
    import domaingap

    sets = held_out() | {
        "shapes": [each.samples[i % 8].question for i, each in enumerate(world(2 * size))]
    }

    def rows(name, texts, folder):
        first, second = texts[:size], texts[size : 2 * size]
        parts = {"A": first, "B": second, "new": [r.question for r in vqa_mutagen.reword(second)]}
        for key, part in parts.items():
            (folder / f"{key}.txt").write_text("\n".join(part), encoding="utf-8")
        result = domaingap.compare({key: folder / f"{key}.txt" for key in parts})
        for kind, found in result.gaps.items():
            cells = (f"{found.mmd2[0, j]:.4f} (p = {found.p_value[0, j]:.3f})" for j in (1, 2))
            yield name, kind, *cells

    with tempfile.TemporaryDirectory() as folder:
        table = (row for each in sets.items() for row in rows(*each, Path(folder)))
        print_table(("Data", "Features", "A and B", "A and paraphrased B"), table)


if __name__ == "__main__":
    parts = {"yield": yields} | {f.__name__: f for f in (audit, execution, models, pairs, gap)}
    parts[sys.argv[1] if sys.argv[1:] else "yield"](*sys.argv[2:])

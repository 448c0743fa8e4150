"""The features of domaingap, vqadata and vqa-mutagen."""

from collections import deque
from pathlib import Path

import numpy as np

import domaingap
import vqa_mutagen
import vqadata
from benchmarks.every_feature.feature import Feature
from benchmarks.every_feature.inputs import T5
from vqadata import load, load_results
from vqadata.shapes import write_world


def _on_arrays(name: str, **options: object) -> Feature:
    def call(vectors: Path, other_vectors: Path) -> object:
        arrays = [np.load(vectors, mmap_mode="r"), np.load(other_vectors, mmap_mode="r")]
        return getattr(domaingap, name)(*arrays, **options)

    return Feature(name, "1000 rows a side", call, power=2)


def _converting(name: str, source: str, call: object, to: str = "samples") -> Feature:
    command = f"vqadata convert {{{source}}} --to {to} --out {{out}}"
    return Feature(f"convert {name}", "5000 questions", call, command)


def _mutate_in_memory(world: Path) -> None:
    instances = vqa_mutagen.Instances(world / "instances.json")
    for sample in load(world)[::11]:
        deque(vqa_mutagen.mutate(sample, instances=instances), 0)


def _train_decoder(photos: Path, scale: int, out: Path) -> None:
    folder = photos.with_suffix("")
    vqa_mutagen.train_decoder(folder, out, styles=folder, steps=scale, batch_size=2)


DOMAINGAP = [
    _on_arrays("mmd2"),
    _on_arrays("mmd2_profile", bandwidths=[10, 30, 100]),
    _on_arrays("two_sample_test"),
    Feature(
        "compare vectors",
        "1000 rows a side",
        lambda vectors, other_vectors, out: domaingap.compare([vectors, other_vectors], html=out),
        "domaingap {vectors} {other_vectors} --html {out}",
        power=2,
    ),
    Feature(
        "compare syntax",
        "6000 questions",
        lambda questions, some_questions, out: domaingap.compare(
            [questions, some_questions], features="syntax", html=out
        ),
        "domaingap {questions} {some_questions} --features syntax --html {out}",
    ),
    Feature(
        "compare by BERT",
        "12 questions",
        lambda few_questions, out: domaingap.compare(
            {"a": few_questions, "b": few_questions}, features="semantic", cache=out
        ),
        "domaingap a={few_questions} b={few_questions} --features semantic --cache {out}",
    ),
    Feature(
        "compare by ResNet-50",
        "3 photographs",
        lambda photos, out: domaingap.compare(
            {"a": photos, "b": photos}, features="appearance,content", cache=out
        ),
        "domaingap a={photos} b={photos} --features appearance,content --cache {out}",
    ),
]

VQADATA = [
    _converting("from VQA", "official", lambda official, out: vqadata.save(load(official), out)),
    _converting("from CSV", "table", lambda table, out: vqadata.save(load(table), out)),
    _converting("from Parquet", "parquet", lambda parquet, out: vqadata.save(load(parquet), out)),
    _converting(
        "to VQA", "questions", lambda questions, out: vqadata.save_vqa(load(questions), out), "vqa"
    ),
    _converting(
        "to LXMERT",
        "questions",
        lambda questions, out: vqadata.save_lxmert(load(questions), out),
        "lxmert",
    ),
    Feature(
        "score",
        "5000 questions",
        lambda questions, results: vqadata.score(load(questions), load_results(results)),
        "vqadata score {questions} {results}",
    ),
    Feature(
        "score sentences",
        "5000 questions",
        lambda questions, replies: vqadata.score(
            load(questions), load_results(replies), "generative"
        ),
        "vqadata score {questions} {replies} --metric generative",
    ),
    Feature(
        "score mutants",
        "330 questions",
        lambda world, mutants, world_results: vqadata.score(
            [*load(world), *load(mutants / "mutants.jsonl")], load_results(world_results)
        ),
        "vqadata score {world} {world_results} --mutants {mutants}",
    ),
    Feature(
        "compare models",
        "5000 questions",
        lambda questions, results, replies: vqadata.compare(
            load(questions), load_results(results), load_results(replies)
        ),
        "vqadata compare {questions} {results} {replies}",
    ),
    Feature(
        "submission",
        "5000 questions",
        lambda questions, results, out: vqadata.save_results(
            load_results(results), out, "vqa", load(questions)
        ),
        "vqadata submission {questions} {results} --server vqa --out {out}",
    ),
    Feature(
        "stats",
        "5000 questions",
        lambda questions: vqadata.summarize(load(questions)),
        "vqadata stats {questions}",
    ),
    Feature(
        "vocab",
        "5000 questions",
        lambda questions: vqadata.shared_vocabulary([load(questions)]),
        "vqadata vocab {questions}",
    ),
    Feature(
        "split-priors",
        "5000 questions",
        lambda questions, out: vqadata.save_splits(vqadata.split_priors(load(questions)), out),
        "vqadata split-priors {questions} --out {out}",
    ),
    Feature(
        "shapes",
        "100 scenes",
        lambda scale, out: write_world(out, images=100 * scale),
        "vqadata shapes --images {scale}00 --out {out}",
    ),
]

MUTAGEN = [
    Feature(
        "mutate questions",
        "1000 questions",
        lambda some_questions, out: vqa_mutagen.mutate_dataset(some_questions, out),
        "vqa-mutagen mutate {some_questions} --out {out}",
    ),
    Feature(
        "mutate, all kinds",
        "30 scenes",
        lambda world, out: vqa_mutagen.mutate_dataset(
            world, out, instances=world / "instances.json"
        ),
        "vqa-mutagen mutate {world} --instances {world}/instances.json --out {out}",
    ),
    Feature("mutate in memory", "30 questions", _mutate_in_memory),
    Feature(
        "export to Parquet",
        "30 scenes",
        lambda mutants, out: vqa_mutagen.export(mutants, out, "huggingface"),
        "vqa-mutagen export {mutants} --format huggingface --out {out}",
    ),
    Feature(
        "restyle",
        "3 photographs",
        lambda photos, out: vqa_mutagen.restyle_dataset(photos, out, style="mosaic"),
        "vqa-mutagen restyle {photos} --style mosaic --out {out}",
    ),
    Feature(
        "restyle by a network",
        "3 photographs",
        lambda photos, decoder, out: vqa_mutagen.restyle_dataset(
            photos, out, style="mosaic", decoder=decoder
        ),
        "vqa-mutagen restyle {photos} --style mosaic --decoder {decoder} --out {out}",
    ),
    Feature(
        "train-decoder",
        "1 step",
        _train_decoder,
        "vqa-mutagen train-decoder {folder}/photos --styles {folder}/photos --steps {scale} "
        "--batch-size 2 --out {out}",
    ),
    Feature(
        "paraphrase",
        "1000 questions",
        lambda some_questions, out: vqa_mutagen.paraphrase_dataset(some_questions, out),
        "vqa-mutagen paraphrase {some_questions} --out {out}",
    ),
    Feature(
        "paraphrase by T5",
        "12 questions",
        lambda few_questions, out: vqa_mutagen.paraphrase_dataset(few_questions, out, model=T5),
        f"vqa-mutagen paraphrase {{few_questions}} --model {T5} --out {{out}}",
    ),
    Feature(
        "train-paraphraser",
        "12 pairs",
        lambda rewordings, out: vqa_mutagen.train_paraphraser(rewordings, out, model=T5, epochs=1),
        f"vqa-mutagen train-paraphraser {{rewordings}} --model {T5} --epochs 1 --out {{out}}",
    ),
]

"""The `vqadata` command."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import vqadata
from vqadata.cli import tables
from vqadata.cli.options import (
    Annotations,
    Columns,
    Data,
    Images,
    Json,
    Metric,
    Mutants,
    Seed,
    Split,
    add_mutants,
    pairs,
    read,
    write_json,
)
from vqadata.command import create_app, printable, run

app = create_app("Read, convert, split and score visual question answering datasets.")


class Format(StrEnum):
    SAMPLES = "samples"
    VQA = "vqa"
    LXMERT = "lxmert"
    HUGGINGFACE = "huggingface"


@app.command()
def convert(
    data: Data,
    out: Annotated[Path, Option(help="The file to write; a folder for vqa and huggingface.")],
    to: Annotated[Format, Option(help="The format to write.")] = Format.SAMPLES,
    mutants: Mutants = None,
    annotations: Annotations = None,
    images: Images = None,
    column: Columns = None,
    split: Split = None,
) -> None:
    """Write a dataset as a sample file, or in another tool's format."""
    samples = add_mutants(read(data, annotations, column, split, images, with_images=True), mutants)
    inside = [*out.glob("data/*.parquet"), out / "questions.json", out / "annotations.json"]
    pictures = {sample.image for sample in samples} if out.is_file() else ()
    vqadata.refuse_overwrite([out, *inside], [*samples.files, *pictures])
    if to is Format.SAMPLES:
        vqadata.save(samples, out)
    elif to is Format.VQA:
        with vqadata.claim_folder(out):
            vqadata.save_vqa(samples, out)
    elif to is Format.LXMERT:
        vqadata.save_lxmert(samples, out)
    else:
        stem = data.name.partition(".")[0]  # split-priors' files keep their source's split
        named = stem in ("train", "val", "test") and split is None
        with vqadata.claim_folder(out):
            vqadata.save_huggingface(samples, out, stem if named else None)
    labelled, pictured = sum(s.labelled for s in samples), sum(bool(s.image) for s in samples)
    print(
        f"wrote {len(samples):,} questions to {printable(str(out))}: "
        f"{labelled:,} labelled, {pictured:,} with an image"
    )


@app.command()
def score(
    data: Data,
    results: Annotated[list[Path], Argument(help="The model's answers, in one file or several.")],
    mutants: Mutants = None,
    metric: Metric = None,
    json: Json = None,
    seed: Seed = 0,
    annotations: Annotations = None,
    column: Columns = None,
    split: Split = None,
) -> None:
    """Score a model's answers, and its robustness to mutants."""
    samples = add_mutants(read(data, annotations, column, split), mutants)
    predictions = vqadata.load_results(*results)
    report = vqadata.score(samples, predictions, metric, seed=seed)
    write_json(report, json, *samples.files, *results)
    tables.print_report(report)
    if metric is None and 2 * sum(p.count(" ") > 1 for p in predictions.values()) > len(
        predictions
    ):
        print("\nnote: if the predictions are sentences, score them with --metric generative")


@app.command()
def compare(
    data: Data,
    first: Annotated[Path, Argument(help="One model's answers.")],
    second: Annotated[Path, Argument(help="Another's, to the same questions.")],
    metric: Metric = None,
    json: Json = None,
    seed: Seed = 0,
    annotations: Annotations = None,
    column: Columns = None,
    split: Split = None,
) -> None:
    """Test whether two models' scores differ."""
    samples = read(data, annotations, column, split)
    a, b = vqadata.load_results(first), vqadata.load_results(second)
    result = vqadata.compare(samples, a, b, metric, seed=seed)
    write_json(result, json, *samples.files, first, second)
    tables.print_comparison(result)


@app.command()
def submission(
    data: Data,
    results: Annotated[Path, Argument(help="The model's answers to every question.")],
    server: Annotated[str, Option(help=f"One of {', '.join(vqadata.SERVERS)}.")],
    out: Annotated[Path, Option(help="The file to upload.")],
    column: Columns = None,
    split: Split = None,
) -> None:
    """Check a results file, and write it for an evaluation server."""
    samples = read(data, column=column, split=split)
    vqadata.refuse_overwrite([out], [*samples.files, results])
    vqadata.save_results(vqadata.load_results(results), out, server, samples)
    print(f"wrote {len(samples):,} answers to {printable(str(out))}")


@app.command()
def stats(
    data: Data,
    other: Annotated[Path | None, Argument(help="A second dataset to compare it with.")] = None,
    json: Json = None,
    column: Columns = None,
    split: Split = None,
) -> None:
    """Show answer priors and, for two datasets, their shift and overlap."""
    paths = [data, other] if other else [data]
    datasets = [read(path, column=column, split=split) for path in paths]
    summaries = list(map(vqadata.summarize, datasets))
    shift = vqadata.answer_shift(*datasets) if other else None
    result = {"datasets": list(map(str, paths)), "summaries": summaries, "shift": shift}
    write_json(result, json, *(file for samples in datasets for file in samples.files))
    for path, summary in zip(paths, summaries, strict=True):
        tables.print_summary(str(path), summary)
    if shift:
        tables.print_shift(shift)


@app.command()
def vocab(
    data: Annotated[list[Path], Argument(help="One dataset, or several to share a vocabulary.")],
    out: Annotated[Path | None, Option(help="Write the answers here, as a JSON list.")] = None,
    size: Annotated[int, Option(help="How many of the commonest answers to keep.")] = 1000,
    column: Columns = None,
    split: Split = None,
) -> None:
    """Build an answer vocabulary, and show each dataset's coverage."""
    datasets = [read(path, column=column, split=split) for path in data]
    answers = vqadata.shared_vocabulary(datasets, size)
    for path, samples in zip(data, datasets, strict=True):
        if not any(sample.answers for sample in samples):
            raise ValueError(f"{path} has no answers to build a vocabulary from")
    covered = [100 * vqadata.coverage(samples, answers) for samples in datasets]
    write_json(answers, out, *(file for samples in datasets for file in samples.files))
    print(f"{len(answers):,} answers")
    tables.print_table(["dataset", "coverage %"], zip(map(str, data), covered, strict=True))


@app.command()
def split_priors(
    data: Data,
    out: Annotated[Path, Option(help="The folder for train.jsonl, val.jsonl and test.jsonl.")],
    seed: Seed = 0,
    test_share: Annotated[float, Option(help="Of all questions.")] = 1 / 3,
    val_share: Annotated[float, Option(help="Of the questions outside test.")] = 0.1,
    mutants: Mutants = None,
    annotations: Annotations = None,
    images: Images = None,
    column: Columns = None,
    split: Split = None,
) -> None:
    """Split a dataset so that test has other answer priors, as VQA-CP does."""
    samples = add_mutants(read(data, annotations, column, split, images, with_images=True), mutants)
    parts = vqadata.split_priors(samples, seed, test_share=test_share, val_share=val_share)
    paths = vqadata.save_splits(parts, out, samples.files)
    seen = vqadata.build_vocabulary(parts["train"])

    def row(name: str) -> list[object]:
        part = parts[name]
        if name == "unlabelled" or not part:
            return [str(paths[name]), len(part), None, None]
        blind = vqadata.score(part, vqadata.prior_predictions(parts["train"], part)).overall
        return [str(paths[name]), len(part), blind, 100 * vqadata.coverage(part, seen)]

    header = ["file", "questions", "accuracy of the training priors", "answer seen in training %"]
    tables.print_table(header, map(row, parts))


@app.command()
def shapes(
    out: Annotated[Path, Option(help="The folder for the world.")],
    images: Annotated[int, Option(help="How many scenes to render.")] = 1000,
    seed: Seed = 0,
    questions: Annotated[int, Option(help="Questions about each image.")] = 8,
    size: Annotated[int, Option(help="An image's side, in pixels.")] = 96,
    prior_strength: Annotated[float, Option(help="How often the usual holds, 0 to 1.")] = 0.6,
    usual_count: Annotated[int, Option(help="The usual answer to a counting question.")] = 2,
    usual_yes_no: Annotated[str, Option(help="The usual answer to a yes/no question.")] = "yes",
    usual_color: Annotated[
        list[str] | None, Option(metavar="SHAPE=COLOR", help="A shape's usual colour.")
    ] = None,
) -> None:
    """Render a world of shapes whose every answer is known."""
    from rich.console import Console
    from rich.progress import Progress

    from vqadata.shapes import Priors, write_world

    colors = {**Priors().colors, **pairs(usual_color)}
    priors = Priors(prior_strength, colors, usual_count, usual_yes_no)
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Rendering", total=images)
        count = write_world(
            out,
            images=images,
            seed=seed,
            questions=questions,
            size=size,
            priors=priors,
            progress=lambda done: bar.advance(task, done),
        )
    print(f"wrote {images:,} images and {count:,} questions to {printable(str(out))}")


def main() -> None:
    run(app)

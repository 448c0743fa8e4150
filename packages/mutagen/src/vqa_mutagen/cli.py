"""The `vqa-mutagen` command."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import vqa_mutagen
from vqa_mutagen.exports import Format
from vqa_mutagen.kinds import KINDS, QUESTION_KINDS
from vqa_mutagen.paraphrasing.shift import Rewriter
from vqa_mutagen.paraphrasing.training import BASE_MODEL
from vqa_mutagen.runner import REPORT, Progress
from vqa_mutagen.sources import Licence
from vqa_mutagen.styles.training import DECODER, ENCODER
from vqadata.command import create_app, printable, run

app = create_app(
    "Make small changes to VQA images and questions, with answers that can be trusted."
)

Data = Annotated[Path, Argument(help="A sample file, or any dataset that vqadata reads.")]
Out = Annotated[Path, Option(help="The output folder. An interrupted run there is resumed.")]
Images = Annotated[
    list[Path] | None,
    Option(metavar="DIR", help="A folder of images, if DATA does not lead to them. Repeatable."),
]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same output.")]
Workers = Annotated[int | None, Option(min=1, help="Processes. [default: all cores]")]


@app.command()
def mutate(
    data: Data,
    out: Out,
    instances: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="COCO annotations; repeat for several files."),
    ] = None,
    images: Images = None,
    kinds: Annotated[
        str | None,
        Option(
            help=f"Some of {', '.join(KINDS)}, joined by commas. "
            "[default: all; without --instances, the first three]"
        ),
    ] = None,
    inpainter: Annotated[
        str | None, Option(help="For remove: a LaMa ONNX model, as a file or a hub name.")
    ] = None,
    licence: Annotated[
        Licence,
        Option(
            "--licence",
            "--license",
            help="Use only images that may be altered, or altered and used commercially.",
        ),
    ] = "any",
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Write mutants.jsonl, their images and report.html."""
    names = list(KINDS if instances else QUESTION_KINDS)
    if kinds is not None:
        names = kinds.lower().replace(",", " ").split()
    chosen: list[str | vqa_mutagen.Mutation] = list(names)
    if inpainter:
        if "remove" not in names:
            raise ValueError("--inpainter serves the kind remove, which is not among the kinds")
        from vqa_mutagen.images.remove import Remove

        chosen[names.index("remove")] = Remove(inpainter=inpainter)
    with _progress_bar("Mutating") as progress:
        summary = vqa_mutagen.mutate_dataset(
            data,
            out,
            instances=instances or (),
            images=images or (),
            kinds=chosen,
            licence=licence,
            seed=seed,
            workers=workers,
            progress=progress,
        )
    _print_summary(summary, out)


@app.command()
def paraphrase(
    data: Data,
    out: Out,
    model: Annotated[
        str | None,
        Option(help="A sequence-to-sequence model: a hub name or a folder. [default: rules]"),
    ] = None,
    prompt: Annotated[
        str | None,
        Option(help="The input of --model. [default: paraphrase: {question}]"),
    ] = None,
    images: Images = None,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Reword the questions. Write samples.jsonl and report.html."""
    rewriter: str | Rewriter | None = model
    if prompt is not None:
        if model is None:
            raise ValueError("--prompt is the input of a model; name one (--model)")
        from vqa_mutagen.paraphrasing.seq2seq import Seq2Seq

        rewriter = Seq2Seq(model, prompt)
    with _progress_bar("Paraphrasing") as progress:
        summary = vqa_mutagen.paraphrase_dataset(
            data,
            out,
            model=rewriter,
            images=images or (),
            seed=seed,
            workers=workers,
            progress=progress,
        )
    _print_summary(summary, out)


@app.command()
def train_paraphraser(
    pairs: Annotated[Path, Argument(help="Quora's duplicate questions, or two columns.")],
    out: Annotated[Path, Option(help="A new folder for the model.")],
    model: Annotated[str, Option(help="The model to start from.")] = BASE_MODEL,
    epochs: Annotated[int, Option(help="Passes over the pairs.")] = 2,
    batch_size: Annotated[int, Option(help="Pairs in a step.")] = 32,
    learning_rate: Annotated[float, Option(help="AdamW's, which falls to 0.")] = 3e-4,
    seed: Seed = 0,
) -> None:
    """Fine-tune T5 on pairs of questions, for `paraphrase --model`."""
    with _progress_bar("Training") as progress:
        report = vqa_mutagen.train_paraphraser(
            pairs,
            out,
            model=model,
            epochs=epochs,
            batch_size=batch_size,
            learning_rate=learning_rate,
            seed=seed,
            progress=progress,
        )
    print(
        f"Trained on {report.trained:,} pairs. The loss on {report.held_out:,} others went from "
        f"{report.loss_before:.3f} to {report.loss_after:.3f}. The model: {printable(str(out))}"
    )


@app.command()
def restyle(
    data: Data,
    out: Out,
    style: Annotated[
        str,
        Option(metavar="IMAGE", help=f"An image file, or one of {', '.join(vqa_mutagen.STYLES)}."),
    ],
    alpha: Annotated[float, Option(help="The strength, from 0 to 1.")] = 1.0,
    decoder: Annotated[
        Path | None,
        Option(help="Use a network: the output of train-decoder, or pytorch-AdaIN's decoder.pth."),
    ] = None,
    encoder: Annotated[
        str | None, Option(metavar="PATH", help="With decoder.pth: vgg_normalised.pth.")
    ] = None,
    images: Images = None,
    workers: Workers = None,
) -> None:
    """Write samples.jsonl with its images in another style, and report.html."""
    with _progress_bar("Restyling") as progress:
        summary = vqa_mutagen.restyle_dataset(
            data,
            out,
            style=style,
            alpha=alpha,
            decoder=decoder,
            encoder=encoder,
            images=images or (),
            workers=workers,
            progress=progress,
        )
    _print_summary(summary, out)


@app.command()
def train_decoder(
    images: Annotated[Path, Argument(help="A folder of photographs.")],
    styles: Annotated[Path, Option(metavar="DIR", help="A folder of paintings.")],
    out: Out,
    encoder: Annotated[str, Option(help="A convolutional network's hub name or folder.")] = ENCODER,
    stages: Annotated[int, Option(help="How many of its stages to use.")] = 1,
    steps: Annotated[int, Option(help="Updates of the decoder.")] = 20_000,
    batch_size: Annotated[int, Option(help="Photographs in a step.")] = 8,
    crop: Annotated[int, Option(help="The side of the squares to train on.")] = 128,
    learning_rate: Annotated[float, Option(help="Adam's, which falls to 0.")] = 1e-3,
    seed: Seed = 0,
) -> None:
    """Train a decoder for `restyle --decoder`."""
    with _progress_bar("Training") as progress:
        losses = vqa_mutagen.train_decoder(
            images,
            out,
            styles=styles,
            encoder=encoder,
            stages=stages,
            steps=steps,
            batch_size=batch_size,
            crop=crop,
            learning_rate=learning_rate,
            seed=seed,
            progress=progress,
        )
    last = losses[-50:]
    print(f"The loss went from {losses[0]:.2f} to {sum(last) / len(last):.2f}.")
    print(f"The decoder: {printable(str(out / DECODER))}")


@contextmanager
def _progress_bar(label: str) -> Iterator[Progress]:
    from rich import console, progress

    stderr = console.Console(stderr=True)
    with progress.Progress(console=stderr, transient=True, disable=not stderr.is_terminal) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _print_summary(summary: vqa_mutagen.Summary | vqa_mutagen.ShiftSummary, out: Path) -> None:
    from rich.console import Console
    from rich.table import Table

    console = Console(markup=False, emoji=False, highlight=False)
    for title, header, rows in summary.tables(brief=True):
        table = Table(*header, title=title, title_justify="left", box=None, pad_edge=False)
        for row in rows:
            table.add_row(*map(printable, row))
        console.print(table, "")
    print(summary.headline())
    print(f"Every count, and a gallery: {printable(str(out / REPORT))}")


@app.command()
def export(
    folder: Annotated[Path, Argument(help="The output folder of `mutate`.")],
    out: Annotated[Path, Option(help="A file for mutant, and a folder for the others.")],
    format: Annotated[
        Format, Option("--format", "--to", help="Official VQA, MUTANT's JSON or Hugging Face.")
    ],
) -> None:
    """Write the mutants with their originals in another format."""
    count = vqa_mutagen.export(folder, out, format)
    print(f"{count:,} samples written to {printable(str(out))}")


def main() -> None:
    """The entry point."""
    run(app)

"""The `domaingap` command: parses its arguments, calls `compare` and prints the result."""

import atexit
import gc
import io
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from domaingap._faults import one_line_errors
from domaingap._settings import FEATURES, Settings

app = typer.Typer(rich_markup_mode=None, add_completion=False, pretty_exceptions_enable=False)


@app.command(no_args_is_help=True)
def domaingap(
    datasets: Annotated[
        list[str],
        Argument(
            help="Two or more of: a JSON, JSON Lines, CSV, Excel, Parquet, text or .npy file, "
            "a folder of images or of Parquet shards, or NAME=PATH,PATH to join several.",
        ),
    ],
    features: Annotated[
        str | None,
        Option(metavar="A,B", help=f"Some of {', '.join(FEATURES)}. [default: all that apply]"),
    ] = None,
    field: Annotated[
        str, Option(metavar="A,B", help="The field or column with the text, or its several names.")
    ] = Settings.field,
    group_by: Annotated[
        str | None,
        Option(metavar="FIELD", help="Rows that share it are dependent. [default: the image id]"),
    ] = None,
    max_samples: Annotated[int, Option(help="Samples from each dataset.")] = Settings.max_samples,
    as_typed: Annotated[
        bool, Option("--as-typed", help="Keep case, spacing and closing punctuation.")
    ] = False,
    text_model: Annotated[str, Option(help="A hub name or a folder.")] = Settings.text_model,
    image_model: Annotated[str, Option(help="A hub name or a folder.")] = Settings.image_model,
    bandwidth: Annotated[
        float | None, Option(help="For one representation. [default: the median distance]")
    ] = None,
    biased: Annotated[bool, Option("--biased", help="Use the paper's biased estimator.")] = False,
    permutations: Annotated[
        int | None, Option(help="For each p-value. [default: 1000, more for many pairs]")
    ] = None,
    seed: Annotated[int, Option(min=0, help="For sampling and permuting.")] = 0,
    json: Annotated[Path | None, Option(metavar="FILE", help="Write the result as JSON.")] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write the report.")] = None,
    cache: Annotated[
        Path | None,
        Option(metavar="DIR", help="For embeddings. [default: $DOMAINGAP_CACHE, or the user's]"),
    ] = None,
) -> None:
    """Measure how different datasets are, and in what way."""
    with one_line_errors():
        from domaingap._compare import compare
        from domaingap.report.terminal import print_comparison
        from domaingap.representations.ranks import torchrun_rank

        rank = torchrun_rank()
        comparison = compare(
            datasets,
            features=features,
            field=field,
            group_by=group_by,
            max_samples=max_samples,
            as_typed=as_typed,
            text_model=text_model,
            image_model=image_model,
            bandwidth=bandwidth,
            biased=biased,
            permutations=permutations,
            seed=seed,
            json=json,
            html=html,
            cache=cache,
            progress=True,
            distributed=rank is not None,
        )
        if not rank:
            print_comparison(comparison)


def main() -> None:
    atexit.register(gc.freeze)  # collecting torch's objects would delay the exit
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names and prompts may be in any script
    app(prog_name="domaingap")

"""The `vqamodels` command. torch is imported only once a command runs."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import vqadata
import vqamodels
from vqadata.command import create_app, printable, run
from vqamodels.options import Out, Seed, Settings, config_from_options, show_log
from vqamodels.ranks import rank

if TYPE_CHECKING:
    from vqamodels.features.extractors import Extractor

app = create_app("Extract image features, train VQA models with MUTANT, and answer questions.")

_CODE = "module:function or file.py:function"
_Name = Annotated[
    str | None, Option(help="The identity of your own extractor, or of the one that made a TSV.")
]
_Trust = Annotated[
    bool, Option("--trust-code", help="Import the backbone or extractor that a checkpoint names.")
]
_Images = Annotated[
    Path | None, Option(help="The folder of images, if it is not in its official place.")
]


@app.command()
def features(
    data: Annotated[
        list[Path], Argument(help="Datasets and mutants.jsonl files, or .tsv files to import.")
    ],
    out: Annotated[Path, Option(help="The store: a folder, new or to be added to.")],
    extractor: Annotated[
        str | None,
        Option(
            help=f"A transformers vision model or detector, pixels:SIDE, or {_CODE}. "
            "[default: ResNet-50]"
        ),
    ] = None,
    regions: Annotated[
        int | None, Option(help="Regions an image. [default: 49 cells, or 36 objects]")
    ] = None,
    stage: Annotated[
        int | None, Option(min=1, help="The vision model's stage to take. [default: its last]")
    ] = None,
    name: _Name = None,
    images: _Images = None,
    batch_size: Annotated[int, Option(min=1, help="Images a forward pass.")] = 16,
) -> None:
    """Fill a feature store. Run it again to resume, or under torchrun to share the work."""
    from vqamodels.features.tsv import is_feature_tsv

    tables = list(filter(is_feature_tsv, data))
    if tables:
        if len(tables) < len(data) or extractor or regions or stage or images:
            raise ValueError("TSV files are imported on their own, with only --out and --name")
        if not name:
            raise ValueError("say with --name which extractor made the TSV, such as bottom-up-36")
        added = sum(vqamodels.import_tsv(path, out, name=name) for path in tables)
        print(f"imported {added} images")
        return
    samples = [sample for path in data for sample in vqadata.load(path, images=images)]
    model = vqamodels.create_extractor(
        extractor or "microsoft/resnet-50", regions=regions, stage=stage, name=name
    )
    result = vqamodels.extract_features(samples, out, model, batch_size=batch_size)
    print(f"extracted {result.added} images; {result.reused} were in the store already")


@app.command()
def train(
    config: Annotated[Path, Argument(help="A TOML file.")],
    out: Out = None,
    seed: Seed = None,
    settings: Settings = None,
) -> None:
    """Train a model. Run it again to resume, or under torchrun for several processes."""
    loaded = config_from_options(config, out, seed, settings)
    show_log()
    result = vqamodels.train(loaded)
    if rank() == 0:
        place = printable(str(result.checkpoint))
        print(f"{place}: validation accuracy {result.accuracy:.2f} at step {result.step}")


@app.command()
def predict(
    model: Annotated[
        str, Argument(help=f"A checkpoint or run folder, a transformers model, or {_CODE}.")
    ],
    data: Annotated[list[Path], Argument(help="Datasets and mutants.jsonl files.")],
    out: Annotated[Path, Option(help="The results file.")],
    features: Annotated[
        list[Path] | None, Option(help="A feature store, so that images need not be read.")
    ] = None,
    server: Annotated[
        str | None, Option(help="Write an evaluation server's format: vqa, gqa or vizwiz.")
    ] = None,
    prompt: Annotated[
        str | None, Option(help="For a transformers model: a template with {question} in it.")
    ] = None,
    images: _Images = None,
    trust_code: _Trust = False,
) -> None:
    """Write a results file for `vqadata score` or a server. Run it again to resume."""
    datasets = [vqadata.load(path, images=images) for path in data]
    vqadata.refuse_overwrite([out], [file for dataset in datasets for file in dataset.files])
    answers = vqamodels.predict(
        model,
        [sample for dataset in datasets for sample in dataset],
        out,
        features=features or (),
        server=server,
        prompt=prompt,
        trust_code=trust_code,
    )
    print(f"{printable(str(out))}: {len(answers)} answers")


@app.command()
def ask(
    checkpoint: Annotated[Path, Argument(help="A checkpoint, or a run's folder.")],
    image: Path,
    question: str,
    attention: Annotated[
        Path | None,
        Option(metavar="FILE.png", help="Draw where UpDn, MAC or TbD looked, a panel a step."),
    ] = None,
    extractor: Annotated[
        str | None, Option(help="The checkpoint's extractor, if it has moved or was imported.")
    ] = None,
    regions: Annotated[int | None, Option(help="That extractor's regions an image.")] = None,
    stage: Annotated[int | None, Option(min=1, help="That extractor's stage.")] = None,
    name: _Name = None,
    trust_code: _Trust = False,
) -> None:
    """Answer one question about an image file."""
    own: Extractor | None = None
    if extractor is not None:
        own = vqamodels.create_extractor(extractor, regions=regions, stage=stage, name=name)
    answer = vqamodels.ask(
        checkpoint, image, question, extractor=own, trust_code=trust_code, attention=attention
    )
    print(printable(answer))


def main() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    run(app)

"""The arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import msgspec
from typer import Argument, Option

import vqadata

Data = Annotated[Path, Argument(help="A dataset in any supported format: a file or its folder.")]
Annotations = Annotated[
    Path | None, Option(help="VQA's annotations file, if it is not in its official place.")
]
Images = Annotated[
    Path | None, Option(help="The folder of images, if it is not in its official place.")
]
Columns = Annotated[
    list[str] | None,
    Option(metavar="FIELD=NAME", help="A table's column for a field, as in question=prompt."),
]
Split = Annotated[str | None, Option(help="Read only this split of a source that has several.")]
Mutants = Annotated[Path | None, Option(help="A file of mutants of DATA, or its folder.")]
Metric = Annotated[
    str | None, Option(help=f"One of {', '.join(vqadata.METRICS)}. By default, the dataset's own.")
]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same output.")]
Json = Annotated[Path | None, Option("--json", help="Also write the full result to this file.")]


def pairs(values: list[str] | None) -> dict[str, str]:
    """Repeated NAME=VALUE options, as a mapping."""
    for value in values or ():
        if "=" not in value:
            raise ValueError(f"expected NAME=VALUE, not {value!r}")
    return dict(value.split("=", 1) for value in values or ())


def read(
    data: Path,
    annotations: Path | None = None,
    column: list[str] | None = None,
    split: str | None = None,
    images: Path | None = None,
    with_images: bool = False,
) -> vqadata.Samples:
    samples = vqadata.load(
        data,
        annotations=annotations,
        images=images,
        columns=pairs(column),
        split=split,
        with_images=with_images,
    )
    if not samples:
        raise ValueError(f"{data} holds no questions")
    return samples


def add_mutants(samples: vqadata.Samples, path: Path | None) -> vqadata.Samples:
    """The samples with the mutants at `path` among them, and the files of both."""
    if path is None:
        return samples
    inside = path / "mutants.jsonl"
    mutants = read(inside if inside.is_file() else path, with_images=True)
    return vqadata.Samples(vqadata.with_mutants(samples, mutants), samples.files + mutants.files)


def write_json(result: object, path: Path | None, *inputs: Path) -> None:
    if path is not None:
        vqadata.refuse_overwrite([path], inputs)
        with vqadata.atomic_write(path) as temporary:
            temporary.write_bytes(msgspec.json.format(msgspec.json.encode(result)) + b"\n")

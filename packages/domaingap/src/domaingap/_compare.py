"""Everything the command does, as one call."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from importlib import metadata
from pathlib import Path

from domaingap import __version__
from domaingap._atomic import write_atomically
from domaingap._comparison import Comparison, Input
from domaingap._gaps import measure
from domaingap._progress import progress_bar
from domaingap._settings import FEATURES, Settings
from domaingap.inputs.dataset import Dataset, load_dataset
from domaingap.inputs.files import with_shards
from domaingap.inputs.names import Datasets, PathLike, named_paths, printable
from domaingap.report.notes import about_dataset, about_table, sample_kind
from domaingap.report.outputs import check_outputs
from domaingap.representations.embedding import Embedder, can_embed
from domaingap.representations.ranks import joined
from domaingap.representations.sides import represent, sample_size

_EMBEDDED = ("semantic", "appearance", "content")


def compare(
    datasets: Datasets,
    *,
    features: str | Sequence[str] | None = None,
    field: str = Settings.field,
    group_by: str | None = None,
    max_samples: int = Settings.max_samples,
    as_typed: bool = False,
    text_model: PathLike = Settings.text_model,
    image_model: PathLike = Settings.image_model,
    bandwidth: float | None = None,
    biased: bool = False,
    permutations: int | None = None,
    seed: int = 0,
    json: PathLike | None = None,
    html: PathLike | None = None,
    cache: PathLike | None = None,
    progress: bool = False,
    distributed: bool = False,
) -> Comparison:
    """Measure the gap between every two datasets, in each representation that they allow.

    Args:
        datasets: paths or `NAME=path,path` strings, or a mapping from names to paths.
        features: some of syntax, semantic, appearance, content and vectors; by default, all
            that the inputs and the installed extras allow.
        field: the field or column that holds the text; `a,b` takes `b` where there is no `a`.
        group_by: a field whose rows are not independent; by default, the image id.
        max_samples: how many texts, images and vectors to draw from each dataset.
        as_typed: keep case, spacing and closing punctuation instead of making them uniform.
        text_model, image_model: hub names or folders, in the transformers format.
        bandwidth: for a single representation, to compare with another run; by default, the
            median distance.
        biased: the paper's estimator (Eq. 1) in place of the unbiased one.
        permutations: by default 1,000, or 25 for each pair if that is more.
        seed: for sampling and permuting.
        json, html: files to write the result and the report to.
        cache: the folder for embeddings; by default $DOMAINGAP_CACHE, or the user's cache folder.
        progress: show progress on stderr.
        distributed: share the embedding with the other torchrun ranks, which must all make this
            same call. Each gets the result, and rank 0 writes the files.

    Raises:
        ValueError, OSError: for bad input, naming the file or the setting.
    """
    asked = features.split(",") if isinstance(features, str) else features
    settings = Settings(
        features=None if asked is None else tuple(name.strip().lower() for name in asked),
        field=field,
        group_by=group_by,
        max_samples=max_samples,
        as_typed=as_typed,
        text_model=os.fspath(text_model),
        image_model=os.fspath(image_model),
        bandwidth=bandwidth,
        biased=biased,
        permutations=permutations,
        seed=seed,
    )
    paths = {name: with_shards(own) for name, own in named_paths(datasets).items()}
    outputs = [
        (Path(path).expanduser().resolve(), render)
        for path, render in [(json, Comparison.to_json), (html, Comparison.to_html)]
        if path is not None
    ]
    inputs = [path for own in paths.values() for path in own]
    check_outputs([path for path, _ in outputs], inputs, settings.field)
    with joined(distributed) as ranks:
        show = progress and ranks.rank == 0
        loaded = [load_dataset(name, own, settings, show) for name, own in paths.items()]
        result = _compare(loaded, settings, Embedder(Path(cache) if cache else None, ranks, show))
    if ranks.rank == 0:
        write_atomically({path: render(result).encode() for path, render in outputs})
    return result


def _compare(datasets: Sequence[Dataset], settings: Settings, embedder: Embedder) -> Comparison:
    names, notes, gaps = [dataset.name for dataset in datasets], list[str](), {}
    _check_group_field(datasets, settings.group_by)
    features = _choose_features(datasets, settings, notes)
    for name, sides, model in represent(datasets, features, settings, embedder):
        if len(sides) >= 2:
            with progress_bar(f"Testing {name}", None, show=embedder.progress):
                gaps[name] = measure(name, sides, names, settings, asdict(model) if model else None)
            notes += about_table(name, sides, gaps[name], names)
        elif settings.features or not gaps:
            raise _too_little(datasets, f"{name} needs two datasets with two readable images each")
    notes = (
        [note for dataset in datasets for note in about_dataset(dataset)] + notes + embedder.notes
    )
    return Comparison(
        datasets=names,
        gaps=gaps,
        inputs=[_describe(dataset) for dataset in datasets],
        notes=[*dict.fromkeys(map(printable, notes))],
        settings=asdict(settings) | {"features": list(gaps)},
        versions=_versions(),
    )


def _check_group_field(datasets: Sequence[Dataset], group_by: str | None) -> None:
    if not group_by:
        return
    if not any(dataset.has_group_field for dataset in datasets):
        raise ValueError(f"no dataset has the field {group_by!r} to group by")
    for dataset in datasets:
        if dataset.texts and not dataset.has_group_field:
            dataset.notes.append(
                f"{dataset.name}: has no field {group_by!r}, so it is grouped by image id, if any."
            )


def _choose_features(
    datasets: Sequence[Dataset], settings: Settings, notes: list[str]
) -> list[str]:
    wanted = [name for name in FEATURES if settings.allows(name)]
    features = [f for f in wanted if sum(sample_size(d, f) >= 2 for d in datasets) >= 2]
    if settings.features and (lacking := [name for name in wanted if name not in features]):
        need = f"{lacking[0]} needs two datasets with at least two {sample_kind(lacking[0])} each"
        raise _too_little(datasets, need)
    if not features:
        raise _too_little(datasets, "no two datasets have at least two samples of the same kind")
    if not can_embed() and (lost := [name for name in features if name in _EMBEDDED]):
        advice = (
            f"For {' and '.join(lost)} gaps, install the extra domaingap[embed]: "
            "pip install './packages/domaingap[embed]'"
        )
        features = [name for name in features if name not in lost]
        if settings.features or not features:
            raise ValueError(advice)
        notes.append(advice)
    if settings.bandwidth is not None and len(features) > 1:
        raise ValueError(f"a bandwidth suits one representation; choose one of {features}")
    return features


def _too_little(datasets: Sequence[Dataset], problem: str) -> ValueError:
    sizes = [
        f"{d.name} has {len(d.texts):,} text(s), {len(d.pictures) or d.found['images']:,} "
        f"image(s) and {len(d.vectors):,} vector(s)."
        for d in datasets
    ]
    notes = [note for dataset in datasets for note in about_dataset(dataset)]
    return ValueError(" ".join([f"{problem}:", *sizes, *notes]))


def _describe(dataset: Dataset) -> Input:
    def checksum(path: Path) -> str:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    return Input(
        name=dataset.name,
        paths=[printable(str(path)) for path in dataset.paths],
        sha256=[checksum(path) if path.is_file() else None for path in dataset.paths],
        found=dataset.found,
        prompts=dataset.prompts,
        skipped_images={printable(k): printable(v) for k, v in dataset.skipped_images.items()},
    )


def _versions() -> dict[str, str]:
    versions = {"domaingap": __version__}
    for name in ("numpy", "pillow", "torch", "transformers"):
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions

"""Each dataset's rows in each representation, and which of them are not independent."""

import hashlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from domaingap._gaps import Side
from domaingap._settings import Settings
from domaingap.inputs.dataset import Dataset
from domaingap.inputs.wording import uniform
from domaingap.representations.embedding import Embedder, Model
from domaingap.representations.syntax import syntax_counts

_EMBEDDING_WIDTH = 32


class Representation(NamedTuple):
    """`sides` is keyed by the position of each dataset that has this representation."""

    name: str
    sides: dict[int, Side]
    model: Model | None = None


def sample_size(dataset: Dataset, feature: str) -> int:
    """How many samples `dataset` offers for `feature`."""
    if feature == "vectors":
        return len(dataset.vectors)
    return len(dataset.texts if feature in ("syntax", "semantic") else dataset.pictures)


def represent(
    datasets: Sequence[Dataset], features: Sequence[str], settings: Settings, embedder: Embedder
) -> Iterator[Representation]:
    """The representations named in `features`, one at a time."""
    sources: list[tuple[set[str], Callable[..., Iterator[Representation]]]] = [
        ({"syntax", "semantic"}, _of_texts),
        ({"appearance", "content"}, _of_images),
        ({"vectors"}, _of_vectors),
    ]
    for offered, source in sources:
        if wanted := [name for name in features if name in offered]:
            usable = {i: d for i, d in enumerate(datasets) if sample_size(d, wanted[0]) >= 2}
            yield from source(usable, wanted, settings, embedder)


def _codes(labels: Sequence[Hashable | None]) -> list[int]:
    """Labels as numbers. A row without one is a group of its own."""
    seen: dict[Hashable, int] = {}
    return [seen.setdefault(object() if label is None else label, len(seen)) for label in labels]


def _groups(dataset: Dataset, labels: Sequence[str | None]) -> list[int] | None:
    codes = _codes(labels)
    if max(codes) > 0:
        return codes
    # One group cannot be permuted. The dataset then is that group, and its rows are the samples.
    dataset.notes.append(
        f"{dataset.name}: all rows are in one group ({str(labels[0])[:80]!r}), so they "
        "are treated as independent, and its p-values speak of that group alone."
    )
    return None


def _of_texts(
    datasets: dict[int, Dataset], wanted: Sequence[str], settings: Settings, embedder: Embedder
) -> Iterator[Representation]:
    retype = str if settings.as_typed else uniform
    texts = {i: [*map(retype, d.texts)] for i, d in datasets.items()}
    groups = {i: _groups(d, d.groups) for i, d in datasets.items()}
    # Common questions recur by chance, so a row counts as shared only with the same image.
    identities = {
        i: frozenset(row for row in zip(d.groups, texts[i], strict=True) if row[0] is not None)
        for i, d in datasets.items()
    }

    def sides(rows_of: Callable[[list[str]], NDArray[Any]]) -> dict[int, Side]:
        return {
            i: Side(rows_of(texts[i]), d.texts, groups[i], identities[i])
            for i, d in datasets.items()
        }

    if "syntax" in wanted:
        yield Representation("syntax", sides(syntax_counts))
    if "semantic" in wanted:
        model = Model.find(settings.text_model)
        found = embedder.texts(model, [text for own in texts.values() for text in own])
        semantic = sides(lambda own: np.stack([found[text] for text in own]))
        yield Representation("semantic", semantic, model)


def _of_images(
    datasets: dict[int, Dataset], wanted: Sequence[str], settings: Settings, embedder: Embedder
) -> Iterator[Representation]:
    model = Model.find(settings.image_model)
    found = embedder.pictures(model, [each for d in datasets.values() for each in d.pictures])
    for dataset in datasets.values():
        for picture in dataset.pictures:
            if isinstance(reason := found[picture.digest], str):
                dataset.skipped_images[picture.name] = reason
        dataset.pictures = [p for p in dataset.pictures if p.name not in dataset.skipped_images]
    for stage in wanted:
        sides = {}
        for i, dataset in datasets.items():
            digests = [picture.digest for picture in dataset.pictures]
            if len(digests) >= 2:
                rows = np.stack([np.asarray(found[digest])[stage] for digest in digests])
                groups = _groups(dataset, [picture.group for picture in dataset.pictures])
                sides[i] = Side(rows, dataset.pictures, groups, frozenset(digests))
        yield Representation(stage, sides, model)


def _of_vectors(datasets: dict[int, Dataset], *_: object) -> Iterator[Representation]:
    yield Representation("vectors", {i: _vector_side(d) for i, d in datasets.items()})


def _vector_side(dataset: Dataset) -> Side:
    """Wide rows of real numbers never repeat by chance: a repeat is one image, embedded again."""
    rows = dataset.vectors
    if rows.shape[1] < _EMBEDDING_WIDTH or not any((row % 1).any() for row in rows):
        return Side(rows, dataset.vector_rows)
    digests = [hashlib.sha256(row.tobytes()).digest() for row in rows]
    distinct = frozenset(digests)
    if not 1 < len(distinct) < len(rows):
        return Side(rows, dataset.vector_rows, identities=distinct)
    dataset.notes.append(
        f"{dataset.name}: its {len(rows):,} vectors hold {len(distinct):,} distinct ones. "
        "Repeats are permuted together."
    )
    return Side(rows, dataset.vector_rows, _codes(digests), distinct)

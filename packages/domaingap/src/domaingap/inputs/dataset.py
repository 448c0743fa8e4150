"""One dataset: its files read, joined and sampled."""

import gc
import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from domaingap._progress import progress_bar
from domaingap._settings import Settings
from domaingap.inputs.files import format_of, read_array, read_records
from domaingap.inputs.images import ImagePool, Picture, file_name
from domaingap.inputs.names import printable
from domaingap.inputs.records import MAX_TEXT_LENGTH, Fields
from domaingap.inputs.wording import find_prompts


@dataclass
class Dataset:
    """The sample of one dataset, and what its reader has to say about it."""

    name: str
    paths: Sequence[Path]
    texts: list[str] = field(default_factory=list)
    groups: list[str | None] = field(default_factory=list)  # one for each text
    pictures: list[Picture] = field(default_factory=list)
    vectors: NDArray[Any] = field(default_factory=lambda: np.empty((0, 0)))
    vector_rows: list[int] = field(default_factory=list)  # where each sampled vector came from
    found: dict[str, int] = field(default_factory=dict)  # counts before sampling
    prompts: dict[str, str] = field(default_factory=dict)
    skipped_images: dict[str, str] = field(default_factory=dict)  # name: reason
    has_group_field: bool = False
    notes: list[str] = field(default_factory=list)


def load_dataset(name: str, paths: Sequence[Path], settings: Settings, progress: bool) -> Dataset:
    """Read `paths` as one dataset. The sample depends on them and the seed, and nothing else."""
    dataset = Dataset(name, paths)
    pool = ImagePool(settings.max_samples, settings.seed)
    folders = [path for path in paths if path.is_dir()]
    arrays = [path for path in paths if path not in folders and format_of(path) == ".npy"]
    with progress_bar("Reading", None, show=progress), _collector_paused():
        for folder in folders:
            pool.add_folder(folder)
        for path in paths:
            if path not in folders + arrays:
                _add_records(dataset, pool, path, settings)
    dataset.found = {"texts": len(dataset.texts), "images": len(pool), "vectors": 0}

    rows = _sample(len(dataset.texts), settings).tolist()
    dataset.texts = [printable(dataset.texts[row]) for row in rows]
    dataset.groups = [dataset.groups[row] for row in rows]
    dataset.prompts = find_prompts(dataset.texts)
    if arrays:
        _add_vectors(dataset, arrays, settings)
    if len(pool) and settings.allows("appearance", "content"):
        with progress_bar("Reading images", min(len(pool), pool.limit), show=progress) as advance:
            dataset.pictures = pool.sample(dataset.skipped_images, advance)
    return dataset


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Parsed JSON has no cycles, and searching it for them takes longer than parsing it."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _sample(count: int, settings: Settings) -> NDArray[np.int64]:
    if count <= settings.max_samples:
        return np.arange(count)
    rng = np.random.default_rng(settings.seed)
    return np.sort(rng.choice(count, settings.max_samples, replace=False))


def _add_records(dataset: Dataset, pool: ImagePool, path: Path, settings: Settings) -> None:
    fields = Fields(settings.field, settings.group_by)
    named: dict[str, None] = {}
    texts_before, embedded, empty = len(dataset.texts), 0, 0
    for row, (text, group, image) in enumerate(read_records(path, fields)):
        own_group = group is image
        if isinstance(image, dict):  # how Hugging Face datasets stores an image
            image = image.get("bytes") or image.get("path")
        if isinstance(image, bytes):
            digest = hashlib.sha256(image).digest()
            pool.add_bytes(f"{path}, row {row}", image, digest)
            embedded += 1
            image, group = digest, digest.hex() if own_group else group
        elif isinstance(image, str) and image:
            named[image] = None
        if settings.group_by and group is not None and isinstance(image, str | bytes):
            pool.set_group(path.parent, image, str(group))
        if text and len(text) > MAX_TEXT_LENGTH:
            raise ValueError(f"{path}: text {row + 1} has more than {MAX_TEXT_LENGTH:,} characters")
        if text and not text.isspace():
            dataset.texts.append(text)
            dataset.groups.append(None if group is None else str(group))
        elif text is not None:
            empty += 1

    has_images = _add_named_images(dataset, pool, path, list(named), settings) or embedded
    if len(dataset.texts) == texts_before:
        names = [name for name in fields.seen if not name.isdigit()][:12]
        absent = names and not fields.has_seen(*fields.texts)
        hint = f"; its fields include {names}, and --field names another" if absent else ""
        problem = f"{path}: no text in a field {settings.field!r}{hint}"
        if not has_images:
            raise ValueError(problem)
        dataset.notes.append(problem)
    elif empty:
        dataset.notes.append(f"{dataset.name}: left out {empty:,} row(s) without text.")
    if settings.group_by and fields.has_seen(settings.group_by):
        dataset.has_group_field = True


def _add_named_images(
    dataset: Dataset, pool: ImagePool, path: Path, names: Sequence[str], settings: Settings
) -> bool:
    """Follow the records' image paths. Returns whether any of them leads to a file."""
    outside = dict.fromkeys(name for name in names if file_name(name) not in pool.names_in_folders)
    if any(_is_file(path.parent / name) for name in names):
        for name in names:
            if name in outside or _is_file(path.parent / name):
                pool.add_file(path.parent, name)
        return True
    if len(outside) < len(names):
        dataset.skipped_images |= dict.fromkeys(outside, "no such file")
        return True
    if names and not pool.names_in_folders and settings.allows("appearance", "content"):
        dataset.notes.append(
            f"{dataset.name}: none of the {len(names):,} images that it names, such as "
            f"{names[0][:80]!r}, lies beside it. Add their folder: NAME={path},FOLDER"
        )
    return False


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # too long to be a name, as when the field holds base64
        return False


def _add_vectors(dataset: Dataset, paths: Sequence[Path], settings: Settings) -> None:
    arrays = [read_array(path) for path in paths]
    if len({array.shape[1] for array in arrays}) > 1:
        widths = ", ".join(f"{p} has {a.shape[1]}" for p, a in zip(paths, arrays, strict=True))
        raise ValueError(f"arrays of one dataset need the same number of columns: {widths}")
    dataset.found["vectors"] = sum(map(len, arrays))
    rows, start, parts = _sample(dataset.found["vectors"], settings), 0, []
    for path, array in zip(paths, arrays, strict=True):
        own = rows[(rows >= start) & (rows < start + len(array))] - start
        parts.append(np.asarray(array if len(own) == len(array) else array[own]))
        finite = np.isfinite(parts[-1]).all(axis=1)
        if not finite.all():
            raise ValueError(f"{path}: row {own[finite.argmin()]} holds NaN or infinity")
        start += len(array)
    dataset.vectors = parts[0] if len(parts) == 1 else np.concatenate(parts)
    dataset.vector_rows = rows.tolist()

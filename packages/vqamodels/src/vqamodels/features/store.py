"""The feature store: a folder of immutable, memory-mapped safetensors shards.

A shard holds `features` (rows, d) in float16, `boxes` (rows, 4) scaled to [0, 1], and `offsets`
(images + 1), where image i owns rows offsets[i]:offsets[i + 1]. Its metadata names the format
version, the extractor and the images' keys. A shard appears atomically under a random name, so
any number of processes can fill one store, and a killed one leaves nothing half written.
"""

import hashlib
import mmap
import re
import time
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Self

import msgspec
import numpy as np
import safetensors.numpy
from numpy.typing import ArrayLike, NDArray

from vqadata import Sample
from vqadata.files import PathLike
from vqamodels.tensorfile import open_tensors, write_tensors

FORMAT = 1
_SHARD_BYTES = 256 << 20
_SHARD_SECONDS = 120  # the most work that a killed extraction loses
_RESIDENT_BYTES = 128 << 20  # a larger store hands its pages back after each read
_COCO_NAME = re.compile(r"COCO_(?:train|val|test)\d{4}_0*(\d+)")


class ExtractorInfo(msgspec.Struct, frozen=True):
    """Where features come from. They may be mixed only if their `identity` is the same."""

    identity: str
    kind: Literal["grid", "regions", "pixels", "custom", "imported"]
    source: str = ""
    regions: int | None = None
    stage: int | None = None

    def require_same(self, other: ExtractorInfo, here: object, there: object) -> None:
        if self.identity != other.identity:
            raise ValueError(
                f"features of different extractors cannot be mixed: {here} has {self._label()}, "
                f"but {there} has {other._label()}"
            )

    def _label(self) -> str:
        known = self.source in ("", self.identity)
        return repr(self.identity) if known else f"{self.identity!r} ({self.source})"


class Regions(NamedTuple):
    """Some images' regions, padded with zeros to the longest."""

    features: NDArray[np.float16]  # (B, R, d)
    boxes: NDArray[np.float32]  # (B, R, 4): x1, y1, x2, y2 in [0, 1]
    mask: NDArray[np.bool_]  # (B, R)


class _Header(msgspec.Struct):
    format: int
    extractor: ExtractorInfo
    keys: list[str]


def content_key(image: PathLike) -> str:
    """The key of an image file: a hash of its bytes, so that names and places do not matter."""
    with Path(image).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:32]


def id_key(image_id: str) -> str:
    """The key of imported features, which have no file. COCO's two spellings of an id agree."""
    coco = _COCO_NAME.fullmatch(image_id)
    name = coco[1] if coco else image_id
    return "i" + hashlib.sha256(name.encode()).hexdigest()[:31]


def _imported(keys: NDArray[np.bytes_]) -> NDArray[np.bool_]:
    return np.char.startswith(keys, b"i")


def _shard_paths(folder: PathLike) -> list[Path]:
    return sorted(Path(folder).glob("shard-*.safetensors"))


class _Shard:
    def __init__(self, path: Path) -> None:
        with open_tensors(path, "np", "features", _Header, FORMAT) as (header, file):
            self.offsets: NDArray[np.int64] = file.get_tensor("offsets")
        self.path, self.extractor = path, header.extractor
        self.keys = np.array(header.keys, "S32")
        with path.open("rb") as stream:
            self.map = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        self.features = self._view("features", np.float16)
        self.boxes = self._view("boxes", np.float32)

    def _view(self, name: str, dtype: type[np.floating]) -> NDArray[np.floating]:
        start = 8 + int.from_bytes(self.map[:8], "little")
        entry = msgspec.json.decode(self.map[8:start])[name]
        return np.ndarray(entry["shape"], dtype, self.map, start + entry["data_offsets"][0])


def _require_alike(first: _Shard, second: _Shard) -> None:
    first.extractor.require_same(second.extractor, first.path.parent, second.path.parent)
    if first.features.shape[1] != second.features.shape[1]:
        raise ValueError(f"{first.path} and {second.path} hold features of different widths")


class FeatureStore:
    """Reads one or more store folders, which must share their extractor."""

    def __init__(self, *folders: PathLike) -> None:
        self._shards: list[_Shard] = []
        for folder in folders:
            paths = _shard_paths(folder)
            if not paths:
                raise ValueError(f"{folder} holds no features; make them with `vqamodels features`")
            self._shards += map(_Shard, paths)
        first = self._shards[0]
        self.extractor = first.extractor
        self.dim: int = first.features.shape[1]
        for shard in self._shards:
            _require_alike(first, shard)
        sizes = [len(shard.keys) for shard in self._shards]
        keys = np.concatenate([shard.keys for shard in self._shards])
        self.keys, kept, positions = np.unique(keys, return_index=True, return_inverse=True)
        shards = np.repeat(np.arange(len(sizes)), sizes)
        starts = np.concatenate([shard.offsets[:-1] for shard in self._shards])
        self._shard, self._start = shards[kept], starts[kept]
        self._count = np.concatenate([np.diff(shard.offsets) for shard in self._shards])[kept]
        # A file's content is one image wherever it is stored, but datasets may share an id.
        self._rivals: dict[int, Path] = {}
        for row in np.flatnonzero((kept[positions] != np.arange(len(keys))) & _imported(keys)):
            shard = self._shards[shards[row]]
            if not self.agrees(positions[row], shard.features[starts[row]]):
                self._rivals[int(positions[row])] = shard.path.parent
        size = sum(len(shard.map) for shard in self._shards)
        self._release = size > _RESIDENT_BYTES and hasattr(mmap, "MADV_DONTNEED")

    def __len__(self) -> int:
        return len(self.keys)

    def beside(self, folders: Sequence[PathLike]) -> FeatureStore:
        """Another domain's store, which has ids of its own; with no folders, this one."""
        if not folders:
            return self
        other = FeatureStore(*folders)
        _require_alike(self._shards[0], other._shards[0])
        return other

    def agrees(self, position: int, first_region: NDArray[np.floating]) -> bool:
        """Whether the image at `position` starts with this region, up to rounding."""
        own = self._shards[self._shard[position]].features[self._start[position]]
        return own.shape == first_region.shape and np.allclose(own, first_region, 0.02, 0.02)

    def find(self, keys: Iterable[str]) -> NDArray[np.int64]:
        """Each key's position, or -1."""
        wanted = np.array(list(keys), "S32")
        positions = np.searchsorted(self.keys, wanted).clip(max=len(self) - 1)
        return np.where(self.keys[positions] == wanted, positions, -1)

    def locate(self, samples: Sequence[Sample]) -> NDArray[np.int64]:
        """The position of each sample's image: by id if it was imported, else by content."""
        images = list(dict.fromkeys((sample.image_id, sample.image) for sample in samples))
        positions = self.find(id_key(image_id) for image_id, _ in images)
        self._refuse_shared_ids(images, positions)
        files = {i: path for i in np.flatnonzero(positions < 0) if (path := images[i][1])}
        positions[list(files)] = self.find(map(content_key, files.values()))
        if (missing := np.flatnonzero(positions < 0)).size:
            image_id, path = images[missing[0]]
            raise ValueError(
                f"{missing.size} of {len(images)} images have no features, first {image_id!r} "
                f"({path or 'no image file'}); run `vqamodels features` on these samples"
            )
        position = dict(zip(images, positions.tolist(), strict=True))
        return np.array([position[sample.image_id, sample.image] for sample in samples], np.int64)

    def _refuse_shared_ids(
        self, images: Sequence[tuple[str, str | None]], positions: NDArray[np.int64]
    ) -> None:
        files: dict[int, str] = {}
        for (image_id, path), position in zip(images, positions.tolist(), strict=True):
            if position in self._rivals:
                here = self._shards[self._shard[position]].path.parent
                raise ValueError(
                    f"{here} and {self._rivals[position]} have different features for the image "
                    f"id {image_id!r}; name only the store of these samples"
                )
            if position >= 0 and path and (other := files.setdefault(position, path)) != path:
                exist = Path(path).is_file() and Path(other).is_file()
                if exist and content_key(path) != content_key(other):
                    raise ValueError(
                        f"{other} and {path} share the image id {image_id!r}, by which imported "
                        "features are found; give each dataset a store of its own"
                    )

    def read(self, positions: NDArray[np.int64]) -> Regions:
        """A copy of the regions of the images at `positions`."""
        counts, shards = self._count[positions], self._shard[positions]
        columns = np.arange(counts.max())
        mask = columns < counts[:, None]
        rows = self._start[positions, None] + columns * mask
        features = np.empty((*mask.shape, self.dim), np.float16)
        boxes = np.empty((*mask.shape, 4), np.float32)
        for number in np.unique(shards):
            shard, chosen = self._shards[number], shards == number
            features[chosen] = shard.features.take(rows[chosen], axis=0)
            boxes[chosen] = shard.boxes.take(rows[chosen], axis=0)
            if self._release:  # the pages stay in the system's cache, but leave this process
                shard.map.madvise(mmap.MADV_DONTNEED)
        features[~mask], boxes[~mask] = 0, 0
        return Regions(features, boxes, mask)


def storable(features: ArrayLike, boxes: ArrayLike) -> Regions:
    """One image's features (n, d) and scaled boxes (n, 4), as a store would give them back."""
    with np.errstate(over="ignore"):
        features, boxes = np.asarray(features, np.float16), np.asarray(boxes, np.float32)
    if features.ndim != 2 or not features.size or boxes.shape != (len(features), 4):
        raise ValueError(
            f"expected features (n, d) and boxes (n, 4), got {features.shape} and {boxes.shape}"
        )
    if not (np.isfinite(features).all() and np.isfinite(boxes).all()):
        raise ValueError("features must be finite, and within float16's range of 65,504")
    return Regions(features[None], boxes.clip(0, 1)[None], np.ones((1, len(features)), bool))


class StoreWriter:
    """Adds images to a store, new or not. Leaving the `with` block saves, even after an error."""

    def __init__(self, folder: PathLike, extractor: ExtractorInfo) -> None:
        self._folder, self._extractor = Path(folder), extractor
        if self._folder.is_file():
            raise ValueError(f"{folder} is a file; a store is a folder")
        self._known: set[str] = set()
        self._dim: int | None = None
        self._store = store = FeatureStore(folder) if _shard_paths(folder) else None
        if store is not None:
            store.extractor.require_same(extractor, folder, "this run")
            self._known, self._dim = set(store.keys.astype(str).tolist()), store.dim
        self._start_shard()

    def __contains__(self, key: str) -> bool:
        return key in self._known

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._save_shard()

    def contradicts(self, key: str, features: NDArray[np.floating]) -> bool:
        """Whether the store began with other features (n, d) under this key."""
        if self._store is None or (position := self._store.find([key])[0]) < 0:
            return False
        return not self._store.agrees(position, features[0])

    def add(self, key: str, features: ArrayLike, boxes: ArrayLike) -> None:
        """Stores one image's features (n, d) and boxes (n, 4), scaled to [0, 1]."""
        image = storable(features, boxes)
        dim = image.features.shape[2]
        if self._dim not in (None, dim):
            raise ValueError(f"these features are {dim} wide, but the store's are {self._dim}")
        self._dim = dim
        self._known.add(key)
        self._pending[key] = image
        self._bytes += image.features.nbytes
        if self._bytes >= _SHARD_BYTES or time.monotonic() >= self._deadline:
            self._save_shard()

    def _start_shard(self) -> None:
        self._pending: dict[str, Regions] = {}
        self._bytes = 0
        self._deadline = time.monotonic() + _SHARD_SECONDS

    def _save_shard(self) -> None:
        if not self._pending:
            return
        for path in _shard_paths(self._folder)[:1]:  # another run may have begun the store since
            _Shard(path).extractor.require_same(self._extractor, self._folder, "this run")
        images = self._pending.values()
        tensors = {
            "features": np.concatenate([image.features[0] for image in images]),
            "boxes": np.concatenate([image.boxes[0] for image in images]),
            "offsets": np.cumsum([0, *(image.mask.size for image in images)], dtype=np.int64),
        }
        header = _Header(FORMAT, self._extractor, list(self._pending))
        path = self._folder / f"shard-{uuid.uuid4().hex}.safetensors"
        write_tensors(safetensors.numpy.save_file, path, tensors, "features", header)
        self._start_shard()

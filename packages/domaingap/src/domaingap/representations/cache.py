"""Embeddings on disk, keyed by the SHA-256 of what was embedded.

A model's folder holds immutable shards, each an .npz of `keys` (n, 32) and n `vectors`.
A shard appears by renaming, so there are no locks, and processes on several machines can share
one folder over a network file system.
"""

import io
import os
import secrets
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

from domaingap._atomic import write_atomically

CACHE_SETTING = "DOMAINGAP_CACHE"
# Raise this when the layout or the meaning of the vectors changes; older shards are then unused.
_VERSION = "v1"

# float32 values: a text's (d,) array, or an image's record with one field for each stage.
Vector = NDArray[Any]


class Cache:
    """The stored embeddings of one model, under `root` or else the user's cache folder."""

    def __init__(self, root: Path | None, model_id: str) -> None:
        root = root or Path(
            os.environ.get(CACHE_SETTING) or platformdirs.user_cache_dir("domaingap")
        )
        self.folder = root.expanduser() / _VERSION / model_id

    def read(self, keys: Collection[bytes]) -> dict[bytes, Vector]:
        """The vectors of those `keys` that are stored."""
        wanted, found = set(keys), dict[bytes, Vector]()
        for path in sorted(self.folder.glob("*.npz")):
            if not wanted:
                break
            try:
                with path.open("rb") as stream, np.load(stream) as shard:
                    stored = shard["keys"].view("V32").ravel().tolist()
                    rows = {key: row for row, key in enumerate(stored) if key in wanted}
                    if rows:
                        found |= dict(zip(rows, shard["vectors"][[*rows.values()]], strict=True))
                        wanted -= rows.keys()
            except Exception:  # zipfile and numpy raise many types
                continue  # a damaged shard fails its checksum, and is computed again
        return found

    def write(self, vectors: Mapping[bytes, Vector]) -> None:
        """Store `vectors` as one new shard."""
        if vectors:
            keys = np.frombuffer(b"".join(vectors), np.uint8).reshape(-1, 32)
            shard = io.BytesIO()
            np.savez(shard, keys=keys, vectors=np.stack([*vectors.values()]))
            write_atomically({self.folder / f"{secrets.token_hex(12)}.npz": shard.getvalue()})

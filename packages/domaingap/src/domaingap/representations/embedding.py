"""Embedding through the cache: what is stored is read, and the rest is computed once."""

import hashlib
import os
import sys
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from domaingap._progress import progress_bar
from domaingap.inputs.images import Picture
from domaingap.representations.cache import Cache, Vector
from domaingap.representations.ranks import Ranks

# What an encoder yields for a batch: by position in its input, a vector or why there is none.
Batch = dict[int, Vector | str]
type Encoder[T] = Callable[[Sequence[T]], Generator[Batch]]

_SAVE_EVERY_SECONDS = 3
_MODEL_FILES = (".json", ".txt", ".model", ".safetensors", ".bin")


def can_embed() -> bool:
    """Whether the extra [embed] is installed."""
    return all(find_spec(name) for name in ("torch", "transformers"))


@dataclass(frozen=True)
class Model:
    """A hub name with its commit, or a folder with a hash of its files."""

    name: str
    revision: str

    @classmethod
    def find(cls, name: str) -> Model:
        """Identify a model without importing torch, which a fully cached run never needs."""
        folder = Path(name).expanduser()
        if folder.is_dir():
            digest = hashlib.sha256()
            for path in sorted(folder.iterdir()):
                if path.suffix in _MODEL_FILES and path.is_file():
                    with path.open("rb") as stream:
                        digest.update(os.fsencode(path.name))
                        digest.update(hashlib.file_digest(stream, "sha256").digest())
            return cls(str(folder), digest.hexdigest()[:40])
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        repository, _, asked = name.partition("@")
        revision = asked or None
        try:
            if try_to_load_from_cache(repository, "config.json", revision=revision) is None:
                _ask_hub(repository, revision)
            config = hf_hub_download(repository, "config.json", revision=revision)
        except Exception as error:  # the hub's errors share no base class with its HTTP client's
            cause = str(error).strip().partition("\n")[0]
            raise OSError(
                f"model {name!r} is not a folder and could not be fetched from the hub "
                f"(--features syntax needs no model): {cause}"
            ) from error
        return cls(repository, Path(config).parent.name)  # the hub names that folder by commit

    @cached_property
    def offline(self) -> bool:
        """Whether only files on this machine can be used."""
        if Path(self.name).is_dir():
            return True
        try:
            _ask_hub(self.name, self.revision)
        except Exception:
            return True
        return False


def _ask_hub(repository: str, revision: str | None) -> None:
    """Raises at once if the hub is out of reach, where a download would retry for minutes."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    get_hf_file_metadata(hf_hub_url(repository, "config.json", revision=revision))


@dataclass(frozen=True)
class Embedder:
    """Where embeddings are stored, who shares the work, and what the reader should be told."""

    cache: Path | None = None
    ranks: Ranks = Ranks()  # noqa: RUF009 - frozen
    progress: bool = False
    notes: list[str] = field(default_factory=list)

    def texts(self, model: Model, texts: Sequence[str]) -> dict[str, Vector]:
        """The vector of each distinct text."""

        def load() -> Encoder[str]:
            from domaingap.representations.text_encoder import TextEncoder

            return TextEncoder(model)

        by_key = {hashlib.sha256(text.encode()).digest(): text for text in texts}
        found = self._embed("texts", model, load, by_key)
        return {text: np.asarray(found[key]) for key, text in by_key.items()}

    def pictures(self, model: Model, pictures: Sequence[Picture]) -> dict[bytes, Vector | str]:
        """By digest, a record of an image's `appearance` and `content`, or why it is unreadable."""

        def load() -> Encoder[Picture]:
            from domaingap.representations.image_encoder import ImageEncoder

            return ImageEncoder(model)

        return self._embed("images", model, load, {each.digest: each for each in pictures})

    def _embed[T](
        self, kind: str, model: Model, load: Callable[[], Encoder[T]], items: Mapping[bytes, T]
    ) -> dict[bytes, Vector | str]:
        cache = Cache(self.cache, f"{kind}-{model.revision}")
        own = [key for key in items if self.ranks.owns(key)]
        found: dict[bytes, Vector | str] = {**cache.read(own)}
        missing = [key for key in own if key not in found]
        if missing:
            if self.progress:
                where = f" on rank 0 of {self.ranks.size}" if self.ranks.size > 1 else ""
                message = f"Embedding {len(missing):,} {kind}{where} ({len(found):,} cached)"
                print(message, file=sys.stderr, flush=True)
            with (
                progress_bar(f"Embedding {kind}", len(missing), show=self.progress) as advance,
                closing(load()([items[key] for key in missing])) as batches,
            ):
                unsaved: dict[bytes, Vector] = {}
                saved_at = time.monotonic()
                try:
                    for batch in batches:
                        done = {missing[index]: result for index, result in batch.items()}
                        found |= done
                        unsaved |= {k: v for k, v in done.items() if not isinstance(v, str)}
                        advance(len(batch))
                        if time.monotonic() - saved_at > _SAVE_EVERY_SECONDS:
                            self._store(cache, unsaved)
                            unsaved, saved_at = {}, time.monotonic()
                finally:
                    self._store(cache, unsaved)
        return {key: value for share in self.ranks.gather(found) for key, value in share.items()}

    def _store(self, cache: Cache, vectors: Mapping[bytes, Vector]) -> None:
        """A cache that is full or read-only costs the next run time, and this one nothing."""
        try:
            cache.write(vectors)
        except OSError as error:
            self.notes.append(f"Embeddings were not saved in {cache.folder}: {error.strerror}.")

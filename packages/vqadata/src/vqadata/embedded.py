"""Images embedded in Parquet. They are unpacked to the user's cache, named by their content."""

import hashlib
import io
from functools import cache
from pathlib import Path

from vqadata.files import atomic_write


@cache
def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("vqadata").resolve() / "images"


def image_suffix(content: bytes, name: str) -> str:
    """The suffix that an encoded image should have. `name` is what an error calls it."""
    from PIL import Image

    try:
        with Image.open(io.BytesIO(content)) as image:
            return str(image.format).lower().replace("jpeg", "jpg").replace("mpo", "jpg")
    except Image.DecompressionBombError as error:
        raise ValueError(f"{name} is too large: {error}") from None
    except OSError, ValueError:
        raise ValueError(f"{name} is damaged or not an image") from None


def content_id(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def unpack(content: bytes) -> str:
    """The path of a file that holds these bytes."""
    suffix = image_suffix(content, "the embedded image")
    path = cache_folder() / f"{content_id(content)}.{suffix}"
    if not path.exists():
        with atomic_write(path) as temporary:
            temporary.write_bytes(content)
    return str(path)


def keep(image: str, folder: Path) -> str:
    """Copies an unpacked image into `folder`, so that clearing the cache breaks no saved file."""
    copy = folder / Path(image).name
    if not copy.exists():
        with atomic_write(copy) as temporary:
            temporary.write_bytes(Path(image).read_bytes())
    return str(copy)

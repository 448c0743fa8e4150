"""Image files in and out."""

import re
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from vqa_mutagen.protocol import Skip
from vqadata import atomic_write

Pixels = NDArray[np.uint8]

MAX_PIXELS = 50_000_000
_QUALITY = 95


def read_image(path: str | Path | BytesIO) -> Pixels:
    """RGB pixels as stored, which is how COCO's masks are drawn. Raises `Skip` if unreadable."""
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Skip("the image is too large")
            return as_rgb(image)
    except FileNotFoundError:
        raise Skip("the image file is missing") from None
    except PermissionError:
        raise Skip("the image file may not be read") from None
    except Image.DecompressionBombError:
        raise Skip("the image is too large") from None
    except OSError, SyntaxError, ValueError:
        raise Skip("the image file is corrupt") from None


def as_rgb(image: Image.Image) -> Pixels:
    """The pixels of an image of 16 bits a channel or fewer."""
    if image.mode in ("I", "F"):  # Pillow would clip them to black or white
        raise Skip("the image has 32-bit pixels, whose range is unknown")
    if image.mode.startswith("I;16"):  # Pillow would clip them, and not scale them
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def with_transparency(pixels: Pixels, source: str) -> Pixels:
    """An edit of the file `source`, as RGBA if any of that file is transparent."""
    with Image.open(source) as image:
        if not image.has_transparency_data:
            return pixels
        opacity = np.asarray(image.convert("RGBA").getchannel("A"))
    return pixels if opacity.min() == 255 else np.dstack([pixels, opacity])


def fit(pixels: Pixels, side: int) -> Pixels:
    """The pixels, shrunk if their longer side is over `side`."""
    scale = side / max(pixels.shape[:2])
    if scale >= 1:
        return pixels
    size = [max(1, round(length * scale)) for length in pixels.shape[1::-1]]
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))


def look_alike(first: Path, second: Path) -> bool:
    """Whether two files show one picture, however each was compressed."""
    if first.samefile(second):
        return True
    a, b = (
        cv2.resize(read_image(f), (16, 16), interpolation=cv2.INTER_AREA) for f in (first, second)
    )
    return bool(cv2.absdiff(a, b).mean() < 4)


def edited_suffix(source: str | Path | None) -> str:
    """Edits of a JPEG are JPEGs, and all others are PNGs."""
    return ".jpg" if Path(source or "").suffix.lower() in (".jpg", ".jpeg") else ".png"


def encode_image(pixels: Pixels, suffix: str) -> bytes:
    """The content of a file with one of `edited_suffix`'s suffixes."""
    options = [cv2.IMWRITE_JPEG_QUALITY, _QUALITY] if suffix == ".jpg" else []
    return cv2.imencode(suffix, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), options)[1].tobytes()


def write_image(pixels: Pixels, image_id: str, source: str | None, folder: Path) -> str:
    """Writes an edit of the file `source` into `folder`, and returns its path."""
    suffix = edited_suffix(source) if pixels.shape[2] == 3 else ".png"
    # The id ends in a digest, so names stay distinct whatever is replaced or cut here.
    path = folder / (re.sub(r"[^A-Za-z0-9-]", "_", image_id[-120:]) + suffix)
    with atomic_write(path) as temporary:
        turn = _turn(source)  # or the edit would lie on its side wherever the source stands up
        if turn or pixels.shape[2] == 4:
            Image.fromarray(pixels).save(temporary, exif=turn or b"", quality=_QUALITY)
        else:
            temporary.write_bytes(encode_image(pixels, suffix))
    return str(path)


def _turn(source: str | None) -> Image.Exif | None:
    """The file's EXIF orientation alone, if it asks for a turn or a flip."""
    with suppress(OSError, SyntaxError, ValueError), Image.open(source or "") as image:
        tag, exif = ExifTags.Base.Orientation, Image.Exif()
        if "exif" in image.info and image.getexif().get(tag) in range(2, 9):
            exif[tag] = image.getexif()[tag]
            return exif
    return None

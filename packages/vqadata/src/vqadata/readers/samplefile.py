"""The fast path for a sample file exactly as `save` writes it."""

import gzip
import zlib
from functools import cache
from sys import intern

import msgspec
import numpy as np
from msgspec.structs import force_setattr

from vqadata.limits import MAX_NESTING
from vqadata.readers.source import Source
from vqadata.sample import Sample

_CHUNK_BYTES = 1 << 16  # small, so that repeated text is shared before it piles up


def _most_brackets(chunk: bytes) -> int:
    """The most opening brackets in one line, which bounds its nesting."""
    codes = np.frombuffer(chunk + b"\n", np.uint8)
    opening = np.flatnonzero(codes | 32 == ord("{"))  # "[" differs in that bit alone
    before_ends = opening.searchsorted(np.flatnonzero(codes == ord("\n")))
    return int(np.diff(before_ends, prepend=0).max())


def read_clean(source: Source) -> list[Sample] | None:
    """The samples, or None if the file needs `RowReader` to tidy it or to name a fault."""
    path, image_path = source.path, cache(source.image_path)
    if ".jsonl" not in path.suffixes or source.columns or source.images:
        return None
    decode = msgspec.json.Decoder(Sample).decode_lines
    samples = []
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES) + file.readline():
                if _most_brackets(chunk) > MAX_NESTING:
                    return None
                for sample in decode(chunk):
                    lacks_best_answer = sample.scores and not sample.answers
                    if lacks_best_answer or not (sample.question_id and sample.image_id):
                        return None
                    sample.answers[:] = map(intern, sample.answers)
                    force_setattr(sample, "question_type", intern(sample.question_type))
                    force_setattr(sample, "answer_type", intern(sample.answer_type))
                    if sample.image is not None:
                        image = image_path(sample.image) if sample.image else None
                        force_setattr(sample, "image", image)
                    samples.append(sample)
    except ValueError, msgspec.DecodeError, RecursionError, EOFError, OSError, zlib.error:
        return None
    source.files.append(path)
    return samples

"""A Hugging Face dataset: Parquet with one fixed schema and the images embedded."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from vqadata.embedded import image_suffix
from vqadata.files import PathLike, write_together
from vqadata.readers.parquet import import_pyarrow
from vqadata.sample import Sample

_LISTS = ("answers", "choices")
_AS_JSON = ("meta", "scores", "program", "mutation")  # their keys vary, which Arrow's cannot
_ROWS_A_GROUP = 100  # what Hugging Face uses for images


def _row(sample: Sample) -> dict[str, Any]:
    row = msgspec.structs.asdict(sample)
    for key in _AS_JSON:
        if row[key] is not None:
            row[key] = msgspec.json.encode(row[key]).decode()
    if sample.image and "://" in sample.image:
        row["image"] = {"bytes": None, "path": sample.image}
    elif sample.image:
        content = Path(sample.image).read_bytes()
        image_suffix(content, sample.image)  # a path in the data must not publish some other file
        row["image"] = {"bytes": content, "path": Path(sample.image).name}
    return row


def save_huggingface(
    samples: Iterable[Sample], folder: PathLike, split: str | None = None
) -> list[Path]:
    """Writes folder/data/SPLIT-00000-of-00001.parquet for `datasets.load_dataset(folder)`.

    Without `split`, each sample goes to the file of its own split, or else to "train".
    `meta`, `scores`, `program` and `mutation` are JSON text. Needs the extra `parquet`.
    """
    files = defaultdict(list)
    for sample in samples:
        name = re.sub(r"\W", "_", split or sample.split or "train")
        files[Path(folder, "data", f"{name}-00000-of-00001.parquet")].append(sample)
    pyarrow = import_pyarrow()
    types = dict.fromkeys(Sample.__struct_fields__, pyarrow.string())
    types |= dict.fromkeys(_LISTS, pyarrow.list_(pyarrow.string()))
    types["image"] = pyarrow.struct({"bytes": pyarrow.binary(), "path": pyarrow.string()})
    described = {"info": {"features": {"image": {"_type": "Image"}}}}
    schema = pyarrow.schema(types, metadata={"huggingface": msgspec.json.encode(described)})

    def write(part: list[Sample], temporary: Path) -> None:
        rows = map(_row, part)
        with pyarrow.parquet.ParquetWriter(temporary, schema) as file:
            while group := list(islice(rows, _ROWS_A_GROUP)):
                file.write_table(pyarrow.Table.from_pylist(group, schema))

    write_together({path: partial(write, part) for path, part in files.items()})
    return list(files)

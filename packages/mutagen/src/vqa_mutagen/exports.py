"""A run's mutants and their originals, in other tools' formats."""

from pathlib import Path
from typing import Literal, get_args

import vqadata
from vqa_mutagen.dataset import MUTANTS, ORIGINALS
from vqa_mutagen.sources import PathLike

Format = Literal["vqa", "mutant", "huggingface"]


def export(run: PathLike, out: PathLike, format: Format) -> int:
    """Writes what `mutate_dataset` left in the folder `run`, and returns the number of samples.

    "vqa" makes a folder with the official questions and annotations files, "mutant" one JSON file
    as MUTANT's and LXMERT's loaders read it, and "huggingface" a folder for `load_dataset`.
    """
    if format not in get_args(Format):
        raise ValueError(f"format must be one of {', '.join(get_args(Format))}, not {format!r}")
    files = [Path(run) / ORIGINALS, Path(run) / MUTANTS]
    if not all(file.is_file() for file in files):
        raise ValueError(f"{run} is not the folder of a finished run of `mutate`")
    vqadata.refuse_overwrite([out], [run, *Path(run).iterdir()])
    samples = [sample for file in files if file.stat().st_size for sample in vqadata.load(file)]
    if format == "mutant":
        vqadata.save_lxmert(samples, out)
    else:
        with vqadata.claim_folder(out):
            (vqadata.save_vqa if format == "vqa" else vqadata.save_huggingface)(samples, out)
    return len(samples)

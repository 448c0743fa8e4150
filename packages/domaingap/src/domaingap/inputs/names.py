"""Which paths form which dataset, and what each dataset is called."""

import glob
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

PathLike = str | os.PathLike[str]
Datasets = Sequence[PathLike] | Mapping[str, PathLike | Sequence[PathLike]]


def printable(text: str) -> str:
    """`text` without lone surrogates, which file names and JSON allow but UTF-8 does not."""
    return text.encode(errors="replace").decode()


def named_paths(datasets: Datasets) -> dict[str, list[Path]]:
    """Each dataset's paths under a distinct name, in the order given."""
    if isinstance(datasets, str | os.PathLike) or len(datasets) < 2:
        raise ValueError("give at least two datasets to compare")
    if isinstance(datasets, Mapping):
        parsed: list[tuple[str | None, list[Path]]] = [
            (name, _existing([paths] if isinstance(paths, str | os.PathLike) else paths))
            for name, paths in datasets.items()
        ]
    else:
        parsed = [_parse(argument) for argument in datasets]
    for name, count in Counter(name for name, _ in parsed).items():
        if name and count > 1:
            raise ValueError(f"{count} datasets are named {name!r}")

    taken = {name for name, _ in parsed if name}
    unnamed = {paths[0].resolve(): _spellings(paths[0]) for name, paths in parsed if not name}
    uses = Counter(spelling for spellings in unnamed.values() for spelling in {*spellings})
    named = {}
    for name, paths in parsed:
        if not name:
            spellings = _spellings(paths[0])
            name = base = next((s for s in spellings if uses[s] <= 1), spellings[-1])
            copy = 1
            while name in taken:
                copy += 1
                name = f"{base} ({copy})"
            taken.add(name)
        named[printable(name)] = paths
    return named


def _parse(argument: PathLike) -> tuple[str | None, list[Path]]:
    """Split `NAME=a,b`. A path that exists is taken whole, whatever characters it holds."""
    if not isinstance(argument, str) or _exists(argument):
        return None, _existing([argument])
    name, equals, rest = argument.partition("=")
    if not equals:
        name, rest = "", argument
    return name or None, _existing([rest] if _exists(rest) else rest.split(","))


def _exists(path: PathLike) -> bool:
    # Unlike Path.exists, this is false for an empty string and for an overlong list of paths.
    return os.path.exists(os.path.expanduser(path))  # noqa: PTH110, PTH111


def _existing(paths: Sequence[PathLike]) -> list[Path]:
    if not paths:
        raise ValueError("a dataset needs at least one path")
    expanded: list[Path] = []
    for path in paths:
        pattern = os.path.expanduser(path)  # noqa: PTH111
        # After `NAME=`, a shell leaves wildcards as they are.
        matches = [pattern] if _exists(path) else sorted(glob.glob(pattern))  # noqa: PTH207
        if not matches:
            raise FileNotFoundError(f"no such file or folder: {os.fspath(path)!r}")
        expanded += map(Path, matches)
    # A file named twice would put every one of its rows in the dataset twice.
    return list({path.resolve(): path for path in expanded}.values())


def _spellings(path: Path) -> list[str]:
    """Names for a path, from the shortest to the most exact."""
    path = path.absolute() if path.name not in ("", "..") else path.resolve()
    stem = path.name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem
    folders = path.parts[1:-1]
    longer = ["/".join([*folders[-n:], stem]) for n in range(1, len(folders) + 1)]
    return [stem, path.name, *longer, str(path)]

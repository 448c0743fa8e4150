"""Speed and memory of the shapes world, from scene to files: python -m benchmarks.shapes_world"""

import tempfile
from collections.abc import Callable
from functools import partial

from benchmarks.harness import peak_megabytes, print_table, race
from vqadata.shapes import write_world


def write(images: int, size: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_world(folder, images=images, size=size)


def prepare(images: int, size: int) -> Callable[[], None]:
    return partial(write, images, size)


def row(images: int, size: int) -> tuple[object, ...]:
    seconds = race({"world": prepare(images, size)}, rounds=1, warm_up=False)["world"]
    megabytes = peak_megabytes(prepare, images, size)
    return f"{images:,}", f"{size}×{size}", f"{images / seconds:.0f}", f"{megabytes:.0f} MB"


def main() -> None:
    print_table(
        ("Images", "Pixels", "Images a second, one core", "Peak memory"),
        (row(*case) for case in ((1_000, 96), (10_000, 96), (1_000, 64), (500, 224))),
    )


if __name__ == "__main__":
    main()

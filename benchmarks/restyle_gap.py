"""The image gap between clean scenes and other, restyled scenes, as alpha rises.

python -m benchmarks.restyle_gap
"""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from PIL import Image

import domaingap
from benchmarks.harness import data_folder, print_table
from vqa_mutagen import Restyler
from vqa_mutagen.images.files import Pixels, read_image
from vqadata.shapes import make_example

ALPHAS = (0, 0.25, 0.5, 0.75, 1)
IMAGES = 60  # on each side


def gaps(name: str, pictures: Sequence[Pixels], style: str | Path) -> Iterator[list[str]]:
    """Every other picture stays clean, and the rest are restyled. One bandwidth serves a row."""
    sets = {"clean": list(pictures[::2])}
    sets |= {f"alpha{alpha}": list(map(Restyler(style, alpha), pictures[1::2])) for alpha in ALPHAS}
    with tempfile.TemporaryDirectory() as folder:
        for key, images in sets.items():
            Path(folder, key).mkdir()
            for number, pixels in enumerate(images):
                Image.fromarray(pixels).save(Path(folder, key, f"{number}.bmp"))
        result = domaingap.compare({key: Path(folder, key) for key in sets})
    for feature, table in result.gaps.items():
        pairs = zip(table.mmd2[0, 1:], table.p_value[0, 1:], strict=True)
        yield [name, feature, *(f"{gap:.3f}{'*' * int(p < 0.01)}" for gap, p in pairs)]


def main() -> None:
    """Prints the table. A star marks p < 0.01."""
    scenes = [make_example(index, questions=1).pixels for index in range(2 * IMAGES)]
    rows = list(gaps("shapes, `waves`", scenes, "waves"))
    if data := data_folder():
        files = sorted((data / "coco" / "images").iterdir())[: 2 * IMAGES]
        style = data / "images" / "styles" / "starry_night_google.jpg"
        rows += gaps("COCO, The Starry Night", list(map(read_image, files)), style)
    print_table(["images, style", "features", *(f"α = {alpha}" for alpha in ALPHAS)], rows)


if __name__ == "__main__":
    main()

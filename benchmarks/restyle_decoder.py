"""What a trained decoder does to photographs that it has not seen.

python -m benchmarks.restyle_decoder FOLDER    # the output of `vqa-mutagen train-decoder`
"""

import sys
from pathlib import Path

import numpy as np
import torch

from benchmarks.harness import print_table, require_data
from benchmarks.restyle_answers import judge, scenes
from vqa_mutagen import Restyler
from vqa_mutagen.images.files import Pixels, read_image
from vqa_mutagen.styles.autoencoder import load_decoder
from vqa_mutagen.styles.luminance import luminance
from vqa_mutagen.styles.neural import as_tensor, moments
from vqa_mutagen.styles.training import DECODER


def main() -> None:
    """The distance is between the encoder's moments of an image and of the style."""
    data, folder = require_data() / "images", Path(sys.argv[1])
    style = data / "styles" / "starry_night_google.jpg"
    photographs = [read_image(path) for path in sorted((data / "vizwiz").iterdir())[:20]]
    encoder, _ = load_decoder(folder / DECODER, None)
    right = judge(scenes(200, seed=5))

    def statistics(pixels: Pixels) -> torch.Tensor:
        return torch.cat(moments(encoder(as_tensor(pixels[None]))))

    wanted, rows = statistics(read_image(style)), []
    for alpha in (0, 0.5, 1):
        restyler = Restyler(style, alpha, decoder=folder)
        pairs = [(pixels, restyler(pixels)) for pixels in photographs]
        error = np.mean([np.square(luminance(a) - luminance(b)).mean() for a, b in pairs])
        distance = np.mean([statistics(made).dist(wanted).item() for _, made in pairs])
        psnr = 10 * np.log10(255**2 / error)
        rows.append([alpha, f"{psnr:.1f} dB", f"{distance:.2f}", f"{right(restyler)[0]:.1%}"])
    print_table(["α", "PSNR of Y to the original", "distance to the style", "colours right"], rows)


if __name__ == "__main__":
    main()

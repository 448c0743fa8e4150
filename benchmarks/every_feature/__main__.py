"""Every feature through Python and the command line, on an input and on ten times that.

python -m benchmarks.every_feature [WORD ...] [--cpu-time]    # docs/speed.md has the method
"""

import argparse
import importlib
import os
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import typer

from benchmarks.every_feature import data, models
from benchmarks.every_feature.feature import Cost, Feature, command_cost
from benchmarks.every_feature.inputs import Inputs
from benchmarks.harness import duration, print_table

PACKAGES = {
    "domaingap": ("domaingap.cli", data.DOMAINGAP + models.DOMAINGAP),
    "vqadata": ("vqadata.cli", data.VQADATA),
    "vqa-mutagen": ("vqa_mutagen.cli", data.MUTAGEN),
    "vqamodels": ("vqamodels.cli", models.VQAMODELS),
    "vqa-adapt": ("vqa_adapt.vqa.commands", models.ADAPT),
}
SCALE = 10
HELP_SECONDS = 0.3
# A flag needs an excess of half, and more than noise could give.
MARGIN, NOISE_SECONDS, NOISE_MEGABYTES = 1.5, 0.3, 30


def flags(feature: Feature, python: list[Cost], command: list[Cost]) -> Iterator[str]:
    small, large = python
    if large.seconds > MARGIN * SCALE**feature.power * small.seconds + NOISE_SECONDS:
        yield "time outgrows the input"
    if large.megabytes > MARGIN * SCALE * max(small.megabytes, 0) + NOISE_MEGABYTES:
        yield "memory outgrows the input"
    if command:
        added = command[1].seconds - command[0].seconds
        if added > MARGIN * (large.seconds - small.seconds) + NOISE_SECONDS:
            yield "the command does more work"
        if (start := command[0].seconds - small.seconds) > max(1, small.seconds):
            yield f"starts in {start:.1f} s"


def cells(costs: list[Cost]) -> list[str]:
    times = " / ".join(duration(cost.seconds) for cost in costs)
    return [times, " / ".join(f"{max(cost.megabytes, 0):.0f}" for cost in costs)]


class Table:
    def __init__(self, folder: Path, cpu_time: bool) -> None:
        self.cpu_time = cpu_time
        scales = {"warm-up": 1, "small": 1, "large": SCALE}
        self.warm_up, *self.inputs = (
            Inputs(Path(tempfile.mkdtemp(prefix=name, dir=folder)), scale, seed=9000 + 10 * index)
            for index, (name, scale) in enumerate(scales.items())
        )

    def timed(self, cost: Cost) -> Cost:
        return cost._replace(seconds=cost.cpu_seconds) if self.cpu_time else cost

    def row(self, label: str, feature: Feature) -> list[str]:
        feature.in_python(self.warm_up)
        python = [self.timed(feature.in_python(inputs)) for inputs in self.inputs]
        command = [self.timed(feature.as_command(i)) for i in self.inputs if feature.command]
        found = "; ".join(flags(feature, python, command))
        return [label, feature.size, *cells(python), *cells(command), found]

    def median(self, *command: str) -> float:
        return statistics.median(self.timed(command_cost(*command)).seconds for _ in range(3))

    def help_row(self, program: str, module: str) -> list[str]:
        group = typer.main.get_command(importlib.import_module(module).app)
        commands = [[program], *([program, name] for name in getattr(group, "commands", ()))]
        times = [self.median(*command, "--help") for command in commands]
        slow = [" ".join(c) for c, t in zip(commands, times, strict=True) if t > HELP_SECONDS]
        spread = duration(min(times)), duration(max(times))
        return [f"`{program}`", str(len(times)), *spread, ", ".join(slow) or "none"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only rows with one of these; `help` is a table")
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is not idle")
    options = parser.parse_args()
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"

    def chosen(label: str) -> bool:
        return any(word in label for word in options.words or [""])

    features = [(f"{name}: {f.name}", f) for name, (_, own) in PACKAGES.items() for f in own]
    with tempfile.TemporaryDirectory() as folder:
        table = Table(Path(folder), options.cpu_time)
        print_table(
            ["Feature", "Small input", "Python", "MB added", "Command", "Peak MB", "Flags"],
            (table.row(label, feature) for label, feature in features if chosen(label)),
        )
        if chosen("help"):
            print_table(
                ["`--help` of", "Pages", "Fastest", "Slowest", f"Over {HELP_SECONDS} s"],
                (table.help_row(name, module) for name, (module, _) in PACKAGES.items()),
            )
            imports = "import torch", "import torch._dynamo", "import transformers.modeling_utils"
            print_table(
                ["Python alone, to", "Takes"],
                ([f"`{code}`", duration(table.median("python", "-c", code))] for code in imports),
            )


if __name__ == "__main__":
    main()

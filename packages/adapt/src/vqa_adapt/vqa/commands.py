"""The commands `train` and `study`. torch is imported only once one of them runs."""

from pathlib import Path
from typing import Annotated

from msgspec.structs import replace
from typer import Argument, Option

import vqa_adapt
from vqa_adapt.vqa.settings import Adaptation, Method, Sides
from vqadata.command import create_app, printable
from vqamodels.options import Out, Seed, Settings, config_from_options, show_log
from vqamodels.ranks import rank

app = create_app("Move a VQA model to a domain that has no labels, and study how well that works.")

_DEFAULT = Adaptation()


@app.command()
def train(
    config: Annotated[Path, Argument(help="A vqamodels config, for the source domain.")],
    target: Annotated[Path, Option(help="The target's samples. Their answers are never used.")],
    features: Annotated[
        list[Path] | None, Option(help="The target's feature store, if not the config's.")
    ] = None,
    source: Annotated[
        Path | None, Option(help="A source-only run or checkpoint. [default: train one]")
    ] = None,
    method: Annotated[Method, Option(help="The loss between the domains.")] = _DEFAULT.method,
    side: Annotated[Sides, Option(help="auto: those that have a gap.")] = _DEFAULT.side,
    strength: Annotated[float, Option(help="Multiplies each side's weight.")] = _DEFAULT.strength,
    share: Annotated[float, Option(help="A stage's length, of the config's.")] = _DEFAULT.share,
    out: Out = None,
    seed: Seed = None,
    settings: Settings = None,
) -> None:
    """Adapt a model. Run it again to resume, or under torchrun for several processes."""
    loaded = config_from_options(config, out, seed, settings)
    show_log()
    how = Adaptation(method=method, side=side, strength=strength, share=share)
    result = vqa_adapt.adapt(loaded, target, how, features=features or (), source=source)
    if rank():  # its exit with an error would end the first process before that has printed
        return
    for name, found in result.sides.items():
        gaps = f"{found.before.mmd2:z.3f} before, {found.after.mmd2:z.3f} after"
        print(f"{name} gap: {gaps}; weight {found.weight:.2f}")
    before, after = result.source_accuracy_before, result.source_accuracy_after
    print(f"source validation accuracy: {before:.2f} before, {after:.2f} after")
    print("checkpoint:", printable(result.checkpoint))
    print("report:", printable(str(Path(loaded.out) / "report.html")))
    if result.collapse:
        signs = "; ".join(result.collapse)
        raise ValueError(f"the run collapsed: {signs}; try a lower --strength in another --out")


@app.command()
def study(
    config: Annotated[Path, Argument(help="A TOML file of models, domains and tables.")],
    out: Out = None,
    workers: Annotated[int, Option(min=1, help="Processes, which share the cores.")] = 1,
) -> None:
    """Run a grid of models, methods and seeds, and write its tables. Run it again to resume."""
    loaded = vqa_adapt.load_study(config)
    if out is not None:
        loaded = replace(loaded, out=str(out))
    show_log()
    for table in vqa_adapt.run_study(loaded, workers=workers):
        print(table.markdown())
    print("report:", printable(str(Path(loaded.out) / "report.html")))

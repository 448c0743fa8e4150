"""The command-line options of a training run, which `vqa-adapt` shares."""

import logging
import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from vqamodels.config import Config, load_config
from vqamodels.ranks import rank

Out = Annotated[Path | None, Option(help="The output folder, in place of the config's.")]
Seed = Annotated[int | None, Option(min=0, help="In place of the config's.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a key; with no value, remove it."),
]


def config_from_options(
    path: Path, out: Path | None, seed: int | None, settings: list[str] | None
) -> Config:
    overrides = dict(map(_parse_setting, settings or []))
    if out is not None:
        overrides["out"] = str(out)
    if seed is not None:
        overrides["seed"] = seed
    return load_config(path, overrides)


def show_log() -> None:
    """Prints the first process's progress lines on stderr."""
    log = logging.getLogger("vqamodels")
    if rank() == 0 and not any(isinstance(handler, _StderrHandler) for handler in log.handlers):
        log.addHandler(_StderrHandler())
        log.setLevel(logging.INFO)


def _parse_setting(setting: str) -> tuple[str, Any]:
    key, equals, text = setting.partition("=")
    if not equals:
        raise ValueError(f"--set takes KEY=VALUE, such as training.steps=100, not {setting!r}")
    try:
        return key.strip(), tomllib.loads(f"value = {text}")["value"] if text else None
    except tomllib.TOMLDecodeError, RecursionError:
        return key.strip(), text  # a string without its quotes


class _StderrHandler(logging.Handler):
    """Looks up stderr for each line, so that lines land above a progress bar that has taken it."""

    def emit(self, record: logging.LogRecord) -> None:
        typer.echo(record.getMessage(), err=True)

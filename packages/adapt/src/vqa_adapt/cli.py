"""The `vqa-adapt` command, which needs the extra [vqa]."""

import importlib.util
import sys


def main() -> None:
    if importlib.util.find_spec("vqamodels") is None:
        sys.exit("error: the command is for VQA models; install vqa-adapt with its extra [vqa]")
    from vqa_adapt.vqa.commands import app
    from vqadata.command import run

    run(app)

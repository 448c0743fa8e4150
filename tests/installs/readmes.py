"""The install commands that the READMEs give, and the same commands for wheels and git URLs."""

import re
import shlex
import tomllib
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
_COMMAND = re.compile(r"pip install ([^`#\n]*packages/[^`#\n]*)")
_PATH = re.compile(r"(?:\./)?packages/(\w+)(\[[\w,]+\])?")


class Package(NamedTuple):
    folder: str
    extras: str = ""

    @property
    def name(self):
        text = (ROOT / "packages" / self.folder / "pyproject.toml").read_text(encoding="utf-8")
        return tomllib.loads(text)["project"]["name"]

    @property
    def needs_torch(self):
        return self.folder in ("vqamodels", "adapt") or bool(re.search("embed|neural", self.extras))

    def wheel(self, wheels):
        return f"{next(Path(wheels, self.folder).glob('*.whl'))}{self.extras}"

    def git(self, url):
        place = f"git+{url}#subdirectory=packages/{self.folder}"
        return f"{self.name}{self.extras} @ {place}" if self.extras else place


def _package(argument):
    match = _PATH.fullmatch(argument)
    if not match or not (ROOT / argument.partition("[")[0]).is_dir():
        raise ValueError(f"a README installs {argument!r}, which is not the path of a package")
    return Package(*match.groups(""))


def commands(readme):
    """The packages of each of its `pip install` commands."""
    lines = _COMMAND.findall(readme.read_text(encoding="utf-8").replace("\\\n", ""))
    return [tuple(map(_package, shlex.split(line))) for line in lines]

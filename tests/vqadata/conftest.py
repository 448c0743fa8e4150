import sys

import pytest

from vqadata import embedded
from vqadata.cli import main


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    """Keeps unpacked images out of the user's cache."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr(embedded, "cache_folder", lambda: folder)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def command(line, status=0):
        monkeypatch.setattr(sys, "argv", ["vqadata", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed.err if status else printed.out

    return command

import pytest

from vqadata import embedded


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    """Keeps unpacked images out of the user's cache."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr(embedded, "cache_folder", lambda: folder)

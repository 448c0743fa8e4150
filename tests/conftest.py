import pytest

from benchmarks.harness import DATA_SETTING, data_folder


@pytest.fixture(scope="session")
def data():
    """The folder of real dataset samples, which is not part of the repository."""
    folder = data_folder()
    if folder is None:
        pytest.skip(f"set {DATA_SETTING} to the folder of real dataset samples")
    return folder

import pytest

from benchmarks.harness import DATA_SETTING, data_folder


@pytest.fixture(scope="session")
def data():
    """The folder of real dataset samples, which is not part of the repository."""
    folder = data_folder()
    if folder is None:
        pytest.skip(f"set {DATA_SETTING} to the folder of real dataset samples")
    return folder


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("no CUDA device")


@pytest.fixture
def sparse_zeros():
    """Makes float32 zeros. On the CPU they take memory only where they are written."""
    import numpy as np
    import torch

    def make(shape, device):
        if device == "cuda":
            return torch.zeros(shape, device=device)
        return torch.from_numpy(np.zeros(shape, np.float32))

    return make

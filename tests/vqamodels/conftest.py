import pytest

import vqamodels
from tests.vqamodels.toy import ALL_HEADS, configure, write_dataset


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy")
    write_dataset(folder)
    return folder


@pytest.fixture(scope="session")
def trained(toy, tmp_path_factory):
    """The result of full MUTANT on the toy dataset."""
    out = tmp_path_factory.mktemp("run")
    training = {"steps": 300, "learning_rate": 0.04, "validate_every": 150}
    return vqamodels.train(configure(toy, out, heads=ALL_HEADS, training=training, width=48))

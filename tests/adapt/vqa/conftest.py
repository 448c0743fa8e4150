import importlib.util

import pytest

collect_ignore_glob = [] if importlib.util.find_spec("vqamodels") else ["test_*.py"]


@pytest.fixture(scope="session")
def domains(tmp_path_factory):
    from tests.adapt.vqa.domains import write_domains

    return write_domains(tmp_path_factory.mktemp("domains"))

"""Editors, mocks and caches read signatures, so no annotation may need a name that is missing."""

import importlib
import inspect

import pytest


@pytest.mark.parametrize("name", ["domaingap", "vqadata", "vqa_mutagen", "vqamodels", "vqa_adapt"])
def test_every_public_function_has_a_signature(name):
    package = importlib.import_module(name)
    public = [getattr(package, each) for each in package.__all__]
    methods = [method for each in filter(inspect.isclass, public) for method in vars(each).values()]
    functions = list(filter(inspect.isfunction, public + methods))
    assert functions
    for function in functions:
        assert isinstance(inspect.signature(function), inspect.Signature)

"""How different are these datasets, and in what way?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from domaingap._compare import compare as compare
    from domaingap._mmd import mmd2 as mmd2
    from domaingap._mmd import mmd2_matrix as mmd2_matrix
    from domaingap._mmd import mmd2_profile as mmd2_profile
    from domaingap._table import GapTable as GapTable
    from domaingap._table import TwoSampleResult as TwoSampleResult
    from domaingap._table import gap_table as gap_table
    from domaingap._table import two_sample_test as two_sample_test

__version__ = "0.2.0"

_HOMES = {
    "GapTable": "_table",
    "TwoSampleResult": "_table",
    "compare": "_compare",
    "gap_table": "_table",
    "mmd2": "_mmd",
    "mmd2_matrix": "_mmd",
    "mmd2_profile": "_mmd",
    "two_sample_test": "_table",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    # Names load on first use, so that `domaingap --help` does not wait for numpy.
    if name == "torch":
        return import_module("domaingap.torch")
    if name not in _HOMES:
        raise AttributeError(f"module 'domaingap' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"domaingap.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})

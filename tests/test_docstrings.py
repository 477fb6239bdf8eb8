"""Every example in a docstring runs, in a small project that has had one night."""

import doctest
import importlib
import inspect
import pkgutil
from pathlib import Path

import polars as pl
import pytest

import gapbatch

CONFIG = """
store = "store"
[jobs.us]
bars = ["bars.csv"]
calendar = "XNYS"
start = 2024-03-05
"""
MODULES = (
    importlib.import_module(module.name)
    for module in pkgutil.walk_packages(gapbatch.__path__, "gapbatch.")
    if module.name != "gapbatch.__main__"
)
EXAMPLES = [
    found for module in MODULES for found in doctest.DocTestFinder().find(module) if found.examples
]


def make_project():
    """ACME's five-minute bars of 2024-03-05, without those from 15:00 to 15:10 UTC."""
    minutes = [minute for minute in range(870, 1260, 5) if minute not in (900, 905)]
    rows = [f"ACME,2024-03-05T{m // 60}:{m % 60:02}:00Z,10,11,9,10,100\n" for m in minutes]
    Path("bars.csv").write_text("symbol,timestamp,open,high,low,close,volume\n" + "".join(rows))
    Path("gapbatch.toml").write_text(CONFIG)
    gapbatch.run(as_of="2024-03-06")


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_the_example_prints_what_it_shows(example):
    if any(name in example.docstring for name in ("bars.csv", "gapbatch.toml")):
        make_project()
    example.globs.update(gapbatch=gapbatch, pl=pl)
    assert doctest.DocTestRunner().run(example).failed == 0


def test_every_public_function_and_method_has_an_example():
    public = {name: getattr(gapbatch, name) for name in gapbatch.__all__}
    for kind in (gapbatch.Result, gapbatch.Store):
        public |= {name: member for name, member in inspect.getmembers(kind) if name[0] != "_"}
    functions = {name: one for name, one in public.items() if inspect.isfunction(one)}
    assert [name for name, one in functions.items() if ">>>" not in (one.__doc__ or "")] == []

"""The benchmarks are too slow for the test suite, but each must import."""

import importlib
import importlib.util
import pkgutil

import pytest

import bench

MODULE_NAMES = [module.name for module in pkgutil.iter_modules(bench.__path__) if module.name != "__main__"]
OPTIONAL_DEPENDENCIES = {"cnn": ["torch"], "forests": ["emlearn"], "learned": ["torch", "emlearn"]}


@pytest.mark.parametrize("name", MODULE_NAMES)
def test_the_module_imports(name):
    if not all(map(importlib.util.find_spec, OPTIONAL_DEPENDENCIES.get(name, []))):
        pytest.skip("needs the optional dependencies `peers`")
    importlib.import_module(f"bench.{name}")

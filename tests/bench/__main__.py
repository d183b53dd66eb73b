"""Entry point of `make bench`. Each argument names a module of this package, whose `main` prints Markdown tables."""

import importlib
import importlib.util
import os
import sys


def list_default_benchmarks():
    """Includes `peers` and `learned` only if their optional dependencies are available."""
    yield from ("parts", "resting", "scenes", "interfaces", "meshes", "rejection", "safety", "lenses")
    if "PEERS" in os.environ:
        yield "peers"
    if all(map(importlib.util.find_spec, ("emlearn", "torch"))):
        yield "learned"


# sys.argv is cleared because some benchmarks parse it when they run as scripts.
benchmark_names, sys.argv[1:] = sys.argv[1:] or list_default_benchmarks(), []
for name in benchmark_names:
    importlib.import_module(f"bench.{name}").main()

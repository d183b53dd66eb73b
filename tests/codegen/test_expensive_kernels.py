"""The default search considers the region kernels, but evaluates them only if their cost is competitive."""

import math

from msgspec.structs import replace

from vacl_codegen.config.options import make_spec
from vacl_codegen.ir.kernels.regions import REGION_KERNELS
from vacl_codegen.passes.classifier.kernel_trees import train_aspect_trees
from vacl_codegen.passes.classifier.measured_search import make_measured_search
from vacl_codegen.passes.profile_kernels import resolve_build_settings
from vacl_codegen.pipelines.parts import run_front_end
from vacl_codegen.search.budgets import DEFAULT_PENALTIES


def test_region_kernels_are_selected_only_if_they_reduce_the_cost():
    spec = make_spec("polyhedron", {"samples": 20_000})
    analyses, costs = run_front_end(spec, resolve_build_settings(spec))
    trees = train_aspect_trees(analyses)
    result = make_measured_search(trees, costs)(DEFAULT_PENALTIES, math.inf)
    assert result.statistics.proven and not trees._region_trees

    kernel_costs = {
        name: replace(cost, mean_cost=10 if name in REGION_KERNELS else 1e6) for name, cost in costs.kernels.items()
    }
    search = make_measured_search(trees, replace(costs, kernels=kernel_costs))
    assert search(DEFAULT_PENALTIES, math.inf).tree.kernels >= {"needles", "labels", "target_face"}
    assert search(DEFAULT_PENALTIES, 8000).tree.kernels.isdisjoint(REGION_KERNELS)

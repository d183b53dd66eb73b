"""Reference implementation of core/boosted_trees.c and parts/rejector.j2."""

from collections.abc import Callable, Mapping

from vacl_codegen.ir.rejector import Rejector


def is_accepted(rejector: Rejector, values: Mapping[str, int], run_kernel: Callable[[str], None]) -> bool:
    """`run_kernel` adds a kernel's results to `values`."""
    score = 0
    for stage in rejector.stages:
        for kernel in stage.kernels:
            run_kernel(kernel)
        features = [values[name] for name in stage.features]
        for tree in stage.trees:
            node = 0
            while node < len(tree.features):
                node = 2 * node + 1 + (features[tree.features[node]] >= tree.thresholds[node])
            score += tree.scores[node - len(tree.features)]
            if score >= tree.accept_score:
                return True
    return False

"""A tree's accuracy on held-out views, estimated without linking it."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from vacl_codegen.ir.decision_tree import Tree
from vacl_codegen.passes.analysis import PartAnalysis
from vacl_codegen.passes.extract_features import FeatureMatrix, extract_features
from vacl_codegen.render.sampling import RandomStream


def make_accuracy_estimator(
    analyses: Sequence[PartAnalysis], count: int, random_stream: RandomStream
) -> Callable[[Tree], float]:
    """Estimates on `count` views of each part, which are sampled on first use."""

    @cache
    def get_feature_matrices() -> list[FeatureMatrix]:
        return [extract_features(entry.features.code, entry.sample_views(count, random_stream)) for entry in analyses]

    def count_correct(tree: Tree, analysis: PartAnalysis, features: FeatureMatrix) -> int:
        predictions = np.empty(len(features.views), int)
        for leaf, views in tree.route_views(features.get_column, np.arange(len(predictions))):
            predictions[views] = leaf.candidates[0]
        return int(
            analysis.aspects.is_accepted(features.views.poses.compute_view_directions(analysis.part), predictions).sum()
        )

    return lambda tree: (
        sum(map(partial(count_correct, tree), analyses, get_feature_matrices(), strict=True)) / (count * len(analyses))
    )

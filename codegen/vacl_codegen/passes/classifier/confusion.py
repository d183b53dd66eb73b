"""Reports which aspects a firmware confuses, and why."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from vacl_codegen.evaluation.classifier_metrics import ClassifierScore
from vacl_codegen.ir.aspect_map import NO_ASPECT
from vacl_codegen.ir.kernels.registry import FINEST_KERNEL
from vacl_codegen.ir.manifest import Confusion
from vacl_codegen.ir.status import Status
from vacl_codegen.passes.analysis import PartAnalysis
from vacl_codegen.passes.cache import cache_pass
from vacl_codegen.search.tree_induction import train_tree

MAX_LISTED = 6
BORDER_DEG = 10.0
PAIR_VIEWS = 12_000


@cache_pass
def explain_confusions(analyses: Sequence[PartAnalysis], score: ClassifierScore) -> tuple[Confusion, ...]:
    ground_truth, aspects = score.ground_truths, analyses[0].context.aspects
    pairs = Counter(
        zip(ground_truth[~score.is_correct].tolist(), score.predictions[~score.is_correct].tolist(), strict=True)
    )
    confusions = []
    for (aspect, prediction), count in pairs.most_common(MAX_LISTED):
        frames = ~score.is_correct & (ground_truth == aspect) & (score.predictions == prediction)
        analysis = analyses[aspects[aspect].part]
        if prediction == NO_ASPECT:
            cause = f"no prediction: {Status(int(np.bincount(score.statuses[frames]).argmax())).meaning}"
        elif analysis.context.method == "paper":
            cause = "their ranges of F1-F14 overlap"
        elif aspects[prediction].part != aspects[aspect].part:
            cause = "the two parts look alike from there"
        elif (analysis.aspects.find_nearby_aspects(score.directions[frames], BORDER_DEG) == prediction).any(
            axis=1
        ).mean() > 0.5:
            cause = "they are neighbours, and noise blurs their border"
        else:
            cause = _diagnose_confusion(analysis, aspect, prediction, count / np.sum(ground_truth == aspect))
        confusions.append(
            Confusion(aspect, None if prediction == NO_ASPECT else prediction, count / len(ground_truth), cause)
        )
    return tuple(confusions)


def _diagnose_confusion(analysis: PartAnalysis, aspect: int, other: int, error_rate: float) -> str:
    """Trains a tree on the finest kernels for this pair of aspects alone, ignoring cost."""
    labels = analysis.aspects.find_aspects(analysis.features.views.poses.compute_view_directions(analysis.part))
    views = np.flatnonzero((labels == aspect) | (labels == other))[:PAIR_VIEWS]
    values, is_other = analysis.features.list_known_features(FINEST_KERNEL, views)[1], labels[views] == other
    half = len(views) // 2
    if half < 10:
        return "too few training views show them"
    leaves = train_tree(values[:half], is_other[:half, None].astype(np.int32)).find_leaves(values)
    predicts_other = np.bincount(leaves[:half], is_other[:half] - 0.5, leaves.max() + 1) > 0
    min_error_rate = np.mean(predicts_other[leaves[half:]] != is_other[half:])
    if min_error_rate < error_rate / 3:
        return "more expensive tests would distinguish them, for more instructions or flash"
    return f"they look alike at this resolution and noise: even the finest kernels confuse {min_error_rate:.1%} of them"

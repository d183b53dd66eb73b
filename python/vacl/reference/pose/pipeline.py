"""Reference implementation of pose/pipeline.c."""

from operator import itemgetter
from types import SimpleNamespace

from vacl.reference import Expected, Workspace
from vacl.reference.part import segment_frame
from vacl.reference.part_mask import FrameRejectedError
from vacl.reference.pose.context import Context, Hypothesis, WorkCounter, load_model
from vacl.reference.pose.hypothesis_set import HypothesisSet
from vacl.reference.pose.point_cloud import Cloud
from vacl.reference.pose.results import add_pose, convert_hypothesis, find_anchor, is_anchor_explained
from vacl.reference.pose.source_scan import run_scan_source
from vacl.reference.pose.source_track import evaluate_last_pose, is_last_pose_selected, is_near_last_pose
from vacl.reference.pose.source_tree import find_centroid, run_tree_source
from vacl_codegen.arrays import Frame
from vacl_codegen.ir.abi import MAX_POSES, PoseEstimate
from vacl_codegen.ir.decision_tree import Tree
from vacl_codegen.ir.kernels.constants import Constants
from vacl_codegen.ir.pose.leaves import list_leaf_moments
from vacl_codegen.ir.pose.model_fields import ModelParameters
from vacl_codegen.ir.pose.reasons import Reason
from vacl_codegen.ir.status import Status

MIN_CLUTTER_EVIDENCE = 2


def _is_valid(hypothesis: Hypothesis) -> bool:
    return not hypothesis.reasons & Reason.SHAPE


def _locate_segment(
    models: list[SimpleNamespace], features: Workspace, tree: Tree, work: WorkCounter, last: PoseEstimate | None
) -> tuple[Context, Hypothesis] | None:
    """For the segment that `features` was reset to."""
    frame, roi, selected = features.frame, features.results["part"], list[tuple[Context, Hypothesis]]()
    (leaf,) = tree.predict_leaf(features.values, features.run_kernel).candidates
    moments = features.results[next(name for end, name in list_leaf_moments(tree) if leaf < end)]
    ranks = [-1 if last and model.part == last.part else int(model.leaf_rank[leaf]) for model in models]
    for rank, model in sorted(zip(ranks, models, strict=True), key=itemgetter(0)):
        hypotheses = HypothesisSet(Context(model, Cloud(model, frame, roi, find_centroid(model, moments)), work))
        if rank < len(models) and hypotheses.begin():
            if last and rank < 0:
                evaluate_last_pose(hypotheses, last)
            run_tree_source(hypotheses, moments, leaf, any(_is_valid(other) for _, other in selected))
            selected += [(hypotheses.context, best)] if (best := hypotheses.select_hypothesis()) else []
    if not selected:
        return None
    context, best = min(selected, key=lambda pair: (not _is_valid(pair[1]), pair[1].cost))
    best.reasons |= Reason.OTHER_MODEL.value * (sum(_is_valid(other) for _, other in selected) > 1)
    return context, best


def locate(
    frame: Frame,
    constants: Constants,
    tree: Tree,
    models_parameters: list[ModelParameters],
    last: PoseEstimate | None = None,
) -> Expected:
    """Tracks from the pose `last` if that is given."""
    features, work = Workspace(frame, constants), WorkCounter()
    models = [load_model(part, parameters, constants) for part, parameters in enumerate(models_parameters)]
    try:
        segments, rejection_status, table, foreground_cells = segment_frame(features.frame, constants)
    except FrameRejectedError as rejection:
        return Expected(rejection.status, features)
    poses, capacity = list[PoseEstimate](), 1 if last else MAX_POSES
    clutter_evidence = MIN_CLUTTER_EVIDENCE * (rejection_status in (Status.CLUTTERED, Status.CROWDED))
    searches = [(roi, last if last and is_near_last_pose(models[last.part], roi, last) else None) for roi in segments]
    for roi, tracked in sorted(searches, key=lambda search: search[1] is None):
        features.reset_to_segment(roi)
        if not tracked and is_anchor_explained(models, find_anchor(roi), poses):
            continue
        if not (selected := _locate_segment(models, features, tree, work, tracked)):
            clutter_evidence += 1
        elif tracked and is_last_pose_selected(*selected, tracked):
            return Expected(Status.OK, features, poses=(convert_hypothesis(*selected),), table=table)
        else:
            poses = add_pose(poses, convert_hypothesis(*selected), capacity)
    if last and len(segments) > 1:  # the C has iterated over all segments again
        features.reset_to_segment(segments[-1])
    if table and clutter_evidence >= MIN_CLUTTER_EVIDENCE:
        poses = run_scan_source(models, features.frame, table, foreground_cells, work, poses, capacity)
    if rejection_status == Status.CROWDED and not (last and poses):
        return Expected(rejection_status, features, poses=tuple(poses), table=table)
    status = Status.OK if poses else Status.NO_FIT if segments else rejection_status
    return Expected(status, features, poses=tuple(poses), table=table)

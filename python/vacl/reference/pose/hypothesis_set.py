"""Reference implementation of pose/hypothesis_set.c, and of the coarse stage of pose/refiner.c."""

from vacl.reference.pose.algebra import Array, F, find_direction_bin, inverse_sqrt, rotate_vector
from vacl.reference.pose.context import Context, Hypothesis, Transform
from vacl.reference.pose.icp import run_icp_iteration
from vacl.reference.pose.point_cloud import MAX_POINTS
from vacl.reference.pose.refiner import refine_hypothesis
from vacl.reference.pose.scene import is_near_stable_pose, is_stable_pose
from vacl.reference.pose.symmetry import measure_pose_distance
from vacl.reference.pose.verifier import verify_hypothesis
from vacl_codegen.ir.pose.reasons import Reason

COARSE, MEDIUM = (36, 7), (64, 3)  # points and iterations
GRID_PHASES, MAX_HYPOTHESES, MAX_VISITED = 4, 5, 3
REFINED_STABLE_COSINE, CONTRADICTED_MARGIN = F(0.94), F(2.5)


def list_pseudo_symmetries(context: Context, transform: Transform, is_approximate: bool) -> int:
    ray, model = rotate_vector(transform.rotation, context.cloud.ray), context.model
    return int(model.pseudo_symmetries_of_bin[find_direction_bin(ray, model.cube_edges, 6), int(is_approximate)])


class HypothesisSet:
    def __init__(self, context: Context) -> None:
        self.context, self.model, self.thresholds = context, context.model, context.model.thresholds
        self.best_coarse_cost = F(1e30)
        self.hypotheses: list[Hypothesis] = []
        self.visited: list[Transform] = []

    def begin(self) -> bool:
        self.context.cloud.sample_first_cloud()
        return bool(len(self.context.cloud.points) >= self.model.min_points)

    def is_in_set(self, transform: Transform, max_distance: Array) -> bool:
        return any(
            measure_pose_distance(self.model, transform, other.transform) < max_distance for other in self.hypotheses
        )

    def _is_unvisited(self, transform: Transform, max_distance: Array) -> bool:
        is_visited = any(measure_pose_distance(self.model, transform, other) < max_distance for other in self.visited)
        return not is_visited and not self.is_in_set(transform, max_distance)

    def is_accepted(self) -> bool:
        return bool(self.hypotheses and self.hypotheses[0].cost <= self.thresholds.max_cost)

    def _is_contradicted(self) -> bool:
        return bool(self.hypotheses[0].reasons & Reason.SHAPE)

    def can_exit_early(self) -> bool:
        is_within_cost = self.hypotheses and self.hypotheses[0].cost <= self.thresholds.early_exit_cost
        return bool(is_within_cost and not self._is_contradicted())

    def is_full(self) -> bool:
        if len(self.hypotheses) == MAX_HYPOTHESES and (not self.is_accepted() or self._is_contradicted()):
            self.hypotheses.pop()
        return len(self.hypotheses) == MAX_HYPOTHESES

    def _rank_hypotheses(self, sample_count: int) -> None:
        margin, growth = self.thresholds.margin, 1 / inverse_sqrt(F(sample_count))
        self.hypotheses.sort(key=lambda other: other.accumulated_cost + (margin if other.reasons & Reason.SHAPE else 0))
        best = self.hypotheses[0].accumulated_cost
        self.hypotheses = [
            other
            for other in self.hypotheses
            if not other.accumulated_cost - best
            > (CONTRADICTED_MARGIN if other.reasons & Reason.SHAPE else margin) * growth
        ]

    def _passes_coarse_icp(self, transform: Transform, points: int, iterations: int) -> bool:
        model, previous = self.model, F(1)
        max_cost = min(self.best_coarse_cost * 2 + model.coarse_margin, model.coarse_max_cost)
        for _ in range(iterations):
            result = run_icp_iteration(self.context, transform, points, model.coarse_inlier_threshold)
            cost = result.mean_residual
            if result.step_squared < model.coarse_convergence or (cost > max_cost and cost > 0.7 * previous):
                break
            previous = cost
        if points == MEDIUM[0]:
            self.best_coarse_cost = min(self.best_coarse_cost, cost)
        return bool(cost <= max_cost)

    def add_hypothesis(self, transform: Transform) -> None:
        icp = refine_hypothesis(self.context, hypothesis := Hypothesis(transform))
        if (
            (
                self.hypotheses
                and hypothesis.accumulated_cost - self.hypotheses[0].accumulated_cost > self.thresholds.margin
            )
            or self.is_in_set(hypothesis.transform, self.model.same_pose)
            or not is_stable_pose(self.context, hypothesis.transform)
        ):
            return
        verify_hypothesis(self.context, hypothesis, icp)
        self.hypotheses.append(hypothesis)
        self._rank_hypotheses(1)

    def _should_refine(self, transform: Transform) -> bool:
        is_new = self._is_unvisited(transform, self.model.same_pose)
        return is_new and is_near_stable_pose(self.context, transform, REFINED_STABLE_COSINE)

    def evaluate_hypothesis(self, transform: Transform, is_coarse: bool) -> None:
        if is_coarse and not (
            self._is_unvisited(transform, self.model.same_basin) and self._passes_coarse_icp(transform, *COARSE)
        ):
            return
        if (
            self._should_refine(transform)
            and self._passes_coarse_icp(transform, *MEDIUM)
            and self._should_refine(transform)
        ):
            self.add_hypothesis(transform)

    def evaluate_alternatives(self) -> None:
        best = self.hypotheses[0].transform.copy()
        exact_mask = list_pseudo_symmetries(self.context, best, is_approximate=False)
        candidate_mask = list_pseudo_symmetries(self.context, best, is_approximate=not self.can_exit_early())
        for index, motion in enumerate(self.model.pseudo_symmetries[: candidate_mask.bit_length()]):
            if self.is_full():
                return
            if not candidate_mask >> index & 1:
                continue
            transform = best.rotate(motion[:9].reshape(3, 3))
            transform.translation = transform.translation + motion[9:]
            if not exact_mask >> index & 1:
                self.evaluate_hypothesis(transform, is_coarse=False)
            elif self._should_refine(transform):
                self.visited = [*self.visited, transform.copy()][:MAX_VISITED]
                self.add_hypothesis(transform)

    def _separate_competitors(self) -> None:
        cloud = self.context.cloud
        for phase in range(1, GRID_PHASES):
            if not 1 < len(self.hypotheses) < MAX_HYPOTHESES or self._is_contradicted():
                return
            cloud.sample_cloud(phase)
            for other in self.hypotheses if len(cloud.points) else ():
                icp = run_icp_iteration(
                    self.context, other.transform.copy(), MAX_POINTS, self.model.fine_inlier_threshold
                )
                other.accumulated_cost += icp.mean_residual * len(cloud.points)
            self._rank_hypotheses(phase + 1)

    def select_hypothesis(self) -> Hypothesis | None:
        if not self.hypotheses:
            return None
        first = self.hypotheses[0].transform.copy()
        self.evaluate_alternatives()
        if not measure_pose_distance(self.model, first, self.hypotheses[0].transform) < self.model.same_pose:
            self.evaluate_alternatives()
        if not self.is_accepted():
            return None
        self._separate_competitors()
        self.hypotheses[0].reasons |= Reason.SYMMETRY.value * (len(self.hypotheses) > 1)
        return self.hypotheses[0] if self.is_accepted() else None

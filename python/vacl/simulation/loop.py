"""The observe-and-move loop, with the firmware's proposed moves or with random ones."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from vacl.simulation.camera import Camera, measure_angle_deg
from vacl_codegen.arrays import Floats
from vacl_codegen.geometry.transforms import generate_uniform_directions, sample_cone_directions

RgbImage = NDArray[np.uint8]  # (height, width, 3)
Outcome = Literal["settled", "wrong", "ambiguous", "nothing"]  # the first two are unambiguous, and end a trial

CANDIDATE_VIEW_COUNT = 64


@dataclass(frozen=True)
class Observation:
    """The firmware's result for one frame. Vectors are in that frame's camera coordinates."""

    outcome: Outcome
    description: str  # a short description
    fixation_point: Floats | None  # the point to orbit, in mm; None if nothing was detected
    view_direction: Floats | None  # the proposed view: a unit vector from that point to the next camera position
    render_image: Callable[[], RgbImage]
    confirmed: bool | None = None  # whether the events predicted before the move occurred


class World(Protocol):
    """One static scene, and the firmware that observes it."""

    @property
    def start(self) -> Camera: ...

    @property
    def allowed_views(self) -> tuple[Floats, float]:
        """The cone of allowed camera positions: its axis in world coordinates, and its half angle in degrees."""

    def observe_frame(self, camera: Camera, previous: Observation | None) -> Observation:
        """Observes a new frame. `previous` is the observation that proposed this view, if any."""


@dataclass(frozen=True)
class Step:
    camera: Camera
    observation: Observation
    travel_deg: float  # about the fixation point, from the previous step


@dataclass(frozen=True)
class Trial:
    """Two runs that share one ambiguous observation as their first step."""

    proposed: list[Step]
    random: list[Step]
    is_resolvable: bool  # from some allowed view


def is_disambiguated(steps: list[Step], max_moves: int) -> bool:
    return steps[-1].observation.outcome == "settled" and len(steps) <= max_moves + 1


def measure_travel_deg(steps: list[Step]) -> float:
    return sum(step.travel_deg for step in steps)


def _move_camera(
    world: World, step: Step, fixation_point: Floats, view_direction: Floats, previous: Observation | None
) -> Step:
    camera = step.camera.orbit_target(fixation_point, view_direction)
    return Step(camera, world.observe_frame(camera, previous), measure_angle_deg(-fixation_point, view_direction))


def _run_moves(world: World, first: Step, max_moves: int, rng: np.random.Generator | None) -> list[Step]:
    """Moves as proposed or, with `rng`, to views sampled uniformly from those allowed."""
    steps, fixation_point = [first], first.observation.fixation_point
    while len(steps) <= max_moves and (last := steps[-1]).observation.outcome in ("ambiguous", "nothing"):
        view_direction = (
            last.camera.rotation @ sample_cone_directions(*world.allowed_views, 1, rng)[0]
            if rng
            else last.observation.view_direction
        )
        fixation_point = fixation_point if last.observation.fixation_point is None else last.observation.fixation_point
        if view_direction is None or fixation_point is None:
            break
        steps.append(_move_camera(world, last, fixation_point, view_direction, None if rng else last.observation))
        fixation_point = np.array([0, 0, fixation_point[2]])
    return steps


def _can_any_view_disambiguate(world: World, first: Step) -> bool:
    """A view must succeed on two consecutive frames, to exclude a chance success."""
    (axis, half_angle_deg), fixation_point = world.allowed_views, first.observation.fixation_point
    min_cosine = np.cos(np.radians(half_angle_deg))
    view_directions = generate_uniform_directions(round(CANDIDATE_VIEW_COUNT * 2 / (1 - min_cosine)))
    return fixation_point is not None and any(
        all(
            _move_camera(world, first, fixation_point, view_direction, None).observation.outcome == "settled"
            for _ in range(2)
        )
        for view_direction in view_directions[view_directions @ axis >= min_cosine] @ first.camera.rotation.T
    )


def run_trial(world: World, max_moves: int, rng: np.random.Generator) -> Trial | None:
    """Returns None unless the first observation is ambiguous."""
    first = Step(world.start, world.observe_frame(world.start, None), 0.0)
    if first.observation.outcome != "ambiguous":
        return None
    proposed = _run_moves(world, first, max_moves, None)
    is_resolvable = is_disambiguated(proposed, max_moves) or _can_any_view_disambiguate(world, first)
    return Trial(proposed, _run_moves(world, first, max_moves, rng), is_resolvable)

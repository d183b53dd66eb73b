"""Summarizes trials as metrics and as text."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from msgspec import Struct, field

from vacl.simulation.loop import Outcome, Step, Trial, World, is_disambiguated, measure_travel_deg, run_trial

SUCCESS_MOVE_LIMIT = 2
MAX_MOVES = 8
# The search for ambiguous views ends after this many scenes per requested trial, plus a margin.
SCENES_PER_TRIAL, SCENE_MARGIN = 50, 1000


class StepRecord(Struct, frozen=True):
    travel_deg: float
    outcome: Outcome = field(name="verdict")
    description: str = field(name="seen")
    view_direction: list[float] | None = field(name="toward")
    confirmed: bool | None


class Moves(Struct, frozen=True):
    """Means over the trials that some view can disambiguate."""

    success_rate: float = field(name="settled")  # unambiguous and correct within SUCCESS_MOVE_LIMIT
    error_rate: float = field(name="wrong")  # ended unambiguous and incorrect
    moves: float
    travel_deg: float


class Report(Struct, frozen=True):
    scenes: int  # the number observed to find the ambiguous ones
    ambiguous: int
    resolvable: int = field(name="can_settle")
    proposed: Moves | None
    random: Moves | None
    confirmed: float | None  # of the moves that came with a prediction
    trials: list[list[StepRecord]]  # with the proposed moves


@dataclass(frozen=True)
class Simulation:
    scenes: int
    trials: list[Trial]

    def build_report(self) -> Report:
        resolvable_trials = [trial for trial in self.trials if trial.is_resolvable]
        observations = [step.observation for trial in self.trials for step in trial.proposed]
        outcomes = [observation.confirmed for observation in observations if observation.confirmed is not None]
        return Report(
            self.scenes,
            len(self.trials),
            len(resolvable_trials),
            _summarize_moves([trial.proposed for trial in resolvable_trials]),
            _summarize_moves([trial.random for trial in resolvable_trials]),
            _compute_mean(outcomes) if outcomes else None,
            [list(map(_build_step_record, trial.proposed)) for trial in self.trials],
        )


def run_simulation(worlds: Iterable[World], trial_count: int, seed: int, max_moves: int = MAX_MOVES) -> Simulation:
    """Runs the first `trial_count` of `worlds` that start ambiguous."""
    rng, scene_count, completed = np.random.default_rng(seed), 0, list[Trial]()
    for world in islice(worlds, SCENES_PER_TRIAL * trial_count + SCENE_MARGIN):
        scene_count += 1
        completed += filter(None, [run_trial(world, max_moves, rng)])
        if len(completed) == trial_count:
            break
    return Simulation(scene_count, completed)


def _compute_mean(values: Iterable[float]) -> float:
    return round(float(np.mean(list(values))), 4)


def _summarize_moves(runs: list[list[Step]]) -> Moves | None:
    if not runs:
        return None
    return Moves(
        _compute_mean(is_disambiguated(steps, SUCCESS_MOVE_LIMIT) for steps in runs),
        _compute_mean(steps[-1].observation.outcome == "wrong" for steps in runs),
        _compute_mean(len(steps) - 1 for steps in runs),
        _compute_mean(map(measure_travel_deg, runs)),
    )


def _build_step_record(step: Step) -> StepRecord:
    observation = step.observation
    view_direction = None if observation.view_direction is None else np.round(observation.view_direction, 4).tolist()
    return StepRecord(
        round(step.travel_deg, 1), observation.outcome, observation.description, view_direction, observation.confirmed
    )


def _format_step(index: int, step: StepRecord) -> str:
    line = f"  {f'moved {step.travel_deg:.0f} degrees' if index else 'start'}: {step.outcome}; {step.description}"
    if step.confirmed is not None:
        line += "; as predicted" if step.confirmed else "; not as predicted"
    if step.outcome != "ambiguous":
        return line
    return line + (
        "; go to ({:.2f}, {:.2f}, {:.2f})".format(*step.view_direction) if step.view_direction else "; no view can help"
    )


def format_report_lines(report: Report) -> Iterator[str]:
    for trial_number, steps in enumerate(report.trials, 1):
        yield f"Trial {trial_number}"
        yield from (_format_step(index, step) for index, step in enumerate(steps))
    yield f"{report.ambiguous:,} of {report.scenes:,} views were ambiguous; some view settles {report.resolvable:,}"
    for name, moves in (("Proposed", report.proposed), ("Random", report.random)):
        if moves:
            yield (
                f"{name} moves: {moves.success_rate:.1%} settled within {SUCCESS_MOVE_LIMIT}, "
                f"{moves.error_rate:.1%} wrong; "
                f"{moves.moves:.2f} moves and {moves.travel_deg:.0f} degrees of travel on average"
            )
    if report.confirmed is not None:
        yield f"Predicted events occurred in {report.confirmed:.1%} of moves"

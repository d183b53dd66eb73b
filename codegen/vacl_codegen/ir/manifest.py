"""The record that vacl.json holds. docs/output-directory.md describes it for users."""

from msgspec import Struct, field
from msgspec.structs import replace

from vacl_codegen.config.scene import Scene, StablePose
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.config.targets import TARGETS
from vacl_codegen.ir.aspect_map import Aspect
from vacl_codegen.ir.cost_model import CostModel
from vacl_codegen.ir.kernels.constants import Constants

FORMAT, OLDEST_FORMAT = 3, 2


class ModelRecord(Struct, frozen=True):
    """One of a compile's models."""

    name: str
    model: str  # the built-in's or the file's name
    size_mm: tuple[float, float, float]
    diameter_mm: float
    notes: tuple[str, ...]  # on how the model was loaded
    symmetry: str
    rests: tuple[StablePose, ...]
    pose_symmetry: str = ""  # under which poses are treated as equivalent; empty before format 3
    has_small_details: bool = False  # that break a symmetry, and that poses must resolve


class CompileContext(Struct, frozen=True):
    """The inputs that are fixed before the search."""

    name: str
    models: tuple[ModelRecord, ...] = field(name="members")
    diameter_mm: float  # the maximum over the models
    sensor: Sensor
    scene: Scene  # with the first model's stable poses
    target: str
    compiler: str
    method: str
    seed: int
    aspects: tuple[Aspect, ...]  # concatenated in model order
    constants: Constants
    stream: bool = False  # the option; a target may imply it

    @property
    def streams(self) -> bool:
        """Whether rows are processed as they arrive, with no frame buffer."""
        return self.stream or TARGETS[self.target].streams


class Provenance(Struct, frozen=True):
    """What a compile was made from."""

    version: str  # of vacl
    options: tuple[str, ...]  # those that differ from their defaults, each as on the command line
    meshes: dict[str, str]  # the SHA-256 of each model, by the name of its file or built-in


class SearchStatistics(Struct, frozen=True):
    """Search results. Objectives are instructions per frame, plus the penalties for errors and flash.

    With the paper's method they are Table 1's cost per frame, and `penalties` holds its unit costs. For a stream they
    are pass counts.
    """

    views: int
    expansions: int
    proven: bool
    objective: float
    lower_bound: float
    greedy_objective: float
    greedy_instructions: float | None
    instructions: float  # as estimated by the search
    penalties: dict[str, float] = field(name="prices")


class Confusion(Struct, frozen=True):
    aspect: int
    predicted_aspect: int | None = field(name="taken_for")  # None for no prediction
    fraction: float = field(name="share")  # of all frames
    cause: str

    def describe(self, context: CompileContext) -> str:
        labels = [
            f"{index} ({context.aspects[index].name})"
            for index in (self.aspect, self.predicted_aspect)
            if index is not None
        ]
        return f"{' taken for '.join(labels)} in {self.fraction:.2%} of frames: {self.cause}"


class StreamMetrics(Struct, frozen=True):
    passes: float
    most_passes: int
    most_row_instructions: int  # in one call of push_row
    most_end_instructions: int


class ClassifierMetrics(Struct, frozen=True, omit_defaults=True):
    """Measured on frames that the tree was not trained on."""

    frames: int
    accuracy: float
    among_candidates: float  # how often the true aspect is one of the candidates
    mean_candidates: float
    instructions: float
    most_instructions: int
    flash_bytes: int
    ram_bytes: int
    stack_bytes: int
    stream: StreamMetrics | None = None


class PoseMetrics(Struct, frozen=True):
    """Rates are fractions of the part instances in the frames."""

    frames: int
    recall: float
    sure_recall: float
    wrong_sure: float  # poses that are incorrect and not flagged
    refused: float
    median_mm: float | None  # of the correct poses, at the part's center
    median_degrees: float | None
    instructions: float
    most_instructions: int
    flash_bytes: int
    ram_bytes: int
    stack_bytes: int


DISTRACTOR_LABELS = {
    "mirror": "its mirror image",
    "missing_feature": "the part less one feature",
    "longer": "the part 15% longer",
    "larger": "the part 8% larger",
    "unrelated": "unrelated shapes",
}


class FalseAccepts(Struct, frozen=True):
    """Fractions of the frames of one kind of distractor."""

    unflagged: float  # that give an unflagged pose, though the distractor may be indistinguishable from that view
    contradicted: float  # that give one which the frame visibly contradicts


class SafetyMetrics(Struct, frozen=True):
    frames: int  # the sample size of each metric
    track_wrong_unflagged: dict[str, float]  # by the degrees that the part rotates between frames
    false_accepts: dict[str, FalseAccepts]  # by kind
    flagged: dict[str, float]  # the fraction of the part's frames that are flagged for each reason


class ModelPoseRecord(Struct, frozen=True):
    symmetries: str = field(name="twins")  # the symmetry under which poses are equivalent
    hypotheses: int
    metrics: PoseMetrics = field(name="figures")
    stable_pose_recalls: tuple[float | None, ...] = field(
        name="rest_recalls"
    )  # for each stable pose; None if no frame showed it
    distractor_accept_rate: float = field(
        name="strangers_accepted"
    )  # the fraction of gross distractors' frames that give any pose, flagged or not
    track_instructions: float
    safety: SafetyMetrics | None = None  # None before format 3


class Locator(Struct, frozen=True):
    kernels: tuple[str, ...]
    workspace_bytes: int
    search: SearchStatistics
    models: tuple[ModelPoseRecord, ...] = field(name="members")

    @property
    def worst(self) -> PoseMetrics:
        """The lowest recalls and the highest costs among the models."""
        model_metrics = [model.metrics for model in self.models]
        min_recalls = {
            name: min(getattr(metrics, name) for metrics in model_metrics) for name in ("recall", "sure_recall")
        }
        costs = "instructions", "most_instructions", "ram_bytes", "stack_bytes"
        return replace(
            model_metrics[0],
            **min_recalls,
            **{name: max(getattr(metrics, name) for metrics in model_metrics) for name in costs},
        )


class Manifest(Struct, frozen=True):
    format: int
    context: CompileContext = field(name="design")
    kernels: tuple[str, ...]  # in the order of the workspace
    workspace_bytes: int
    costs: CostModel
    search: SearchStatistics
    metrics: ClassifierMetrics = field(name="figures")
    confusions: tuple[Confusion, ...]
    failure_counts: dict[str, int] = field(
        default={}, name="unanswered"
    )  # the frame count for each status other than OK
    locate: Locator | None = None
    classify_accepts: dict[str, float] = {}  # the fraction of frames of noise, and of unrelated shapes, that get OK
    files: dict[str, str] = {}  # the SHA-256 of every other file that the compile wrote

"""Configurations of the runtime that together activate every line of it. None needs a compile."""

import tarfile
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
from msgspec.structs import replace

import vacl_runtime
from vacl_codegen.backend.amalgamation import TranslationUnit, list_included_files, resolve_conditionals
from vacl_codegen.backend.c_source import build_classifier_unit, build_kernel_chain, emit_classifier_files
from vacl_codegen.backend.geon_source import GeonContext
from vacl_codegen.backend.header_source import emit_header
from vacl_codegen.backend.locate_source import build_locate_unit, emit_locate_files
from vacl_codegen.config.scene import Scene, StablePose
from vacl_codegen.config.sensor import PRESETS, Sensor
from vacl_codegen.ir.aspect_map import Aspect
from vacl_codegen.ir.decision_tree import Leaf, NextStage, Split, Stage, Tree
from vacl_codegen.ir.geons.artifact import GeonArtifact
from vacl_codegen.ir.geons.grid import Grid
from vacl_codegen.ir.geons.hierarchy_tables import HierarchyTables
from vacl_codegen.ir.kernels.constants import derive_kernel_constants
from vacl_codegen.ir.kernels.registry import KERNEL_REGISTRY
from vacl_codegen.ir.kernels.streaming import convert_constants_for_stream
from vacl_codegen.ir.loading import load_artifact
from vacl_codegen.ir.manifest import CompileContext, ModelRecord
from vacl_codegen.ir.pose.model_fields import MODEL_FIELDS, ModelParameters
from vacl_codegen.ir.pose.thresholds import Thresholds
from vacl_codegen.ir.rejector import BoostedTree, Rejector, RejectorStage

RUNTIME_DIRECTORY = Path(vacl_runtime.__file__).parent
NAME, DIAMETER_MM = "widget", 100.0
PINHOLE = PRESETS["default"]
LENS = replace(PINHOLE, distortion=(-0.1, 0.02, 0.001, 0.002, 0.0))
FIXED_PLANE = replace(PINHOLE, plane=(0.0, 0.0, -1.0, 500.0))
STABLE_POSES = (StablePose((0, 0, -1), 20, 0.75), StablePose((0.6, 0.8, 0), 30, 0.25))

FIRST_STAGE = Split("moments_64.length", 2500, Leaf((0,)), Split("moments_64.slant", 1200, NextStage(1), Leaf((1,))))
SECOND_STAGE = Split("probes_64.height[24]", -8, Leaf((2, 0)), Leaf((1,)))
STAGES = (Stage(("part", "moments_64"), FIRST_STAGE, 1.0), Stage(("probes_64",), SECOND_STAGE, 0.25))
BOOSTED_TREE = BoostedTree((0, 1) * 7 + (0,), tuple(range(100, 1600, 100)), tuple(range(-8, 8)), 3)
REJECTOR = Rejector((RejectorStage((), ("moments_64.area", "moments_64.fill"), (BOOSTED_TREE,), 1.0),), 60.0)
TREE = Tree(STAGES, REJECTOR)


@dataclass(frozen=True)
class Configuration:
    unit: TranslationUnit
    files: Mapping[str, str]  # by path in an output directory

    @property
    def public_headers(self) -> dict[str, str]:
        return {Path(path).name: text for path, text in self.files.items() if path.endswith(".h")}


def build_context(sensor: Sensor, has_table: bool = False, is_stream: bool = False) -> CompileContext:
    scene = Scene(400, 500, stable_poses=STABLE_POSES if has_table else ())
    constants = derive_kernel_constants(DIAMETER_MM, DIAMETER_MM / 2, sensor, scene, np.array([800, 1000]))
    return CompileContext(
        name=NAME,
        models=(ModelRecord(NAME, f"{NAME}.stl", (80, 50, 33), DIAMETER_MM, (), "none", scene.stable_poses, "none"),),
        diameter_mm=DIAMETER_MM,
        sensor=sensor,
        scene=scene,
        target="datacube" if is_stream else "cortex-m4",
        compiler="cc",
        method="measured",
        seed=0,
        aspects=tuple(
            Aspect(name, fraction, direction, ())
            for name, fraction, direction in (
                ("top", 0.5, (0, 0, 1)),
                ("side", 0.3, (0, 1, 0)),
                ("end", 0.2, (1, 0, 0)),
            )
        ),
        constants=convert_constants_for_stream(constants) if is_stream else constants,
    )


def build_placeholder_model() -> ModelParameters:
    """Every field of vacl_model with its type. The values describe no part."""
    fields = {name: np.full((16,) * field.is_array, 4, field.dtype) for name, field in MODEL_FIELDS.items()}
    return fields | {"thresholds": np.array(Thresholds(), np.float32)}


def configure_classifier(context: CompileContext, tree: Tree) -> Configuration:
    return Configuration(build_classifier_unit(context, tree), emit_classifier_files(context, tree, None))


def configure_locator(context: CompileContext, model: ModelParameters) -> Configuration:
    tree = Tree(STAGES)
    files = emit_classifier_files(context, tree, None) | emit_locate_files(context, tree, None, [model])
    files[f"src/{NAME}.h"] = emit_header(context, tree, None, tree)
    return Configuration(build_locate_unit(context, tree, [model]), files)


@cache
def _load_released_geons() -> GeonArtifact:
    """For its hierarchy and its trained networks."""
    archive_path = Path(__file__).parents[1] / "released/format_2_geons.tar.xz"
    with tempfile.TemporaryDirectory() as directory, tarfile.open(archive_path) as archive:
        archive.extractall(directory)
        return load_artifact(Path(directory))


def configure_finder(sensor: Sensor, is_grey: bool) -> Configuration:
    artifact, grid = _load_released_geons(), Grid(sensor, is_grey)
    hierarchy_tables = HierarchyTables(artifact.manifest.hierarchy, artifact.manifest.targets)
    trained = {key: table for key, table in artifact.tables.items() if key not in artifact.grid.build_tables()}
    context, tables = GeonContext(NAME, "cortex-m4", grid, hierarchy_tables), trained | grid.build_tables()
    return Configuration(context.build_unit(tables), context.emit_files(tables))


def _configure_placeholder_locator(sensor: Sensor, has_table: bool) -> Configuration:
    return configure_locator(build_context(sensor, has_table), build_placeholder_model())


LARGE_SENSOR = Sensor(640, 480, 600.0, 600.0, 320.0, 240.0)  # its cells are several pixels wide
CONFIGURATIONS: dict[str, Callable[[], Configuration]] = {
    "free": partial(_configure_placeholder_locator, PINHOLE, has_table=False),
    "table_lens": partial(_configure_placeholder_locator, LENS, has_table=True),
    "table": partial(_configure_placeholder_locator, PINHOLE, has_table=True),
    "fixed_plane": lambda: configure_classifier(build_context(FIXED_PLANE, has_table=True), TREE),
    "all_kernels": lambda: configure_classifier(build_context(PINHOLE), build_kernel_chain(KERNEL_REGISTRY.values())),
    "stream": lambda: configure_classifier(build_context(FIXED_PLANE, has_table=True, is_stream=True), TREE),
    "geons_depth": partial(configure_finder, LARGE_SENSOR, is_grey=False),
    "geons_grey": partial(configure_finder, LARGE_SENSOR, is_grey=True),
    "geons_small": partial(configure_finder, PINHOLE, is_grey=False),
}


@cache
def get_configuration(name: str) -> Configuration:
    return CONFIGURATIONS[name]()


BOARD_FLAGS = {
    "board/cortex_m.c": ["--target=thumbv7em-none-eabihf", "-mfpu=fpv4-sp-d16"],
    "board/riscv.c": ["--target=riscv32-none-elf"],
    "board/semihosting.h": ["--target=thumbv7em-none-eabi"],
}


def list_runtime_files() -> list[str]:
    return sorted(path.relative_to(RUNTIME_DIRECTORY).as_posix() for path in RUNTIME_DIRECTORY.glob("*/*.[ch]"))


def list_standalone_builds(directory: Path) -> Iterator[tuple[str, list[str]]]:
    """Each file outside board/ with its include flags, once for each form that the configurations give it.

    The generated headers are written to `directory`.
    """
    variants = set[tuple[str, ...]]()
    for name in CONFIGURATIONS:
        configuration = get_configuration(name)
        (directory / name / "generated").mkdir(parents=True)
        for path, text in (configuration.public_headers | dict(configuration.unit.headers)).items():
            (directory / name / path).write_text(text)
        for path in list_included_files(configuration.unit):
            if path not in configuration.unit.headers:
                variant = path, *resolve_conditionals(vacl_runtime.read_runtime_file(path), configuration.unit.config)
                if variant not in variants:
                    variants.add(variant)
                    yield path, [f"-I{RUNTIME_DIRECTORY}", f"-I{directory / name}"]
    yield "pose/vacl_workspace.h", []

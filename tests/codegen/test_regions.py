"""The needle map, the label map and F1-F14, against closed forms and against the reference."""

import shutil
import subprocess

import numpy as np
import pytest
from msgspec.structs import replace
from scipy.spatial.transform import Rotation

from runtime.configurations import build_context
from vacl import reference
from vacl.reference.part_mask import FrameRejectedError
from vacl.reference.pattern import CONCAVE, CONVEX, CYLINDRICAL, HYPERBOLIC, PLANAR
from vacl_codegen.backend.c_source import emit_classifier_files
from vacl_codegen.config.scene import Scene
from vacl_codegen.config.sensor import Sensor
from vacl_codegen.execution.linking import flatten_files
from vacl_codegen.execution.toolchain import Toolchain
from vacl_codegen.ir.decision_tree import Leaf, Stage, Tree
from vacl_codegen.ir.kernels.constants import derive_kernel_constants, list_feature_units
from vacl_codegen.ir.kernels.regions import MAX_REGIONS, REGION_KERNELS
from vacl_codegen.ir.kernels.registry import KERNEL_REGISTRY, read_output, resolve_prerequisites
from vacl_codegen.passes.kernel_code import build_host_runner

DIAMETER = 110.0
FINE = Sensor(128, 128, 160.0, 160.0, 63.5, 63.5, depth_unit_mm=0.1, noise_mm=0.1)
SENSORS = {
    "fine": FINE,
    "coarse": replace(FINE, depth_unit_mm=8.0, noise_mm=2.0),
    "wide": Sensor(200, 90, 70.0, 130.0, 130.0, 30.0, depth_unit_mm=0.01, noise_mm=0.0, max_slope_deg=90.0),
}
# Slant and roll in degrees, and the position of the surface's center.
POSES = [(0, 0, (0, 0, 230)), (20, 70, (30, -25, 300)), (35, 200, (-20, 10, 260)), (45, 310, (0, 0, 340))]


class KernelFixture:
    def __init__(self, sensor, near_mm=220):
        constants = derive_kernel_constants(DIAMETER, DIAMETER / 2, sensor, Scene(near_mm, 350), np.array([600]))
        self.context = replace(build_context(sensor), constants=constants, diameter_mm=DIAMETER)

    def build(self, **tables):
        self.context = replace(self.context, constants=replace(self.context.constants, tables=tables))
        self.runner = build_host_runner(self.context, REGION_KERNELS)
        return self

    def measure_frame(self, frame):
        """A function from an output's name to its items, in mm and degrees."""
        (status,), (work,) = self.runner.measure_features(frame[None], self.runner.kernels)
        assert status == 0
        units = list_feature_units(DIAMETER, self.context.sensor)

        def read_output_value(name):
            kernel, field = name.split(".")
            (output,) = (
                candidate for candidate in KERNEL_REGISTRY[kernel].implementation.outputs if candidate.name == field
            )
            return read_output(self.runner.kernels, work, kernel, field).squeeze() * units.get(output.quantity, (1,))[0]

        return read_output_value


@pytest.fixture(scope="module")
def kernel_fixture():
    return KernelFixture(FINE).build()


def render_surface(height, inside, pose, sensor=FINE):
    """A noisy frame of the surface that stands `height(x, y)` toward the camera, where `inside(x, y)`."""
    slant, roll, center = pose
    rotation = Rotation.from_euler("zyz", [15, slant, roll], degrees=True).as_matrix()
    v, u = np.indices(sensor.shape)
    rays = np.dstack([(u - sensor.cx) / sensor.fx, (v - sensor.cy) / sensor.fy, np.ones(sensor.shape)])
    near, far = np.full(sensor.shape, center[2] - 60.0), np.full(sensor.shape, center[2] + 60.0)
    for _ in range(20):
        depth = (near + far) / 2
        x, y, z = np.moveaxis((rays * depth[..., None] - center) @ rotation, 2, 0)
        residual = z + height(np.clip(x, -42, 42), np.clip(y, -32, 32))
        near, far = np.where(residual < 0, depth, near), np.where(residual < 0, far, depth)
    depth += np.random.default_rng(roll).normal(0, sensor.noise_mm, sensor.shape)
    return np.where(inside(x, y) & (np.abs(residual) < 0.1), depth / sensor.depth_unit_mm + 0.5, 0).astype(np.uint16)


def is_in_rectangle(x, y):
    return (np.abs(x) < 40) & (np.abs(y) < 25)


def is_in_disc(x, y):
    return np.hypot(x, y) < 30


def compute_plane_height(x, y):
    return 0 * x


def compute_dome_height(x, y):
    return np.sqrt(80**2 - x**2 - y**2) - 80


def compute_roof_height(x, y):
    """Flat for y under 5; beyond that it slopes away at 40 degrees."""
    return -np.maximum(y - 5, 0) * np.tan(np.radians(40))


def compute_saddle_curvatures():
    x, y = np.mgrid[-30:30:0.25, -30:30:0.25]
    p, q, weights = -x / 80, y / 80, is_in_disc(x, y) * np.sqrt(1 + (x**2 + y**2) / 80**2)
    secant = np.sqrt(1 + p**2 + q**2)
    return 0, np.average(-1 / 80**2 / secant**4, weights=weights)


SURFACES = {
    "plane": (compute_plane_height, (0, 0), PLANAR),
    "sphere": (compute_dome_height, (1 / 80, 1 / 80**2), CONVEX),
    "bowl": (lambda x, y: -compute_dome_height(x, y), (-1 / 80, 1 / 80**2), CONCAVE),
    "cylinder": (lambda x, y: compute_dome_height(0 * x, y), (1 / 160, 0), CYLINDRICAL),
    "saddle": (lambda x, y: (y**2 - x**2) / 160, compute_saddle_curvatures(), HYPERBOLIC),
}


@pytest.mark.parametrize("pose", POSES)
def test_a_rectangle_measures_the_same_at_any_slant_and_distance(kernel_fixture, pose):
    read_output_value = kernel_fixture.measure_frame(render_surface(compute_plane_height, is_in_rectangle, pose))
    assert read_output_value("labels.regions") == 1
    assert read_output_value("target_face.area") == pytest.approx(80 * 50, rel=0.03)
    assert read_output_value("target_face.inertia") == pytest.approx(80**2 / 12, rel=0.04)
    assert read_output_value("target_face.inertia_ratio") == pytest.approx((50 / 80) ** 2, rel=0.05)
    brother_kernels = [name for name in KERNEL_REGISTRY if name.startswith(("brother", "relation"))]
    features = {feature.partition("[")[0] for name in brother_kernels for feature in KERNEL_REGISTRY[name].features}
    assert len(features) == 10 and not any(read_output_value(feature).any() for feature in features)


@pytest.mark.parametrize("pose", POSES[:3])
@pytest.mark.parametrize("surface", SURFACES)
def test_curvatures_and_surface_types_match_closed_forms(kernel_fixture, surface, pose):
    height, (mean, gaussian), surface_type = SURFACES[surface]
    read_output_value = kernel_fixture.measure_frame(render_surface(height, is_in_disc, pose))
    assert read_output_value("labels.regions") == 1
    assert read_output_value("target_curvature.mean") == pytest.approx(mean, abs=0.06 / 80)
    assert read_output_value("target_curvature.gaussian") == pytest.approx(gaussian, abs=0.12 / 80**2)
    types = read_output_value("target_pattern.types")
    assert np.mean(types[types > 0] == surface_type) > 0.85
    assert np.count_nonzero(types) == pytest.approx(
        np.pi * 8**2, rel=0.08
    )  # a disc's radius is two standard deviations
    if surface == "sphere":
        assert read_output_value("target_face.area") == pytest.approx(
            2 * np.pi * 80 * -compute_dome_height(30, 0), rel=0.03
        )


@pytest.mark.parametrize("pose", POSES[:3])
def test_a_crease_separates_the_target_from_its_brother(kernel_fixture, pose):
    read_output_value = kernel_fixture.measure_frame(
        render_surface(compute_roof_height, lambda x, y: is_in_rectangle(x, y) & ((y < 5) | (np.abs(x) < 8)), pose)
    )
    height_drop = 20 * np.tan(np.radians(40))
    length = np.hypot(20, height_drop)
    assert (read_output_value("labels.regions"), read_output_value("relation.brothers")) == (2, 1)
    assert read_output_value("target_face.area") == pytest.approx(80 * 30, rel=0.04)
    assert read_output_value("brother_face.area") == pytest.approx(16 * length, rel=0.12)
    assert read_output_value("brother_face.inertia") == pytest.approx(length**2 / 12, rel=0.2)
    assert read_output_value("brother_face.inertia_ratio") == pytest.approx((16 / length) ** 2, rel=0.25)
    assert read_output_value("relation.distance") == pytest.approx(np.hypot(25, height_drop / 2), abs=1.5)
    assert read_output_value("relation.axis_angle") == pytest.approx(90, abs=5)
    assert read_output_value("relation.normal_angle") == pytest.approx(40, abs=2.5)


def test_a_brother_has_its_own_curvature(kernel_fixture):
    def compute_step_height(x, y):
        return np.where(y > 5, compute_dome_height(x, y - 15) - 20, 0)

    read_output_value = kernel_fixture.measure_frame(render_surface(compute_step_height, is_in_rectangle, POSES[0]))
    types = read_output_value("brother_pattern.types")
    assert read_output_value("target_curvature.mean") == pytest.approx(0, abs=0.06 / 80)
    assert read_output_value("brother_curvature.mean") == pytest.approx(1 / 80, rel=0.15)
    assert np.mean(types[types > 0] == CONVEX) > 0.8


def test_a_pattern_matches_its_own_prototype_at_any_rotation(kernel_fixture):
    def is_in_wedge(x, y):
        return is_in_rectangle(x, y) & (y < x / 2)

    faces = [
        (compute_plane_height, is_in_wedge),
        (compute_plane_height, is_in_rectangle),
        (compute_dome_height, is_in_wedge),
        (compute_plane_height, lambda x, y: is_in_wedge(x, -y)),
    ]
    prototypes = [
        "".join(map(str, kernel_fixture.measure_frame(render_surface(*face, POSES[0]))("target_pattern.types")))
        for face in faces
    ]
    with_prototypes = KernelFixture(FINE).build(target_prototypes=tuple(prototypes))
    for index, face in enumerate(faces):
        for pose in POSES[1:3]:
            matches = with_prototypes.measure_frame(render_surface(*face, pose))("target_pattern.match")
            assert matches.argmax() == index and matches[index] > 0.7
            assert not matches[len(faces) :].any()


def make_tiled_frame():
    v, u = np.indices(FINE.shape)
    return (2600 * (u % 9 < 6) * (v % 9 < 6) * (abs(u - 63.5) < 36) * (abs(v - 63.5) < 36)).astype(np.uint16)


def test_the_largest_regions_are_kept_on_overflow(kernel_fixture):
    frame = make_tiled_frame()
    frame[42:63, 42:63] = 0
    frame[45:60, 45:60] = 2300
    read_output_value = kernel_fixture.measure_frame(frame)
    assert read_output_value("labels.crowded") == 1 and 1 <= read_output_value("labels.regions") <= MAX_REGIONS
    assert read_output_value("target_face.area") == pytest.approx((15 * 230 / 160) ** 2, rel=0.15)


def generate_noisy_frames(context):
    """Surfaces, then patches of noise, stripes and steps at every depth in range and at every edge of the frame."""
    sensor, k, rng = context.sensor, context.constants, np.random.default_rng(0)
    frames = [
        render_surface(height, is_in_rectangle, POSES[2], sensor)
        for height in (compute_plane_height, compute_dome_height, compute_roof_height)
    ]
    v, u = np.indices(sensor.shape)
    for _ in range(150):
        depth = int(rng.choice([k.min_depth, k.max_depth, rng.integers(k.min_depth, k.max_depth)]))
        side, size = rng.integers(4, min(k.max_extent_times_depth // depth, 200) + 5), rng.integers(1, 12)
        left, top = rng.integers(0, sensor.width - 4), rng.integers(0, sensor.height - 4)
        levels = rng.uniform(-1, 1, sensor.shape)[v // size, u // size] + rng.normal(0, 0.02) * (u - left)
        frame = np.clip(depth + k.max_depth_extent * levels * rng.choice([0, 0.02, 0.2, 1]), 0, 65535)
        is_inside = (
            (abs(u - left) < side / 2) & (abs(v - top) < side / 2) & (rng.random(sensor.shape) < rng.uniform(0, 3))
        )
        frames.append((frame * is_inside).astype(np.uint16))
    return np.array(frames)


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
@pytest.mark.parametrize("sensor", SENSORS)
def test_any_frame_gives_the_reference_results_without_undefined_behavior(sensor, tmp_path):
    context = KernelFixture(SENSORS[sensor], near_mm=60 if sensor == "coarse" else 220).context
    tables = dict.fromkeys(("target_prototypes", "brother_prototypes"), ("0123" * 64, "1" * 256))
    context = replace(context, constants=replace(context.constants, tables=tables))
    kernels = [kernel.name for kernel in resolve_prerequisites(REGION_KERNELS)]
    sources = emit_sources(context, kernels, "check/harness.c")
    sources["main.c"] = """
        #include <stdio.h>
        #include <string.h>
        #include "harness.c"
        int main(void) {
            static uint16_t frame[VACL_WIDTH * VACL_HEIGHT];
            static workspace work;
            uint8_t is_selected[32];
            int32_t status, poison_byte = 0;
            memset(is_selected, 1, sizeof is_selected);
            while (fread(frame, sizeof frame, 1, stdin)) {
                memset(&work, poison_byte += 37, sizeof work);
                harness_measure(frame, 1, is_selected, &work, &status);
                fwrite(&status, sizeof status, 1, stdout);
                fwrite(&work, sizeof work, 1, stdout);
            }
        }"""
    for name, text in sources.items():
        (tmp_path / name).write_text(text)
    checks = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    subprocess.run(["gcc", *checks, "main.c", "-o", "run"], cwd=tmp_path, check=True)
    frames = generate_noisy_frames(context)
    process = subprocess.run([tmp_path / "run"], input=frames.tobytes(), capture_output=True)
    assert (process.returncode, process.stderr.decode()) == (0, "")
    frames_with_regions = 0
    for frame, row in zip(frames, np.frombuffer(process.stdout, np.int32).reshape(len(frames), -1), strict=True):
        expected_work = reference.Workspace(frame, context.constants)
        try:
            for name in kernels:
                expected_work.run_kernel(name)
        except FrameRejectedError as rejection:
            assert row[0] == rejection.status
            continue
        frames_with_regions += expected_work.values["labels.regions"] > 0
        for name in kernels:
            for output in KERNEL_REGISTRY[name].implementation.outputs:
                expected = np.ravel(expected_work.results[name][output.name])
                actual = read_output(kernels, row[1:], name, output.name)[: len(expected)]
                assert actual.tolist() == expected.tolist(), f"{name}.{output.name}"
    assert frames_with_regions > 15


def emit_sources(context, kernels, *others):
    return flatten_files(
        emit_classifier_files(context, Tree((Stage(tuple(kernels), Leaf((0,)), 1.0),)), None), "src/widget.c", *others
    )


@pytest.mark.parametrize("compiler", [None, "arm-none-eabi-gcc", "gcc"])
def test_each_kernel_function_builds_alone_without_warnings_or_a_library(kernel_fixture, compiler):
    if compiler and not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    toolchain = Toolchain.from_options("host" if compiler == "gcc" else "cortex-m4", compiler)
    strict = ("-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror", "-nostdlib", "-fbuiltin")
    toolchain = Toolchain(toolchain.target, (*toolchain.command, *strict), ())
    for name in {kernel.implementation: name for name, kernel in REGION_KERNELS.items()}.values():
        sources = emit_sources(kernel_fixture.context, [kernel.name for kernel in resolve_prerequisites([name])])
        assert toolchain.link_elf(sources, "widget_classify").startswith(b"\x7fELF")

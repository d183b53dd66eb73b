"""Measures how often `locate` and `track` give an incorrect or contradicted pose without flagging it.

SAFETY selects among the keys of SUBSECTIONS, and PARTS among the part names; both are comma-separated. FRAMES is the
number of frames per measurement, and SAMPLES sets --samples. With REUSE=1, existing directories are reused.
"""

import json
import os
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import trimesh
from manifold3d import Manifold

import vacl
from bench import safety_frames, safety_parts
from bench.common import (
    DATA_DIRECTORY,
    OUTPUT_DIRECTORY,
    TLESS_MODELS_INFO,
    compile_firmware,
    format_held_out,
    get_dataset_model,
    get_tless_path,
    require_compiler,
    require_compiler_and_data,
)
from bench.markdown_tables import print_table, print_table_with_means
from bench.safety_metrics import (
    NO_SYMMETRY,
    locate_frames,
    measure_contradicted,
    measure_unflagged,
    score_estimates,
    track_sequences,
)
from shapes import convert_to_mesh, sample_held_out_views
from vacl.io.bop import read_labeled_frames, read_symmetries
from vacl_codegen.evaluation.pose_error import list_symmetry_transforms
from vacl_codegen.geometry.part import Surface
from vacl_codegen.geometry.transforms import Poses
from vacl_codegen.render.noise import make_zero_noise
from vacl_codegen.render.sampling import RandomStream, sample_views
from vacl_codegen.render.views import Views

DISTANCE = "260:360"
FRAME_COUNT = int(os.environ.get("FRAMES") or "600")
STEPS_DEG, SEQUENCE_LENGTH = (3, 10, 180), 11
NEAR_VARIANTS = DATA_DIRECTORY / "near-variants"
# The length of each sequence, for the directories that hold sequences.
NEAR_VARIANT_SEQUENCES = {"keyed_block-flips": 4, "tless18-spin": 20}
VARIANT_COLUMNS = {
    "Part": "",
    "Held out": "",
    "Contradicted: mirror image": ".1%",
    "Missing feature, worst": ".1%",
    "15% longer": ".1%",
    "Unflagged: 8% larger": ".1%",
    "Incorrect, unflagged: depth 5% long": ".1%",
    "fx 5% short": ".1%",
}
POSE_COLUMNS = {
    "Part": "",
    "Held out": "",
    "Recall": ".1%",
    "Unflagged recall": ".1%",
    "Incorrect, unflagged: locate": ".2%",
    **{f"track, {step} degrees": ".2%" for step in STEPS_DEG},
    "Finger": ".2%",
    "Instructions": ",.0f",
    "Track": ",.0f",
    "Position error / stddev": ".2f",
    "Rotation error / stddev": ".2f",
}
RATE_COLUMNS = {"Recall": ".1%", "Unflagged recall": ".1%", "Incorrect, unflagged": ".2%"}
DISTRACTOR_COLUMNS = {"Unflagged": ".1%", "Contradicted": ".1%"}


def select_names(variable: str, names: Iterable[str]) -> list[str]:
    return os.environ[variable].split(",") if variable in os.environ else list(names)


def compile_models(label: str, models: list[Path], **options: object) -> vacl.Firmware:
    directory = OUTPUT_DIRECTORY / f"safety-{label}"
    if os.environ.get("REUSE") == "1" and (directory / "vacl.json").exists():
        return vacl.load(directory)
    print(f"Compiling {label}", file=sys.stderr)
    return compile_firmware(directory.name, models, name=label, **options)


def compile_solids(label: str, solids: dict[str, Manifold], **options: object) -> vacl.Firmware:
    paths = [OUTPUT_DIRECTORY / "safety-meshes" / f"{name}.stl" for name in solids]
    for path, solid in zip(paths, solids.values(), strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        convert_to_mesh(solid).export(path)
    return compile_models(label, paths, **options)


def measure_variants(firmware: vacl.Firmware, part: safety_parts.SafetyPart) -> list[float]:
    """The numeric cells of VARIANT_COLUMNS. Per-variant rates go to stderr."""
    rates = defaultdict(list)
    for kind, label, solid in safety_parts.list_variants(part):
        views = safety_frames.sample_solid_views(firmware, solid, FRAME_COUNT)
        estimates = locate_frames(firmware, views.generate_frames())
        unflagged, contradicted = measure_unflagged(estimates), measure_contradicted(estimates, views)
        print(f"  {label}: {unflagged:.1%} unflagged, {contradicted:.1%} contradicted", file=sys.stderr)
        rates[kind].append(unflagged if kind == "larger" else contradicted)
    views = sample_held_out_views(firmware, FRAME_COUNT)
    miscalibrated = safety_frames.render_with_depth_scale(views, 1.05), safety_frames.render_with_fx_scale(views, 0.95)
    return [
        *(max(rates[kind]) for kind in ("mirror", "omission", "longer", "larger")),
        *(
            score_estimates(locate_frames(firmware, frames), views.poses).incorrect_unflagged
            for frames in miscalibrated
        ),
    ]


def measure_poses(firmware: vacl.Firmware) -> list[float]:
    """The numeric cells of POSE_COLUMNS. Poses are scored with no symmetry, even if the compiler finds one."""
    views, record, tracked = sample_held_out_views(firmware, FRAME_COUNT), firmware.manifest.locate.models[0], []
    located = score_estimates(locate_frames(firmware, views.generate_frames()), views.poses)
    occluded = score_estimates(locate_frames(firmware, safety_frames.render_with_finger(firmware, views)), views.poses)
    for step in STEPS_DEG:
        moving = safety_frames.sample_sequences(
            firmware, step, -(-FRAME_COUNT // (SEQUENCE_LENGTH - 1)), SEQUENCE_LENGTH
        )
        tracked.append(
            score_estimates(*track_sequences(firmware, moving.generate_frames(), moving.poses, SEQUENCE_LENGTH))
        )
    return [
        located.recall,
        located.unflagged_recall,
        *(rates.incorrect_unflagged for rates in (located, *tracked, occluded)),
        record.metrics.instructions,
        record.track_instructions,
        located.position_ratio,
        located.rotation_ratio,
    ]


def benchmark_parts() -> None:
    variant_rows, pose_rows = [], []
    for name in select_names("PARTS", safety_parts.PARTS):
        part = safety_parts.PARTS[name]
        firmware = compile_solids(name, {name: part.build(None)}, scene=part.scene, distance=DISTANCE)
        variant_rows.append([f"{name}, {part.scene}", format_held_out(name), *measure_variants(firmware, part)])
        pose_rows.append([f"{name}, {part.scene}", format_held_out(name), *measure_poses(firmware)])
    print_table_with_means(VARIANT_COLUMNS, variant_rows)
    print_table_with_means(POSE_COLUMNS, pose_rows)


def benchmark_mirror_pair() -> None:
    left = safety_parts.build_clevis_bracket()
    solids = {"left_clevis": left, "right_clevis": safety_parts.mirror_solid(left)}
    firmware, rows = compile_solids("hands", solids, distance=DISTANCE), []
    for name in firmware.parts:
        model = firmware.program.get_model(name)
        views = sample_views(model.part, firmware.sensor, model.scene, FRAME_COUNT, model.index, RandomStream.EVALUATE)
        rates = score_estimates(locate_frames(firmware, views.generate_frames()), views.poses, name=name)
        rows.append([name, rates.recall, rates.unflagged_recall, rates.incorrect_unflagged])
    print_table({"Mirror images in one compile": ""} | RATE_COLUMNS, rows)


def read_near_variant(directory: Path, firmware: vacl.Firmware) -> tuple[list[np.ndarray], Poses, np.ndarray | None]:
    """The frames, the ground-truth poses, and the planes if there is a table."""
    records = json.loads((directory / "poses.json").read_text())
    frames = [vacl.read_frame(path, firmware.sensor) for path in sorted(directory.glob("*.png"))]
    poses = Poses(*(np.array([record[key] for record in records]) for key in "Rt"))
    return frames, poses, np.array([record["plane"] for record in records]) if "plane" in records[0] else None


def benchmark_near_variants() -> None:
    distractor_rows, pose_rows = [], []
    for name in ("keyed_block", "foot", "hub", "tless18"):
        is_tless = name == "tless18"
        model = get_tless_path(18) if is_tless else NEAR_VARIANTS / f"{name}.stl"
        options = {"sensor": NEAR_VARIANTS / "sensor.toml", "scene": "free" if is_tless else "table"}
        firmware = compile_models(name, [model], distance=DISTANCE, **options)
        # The hub's keyway and the block's cut corner break every symmetry, regardless of what the compiler finds.
        symmetries = read_symmetries(TLESS_MODELS_INFO, 18) if is_tless else NO_SYMMETRY
        for directory in sorted(NEAR_VARIANTS.glob(f"{name}-*")):
            frames, poses, planes = read_near_variant(directory, firmware)
            if length := NEAR_VARIANT_SEQUENCES.get(directory.name):
                rates = score_estimates(*track_sequences(firmware, frames, poses, length), symmetries)
                pose_rows.append(
                    [f"{directory.name}, track", rates.recall, rates.unflagged_recall, rates.incorrect_unflagged]
                )
            elif name == "hub":
                rates = score_estimates(locate_frames(firmware, frames), poses, symmetries)
                pose_rows.append([directory.name, rates.recall, rates.unflagged_recall, rates.incorrect_unflagged])
            else:
                mesh, estimates = trimesh.load_mesh(directory / "shown.stl"), locate_frames(firmware, frames)
                surface = Surface.from_arrays(mesh.vertices, mesh.faces, mesh.is_volume)
                views = Views(surface, firmware.sensor, poses, make_zero_noise(firmware.sensor, len(poses)), planes)
                distractor_rows.append(
                    [directory.name, measure_unflagged(estimates), measure_contradicted(estimates, views)]
                )
    heading = {"Independent renderer": ""}
    print_table(heading | DISTRACTOR_COLUMNS, distractor_rows)
    print_table(heading | RATE_COLUMNS, pose_rows)


def benchmark_bolts() -> None:
    """Uses a third of FRAME_COUNT, because these frames are 640 x 480."""
    solids, frame_count = {"m6x30": safety_parts.build_hex_bolt(6, 30)}, FRAME_COUNT // 3
    firmware = compile_solids("m6x30", solids, sensor="realsense-d405", scene="table", distance="150:220")
    views, rows = sample_held_out_views(firmware, frame_count), []
    symmetries = list_symmetry_transforms(firmware.program.models[0].part)
    rates = score_estimates(locate_frames(firmware, views.generate_frames()), views.poses, symmetries)
    print_table(
        {"D405": ""} | RATE_COLUMNS, [["M6 x 30", rates.recall, rates.unflagged_recall, rates.incorrect_unflagged]]
    )
    for diameter, length in ((6, 35), (5, 30)):
        views = safety_frames.sample_solid_views(firmware, safety_parts.build_hex_bolt(diameter, length), frame_count)
        estimates = locate_frames(firmware, views.generate_frames())
        rows.append([f"M{diameter} x {length}", measure_unflagged(estimates), measure_contradicted(estimates, views)])
    print_table({"D405, to M6 x 30 firmware": ""} | DISTRACTOR_COLUMNS, rows)


def remove_depth_bias(firmware: vacl.Firmware, frames: list[np.ndarray], poses: Poses) -> Poses:
    """Moves each pose along its ray by the median difference between the frame and the pose's rendering."""
    part, sensor = firmware.program.models[0].part, firmware.sensor
    rendered = Views(part.surface, sensor, poses, make_zero_noise(sensor, len(poses))).render_depths()
    differences = np.where((rendered > 0) & (np.array(frames) > 0), np.subtract(frames, rendered, dtype=float), np.nan)
    biases, centers = np.nanmedian(differences, axis=(1, 2)) * sensor.depth_unit_mm, poses.compute_centers(part)
    return Poses(poses.rotations, poses.translations + centers * (biases / centers[:, 2])[:, None])


def benchmark_ape() -> None:
    dataset = DATA_DIRECTORY / "real/ape"
    options = {"sensor": dataset / "sensor.toml", "distance": (dataset / "distance.txt").read_text().strip()}
    firmware = compile_models("ape", [get_dataset_model(dataset)], scene="table", **options)
    images, rows = read_labeled_frames(dataset, firmware.sensor), []
    frames = [image.read_frame(firmware.sensor) for image in images]
    published = Poses(
        *(np.concatenate([getattr(image.poses, key) for image in images]) for key in ("rotations", "translations"))
    )
    estimates, corrected = locate_frames(firmware, frames), remove_depth_bias(firmware, frames, published)
    for label, ground_truths in (("published poses", published), ("poses at the measured depth", corrected)):
        rates = score_estimates(estimates, ground_truths)
        rows.append([f"{len(frames)} frames, {label}", rates.recall, rates.unflagged_recall, rates.incorrect_unflagged])
    print_table({"LINEMOD ape": ""} | RATE_COLUMNS, rows)


SUBSECTIONS = {
    "parts": benchmark_parts,
    "hands": benchmark_mirror_pair,
    "near_variants": benchmark_near_variants,
    "bolts": benchmark_bolts,
    "ape": benchmark_ape,
}
DATA_SUBSECTIONS = {"near_variants", "ape"}  # those that read DATA_DIRECTORY


def main() -> None:
    names = select_names("SAFETY", SUBSECTIONS)
    if DATA_SUBSECTIONS.isdisjoint(names):
        require_compiler()
    else:
        require_compiler_and_data()
    for name in names:
        SUBSECTIONS[name]()

"""All that differs in compiled directories of format 2.

They store no copy of vacl.json, so its values are compared with what their compile wrote in the C. Their pose search
has no reference implementation. Their struct layouts come from their own headers, but some names have changed since.
"""

import re
from collections.abc import Iterator
from functools import cached_property

from msgspec.structs import fields

from vacl_codegen.config.sensor import Sensor
from vacl_codegen.config.targets import TARGETS
from vacl_codegen.geometry.geon_names import VOLUMES
from vacl_codegen.ir.c_types import concatenate_includes
from vacl_codegen.ir.entry_points import Library, get_header_path
from vacl_codegen.ir.geons.manifest import GeonManifest
from vacl_codegen.ir.kernels.constants import Constants
from vacl_codegen.ir.kernels.table_constants import TableConstants
from vacl_codegen.ir.manifest import Manifest

MANIFEST_COPY_FORMAT = 3  # the first that stores a copy of vacl.json
POSE_SEARCH_FORMAT = 3  # the first whose C has the current pose search
CURRENT_NAMES_FORMAT = 3  # the first whose macros, arrays and struct fields have the current names

KERNEL_FIELD = re.compile(r"^\s+\w+_result\s+(\w+);", re.MULTILINE)
GREY_PROTOTYPE = re.compile(r"_find\(\s*const\s+uint8_t\b")

# Each maps the names of format 2 to the current ones. A part's macros were named after their keys in vacl.json.
_PART_MACROS = {item.encode_name.upper(): item.name.upper() for item in (*fields(Constants), *fields(TableConstants))}
_GEON_MACROS = {
    "CENTRE_X": "CENTER_X",
    "CENTRE_Y": "CENTER_Y",
    "REGIONS": "MAX_REGIONS",
    "SMALLEST_CORE": "MIN_SEED_AREA",
    "LOWEST": "MIN_VALID_SAMPLE",
    "ROUNDS": "GROWTH_ITERATIONS",
    "BANDS": "BAND_COUNT",
    "SLOPES": "SLOPE_COUNT",
    "FAINTEST": "MIN_EDGE_THRESHOLD",
    "EVEN": "UNIFORM_THRESHOLD",
    "EVEN_GAIN": "UNIFORM_NOISE_GAIN",
    "LARGE": "BACKGROUND_AREA_DIVISOR",
    "NOISE_GAIN": "EDGE_NOISE_GAIN",
    "SHORTEST_PIECE": "MIN_SEGMENT_POINTS",
    "SHORTEST_JOIN": "MIN_SHARED_POINTS",
    "STRAIGHT_BEND": "MAX_STRAIGHT_BEND",
    "PARALLEL_ANGLE": "MAX_PARALLEL_ANGLE",
    "LONGEST_GROUP": "MAX_GROUP_SEGMENTS",
    "VOLUMES": "VOLUME_COUNT",
    "FACES": "FACE_COUNT",
    "LABELS": "LABEL_COUNT",
    "DOUBTS": "AMBIGUOUS_LABEL_COUNT",
    "GROUP_CODES": "GROUP_CODE_COUNT",
    "LABEL_ROOM": "FACE_OUTPUT_COUNT",
    "VOLUME_ROOM": "SET_OUTPUT_COUNT",
    "EXPONENTIALS": "EXPONENTIAL_COUNT",
    "SHORTEST_GROUP": "MIN_GROUP_POINTS",
    "FAINTEST_SEED": "MIN_SEED_PROBABILITY",
    "FAINTEST_LABEL": "MIN_LABEL_PROBABILITY",
    "LOWEST_ASPECT_SCORE": "MIN_ASPECT_SCORE",
    "CONFIDENT": "MIN_CONFIDENT_SCORE",
    "PLAUSIBLE": "MIN_UNFLAGGED_PLAUSIBILITY",
    "LEAST_PLAUSIBLE": "MIN_PLAUSIBILITY",
    "FAINTEST_OBJECT": "MIN_OBJECT_SCORE",
    "MOST_VERIFIED": "MAX_VERIFICATIONS",
    "MOST_WEIGHED": "MAX_SET_EVALUATIONS",
}
_GEON_TABLES = {
    "jumps": "discontinuity_thresholds",
    "gains": "slope_gains",
    "creases": "convex_thresholds",
    "valleys": "concave_thresholds",
    "grades": "gradient_levels",
    "strengths": "level_strengths",
    "growth": "growth_thresholds",
    "upright": "frame_to_camera",
    "doubts": "ambiguous_labels",
    "node_doubts": "node_ambiguous_labels",
    "way_weights": "move_weights",
    "face_numbers": "face_indices",
    "volume_numbers": "volume_indices",
}
_MODEL_ARRAYS = {"face_of": "face_indices", "centre": "center", "aspect_of_cell": "bin_aspects"}
_GEON_FIELDS = {
    "beside": "adjacent",
    "pieces": "segments",
    "piece_count": "segment_count",
    "measures": "features",
    "traits": "embedding",
    "weighed": "evaluated",
}

_ARRAY_KEYS = _GEON_MACROS | _GEON_TABLES | _MODEL_ARRAYS
_STORED_MACROS = {f"VACL_{current}": f"VACL_{stored}" for stored, current in (_PART_MACROS | _GEON_MACROS).items()}


class _Format2GeonLibrary(Library):
    @cached_property
    def declarations(self) -> str:
        """With the current names of the struct fields that Python reads. The C that is built is unchanged."""
        text = concatenate_includes(self.files, get_header_path(self.name))
        return re.sub(r"\w+", lambda word: _GEON_FIELDS.get(word[0], word[0]), text)


def get_geon_library_type(format_version: int) -> type[Library]:
    return Library if format_version >= CURRENT_NAMES_FORMAT else _Format2GeonLibrary


def get_stored_macro_name(format_version: int, name: str) -> str:
    """The name under which the C of `format_version` defines the macro that is now called `name`."""
    return name if format_version >= CURRENT_NAMES_FORMAT else _STORED_MACROS.get(name, name)


def migrate_array_keys[Array](format_version: int, arrays: dict[str, Array]) -> dict[str, Array]:
    """`arrays` are those of one .npz file in check/."""
    if format_version >= CURRENT_NAMES_FORMAT:
        return arrays
    return {_ARRAY_KEYS.get(key, key): array for key, array in arrays.items()}


def has_manifest_copy(format_version: int) -> bool:
    return format_version >= MANIFEST_COPY_FORMAT


def has_pose_reference(format_version: int) -> bool:
    """If not, `vacl check` compares the target's poses with the host's."""
    return format_version >= POSE_SEARCH_FORMAT


def list_header_mismatches(manifest: Manifest | GeonManifest, header: str, has_comments: bool) -> Iterator[str]:
    """For a directory with no copy of vacl.json: its values that contradict `header`, the text of src/NAME.h.

    `has_comments` says that `header` is unedited, so that its comments state the options.
    """
    is_consistent = (
        _check_geons(manifest, header) if isinstance(manifest, GeonManifest) else _check_parts(manifest, header)
    )
    yield from (f"{key} is not what was compiled" for key, is_valid in is_consistent.items() if not is_valid)
    for key, phrase in _list_header_phrases(manifest).items() if has_comments else ():
        if not re.search(rf"\s{re.escape(phrase)}(?![\w-])", header):
            yield f"{key} gives '{phrase}', which the header does not state"


def _check_parts(manifest: Manifest, header: str) -> dict[str, bool]:
    context, sensor, constants = manifest.context, manifest.context.sensor, manifest.context.constants
    kernels = [*manifest.kernels, *(manifest.locate.kernels if manifest.locate else ())]
    stable_poses = [stable_pose for model in context.models for stable_pose in model.rests]
    return {
        "kernels or locate.kernels": kernels == KERNEL_FIELD.findall(header),
        "design.sensor.fx": round(2**28 / sensor.fx) == constants.inverse_fx,
        "design.sensor.fy": round(2**28 / sensor.fy) == constants.inverse_fy,
        "design.sensor.cx": round(256 * sensor.cx) == constants.cx,
        "design.sensor.cy": round(256 * sensor.cy) == constants.cy,
        "design.constants.decoding.mask": 0 < constants.decoding.mask <= 0xFFFF,
        "design.scene": 0 < context.scene.near_mm <= context.scene.far_mm,
        "design.target": context.target in TARGETS,
        "design.members": max((model.diameter_mm for model in context.models), default=0) == context.diameter_mm,
        "a resting pose's probability": all(0 <= stable_pose.probability <= 1 for stable_pose in stable_poses),
    }


def _check_geons(manifest: GeonManifest, header: str) -> dict[str, bool]:
    nodes = manifest.hierarchy.nodes
    return {
        "input": manifest.input == ("grey" if GREY_PROTOTYPE.search(header) else "depth"),
        "target": manifest.target in TARGETS,
        "targets": [target.identifier for target in manifest.targets if target.parts]
        == re.findall(rf"^\s+{manifest.name.upper()}_TARGET_(\w+),", header, re.MULTILINE),
        "nodes": bool(manifest.nodes) and all(index in range(len(nodes)) for index in manifest.nodes),
        "hierarchy.nodes": all(node.volume in range(len(VOLUMES)) for node in nodes),
    }


def _list_header_phrases(manifest: Manifest | GeonManifest) -> dict[str, str]:
    if isinstance(manifest, GeonManifest):
        samples = "8-bit grey" if manifest.input == "grey" else _describe_samples(manifest.sensor)
        return {"sensor": samples, "target": f"for {manifest.target}"}
    context = manifest.context
    return {
        "design.sensor": _describe_samples(context.sensor),
        "design.target": f"built on, for {context.target}",
        "design.diameter_mm": f"{context.diameter_mm:.4g} mm across",
        "design.scene": f"{context.scene.near_mm:g} to {context.scene.far_mm:g} mm deep",
    }


def _describe_samples(sensor: Sensor) -> str:
    return f"{sensor.sample_bits}-bit codes" if sensor.code else f"{sensor.depth_unit_mm:g} mm a sample"

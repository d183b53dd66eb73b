"""A CAD or mesh file as one repaired solid, in millimeters and in the file's own frame."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import trimesh

from vacl_codegen.config.input_file import open_input_file
from vacl_codegen.config.units import Unit
from vacl_codegen.errors import InputError
from vacl_codegen.mesh.mesh_formats import DECODERS
from vacl_codegen.mesh.raw_mesh import MM_PER_FILE_UNIT, RawMesh
from vacl_codegen.mesh.repair import MESH_OPENING_LIMITS, OpeningLimits, repair_mesh

MAX_FILE_MB = 600
# A gap in a STEP solid is a whole face that failed to tessellate, often a curved one that no flat cap replaces.
STEP_OPENING_LIMITS = OpeningLimits(
    0.001, 0.001, "faces are missing, or could not be tessellated; export it as STL or 3MF"
)
GLTF_FRAME = "glTF is Y-up: the frame is the file's, so a Z-up CAD model's Z axis may be Y here"


@dataclass(frozen=True)
class MeshFile:
    mesh: trimesh.Trimesh
    unit: str
    unit_from_file: bool
    notes: tuple[str, ...]
    unit_is_fixed: bool = False  # --units cannot change it


def read_mesh(path: Path, units: Unit | None, get_resolution: Callable[[float], float] = lambda size: 0) -> MeshFile:
    """The unit is the file's own if it has one, else `units`, else mm.

    `get_resolution` gives the smallest gap that the sensor can resolve in a part with a given diagonal, both in mm.
    """
    suffix = path.suffix.lower()
    is_gltf = suffix == ".glb"
    with open_input_file(path, DECODERS, MAX_FILE_MB) as data:
        raw = DECODERS[suffix](data)
        # glTF prescribes meters, but many exporters write the model's coordinates unscaled.
        if is_gltf and units is not None:
            raw = RawMesh(raw.vertices, raw.faces)
        if raw.unit and units and raw.unit != units:
            raise InputError(f"the file states its unit as {raw.unit}, not {units}; leave out --units")
    unit = raw.unit or units or "mm"
    opening_limits = STEP_OPENING_LIMITS if suffix in (".step", ".stp") else MESH_OPENING_LIMITS
    opening_limits = replace(opening_limits, cause=raw.opening_cause or opening_limits.cause)
    try:
        vertices, faces, repairs = repair_mesh(
            raw.vertices * MM_PER_FILE_UNIT[unit], raw.faces, opening_limits, get_resolution
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    notes = (GLTF_FRAME, *repairs) if is_gltf else (*raw.notes, *repairs)
    mesh, is_stated = trimesh.Trimesh(vertices, faces, process=False), raw.unit is not None
    return MeshFile(mesh, unit, is_stated, notes, is_stated and not is_gltf)

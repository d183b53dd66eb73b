"""3MF files, read as a stream. trimesh loads the whole XML tree, which takes 2 GB for a million triangles."""

import io
import zipfile
from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import fromstring
from xml.parsers.expat import ParserCreate

import numpy as np
from scipy.spatial.transform import Rotation

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.errors import InputError
from vacl_codegen.geometry.polygons import validate_vertex_indices
from vacl_codegen.mesh.raw_mesh import (
    RawMesh,
    build_raw_mesh,
    concatenate_meshes,
    transform_mesh,
    validate_triangle_count,
)
from vacl_codegen.mesh.repair import subtract_meshes
from vacl_codegen.mesh.slicer_volumes import Role, SlicerVolumes, is_cura_auxiliary_setting

MAX_XML_MB = 400
MAX_INSTANCE_COUNT = 10_000
UNITS = {"micron": "um", "millimeter": "mm", "centimeter": "cm", "meter": "m", "inch": "in", "foot": "ft"}
PRODUCTION = "http://schemas.microsoft.com/3dmanufacturing/production/2015/06"
PATH_ATTRIBUTE = f"{PRODUCTION} path"
# The materials extension changes no geometry.
ACCEPTED_EXTENSIONS = (PRODUCTION, "http://schemas.microsoft.com/3dmanufacturing/material/2015/02")
# Elements of extensions that change an object's shape, whether or not the file declares them as required.
UNSUPPORTED_ELEMENTS = ("beamlattice", "booleanshape", "displacementmesh", "levelset")
MODEL_RELATIONSHIP = "http://schemas.microsoft.com/3dmanufacturing/2013/01/3dmodel"
IDENTITY_TRANSFORM = "1 0 0 0 1 0 0 0 1 0 0 0"
ROLE_NOTES = {Role.NEGATIVE: "negative volumes subtracted", Role.AUXILIARY: "modifiers and supports left out"}

Key = tuple[str, str]  # an object's part of the archive, and its id there


@dataclass
class _Object:
    role: Role = Role.SOLID
    coordinates: array[float] = field(default_factory=lambda: array("d"))
    corners: array[int] = field(default_factory=lambda: array("q"))
    children: list[tuple[Key, Floats]] = field(default_factory=list)  # each with a (4, 4) that multiplies columns


@dataclass(frozen=True)
class _Volume:
    """Triangles of one role, in the frame of the build."""

    role: Role
    source: _Object
    triangles: slice
    transform: Floats

    def get_faces(self) -> Ints:
        return np.frombuffer(self.source.corners, np.int64).reshape(-1, 3)[self.triangles]

    def build_mesh(self) -> tuple[Floats, Ints]:
        vertices, faces = np.reshape(self.source.coordinates, (-1, 3)), self.get_faces()
        validate_vertex_indices(vertices, faces)
        return transform_mesh(vertices, faces, self.transform)


class _Package:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive, self.names = archive, {_normalize_part_name(name): name for name in archive.namelist()}
        self.objects: dict[Key, _Object] = {}
        self.units: dict[str, str] = {}  # of each part that has been read
        self.build, self.instance_count = _Object(), 0
        self.slicer = SlicerVolumes.read_configs(
            lambda name: archive.read(self.names[name]) if name in self.names else None
        )
        relationships = fromstring(archive.read(self.names["_rels/.rels"]))
        self.root = {
            relationship.get("Type"): _normalize_part_name(relationship.get("Target", ""))
            for relationship in relationships
        }[MODEL_RELATIONSHIP]
        self.parse_part(self.root)

    def parse_part(self, part: str) -> None:
        current_object, core_namespace, namespaces = _Object(), None, dict[str | None, str]()
        setting: list[str] = []

        def handle_start_element(tag: str, attributes: dict[str, str]) -> None:
            nonlocal current_object, core_namespace
            namespace, _, name = tag.rpartition(" ")
            # The first element is the model. Extensions reuse its children's names in their own namespaces.
            core_namespace = namespace if core_namespace is None else core_namespace
            if namespace != core_namespace:
                if name in UNSUPPORTED_ELEMENTS:
                    raise _build_extension_error(namespace)
            elif name == "triangle":
                current_object.corners.extend((int(attributes["v1"]), int(attributes["v2"]), int(attributes["v3"])))
            elif name == "vertex":
                current_object.coordinates.extend(
                    (float(attributes["x"]), float(attributes["y"]), float(attributes["z"]))
                )
            elif name == "object":
                is_solid = attributes.get("type", "model") not in ("support", "solidsupport", "other")
                current_object = self.objects[part, attributes["id"]] = _Object(
                    Role.SOLID if is_solid else Role.AUXILIARY
                )
            elif name == "component" or (name == "item" and part == self.root):
                key = _normalize_part_name(attributes.get(PATH_ATTRIBUTE, part)), attributes["objectid"]
                rows = np.array(attributes.get("transform", IDENTITY_TRANSFORM).split(), float).reshape(4, 3)
                (self.build if name == "item" else current_object).children.append((key, np.c_[rows, [0, 0, 0, 1]].T))
            elif is_cura_auxiliary_setting(name, attributes):
                parser.CharacterDataHandler, parser.EndElementHandler = setting.append, end_cura_setting
            elif name == "model":
                self.units[part] = attributes.get("unit", "millimeter")
                for prefix in attributes.get("requiredextensions", "").split():
                    if namespaces.get(prefix) not in (core_namespace, *ACCEPTED_EXTENSIONS):
                        raise _build_extension_error(namespaces.get(prefix, prefix))

        def end_cura_setting(tag: str) -> None:
            if "".join(setting).strip().lower() == "true":
                current_object.role = Role.AUXILIARY
            setting.clear()
            parser.CharacterDataHandler = parser.EndElementHandler = None

        parser = ParserCreate(namespace_separator=" ")
        parser.StartElementHandler, parser.StartNamespaceDeclHandler = handle_start_element, namespaces.__setitem__
        with self.archive.open(self.names[part]) as file:
            parser.ParseFile(file)

    def list_volumes(self, path: tuple[Key, ...], transform: Floats, parent_role: Role) -> Iterator[_Volume]:
        """The volumes of the last object of `path`, which starts at a build item, and of its components."""
        *ancestors, key = path
        if key[0] not in self.units and key[0] in self.names:
            self.parse_part(key[0])
        if key not in self.objects or key in ancestors:
            raise InputError(f"object {key[1]} of {key[0]} {'holds itself' if key in ancestors else 'is missing'}")
        self.instance_count += 1
        if self.instance_count > MAX_INSTANCE_COUNT:
            raise InputError(f"it instantiates objects more often than the limit of {MAX_INSTANCE_COUNT:,} times")
        source, role = self.objects[key], parent_role
        if role is Role.SOLID:
            role = self.slicer.component_roles.get((path[0][1], key[1]), source.role) if ancestors else source.role
        ranges = self.slicer.triangle_ranges.get(key[1]) if key[0] == self.root and role is Role.SOLID else None
        if source.corners:
            for triangles, range_role in ranges or [(slice(0, 0), role)]:
                if triangles.stop > len(source.corners) // 3:
                    raise InputError(f"the slicer's settings list triangles that object {key[1]} does not have")
                yield _Volume(range_role, source, triangles if ranges else slice(None), transform)
        for child, child_transform in source.children:
            yield from self.list_volumes((*path, child), transform @ child_transform, role)


def read_3mf(data: bytes) -> RawMesh:
    """The mesh of all build items, each minus its negative volumes."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        megabytes = sum(member.file_size for member in archive.infolist()) / 10**6
        if megabytes > MAX_XML_MB:
            raise InputError(f"unpacks to {megabytes:.0f} MB, over the limit of {MAX_XML_MB} MB; export a coarser mesh")
        package = _Package(archive)
        items = [list(package.list_volumes((key,), matrix, Role.SOLID)) for key, matrix in package.build.children]
    volumes = [volume for item in items for volume in item]
    validate_triangle_count(sum(len(volume.get_faces()) for volume in volumes if volume.role is not Role.AUXILIARY))
    unit, *others = sorted({*package.units.values()})
    if others or unit not in UNITS:
        raise InputError(f"its parts are in both {unit} and {others[0]}" if others else f"unknown unit '{unit}'")

    meshes: list[tuple[Floats, Ints]] = []
    transforms = []
    for item, (_, transform) in zip(items, package.build.children, strict=True):
        by_role = defaultdict(list)
        for volume in (volume for volume in item if volume.role is not Role.AUXILIARY):
            by_role[volume.role].append(volume.build_mesh())
        if solids := by_role[Role.SOLID]:
            meshes += [subtract_meshes(solids, by_role[Role.NEGATIVE])] if by_role[Role.NEGATIVE] else solids
            transforms.append(transform)
    if not meshes:
        raise InputError("holds only negative volumes")
    notes = [
        f"{description}: {count}"
        for role, description in ROLE_NOTES.items()
        if (count := sum(volume.role is role for volume in volumes))
    ]
    notes += _describe_frame(transforms[0], UNITS[unit], package.slicer.is_project)
    return build_raw_mesh(*concatenate_meshes(meshes), UNITS[unit], tuple(notes))


def _describe_frame(transform: Floats, unit: str, is_slicer_project: bool) -> list[str]:
    """A note, unless the frame of the build is that of its first object."""
    changes = []
    if transform[:3, 3].any():
        changes.append("moved by ({:g}, {:g}, {:g}) ".format(*transform[:3, 3]) + unit)
    left, scales, right = np.linalg.svd(transform[:3, :3])
    if np.linalg.det(transform) < 0:
        changes.append("mirrored")
    elif (degrees := np.degrees(Rotation.from_matrix(left @ right).magnitude())) > 0.01:
        changes.append(f"rotated by {degrees:.4g} degrees")
    if not np.allclose(scales, 1, atol=1e-4):
        changes.append(f"scaled by {' and '.join(dict.fromkeys(f'{scale:.4g}' for scale in scales))}")
    if not (changes or is_slicer_project):
        return []
    placement = f"the build item is {', '.join(changes)}" if changes else "a slicer recentres what it imports"
    return [f"poses are in the frame of the print bed, which may not be the CAD frame: {placement}"]


def _build_extension_error(namespace: str) -> InputError:
    return InputError(f"requires the 3MF extension {namespace}, which vacl does not read; export it as a plain mesh")


def _normalize_part_name(path: str) -> str:
    return path.lstrip("/").lower()

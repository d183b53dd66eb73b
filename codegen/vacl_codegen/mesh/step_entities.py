"""The entity instances of a STEP file (ISO 10303-21), as far as checking its tessellation needs them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vacl_codegen.arrays import Floats
from vacl_codegen.errors import InputError

UNITS = {
    **{"MICRO": "um", "MILLI": "mm", "CENTI": "cm", "$": "m", "INCH": "in", "FOOT": "ft"},
    **{"MILLIMETRE": "mm", "CENTIMETRE": "cm", "METRE": "m", "MILLIMETER": "mm", "CENTIMETER": "cm", "METER": "m"},
}
STRING_OR_SEPARATOR = re.compile(r"('[^']*')|/\*.*?\*/|\s+", re.DOTALL)
DELIMITERS = str.maketrans(dict.fromkeys(";,()#=\r\n", "_"))
INSTANCE = re.compile(r"#(\d+)=([^;]*);")


@dataclass(frozen=True)
class StepFace:
    entity_id: int
    surface_id: int
    surface_type: str
    same_sense: bool  # the outward normal is the surface's own


class StepEntities:
    def __init__(self, data: bytes) -> None:
        # Without comments, white space, or delimiters inside strings, an instance can be split with no parser.
        self.text = STRING_OR_SEPARATOR.sub(
            lambda match: (match[1] or "").translate(DELIMITERS), data.decode("latin-1")
        )
        self.records = {int(match[1]): match[2] for match in INSTANCE.finditer(self.text)}

    def get_type(self, entity_id: int) -> str:
        """The entity's type name, or an empty string for a complex instance."""
        return self.records[entity_id].partition("(")[0]

    def get_references(self, entity_id: int) -> list[int]:
        return [int(number) for number in re.findall(r"#(\d+)", self.records[entity_id])]

    def get_parameters(self, entity_id: int) -> list[str]:
        """The parameters after the name, with lists flattened."""
        return re.sub(r"[()]", "", self.records[entity_id]).split(",")[1:]

    def get_vector(self, entity_id: int) -> Floats:
        """The coordinates of a CARTESIAN_POINT or DIRECTION."""
        return np.array(self.get_parameters(entity_id), float)

    def get_placement(self, surface_id: int) -> tuple[Floats, Floats]:
        """The origin and the unit axis of an elementary surface."""
        origin, axis, _ = self.get_parameters(self.get_references(surface_id)[0])
        direction = np.array([0.0, 0, 1]) if axis == "$" else self.get_vector(int(axis[1:]))
        return self.get_vector(int(origin[1:])), direction / np.linalg.norm(direction)

    def has_type(self, name: str) -> bool:
        return f"={name}(" in self.text

    @cached_property
    def faces(self) -> list[StepFace]:
        return [
            StepFace(entity_id, surface_id, self.get_type(surface_id) or "B_SPLINE_SURFACE", record.endswith(".T.)"))
            for entity_id, record in self.records.items()
            if record.startswith(("ADVANCED_FACE(", "FACE_SURFACE("))
            for surface_id in self.get_references(entity_id)[-1:]
        ]

    @cached_property
    def unoriented_face_ids(self) -> set[int]:
        """The faces of voids and open shells, which may point either way in a valid tessellation."""
        pending = [
            reference
            for entity_id, record in self.records.items()
            if record.startswith(("BREP_WITH_VOIDS(", "OPEN_SHELL("))
            for reference in self.get_references(entity_id)[record.startswith("BREP") :]  # not the outer shell
        ]
        face_ids, visited = {face.entity_id for face in self.faces}, set()
        for entity_id in pending:
            if entity_id not in visited and entity_id not in face_ids:
                pending += self.get_references(entity_id)
            visited.add(entity_id)
        return visited & face_ids

    def list_vertices(self, face: StepFace) -> Floats:
        """(n, 3) vertices of the face's bounds, in the file's unit."""
        pending, points = self.get_references(face.entity_id)[:-1], []
        for entity_id in pending:
            references, entity_type = self.get_references(entity_id), self.get_type(entity_id)
            if entity_type == "CARTESIAN_POINT":
                points.append(self.get_vector(entity_id))
            else:
                pending += references[:2] if entity_type == "EDGE_CURVE" else references
        return np.reshape(points, (-1, 3))

    def list_external_files(self) -> list[str]:
        """The STEP files that hold the components of an assembly."""
        if self.faces and not self.has_type("NEXT_ASSEMBLY_USAGE_OCCURRENCE"):
            return []
        return list(dict.fromkeys(re.findall(r"=DOCUMENT(?:_FILE)?\([^;]*?'([^']*\.(?i:ste?p))'", self.text)))

    def find_unit(self) -> str:
        """The unit of the first geometry. Parts of an assembly may have others, which Open CASCADE converts."""
        context = re.search(r"GLOBAL_UNIT_ASSIGNED_CONTEXT\(\(([#\d,]+)\)", self.text)
        for reference in context[1].split(",") if context else []:
            record = self.records.get(int(reference[1:]), "").upper()
            name = re.search(r"(?:CONVERSION_BASED_UNIT\('|SI_UNIT\(\.?)([^'.,]+)", record)
            if name and "LENGTH_UNIT" in record:
                if name[1].strip() not in UNITS:
                    raise InputError(f"unknown unit '{name[1]}'; export it in millimetres")
                return UNITS[name[1].strip()]
        raise InputError("states no unit of length; export it in millimetres")

    def reorient_surfaces(self, directions: Mapping[int, tuple[Floats, Floats]]) -> bytes:
        """The file, with a new axis and reference direction for each surface ID in `directions`."""
        records, next_id = dict(self.records), max(self.records) + 1
        for surface_id, vectors in directions.items():
            placement_id = self.get_references(surface_id)[0]
            origin = self.get_parameters(placement_id)[0]
            records[surface_id] = records[surface_id].replace(f"#{placement_id},", f"#{next_id},")
            records[next_id] = f"AXIS2_PLACEMENT_3D('',{origin},#{next_id + 1},#{next_id + 2})"
            for offset, vector in enumerate(vectors, 1):
                records[next_id + offset] = f"DIRECTION('',({','.join(f'{value:.16E}' for value in vector)}))"
            next_id += 3
        header = self.text[: self.text.index("ENDSEC;")].replace(";", ";\n")
        instances = "".join(f"#{entity_id}={record};\n" for entity_id, record in records.items())
        return f"{header}ENDSEC;\nDATA;\n{instances}ENDSEC;\nEND-ISO-10303-21;\n".encode("latin-1")

"""STEP files on which Open CASCADE's first tessellation is incorrect."""

import numpy as np
import pytest

from vacl_codegen.errors import InputError
from vacl_codegen.mesh import step
from vacl_codegen.mesh.mesh_file import read_mesh

X, Y, Z = np.eye(3)


class StepWriter:
    """Writes one solid in mm."""

    def __init__(self):
        self.records, self.faces, self.shell_start = [], [], 0

    def add_record(self, record):
        self.records.append(record)
        return f"#{len(self.records)}"

    def add_vector(self, entity_type, vector):
        return self.add_record(f"{entity_type}('',({','.join(f'{value:.15E}' for value in vector)}))")

    def add_vertex(self, point):
        return self.add_record(f"VERTEX_POINT('',{self.add_vector('CARTESIAN_POINT', point)})")

    def add_with_placement(self, entity_type, origin, axis, reference, *parameters):
        origin = self.add_vector("CARTESIAN_POINT", origin)
        axis, reference = (self.add_vector("DIRECTION", vector) for vector in (axis, reference))
        placement = self.add_record(f"AXIS2_PLACEMENT_3D('',{origin},{axis},{reference})")
        return self.add_record(
            f"{entity_type}('a;b',{','.join([placement, *(f'{value:.15E}' for value in parameters)])})"
        )

    def add_arc(self, start, end, *circle):
        return self.add_record(f"EDGE_CURVE('',{start},{end},{self.add_with_placement('CIRCLE', *circle)},.T.)")

    def add_line(self, start, end, origin, direction):
        vector = self.add_record(f"VECTOR('',{self.add_vector('DIRECTION', direction)},1.)")
        line = self.add_record(f"LINE('',{self.add_vector('CARTESIAN_POINT', origin)},{vector})")
        return self.add_record(f"EDGE_CURVE('',{start},{end},{line},.T.)")

    def add_face(self, surface, sense, *loops):
        """Each loop is a list of (edge, "T" or "F")."""
        bounds = []
        for loop in loops:
            edges = ",".join(self.add_record(f"ORIENTED_EDGE('',*,*,{edge},.{flag}.)") for edge, flag in loop)
            edge_loop = self.add_record(f"EDGE_LOOP('',({edges}))")
            bounds.append(self.add_record(f"{'FACE_BOUND' if bounds else 'FACE_OUTER_BOUND'}('',{edge_loop},.T.)"))
        self.faces.append(self.add_record(f"ADVANCED_FACE('',({','.join(bounds)}),{surface},.{sense}.)"))

    def add_shell(self, entity_type="CLOSED_SHELL"):
        """Adds a shell of the faces that were added since the last one."""
        faces, self.shell_start = self.faces[self.shell_start :], len(self.faces)
        return self.add_record(f"{entity_type}('',({','.join(faces)}))")

    def write_file(self, path, extra="", solid=None):
        solid = self.add_record(solid or f"MANIFOLD_SOLID_BREP('',{self.add_shell()})")
        instances = "".join(f"#{number} = {record};\n" for number, record in enumerate(self.records, 1))
        path.write_text(f"""ISO-10303-21;
HEADER;
FILE_DESCRIPTION((''),'2;1');
FILE_NAME('','',(''),(''),'','','');
FILE_SCHEMA(('AUTOMOTIVE_DESIGN'));
ENDSEC;
DATA; /* it's a comment */
{instances}{extra}
#901=(LENGTH_UNIT()NAMED_UNIT(*)SI_UNIT(.MILLI.,.METRE.));
#902=(NAMED_UNIT(*)PLANE_ANGLE_UNIT()SI_UNIT($,.RADIAN.));
#903=(GEOMETRIC_REPRESENTATION_CONTEXT(3)GLOBAL_UNIT_ASSIGNED_CONTEXT((#901,#902))REPRESENTATION_CONTEXT('',''));
#904=ADVANCED_BREP_SHAPE_REPRESENTATION('',({solid}),#903);
#905=APPLICATION_CONTEXT('');
#906=PRODUCT_CONTEXT('',#905,'mechanical');
#907=PRODUCT('part','part','',(#906));
#908=PRODUCT_DEFINITION_FORMATION('','',#907);
#909=PRODUCT_DEFINITION_CONTEXT('part definition',#905,'design');
#910=PRODUCT_DEFINITION('','',#908,#909);
#911=PRODUCT_DEFINITION_SHAPE('','',#910);
#912=SHAPE_DEFINITION_REPRESENTATION(#911,#904);
ENDSEC;
END-ISO-10303-21;
""")
        return path


def build_dome(reference=-X):
    """The half of a sphere of radius 30 at x < 0, cut flat at x = -24: two faces that meet along its seam."""
    writer, origin = StepWriter(), np.zeros(3)
    top, bottom = writer.add_vertex(30 * Z), writer.add_vertex(-30 * Z)
    upper, lower = writer.add_vertex([-24, 0, 18]), writer.add_vertex([-24, 0, -18])
    rims = writer.add_arc(top, bottom, origin, X, Z, 30), writer.add_arc(bottom, top, origin, X, Z, 30)
    cuts = writer.add_arc(upper, lower, -24 * X, X, Z, 18), writer.add_arc(lower, upper, -24 * X, X, Z, 18)
    north, south = writer.add_arc(upper, top, origin, Y, Z, 30), writer.add_arc(bottom, lower, origin, Y, Z, 30)
    writer.add_face(writer.add_with_placement("PLANE", origin, X, Z), "T", [(rims[0], "T"), (rims[1], "T")])
    writer.add_face(writer.add_with_placement("PLANE", -24 * X, X, Z), "F", [(cuts[1], "F"), (cuts[0], "F")])
    for loop in (
        [(rims[0], "F"), (north, "F"), (cuts[0], "T"), (south, "F")],
        [(rims[1], "F"), (south, "T"), (cuts[1], "T"), (north, "T")],
    ):
        writer.add_face(writer.add_with_placement("SPHERICAL_SURFACE", origin, Z, reference, 30), "T", loop)
    return writer


def build_frustum(noise=1e-14):
    """Radii 10 and 16, and 6 high. The cone's one straight edge is 180 degrees from its seam, to within `noise`."""
    writer, reference = StepWriter(), np.array([0, -1, noise])
    small, large = writer.add_vertex(10 * Y), writer.add_vertex(6 * X + 16 * Y)
    small_rim = writer.add_arc(small, small, 0 * X, X, reference, 10)
    large_rim = writer.add_arc(large, large, 6 * X, X, reference, 16)
    line = writer.add_line(small, large, 10 * Y, np.array([1, 1, -noise]) / 2**0.5)
    writer.add_face(writer.add_with_placement("PLANE", 0 * X, X, Z), "F", [(small_rim, "F")])
    writer.add_face(writer.add_with_placement("PLANE", 6 * X, X, Z), "T", [(large_rim, "T")])
    cone = writer.add_with_placement("CONICAL_SURFACE", 6 * X, X, reference, 16, np.pi / 4)
    writer.add_face(cone, "T", [(small_rim, "T"), (line, "T"), (large_rim, "F"), (line, "F")])
    return writer


@pytest.mark.parametrize("reference", [-X, Y], ids=["edge on the seam", "control"])
def test_dome_is_not_inverted(tmp_path, reference):
    mesh = read_mesh(build_dome(reference).write_file(tmp_path / "dome.step"), None).mesh
    assert mesh.bounds == pytest.approx(np.array([[-24, -30, -30], [0, 30, 30]]), abs=0.05)
    assert mesh.volume == pytest.approx(np.pi * (30**2 * 24 - 24**3 / 3), rel=0.002)


def add_cylinder(writer, radius, start_x, end_x):
    start, end = writer.add_vertex(start_x * X + radius * Z), writer.add_vertex(end_x * X + radius * Z)
    rims = writer.add_arc(start, start, start_x * X, X, Z, radius), writer.add_arc(end, end, end_x * X, X, Z, radius)
    line = writer.add_line(start, end, start_x * X + radius * Z, X)
    writer.add_face(writer.add_with_placement("PLANE", start_x * X, X, Z), "F", [(rims[0], "F")])
    writer.add_face(writer.add_with_placement("PLANE", end_x * X, X, Z), "T", [(rims[1], "T")])
    side = writer.add_with_placement("CYLINDRICAL_SURFACE", start_x * X, X, Z, radius)
    writer.add_face(side, "T", [(rims[0], "T"), (line, "T"), (rims[1], "F"), (line, "F")])


def test_dome_of_open_shells_is_not_inverted(tmp_path):
    writer = build_dome()
    model = f"SHELL_BASED_SURFACE_MODEL('',({writer.add_shell('OPEN_SHELL')}))"
    assert read_mesh(writer.write_file(tmp_path / "dome.step", solid=model), None).mesh.bounds[1, 0] == pytest.approx(0)


@pytest.mark.parametrize(
    ("is_dome_void", "cylinder", "expected_max_x"), [(False, (3, -15, -10), 0), (True, (35, -26, 2), 2)]
)
def test_dome_in_a_solid_with_a_void_is_not_inverted(tmp_path, is_dome_void, cylinder, expected_max_x):
    writer = build_dome()
    dome = writer.add_shell()
    add_cylinder(writer, *cylinder)
    outer, inner = (writer.add_shell(), dome) if is_dome_void else (dome, writer.add_shell())
    void = writer.add_record(f"ORIENTED_CLOSED_SHELL('',*,{inner},.F.)")
    mesh = read_mesh(
        writer.write_file(tmp_path / "hollow.step", solid=f"BREP_WITH_VOIDS('',{outer},({void}))"), None
    ).mesh
    assert mesh.bounds[1, 0] == pytest.approx(expected_max_x, abs=0.01)


def test_uncorrectable_inversion_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(step, "GENERIC_DIRECTION", Z)
    monkeypatch.setattr(step, "find_perpendicular", lambda axis: -X)
    monkeypatch.setattr(step._Tessellation, "compute_volume", lambda self: np.nan)
    with pytest.raises(InputError, match=r"dome\.step: the tessellation contradicts the file's geometry.*SPHERICAL"):
        read_mesh(build_dome().write_file(tmp_path / "dome.step"), None)


def test_a_cone_with_an_edge_opposite_its_seam_is_tessellated(tmp_path):
    mesh = read_mesh(build_frustum().write_file(tmp_path / "cone.step"), None).mesh
    assert mesh.volume == pytest.approx(2 * np.pi * (10**2 + 10 * 16 + 16**2), rel=0.002)


def test_a_face_that_cannot_be_tessellated_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(step._StepReader, "_align_seams", lambda self, faces: {})
    writer = build_frustum()
    with pytest.raises(InputError, match=rf"{writer.faces[2]} \(CONICAL_SURFACE\) could not be tessellated"):
        read_mesh(writer.write_file(tmp_path / "cone.step"), None)


def test_an_assembly_with_external_components_is_rejected(tmp_path):
    extra = "#950=NEXT_ASSEMBLY_USAGE_OCCURRENCE('','','',#910,#910,$);#951=DOCUMENT_FILE('lid 2.STP','','',#952,'',$);"
    with pytest.raises(InputError, match=r"other files \(lid 2\.STP\)"):
        read_mesh(build_frustum(0).write_file(tmp_path / "assembly.step", extra), None)

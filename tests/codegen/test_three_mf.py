"""Slicers' 3MF projects, and extensions."""

import zipfile

import pytest
import trimesh

from vacl_codegen.errors import InputError
from vacl_codegen.mesh.mesh_file import read_mesh
from vacl_codegen.mesh.three_mf import MODEL_RELATIONSHIP

BLOCK = trimesh.creation.box(bounds=[(0, 0, 0), (80, 50, 36)])
CUBE = trimesh.creation.box(bounds=[(10, 10, 26), (30, 30, 46)])  # half inside the block
ADDED, IGNORED, SUBTRACTED = 148_000, 144_000, 140_000
BEAM_LATTICE = "http://schemas.microsoft.com/3dmanufacturing/beamlattice/2017/02"


def build_object(object_id, mesh, object_type="model", extra=""):
    vertices = "".join(f'<vertex x="{x}" y="{y}" z="{z}"/>' for x, y, z in mesh.vertices)
    triangles = "".join(f'<triangle v1="{a}" v2="{b}" v3="{c}"/>' for a, b, c in mesh.faces)
    mesh_xml = f"<mesh><vertices>{vertices}</vertices><triangles>{triangles}</triangles></mesh>"
    return f'<object id="{object_id}" type="{object_type}">{extra}{mesh_xml}</object>'


def build_prusa_config(*volume_types):
    volumes = "".join(
        f'<volume firstid="{12 * index}" lastid="{12 * index + 11}">'
        f'<metadata key="volume_type" value="{name}"/></volume>'
        for index, name in enumerate(volume_types)
    )
    return {"Slic3r_PE_model": f'<object id="1">{volumes}</object>'}


@pytest.fixture
def read_project(tmp_path):
    def write_and_read(objects, items='<item objectid="1"/>', configs=None, attributes=""):
        namespace = "http://schemas.microsoft.com/3dmanufacturing/core/2015/02"
        model = (
            f'<model xmlns="{namespace}" {attributes}><resources>{objects}</resources><build>{items}</build></model>'
        )
        with zipfile.ZipFile(tmp_path / "part.3mf", "w") as archive:
            link = f'<Relationship Type="{MODEL_RELATIONSHIP}" Target="/3D/3dmodel.model"/>'
            archive.writestr("_rels/.rels", f"<Relationships>{link}</Relationships>")
            archive.writestr("3D/3dmodel.model", model)
            for name, config in (configs or {}).items():
                archive.writestr(f"Metadata/{name}.config", f"<config>{config}</config>")
        return read_mesh(tmp_path / "part.3mf", None)

    return write_and_read


@pytest.mark.parametrize(
    ("prusa_type", "bambu_type", "expected"),
    [
        ("ModelPart", "normal_part", ADDED),
        ("NegativeVolume", "negative_part", SUBTRACTED),
        ("ParameterModifier", "modifier_part", IGNORED),
        ("SupportBlocker", "support_blocker", IGNORED),
        ("SupportEnforcer", "support_enforcer", IGNORED),
    ],
)
def test_volume_type_determines_whether_it_is_solid(read_project, prusa_type, bambu_type, expected):
    prusa = read_project(build_object(1, BLOCK + CUBE), configs=build_prusa_config("ModelPart", prusa_type))
    objects = build_object(2, BLOCK) + build_object(3, CUBE, "model" if expected == ADDED else "other")
    objects += '<object id="1"><components><component objectid="2"/><component objectid="3"/></components></object>'
    config = f'<object id="1"><part id="2" subtype="normal_part"/><part id="3" subtype="{bambu_type}"/></object>'
    mirrored = '<item objectid="1" transform="-1 0 0 0 1 0 0 0 1 0 0 0"/>'
    bambu = read_project(objects, mirrored, {"model_settings": config})
    assert (prusa.mesh.volume, bambu.mesh.volume) == pytest.approx((expected, expected))


def test_negative_volume_is_subtracted_only_from_its_object(read_project):
    objects = build_object(1, BLOCK + CUBE) + build_object(2, CUBE)
    items = '<item objectid="1"/><item objectid="2"/>'
    assert read_project(objects, items, build_prusa_config("ModelPart", "NegativeVolume")).mesh.volume == ADDED


@pytest.mark.parametrize(("value", "expected"), [("True", IGNORED), ("False", ADDED)])
@pytest.mark.parametrize(
    "setting",
    [
        '<metadatagroup><metadata name="cura:anti_overhang_mesh">{}</metadata></metadatagroup>',
        '<settings><setting key="infill_mesh">{}</setting></settings>',
    ],
)
def test_cura_auxiliary_meshes_are_excluded(read_project, setting, value, expected):
    objects = build_object(1, BLOCK) + build_object(2, CUBE, extra=setting.format(value))
    assert read_project(objects, '<item objectid="1"/><item objectid="2"/>').mesh.volume == pytest.approx(expected)


@pytest.mark.parametrize(
    ("volume_types", "message"),
    [
        (("ModelPart", "Hologram"), "unknown slicer type 'Hologram'"),
        (("ModelPart",) * 3, "triangles that object 1 does not have"),
        (("NegativeVolume",) * 2, "only negative volumes"),
    ],
)
def test_unusable_volumes_are_rejected(read_project, volume_types, message):
    with pytest.raises(InputError, match=message):
        read_project(build_object(1, BLOCK + CUBE), configs=build_prusa_config(*volume_types))


def test_build_transform_is_reported_in_a_note(read_project):
    assert read_project(build_object(1, BLOCK)).notes == ()
    (note,) = read_project(build_object(1, BLOCK), '<item objectid="1" transform="0 1 0 -1 0 0 0 0 1 128 90 0"/>').notes
    assert "may not be the CAD frame" in note and "moved by (128, 90, 0) mm, rotated by 90 degrees" in note


def test_an_extension_is_rejected_if_it_is_required_or_holds_geometry(read_project):
    declared = f'xmlns:p="{BEAM_LATTICE}"'
    assert read_project(build_object(1, BLOCK), attributes=declared).mesh.volume == IGNORED
    with pytest.raises(InputError, match=f"requires the 3MF extension {BEAM_LATTICE}"):
        read_project(build_object(1, BLOCK), attributes=f'{declared} requiredextensions="p"')
    with pytest.raises(InputError, match=f"requires the 3MF extension {BEAM_LATTICE}"):
        read_project(build_object(1, BLOCK, extra="<p:beamlattice/>"), attributes=declared)

"""The features of glTF that transform or add geometry."""

import json
import struct

import numpy as np
import pytest
import trimesh

from vacl_codegen.errors import InputError
from vacl_codegen.mesh.gltf import INSTANCING
from vacl_codegen.mesh.mesh_file import read_mesh

BOX = trimesh.creation.box(bounds=[(0, 0, 0), (8, 5, 2)])
COMPONENT_TYPES = {"uint8": 5121, "uint16": 5123, "float32": 5126}


class GlbWriter:
    """Starts as one node that holds BOX."""

    def __init__(self):
        self.binary, self.node = b"", {"mesh": 0}
        self.document = {"asset": {"version": "2.0"}, "bufferViews": [], "accessors": [], "scenes": [{"nodes": [0]}]}
        self.primitive = {"attributes": {"POSITION": self.add_accessor(BOX.vertices)}}
        self.primitive["indices"] = self.add_accessor(BOX.faces.reshape(-1, 1), "uint16")
        self.document |= {"nodes": [self.node], "meshes": [{"primitives": [self.primitive]}]}

    def add_view(self, values, dtype="float32", **keys):
        data = np.asarray(values, dtype).tobytes()
        self.document["bufferViews"].append(
            {"buffer": 0, "byteOffset": len(self.binary), "byteLength": len(data)} | keys
        )
        self.binary += data + bytes(-len(data) % 4)
        return len(self.document["bufferViews"]) - 1

    def add_accessor(self, values, dtype="float32", **keys):
        count, width = np.shape(values)
        layout = {"componentType": COMPONENT_TYPES[dtype], "type": {1: "SCALAR", 16: "MAT4"}.get(width, f"VEC{width}")}
        self.document["accessors"].append(layout | {"count": count, "bufferView": self.add_view(values, dtype)} | keys)
        return len(self.document["accessors"]) - 1

    def write_and_read(self, directory):
        text = json.dumps({"buffers": [{"byteLength": len(self.binary)}]} | self.document).encode()
        text += b" " * (-len(text) % 4)
        chunks = (
            struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(self.binary), b"BIN") + self.binary
        )
        (directory / "part.glb").write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks)
        return read_mesh(directory / "part.glb", "mm").mesh


@pytest.fixture
def glb():
    return GlbWriter()


@pytest.mark.parametrize("has_base", [True, False])
def test_sparse_values_replace_the_base(glb, tmp_path, has_base):
    rows = np.flatnonzero(BOX.vertices[:, 2] if has_base else BOX.vertices.any(axis=1))
    glb.document["accessors"][0]["sparse"] = {
        "count": len(rows),
        "indices": {"bufferView": glb.add_view(rows, "uint8"), "componentType": 5121},
        "values": {"bufferView": glb.add_view(BOX.vertices[rows] * [1, 1, 3])},
    }
    if not has_base:
        del glb.document["accessors"][0]["bufferView"]
    assert glb.write_and_read(tmp_path).volume == pytest.approx(240)


def test_instances_are_transformed_in_their_node_frame(glb, tmp_path):
    attributes = {
        "TRANSLATION": glb.add_accessor([[0, 0, 0], [8, 0, 1]]),
        "ROTATION": glb.add_accessor([[0, 0, 0, 1], [0, 0, 0.5**0.5, 0.5**0.5]]),
    }
    glb.node |= {"scale": [2, 2, 2], "extensions": {INSTANCING: {"attributes": attributes}}}
    assert glb.write_and_read(tmp_path).bounds == pytest.approx(np.array([[0, 0, 0], [16, 16, 6]]), abs=1e-4)


def test_a_camera_node_transforms_its_children_and_other_scenes_are_ignored(glb, tmp_path):
    glb.document["nodes"] += [{"camera": 0, "translation": [0, 0, 100], "children": [0]}, {"mesh": 0}]
    glb.document |= {"scenes": [{"nodes": [2]}, {"nodes": [1]}], "scene": 1}
    assert glb.write_and_read(tmp_path).bounds.tolist() == [[0, 0, 100], [8, 5, 102]]


def test_default_morph_weights_apply(glb, tmp_path):
    glb.primitive["targets"] = [{"POSITION": glb.add_accessor(BOX.vertices * [0, 0, 1])}]
    glb.document["meshes"][0]["weights"] = [0.5]
    assert glb.write_and_read(tmp_path).extents.tolist() == [8, 5, 3]


def test_joints_position_a_skinned_mesh(glb, tmp_path):
    is_top = BOX.vertices[:, 2:] > 0
    glb.primitive["attributes"]["JOINTS_0"] = glb.add_accessor(is_top * [1, 0, 0, 0], "uint8")
    glb.primitive["attributes"]["WEIGHTS_0"] = glb.add_accessor([[255, 0, 0, 0]] * 8, "uint8", normalized=True)
    glb.node |= {"skin": 0, "translation": [50, 0, 0]}
    glb.document["nodes"] += [{"children": [2]}, {"translation": [0, 0, 4]}]
    glb.document |= {"scenes": [{"nodes": [0, 1]}], "skins": [{"joints": [1, 2]}]}
    assert glb.write_and_read(tmp_path).bounds.tolist() == [[0, 0, 0], [8, 5, 6]]


def test_interleaved_positions_are_read_by_their_stride(glb, tmp_path):
    view = glb.add_view(np.hstack([np.ones((8, 2)), BOX.vertices]), byteStride=20)
    glb.document["accessors"][0] |= {"bufferView": view, "byteOffset": 8}
    assert glb.write_and_read(tmp_path).bounds.tolist() == BOX.bounds.tolist()


def test_triangle_strip_is_decoded(glb, tmp_path):
    tetrahedron = glb.add_accessor([[0, 0, 0], [6, 0, 0], [0, 6, 0], [0, 0, 6]])
    indices = glb.add_accessor([[0], [1], [2], [3], [0], [1]], "uint8")
    glb.primitive |= {"attributes": {"POSITION": tetrahedron}, "indices": indices, "mode": 5}
    assert glb.write_and_read(tmp_path).volume == pytest.approx(36)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"extensionsRequired": ["KHR_draco_mesh_compression"]}, "without compression"),
        ({"extensionsRequired": ["KHR_materials_unlit", "ACME_solids"]}, "extension ACME_solids"),
        ({"buffers": [{"uri": "part.bin"}]}, "external file 'part.bin'"),
        ({"nodes": [{"mesh": 0, "children": [0]}]}, "its own ancestor"),
    ],
)
def test_unsupported_geometry_is_rejected_with_its_cause(glb, tmp_path, keys, message):
    glb.document |= keys
    with pytest.raises(InputError, match=message):
        glb.write_and_read(tmp_path)

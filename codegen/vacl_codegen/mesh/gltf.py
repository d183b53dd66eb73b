"""Binary glTF 2.0 files. trimesh ignores sparse accessors, instances and morph weights, and fails on camera nodes."""

import base64
import re
import struct
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from vacl_codegen.arrays import Floats, Ints
from vacl_codegen.errors import InputError
from vacl_codegen.geometry.polygons import validate_vertex_indices
from vacl_codegen.mesh.raw_mesh import concatenate_meshes, transform_mesh, validate_triangle_count

COMPONENT_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
COMPONENT_COUNTS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
POINTS, TRIANGLES, TRIANGLE_STRIP, TRIANGLE_FAN = 0, 4, 5, 6
INSTANCING = "EXT_mesh_gpu_instancing"
# Extensions that are supported, and those that change only appearance.
ACCEPTED_EXTENSIONS = re.compile(rf"{INSTANCING}|KHR_mesh_quantization|[A-Z]+_(materials|texture|lights)_\w+")
MAX_ELEMENT_COUNT = 20_000_000

Index = Annotated[int, Meta(ge=0)]


class _Buffer(Struct):
    uri: str | None = None


class _BufferView(Struct, rename="camel"):
    buffer: Index
    byte_length: Index
    byte_offset: Index = 0
    byte_stride: Index = 0


class _SparseArray(Struct, rename="camel"):
    buffer_view: Index
    byte_offset: Index = 0
    component_type: int = 0  # of indices


class _Sparse(Struct):
    count: Index
    indices: _SparseArray
    values: _SparseArray


class _Accessor(Struct, rename="camel"):
    component_type: int
    type: str
    count: Annotated[int, Meta(ge=0, le=MAX_ELEMENT_COUNT)]
    buffer_view: Index | None = None
    byte_offset: Index = 0
    normalized: bool = False
    sparse: _Sparse | None = None


class Primitive(Struct):
    attributes: dict[str, Index]
    indices: Index | None = None
    mode: int = TRIANGLES
    targets: list[dict[str, Index]] = []
    extensions: dict[str, Any] = {}


class _Mesh(Struct):
    primitives: list[Primitive]
    weights: list[float] = []


class _Node(Struct):
    children: list[Index] = []
    mesh: Index | None = None
    skin: Index | None = None
    weights: list[float] = []
    matrix: list[float] | None = None
    translation: tuple[float, float, float] = (0, 0, 0)
    rotation: tuple[float, float, float, float] = (0, 0, 0, 1)
    scale: tuple[float, float, float] = (1, 1, 1)
    extensions: dict[str, Any] = {}


class _Skin(Struct, rename="camel"):
    joints: list[Index]
    inverse_bind_matrices: Index | None = None


class _Scene(Struct):
    nodes: list[Index] = []


class _Document(Struct, rename="camel"):
    accessors: list[_Accessor] = []
    buffers: list[_Buffer] = []
    buffer_views: list[_BufferView] = []
    meshes: list[_Mesh] = []
    nodes: list[_Node] = []
    skins: list[_Skin] = []
    scenes: list[_Scene] = []
    scene: Index = 0
    extensions_required: list[str] = []


class GlbFile:
    def __init__(self, data: bytes) -> None:
        magic, version, length, json_length = struct.unpack_from("<4sIII", data)
        if (magic, version) != (b"glTF", 2):
            raise InputError("not a binary glTF 2.0 file")
        if len(data) < length:
            raise InputError("truncated: shorter than its header declares")
        self.document = msgspec.json.decode(data[20 : 20 + json_length].rstrip(b"\0"), type=_Document)
        for name in self.document.extensions_required:
            if name.endswith("_compression"):
                raise InputError(f"uses {name}; export it without compression")
            if not ACCEPTED_EXTENSIONS.fullmatch(name):
                raise InputError(f"requires the glTF extension {name}, which vacl does not read; export it without")
        self._binary_chunk = memoryview(data)[28 + json_length : length]

    def read_accessor(self, index: int) -> NDArray[Any]:
        """(count, components), with sparse values substituted and normalized integers scaled."""
        accessor = self.document.accessors[index]
        dtype, width = np.dtype(COMPONENT_TYPES[accessor.component_type]), COMPONENT_COUNTS[accessor.type]
        values = np.zeros((accessor.count, width), dtype)
        if accessor.buffer_view is not None:
            values[:] = self._read_array(accessor.buffer_view, accessor.byte_offset, dtype, (accessor.count, width))
        if sparse := accessor.sparse:
            index_type = np.dtype(COMPONENT_TYPES[sparse.indices.component_type])
            rows = self._read_array(
                sparse.indices.buffer_view, sparse.indices.byte_offset, index_type, (sparse.count, 1)
            )
            shape = sparse.count, width
            values[rows[:, 0]] = self._read_array(sparse.values.buffer_view, sparse.values.byte_offset, dtype, shape)
        return np.maximum(values / np.iinfo(dtype).max, -1) if accessor.normalized else values

    def _read_array(self, view_index: int, offset: int, dtype: np.dtype[Any], shape: tuple[int, int]) -> NDArray[Any]:
        view = self.document.buffer_views[view_index]
        uri = self.document.buffers[view.buffer].uri
        if uri and not uri.startswith("data:"):
            raise InputError(f"its geometry is in the external file '{uri}'; export one self-contained .glb")
        buffer = memoryview(base64.b64decode(uri.partition(",")[2])) if uri else self._binary_chunk
        strides = view.byte_stride or dtype.itemsize * shape[1], dtype.itemsize
        return np.ndarray(shape, dtype, buffer[view.byte_offset :][: view.byte_length], offset, strides)

    def read_primitive(self, primitive: Primitive, morph_weights: list[float]) -> tuple[Floats, Ints]:
        """(n, 3) vertices in the mesh's own frame, and (m, 3) triangles. Points and lines give no triangles."""
        vertices = self.read_accessor(primitive.attributes["POSITION"]).astype(np.float64)
        for weight, target in zip(morph_weights, primitive.targets, strict=False):
            if weight and "POSITION" in target:
                vertices += weight * self.read_accessor(target["POSITION"])
        indices = np.arange(len(vertices)) if primitive.indices is None else self.read_accessor(primitive.indices)[:, 0]
        first = np.arange(max(len(indices) - 2, 0))
        if primitive.mode == TRIANGLES:
            faces = indices.reshape(-1, 3)
        elif primitive.mode == TRIANGLE_STRIP:
            faces = indices[np.column_stack([first, first + 1 + first % 2, first + 2 - first % 2])]
        elif primitive.mode == TRIANGLE_FAN:
            faces = indices[np.column_stack([first + 1, first + 2, 0 * first])]
        else:
            faces = np.zeros((0, 3), np.int64)
        if len(faces):
            validate_vertex_indices(vertices, faces)
        return vertices, faces.astype(np.int64)

    def read_scene(self) -> tuple[Floats, Ints]:
        """All triangles of the default scene."""
        transforms = dict(self._list_node_transforms())
        meshes, face_count, has_points = list[tuple[Floats, Ints]](), 0, False
        for index, transform in transforms.items():
            node = self.document.nodes[index]
            if node.mesh is None:
                continue
            mesh, instances = self.document.meshes[node.mesh], transform @ self._read_instances(node)
            for primitive in (candidate for candidate in mesh.primitives if "POSITION" in candidate.attributes):
                vertices, faces = self.read_primitive(primitive, node.weights or mesh.weights)
                has_points |= primitive.mode == POINTS
                if len(faces) == 0:
                    continue
                face_count += len(faces) * len(instances)
                validate_triangle_count(face_count)
                if node.skin is not None:
                    vertices, instances = self._apply_skin(node.skin, primitive, vertices, transforms), np.eye(4)[None]
                meshes += [transform_mesh(vertices, faces, matrix) for matrix in instances]
        validate_triangle_count(face_count, has_points)
        return concatenate_meshes(meshes)

    def _list_node_transforms(self) -> Iterator[tuple[int, Floats]]:
        nodes, scenes = self.document.nodes, self.document.scenes
        children = {child for node in nodes for child in node.children}
        roots = scenes[self.document.scene].nodes if scenes else sorted({*range(len(nodes))} - children)
        pending: list[tuple[int, Floats]] = [(root, np.eye(4)) for root in roots]
        visited = set[int]()
        for index, parent in pending:
            if index in visited:
                raise InputError(f"node {index} has two parents or is its own ancestor")
            visited.add(index)
            node = nodes[index]
            if node.matrix:
                transform = parent @ np.reshape(node.matrix, (4, 4)).T
            else:
                transform = (
                    parent
                    @ _compose_transforms(*(np.array([v]) for v in (node.translation, node.rotation, node.scale)))[0]
                )
            pending += [(child, transform) for child in node.children]
            yield index, transform

    def _read_instances(self, node: _Node) -> Floats:
        """(n, 4, 4) transforms in the node's frame."""
        attributes = node.extensions.get(INSTANCING, {}).get("attributes", {})
        count = max((self.document.accessors[index].count for index in attributes.values()), default=1)
        defaults = {"TRANSLATION": [0.0, 0, 0], "ROTATION": [0.0, 0, 0, 1], "SCALE": [1.0, 1, 1]}
        return _compose_transforms(
            *(
                self.read_accessor(attributes[name]) if name in attributes else np.tile(default, (count, 1))
                for name, default in defaults.items()
            )
        )

    def _apply_skin(self, index: int, primitive: Primitive, vertices: Floats, transforms: dict[int, Floats]) -> Floats:
        """The joints position a skinned mesh, and its own node's transform does not apply."""
        skin = self.document.skins[index]
        matrices = np.array([transforms[joint] for joint in skin.joints])
        if skin.inverse_bind_matrices is not None:
            matrices = matrices @ self.read_accessor(skin.inverse_bind_matrices)[: len(matrices)].reshape(-1, 4, 4).mT
        blended = np.zeros((len(vertices), 4, 4))
        for name, accessor in primitive.attributes.items():
            if name.startswith("JOINTS_"):
                weights = self.read_accessor(primitive.attributes[name.replace("JOINTS", "WEIGHTS")])
                blended += np.einsum("vk,vkij->vij", weights, matrices[self.read_accessor(accessor)])
        return np.asarray(np.matvec(blended[:, :3, :3], vertices) + blended[:, :3, 3])


def _compose_transforms(translations: Floats, quaternions: Floats, scales: Floats) -> Floats:
    matrices = np.tile(np.eye(4), (len(translations), 1, 1))
    matrices[:, :3, :3] = Rotation.from_quat(quaternions.astype(np.float64)).as_matrix() * scales[:, None, :]
    matrices[:, :3, 3] = translations
    return matrices

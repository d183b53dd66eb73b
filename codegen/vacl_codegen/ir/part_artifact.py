"""The compiled directory of CAD parts, with its trees and models."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np

from vacl_codegen.config.scene import Scene
from vacl_codegen.errors import InputError
from vacl_codegen.geometry.part import Part, Surface
from vacl_codegen.geometry.symmetry import Symmetry
from vacl_codegen.ir.artifact import Artifact, serialize_arrays
from vacl_codegen.ir.aspect_map import AspectMap
from vacl_codegen.ir.c_interface import ExpectedMacro
from vacl_codegen.ir.decision_tree import Tree
from vacl_codegen.ir.entry_points import CLASSIFY, LOCATE, EntryPoint, Library
from vacl_codegen.ir.manifest import CompileContext, Manifest
from vacl_codegen.ir.pose.model_fields import ModelParameters

MODEL, POSE_PARAMETERS = "check/model_{}.npz", "check/pose_{}.npz"


@dataclass(frozen=True)
class PartArtifact(Artifact[Manifest]):
    manifest_type = Manifest

    @property
    def settings(self) -> CompileContext:
        return self.manifest.context

    @cached_property
    def libraries(self) -> dict[EntryPoint, Library]:
        name, frame_layout = self.settings.name, self.settings.sensor.frame_layout
        return {
            entry: Library(name, entry, self.sources, frame_layout, record.kernels, record.workspace_bytes)
            for entry, record in ((CLASSIFY, self.manifest), (LOCATE, self.manifest.locate))
            if record
        }

    def _list_expected_macros(self) -> Iterator[ExpectedMacro]:
        context, prefix = self.settings, self.settings.name.upper()
        yield ExpectedMacro(f"{prefix}_ASPECT_COUNT", len(context.aspects), "design.aspects")
        for macro in context.constants.list_macros():
            yield ExpectedMacro(macro.name, macro.value, f"design.constants: {macro.key}")
        for entry, library in self.libraries.items():
            key = "workspace_bytes" if entry == CLASSIFY else f"{entry.name}.workspace_bytes"
            yield ExpectedMacro(f"{prefix}_{entry.name.upper()}_WORKSPACE_BYTES", library.workspace_bytes, key)

    @property
    def locate_elf(self) -> bytes:
        return self.get_elf(LOCATE)

    @cached_property
    def tree(self) -> Tree:
        return self.read_tree(CLASSIFY)

    @cached_property
    def locate_tree(self) -> Tree:
        return self.read_tree(LOCATE)

    def read_tree(self, entry: EntryPoint) -> Tree:
        return msgspec.json.decode(self.files[entry.tree], type=Tree)

    @cached_property
    def models(self) -> list[StoredModel]:
        return [StoredModel(self, index) for index in range(len(self.manifest.context.models))]

    def get_model(self, name: str | None) -> StoredModel:
        """`name` may be None if the artifact has only one model."""
        names = [model.name for model in self.manifest.context.models]
        if name not in names and (name is not None or len(names) > 1):
            raise InputError(f"specify one of the parts: {', '.join(names)}")
        return self.models[names.index(name) if name else 0]


@dataclass(frozen=True)
class StoredModel:
    artifact: PartArtifact
    index: int

    @cached_property
    def pose_parameters(self) -> ModelParameters:
        return self.artifact.read_arrays(POSE_PARAMETERS.format(self.index))

    @cached_property
    def _arrays(self) -> dict[str, np.ndarray]:
        return self.artifact.read_arrays(MODEL.format(self.index))

    def _get_symmetry(self, role: str) -> Symmetry:
        return Symmetry(self._arrays[f"{role}_rotations"], self._arrays[f"{role}_axes"])

    @property
    def scene(self) -> Scene:
        context = self.artifact.settings
        return msgspec.structs.replace(context.scene, stable_poses=context.models[self.index].rests)

    @cached_property
    def part(self) -> Part:
        arrays, diameter = self._arrays, self.artifact.manifest.context.models[self.index].diameter_mm
        surface = Surface.from_arrays(arrays["vertices"], arrays["triangles"], bool(arrays["closed"]))
        return Part(
            surface,
            arrays["face_indices"],
            self._get_symmetry("exact"),
            self._get_symmetry("near"),
            arrays["center"],
            diameter,
        )

    @cached_property
    def aspects(self) -> AspectMap:
        return AspectMap(
            self.artifact.manifest.context.aspects, self._arrays["bin_aspects"], self._get_symmetry("aspect")
        )


def _serialize_model(part: Part, aspects: AspectMap) -> bytes:
    symmetries = {"exact": part.symmetry, "near": part.approximate_symmetry, "aspect": aspects.symmetry}
    arrays = {
        "vertices": part.surface.vertices,
        "triangles": part.surface.triangles,
        "closed": np.array(part.surface.closed),
        "face_indices": part.face_indices,
        "center": part.center,
        "bin_aspects": aspects.bin_aspects,
        **{f"{role}_rotations": symmetry.rotations for role, symmetry in symmetries.items()},
        **{f"{role}_axes": symmetry.axes for role, symmetry in symmetries.items()},
    }
    return serialize_arrays(arrays)


def build_part_artifact(
    manifest: Manifest, parts: list[Part], maps: list[AspectMap], others: Mapping[str, str | bytes | Tree]
) -> PartArtifact:
    models = {MODEL.format(index): data for index, data in enumerate(map(_serialize_model, parts, maps, strict=True))}
    contents = {path: msgspec.json.encode(item) if isinstance(item, Tree) else item for path, item in others.items()}
    return PartArtifact.from_files(manifest, {**models, **contents})

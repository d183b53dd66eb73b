"""The roles that a slicer's 3MF project assigns to its volumes. The core model lists them all as plain triangles."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from xml.etree.ElementTree import Element, fromstring

from vacl_codegen.errors import InputError


class Role(Enum):
    SOLID = auto()
    NEGATIVE = auto()
    AUXILIARY = auto()  # a modifier, support, support blocker or support enforcer: not material of the part


# In lower case: PrusaSlicer's, and that of Bambu Studio and OrcaSlicer.
CONFIG_FILES = ("metadata/slic3r_pe_model.config", "metadata/model_settings.config")
ROLES = {
    **dict.fromkeys(("ModelPart", "normal_part"), Role.SOLID),
    **dict.fromkeys(("NegativeVolume", "negative_part"), Role.NEGATIVE),
    **dict.fromkeys(("ParameterModifier", "SupportBlocker", "SupportEnforcer"), Role.AUXILIARY),
    **dict.fromkeys(("modifier_part", "support_blocker", "support_enforcer"), Role.AUXILIARY),
}
CURA_AUXILIARY_SETTINGS = ("anti_overhang_mesh", "cutting_mesh", "infill_mesh", "support_mesh")


@dataclass(frozen=True)
class SlicerVolumes:
    is_project: bool
    triangle_ranges: dict[str, list[tuple[slice, Role]]]  # by object ID
    component_roles: dict[tuple[str, str], Role]  # by the IDs of the built object and of its component

    @classmethod
    def read_configs(cls, read_member: Callable[[str], bytes | None]) -> SlicerVolumes:
        """`read_member` gives a file of the archive by its lower-case name, or None."""
        configs = [fromstring(data) for name in CONFIG_FILES if (data := read_member(name))]
        ranges, component_roles = defaultdict(list), {}
        for entry in (entry for config in configs for entry in config.iterfind("object")):
            for volume in entry.iterfind("volume"):
                triangles = slice(int(volume.attrib["firstid"]), int(volume.attrib["lastid"]) + 1)
                ranges[entry.attrib["id"]].append((triangles, _get_role(volume)))
            for part in entry.iterfind("part"):
                component_roles[entry.attrib["id"], part.attrib["id"]] = _get_role(part)
        return cls(bool(configs), dict(ranges), component_roles)


def is_cura_auxiliary_setting(tag: str, attributes: dict[str, str]) -> bool:
    """Cura keeps settings in the object itself: as <metadata name="cura:KEY">, or formerly as <setting key="KEY">."""
    if tag == "metadata":
        return attributes.get("name") in [f"cura:{key}" for key in CURA_AUXILIARY_SETTINGS]
    return tag == "setting" and attributes.get("key") in CURA_AUXILIARY_SETTINGS


def _get_role(volume: Element) -> Role:
    metadata = {entry.get("key"): entry.get("value") for entry in volume.iterfind("metadata")}
    # Projects from before `volume_type` have only the flag `modifier`.
    default = "ParameterModifier" if metadata.get("modifier") == "1" else "ModelPart"
    name = volume.get("subtype") or metadata.get("volume_type") or default
    if name not in ROLES:
        raise InputError(f"has a volume of the unknown slicer type '{name}'; export the part as a plain mesh")
    return ROLES[name]

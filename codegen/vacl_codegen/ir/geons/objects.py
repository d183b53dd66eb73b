"""The object database: named objects as attached volumes, with priors."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from vacl_codegen.config.identifiers import make_c_identifier
from vacl_codegen.config.toml_file import convert_to_record, describe_unknown_name, read_toml
from vacl_codegen.errors import InputError
from vacl_codegen.geometry.geon_names import VOLUMES, normalize_name

DEFAULT_OBJECTS_PATH = Path(str(files(__package__) / "objects.toml"))
MAX_PARTS, MAX_OBJECTS = 6, 200


class ObjectPart(Struct, frozen=True):
    name: str
    volume: int
    attached: tuple[int, ...] = ()


class SearchTarget(Struct, frozen=True):
    """An object, or a volume as an object of one part."""

    name: str
    parts: tuple[ObjectPart, ...]
    prior: float = 0.0

    @property
    def identifier(self) -> str:
        return make_c_identifier(self.name).upper()


class _ObjectFile(Struct):
    object: Annotated[dict[str, dict[str, Any]], Meta(min_length=1, max_length=MAX_OBJECTS)]


class _ObjectEntry(Struct):
    volumes: Annotated[dict[str, str], Meta(min_length=1, max_length=MAX_PARTS)]
    attached: list[tuple[str, str]] | None = None
    prior: Annotated[float, Meta(gt=0)] | None = None


def read_objects(path: Path) -> list[SearchTarget]:
    """Priors are normalized to sum to 1."""
    tables = convert_to_record(read_toml(path), _ObjectFile, str(path)).object
    entries = {
        name: convert_to_record(values, _ObjectEntry, f"{path}: object '{name}'") for name, values in tables.items()
    }
    if len({entry.prior is None for entry in entries.values()}) > 1:
        raise InputError(f"{path}: give every object a 'prior', or none")
    total = sum(entry.prior or 1 for entry in entries.values())
    objects = [
        SearchTarget(name, _build_parts(entry, f"{path}: object '{name}'"), (entry.prior or 1) / total)
        for name, entry in entries.items()
    ]
    for key in (lambda target: normalize_name(target.name), lambda target: target.identifier):
        targets_by_key: dict[str, SearchTarget] = {}
        for target in [*list_volume_targets(), *objects]:
            if (other := targets_by_key.setdefault(key(target), target)) is not target:
                raise InputError(f"{path}: object '{target.name}' has the same normalized name as '{other.name}'")
    return objects


def _build_parts(entry: _ObjectEntry, source: str) -> tuple[ObjectPart, ...]:
    names = list(entry.volumes)
    for volume in entry.volumes.values():
        if normalize_name(volume) not in VOLUMES:
            raise InputError(f"{source}: unknown volume '{volume}'; known: {', '.join(VOLUMES)}")
    pairs = [(names[0], names[1])] if entry.attached is None and len(names) == 2 else entry.attached or []
    neighbors: list[set[int]] = [set() for _ in names]
    for pair in pairs:
        for name, other in (pair, pair[::-1]):
            if name not in names:
                raise InputError(f"{source}: 'attached' has an {describe_unknown_name('part', name, names)}")
            neighbors[names.index(name)] |= {names.index(other)} if other in names and other != name else set()
    reached = {0}
    for _ in names:
        reached = reached.union(*(neighbors[index] for index in reached))
    if disconnected := [name for index, name in enumerate(names) if index not in reached]:
        raise InputError(
            f"{source}: '{disconnected[0]}' is not attached to '{names[0]}'; list each joint in 'attached'"
        )
    return tuple(
        ObjectPart(name, VOLUMES.index(normalize_name(entry.volumes[name])), tuple(sorted(adjacent)))
        for name, adjacent in zip(names, neighbors, strict=True)
    )


def list_volume_targets() -> list[SearchTarget]:
    return [SearchTarget(name, (ObjectPart(name, volume),)) for volume, name in enumerate(VOLUMES)]


def select_targets(objects: list[SearchTarget], names: Sequence[str]) -> list[SearchTarget]:
    """The targets in `names`, or all if it is empty. Volumes come first, and include those of the selected objects."""
    all_targets = [*list_volume_targets(), *objects]
    selected = [
        all_targets[index] for index in sorted({find_target_index(name, all_targets) for name in names})
    ] or all_targets
    return [
        *(all_targets[volume] for volume in list_target_volumes(selected)),
        *(target for target in selected if target in objects),
    ]


def list_target_volumes(targets: Sequence[SearchTarget]) -> list[int]:
    return sorted({part.volume for target in targets for part in target.parts})


def find_target_index(name: str, targets: Sequence[SearchTarget]) -> int:
    names = [normalize_name(target.name) for target in targets]
    if not isinstance(name, str) or normalize_name(name) not in names:
        raise InputError(f"unknown target '{name}'; known: {', '.join(target.name for target in targets)}")
    return names.index(normalize_name(name))

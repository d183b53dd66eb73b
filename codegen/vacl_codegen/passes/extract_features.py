"""Feature values of simulated views, computed by the same C code that the firmware runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from vacl_codegen.arrays import Bools, Ints
from vacl_codegen.ir.kernels.regions import REGION_KERNELS
from vacl_codegen.ir.kernels.registry import (
    KERNEL_REGISTRY,
    SPARSE_KERNELS,
    list_workspace_items,
    resolve_prerequisites,
)
from vacl_codegen.ir.status import Status
from vacl_codegen.passes.cache import cache_pass
from vacl_codegen.passes.kernel_code import KernelCode
from vacl_codegen.render.views import Views
from vacl_codegen.workers import map_concurrently


@dataclass(frozen=True)
class FeatureMatrix:
    """Holds the views in which the part is found."""

    code: KernelCode
    views: Views
    values: Mapping[str, Ints] = field(compare=False)  # (views, outputs) by kernel; determined by the other fields

    @cached_property
    def _region_values(self) -> dict[str, Ints]:
        """The maps dominate the cost, so all kernels that read them are measured together, on first use."""
        return _measure_kernels(self.code, self.views, tuple(REGION_KERNELS))[1]

    def _get_kernel_values(self, name: str) -> Ints:
        return self.values[name] if name in self.values else self._region_values[name]

    def get_column(self, feature: str) -> Ints:
        kernel = KERNEL_REGISTRY[feature.partition(".")[0]]
        return self._get_kernel_values(kernel.name)[:, kernel.stored_outputs.index(feature)].astype(np.int32)

    def list_known_features(self, name: str, views: Ints | slice = slice(None)) -> tuple[list[str], Ints]:
        """The names and (views, features) values of a kernel's features and its prerequisites'."""
        kernels = resolve_prerequisites([name])
        values = np.hstack([self._get_kernel_values(each.name)[views, : len(each.features)] for each in kernels])
        return [feature for kernel in kernels for feature in kernel.features], np.ascontiguousarray(values, np.int32)


def extract_features(code: KernelCode, views: Views, kernel_names: Sequence[str] = SPARSE_KERNELS) -> FeatureMatrix:
    """Any region kernels that `kernel_names` omits are measured when the result is first asked for them."""
    is_found, values = _measure_kernels(code, views, tuple(kernel_names))
    if is_found.all():
        return FeatureMatrix(code, views, values)
    return FeatureMatrix(code, views[is_found], {name: rows[is_found] for name, rows in values.items()})


@cache_pass
def _measure_kernels(code: KernelCode, views: Views, names: tuple[str, ...]) -> tuple[Bools, dict[str, Ints]]:
    """Whether the part is found in each view, and the outputs of the kernels in `names` and of their prerequisites."""
    runner = code.get_runner(names)
    items = list_workspace_items(KERNEL_REGISTRY[name] for name in runner.kernels)
    column_indices = {item: index for index, item in enumerate(items)}
    columns = {
        kernel.name: [column_indices[item] for item in kernel.stored_outputs] for kernel in resolve_prerequisites(names)
    }

    def measure_chunk(chunk: Views) -> list[Ints]:
        statuses, workspaces = runner.measure_features(chunk.render(), list(columns))
        return [statuses, *(workspaces[:, kernel_columns] for kernel_columns in columns.values())]

    chunks = replace(views, is_plane_dense=False).split_chunks()
    statuses, *values = map(np.concatenate, zip(*map_concurrently(measure_chunk, chunks), strict=True))
    return np.asarray(statuses == Status.OK), dict(zip(columns, map(_narrow_values, values), strict=True))


def _narrow_values(values: Ints) -> Ints:
    """As int16 if that loses nothing, which nearly halves the memory and the cache entry."""
    narrow = values.astype(np.int16)
    return narrow if np.array_equal(narrow, values) else values

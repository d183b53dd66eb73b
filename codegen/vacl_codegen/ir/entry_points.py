"""The firmware's entry points. Each has its own tree, source file and ELF."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from vacl_codegen.config.frame_layout import FrameLayout
from vacl_codegen.ir.c_types import build_dtype, concatenate_includes
from vacl_codegen.ir.kernels.entries import Kernel


@dataclass(frozen=True)
class EntryPoint:
    name: str
    suffix: str  # of its file names
    features_type: str  # the struct of kernel results that its workspace starts with, without the model's name
    root_symbol: str = "{model}_{entry}"  # from which the linker keeps code, on a target with no reset handler

    def get_source_path(self, model: str) -> str:
        return f"src/{model}{self.suffix}.c"

    def get_elf_path(self, model: str) -> str:
        return f"{model}{self.suffix}.elf"

    @property
    def harness(self) -> str:
        return f"check/harness{self.suffix}.c"

    @property
    def main(self) -> str:
        return f"board/main{self.suffix}.c"

    @property
    def tree(self) -> str:
        return f"check/tree{self.suffix}.json"

    def count_feature_bytes(self, kernels: Iterable[Kernel]) -> int:
        return sum(kernel.result_bytes for kernel in kernels)


CLASSIFY = EntryPoint("classify", "", "classify_workspace")
LOCATE = EntryPoint("locate", "_locate", "locate_features")
FIND = EntryPoint("find", "", "find_workspace", "main")


@dataclass(frozen=True)
class Library:
    """The generated C of one entry point, with all that is needed to call it."""

    name: str  # the prefix of its symbols
    entry: EntryPoint
    files: Mapping[str, str]  # by path
    frame_layout: FrameLayout
    kernels: Sequence[str] = ()  # in the order of the workspace
    known_workspace_bytes: int | None = None  # avoids parsing the declaration

    @property
    def workspace_type(self) -> str:
        return f"{self.name}_{self.entry.name}_workspace"

    @cached_property
    def workspace_bytes(self) -> int:
        if self.known_workspace_bytes is not None:
            return self.known_workspace_bytes
        return build_dtype(self.declarations, self.workspace_type).itemsize

    @cached_property
    def declarations(self) -> str:
        return concatenate_includes(self.files, get_header_path(self.name))


def get_header_path(model: str) -> str:
    return f"src/{model}.h"

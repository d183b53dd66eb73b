"""The loadable sections and the symbols of an ELF file."""

import io
from dataclasses import dataclass

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from vacl_codegen.errors import InputError

SHF_ALLOC = 0x2


@dataclass(frozen=True)
class ElfImage:
    machine: str  # the ELF e_machine name
    sections: dict[int, bytes]  # by address
    addresses: dict[str, int]  # of symbols
    sizes: dict[str, int]

    @classmethod
    def read(cls, elf: bytes) -> ElfImage:
        try:
            file = ELFFile(io.BytesIO(elf))
            sections = [section for section in file.iter_sections() if section["sh_type"] != "SHT_NOBITS"]
            symbol_tables = [section for section in sections if isinstance(section, SymbolTableSection)]
            symbols = [symbol for table in symbol_tables for symbol in table.iter_symbols()]
            return cls(
                file["e_machine"],
                {section["sh_addr"]: section.data() for section in sections if section["sh_flags"] & SHF_ALLOC},
                {symbol.name: symbol["st_value"] for symbol in symbols},
                {symbol.name: symbol["st_size"] for symbol in symbols},
            )
        except ELFError as error:
            raise InputError(f"the firmware is not a valid ELF file: {error}") from error

    @property
    def flash_bytes(self) -> int:
        return sum(len(data) for data in self.sections.values())

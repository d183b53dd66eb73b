"""The instruction sets that the emulator runs, and their calling conventions."""

from dataclasses import dataclass
from types import ModuleType

import unicorn
from unicorn import arm64_const, arm_const, riscv_const, x86_const


@dataclass(frozen=True)
class Architecture:
    elf_name: str
    arch: int
    mode: int
    constants: ModuleType  # unicorn's, which name the CPU models
    argument_registers: tuple[int, ...]
    result_register: int
    stack_pointer: int
    link_register: int | None  # None where calls push their return address
    word_bytes: int


ARCHITECTURES = {
    "thumb": Architecture(
        "EM_ARM",
        unicorn.UC_ARCH_ARM,
        unicorn.UC_MODE_THUMB,  # with UC_MODE_MCLASS added, the CPU model is ignored
        arm_const,
        (arm_const.UC_ARM_REG_R0, arm_const.UC_ARM_REG_R1, arm_const.UC_ARM_REG_R2, arm_const.UC_ARM_REG_R3),
        arm_const.UC_ARM_REG_R0,
        arm_const.UC_ARM_REG_SP,
        arm_const.UC_ARM_REG_LR,
        4,
    ),
    "riscv32": Architecture(
        "EM_RISCV",
        unicorn.UC_ARCH_RISCV,
        unicorn.UC_MODE_RISCV32,
        riscv_const,
        tuple(riscv_const.UC_RISCV_REG_A0 + index for index in range(8)),
        riscv_const.UC_RISCV_REG_A0,
        riscv_const.UC_RISCV_REG_SP,
        riscv_const.UC_RISCV_REG_RA,
        4,
    ),
    "x86_64": Architecture(
        "EM_X86_64",
        unicorn.UC_ARCH_X86,
        unicorn.UC_MODE_64,
        x86_const,
        (
            x86_const.UC_X86_REG_RDI,
            x86_const.UC_X86_REG_RSI,
            x86_const.UC_X86_REG_RDX,
            x86_const.UC_X86_REG_RCX,
            x86_const.UC_X86_REG_R8,
            x86_const.UC_X86_REG_R9,
        ),
        x86_const.UC_X86_REG_RAX,
        x86_const.UC_X86_REG_RSP,
        None,
        8,
    ),
    "aarch64": Architecture(
        "EM_AARCH64",
        unicorn.UC_ARCH_ARM64,
        unicorn.UC_MODE_ARM,
        arm64_const,
        tuple(arm64_const.UC_ARM64_REG_X0 + index for index in range(8)),
        arm64_const.UC_ARM64_REG_X0,
        arm64_const.UC_ARM64_REG_SP,
        arm64_const.UC_ARM64_REG_LR,
        8,
    ),
}

"""The processors that vacl builds for. A `Target` holds all that vacl knows about one."""

import platform
from dataclasses import dataclass, replace

HOST_MACHINE = "aarch64" if platform.machine().lower() in ("aarch64", "arm64") else "x86_64"
ARM_FLASH, ARM_RAM = "0x00000000", "0x20000000"  # in board/cortex_m.ld


@dataclass(frozen=True)
class QemuBoard:
    name: str
    options: tuple[str, ...] = ()
    flash: str = ARM_FLASH  # the boot address
    ram: str = ARM_RAM  # the address of 16 MB of RAM
    program: str = "qemu-system-arm"
    debian_package: str = "qemu-system-arm"


@dataclass(frozen=True)
class Target:
    core: str
    architecture: str  # a key of the emulator's ARCHITECTURES
    emulator_cpu: str | None  # the name of unicorn's constant for the CPU model
    zig_flags: tuple[str, ...]
    cc_flags: tuple[str, ...]  # for a compiler that takes GCC's options
    board_files: str  # the stem, in board/, of its linker script and of any start-up code
    qemu_board: QemuBoard | None
    test_instructions: float  # load, compare and branch
    test_bytes: float  # the same, and the leaf that it adds; the real size is measured after linking
    streams: bool = False  # the target implies --stream

    @property
    def boots(self) -> bool:
        return self.qemu_board is not None


def _make_cortex_m_target(
    core: str, zig_cpu: str, fpu: str | None, emulator_cpu: str, qemu_board: QemuBoard, test_instructions: float = 3
) -> Target:
    """`zig_cpu` must name the FPU: a bare cortex_m4 silently calls soft-float helpers."""
    float_flags = (f"-mfpu={fpu}", "-mfloat-abi=hard") if fpu else ("-mfloat-abi=soft",)
    return Target(
        core=core,
        architecture="thumb",
        emulator_cpu=f"UC_CPU_ARM_CORTEX_{emulator_cpu}",
        zig_flags=("-target", f"thumb-freestanding-{'eabihf' if fpu else 'eabi'}", f"-mcpu={zig_cpu}"),
        cc_flags=("-mthumb", f"-mcpu={core}", *float_flags),
        board_files="cortex_m",
        qemu_board=qemu_board,
        test_instructions=test_instructions,
        test_bytes=19,
    )


# A Cortex-M0, which has the instruction set of the M0+, with enough memory for a frame and the models.
_MICROBIT = QemuBoard(
    "microbit", ("-global", "nrf51-soc.sram-size=16777216", "-global", "nrf51-soc.flash-size=4194304")
)
_AN386, _AN500 = QemuBoard("mps2-an386", ram="0x21000000"), QemuBoard("mps2-an500", ram="0x60000000")
_AN505 = QemuBoard("mps2-an505", flash="0x10000000", ram="0x80000000")

TARGETS = {
    "cortex-m0plus": _make_cortex_m_target("cortex-m0plus", "cortex_m0plus", None, "M0", _MICROBIT, 5),
    "cortex-m4": _make_cortex_m_target("cortex-m4", "cortex_m4+vfp4d16sp", "fpv4-sp-d16", "M4", _AN386),
    # Single precision, so that the image also runs on chips without a double-precision FPU.
    "cortex-m7": _make_cortex_m_target("cortex-m7", "cortex_m7+fp_armv8d16sp", "fpv5-sp-d16", "M7", _AN500),
    "cortex-m33": _make_cortex_m_target("cortex-m33", "cortex_m33+dsp+fp_armv8d16sp", "fpv5-sp-d16", "M33", _AN505),
    "rv32imc": Target(
        core="rv32imc",
        architecture="riscv32",
        emulator_cpu="UC_CPU_RISCV32_SIFIVE_E31",  # no FPU
        zig_flags=("-target", "riscv32-freestanding-none", "-mcpu=generic_rv32+m+c"),
        cc_flags=("-march=rv32imc", "-mabi=ilp32"),
        board_files="riscv",
        qemu_board=QemuBoard(
            "virt", ("-bios", "none"), program="qemu-system-riscv32", debian_package="qemu-system-misc"
        ),
        test_instructions=3,
        test_bytes=19,
    ),
    "host": Target(
        core=HOST_MACHINE,
        architecture=HOST_MACHINE,
        emulator_cpu=None,
        zig_flags=("-target", f"{HOST_MACHINE}-freestanding-none", "-mcpu=baseline"),
        cc_flags=("-static", "-fno-pie", "-no-pie"),
        board_files="host",
        qemu_board=None,
        test_instructions=2,
        test_bytes=20,
    ),
}
# Its instructions are counted on a Cortex-M4, as a proxy for the pipeline.
TARGETS["datacube"] = replace(TARGETS["cortex-m4"], streams=True)

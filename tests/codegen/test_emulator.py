import pytest

from vacl_codegen.config.targets import HOST_MACHINE, TARGETS
from vacl_codegen.errors import CheckError, InputError
from vacl_codegen.execution.elf_image import ElfImage
from vacl_codegen.execution.emulator import Emulator
from vacl_codegen.execution.toolchain import Toolchain
from vacl_runtime import read_runtime_file

# Each takes a count n of at least 1, and has 16- and 32-bit instructions or the equivalent.
THUMB = "push {r4, r5}; 1: cmp r0, #1000; it gt; addgt.w r1, r1, #1; subs r0, #1; bne 1b; pop {r4, r5}; bx lr"
THUMB_1 = "push {r4, r5}; 1: cmp r0, #100; dsb; nop; subs r0, #1; bne 1b; pop {r4, r5}; bx lr"
RISCV = "sw s0, -8(sp); 1: slti a1, a0, 1000; nop; lui a2, 0x12345; addi a0, a0, -1; bnez a0, 1b; lw s0, -8(sp); ret"
HOST = {
    "x86_64": "push %rbx; 1: cmp $1000, %edi; nop; nop; dec %edi; jnz 1b; pop %rbx; ret",
    "aarch64": "str x19, [sp, #-16]!; 1: cmp w0, #1000; nop; nop; subs w0, w0, #1; b.ne 1b; ldr x19, [sp], #16; ret",
}


def build_emulator(target, body):
    toolchain = Toolchain.from_options(target, None)
    files = {"f.c": f"void f(void);\n{body}", "link.ld": read_runtime_file(f"board/{toolchain.target.board_files}.ld")}
    return Emulator(ElfImage.read(toolchain.link_elf(files, "f")), toolchain.target)


CODE = dict.fromkeys(["cortex-m4", "cortex-m7", "cortex-m33"], THUMB)
CODE |= {"cortex-m0plus": THUMB_1, "rv32imc": RISCV, "host": HOST[HOST_MACHINE]}


@pytest.mark.parametrize("target", CODE)
def test_counts_are_exact_even_for_skipped_conditionals(target):
    lines = CODE[target].replace("; ", r"\n")
    emulator = build_emulator(target, f'__attribute__((naked)) void f(void) {{ __asm__("{lines}"); }}')
    assert [emulator.call("f", count).instructions for count in (1, 10, 500)] == [8, 53, 2503]
    assert emulator.call("f", 1).stack_bytes in (8, 16)


def test_unsupported_instruction_is_reported():
    emulator = build_emulator("cortex-m4", "void f(void) { volatile int a = 6, b = 3; a = a / b; }")
    emulator.call("f")
    with pytest.raises(CheckError, match="crashed"):
        Emulator(emulator.image, TARGETS["cortex-m0plus"]).call("f")


def test_read_of_unmapped_memory_is_reported():
    emulator = build_emulator("cortex-m4", "void f(void) { (void)*(volatile int *)0x30000000; }")
    with pytest.raises(CheckError, match="crashed"):
        emulator.call("f")


def test_image_for_another_architecture_is_rejected():
    with pytest.raises(InputError, match="--cc"):
        Emulator(build_emulator("host", "void f(void) {}").image, TARGETS["cortex-m4"])

/* Flash at 0 and RAM at 0x20000000, as on Arm's MPS2 boards. The sizes only have to hold the largest frame. */
MEMORY
{
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 4M
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 16M
}

SECTIONS
{
    .text : { KEEP(*(.vectors)) *(.text .text.*) *(.rodata .rodata.*) } > FLASH
    .bss (NOLOAD) : { bss_start = .; *(.bss .bss.* COMMON) . = ALIGN(8); bss_end = .; } > RAM
    stack_top = bss_end + 32K;
    /DISCARD/ : { *(.ARM.exidx* .ARM.extab* .comment .debug*) }
}

/* Both in the memory of QEMU's virt board. The sizes only have to hold the largest frame. */
MEMORY
{
    FLASH (rx) : ORIGIN = 0x80000000, LENGTH = 4M
    RAM (rw) : ORIGIN = 0x80400000, LENGTH = 16M
}

SECTIONS
{
    .text : { KEEP(*(.vectors)) *(.text .text.*) *(.rodata .rodata.* .srodata .srodata.*) } > FLASH
    .bss (NOLOAD) : { bss_start = .; *(.sbss .sbss.* .bss .bss.* COMMON) . = ALIGN(16); bss_end = .; } > RAM
    stack_top = bss_end + 32K;
    /DISCARD/ : { *(.eh_frame* .comment .debug*) }
}

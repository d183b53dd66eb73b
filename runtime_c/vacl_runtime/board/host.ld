/* The entry point alone, for the emulator to count. To run it on this machine, link src/ into your own program. */
SECTIONS
{
    . = 0x10000;
    .text : { KEEP(*(.text.*_track .text.*_next_view)) *(.text .text.*) *(.rodata .rodata.*) }
    /DISCARD/ : { *(.eh_frame* .note* .comment .debug*) }
}

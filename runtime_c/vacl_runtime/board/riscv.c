/* Minimal startup code for a RISC-V core in machine mode. It assumes that the program has no initialized data. */
#include <stdint.h>

extern uint32_t bss_start[], bss_end[];
int main(void);
void reset(void), start(void), on_fault(void);

__attribute__((weak)) void on_fault(void)
{
    for (;;) {
    }
}

void start(void)
{
    volatile uint32_t *word;
    for (word = bss_start; word < bss_end; word++) {
        *word = 0;
    }
    main();
    on_fault();
}

__attribute__((naked, section(".vectors"), used)) void reset(void)
{
    __asm__("la sp, stack_top\n"
            "la t0, 1f\n"
            ".word 0x30529073\n" /* csrw mtvec, t0, which plain rv32imc does not assemble */
            "j start\n"
            ".balign 4\n"
            "1: j on_fault");
}

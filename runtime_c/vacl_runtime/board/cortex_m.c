/* Minimal startup code for a Cortex-M. It assumes that the program has no initialized data. */
#include <stdint.h>

extern uint32_t bss_start[], bss_end[], stack_top[];
int main(void);
void reset(void), on_fault(void);

#define CPACR (*(volatile uint32_t *)0xE000ED88) /* the coprocessor access control register */
#define CPACR_FPU_ACCESS (0xFu << 20)

__attribute__((weak)) void on_fault(void)
{
    for (;;) {
    }
}

void reset(void)
{
    volatile uint32_t *word;
#ifdef __ARM_FP
    CPACR |= CPACR_FPU_ACCESS; /* without it the first float instruction faults */
    __asm__ volatile("dsb\n isb");
#endif
    for (word = bss_start; word < bss_end; word++) {
        *word = 0;
    }
    main();
    on_fault();
}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[3])(void); /* reset, NMI, hard fault */
} vectors = {.stack = stack_top, .handlers = {reset, on_fault, on_fault}};

/* For firmware under QEMU: reads the file "input" on the host, writes "output", and ends the run. */
#include <stddef.h>
#include <stdint.h>

enum { SYS_OPEN = 1, SYS_WRITE = 5, SYS_READ = 6, SYS_EXIT = 0x18 };
enum { READ_BINARY = 1, WRITE_BINARY = 5 };
enum { STOPPED_BY_ERROR = 0x20023, STOPPED_BY_EXIT = 0x20026 };

static uintptr_t call_host(uintptr_t operation, uintptr_t argument)
{
#ifdef __riscv
    register uintptr_t first __asm__("a0") = operation, second __asm__("a1") = argument;
    /* The three must be full-size instructions, and in one page. */
    __asm__ volatile(".balign 16\n.option push\n.option norvc\nslli x0, x0, 31\nebreak\nsrai x0, x0, 7\n.option pop"
                     : "+r"(first)
                     : "r"(second)
                     : "memory");
#else
    register uintptr_t first __asm__("r0") = operation, second __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xAB" : "+r"(first) : "r"(second) : "memory");
#endif
    return first;
}

static uintptr_t call_host_with_block(uintptr_t operation, uintptr_t first, uintptr_t second, uintptr_t third)
{
    volatile uintptr_t block[3];
    block[0] = first;
    block[1] = second;
    block[2] = third;
    return call_host(operation, (uintptr_t)block);
}

/* Returns whether `size` bytes were read. */
static inline int host_read(void *data, size_t size)
{
    static uintptr_t file;
    file = file ? file : call_host_with_block(SYS_OPEN, (uintptr_t)"input", READ_BINARY, sizeof "input" - 1);
    return call_host_with_block(SYS_READ, file, (uintptr_t)data, size) == 0;
}

static inline void host_write(const void *data, size_t size)
{
    static uintptr_t file;
    file = file ? file : call_host_with_block(SYS_OPEN, (uintptr_t)"output", WRITE_BINARY, sizeof "output" - 1);
    call_host_with_block(SYS_WRITE, file, (uintptr_t)data, size);
}

static inline void host_exit(void)
{
    call_host(SYS_EXIT, STOPPED_BY_EXIT);
}

void on_fault(void);

void on_fault(void)
{
    call_host(SYS_EXIT, STOPPED_BY_ERROR);
}

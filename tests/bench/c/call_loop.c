/* Calls `function` once for each of the `row_count` rows of arguments, so that the timing excludes Python. */
#include <stddef.h>
#include <stdint.h>

/* Every entry point takes at most six pointers or integers, which x86-64 and AArch64 both pass in registers. */
typedef void entry_point(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

void run_call_loop(entry_point *function, const uintptr_t (*rows)[6], size_t row_count)
{
    for (size_t index = 0; index < row_count; index++) {
        const uintptr_t *arguments = rows[index];
        function(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
    }
}

/* What a file of entries/ is given, and what it defines. The build sets MODEL, MODEL_HEADER and the layout. */
#include <stddef.h>
#include <stdint.h>

#define PIXELS (WIDTH * HEIGHT)

#define CONCATENATE(model, name) model##_##name
#define EXPAND_AND_CONCATENATE(model, name) CONCATENATE(model, name)
#define MODEL_SYMBOL(name) EXPAND_AND_CONCATENATE(MODEL, name)

#define REQUIRE(condition) ((condition) ? (void)0 : fail_assertion(#condition))
#define HASH_OUTPUT(value) hash_output(&(value), sizeof(value))

/* Calls the entry point, hashes all its outputs, and returns its status. Any other argument is made from the
 * PARAMETER_BYTES of `parameters`. It is called twice for each frame, and must give the same hash both times. */
int call_entry(const SAMPLE_TYPE *frame, const uint8_t *parameters, int is_repeat);

/* Allocates exactly `bytes`, with a poison byte that differs between the two calls. It is freed after each call. */
void *allocate_poisoned(size_t bytes);
void hash_output(const void *value, size_t bytes);
void fail_assertion(const char *condition);

int run_trial(const uint16_t *frame, const uint8_t *parameters);

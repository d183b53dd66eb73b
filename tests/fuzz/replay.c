/* Runs the cases in the named files, each its parameters and then its frame, and prints each status. */
#include "trial.h"

#include <stdio.h>
#include <stdlib.h>

int main(int count, char **paths)
{
    uint8_t parameters[PARAMETER_BYTES];
    uint16_t *frame = malloc(PIXELS * sizeof *frame);
    while (--count > 0) {
        FILE *file = fopen(*++paths, "rb");
        REQUIRE(file != NULL);
        while (fread(parameters, sizeof parameters, 1, file) && fread(frame, PIXELS * sizeof *frame, 1, file)) {
            printf("%d\n", run_trial(frame, parameters));
            fflush(stdout);
        }
        fclose(file);
    }
    free(frame);
    return 0;
}

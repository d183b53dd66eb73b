/* Directions as bins of a cube of equal angles, 36 to a side or any divisor of that. */
#ifndef VACL_POSE_CUBE_MAP_C
#define VACL_POSE_CUBE_MAP_C

#include <stdint.h>

#include "generated/vacl_model.h"

#include "pose/algebra.c"

#define CUBE_SIDE 36

static int32_t find_direction_bin(const vacl_model *model, const float *direction, int32_t side)
{
    int32_t k, axis = 0, bin;
    for (k = 1; k < 3; k++) {
        axis = absolute_value(direction[k]) > absolute_value(direction[axis]) ? k : axis;
    }
    bin = 2 * axis + (direction[axis] < 0.0f);
    for (k = 1; k < 3; k++) {
        const float tangent = direction[(axis + k) % 3] / absolute_value(direction[axis]);
        int32_t index = tangent >= 0.0f ? side / 2 : 0;
        while (index < side - 1 && tangent >= model->cube_edges[(index + 1) * (CUBE_SIDE / side) - 1]) {
            index++;
        }
        bin = bin * side + index;
    }
    return bin;
}

#endif

#include "bias.h"

kernel void scale(global const int *x, int by, global int *y) {
    y[get_global_id(0)] = by * x[get_global_id(0)] + BIAS * SIGN;
}

/* Where a grid has two axes, the second is the head. */
#include "../grid.cuh"

#include <math.h>
#include <stdint.h>

__device__ float from_bf16(uint16_t bits) {
    return __uint_as_float((uint32_t)bits << 16);
}

__global__ void score(const uint16_t *query, const uint16_t *keys, int depth, float scale,
                  float *scores) {
    size_t token = grid_column(), head = grid_row();
    float sum = 0;
    for (int d = 0; d < depth; d++)
        sum += from_bf16(query[head * depth + d]) * from_bf16(keys[token * depth + d]);
    scores[own_element()] = scale * sum;
}

/* Leaves the dividing by the total to the end. */
__global__ void softmax(float *scores, int tokens, float2 *peak_and_total) {
    float *row = scores + grid_column() * tokens;
    float peak = -INFINITY, total = 0;
    for (int token = 0; token < tokens; token++)
        peak = fmaxf(peak, row[token]);
    for (int token = 0; token < tokens; token++)
        total += row[token] = expf(row[token] - peak);
    peak_and_total[grid_column()] = make_float2(peak, total);
}

__global__ void weigh(const float *weights, const uint16_t *values, int tokens,
                  float *weighed) {
    size_t d = grid_column(), head = grid_row(), depth = grid_columns();
    float sum = 0;
    for (int token = 0; token < tokens; token++)
        sum += weights[head * tokens + token] * from_bf16(values[token * depth + d]);
    weighed[own_element()] = sum;
}

__global__ void merge(const float2 *page, const float *page_weighed, float *peak,
                  float *total, float *weighed) {
    size_t at = own_element();
    float2 own = page[grid_row()];
    float higher = fmaxf(peak[at], own.x), before = expf(peak[at] - higher), now = expf(own.x - higher);
    peak[at] = higher;
    total[at] = before * total[at] + now * own.y;
    weighed[at] = before * weighed[at] + now * page_weighed[at];
}

/* A sequence without tokens gives zeros. */
__global__ void divide(const float *weighed, const float *total, float *out) {
    size_t at = grid_column();
    out[at] = total[at] == 0 ? 0 : weighed[at] / total[at];
}

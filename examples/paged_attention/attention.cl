/* Where a grid has two axes, the second is the head. */

/* No kernel here casts a pointer to a wider type, so a page is used where it lies. */
#define CHIPD_ALIGNMENT 1

float from_bf16(ushort bits) {
    return as_float((uint)bits << 16);
}

size_t own_element(void) {
    return get_global_id(1) * get_global_size(0) + get_global_id(0);
}

kernel void score(global const ushort *query, global const ushort *keys, int depth, float scale,
                  global float *scores) {
    size_t token = get_global_id(0), head = get_global_id(1);
    float sum = 0;
    for (int d = 0; d < depth; d++)
        sum += from_bf16(query[head * depth + d]) * from_bf16(keys[token * depth + d]);
    scores[own_element()] = scale * sum;
}

/* Leaves the dividing by the total to the end. */
kernel void softmax(global float *scores, int tokens, global float2 *peak_and_total) {
    global float *row = scores + get_global_id(0) * tokens;
    float peak = -INFINITY, total = 0;
    for (int token = 0; token < tokens; token++)
        peak = fmax(peak, row[token]);
    for (int token = 0; token < tokens; token++)
        total += row[token] = exp(row[token] - peak);
    peak_and_total[get_global_id(0)] = (float2)(peak, total);
}

kernel void weigh(global const float *weights, global const ushort *values, int tokens,
                  global float *weighed) {
    size_t d = get_global_id(0), head = get_global_id(1), depth = get_global_size(0);
    float sum = 0;
    for (int token = 0; token < tokens; token++)
        sum += weights[head * tokens + token] * from_bf16(values[token * depth + d]);
    weighed[own_element()] = sum;
}

kernel void merge(global const float2 *page, global const float *page_weighed, global float *peak,
                  global float *total, global float *weighed) {
    size_t at = own_element();
    float2 own = page[get_global_id(1)];
    float higher = fmax(peak[at], own.x), before = exp(peak[at] - higher), now = exp(own.x - higher);
    peak[at] = higher;
    total[at] = before * total[at] + now * own.y;
    weighed[at] = before * weighed[at] + now * page_weighed[at];
}

/* A sequence without tokens gives zeros. */
kernel void divide(global const float *weighed, global const float *total, global float *out) {
    size_t at = get_global_id(0);
    out[at] = total[at] == 0 ? 0 : weighed[at] / total[at];
}

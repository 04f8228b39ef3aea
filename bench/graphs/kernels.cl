// The children of the orchestrations, each for one work-item. The floor runs the first too.

// These cast no pointer, so the views of their small rows need no copy.
#define CHIPD_ALIGNMENT 1

kernel void count_up(global uint *words) {
    words[0] += 1;
}

kernel void mix_three(global const uint *a, global const uint *b, global uint *c) {
    *c += *a ^ *b;
}

kernel void add_amount(global const uint *in, uint amount, global uint *out) {
    *out = *in + amount;
}

kernel void spin(uint turns, global uint *words) {
    uint state = words[1];
    for (uint i = 0; i < turns; i++)
        state = state * state + i;
    words[0] += 1;
    words[1] = state;
}

/* Views share a byte if a sum of strides, each taken a bounded number of times, can come to a given
 * distance. A search solves that equation. It takes the longest strides first, which leaves few
 * choices for real arrays. */
#include "core/tensor/view_overlap.h"

#include "core/base/error.h"

#define MAX_TRIES 100000

typedef __int128 wide;

struct term {
    wide step, most;  /* it is taken 0 to `most` times */
    wide reach, unit; /* the largest sum and the common divisor of this term and those after it */
};

struct equation {
    struct term terms[2 * CHIPD_MAX_RANK + 2];
    size_t count;
    long tries;
};

static wide magnitude(int64_t stride) {
    return stride < 0 ? -(wide)stride : stride;
}

/* add_term() keeps the terms sorted by falling step, and merges those of one step. */
static void add_term(struct equation *equation, wide step, wide most) {
    if (!step || !most)
        return;
    size_t at = 0;
    while (at < equation->count && equation->terms[at].step > step)
        at++;
    if (at == equation->count || equation->terms[at].step != step) {
        for (size_t i = equation->count++; i > at; i--)
            equation->terms[i] = equation->terms[i - 1];
        equation->terms[at] = (struct term){.step = step};
    }
    equation->terms[at].most += most;
}

static wide common_divisor(wide a, wide b) {
    while (b) {
        wide rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as there are terms
static bool can_reach(struct equation *equation, size_t first, wide distance) {
    const struct term *term = &equation->terms[first];
    if (first == equation->count)
        return distance == 0;
    if (distance < 0 || distance > term->reach || distance % term->unit)
        return false;
    wide others = term->reach - term->step * term->most;
    wide times = distance / term->step < term->most ? distance / term->step : term->most;
    for (; times >= 0 && distance - times * term->step <= others; times--) {
        equation->tries++;
        if (equation->tries > MAX_TRIES ||
            can_reach(equation, first + 1, distance - times * term->step))
            return true;
    }
    return false;
}

static bool has_solution(struct equation *equation, wide distance) {
    wide reach = 0, unit = 0;
    for (size_t i = equation->count; i--;) {
        struct term *term = &equation->terms[i];
        reach += term->step * term->most;
        unit = common_divisor(term->step, unit);
        term->reach = reach;
        term->unit = unit;
    }
    return can_reach(equation, 0, distance);
}

static void add_view(struct equation *equation, const struct view *view) {
    int64_t strides[CHIPD_MAX_RANK];
    view_strides(view, strides);
    for (uint32_t i = 0; i < view->rank; i++)
        add_term(equation, magnitude(strides[i]), view->shape[i] - 1);
    add_term(equation, 1, (wide)type_size(view->type) - 1);
}

/* views_overlap() asks whether steps forwards from the start of `a`, and backwards from the end of
 * `b`, can meet at one byte. */
bool views_overlap(const struct view *a, const struct view *b) {
    struct extent first, second;
    if (view_measure(a, &first) || view_measure(b, &second) || !extents_overlap(first, second))
        return false;
    struct equation equation = {.count = 0};
    add_view(&equation, a);
    add_view(&equation, b);
    return has_solution(&equation, (wide)second.end - 1 - first.start);
}

/* view_overlaps_itself() tries each axis as the first on which two indices differ. They differ by 1
 * or more there, and by anything on the later axes. */
bool view_overlaps_itself(const struct view *view) {
    if (!view->strides || !view_count(view))
        return false;
    wide slack = (wide)type_size(view->type) - 1;
    for (uint32_t axis = 0; axis < view->rank; axis++) {
        if (view->shape[axis] < 2)
            continue;
        struct equation equation = {.count = 0};
        wide distance = slack - magnitude(view->strides[axis]);
        add_term(&equation, magnitude(view->strides[axis]), view->shape[axis] - 2);
        add_term(&equation, 1, 2 * slack);
        for (uint32_t i = axis + 1; i < view->rank; i++) {
            add_term(&equation, magnitude(view->strides[i]), 2 * (wide)(view->shape[i] - 1));
            distance += magnitude(view->strides[i]) * (view->shape[i] - 1);
        }
        if (has_solution(&equation, distance))
            return true;
    }
    return false;
}

chipd_status view_check_writable(const struct view *view) {
    if (view_overlaps_itself(view))
        return FAIL(CHIPD_ERR_ARGUMENT,
                    "its strides make elements overlap, so writes would collide");
    return CHIPD_OK;
}

#include "daemon/executor/staging/launch_rules.h"

#include "core/base/base.h"
#include "core/callable/kernel_traits.h"
#include "core/tensor/view_overlap.h"

#include <string.h>

/* ---- Overlaps ---- */

/* is_same_view() ignores the shapes of plain views, since a kernel gets only their address. */
static bool is_same_view(const struct launch_operand *a, const struct launch_operand *b) {
    if (a->view->data != b->view->data || a->bytes != b->bytes || a->is_plain != b->is_plain)
        return false;
    if (a->is_plain)
        return true;
    assert(a->view->strides && b->view->strides);
    size_t size = a->view->rank * sizeof(int64_t);
    return a->view->rank == b->view->rank && memcmp(a->view->shape, b->view->shape, size) == 0 &&
           memcmp(a->view->strides, b->view->strides, size) == 0;
}

static struct launch_origin origin_of(const struct launch_operand *operand) {
    if (operand->origin)
        return *operand->origin;
    return (struct launch_origin){operand->memory, *operand->view};
}

/* origins_overlap() is for operands in different memories. Those meet only where a reshaped view is
 * written back. */
static bool origins_overlap(const struct launch_operand *a, const struct launch_operand *b) {
    if (!a->origin && !b->origin)
        return false;
    struct launch_origin one = origin_of(a), other = origin_of(b);
    return one.memory == other.memory && views_overlap(&one.view, &other.view);
}

/* compare_pair() returns false if the two operands are refused. */
static bool compare_pair(const struct launch_rules *rules, struct launch_operand *operands,
                         struct launch_operand *earlier, struct launch_operand *later) {
    bool both_are_written = earlier->is_written && later->is_written;
    if (earlier->memory != later->memory)
        return !both_are_written || !origins_overlap(earlier, later);
    if (rules->merges_same_views && is_same_view(earlier, later)) {
        later->first = earlier->first;
        operands[later->first].any_is_written |= later->is_written;
        return true;
    }
    if (!earlier->is_written && !later->is_written)
        return true;
    if (!views_overlap(earlier->view, later->view))
        return true;
    if (both_are_written)
        return false;
    /* The input must keep its values while the kernel writes the other. */
    struct launch_operand *input = earlier->is_written ? later : earlier;
    input->is_staged = true;
    return true;
}

bool launch_rules_compare(const struct launch_rules *rules, struct launch_operand *operands,
                          size_t count, uint16_t refused[2]) {
    assert(count <= UINT16_MAX);
    for (size_t i = 0; i < count; i++) {
        struct launch_operand *later = &operands[i];
        assert(later->bytes);
        later->first = (uint16_t)i;
        later->any_is_written = later->is_written;
        later->is_staged = false;
        for (struct launch_operand *earlier = operands; earlier < later; earlier++) {
            if (compare_pair(rules, operands, earlier, later))
                continue;
            refused[0] = earlier->index;
            refused[1] = later->index;
            return false;
        }
    }
    return true;
}

/* ---- Staging buffers ---- */

static uint64_t offset_within(const struct launch_operand *operand) {
    return (uint64_t)(operand->view->data - VIEW_ORIGIN);
}

static uint64_t alignment_for(const struct launch_rules *rules,
                              const struct launch_operand *operand) {
    if (!rules->may_use_addresses)
        return rules->device_alignment;
    if (operand->parameter->kind) /* such as an image */
        return FULL_ALIGNMENT;
    /* An element may need the largest power of two that divides its size. */
    uint64_t size = operand->parameter->element_bytes;
    return max_u64(rules->kernel_alignment, min_u64(size & -size, FULL_ALIGNMENT));
}

static bool works_in_place(const struct launch_rules *rules, const struct launch_operand *operand,
                           const struct launch_operand *first) {
    if (operand->is_staged || !operand->is_plain || operand->is_unreachable)
        return false;
    /* There is nothing to protect if the launch writes the same view anyway. */
    if (operand->is_unprotected && !first->any_is_written)
        return false;
    uint64_t offset = operand->memory_offset + offset_within(operand);
    return (offset & (alignment_for(rules, operand) - 1)) == 0;
}

struct launch_placement launch_rules_place(const struct launch_rules *rules,
                                           struct launch_operand *operands, size_t count) {
    for (size_t i = 0; i < count; i++) {
        struct launch_operand *first = &operands[operands[i].first];
        if (!works_in_place(rules, &operands[i], first))
            first->is_staged = true;
    }
    struct launch_placement placement = {0};
    bool has_parts_in_place = false;
    for (size_t i = 0; i < count; i++) {
        struct launch_operand *operand = &operands[i];
        operand->is_staged = operands[operand->first].is_staged;
        if (operand->is_staged && operand->first == i)
            placement.staged_bytes += operand->bytes;
        if (!operand->is_staged && offset_within(operand))
            has_parts_in_place = true;
    }
    placement.by_address =
        rules->may_use_addresses && (rules->prefers_addresses || has_parts_in_place);
    return placement;
}

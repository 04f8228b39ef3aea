/* The rules that refuse a launch's tensors, merge them, or give them staging buffers. */
#include "core/callable/kernel_traits.h"
#include "daemon/executor/staging/launch_rules.h"
#include "tests/support/check.h"

#define DEVICE_ALIGNMENT 256
#define MAX_OPERANDS 4

static const struct launch_rules for_runs = {.device_alignment = DEVICE_ALIGNMENT};
static const struct launch_rules for_tasks = {.merges_same_views = true,
                                              .may_use_addresses = true,
                                              .device_alignment = DEVICE_ALIGNMENT,
                                              .kernel_alignment = 1};
static const struct launch_rules *const both[] = {&for_runs, &for_tasks};

static const chipd_parameter floats = {.element_bytes = sizeof(float)};
static const char memory, other_memory;

enum use {
    READ,
    WRITTEN
};

struct launch {
    struct launch_operand operands[MAX_OPERANDS];
    struct view views[MAX_OPERANDS];
    int64_t sizes[MAX_OPERANDS];
    size_t count;
    uint16_t refused[2];
};

/* add() adds `size` floats in a row at a byte offset. The operands' own numbers are 10, 11, ... */
static struct launch_operand *add(struct launch *launch, enum use use, uint64_t offset,
                                  int64_t size) {
    size_t i = launch->count++;
    launch->sizes[i] = size;
    launch->views[i] = (struct view){
        .data = VIEW_ORIGIN + offset, .type = {CHIPD_F32}, .rank = 1, .shape = &launch->sizes[i]};
    launch->operands[i] = (struct launch_operand){.memory = &memory,
                                                  .view = &launch->views[i],
                                                  .bytes = (uint64_t)size * sizeof(float),
                                                  .index = (uint16_t)(10 + i),
                                                  .is_written = use == WRITTEN,
                                                  .is_plain = true,
                                                  .parameter = &floats};
    return &launch->operands[i];
}

/* add_strided() adds every second float. */
static struct launch_operand *add_strided(struct launch *launch, enum use use, uint64_t offset,
                                          int64_t size) {
    static const int64_t stride = 2 * sizeof(float);
    struct launch_operand *operand = add(launch, use, offset, size);
    launch->views[launch->count - 1].strides = &stride;
    operand->is_plain = false;
    return operand;
}

static bool accepts(const struct launch_rules *rules, struct launch *launch) {
    return launch_rules_compare(rules, launch->operands, launch->count, launch->refused);
}

static struct launch_placement decide(const struct launch_rules *rules, struct launch *launch) {
    assert_true(accepts(rules, launch));
    return launch_rules_place(rules, launch->operands, launch->count);
}

TEST(tensors_that_lie_apart_stay_in_place) {
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        struct launch launch = {0};
        add(&launch, READ, 0, 64);
        add(&launch, WRITTEN, 256, 64);
        add(&launch, WRITTEN, 256, 64)->memory = &other_memory;
        add(&launch, READ, 0, 32);
        assert_int_equal(decide(both[i], &launch).staged_bytes, 0);
    }
}

TEST(outputs_that_overlap_are_refused) {
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        struct launch launch = {0};
        add(&launch, WRITTEN, 0, 65);
        add(&launch, READ, 1024, 1);
        add(&launch, WRITTEN, 256, 64);
        assert_false(accepts(both[i], &launch));
        assert_int_equal(launch.refused[0], 10);
        assert_int_equal(launch.refused[1], 12);
    }
}

TEST(outputs_may_interleave) {
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        struct launch launch = {0};
        add_strided(&launch, WRITTEN, 0, 8);
        add_strided(&launch, WRITTEN, 4, 8);
        assert_int_equal(decide(both[i], &launch).staged_bytes, 64);
    }
}

TEST(an_input_that_an_output_overlaps_is_staged) {
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        struct launch launch = {0};
        const struct launch_operand *before = add(&launch, READ, 0, 65);
        const struct launch_operand *output = add(&launch, WRITTEN, 256, 128);
        const struct launch_operand *after = add(&launch, READ, 512, 100);
        assert_int_equal(decide(both[i], &launch).staged_bytes, before->bytes + after->bytes);
        assert_true(before->is_staged && after->is_staged);
        assert_false(output->is_staged);
    }
}

TEST(the_same_view_is_one_memory_only_for_a_task) {
    struct launch launch = {0};
    struct launch_operand *input = add(&launch, READ, 0, 64);
    const struct launch_operand *output = add(&launch, WRITTEN, 0, 64);
    input->is_unprotected = true;
    assert_int_equal(decide(&for_tasks, &launch).staged_bytes, 0);
    assert_int_equal(output->first, 0);
    assert_true(input->any_is_written);

    assert_int_equal(decide(&for_runs, &launch).staged_bytes, input->bytes);
    assert_int_equal(output->first, 1);
    assert_true(input->is_staged);
    assert_false(input->any_is_written);

    add(&launch, WRITTEN, 0, 64);
    assert_true(accepts(&for_tasks, &launch));
    assert_false(accepts(&for_runs, &launch));
}

TEST(the_same_views_share_one_staging_buffer) {
    struct launch launch = {0};
    const struct launch_operand *first = add(&launch, READ, 256, 64);
    struct launch_operand *second = add(&launch, READ, 256, 64);
    second->is_unprotected = true;
    struct launch_placement placement = decide(&for_tasks, &launch);
    assert_int_equal(placement.staged_bytes, first->bytes);
    assert_true(first->is_staged && second->is_staged);
    assert_false(placement.by_address);
}

TEST(what_a_kernel_cannot_or_must_not_use_is_staged) {
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        struct launch launch = {0};
        add(&launch, READ, 0, 1)->is_unprotected = true;
        add(&launch, READ, 256, 2)->is_unreachable = true;
        add_strided(&launch, READ, 512, 4);
        add(&launch, READ, 768, 8);
        assert_int_equal(decide(both[i], &launch).staged_bytes, (1 + 2 + 4) * sizeof(float));
    }
}

static bool is_staged_at(const struct launch_rules *rules, const chipd_parameter *parameter,
                         uint64_t memory_offset, uint64_t offset) {
    struct launch launch = {0};
    struct launch_operand *operand = add(&launch, READ, offset, 4);
    operand->parameter = parameter;
    operand->memory_offset = memory_offset;
    decide(rules, &launch);
    return operand->is_staged;
}

TEST(an_address_needs_less_alignment_than_an_offset) {
    assert_true(is_staged_at(&for_runs, &floats, 0, 128));
    assert_false(is_staged_at(&for_runs, &floats, 128, 128));
    assert_false(is_staged_at(&for_tasks, &floats, 0, 4));
    assert_true(is_staged_at(&for_tasks, &floats, 0, 2));

    const chipd_parameter records = {.element_bytes = 24}, large = {.element_bytes = 1024};
    assert_false(is_staged_at(&for_tasks, &records, 0, 8));
    assert_true(is_staged_at(&for_tasks, &records, 0, 4));
    assert_false(is_staged_at(&for_tasks, &large, 0, FULL_ALIGNMENT));

    struct launch_rules demanding = for_tasks;
    demanding.kernel_alignment = 16;
    assert_true(is_staged_at(&demanding, &floats, 0, 8));
    assert_false(is_staged_at(&demanding, &floats, 0, 16));
}

TEST(addresses_are_used_only_where_they_pay) {
    struct launch_rules on_host = for_tasks;
    on_host.prefers_addresses = true;
    struct launch launch = {0};
    add(&launch, READ, 0, 64);
    assert_false(decide(&for_tasks, &launch).by_address);
    assert_true(decide(&on_host, &launch).by_address);
    add(&launch, READ, 256, 64);
    assert_true(decide(&for_tasks, &launch).by_address);
    on_host.may_use_addresses = false;
    assert_false(decide(&on_host, &launch).by_address);
}

TEST(a_reshaped_output_counts_as_all_of_its_origin) {
    static const int64_t size = 64;
    const struct launch_origin origin = {
        &memory, {.data = VIEW_ORIGIN, .type = {CHIPD_F32}, .rank = 1, .shape = &size}};
    struct launch launch = {0};
    struct launch_operand *reshaped = add(&launch, WRITTEN, 0, 1);
    reshaped->memory = &other_memory;
    reshaped->origin = &origin;
    add(&launch, READ, 16, 1);
    add(&launch, WRITTEN, 256, 1);
    assert_true(accepts(&for_tasks, &launch));
    add(&launch, WRITTEN, 252, 1);
    assert_false(accepts(&for_tasks, &launch));
}

int main(void) {
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(tensors_that_lie_apart_stay_in_place),
        cmocka_unit_test(outputs_that_overlap_are_refused),
        cmocka_unit_test(outputs_may_interleave),
        cmocka_unit_test(an_input_that_an_output_overlaps_is_staged),
        cmocka_unit_test(the_same_view_is_one_memory_only_for_a_task),
        cmocka_unit_test(the_same_views_share_one_staging_buffer),
        cmocka_unit_test(what_a_kernel_cannot_or_must_not_use_is_staged),
        cmocka_unit_test(an_address_needs_less_alignment_than_an_offset),
        cmocka_unit_test(addresses_are_used_only_where_they_pay),
        cmocka_unit_test(a_reshaped_output_counts_as_all_of_its_origin),
    };
    return cmocka_run_group_tests(cases, NULL, NULL);
}

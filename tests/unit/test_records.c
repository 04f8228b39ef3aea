/* Records in the caller's memory: their text, their limits, their fields and their copies. */
#include "tests/support/check.h"

static chipd_record *records[64];
static size_t record_count;

static const chipd_record *record(const char *text) {
    chipd_record **slot = &records[record_count++ % COUNT_OF(records)];
    chipd_record_destroy(*slot);
    ok(chipd_record_parse(text, slot));
    return *slot;
}

TEST(text_is_laid_out_as_a_kernel_would_and_reads_back) {
    static const struct {
        const char *text, *canonical;
        uint64_t bytes, last_offset;
    } cases[] = {
        {"{a:i16,b:f32}", "{a: i16, b: f32}", 8, 4},
        {"packed {a: i16, b: f32}", NULL, 6, 2},
        {"{on: bool, at: f32x3, m: >f16[2,3]}", NULL, 48, 32},
        {"{p: u64, n: i32, m: i32, k: i32} align 16", "{p: u64, n: i32, m: i32, k: i32} size 32",
         32, 16},
        {"{a: u8, h: {x: i32} align 16[2]}", "{a: u8, h: {x: i32} size 16[2] @16}", 48, 16},
        {"{a: u8, p: packed {x: u32}}", "packed {a: u8, p: {x: u32}}", 5, 1},
        {"{b: f32 @4, a: i16 @0}", "{a: i16, b: f32}", 8, 4},
        {"{a: u8, b: f64 @1} size 9", "packed {a: u8, b: f64}", 9, 1},
        {"{\"my \\\"x\\\"\": c64, \"größe\": text[3]}", NULL, 16, 8},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const chipd_record *parsed = record(cases[i].text);
        const chipd_record_info *info = chipd_record_inspect(parsed);
        assert_string_equal(info->text, cases[i].canonical ? cases[i].canonical : cases[i].text);
        assert_int_equal(info->bytes, cases[i].bytes);
        assert_int_equal(info->fields[info->field_count - 1].offset, cases[i].last_offset);
        assert_true(chipd_record_equal(record(info->text), parsed));
    }
}

TEST(a_record_that_cannot_be_is_refused_with_the_reason) {
    static const char *const cases[][2] = {
        {"{a: i16, a: f32}", "field 'a': two fields have that name"},
        {"{a: i32, b: i32 @2}", "'a' and 'b' overlap"},
        {"{a: i64} size 4", "reach outside a record of 4"},
        {"{a: i64 @9223372036854775807}", "1 to 1048576 bytes"},
        {"{a: f32x5}", "not 5"},
        {"{a: float}", "'float' is not a type"},
        {"{a: f32[0]}", "no elements"},
        {"{a: f32[4611686018427387904,4]}", "overflows"},
        {"{a: f32} align 12", "power of two"},
        {"{a: f32", "expected ',' or '}' at the end"},
        {"{\"a: f32}", "expected '\"'"},
        {"{}", "not 0"},
        {"{a:{a:{a:{a:{a:{a:{a:{a:{a:u8}}}}}}}}}", "limit of 8"},
    };
    chipd_record *made;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_not_equal(chipd_record_parse(cases[i][0], &made), CHIPD_OK);
        contains(chipd_error(), cases[i][1]);
    }
}

struct body {
    int16_t id;
    float at[4];
    struct {
        uint8_t tag;
        double weight;
    } parts[2];
};

static const chipd_record *body_record(void) {
    chipd_field fields[] = {
        CHIPD_FIELD(struct body, parts, CHIPD_RECORD, .record = record("{tag: u8, weight: f64}"),
                    CHIPD_SHAPE(2)),
        CHIPD_FIELD(struct body, id, CHIPD_I16),
        CHIPD_FIELD(struct body, at, CHIPD_F32, .lanes = 3),
    };
    chipd_record *made;
    ok(chipd_record_create(fields, COUNT_OF(fields), sizeof(struct body), &made));
    const chipd_record *kept = record(chipd_record_inspect(made)->text);
    chipd_record_destroy(made);
    return kept;
}

static const struct body bodies[] = {{1, {2, 3, 4}, {{5, 6.5}, {7, 8.5}}},
                                     {-1, {-2, -3, -4}, {{9, 10.5}, {11, 12.5}}}};

TEST(a_field_is_a_view_with_the_axes_of_its_sub_array) {
    chipd_view view;
    int32_t got[6];
    ok(chipd_view_field(&view, CHIPD_RECORDS(bodies, body_record(), 2), "at"));
    ok(chipd_copy(CHIPD_TENSOR(got, CHIPD_I32, 2, 3), &view.tensor));
    assert_memory_equal(got, ((int32_t[]){2, 3, 4, -2, -3, -4}), sizeof got);
    ok(chipd_view_field(&view, CHIPD_RECORDS(bodies, body_record(), 2), "parts"));
    fails(CHIPD_ERR_NOT_FOUND, "no field 'mass' in {tag: u8, weight: f64}",
          chipd_view_field(&view, &view.tensor, "mass"));
    fails(CHIPD_ERR_ARGUMENT, "take one field",
          chipd_copy(CHIPD_TENSOR(got, CHIPD_I32, 2, 2), &view.tensor));
    ok(chipd_view_field(&view, &view.tensor, "weight"));
    ok(chipd_copy(CHIPD_TENSOR(got, CHIPD_I32, 2, 2), &view.tensor));
    assert_memory_equal(got, ((int32_t[]){6, 8, 10, 12}), 4 * sizeof *got);
}

TEST(records_that_differ_are_cast_field_by_field) {
    uint8_t got[2][10];
    memset(got, 0xee, sizeof got);
    const chipd_record *small =
        record("packed {parts: {weight: i8}[2], at: i8[3], id: >i32} size 10");
    ok(chipd_copy(CHIPD_RECORDS(got, small, 2), CHIPD_RECORDS(bodies, body_record(), 2)));
    assert_memory_equal(got, ((uint8_t[]){6,  8,  2,   3,   4,   0,   0,   0,   1,   0xee,
                                          10, 12, 254, 253, 252, 255, 255, 255, 255, 0xee}),
                        sizeof got);
    struct body back[2];
    fails(CHIPD_ERR_ARGUMENT, "field 'parts': field 'tag': the source has none",
          chipd_copy(CHIPD_RECORDS(back, body_record(), 2), CHIPD_RECORDS(got, small, 2)));
    fails(CHIPD_ERR_ARGUMENT, "[2,3] cannot become [3,2]",
          chipd_copy(CHIPD_RECORDS(back, record("{m: u8[3,2]}"), 1),
                     CHIPD_RECORDS(got, record("{m: u8[2,3]}"), 1)));
    fails(CHIPD_ERR_ARGUMENT, "field 'at': its shape differs",
          chipd_copy(CHIPD_RECORDS(got, record("{at: i8[4]}"), 2), CHIPD_RECORDS(got, small, 2)));
}

TEST(whole_records_of_any_size_move_with_their_padding) {
    for (int64_t size = 1; size <= 48; size++) {
        uint8_t from[6 * 48], to[6 * 48];
        for (size_t i = 0; i < sizeof from; i++)
            from[i] = (uint8_t)random_next();
        const chipd_record *type = record(text_of("{first: u8} size %d", (int)size));
        chipd_view turned;
        ok(chipd_view_transpose(&turned, CHIPD_RECORDS(from, type, 2, 3), NULL));
        ok(chipd_copy(CHIPD_RECORDS(to, type, 3, 2), &turned.tensor));
        for (int64_t i = 0; i < 6; i++)
            assert_memory_equal(to + i * size, from + (i % 2 * 3 + i / 2) * size, (size_t)size);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_is_laid_out_as_a_kernel_would_and_reads_back),
        cmocka_unit_test(a_record_that_cannot_be_is_refused_with_the_reason),
        cmocka_unit_test(a_field_is_a_view_with_the_axes_of_its_sub_array),
        cmocka_unit_test(records_that_differ_are_cast_field_by_field),
        cmocka_unit_test(whole_records_of_any_size_move_with_their_padding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

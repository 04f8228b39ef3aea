/* Every route of a copy, against a reference that takes one element at a time. */
#include "tests/support/layouts.h"
#include "tests/support/values.h"
#include "tests/support/worker.h"

enum place {
    ORDINARY,
    SHARED,
    RESIDENT,
    ELSEWHERE, /* resident, through another connection */
    PLACES
};

/* Bytes in some place. */
struct memory {
    uint8_t *host;
    chipd_resident *resident;
    enum place place;
    int64_t size;
};

static struct memory memory_with(enum place place, const uint8_t *bytes, size_t size,
                                 chipd_worker *other) {
    struct memory memory = {.place = place, .size = (int64_t)size};
    chipd_tensor *content = CHIPD_TENSOR(bytes, CHIPD_U8, memory.size);
    if (place >= RESIDENT) {
        memory.resident = resident_like(place == RESIDENT ? worker : other, content);
        ok(chipd_copy(all_of(memory.resident), content));
    } else {
        memory.host = place == SHARED ? memory_for_test(size, true) : zeros(size);
        memcpy(memory.host, bytes, size);
    }
    return memory;
}

static void memory_free(struct memory *memory) {
    chipd_resident_close(memory->resident);
    if (memory->place == SHARED)
        ok(chipd_shared_free(worker, memory->host));
    else
        free(memory->host);
}

static bool memory_holds(const struct memory *memory, const uint8_t *expected) {
    uint8_t *got = zeros((size_t)memory->size);
    ok(chipd_copy(CHIPD_TENSOR(got, CHIPD_U8, memory->size),
                  memory->host ? CHIPD_TENSOR(memory->host, CHIPD_U8, memory->size)
                               : all_of(memory->resident)));
    bool same = memcmp(got, expected, (size_t)memory->size) == 0;
    free(got);
    return same;
}

static chipd_tensor *tensor_in(struct layout *layout, const struct memory *memory) {
    static uint8_t nowhere[1];
    size_t first = layout->first;
    layout->first = memory->host ? first : 0;
    chipd_tensor *tensor = layout_in(layout, memory->host ? memory->host : nowhere);
    layout->first = first;
    if (memory->resident) {
        tensor->data = NULL;
        tensor->resident = memory->resident;
        tensor->offset = first;
    }
    return tensor;
}

static uint8_t *random_bytes(size_t size) {
    uint8_t *bytes = zeros(size + sizeof(uint64_t));
    for (size_t i = 0; i < size; i += sizeof(uint64_t))
        memcpy(bytes + i, &(uint64_t){random_next()}, sizeof(uint64_t));
    return bytes;
}

static void check_route(enum place to_place, enum place from_place, size_t most_elements,
                        bool in_one_buffer, chipd_worker *other) {
    struct layout to, from;
    layout_choose_pair(&to, &from, most_elements);
    size_t size = in_one_buffer ? max_u64(to.bytes, from.bytes) : to.bytes;
    uint8_t *expected = random_bytes(size), *source = random_bytes(max_u64(size, from.bytes));
    if (in_one_buffer)
        memcpy(source, expected, size);
    struct memory to_memory = memory_with(to_place, expected, size, other);
    struct memory from_memory = memory_with(from_place, source, from.bytes, other);
    layout_copy_naively(&to, expected, &from, source);
    ok(chipd_copy(tensor_in(&to, &to_memory),
                  tensor_in(&from, in_one_buffer ? &to_memory : &from_memory)));
    require(memory_holds(&to_memory, expected) && memory_holds(&from_memory, source),
            "%zu elements from %s in place %d to %s in place %d came out wrong", to.count,
            chipd_dtype_name(from.tensor.dtype), from_place, chipd_dtype_name(to.tensor.dtype),
            to_place);
    memory_free(&to_memory);
    memory_free(&from_memory);
    free(expected);
    free(source);
}

TEST(random_layouts_and_types_copy_between_all_places_as_they_do_one_by_one) {
    chipd_worker *other = connect_to_daemon();
    for (enum place to = ORDINARY; to < PLACES; to++) {
        for (enum place from = ORDINARY; from < PLACES; from++) {
            if (to != RESIDENT && from != RESIDENT)
                continue;
            for (int round = 0; round < (to == from ? 400 : 60); round++)
                check_route(to, from, round % 10 ? 400 : 20000, false, other);
            /* In chunks, and large enough for the worker to convert a shared buffer. */
            for (int round = 0; round < (to == SHARED ? 8 : 3); round++)
                check_route(to, from, 700001, false, other);
        }
    }
    chipd_disconnect(other);
}

TEST(a_copy_within_one_buffer_reads_its_source_first) {
    for (int round = 0; round < 300; round++)
        check_route(RESIDENT, ORDINARY, round % 10 ? 400 : 20000, true, NULL);
}

TEST(the_device_casts_to_the_same_bits_as_the_host) {
    enum {
        VALUES = 65536,
        BYTES = 16 * VALUES
    };
    uint8_t *inputs = memory_for_test(BYTES, false), *wanted = memory_for_test(BYTES, false),
            *got = memory_for_test(BYTES, false);
    for (chipd_dtype from = CHIPD_BOOL; from < CHIPD_RECORD; from++) {
        chipd_dtype part = from == CHIPD_C64 ? CHIPD_F32 : from == CHIPD_C128 ? CHIPD_F64 : from;
        size_t size = chipd_dtype_size(part);
        for (size_t i = 0; i < BYTES / 8; i++)
            memcpy(inputs + i * size, &(uint64_t){size <= 2 ? i : awkward_bits(part)}, size);
        chipd_resident *source = resident_like(worker, CHIPD_TENSOR(inputs, from, VALUES));
        ok(chipd_copy(all_of(source), CHIPD_TENSOR(inputs, from, VALUES)));
        for (chipd_dtype to = CHIPD_BOOL; to < CHIPD_RECORD; to++) {
            if (is_complex(from) && !is_complex(to))
                continue;
            chipd_resident *result = resident_like(worker, CHIPD_TENSOR(got, to, VALUES));
            ok(chipd_copy(all_of(result), all_of(source)));
            ok(chipd_copy(CHIPD_TENSOR(got, to, VALUES), all_of(result)));
            ok(chipd_copy(CHIPD_TENSOR(wanted, to, VALUES), CHIPD_TENSOR(inputs, from, VALUES)));
            for (size_t i = 0, each = chipd_dtype_size(to); i < VALUES; i++)
                require(memcmp(got + i * each, wanted + i * each, each) == 0,
                        "value %zu differs from %s to %s", i, chipd_dtype_name(from),
                        chipd_dtype_name(to));
            chipd_resident_close(result);
        }
        chipd_resident_close(source);
    }
}

TEST(a_large_shared_buffer_is_converted_through_little_device_memory) {
    enum {
        ROWS = 4099,
        COLUMNS = 5003
    };
    int32_t *grid = memory_for_test(sizeof *grid * ROWS * COLUMNS, true);
    for (int32_t i = 0; i < ROWS * COLUMNS; i++)
        grid[i] = i % 251;
    chipd_view turned;
    ok(chipd_view_transpose(&turned, CHIPD_TENSOR(grid, CHIPD_I32, ROWS, COLUMNS), NULL));
    ok(chipd_view_slice(&turned, &turned.tensor, 1, ROWS - 1, ROWS, -1));
    chipd_resident *bytes = resident_like(worker, CHIPD_TENSOR(NULL, CHIPD_U8, COLUMNS, ROWS));
    uint64_t before = stats().device_bytes;
    ok(chipd_copy(all_of(bytes), &turned.tensor));
    assert_true(stats().device_bytes <= before + 33 * MIB);

    uint8_t *got = memory_for_test((size_t)ROWS * COLUMNS, false);
    ok(chipd_copy(CHIPD_TENSOR(got, CHIPD_U8, COLUMNS, ROWS), all_of(bytes)));
    for (int32_t i = 0; i < ROWS * COLUMNS; i++)
        require(got[i] == ((ROWS - 1 - i % ROWS) * COLUMNS + i / ROWS) % 251, "element %d", i);
    memset(grid, 0xff, sizeof *grid * ROWS * COLUMNS);
    ok(chipd_copy(&turned.tensor, all_of(bytes)));
    for (int32_t i = 0; i < ROWS * COLUMNS; i++)
        require(grid[i] == i % 251, "element %d", i);
}

TEST(a_source_that_overlaps_itself_crosses_once) {
    int64_t shape[9] = {2, 2, 2, 2, 2, 2, 2, 2, 100000}, strides[9] = {[8] = 1};
    for (int i = 0; i < 8; i++)
        strides[i] = 8 * (int64_t)MIB;
    chipd_tensor windows = {sizeof windows, memory_for_test(65 * MIB, true), CHIPD_U8, 9, shape,
                            strides};
    uint64_t before = stats().bytes_uploaded;
    ok(chipd_copy(all_of(resident_like(worker, &windows)), &windows));
    assert_true(stats().bytes_uploaded - before <= 65 * MIB);
}

TEST(many_small_axes_are_all_turned) {
    enum {
        RANK = 16,
        COUNT = 1 << RANK
    };
    int64_t shape[RANK];
    uint16_t *numbers = memory_for_test(COUNT * sizeof *numbers, false);
    for (size_t i = 0; i < COUNT; i++) {
        numbers[i] = (uint16_t)i;
        shape[i % RANK] = 2;
    }
    chipd_tensor cube = {sizeof cube, numbers, CHIPD_U16, RANK, shape};
    chipd_resident *resident = resident_like(worker, &cube);
    chipd_view turned;
    ok(chipd_view_transpose(&turned, all_of(resident), NULL));
    ok(chipd_copy(&turned.tensor, &cube));
    ok(chipd_copy(&cube, all_of(resident)));
    for (size_t i = 0; i < COUNT; i++)
        for (int bit = 0; bit < RANK; bit++)
            assert_int_equal(numbers[i] >> bit & 1, i >> (RANK - 1 - bit) & 1);
}

static void check_run_on_views(size_t most_elements, chipd_callable *kernel) {
    struct layout x, y;
    layout_choose_shape(&x, most_elements);
    y = x;
    layout_choose(&x, (chipd_dtype)(1 + random_below(CHIPD_F64)), true);
    layout_choose(&y, (chipd_dtype)(1 + random_below(CHIPD_F64)), false);
    x.tensor.cast_to = y.tensor.cast_to = CHIPD_I32;
    /* In one buffer, and often overlapping. */
    size_t size = max_u64(x.bytes, y.bytes);
    uint8_t *expected = random_bytes(size);
    struct memory memory = memory_with(RESIDENT, expected, size, NULL);

    struct layout row = {
        .tensor = {.dtype = CHIPD_I32, .rank = 1}, {(int64_t)x.count}, {4}, x.count};
    uint32_t *in = zeros(4 * x.count), *out = zeros(4 * x.count);
    layout_copy_naively(&row, (uint8_t *)in, &x, expected);
    layout_copy_naively(&row, (uint8_t *)out, &y, expected);
    for (size_t i = 0; i < x.count; i++)
        out[i] ^= in[i] ^ (uint32_t)i;
    layout_copy_naively(&y, expected, &row, (uint8_t *)out);

    chipd_args_tensor(args, "x", CHIPD_IN, tensor_in(&x, &memory));
    chipd_args_tensor(args, "y", CHIPD_INOUT, tensor_in(&y, &memory));
    ok(chipd_run(worker, kernel, args, CHIPD_RUN_CONFIG(.launch.block = {1})));
    assert_true(memory_holds(&memory, expected));
    memory_free(&memory);
    free(expected);
    free(in);
    free(out);
}

TEST(a_kernel_sees_any_view_of_a_resident_tensor_as_dense) {
    chipd_callable *kernel = KERNEL("kernel void k(global const int *x, global int *y) {"
                                    "    int i = get_global_id(0); y[i] ^= x[i] ^ i; }");
    for (int round = 0; round < 200; round++)
        check_run_on_views(round % 20 ? 400 : 50000, kernel);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_WORKER(random_layouts_and_types_copy_between_all_places_as_they_do_one_by_one),
        ON_WORKER(a_copy_within_one_buffer_reads_its_source_first),
        ON_WORKER(the_device_casts_to_the_same_bits_as_the_host),
        ON_WORKER(a_large_shared_buffer_is_converted_through_little_device_memory),
        ON_WORKER(a_source_that_overlaps_itself_crosses_once),
        ON_WORKER(many_small_axes_are_all_turned),
        ON_WORKER(a_kernel_sees_any_view_of_a_resident_tensor_as_dense),
    };
    return cmocka_run_group_tests(tests, group_setup, group_teardown);
}

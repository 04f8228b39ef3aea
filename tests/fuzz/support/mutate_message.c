/* Mutates protobuf messages field by field, without their schema. Changing bytes alone seldom
 * leaves the lengths of nested messages right. */
#include "core/base/base.h"
#include "tests/fuzz/support/fuzz.h"

#include <protobuf-c/protobuf-c.h>

#define MAX_FIELDS 256
#define MAX_DEPTH 8
/* For a tag and a number or a length. */
#define PREFIX_BYTES 20

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

struct field {
    size_t start, end;
    uint64_t tag, value; /* of bytes, their length */
};

static unsigned state;

static uint64_t below(uint64_t limit) {
    return (uint64_t)rand_r(&state) % limit;
}

static uint64_t awkward_number(uint64_t was) {
    uint64_t power = UINT64_C(1) << below(64);
    uint64_t choices[] = {below(4), below(20), below(300), was + 1,   was - 1,      was * 2,
                          was / 2,  power,     power - 1,  power + 1, -below(1024), -power};
    return choices[below(COUNT_OF(choices))];
}

static size_t put_varint(uint8_t *to, uint64_t value) {
    size_t length = 0;
    for (; value >= 0x80; value >>= 7)
        to[length++] = (uint8_t)value | 0x80;
    to[length++] = (uint8_t)value;
    return length;
}

/* Returns the new size, which is the old one if the part does not fit. */
static size_t replace(uint8_t *data, size_t size, size_t room, struct field old,
                      const uint8_t *part, size_t length) {
    if (size - (old.end - old.start) + length > room)
        return size;
    memmove(data + old.start + length, data + old.end, size - old.end);
    memcpy(data + old.start, part, length);
    return size - (old.end - old.start) + length;
}

/* Returns how many there are; none if it is no message. */
static size_t list_fields(const uint8_t *data, size_t size, struct field *fields) {
    size_t count = 0;
    for (struct input rest = {data, size}; rest.size && count < MAX_FIELDS; count++) {
        struct field *field = &fields[count];
        field->start = size - rest.size;
        if (!take_varint(&rest, &field->tag) || field->tag < 8)
            return 0;
        bool has_bytes = field->tag % 8 == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
        if (field->tag % 8 == PROTOBUF_C_WIRE_TYPE_64BIT)
            field->value = take_number(&rest, 8);
        else if ((field->tag % 8 && !has_bytes) || !take_varint(&rest, &field->value))
            return 0;
        uint64_t length = has_bytes ? field->value : 0;
        if (length > rest.size)
            return 0;
        rest = (struct input){rest.data + length, rest.size - length};
        field->end = size - rest.size;
    }
    return count;
}

/* As the numbers of a repeated field: changes one, or adds one. */
static size_t mutate_numbers(uint8_t *data, size_t size, size_t room) {
    struct field number = {0};
    struct input rest = {data, size};
    for (uint64_t steps = 1 + below(4); steps--;) {
        number.start = size - rest.size;
        take_varint(&rest, &number.value);
    }
    number.end = size - rest.size;
    uint8_t part[PREFIX_BYTES];
    return replace(data, size, room, number, part, put_varint(part, awkward_number(number.value)));
}

// NOLINTBEGIN(misc-no-recursion): at most MAX_DEPTH deep

static size_t mutate(uint8_t *data, size_t size, size_t room, int depth);

/* `to` has room for a prefix and `room` bytes. Returns the size of the field that it gets. */
static size_t write_changed(uint8_t *to, const uint8_t *data, struct field field, size_t room,
                            int depth) {
    size_t length = put_varint(to, field.tag);
    if (field.tag % 8 == PROTOBUF_C_WIRE_TYPE_VARINT)
        return length + put_varint(to + length, awkward_number(field.value));
    if (field.tag % 8 == PROTOBUF_C_WIRE_TYPE_64BIT) {
        memcpy(to + length, &(uint64_t){awkward_number(field.value)}, 8);
        return length + 8;
    }
    uint8_t *content = memcpy(to + PREFIX_BYTES, data + field.end - field.value, field.value);
    size_t size = mutate(content, field.value, room, depth + 1);
    length += put_varint(to + length, size);
    memmove(to + length, content, size);
    return length + size;
}

static size_t mutate(uint8_t *data, size_t size, size_t room, int depth) {
    struct field fields[MAX_FIELDS];
    size_t count = depth < MAX_DEPTH ? list_fields(data, size, fields) : 0;
    if (!below(16) || (size && !count))
        return size && below(2) ? LLVMFuzzerMutate(data, size, room)
                                : mutate_numbers(data, size, room);
    struct field field = count ? fields[below(count)] : (struct field){0};
    struct field gap = {field.end, field.end};
    uint8_t *part = malloc(PREFIX_BYTES + room);
    REQUIRE(part);
    size_t length = 0;
    switch (count ? below(16) : 0) {
    case 0:
    case 1:
        /* A new one. */
        gap.tag = (1 + below(24)) * 8 + (below(2) ? PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED : 0);
        length = write_changed(part, data, field = gap, room, depth);
        break;
    case 2:
        /* A copy of any, after it. */
        field = fields[below(count)];
        memcpy(part, data + field.start, length = field.end - field.start);
        field = gap;
        break;
    case 3:
        /* None in its place. */
        break;
    default:
        length = write_changed(part, data, field, room, depth);
    }
    size = replace(data, size, room, field, part, length);
    free(part);
    return size;
}

// NOLINTEND(misc-no-recursion)

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    state = seed;
    return mutate(data, size, room, 0);
}

/* Walking DWARF's types, and turning their members into the fields of records. */
#include "daemon/backend/cuda/layout.h"

#include "daemon/backend/analysis/field_list.h"

#include <string.h>

/* These bound the work on information that goes in circles. */
#define MAX_STEPS (64 * (size_t)CHIPD_MAX_RECORD_FIELDS)
#define MAX_NESTING 64

/* These are DWARF's DW_ATE_ values. Any other encoding is taken as unsigned. */
enum encoding {
    ENCODING_BOOL = 0x02,
    ENCODING_FLOAT = 0x04,
    ENCODING_SIGNED = 0x05,
    ENCODING_SIGNED_CHAR = 0x06,
};

struct walk {
    struct arena *arena;
    size_t steps;   /* the entries that have been visited */
    unsigned depth; /* the structs that are being read */
};

/* Counts a step, and says whether the walk may go on. */
static bool take_step(struct walk *walk) {
    walk->steps++;
    return walk->steps < MAX_STEPS;
}

/* Returns the type behind typedefs and qualifiers, or NULL. */
static const struct dwarf_entry *plain_type(struct walk *walk, const struct dwarf_entry *type) {
    while (type && take_step(walk)) {
        if (type->tag != DWARF_TYPEDEF && type->tag != DWARF_CONST && type->tag != DWARF_VOLATILE &&
            type->tag != DWARF_RESTRICT)
            return type;
        type = type->type;
    }
    return NULL;
}

static bool is_struct(const struct dwarf_entry *type) {
    return type->tag == DWARF_STRUCT || type->tag == DWARF_CLASS;
}

/* Returns the element type that this is, or CHIPD_NO_DTYPE. It agrees with
 * kernels/builtin/probe.cuh. */
static chipd_dtype dtype_of_type(const struct dwarf_entry *type) {
    static const struct {
        const char *name;
        chipd_dtype dtype;
    } classes[] = {{"__half", CHIPD_F16},
                   {"__nv_bfloat16", CHIPD_BF16},
                   {"__nv_fp8_e4m3", CHIPD_F8E4M3},
                   {"__nv_fp8_e5m2", CHIPD_F8E5M2}};
    static const struct {
        chipd_dtype with_sign, without_sign, real, enumerated;
    } by_size[] = {[1] = {CHIPD_I8, CHIPD_U8, CHIPD_NO_DTYPE, CHIPD_U8},
                   [2] = {CHIPD_I16, CHIPD_U16, CHIPD_F16, CHIPD_I16},
                   [4] = {CHIPD_I32, CHIPD_U32, CHIPD_F32, CHIPD_I32},
                   [8] = {CHIPD_I64, CHIPD_U64, CHIPD_F64, CHIPD_I64}};
    for (size_t i = 0; is_struct(type) && i < COUNT_OF(classes); i++)
        if (strcmp(type->name, classes[i].name) == 0)
            return classes[i].dtype;
    if (type->tag == DWARF_POINTER || type->tag == DWARF_REFERENCE)
        return CHIPD_U64;
    if (type->bytes >= COUNT_OF(by_size) || (type->tag != DWARF_NUMBER && type->tag != DWARF_ENUM))
        return CHIPD_NO_DTYPE;
    if (type->tag == DWARF_ENUM)
        return by_size[type->bytes].enumerated;
    switch (type->encoding) {
    case ENCODING_BOOL:
        return CHIPD_BOOL;
    case ENCODING_FLOAT:
        return by_size[type->bytes].real;
    case ENCODING_SIGNED:
    case ENCODING_SIGNED_CHAR:
        return by_size[type->bytes].with_sign;
    default:
        return by_size[type->bytes].without_sign;
    }
}

/* Returns the type of the elements, and adds the axes of any arrays to the field. */
static const struct dwarf_entry *element_type(struct walk *walk, const struct dwarf_entry *type,
                                              chipd_field *field) {
    int64_t shape[CHIPD_MAX_RANK];
    type = plain_type(walk, type);
    while (type && type->tag == DWARF_ARRAY) {
        for (const struct dwarf_entry *axis = type->first_child; axis; axis = axis->next) {
            if (field->rank == CHIPD_MAX_RANK)
                return NULL;
            shape[field->rank++] = (int64_t)axis->count;
        }
        type = plain_type(walk, type->type);
    }
    field->shape = arena_copy(walk->arena, shape, field->rank * sizeof *shape);
    return field->shape ? type : NULL;
}

/* No record can name a bit-field, so the bytes that it touches take anything. */
static bool add_bit_field(struct field_list *list, const struct dwarf_entry *member,
                          uint64_t base) {
    if (!*member->name)
        return true; /* it is only padding */
    uint64_t end = 8 * (base + member->offset + member->bytes) - member->bit_offset;
    uint64_t first_byte = (end - member->bits) / 8;
    return field_list_add_untyped(list, member->name, first_byte, (end + 7) / 8 - first_byte);
}

// NOLINTBEGIN(misc-no-recursion): at most MAX_NESTING deep

static bool add_members(struct walk *walk, const struct dwarf_entry *type, uint64_t base,
                        struct field_list *list);

/* Returns the record of a struct or union, or NULL. A union is a record without fields. */
static const chipd_record *record_of(struct walk *walk, const struct dwarf_entry *type) {
    struct field_list list = {.arena = walk->arena};
    const chipd_record *record = NULL;
    if (type->tag == DWARF_UNION || add_members(walk, type, 0, &list))
        record_make(walk->arena, list.fields, list.count, type->bytes, &record);
    return record;
}

/* Adds one member of a struct that starts at `base`, and says whether its type is known. */
static bool add_member(struct walk *walk, const struct dwarf_entry *member, uint64_t base,
                       struct field_list *list) {
    if (member->bits)
        return add_bit_field(list, member, base);
    chipd_field field = {.name = member->name, .offset = base + member->offset, .lanes = 1};
    const struct dwarf_entry *type = element_type(walk, member->type, &field);
    if (!type || !member->has_offset)
        return false;
    if (field.rank && *field.shape <= 0)
        return true; /* a flexible array has no bytes in the struct */
    /* The members of a base class, or of a struct without a name, count as this one's own. NVRTC
     * shows a base class as a member whose name has this prefix. */
    if (member->tag == DWARF_BASE_CLASS || strncmp(member->name, "__b_", strlen("__b_")) == 0 ||
        (!*member->name && is_struct(type)))
        return add_members(walk, type, field.offset, list);
    /* A union without a name goes by that of its first member. */
    if (!*member->name)
        field.name =
            type->first_child && *type->first_child->name ? type->first_child->name : "union";
    field.dtype = dtype_of_type(type);
    if (!field.dtype) {
        field.dtype = CHIPD_RECORD;
        field.record = record_of(walk, type);
    }
    return field_list_add(list, field);
}

/* Adds all the members of a struct that starts at `base`, and says whether their types are known.
 */
static bool add_members(struct walk *walk, const struct dwarf_entry *type, uint64_t base,
                        struct field_list *list) {
    if (!is_struct(type) || type->is_declaration || !type->bytes || walk->depth == MAX_NESTING)
        return false;
    walk->depth++;
    bool is_known = true;
    for (const struct dwarf_entry *child = type->first_child; child && is_known;
         child = child->next) {
        /* A static member is only declared here. */
        if ((child->tag == DWARF_MEMBER && !child->is_declaration) ||
            child->tag == DWARF_BASE_CLASS)
            is_known = add_member(walk, child, base, list);
        if (!take_step(walk))
            is_known = false;
    }
    walk->depth--;
    return is_known;
}

// NOLINTEND(misc-no-recursion)

const chipd_record *layout_of_parameter(const struct dwarf_entry *parameter, struct arena *arena) {
    struct walk walk = {.arena = arena};
    const struct dwarf_entry *type = plain_type(&walk, parameter->type);
    if (type && type->tag == DWARF_POINTER)
        type = element_type(&walk, type->type, &(chipd_field){NULL});
    return type ? record_of(&walk, type) : NULL;
}

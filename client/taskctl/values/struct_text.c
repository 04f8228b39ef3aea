/* Writing a record as the OpenCL C struct that has its layout. */
#include "client/taskctl/values/struct_text.h"

#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/values/type.h"

#include <ctype.h>
#include <string.h>

/* Halves and bools cannot be members everywhere, so they go as their bits. */
static const struct {
    const char *name;
    bool is_substitute; /* The name is not the type's own, so a comment gives that. */
} member_types[] = {
    [CHIPD_BOOL] = {"uchar", true},   [CHIPD_I8] = {"char"},
    [CHIPD_U8] = {"uchar"},           [CHIPD_I16] = {"short"},
    [CHIPD_U16] = {"ushort"},         [CHIPD_I32] = {"int"},
    [CHIPD_U32] = {"uint"},           [CHIPD_I64] = {"long"},
    [CHIPD_U64] = {"ulong"},          [CHIPD_F16] = {"ushort", true},
    [CHIPD_BF16] = {"ushort", true},  [CHIPD_F32] = {"float"},
    [CHIPD_F64] = {"double"},         [CHIPD_C64] = {"float2", true},
    [CHIPD_C128] = {"double2", true}, [CHIPD_F8E4M3] = {"uchar", true},
    [CHIPD_F8E5M2] = {"uchar", true},
};

static const char keywords[] =
    " auto bool break case char const constant continue default do double else enum extern false "
    "float for generic global goto half if inline int kernel local long pipe private read_only "
    "read_write register restrict return short signed sizeof static struct switch true typedef "
    "union unsigned void volatile while write_only ";

/* identifier() turns a field's name into a legal one. A name that had to change gets the field's
 * index, which keeps it apart from the others. */
static const char *identifier(const char *name, size_t index) {
    char *clean = format("%s%s", isdigit((unsigned char)*name) ? "_" : "", name);
    for (char *at = clean; *at; at++)
        if (!isascii(*at) || !isalnum(*at))
            *at = '_';
    bool fit = strcmp(clean, name) == 0 && !strstr(keywords, format(" %s ", name));
    return fit ? clean : format("%s_%zu", clean, index);
}

struct definition {
    const char *text;
    size_t alignment;
};

// NOLINTNEXTLINE(misc-no-recursion): as deep as records nest
static struct definition define(const chipd_record *record, const char *name);

struct member {
    const char *declaration;
    size_t alignment;
};

/* declare() returns a member's declaration. It adds the definition of a nested struct to
 * `before`. */
// NOLINTNEXTLINE(misc-no-recursion)
static struct member declare(const chipd_field *field, size_t index, const char *owner,
                             const char **before) {
    const char *name = identifier(field->name, index);
    const char *type;
    const char *remark = "";
    size_t alignment;
    if (field->record) {
        type = format("%s_%s", owner, name);
        struct definition inner = define(field->record, type);
        *before = format("%s%s\n", *before, inner.text);
        alignment = inner.alignment;
    } else {
        type = member_types[field->dtype].name;
        if (field->lanes > 1)
            type = format("%s%u", type, field->lanes);
        alignment = chipd_dtype_size(field->dtype) * (field->lanes == 3 ? 4 : field->lanes);
        if (member_types[field->dtype].is_substitute)
            remark = format(" /* %s */", chipd_dtype_name(field->dtype));
    }
    for (uint32_t i = 0; i < field->rank; i++)
        name = format("%s[%lld]", name, (long long)field->shape[i]);
    return (struct member){format("    %s %s;%s\n", type, name, remark), alignment};
}

/* padding() returns a member for a gap that the compiler would not leave by itself, or else "". */
static const char *padding(size_t from, size_t to, size_t alignment) {
    return to - from < alignment ? "" : format("    uchar _pad%zu[%zu];\n", from, to - from);
}

// NOLINTNEXTLINE(misc-no-recursion)
static struct definition define(const chipd_record *record, const char *name) {
    const chipd_record_info *info = chipd_record_inspect(record);
    struct member *members = allocate(info->field_count * sizeof *members);
    const char *before = "", *body = "";
    size_t alignment = 1, end = 0;
    bool packed = false;
    for (size_t i = 0; i < info->field_count; i++) {
        members[i] = declare(&info->fields[i], i, name, &before);
        if (info->fields[i].offset % members[i].alignment || info->bytes % members[i].alignment)
            packed = true;
        if (members[i].alignment > alignment)
            alignment = members[i].alignment;
    }
    if (packed)
        alignment = 1;
    for (size_t i = 0; i < info->field_count; i++) {
        const chipd_field *field = &info->fields[i];
        body =
            format("%s%s%s", body, padding(end, field->offset, packed ? 1 : members[i].alignment),
                   members[i].declaration);
        end = field->offset + field_size(field);
    }
    return (struct definition){format("%stypedef struct %s{\n%s%s} %s;\n", before,
                                      packed ? "__attribute__((packed)) " : "", body,
                                      padding(end, info->bytes, alignment), name),
                               alignment};
}

const char *record_as_struct(const chipd_record *record, const char *name) {
    return define(record, name).text;
}

/* The source is compiled again, with kernels/builtin/probe.cl and a kernel after it that writes
 * down sizes, offsets and codes of types. The names of a struct's members are found in the
 * preprocessor's output. */
#include "daemon/backend/opencl/probe.h"

#include "core/base/embed.h"
#include "core/base/error.h"
#include "core/callable/signature.h"
#include "core/source/c_tokens.h"
#include "daemon/backend/analysis/field_list.h"
#include "daemon/backend/analysis/struct_scan.h"
#include "daemon/backend/analysis/type_name.h"
#include "daemon/backend/analysis/type_reach.h"
#include "daemon/backend/opencl/program.h"

#include <string.h>

EMBED(probe_source, "kernels/builtin/probe.cl");

/* A plain type's code is LANE_CODES times its chipd_dtype, plus its lanes. probe.cl agrees. */
#define LANE_CODES 32
#define SAMPLER_CODE 1
#define FIRST_STRUCT_CODE 1024
#define MAX_MEMBER_RANK 4

/* The answer about a parameter, a struct or a member. probe.cl writes the first three fields. */
struct answer {
    uint64_t code;                       /* the type that is left after all subscripts */
    uint64_t bytes[MAX_MEMBER_RANK + 1]; /* the whole size, then that after each subscript */
    uint64_t rank;
    uint64_t offset;    /* of a member */
    uint64_t alignment; /* of a struct */
};
/* WORD_OF() is the index of an answer's field in the kernel's buffer of 64-bit words. */
#define WORD_OF(index, field) \
    (((index) * sizeof(struct answer) + offsetof(struct answer, field)) / sizeof(uint64_t))

struct probe {
    struct opencl_source *source;
    chipd_parameter *parameters;
    size_t count;
    struct struct_scan scan;
    struct answer *answers; /* for the parameters, then the structs, then the members */
    const chipd_record *records[MAX_SCANNED_STRUCTS]; /* those that have been read so far */
    bool is_unknown[MAX_SCANNED_STRUCTS];             /* reading that struct has failed */
    struct arena *arena;
};

static size_t struct_answer(const struct probe *probe, size_t index) {
    return probe->count + index;
}

static size_t member_answer(const struct probe *probe, size_t index) {
    return probe->count + probe->scan.struct_count + index;
}

/* Says whether the parameter has a type that matters and has yet to be described. */
static bool is_unresolved(const chipd_parameter *parameter) {
    struct type_name name = type_name_read(parameter->type_name);
    return !parameter->dtype && !parameter->kind && parameter->direction != CHIPD_LOCAL &&
           !token_is((struct token){TOKEN_WORD, name.element, (size_t)name.length}, "void");
}

/* ---- Asking ---- */

/* A struct that has neither a name nor a holder cannot be spoken of. */
static bool is_nameable(const struct struct_scan *scan, size_t index) {
    while (!scan->structs[index].type && scan->structs[index].holder)
        index = scan->structs[index].holder->owner;
    return scan->structs[index].type;
}

static void add_member_type(struct text *text, const struct scanned_member *member) {
    text_add(text, "__typeof__(((chipd_struct_%zu_4 *)0)->%s)", member->owner, member->name);
}

/* Gives each struct the name chipd_struct_N_4, and defines the macro with their codes. The suffix
 * is from chipd_peel(), which takes up to four subscripts off a type. */
static void add_struct_types(struct text *text, const struct struct_scan *scan) {
    for (size_t i = 0; i < scan->struct_count; i++) {
        if (!is_nameable(scan, i))
            continue;
        text_add(text, "chipd_peel(");
        if (scan->structs[i].type)
            text_add(text, "%s", scan->structs[i].type);
        else
            add_member_type(text, scan->structs[i].holder);
        text_add(text, ", chipd_struct_%zu)\n", i);
    }
    text_add(text, "#define chipd_struct_codes(t)");
    for (size_t i = 0; i < scan->struct_count; i++)
        if (is_nameable(scan, i))
            text_add(text, " chipd_is(t, chipd_struct_%zu_4) ? %zu :", i, FIRST_STRUCT_CODE + i);
    text_add(text, "\n");
}

static void add_parameter_question(struct text *text, const chipd_parameter *parameter,
                                   size_t index) {
    struct type_name name = type_name_read(parameter->type_name);
    if (!is_unresolved(parameter) || !name.length)
        return;
    if (is_tensor(parameter->direction))
        text_add(text, "chipd_answer_pointer(chipd_out + %zu, %.*s, chipd_type_%zu)\n",
                 WORD_OF(index, code), name.length, name.element, index);
    else
        text_add(text, "chipd_answer_value(chipd_out + %zu, %.*s)\n", WORD_OF(index, code),
                 name.length, name.element);
}

static void add_member_question(struct text *text, const struct scanned_member *member,
                                size_t index) {
    text_add(text, "chipd_peel(");
    add_member_type(text, member);
    text_add(text, ", chipd_type_%zu)\nchipd_answer(chipd_out + %zu, chipd_type_%zu)\n", index,
             WORD_OF(index, code), index);
    text_add(text, "chipd_out[%zu] = __builtin_offsetof(chipd_struct_%zu_4, %s);\n",
             WORD_OF(index, offset), member->owner, member->name);
}

static void add_probe(struct text *text, const struct probe *probe) {
    const struct struct_scan *scan = &probe->scan;
    text_add(text, "%s\n\n%s", probe->source->text, probe_source);
    /* A name that the preprocessor has put out is final, whatever macro was defined after it. */
    if (probe->source->preprocessed != probe->source->text) {
        for (size_t i = 0; i < scan->member_count; i++)
            if (strcmp(scan->members[i].name, "defined") != 0)
                text_add(text, "#undef %s\n", scan->members[i].name);
    }
    add_struct_types(text, scan);
    text_add(text, "__kernel void chipd_probe(__global ulong *chipd_out) {\n");
    for (size_t i = 0; i < probe->count; i++)
        add_parameter_question(text, &probe->parameters[i], i);
    for (size_t i = 0; i < scan->struct_count; i++)
        if (is_nameable(scan, i))
            text_add(text,
                     "chipd_out[%zu] = sizeof(chipd_struct_%zu_4);\n"
                     "chipd_out[%zu] = __alignof__(chipd_struct_%zu_4);\n",
                     WORD_OF(struct_answer(probe, i), bytes), i,
                     WORD_OF(struct_answer(probe, i), alignment), i);
    for (size_t i = 0; i < scan->member_count; i++)
        if (is_nameable(scan, scan->members[i].owner))
            add_member_question(text, &scan->members[i], member_answer(probe, i));
    text_add(text, "}\n");
}

/* Builds and runs the query, which fills `probe->answers`, and says whether that worked. */
static bool ask(struct probe *probe) {
    struct text text = {0};
    add_probe(&text, probe);
    text = (struct text){arena_alloc(probe->arena, text.length + 1), text.length + 1, 0};
    size_t count = member_answer(probe, probe->scan.member_count);
    probe->answers = arena_array(probe->arena, count, sizeof *probe->answers);
    if (!text.buffer || !probe->answers)
        return false;
    add_probe(&text, probe);
    CLEANUP(opencl_program_release) cl_program program = NULL;
    return opencl_query_build(probe->source, text.buffer, probe->arena, &program) &&
           opencl_query_run(probe->source->device, program, probe->answers,
                            count * sizeof *probe->answers);
}

/* ---- Reading the answers ---- */

// NOLINTBEGIN(misc-no-recursion): at most CHIPD_MAX_RECORD_DEPTH deep

static const chipd_record *record_of(struct probe *probe, size_t index, unsigned depth);

/* Stores the answer's element type in the field, and says whether that type is known. */
static bool read_type(struct probe *probe, const struct answer *answer, unsigned depth,
                      chipd_field *field) {
    if (answer->code < FIRST_STRUCT_CODE) {
        field->dtype = (chipd_dtype)(answer->code / LANE_CODES);
        field->lanes = answer->code % LANE_CODES;
    } else if (answer->code - FIRST_STRUCT_CODE < probe->scan.struct_count) {
        field->dtype = CHIPD_RECORD;
        field->lanes = 1;
        field->record = record_of(probe, answer->code - FIRST_STRUCT_CODE, depth);
    }
    return (field->record || dtype_of(field->dtype)) &&
           field_item_bytes(field) == answer->bytes[MAX_MEMBER_RANK];
}

/* Adds a member to the list, and says whether its type is known. */
static bool add_member(struct probe *probe, size_t index, unsigned depth, struct field_list *list) {
    const struct scanned_member *member = &probe->scan.members[index];
    const struct answer *answer = &probe->answers[member_answer(probe, index)];
    const char *name = name_as_written(member->name);
    if (member->in_union)
        return field_list_add_untyped(list, name, answer->offset, answer->bytes[0]);
    int64_t *shape = arena_array(probe->arena, MAX_MEMBER_RANK, sizeof *shape);
    chipd_field field = {.name = name, .offset = answer->offset, .shape = shape};
    if (!shape || !read_type(probe, answer, depth + 1, &field))
        return false;
    for (; field.rank < min_u64(answer->rank, MAX_MEMBER_RANK); field.rank++)
        shape[field.rank] = (int64_t)(answer->bytes[field.rank] / answer->bytes[field.rank + 1]);
    return field_list_add(list, field);
}

/* Says whether the fields account for the whole struct. A gap that alignment cannot explain would
 * be a member that the scan has missed. */
static bool covers(const struct field_list *list, const struct answer *whole) {
    uint64_t end = 0;
    for (const chipd_field *field = list->fields; field < list->fields + list->count; field++) {
        if (field->offset >= end + whole->alignment)
            return false;
        end = field->offset + field_bytes(field);
    }
    return whole->bytes[0] < end + whole->alignment;
}

/* Makes the struct's record, and says whether that worked. A union is a record without fields. */
static bool read_struct(struct probe *probe, size_t index, unsigned depth) {
    const struct answer *whole = &probe->answers[struct_answer(probe, index)];
    struct field_list list = {.arena = probe->arena};
    if (!probe->scan.structs[index].is_union) {
        for (size_t i = 0; i < probe->scan.member_count; i++) {
            bool has_bytes = probe->answers[member_answer(probe, i)].bytes[0] != 0;
            if (probe->scan.members[i].owner != index || !has_bytes)
                continue;
            if (!add_member(probe, i, depth, &list))
                return false;
        }
        if (!covers(&list, whole))
            return false;
    }
    return !record_make(probe->arena, list.fields, list.count, whole->bytes[0],
                        &probe->records[index]);
}

/* Returns the struct's record, which is read only once, or NULL if it is unknown. */
static const chipd_record *record_of(struct probe *probe, size_t index, unsigned depth) {
    if (!probe->records[index] && !probe->is_unknown[index] && depth < CHIPD_MAX_RECORD_DEPTH)
        probe->is_unknown[index] = !read_struct(probe, index, depth);
    return probe->records[index];
}

// NOLINTEND(misc-no-recursion)

static void read_parameter(struct probe *probe, const struct answer *answer,
                           chipd_parameter *parameter) {
    chipd_field type = {.lanes = 1};
    if (answer->code == SAMPLER_CODE) {
        parameter_make_sampler(parameter);
    } else if (read_type(probe, answer, 0, &type)) {
        parameter->dtype = type.dtype;
        parameter->lanes = type.lanes;
        parameter->record = type.record;
        parameter->element_bytes = answer->bytes[0];
    } else {
        parameter_make_unknown(parameter, answer->bytes[0]);
    }
}

/* ---- The order of the questions ---- */

/* Asks about the unresolved parameters, with the structs that have been scanned. */
static bool describe_unresolved(struct probe *probe) {
    if (!ask(probe))
        return false;
    for (size_t i = 0; i < probe->count; i++)
        if (is_unresolved(&probe->parameters[i]))
            read_parameter(probe, &probe->answers[i], &probe->parameters[i]);
    return true;
}

static bool has_unresolved(const struct probe *probe) {
    for (size_t i = 0; i < probe->count; i++)
        if (is_unresolved(&probe->parameters[i]))
            return true;
    return false;
}

static bool describe_with_structs(struct probe *probe) {
    const char *text = opencl_preprocessed(probe->source, probe->arena);
    if (!text)
        return false;
    CLEANUP(map_release) struct map wanted = {0};
    for (size_t i = 0; i < probe->count; i++)
        if (is_unresolved(&probe->parameters[i]))
            words_add_all(&wanted, probe->parameters[i].type_name);
    words_follow(&wanted, text);
    return !struct_scan(text, &wanted, probe->arena, &probe->scan) && describe_unresolved(probe);
}

static bool describe_without_structs(struct probe *probe) {
    probe->scan = (struct struct_scan){NULL};
    return describe_unresolved(probe);
}

void opencl_probe_types(struct opencl_source *source, chipd_parameter *parameters, size_t count,
                        struct arena *arena) {
    struct probe probe = {
        .source = source, .parameters = parameters, .count = count, .arena = arena};
    for (size_t i = 0; i < count; i++)
        if (is_unresolved(&parameters[i]))
            parameter_make_unknown(&parameters[i], 0);
    if (!source->text || !has_unresolved(&probe))
        return;
    /* Structs may cost one more compilation, which plain typedefs do not need. The word in the text
     * only chooses what is tried first. */
    bool starts_plain = !strstr(source->text, "struct");
    if (starts_plain)
        describe_without_structs(&probe);
    if (!has_unresolved(&probe))
        return;
    bool is_answered = describe_with_structs(&probe);
    if (!is_answered && !starts_plain)
        describe_without_structs(&probe);
}

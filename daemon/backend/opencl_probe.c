/* What a typedef or a struct really is. A driver gives only its name, so the source is compiled a
 * second time, with a kernel after it that writes down sizes, offsets and codes of types. */
#include "core/c_tokens.h"
#include "core/error.h"
#include "core/record.h"
#include "core/signature.h"
#include "daemon/backend/opencl.h"
#include "daemon/backend/struct_scan.h"
#include "daemon/backend/type_name.h"
#include "daemon/backend/type_reach.h"
#include "embed.h"

#include <string.h>

EMBED(probe_source, "kernels/probe.cl");

#define FIRST_STRUCT_CODE 1024
#define MAX_MEMBER_RANK 4

/* The answer about a parameter, a struct or a member. It stays zero for one that is compiled out.
 */
struct answer {
    uint64_t bytes, offset;
    uint64_t code, array_code;             /* of what is left after the declared brackets */
    uint64_t inner_bytes[MAX_MEMBER_RANK]; /* after each of them */
    uint64_t is_sampler;
};
#define WORD_OF(index, field) \
    (((index) * sizeof(struct answer) + offsetof(struct answer, field)) / sizeof(uint64_t))

struct probe {
    const struct opencl_source *source;
    chipd_parameter *parameters;
    size_t count;
    struct struct_scan scan;
    struct answer *answers; /* for the parameters, then the structs, then the members */
    const chipd_record *records[MAX_SCANNED_STRUCTS];
    struct arena *arena;
};

static size_t struct_answer(const struct probe *probe, size_t index) {
    return probe->count + index;
}

static size_t member_answer(const struct probe *probe, size_t index) {
    return probe->count + probe->scan.struct_count + index;
}

/* The length of the name of its elements' type, or 0 if there is nothing to ask. */
static int open_type_length(const chipd_parameter *parameter) {
    struct type_name name = type_name_read(parameter->type_name);
    if (parameter->dtype || parameter->kind || parameter->direction == CHIPD_LOCAL ||
        token_is((struct token){TOKEN_WORD, name.element, (size_t)name.length}, "void"))
        return 0;
    return name.length;
}

/* ---- Asking ---- */

/* Each region that the preprocessor keeps defines a macro. */
static void add_marked_source(struct text *text, const char *source) {
    size_t region = 0;
    text_add(text, "#define chipd_region_0\n");
    const char *at = source;
    for (struct token token; (token = token_next(&at)).kind;) {
        if (token.kind != TOKEN_CONDITIONAL)
            continue;
        text_add(text, "%.*s\n#define chipd_region_%zu", (int)(at - source), source, ++region);
        source = at;
    }
    text_add(text, "%s\n", source);
}

static void add_member_value(struct text *text, const struct scanned_member *member,
                             unsigned subscripts) {
    text_add(text, "(((chipd_struct_%zu *)0)->%s", member->owner, member->name);
    while (subscripts--)
        text_add(text, "[0]");
    text_add(text, ")");
}

static void add_condition(struct text *text, const struct scanned_member *member) {
    text_add(text, "#if defined chipd_has_%zu && defined chipd_region_%zu\n", member->owner,
             member->region);
}

static void add_struct_types(struct text *text, const struct struct_scan *scan) {
    for (size_t i = 0; i < scan->struct_count; i++) {
        const struct scanned_struct *found = &scan->structs[i];
        if (found->holder) {
            add_condition(text, found->holder);
            text_add(text, "typedef __typeof__");
            add_member_value(text, found->holder, found->holder->rank);
        } else {
            text_add(text, "#if %d && defined chipd_region_%zu\ntypedef %s", found->type != NULL,
                     found->region, found->type ? found->type : "");
        }
        text_add(text,
                 " chipd_struct_%zu;\n#define chipd_has_%zu\n"
                 "#define chipd_code_%zu(t, a) chipd_is(t, chipd_struct_%zu a) ? %zu :\n"
                 "#else\n#define chipd_code_%zu(t, a)\n#endif\n",
                 i, i, i, i, FIRST_STRUCT_CODE + i, i);
    }
    text_add(text, "#define chipd_struct_codes(t, a)");
    for (size_t i = 0; i < scan->struct_count; i++)
        text_add(text, " chipd_code_%zu(t, a)", i);
    text_add(text, "\n");
}

static void add_member_questions(struct text *text, const struct scanned_member *member,
                                 size_t index) {
    add_condition(text, member);
    text_add(text, "chipd_out[%zu] = __builtin_offsetof(chipd_struct_%zu, %s);\n",
             WORD_OF(index, offset), member->owner, member->name);
    for (unsigned i = 0; i <= member->rank; i++) {
        text_add(text, "chipd_out[%zu] = sizeof",
                 i ? WORD_OF(index, inner_bytes) + i - 1 : WORD_OF(index, bytes));
        add_member_value(text, member, i);
        text_add(text, ";\n");
    }
    text_add(text, "typedef __typeof__");
    add_member_value(text, member, member->rank);
    text_add(text,
             " chipd_type_%zu;\nchipd_out[%zu] = chipd_member_code(chipd_type_%zu);\n"
             "chipd_out[%zu] = chipd_code(chipd_type_%zu, []);\n#endif\n",
             index, WORD_OF(index, code), index, WORD_OF(index, array_code), index);
}

static void add_probe(struct text *text, const struct probe *probe) {
    add_marked_source(text, probe->source->text);
    text_add(text, "%s", probe_source);
    add_struct_types(text, &probe->scan);
    text_add(text, "__kernel void chipd_probe(__global ulong *chipd_out) {\n");
    for (size_t i = 0; i < probe->count; i++) {
        int length = open_type_length(&probe->parameters[i]);
        const char *name = type_name_read(probe->parameters[i].type_name).element;
        if (length)
            text_add(text,
                     "chipd_out[%zu] = sizeof(%.*s);\nchipd_out[%zu] = chipd_code(%.*s, );\n"
                     "chipd_out[%zu] = chipd_code(%.*s, []);\nchipd_out[%zu] = chipd_is(%.*s, "
                     "sampler_t);\n",
                     WORD_OF(i, bytes), length, name, WORD_OF(i, code), length, name,
                     WORD_OF(i, array_code), length, name, WORD_OF(i, is_sampler), length, name);
    }
    for (size_t i = 0; i < probe->scan.struct_count; i++)
        text_add(text, "#ifdef chipd_has_%zu\nchipd_out[%zu] = sizeof(chipd_struct_%zu);\n#endif\n",
                 i, WORD_OF(struct_answer(probe, i), bytes), i);
    for (size_t i = 0; i < probe->scan.member_count; i++)
        if (probe->scan.members[i].rank <= MAX_MEMBER_RANK)
            add_member_questions(text, &probe->scan.members[i], member_answer(probe, i));
    text_add(text, "}\n");
}

/* On a queue of its own, since the device's belongs to another thread. */
static cl_int run_probe(struct opencl_device *device, cl_program program, void *answers,
                        size_t size) {
    cl_int codes[3];
    cl_kernel kernel = clCreateKernel(program, "chipd_probe", &codes[0]);
    cl_command_queue queue = clCreateCommandQueue(device->context, device->id, 0, &codes[1]);
    cl_mem buffer = clCreateBuffer(device->context, CL_MEM_COPY_HOST_PTR, size, answers, &codes[2]);
    cl_int code = codes[0] | codes[1] | codes[2];
    if (!code)
        code = clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer);
    if (!code)
        code = clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, &(size_t){1}, 0, NULL,
                                      NULL);
    if (!code)
        code = clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, size, answers, 0, NULL, NULL);
    if (buffer)
        clReleaseMemObject(buffer);
    if (queue)
        clReleaseCommandQueue(queue);
    if (kernel)
        clReleaseKernel(kernel);
    return code;
}

static bool ask(struct probe *probe) {
    struct text text = {0};
    add_probe(&text, probe);
    text = (struct text){arena_alloc(probe->arena, text.length + 1), text.length + 1, 0};
    size_t room = strlen(probe->source->options) + sizeof " -w";
    struct text options = {arena_alloc(probe->arena, room), room, 0};
    size_t count = member_answer(probe, probe->scan.member_count);
    probe->answers = arena_array(probe->arena, count, sizeof *probe->answers);
    if (!text.buffer || !options.buffer || !probe->answers)
        return false;
    add_probe(&text, probe);
    text_add(&options, "%s -w", probe->source->options);
    CLEANUP(release_program) cl_program program = NULL;
    return !opencl_compile(probe->source->device, "probe", text.buffer, options.buffer, &program) &&
           !run_probe(probe->source->device, program, probe->answers,
                      count * sizeof *probe->answers);
}

/* ---- Reading the answers ---- */

// NOLINTBEGIN(misc-no-recursion): at most CHIPD_MAX_RECORD_DEPTH deep

static const chipd_record *record_of(struct probe *probe, size_t index, unsigned depth);

static bool read_code(struct probe *probe, uint64_t code, unsigned depth, chipd_field *field) {
    if (code < FIRST_STRUCT_CODE) {
        field->dtype = (chipd_dtype)(code / 32);
        field->lanes = code % 32;
        return dtype_of(field->dtype);
    }
    field->dtype = CHIPD_RECORD;
    field->lanes = 1;
    field->record = code - FIRST_STRUCT_CODE < probe->scan.struct_count
                        ? record_of(probe, code - FIRST_STRUCT_CODE, depth)
                        : NULL;
    return field->record;
}

/* False if its type is not known. */
static bool read_member(struct probe *probe, size_t index, unsigned depth, chipd_field *field) {
    const struct scanned_member *member = &probe->scan.members[index];
    const struct answer *answer = &probe->answers[member_answer(probe, index)];
    int64_t *shape = arena_array(probe->arena, MAX_MEMBER_RANK + 1, sizeof *shape);
    *field = (chipd_field){.name = member->name, .offset = answer->offset, .shape = shape};
    uint64_t code = answer->code, bytes = answer->bytes;
    if (!shape || member->in_union ||
        !read_code(probe, code ? code : answer->array_code, depth + 1, field))
        return false;
    for (; field->rank < member->rank && answer->inner_bytes[field->rank]; field->rank++) {
        shape[field->rank] = (int64_t)(bytes / answer->inner_bytes[field->rank]);
        bytes = answer->inner_bytes[field->rank];
    }
    if (!code)
        shape[field->rank++] = (int64_t)(bytes / field_item_bytes(field));
    return !field_check(field) && field_bytes(field) == answer->bytes;
}

/* One whose type is not known becomes a record without fields, and so do the members of a union
 * together. Returns the new count. */
static size_t add_member(struct probe *probe, size_t index, unsigned depth, chipd_field *fields,
                         size_t count) {
    const struct answer *answer = &probe->answers[member_answer(probe, index)];
    if (!answer->bytes)
        return count;
    if (read_member(probe, index, depth, &fields[count]))
        return count + 1;
    chipd_field opaque = {fields[count].name, answer->offset, CHIPD_RECORD};
    uint64_t end = answer->offset + answer->bytes;
    while (count && fields[count - 1].offset + field_bytes(&fields[count - 1]) > opaque.offset) {
        count--;
        end = max_u64(end, fields[count].offset + field_bytes(&fields[count]));
        opaque.name = fields[count].name;
        opaque.offset = min_u64(opaque.offset, fields[count].offset);
    }
    if (record_make(probe->arena, NULL, 0, end - opaque.offset, &opaque.record))
        return count;
    fields[count] = opaque;
    return count + 1;
}

static const chipd_record *record_of(struct probe *probe, size_t index, unsigned depth) {
    if (probe->records[index] || depth == CHIPD_MAX_RECORD_DEPTH)
        return probe->records[index];
    size_t room = 0, count = 0;
    for (size_t i = 0; i < probe->scan.member_count; i++)
        room += probe->scan.members[i].owner == index;
    chipd_field *fields = arena_array(probe->arena, room, sizeof *fields);
    for (size_t i = 0; fields && i < probe->scan.member_count; i++)
        if (probe->scan.members[i].owner == index)
            count = add_member(probe, i, depth, fields, count);
    uint64_t bytes = probe->answers[struct_answer(probe, index)].bytes;
    if (record_make(probe->arena, fields, count, bytes, &probe->records[index]))
        record_make(probe->arena, NULL, 0, bytes, &probe->records[index]);
    return probe->records[index];
}

// NOLINTEND(misc-no-recursion)

static void read_parameter(struct probe *probe, size_t index) {
    const struct answer *answer = &probe->answers[index];
    chipd_field type = {.lanes = 1};
    if (answer->is_sampler) {
        parameter_make_sampler(&probe->parameters[index]);
        return;
    }
    bool is_array = !answer->code;
    if (!read_code(probe, is_array ? answer->array_code : answer->code, 0, &type) ||
        (!is_array && field_item_bytes(&type) != answer->bytes)) {
        type = (chipd_field){.dtype = CHIPD_RECORD, .lanes = 1};
        if (record_make(probe->arena, NULL, 0, answer->bytes, &type.record))
            return;
    }
    probe->parameters[index].dtype = type.dtype;
    probe->parameters[index].lanes = type.lanes;
    probe->parameters[index].record = type.record;
    probe->parameters[index].element_bytes = answer->bytes;
}

void opencl_probe_types(const struct opencl_source *source, chipd_parameter *parameters,
                        size_t count, struct arena *arena) {
    struct probe probe = {
        .source = source, .parameters = parameters, .count = count, .arena = arena};
    CLEANUP(map_release) struct map wanted = {0};
    for (size_t i = 0; i < count; i++)
        if (open_type_length(&parameters[i]))
            words_add_all(&wanted, parameters[i].type_name);
    if (!wanted.count)
        return;
    /* A macro among the options may name a struct. */
    words_add_all(&wanted, source->options);
    words_follow(&wanted, source->text);
    if (struct_scan(source->text, &wanted, arena, &probe.scan))
        return;
    if (!ask(&probe)) {
        /* The scan may have been wrong. Without it, a struct's size is still to be had. */
        if (!probe.scan.struct_count)
            return;
        probe.scan.struct_count = probe.scan.member_count = 0;
        if (!ask(&probe))
            return;
    }
    for (size_t i = 0; i < count; i++)
        if (open_type_length(&parameters[i]))
            read_parameter(&probe, i);
}

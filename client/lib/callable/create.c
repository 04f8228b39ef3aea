/* The public calls that make a kernel or a composite from its parts. */
#include "client/lib/callable/file.h"
#include "client/lib/callable/source.h"
#include "client/lib/callable/source_files.h"
#include "core/base/sized.h"
#include "core/callable/callable.h"
#include "core/callable/signature.h"
#include "core/callable/signature_parse.h"
#include "core/source/c_tokens.h"
#include "core/source/cuda_formats.h"
#include "core/source/spirv.h"
#include "proto/callable_file.h"
#include "proto/convert.h"

#include <strings.h>

#define CHIPD_ORCH_IMPLEMENTATION
#include <chipd/orchestration.h>

/* add_signature() parses a declared signature into the message. `text` may be NULL. */
static chipd_status add_signature(struct arena *arena, const char *text, Chipd__Callable *message) {
    if (!text)
        return CHIPD_OK;
    const chipd_signature *signature = NULL;
    TRY(signature_parse(arena, text, &signature));
    return signature_to_message(arena, signature, &message->signature);
}

/* or_default() returns the fallback for NULL and for "". It drops the const, as protobuf-c wants.
 */
static char *or_default(const char *text, const char *fallback) {
    return (char *)(text && *text ? text : fallback);
}

static chipd_status clear_out(chipd_callable **out) {
    if (!out)
        return FAIL(CHIPD_ERR_ARGUMENT, "there is nowhere to put the callable");
    *out = NULL;
    return CHIPD_OK;
}

/* add_source() makes the kernel's source, with its headers put in, the message's binary. */
static chipd_status add_source(struct arena *arena, const chipd_kernel_spec *spec,
                               const struct build_options *options, Chipd__Callable *message) {
    const char *text;
    TRY(source_text_from(arena, spec->binary, spec->binary_size, &text));
    struct whole_source whole;
    TRY(source_make_whole(arena, spec, or_default(message->name, "kernel"), text, options, &whole));
    message->binary = (ProtobufCBinaryData){strlen(whole.text), (uint8_t *)whole.text};
    message->headers = (char **)whole.headers;
    message->n_headers = whole.header_count;
    return CHIPD_OK;
}

/* guess_format() goes by the first bytes, then by the name's suffix, and then by the text. */
static chipd_format guess_format(struct arena *arena, const chipd_kernel_spec *spec) {
    if (spirv_recognize(spec->binary, spec->binary_size))
        return CHIPD_SPIRV;
    if (cuda_format_of(spec->binary, spec->binary_size))
        return CHIPD_CUDA_BINARY;
    const char *suffix = strrchr(or_default(spec->path, or_default(spec->name, "")), '.');
    if (suffix && strcasecmp(suffix, ".cl") == 0)
        return CHIPD_OPENCL_C;
    if (suffix && strcasecmp(suffix, ".cu") == 0)
        return CHIPD_CUDA_C;
    const char *text;
    bool is_cuda = !source_text_from(arena, spec->binary, spec->binary_size, &text) &&
                   source_has_word(text, "__global__");
    return is_cuda ? CHIPD_CUDA_C : CHIPD_OPENCL_C;
}

chipd_status chipd_kernel_create(const chipd_kernel_spec *given, chipd_callable **out) {
    chipd_kernel_spec spec;
    TRY(clear_out(out));
    TRY(SIZED_READ(chipd_kernel_spec, &spec, given));
    if ((!spec.binary && !spec.path) || spec.format == CHIPD_SHARED_OBJECT)
        return FAIL(CHIPD_ERR_ARGUMENT, "a kernel needs its source");
    CLEANUP(arena_release) struct arena arena = {0};
    if (!spec.binary)
        TRY(file_read_whole(&arena, spec.path, (char **)&spec.binary, &spec.binary_size));
    else if (!spec.binary_size)
        spec.binary_size = strlen(spec.binary);
    if (!spec.format)
        spec.format = guess_format(&arena, &spec);
    struct build_options options;
    TRY(build_options_parse(&arena, or_default(spec.options, ""), &options));
    Chipd__Callable message = CHIPD__CALLABLE__INIT;
    message.format = (Chipd__Format)spec.format;
    message.name = or_default(spec.name, spec.path ? basename(spec.path) : "");
    message.entry = or_default(spec.entry, "");
    message.options = (char *)options.for_compiler;
    message.binary = (ProtobufCBinaryData){spec.binary_size, (uint8_t *)spec.binary};
    if (spec.format == CHIPD_OPENCL_C || spec.format == CHIPD_CUDA_C)
        TRY(add_source(&arena, &spec, &options, &message));
    TRY(add_signature(&arena, spec.signature, &message));
    return callable_from_message(&message, out);
}

/* embedded_signature() finds what CHIPD_SIGNATURE has left in the shared object, without loading
 * that. It returns NULL if there is nothing. */
static const char *embedded_signature(const Chipd__Callable *message) {
    struct text marker = TEXT_ON_STACK(CHIPD_MAX_NAME + 64);
    text_add(&marker, CHIPD_SIGNATURE_MARKER "%s\177", message->entry);
    const char *start = (const char *)message->binary.data;
    const char *end = start + message->binary.len;
    const char *found = memmem(start, message->binary.len, marker.buffer, strlen(marker.buffer));
    if (!found)
        return NULL;
    found += strlen(marker.buffer);
    return memchr(found, '\0', (size_t)(end - found)) ? found : NULL;
}

/* compare_children() orders by id. Children with one id stay in the order given. */
static int compare_children(const void *a, const void *b) {
    const Chipd__Child *first = *(Chipd__Child *const *)a;
    const Chipd__Child *second = *(Chipd__Child *const *)b;
    if (first->id != second->id)
        return first->id < second->id ? -1 : 1;
    return first < second ? -1 : 1;
}

static chipd_status add_children(struct arena *arena, const chipd_composite_spec *spec,
                                 Chipd__Callable *message) {
    Chipd__Child *children = arena_array(arena, spec->child_count, sizeof *children);
    message->children = arena_array(arena, spec->child_count, sizeof(void *));
    if (!children || !message->children)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < spec->child_count; i++) {
        if (!spec->children || !spec->children[i].kernel)
            return FAIL(CHIPD_ERR_ARGUMENT, "the child at index %zu has no kernel", i);
        const chipd_child *child = &spec->children[i];
        const chipd_callable_info *kernel = &child->kernel->info;
        children[i] = (Chipd__Child)CHIPD__CHILD__INIT;
        children[i].id = child->id;
        children[i].name = or_default(child->name, or_default(kernel->entry, kernel->name));
        children[i].kernel = (ProtobufCBinaryData){kernel->size, (uint8_t *)kernel->bytes};
        message->children[message->n_children++] = &children[i];
    }
    qsort(message->children, message->n_children, sizeof(void *), compare_children);
    return CHIPD_OK;
}

chipd_status chipd_composite_create(const chipd_composite_spec *given, chipd_callable **out) {
    chipd_composite_spec spec;
    TRY(clear_out(out));
    TRY(SIZED_READ(chipd_composite_spec, &spec, given));
    if (!spec.binary)
        return FAIL(CHIPD_ERR_ARGUMENT, "a composite needs its orchestration");
    CLEANUP(arena_release) struct arena arena = {0};
    Chipd__Callable message = CHIPD__CALLABLE__INIT;
    message.format = CHIPD__FORMAT__FORMAT_SHARED_OBJECT;
    message.name = or_default(spec.name, "");
    message.entry = or_default(spec.entry, "run");
    message.binary = (ProtobufCBinaryData){spec.binary_size, (uint8_t *)spec.binary};
    TRY(add_signature(&arena, spec.signature ? spec.signature : embedded_signature(&message),
                      &message));
    TRY(add_children(&arena, &spec, &message));
    return callable_from_message(&message, out);
}

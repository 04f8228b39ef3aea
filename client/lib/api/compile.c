/* The public call that fetches a callable as a worker's device has compiled it. */
#include "client/lib/api/request.h"
#include "core/callable/callable.h"
#include "proto/callable_file.h"
#include "proto/convert.h"

static chipd_status compile_kernel(chipd_worker *worker, const chipd_callable *kernel,
                                   chipd_callable **out) {
    TRY(chipd_register(worker, kernel, NULL));
    uint8_t *bytes = NULL;
    size_t size = 0;
    Chipd__Export body = CHIPD__EXPORT__INIT;
    body.hash = (ProtobufCBinaryData){CHIPD_HASH_BYTES, (uint8_t *)kernel->info.hash};
    chipd_status status = executor_ask_in_parts(worker, CHIPD__REQUEST__BODY_EXPORT_KERNEL, &body,
                                                &body.offset, &bytes, &size);
    if (!status)
        status = chipd_callable_parse(bytes, size, out);
    free(bytes);
    return status;
}

/* compile_composite() puts the compiled kernels into `children`. The caller destroys them, after a
 * failure too. */
static chipd_status compile_composite(chipd_worker *worker, const chipd_callable_info *info,
                                      chipd_child *children, chipd_callable **out) {
    for (size_t i = 0; i < info->child_count; i++) {
        chipd_callable *compiled = NULL;
        TRY_IN(compile_kernel(worker, info->children[i].kernel, &compiled), "child %d (%s)",
               info->children[i].id, info->children[i].name);
        children[i] = (chipd_child){info->children[i].id, info->children[i].name, compiled};
    }
    return chipd_composite_create(
        CHIPD_COMPOSITE_SPEC(.binary = info->binary, .binary_size = info->binary_size,
                             .name = info->name, .entry = info->entry,
                             .signature =
                                 info->signature ? chipd_signature_text(info->signature) : NULL,
                             .children = children, .child_count = info->child_count),
        out);
}

chipd_status chipd_compile_for_device(chipd_worker *worker, const chipd_callable *callable,
                                      chipd_callable **out) {
    if (!callable || !out)
        return FAIL(CHIPD_ERR_ARGUMENT, "compiling needs a callable and a place for the result");
    *out = NULL;
    if (!callable_is_composite(callable))
        return compile_kernel(worker, callable, out);
    chipd_child *children = calloc(callable->info.child_count + 1, sizeof *children);
    if (!children)
        return FAIL_NO_MEMORY();
    chipd_status status = compile_composite(worker, &callable->info, children, out);
    for (size_t i = 0; i < callable->info.child_count; i++)
        chipd_callable_destroy((chipd_callable *)children[i].kernel);
    free(children);
    return status;
}

/* The library's mirror of the marks on shared buffers. */
#include "client/lib/job/marks.h"

#include "core/callable/signature.h"

/* offsets_of() returns the tensor's extent, counted from the start of its shared buffer. */
static struct extent offsets_of(const struct job_tensor *tensor) {
    uintptr_t start = (uintptr_t)tensor->shared->start;
    return (struct extent){tensor->extent.start - start, tensor->extent.end - start};
}

static bool is_written_in_place(const struct job_tensor *tensor) {
    return tensor->route == ROUTE_SHARED && is_written(tensor->tag);
}

chipd_status marks_check_inputs(const struct job_plan *plan) {
    for (size_t i = 0; i < plan->tensor_count; i++) {
        const struct job_tensor *tensor = &plan->tensors[i];
        if (!tensor->shared || tensor->route == ROUTE_SHARED || !is_read(tensor->tag))
            continue;
        struct extent offsets = offsets_of(tensor);
        if (ranges_touch(&tensor->shared->marks, offsets.start, offsets.end))
            return FAIL(CHIPD_ERR_DATA_LOST,
                        "the shared buffer is marked, since a run failed while "
                        "writing it; overwrite it or clear the mark");
    }
    return CHIPD_OK;
}

void marks_set_on_outputs(const struct job_plan *plan) {
    for (size_t i = 0; i < plan->tensor_count; i++) {
        const struct job_tensor *tensor = &plan->tensors[i];
        if (!is_written_in_place(tensor))
            continue;
        struct extent offsets = offsets_of(tensor);
        ranges_add(&tensor->shared->marks, offsets.start, offsets.end);
    }
}

void marks_clear_on_outputs(const struct job_plan *plan) {
    for (size_t i = 0; i < plan->tensor_count; i++) {
        const struct job_tensor *tensor = &plan->tensors[i];
        if (!is_written_in_place(tensor) || !tensor->shared->marks.count)
            continue;
        struct extent offsets = offsets_of(tensor);
        ranges_remove(&tensor->shared->marks, offsets.start, offsets.end);
    }
}

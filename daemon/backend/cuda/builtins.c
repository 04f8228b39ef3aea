#include "daemon/backend/cuda/builtins.h"

#include "core/base/embed.h"
#include "daemon/backend/copy_job.h"
#include "daemon/backend/cuda/call.h"
#include "daemon/backend/cuda/compile.h"
#include "daemon/backend/cuda/kernel.h"

#include <string.h>

EMBED(move_source, "kernels/builtin/move.ptx");

#define GROUPS_PER_UNIT 64
#define MOVE_BLOCK 256

static unsigned at_most_groups(const struct cuda_device *device, uint64_t wanted) {
    return (unsigned)min_u64(wanted, (uint64_t)GROUPS_PER_UNIT * device->base.info->compute_units);
}

/* ---- Conversions ---- */

struct convert_call {
    struct cuda_call call;
    CUdeviceptr to, from;
    struct copy_job job;
};

static chipd_status load_conversions(struct cuda_device *device) {
    const char *doing = "cannot make the worker's own kernels";
    CLEANUP(arena_release) struct arena scratch = {0};
    struct cuda_program program;
    CUmodule module;
    TRY_IN(cuda_compile_builtins(device->architecture, &scratch, &program),
           "the worker's own kernels");
    TRY(cuda_module_load(program.cubin, &module));
    CUDA_TRY(CHIPD_ERR_BUILD, doing,
             cu.cuModuleGetFunction(&device->builtins.copy_transposed, module, "copy_transposed"));
    CUDA_TRY(CHIPD_ERR_BUILD, doing,
             cu.cuModuleGetFunction(&device->builtins.copy_rows, module, "copy_rows"));
    return CHIPD_OK;
}

chipd_status cuda_load_builtins(struct device *base) {
    struct cuda_device *device = cuda_enter(base);
    pthread_mutex_lock(&device->builtins.lock);
    chipd_status status = device->builtins.copy_rows ? CHIPD_OK : load_conversions(device);
    pthread_mutex_unlock(&device->builtins.lock);
    return status;
}

static chipd_status encode_conversion(const struct cuda_device *device,
                                      const struct convert_command *convert,
                                      struct convert_call *out) {
    *out = (struct convert_call){.to = convert->to->address, .from = convert->from->address};
    TRY(copy_job_describe(convert->plan, &out->job));
    out->call =
        (struct cuda_call){.groups = {at_most_groups(device, (uint64_t)out->job.tiles), 1, 1},
                           .block = {COPY_BLOCK, 1, 1},
                           .parameter_bytes = sizeof *out - sizeof out->call};
    return CHIPD_OK;
}

static CUfunction function_for(const struct cuda_device *device, const struct copy_plan *plan) {
    return plan->transposed ? device->builtins.copy_transposed : device->builtins.copy_rows;
}

chipd_status cuda_convert(struct device_queue *base, struct device_memory *to,
                          struct device_memory *from, const struct copy_plan *plan) {
    struct cuda_device *device = cuda_enter(base->device);
    struct convert_call encoded;
    TRY(encode_conversion(device, &(struct convert_command){to, from, plan}, &encoded));
    return cuda_call_issue((struct cuda_queue *)base, function_for(device, plan), &encoded.call,
                           NULL);
}

chipd_status cuda_record_convert(const struct cuda_device *device,
                                 const struct convert_command *convert,
                                 struct command_buffer *buffer) {
    struct convert_call encoded;
    TRY(encode_conversion(device, convert, &encoded));
    return cuda_call_record(buffer, DEVICE_CONVERT, function_for(device, convert->plan),
                            &encoded.call);
}

/* ---- Recorded copies and fills ---- */

struct move_call {
    struct cuda_call call;
    uint8_t pattern[MAX_PATTERN_BYTES]; /* the kernel fills with this if `from` is 0 */
    uint64_t to, from, size;
    uint32_t unit; /* the bytes that a thread moves at once; it is the last parameter */
};

static chipd_status load_move(struct cuda_builtins *builtins) {
    CUmodule module;
    CUfunction function;
    TRY(cuda_module_load(move_source, &module));
    CUDA_TRY(CHIPD_ERR_BUILD, "cannot make the worker's own kernels",
             cu.cuModuleGetFunction(&function, module, "move"));
    builtins->move = function;
    return CHIPD_OK;
}

static chipd_status require_move(struct cuda_builtins *builtins) {
    if (builtins->move)
        return CHIPD_OK;
    pthread_mutex_lock(&builtins->lock);
    chipd_status status = builtins->move ? CHIPD_OK : load_move(builtins);
    pthread_mutex_unlock(&builtins->lock);
    return status;
}

static uint32_t widest_unit(const struct move_call *move) {
    uint64_t bits = move->to | move->from | move->size;
    if (bits % 16 == 0)
        return 16;
    return bits % 4 == 0 ? 4 : 1;
}

/* record_move() completes a call that has its pattern, its addresses and its size. */
static chipd_status record_move(struct cuda_device *device, enum device_command_kind kind,
                                struct move_call *move, struct command_buffer *buffer) {
    TRY(require_move(&device->builtins));
    move->unit = widest_unit(move);
    move->call = (struct cuda_call){
        .groups = {at_most_groups(device, move->size / move->unit / MOVE_BLOCK + 1), 1, 1},
        .block = {MOVE_BLOCK, 1, 1},
        .parameter_bytes =
            offsetof(struct move_call, unit) + sizeof move->unit - sizeof move->call};
    return cuda_call_record(buffer, kind, device->builtins.move, &move->call);
}

chipd_status cuda_record_copy(struct cuda_device *device, const struct copy_command *copy,
                              struct command_buffer *buffer) {
    struct move_call move = {.to = copy->to->address + copy->to_offset,
                             .from = copy->from->address + copy->from_offset,
                             .size = copy->size};
    return record_move(device, DEVICE_COPY, &move, buffer);
}

chipd_status cuda_record_fill(struct cuda_device *device, const struct fill_command *fill,
                              struct command_buffer *buffer) {
    struct move_call move = {.to = fill->memory->address + fill->offset, .size = fill->size};
    for (size_t at = 0; at < sizeof move.pattern; at += fill->pattern_size)
        memcpy(move.pattern + at, fill->pattern, fill->pattern_size);
    return record_move(device, DEVICE_FILL, &move, buffer);
}

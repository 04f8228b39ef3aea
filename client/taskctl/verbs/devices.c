/* `taskctl devices`, which lists the devices of the worker's host. */
#include "client/taskctl/base/json.h"
#include "client/taskctl/base/output.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/connection.h"
#include "client/taskctl/command/options.h"

#include <string.h>

static void run_devices(const struct command *command) {
    static const char opencl_languages[] = "OpenCL C and SPIR-V";
    static const char cuda_languages[] = "CUDA C++, PTX, cubins and fatbins";
    const chipd_worker_info *info = chipd_worker_inspect(connection_get(command));
    json_object *list = put(outcome_json(), "devices", json_object_new_array());
    for (size_t i = 0; i < info->device_count; i++) {
        const chipd_device_info *device = info->devices[i];
        json_object *json = append(list, json_object_new_object());
        put_text(json, "selector", device->selector);
        put_text(json, "name", device->name);
        put_text(json, "platform", device->platform);
        put_text(json, "driver", device->driver);
        put_text(json, "uuid", device->uuid);
        put_count(json, "memory_bytes", device->memory_bytes);
        put_count(json, "max_buffer_bytes", device->max_buffer_bytes);
        put_count(json, "compute_units", device->compute_units);
        put_flag(json, "in_use", device == info->device);
        say("%c %-14s %s: %u compute units, %.1f GiB, %s %s%s%s\n",
            device == info->device ? '*' : ' ', device->selector, device->name,
            device->compute_units, (double)device->memory_bytes / (1 << 30), device->platform,
            device->driver, *device->uuid ? ", " : "", device->uuid);
    }
    bool uses_cuda = strncmp(info->device->selector, "cuda", 4) == 0;
    put_text(outcome_json(), "backend", uses_cuda ? "cuda" : "opencl");
    say("\nThis worker runs %s.\nOne with --device %s runs %s.\n",
        uses_cuda ? cuda_languages : opencl_languages, uses_cuda ? "opencl" : "cuda",
        uses_cuda ? opencl_languages : cuda_languages);
}

const struct verb devices_verb = {
    .name = "devices",
    .operands = "",
    .summary = "List the devices of the worker's host",
    .example = "taskctl devices",
    .options = OPTION_LIST(WORKER_OPTIONS, OUTPUT_OPTIONS),
    .run = run_devices,
};

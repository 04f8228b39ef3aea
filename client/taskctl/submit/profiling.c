/* The options that ask for a profile, and the files that they write. */
#include "client/taskctl/submit/profiling.h"

#include "client/taskctl/base/file_type.h"
#include "client/taskctl/base/files.h"
#include "client/taskctl/base/json.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output.h"
#include "client/taskctl/base/output_file.h"
#include "client/taskctl/base/overwrite.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/options.h"
#include "client/taskctl/profile/graph.h"
#include "client/taskctl/profile/profile.h"
#include "client/taskctl/profile/table.h"
#include "client/taskctl/profile/timeline.h"
#include "client/taskctl/profile/trace.h"
#include "core/base/printable.h"

/* The options that write the profile to a file. */
static const struct {
    enum option_id option;
    enum content content;
    const char *key; /* Names the file in the output. */
    uint32_t least_level;
    void (*write)(const struct profile *, FILE *);
} files[] = {
    {OPTION_TRACE, CONTENT_TRACE, "trace", 1, profile_write_trace},
    {OPTION_TIMELINE, CONTENT_TIMELINE, "timeline", 1, profile_write_timeline},
    {OPTION_GRAPH, CONTENT_GRAPH, "graph", 2, profile_write_graph},
};

/* A file gets this level if --profile is not given. */
#define DEFAULT_LEVEL 2

uint32_t profiling_level(const struct command *command) {
    const char *given = command->values[OPTION_PROFILE];
    uint32_t level = given ? (uint32_t)option_parse_count(OPTION_PROFILE, given, 0, 3) : 0;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (!command->values[files[i].option])
            continue;
        if (!given)
            return DEFAULT_LEVEL;
        if (level < files[i].least_level)
            fail_usage("%s needs --profile %u or more", option_name(files[i].option),
                       files[i].least_level);
    }
    return level;
}

void profiling_check_files(const struct command *command) {
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const char *path = command->values[files[i].option];
        if (!path)
            continue;
        overwrite_check_output(option_name(files[i].option), path, files[i].content);
        file_check_writable(path);
    }
}

static void destroy(void *profile) {
    chipd_profile_destroy(profile);
}

void profiling_report(const struct command *command, chipd_worker *worker, const char *name,
                      const chipd_run_report *report) {
    chipd_profile *fetched;
    check(chipd_profile_fetch(worker, report, &fetched));
    at_end(destroy, fetched);
    const chipd_device_info *device = chipd_worker_inspect(worker)->device;
    struct profile profile = profile_from(chipd_profile_inspect(fetched),
                                          make_printable(format("%s on %s", name, device->name)));
    if (command->values[OPTION_PROFILE])
        profile_show_table(&profile);
    if (profile.info->is_cut)
        note("the profile reached its limit, so its spans or its edges, and its critical path, "
             "stop early");
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const char *path = command->values[files[i].option];
        if (!path)
            continue;
        struct output_file *output = output_file_open(path);
        files[i].write(&profile, output->file);
        output_file_commit(output);
        put_text(outcome_json(), files[i].key, path);
        say("the %s is in %s\n", files[i].key, path);
    }
}

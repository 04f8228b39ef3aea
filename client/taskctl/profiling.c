/* --profile, --trace, --timeline and --graph. */
#include "claims.h"
#include "connection.h"
#include "profile/profile.h"
#include "submission.h"

static const struct {
    enum option option;
    enum content content;
    const char *key;
    void (*write)(const struct profile *, FILE *);
} files[] = {
    {OPTION_TRACE, CONTENT_TRACE, "trace", profile_write_trace},
    {OPTION_TIMELINE, CONTENT_TIMELINE, "timeline", profile_write_timeline},
    {OPTION_GRAPH, CONTENT_GRAPH, "graph", profile_write_graph},
};

uint32_t profiling_level(const struct command *command) {
    const char *given = command->values[OPTION_PROFILE];
    uint32_t level = given ? (uint32_t)parse_count(OPTION_PROFILE, given, 0, 3) : 0;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        uint32_t least = files[i].option == OPTION_GRAPH ? 2 : 1;
        if (command->values[files[i].option] && given && level < least)
            fail_usage("%s needs --profile %u or more", option_name(files[i].option), least);
        level = command->values[files[i].option] && !given ? 2 : level;
    }
    return level;
}

void profiling_check_files(const struct submission *submission) {
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const char *path = submission->command->values[files[i].option];
        if (!path)
            continue;
        claim_output(option_name(files[i].option), path, files[i].content);
        file_check_writable(path);
    }
}

static void destroy(void *profile) {
    chipd_profile_destroy(profile);
}

void profiling_report(const struct submission *submission, const struct trial *trial) {
    const struct command *command = submission->command;
    if (!submission->profile)
        return;
    chipd_profile *fetched;
    check(chipd_profile_fetch(submission->worker, &trial->report, &fetched));
    at_end(destroy, fetched);
    const chipd_device_info *device = chipd_worker_inspect(submission->worker)->device;
    struct profile profile =
        profile_from(chipd_profile_inspect(fetched),
                     make_printable(format("%s on %s", submission->name, device->name)));
    if (command->values[OPTION_PROFILE])
        profile_show_table(&profile);
    if (profile.info->is_cut)
        note("the profile reached its limit, so its spans or its edges, and its critical path, "
             "stop early");
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const char *path = command->values[files[i].option];
        if (!path)
            continue;
        struct draft *draft = draft_open(path);
        files[i].write(&profile, draft->file);
        draft_finish(draft);
        put_text(outcome_json(), files[i].key, path);
        say("the %s is in %s\n", files[i].key, path);
    }
}

/* Settings on the command line and in the environment. */
#include "core/base/error.h"
#include "daemon/settings/table.h"

#include <ctype.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>

chipd_status assignment_append(struct assignment ***end, struct assignment assignment,
                               struct arena *arena) {
    assignment.text = arena_string(arena, assignment.text);
    assignment.origin = arena_string(arena, assignment.origin);
    assignment.section = arena_string(arena, assignment.section ? assignment.section : "");
    if (!assignment.text || !assignment.origin || !assignment.section ||
        !(**end = arena_copy(arena, &assignment, sizeof assignment)))
        return FAIL_NO_MEMORY();
    *end = &(**end)->next;
    return CHIPD_OK;
}

static chipd_status append_variable(struct assignment ***end, const struct setting *row,
                                    const char *name, const char *value, struct arena *arena) {
    const char separators[] = {(char)(row->type->is_text ? 0 : row->type->separator), '\0'};
    char *rest = arena_string(arena, value);
    if (!rest)
        return FAIL_NO_MEMORY();
    while (rest)
        TRY(assignment_append(end, (struct assignment){row, strsep(&rest, separators), name},
                              arena));
    return CHIPD_OK;
}

chipd_status environment_read(bool is_private, struct arena *arena, struct assignment **out) {
    *out = NULL;
    EACH_SETTING(row) {
        char name[64];
        snprintf(name, sizeof name, "CHIPD_%s", row->name);
        for (char *at = name; *at; at++)
            *at = (char)(*at == '-' ? '_' : toupper(*at));
        const char *value = getenv(name);
        if (value && *value && row->scope != SETTING_ONLY_A_FLAG &&
            !(is_private && row->is_for_service))
            TRY(append_variable(&out, row, name, value, arena));
    }
    return CHIPD_OK;
}

static void print_version(void) {
    puts("chipd " CHIPD_VERSION);
}

static const struct {
    const char *name;
    void (*print)(void);
} printers[] = {{"help", print_help}, {"manual", print_manual}, {"version", print_version}};

/* getopt's number for a flag is its place among all, plus this. */
#define FIRST_FLAG 256
#define FIRST_ROW (FIRST_FLAG + (int)COUNT_OF(printers))

static void list_flags(struct option *flags) {
    int count = 0;
    for (; count < FIRST_ROW - FIRST_FLAG; count++)
        flags[count] = (struct option){printers[count].name, 0, NULL, FIRST_FLAG + count};
    EACH_SETTING(row) {
        flags[count] = (struct option){row->name, !!row->value, NULL, FIRST_FLAG + count};
        count++;
    }
}

chipd_status flags_read(int argc, char **argv, struct arena *arena, struct assignment **out) {
    struct option flags[COUNT_OF(printers) + MAX_SETTINGS] = {{0}};
    list_flags(flags);
    const struct setting *config;
    TRY(setting_find("config", &config));
    *out = NULL;
    optind = 0;
    for (int at = 1, flag; (flag = getopt_long(argc, argv, "+:h", flags, NULL)) >= 0; at = optind) {
        flag = flag == 'h' ? FIRST_FLAG : flag;
        if (flag == ':')
            return FAIL(CHIPD_ERR_ARGUMENT, "%s needs a value", argv[at]);
        if (flag < FIRST_FLAG)
            return FAIL(CHIPD_ERR_ARGUMENT, "unknown option %s; see chipd --help", argv[at]);
        if (flag < FIRST_ROW) {
            printers[flag - FIRST_FLAG].print();
            exit(fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS);
        }
        const struct setting *row = &setting_table[flag - FIRST_ROW];
        char origin[64];
        snprintf(origin, sizeof origin, "--%s", row->name);
        TRY(assignment_append(&out, (struct assignment){row, row->value ? optarg : "yes", origin},
                              arena));
        if (row->offset == offsetof(struct settings, only_checks) && optind < argc &&
            *argv[optind] != '-')
            TRY(assignment_append(&out, (struct assignment){config, argv[optind++], origin},
                                  arena));
    }
    if (optind < argc)
        return FAIL(CHIPD_ERR_ARGUMENT, "unexpected argument '%s'; see chipd --help", argv[optind]);
    return CHIPD_OK;
}

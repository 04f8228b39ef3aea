/* Reading the command line with getopt_long(), whose options come from the table of settings. */
#include "daemon/settings/flags.h"

#include "core/base/error.h"
#include "daemon/settings/help.h"

#include <getopt.h>
#include <stdio.h>

/* getopt_long() returns these. The setting in row N of the table gets FIRST_SETTING + N. */
enum {
    OPTION_HELP = 256,
    OPTION_MANUAL,
    OPTION_VERSION,
    FIRST_SETTING
};

/* The table's last row has no name, and so leaves room for the zeroed option that ends the list. */
#define MAX_OPTIONS (FIRST_SETTING - OPTION_HELP + MAX_SETTINGS)

static void list_options(struct option options[MAX_OPTIONS]) {
    size_t count = 0;
    options[count++] = (struct option){.name = "help", .val = OPTION_HELP};
    options[count++] = (struct option){.name = "manual", .val = OPTION_MANUAL};
    options[count++] = (struct option){.name = "version", .val = OPTION_VERSION};
    for (int row = 0; setting_table[row].name; row++) {
        const struct setting *setting = &setting_table[row];
        options[count++] =
            (struct option){.name = setting->name,
                            .has_arg = setting->value_name ? required_argument : no_argument,
                            .val = FIRST_SETTING + row};
    }
    options[count] = (struct option){.name = NULL};
}

static _Noreturn void print_and_exit(int option) {
    if (option == OPTION_MANUAL)
        help_print_manual();
    else if (option == OPTION_VERSION)
        puts("chipd " CHIPD_VERSION);
    else
        help_print();
    exit(fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS);
}

/* Adds the setting that getopt_long() has just returned. */
static chipd_status add_flag(const struct setting *setting, int argc, char **argv,
                             struct arena *arena, struct assignments *out) {
    char origin[64];
    snprintf(origin, sizeof origin, "--%s", setting->name);
    TRY(assignments_add(out, arena, setting, setting->value_name ? optarg : "yes", origin, ""));
    /* A file may follow --check-config. getopt takes an optional value only after an equals
     * sign. */
    bool is_check_config = setting->offset == offsetof(struct settings, only_checks);
    if (!is_check_config || optind >= argc || *argv[optind] == '-')
        return CHIPD_OK;
    const struct setting *config;
    TRY(setting_find("config", &config));
    return assignments_add(out, arena, config, argv[optind++], origin, "");
}

chipd_status flags_read(int argc, char **argv, struct arena *arena, struct assignments *out) {
    struct option options[MAX_OPTIONS];
    list_options(options);
    /* A 0 makes glibc start afresh. */
    optind = 0;
    for (int at = 1;; at = optind) {
        /* The plus stops at the first word that is no option. The colon keeps getopt silent. */
        int option = getopt_long(argc, argv, "+:h", options, NULL);
        if (option == -1)
            break;
        if (option == ':')
            return FAIL(CHIPD_ERR_ARGUMENT, "%s needs a value", argv[at]);
        if (option == '?')
            return FAIL(CHIPD_ERR_ARGUMENT, "unknown option %s; see chipd --help", argv[at]);
        if (option < FIRST_SETTING)
            print_and_exit(option);
        TRY(add_flag(&setting_table[option - FIRST_SETTING], argc, argv, arena, out));
    }
    if (optind < argc)
        return FAIL(CHIPD_ERR_ARGUMENT, "unexpected argument '%s'; see chipd --help", argv[optind]);
    return CHIPD_OK;
}

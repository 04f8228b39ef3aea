/* Printing the table of settings as plain text and as a manual page. */
#include "daemon/settings/help.h"

#include "core/base/text.h"
#include "daemon/settings/table.h"

#include <stdio.h>

#define PURPOSE "own one accelerator, and run clients' callables on it"

static void print_plain(const char *text) {
    fputs(text, stdout);
}

static void print_roff(const char *text) {
    for (; *text; text++) {
        if (*text == '-')
            fputs("\\-", stdout);
        else if (*text == '\'')
            fputs("\\(aq", stdout);
        else
            putchar(*text);
    }
}

/* Prints `before` ahead of each flag, and `between` ahead of its help. */
static void print_settings(const char *before, const char *between, void (*print)(const char *)) {
    for (const struct setting *setting = setting_table; setting->name; setting++) {
        if (!setting->help)
            continue;
        struct text text = TEXT_ON_STACK(512);
        text_add(&text, "--%s", setting->name);
        if (setting->value_name)
            text_add(&text, " %s", setting->value_name);
        text_add(&text, "%s%s", between, setting->help);
        if (setting->default_value)
            text_add(&text, "; default: %s", setting->default_value);
        if (setting->scope == SETTING_RELOADED)
            text_add(&text, " (reloaded)");
        fputs(before, stdout);
        print(text.buffer);
        putchar('\n');
    }
}

void help_print(void) {
    puts("Usage: chipd [OPTION]...\n\nOwns one accelerator and runs clients' callables on it.\n");
    print_settings("  ", "\n        ", print_plain);
    puts("  --help, --manual, --version\n\nA setting is also a key in the file, such as cache-dir, "
         "and a variable, such as CHIPD_CACHE_DIR.\nFlags win over variables, and those over the "
         "file.");
}

void help_print_manual(void) {
    puts(".TH CHIPD 8 \"\" \"chipd " CHIPD_VERSION "\"\n.SH NAME\nchipd \\- " PURPOSE
         "\n.SH SYNOPSIS\n.B chipd\n[OPTION]...\n.SH DESCRIPTION\n"
         "A setting is a key in the file, such as\n.BR cache\\-dir ,\na variable, such as\n"
         ".BR CHIPD_CACHE_DIR ,\nand a flag.\nFlags win over variables, and those over the file.\n"
         ".PP\nThe file has lines of\n.BR \"key = value\" ,\nand comments after #.\nThose under\n"
         ".B [NAME]\nare for that instance alone.\nNames and paths that are given again add up.\n"
         ".SH OPTIONS");
    print_settings(".TP\n.B ", "\n", print_roff);
    puts(".SH SIGNALS\n.TP\n.B SIGTERM, SIGINT\nRefuse new runs, give the others the drain time, "
         "and exit.\nA second signal ends the wait.\n.TP\n.B SIGHUP\nRead the certificates again, "
         "and the settings that are marked as reloaded.\nIf anything is wrong, nothing changes.\n"
         ".SH FILES\n.TP\n.I " DEFAULT_CONFIG_FILE "\nThe settings of the units chipd@NAME.\n"
         ".TP\n.I /run/chipd/NAME.sock\nAn instance's socket.\nClients look for default.sock.\n"
         ".SH EXIT STATUS\n.TP\n.B 0\nIt was told to stop, or the settings are sound.\n"
         ".TP\n.B 1\nIt could not open its device or listen, or another worker has them.\n"
         ".TP\n.B 2\nA setting or a certificate is wrong.\n.SH SEE ALSO\n.BR taskctl (1)");
}

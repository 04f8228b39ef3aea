/* The texts of --help and --manual. */
#pragma once

/* help_print() prints the usage and all settings to stdout. */
void help_print(void);

/* help_print_manual() prints the page chipd(8) to stdout, in roff. */
void help_print_manual(void);

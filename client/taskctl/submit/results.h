/* Comparing, saving and printing what a run has written. */
#pragma once

#include "client/taskctl/submit/submission.h"

/* results_compare() returns a line for each result that differs from its --expect, or NULL. */
const char *results_compare(const struct submission *submission);
/* results_report() saves and prints the results. It then exits with EXIT_DIFFERS if one differs, or
 * if `also_differs`, another such message, is not NULL. */
void results_report(const struct submission *submission, const char *also_differs);

/* The callables that have lately cost a tenant its executor. Their next run goes alone, and if they
 * keep at it they are held back for longer and longer. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct tenant;

/* Without proof it is not held back. */
void offences_note(struct tenant *tenant, const uint8_t *hash, bool is_proven);
/* By clock_now(); 0 if it may go at once. */
uint64_t offences_not_before(const struct tenant *tenant, const uint8_t *hash);
/* Tells the executor about one callable, if it has offended. */
void offences_resend(struct tenant *tenant, const uint8_t *hash);
void offences_release(struct tenant *tenant);

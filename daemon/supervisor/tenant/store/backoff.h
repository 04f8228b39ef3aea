/* The crash back-off: which callables have lately cost a tenant its executor. Such a callable is in
 * quarantine, which means that its next run goes alone. If it keeps crashing, it is also held back
 * for longer and longer. */
#pragma once

#include "core/base/map.h"
#include "daemon/supervisor/base/worker.h"

struct backoff {
    const struct worker *worker;
    struct map records; /* by hash_key() */
};

/* backoff_init() sets up a table without records. */
void backoff_init(struct backoff *backoff, const struct worker *worker);

/* backoff_release() frees the records. */
void backoff_release(struct backoff *backoff);

/* backoff_note_crash() puts a callable in quarantine. Only a proven crash counts towards a
 * delay. */
void backoff_note_crash(struct backoff *backoff, const uint8_t *hash, bool is_proven);

/* backoff_not_before() returns when a callable in quarantine may next run, by clock_now(). That may
 * be in the past. It returns 0 if the callable is not in quarantine. */
uint64_t backoff_not_before(const struct backoff *backoff, const uint8_t *hash);

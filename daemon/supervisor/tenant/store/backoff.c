/* Counting each callable's crashes, and working out its delay. */
#include "daemon/supervisor/tenant/store/backoff.h"

#include "core/base/clock.h"
#include "core/callable/callable.h"

/* This many crashes bring no delay. The next one brings the setting crash-delay. */
#define FREE_CRASHES 2
/* The delay doubles with each further crash, until it is this many times the first. */
#define MAX_DELAY_FACTOR 40
/* A record is forgotten this long after its delay has ended. */
#define FORGET_AFTER_NS (60 * NS_PER_S)
#define MAX_RECORDS 256

struct crash_record {
    uint64_t proven_crashes;
    uint64_t not_before;
};

void backoff_init(struct backoff *backoff, const struct worker *worker) {
    *backoff = (struct backoff){.worker = worker};
}

void backoff_release(struct backoff *backoff) {
    struct crash_record *record;
    MAP_EACH(record, &backoff->records)
        free(record);
    map_release(&backoff->records);
}

/* Returns NULL for a record that is old enough to be forgotten, too. */
static struct crash_record *find_record(const struct backoff *backoff, const uint8_t *hash) {
    struct crash_record *record = map_get(&backoff->records, hash_key(hash));
    return record && clock_now() < record->not_before + FORGET_AFTER_NS ? record : NULL;
}

static void forget_oldest(struct map *records) {
    uint64_t key = 0, oldest = NEVER;
    const struct crash_record *record;
    MAP_EACH(record, records) {
        if (record->not_before < oldest) {
            oldest = record->not_before;
            key = MAP_KEY(record, records);
        }
    }
    free(map_remove(records, key));
}

/* Replaces any record that the callable has. Returns NULL if memory runs out. */
static struct crash_record *add_record(struct backoff *backoff, const uint8_t *hash) {
    free(map_remove(&backoff->records, hash_key(hash)));
    if (backoff->records.count == MAX_RECORDS)
        forget_oldest(&backoff->records);
    struct crash_record *record = calloc(1, sizeof *record);
    if (!record || map_put(&backoff->records, hash_key(hash), record)) {
        free(record);
        return NULL;
    }
    return record;
}

static uint64_t delay_factor(uint64_t proven_crashes) {
    if (proven_crashes <= FREE_CRASHES)
        return 0;
    uint64_t doublings = min_u64(proven_crashes - FREE_CRASHES - 1, 8);
    return min_u64(UINT64_C(1) << doublings, MAX_DELAY_FACTOR);
}

void backoff_note_crash(struct backoff *backoff, const uint8_t *hash, bool is_proven) {
    struct crash_record *record = find_record(backoff, hash);
    if (!record)
        record = add_record(backoff, hash);
    if (!record)
        return;
    uint64_t delay_ms = 0;
    if (is_proven) {
        record->proven_crashes++;
        delay_ms = backoff->worker->settings->crash_delay_ms * delay_factor(record->proven_crashes);
    }
    record->not_before = max_u64(record->not_before, clock_after_ms(clock_now(), delay_ms));
}

uint64_t backoff_not_before(const struct backoff *backoff, const uint8_t *hash) {
    const struct crash_record *record = find_record(backoff, hash);
    return record ? record->not_before : 0;
}

#include "daemon/executor/graph/segment.h"

#include "core/base/error.h"

#define FULL_VALUE_WORDS (32 * KIB)

struct segment *segment_create(struct arena *arena, unsigned width, uint64_t first) {
    struct segment *segment = arena_array(arena, 1, sizeof *segment + width * sizeof(struct lane));
    if (!segment)
        return NULL;
    segment->first = first;
    segment->most = FIRST_SEGMENT_TASKS;
    segment->width = width;
    block_cache_init(&segment->block_cache);
    return segment;
}

/* By the same rule as for a queue. */
static unsigned choose_lane(const struct segment *segment, const struct tracker *tracker) {
    task_ref behind = 0;
    for (uint64_t left = tracker->needed_tracks; left; left &= left - 1) {
        unsigned i = (unsigned)__builtin_ctzll(left);
        if (i < segment->width && segment->lanes[i].tasks &&
            tracker->needed[i] == segment->lanes[i].last)
            behind = max_u64(behind, tracker->needed[i]);
    }
    if (behind)
        return task_track(behind);
    unsigned best = 0;
    for (unsigned i = 1; i < segment->width; i++)
        if (segment->lanes[i].tasks < segment->lanes[best].tasks)
            best = i;
    return best;
}

static chipd_status follow(struct segment *segment, task_ref task) {
    uint64_t index = (task >> TRACK_BITS) - segment->first;
    uint32_t end = index < segment->tasks ? segment->ends[index] : 0;
    return end ? tape_follow(&segment->tape, end - 1) : CHIPD_OK;
}

chipd_status segment_place(struct segment *segment, const struct tracker *tracker, task_ref *out) {
    unsigned index = choose_lane(segment, tracker);
    struct lane *lane = &segment->lanes[index];
    tape_begin_sequence(&segment->tape);
    TRY(follow(segment, lane->last));
    for (uint64_t left = tracker->needed_tracks; left; left &= left - 1) {
        unsigned other = (unsigned)__builtin_ctzll(left);
        if (other != index && tracker->needed[other] > lane->awaited[other])
            TRY(follow(segment, lane->awaited[other] = tracker->needed[other]));
    }
    *out = lane->last = task_make(segment->first + segment->tasks, index);
    lane->tasks++;
    return CHIPD_OK;
}

chipd_status segment_end_task(struct segment *segment, bool was_placed) {
    struct tape *tape = &segment->tape;
    /* What follows an empty task follows what that does. */
    chipd_status status = was_placed && tape->count == tape->sequence_start
                              ? tape_add(tape, NULL, NULL, 0)
                              : CHIPD_OK;
    segment->ends[segment->tasks++] = was_placed ? tape->count : 0;
    return status;
}

bool segment_is_full(const struct segment *segment) {
    return segment->tasks >= segment->most || segment->tape.value_count >= FULL_VALUE_WORDS;
}

void segment_restart(struct segment *segment, struct tracker *tracker) {
    segment->first += segment->tasks;
    segment->most = (uint32_t)min_u64(2 * (uint64_t)segment->most, SEGMENT_TASKS);
    segment->tasks = 0;
    for (unsigned i = 0; i < segment->width; i++) {
        tracker->finished[i] = task_make(segment->first - 1, i);
        segment->lanes[i].tasks = 0;
    }
    tape_rewind(&segment->tape);
    block_cache_reuse(&segment->block_cache);
}

/* The times of one run, as its level asks for them. Only the thread that has the run calls these,
 * and all but the first accept NULL, which is a run without a profile. */
#pragma once

#include "daemon/executor/device/queue.h"

/* Past these they are cut. The first and the last time of a profile are right even then. */
#define MAX_SPANS (UINT32_C(1) << 20)
#define MAX_EDGES (UINT32_C(1) << 22)
#define NO_TASK UINT64_MAX

/* The children's names follow these. */
enum span_name {
    NAME_COPY,
    NAME_FILL,
    NAME_READ,
    NAME_WRITE,
    NAME_GATHER,
    NAME_SCATTER,
    NAME_LOCATE,
    NAME_UPLOAD,
    NAME_DOWNLOAD,
    NAME_ORCHESTRATE,
    NAME_CHECK,
    NAME_TRACK,
    NAME_DISPATCH,
    NAME_WAIT_FOR_WINDOW,
    NAME_WAIT_FOR_MEMORY,
    NAME_WAIT_FOR_DATA,
    NAME_WAIT_FOR_END,
    NAME_OF_FIRST_CHILD
};

struct span_record {
    uint64_t task;
    uint64_t dispatched; /* by clock_now(), as are the next two of a phase */
    uint64_t start, end; /* by the device's clock */
    uint64_t bytes;
    uint32_t commands;
    uint16_t name, track;
};

struct edge_record {
    uint32_t from, to;
};

/* A growing array. */
struct records {
    void *all;
    size_t count, capacity;
};

struct profile {
    uint32_t level;
    uint64_t began, ended;
    int64_t device_to_host;         /* what to add to the device's clock */
    uint64_t first_start, last_end; /* of its tasks, by the device's clock */
    bool spans_are_cut, edges_are_cut;
    struct records spans, edges; /* the edges by rising `to` */
    struct track_log {
        struct queue *queue;
        uint64_t noted; /* of its timed commands */
        struct records waiting;
        size_t collected; /* of those */
    } tracks[CHIPD_MAX_QUEUES + 1];
    enum span_name phase;
    uint64_t phase_since;

    /* profile_store.c: */
    uint64_t id;
    struct arena arena;
    const char **names;
    size_t name_count;
    uint8_t *packed;
    size_t packed_size;
    struct list link;
};

chipd_status profile_create(uint32_t level, struct profile **out);
void profile_destroy(struct profile *profile);

/* Before the run's first command on the queue. */
void profile_open_track(struct profile *profile, unsigned track, struct queue *queue);
/* Says what the track's commands since the last note were. */
void profile_note(struct profile *profile, unsigned track, unsigned name, uint64_t task,
                  uint64_t bytes);
/* Takes the times of the commands up to the end of a task, which has run. NO_TASK means all. */
void profile_collect(struct profile *profile, unsigned track, uint64_t task);

static inline bool profile_wants_edges(const struct profile *profile) {
    return profile && !profile->spans_are_cut && !profile->edges_are_cut;
}
void profile_add_edge(struct profile *profile, uint64_t from, uint64_t to);

enum span_name profile_switch_phase(struct profile *profile, enum span_name phase);
/* Returns the phase that ends. */
static inline enum span_name profile_enter(struct profile *profile, enum span_name phase) {
    return profile && profile->level >= 3 ? profile_switch_phase(profile, phase) : phase;
}

static inline chipd_span_kind span_kind_of(unsigned name) {
    return name >= NAME_OF_FIRST_CHILD ? CHIPD_SPAN_KERNEL
           : name >= NAME_ORCHESTRATE  ? CHIPD_SPAN_PHASE
           : name >= NAME_UPLOAD       ? CHIPD_SPAN_TRANSFER
           : name >= NAME_GATHER       ? CHIPD_SPAN_VIEW
                                       : CHIPD_SPAN_COPY;
}

/* profile_pack.c, on any one thread: sets `packed` to a Profile message, and frees the records. */
chipd_status profile_pack(struct profile *profile);

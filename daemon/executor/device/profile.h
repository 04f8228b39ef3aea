/* The times of one run, in as much detail as its level asks for. Only the thread that has the run
 * calls these functions. Those that take a profile accept NULL, which is a run without one. */
#pragma once

#include "daemon/executor/device/queue.h"

/* A profile is cut at these counts. Its first and its last time are right even then. */
#define MAX_SPANS (UINT32_C(1) << 20)
#define MAX_EDGES (UINT32_C(1) << 22)
#define NO_TASK UINT64_MAX

/* What a span was spent on. The names of the program's kernels follow these. */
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
    uint64_t dispatched; /* by clock_now() */
    uint64_t start, end; /* by the device's clock; for a phase, by clock_now() */
    uint64_t bytes;
    uint32_t commands;
    uint16_t name, stream;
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
    struct stream_log {
        struct queue *queue;
        uint64_t noted;         /* how many of the queue's timed commands belong to spans */
        struct records waiting; /* the spans whose commands may not have run yet */
        size_t collected;       /* how many of those have got their times */
    } streams[CHIPD_MAX_QUEUES + 1];
    enum span_name phase;
    uint64_t phase_since;

    /* These are set once the run has ended, and the profile is kept for its client. */
    uint64_t id;
    struct arena arena;
    const char **names;
    size_t name_count;
    uint8_t *packed;
    size_t packed_size;
    struct list link;
};

/* profile_create() starts the profile of a run, now. */
chipd_status profile_create(uint32_t level, struct profile **out);
/* profile_destroy() frees the profile. */
void profile_destroy(struct profile *profile);

/* profile_open_stream() is for each queue that the run uses, before its first command there. */
void profile_open_stream(struct profile *profile, unsigned stream, struct queue *queue);
/* profile_note() says what the stream's commands since the last note were. */
void profile_note(struct profile *profile, unsigned stream, unsigned name, uint64_t task,
                  uint64_t bytes);
/* profile_collect() takes the times of the commands up to the end of a task, which has run. With
 * NO_TASK, it takes those of all commands. */
void profile_collect(struct profile *profile, unsigned stream, uint64_t task);

/* profile_wants_edges() says whether the profile still records edges. */
static inline bool profile_wants_edges(const struct profile *profile) {
    return profile && !profile->spans_are_cut && !profile->edges_are_cut;
}
/* profile_add_edge() records that one task follows another. The profile must not be NULL. */
void profile_add_edge(struct profile *profile, uint64_t from, uint64_t to);

/* profile_switch_phase() is the part of profile_enter() that only level 3 needs. */
enum span_name profile_switch_phase(struct profile *profile, enum span_name phase);
/* profile_enter() says what the orchestration's thread does from now on. It returns the phase that
 * ends. */
static inline enum span_name profile_enter(struct profile *profile, enum span_name phase) {
    return profile && profile->level >= 3 ? profile_switch_phase(profile, phase) : phase;
}

/* span_kind_of() returns the public kind of a span's name. */
static inline chipd_span_kind span_kind_of(unsigned name) {
    if (name >= NAME_OF_FIRST_CHILD)
        return CHIPD_SPAN_KERNEL;
    if (name >= NAME_ORCHESTRATE)
        return CHIPD_SPAN_PHASE;
    if (name >= NAME_UPLOAD)
        return CHIPD_SPAN_TRANSFER;
    return name >= NAME_GATHER ? CHIPD_SPAN_VIEW : CHIPD_SPAN_COPY;
}

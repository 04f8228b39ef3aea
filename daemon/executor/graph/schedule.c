#include "daemon/executor/graph/schedule.h"

#include "core/base/clock.h"
#include "daemon/executor/graph/window.h"
#include "proto/channel/spin.h"

#include <inttypes.h>
#include <string.h>

/* A fence costs over a third of a launch on NVIDIA, and is needed only where a graph branches. So
 * each task gets one until a callable has run this many without branching, and again for good once
 * it does. Otherwise they come this far apart, which is also how often they are looked at. */
#define TRIAL_TASKS 256
#define FENCE_EVERY 32

#define STAGING task_make(1, 0)

static struct milestone *milestone_at(struct track *track, size_t at) {
    return &track->fences[at % COUNT_OF(track->fences)];
}

static uint64_t backlog_of(const struct track *track) {
    return track ? track->count - track->count_finished : 0;
}

static chipd_status fail_device(struct schedule *schedule, chipd_status status) {
    return error_save(&schedule->fault, status);
}

/* ---- Fences ---- */

/* After the track's latest task. */
static chipd_status add_fence(struct schedule *schedule, struct track *track, struct fence *fence) {
    struct queue *queue = track->queue;
    chipd_status status = fence ? CHIPD_OK : queue->ops->mark(queue->own, &fence);
    if (status)
        return fail_device(schedule, status);
    *milestone_at(track, track->newest++) = (struct milestone){track->last, track->count, fence};
    _Atomic uint32_t *most = &schedule->op->entry->tasks_per_fence;
    if (track->count - track->count_fenced > atomic_load_explicit(most, memory_order_relaxed))
        atomic_store_explicit(most, (uint32_t)(track->count - track->count_fenced),
                              memory_order_relaxed);
    track->fenced = track->last;
    track->count_fenced = track->count;
    queue->ops->flush(queue->own);
    return CHIPD_OK;
}

static chipd_status ensure_fence(struct schedule *schedule, task_ref task) {
    struct track *track = schedule->tracks[task_track(task)];
    return track->fenced < task ? add_fence(schedule, track, NULL) : CHIPD_OK;
}

/* The first at or after a task that has not finished. */
static chipd_status find_fence(struct schedule *schedule, task_ref task, struct milestone **out) {
    struct track *track = schedule->tracks[task_track(task)];
    TRY(ensure_fence(schedule, task));
    size_t low = track->oldest;
    for (size_t high = track->newest - 1; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (milestone_at(track, middle)->task < task)
            low = middle + 1;
        else
            high = middle;
    }
    *out = milestone_at(track, low);
    return CHIPD_OK;
}

static void publish_progress(struct schedule *schedule) {
    uint64_t first = schedule_next_index(schedule);
    if (schedule->segment)
        first = task_index(task_make(schedule->segment->first, 0));
    for (unsigned i = 0; i <= schedule->width; i++)
        if (backlog_of(schedule->tracks[i]))
            first = min_u64(first, schedule->tracks[i]->first_unfinished);
    atomic_store_explicit(&schedule->op->entry->tasks_ended, first, memory_order_relaxed);
}

static chipd_status poll_track(struct schedule *schedule, unsigned index) {
    struct track *track = schedule->tracks[index];
    struct queue *queue = track->queue;
    size_t before = track->oldest;
    chipd_status status = CHIPD_OK;
    for (; track->oldest < track->newest; track->oldest++) {
        const struct milestone *milestone = milestone_at(track, track->oldest);
        if ((status = queue->ops->fence_poll(queue->own, milestone->fence)))
            break;
        queue->ops->fence_destroy(queue->own, milestone->fence);
        track->finished = milestone->task;
        queue->finished += milestone->count - track->count_finished;
        track->count_finished = milestone->count;
    }
    task_ref finished = track->finished;
    schedule->tracker.finished[index] = max_u64(schedule->tracker.finished[index], finished);
    if (track->oldest > before && finished > STAGING) {
        track->first_unfinished = max_u64(track->first_unfinished, task_index(finished) + 1);
        profile_collect(schedule->op->profile, index, task_index(finished));
        publish_progress(schedule);
    }
    return status && status != CHIPD_PENDING ? fail_device(schedule, status) : CHIPD_OK;
}

chipd_status schedule_poll(struct schedule *schedule) {
    for (unsigned i = 0; i <= schedule->width; i++)
        if (schedule->tracks[i])
            TRY(poll_track(schedule, i));
    return CHIPD_OK;
}

/* ---- Waiting ---- */

static void pause_after(uint64_t waited) {
    struct timespec pause = clock_timespec(poll_interval_ns(waited));
    nanosleep(&pause, NULL);
}

chipd_status schedule_wait(struct schedule *schedule, task_ref task, enum span_name why) {
    static _Thread_local struct spinner spinner;
    const struct track *own = schedule->tracks[task_track(task)];
    if (task <= own->finished)
        return CHIPD_OK;
    /* What stays unfenced would look busy for ever, and might not even start. */
    for (unsigned i = 0; i <= schedule->width; i++)
        if (schedule->tracks[i])
            TRY(ensure_fence(schedule, schedule->tracks[i]->last));
    enum span_name phase = profile_enter(schedule->op->profile, why);
    /* While the device has a full window of launches, waking late costs nothing. A graph is soon
     * over, and so is a small window. */
    bool spins = why != NAME_WAIT_FOR_WINDOW || schedule->segment || own->window < WINDOW_TASKS;
    _Atomic uint64_t *busy_since = &schedule->op->entry->busy_since;
    spin_start(&spinner, clock_now());
    atomic_store_explicit(busy_since, spinner.started, memory_order_relaxed);
    for (;;) {
        TRY(poll_track(schedule, task_track(task)));
        if (task <= own->finished)
            break;
        uint64_t now = clock_now();
        if (spins && spin_again(&spinner, now))
            continue;
        pause_after(now - spinner.started);
        TRY(schedule_poll(schedule));
    }
    atomic_store_explicit(busy_since, 0, memory_order_relaxed);
    if (spins)
        spin_end(&spinner, clock_now());
    profile_enter(schedule->op->profile, phase);
    return CHIPD_OK;
}

chipd_status schedule_wait_for_all(struct schedule *schedule, enum span_name why) {
    chipd_status status = schedule->fault.code ? CHIPD_OK : schedule_cut(schedule, 1);
    for (unsigned i = 0; i <= schedule->width && !schedule->fault.code; i++)
        if (schedule->tracks[i])
            TRY(schedule_wait(schedule, schedule->tracks[i]->last, why));
    if (schedule->segment && !schedule->fault.code)
        block_cache_empty(&schedule->op->queue->context->device_pool,
                          &schedule->segment->block_cache);
    return status;
}

static chipd_status wait_for_window(struct schedule *schedule, struct track *track,
                                    uint64_t backlog) {
    size_t at = track->oldest;
    while (track->count - milestone_at(track, at)->count > backlog)
        at++;
    return schedule_wait(schedule, milestone_at(track, at)->task, NAME_WAIT_FOR_WINDOW);
}

static void choose_window(const struct schedule *schedule, struct track *track) {
    uint64_t now = clock_now(), deadline = schedule->op->entry->deadline;
    track->window = window_for_deadline(deadline - min_u64(now, deadline), track->count_finished,
                                        now - schedule->opened_at, WINDOW_TASKS);
}

/* The track is full. Its window may have grown meanwhile, and otherwise it gets half empty. */
static chipd_status make_room_on_track(struct schedule *schedule, unsigned index) {
    struct track *track = schedule->tracks[index];
    choose_window(schedule, track);
    if (backlog_of(track) < track->window)
        return CHIPD_OK;
    TRY(ensure_fence(schedule, track->last));
    TRY(wait_for_window(schedule, track, track->window / 2));
    choose_window(schedule, track);
    return CHIPD_OK;
}

/* ---- Segments ---- */

static chipd_status play(struct schedule *schedule, struct track *track) {
    const struct segment *segment = schedule->segment;
    uint64_t tasks = 0;
    for (unsigned i = 0; i < segment->width; i++)
        tasks += segment->lanes[i].tasks;
    TRY(poll_track(schedule, 0));
    if (backlog_of(track) + tasks > WINDOW_TASKS)
        TRY(wait_for_window(schedule, track, WINDOW_TASKS - tasks));
    TRY(op_check_stopped(schedule->op));
    if (!backlog_of(track))
        track->first_unfinished = task_index(task_make(segment->first, 0));
    track->last = task_make(schedule->numbers, 0);
    track->count += tasks;
    track->queue->closed += tasks;
    chipd_status status = album_play(schedule->album, track->queue, &segment->tape, tasks);
    if (status)
        error_prepend("one of the tasks from %" PRIu64 " on",
                      task_index(task_make(segment->first, 0)));
    TRY(add_fence(schedule, track, NULL));
    return status;
}

chipd_status schedule_cut(struct schedule *schedule, uint32_t least_tasks) {
    struct segment *segment = schedule->segment;
    if (!segment || segment->tasks < least_tasks)
        return CHIPD_OK;
    chipd_status status = segment->tape.count ? play(schedule, schedule->tracks[0]) : CHIPD_OK;
    segment_restart(segment, &schedule->tracker);
    return status;
}

/* ---- Tracks ---- */

static chipd_status open_track(struct schedule *schedule, unsigned index) {
    struct op *op = schedule->op;
    struct track *track = arena_alloc(&op->arena, sizeof *track);
    if (!track)
        return FAIL_NO_MEMORY();
    memset(track, 0, offsetof(struct track, fences));
    track->queue = op->queue;
    if (index) {
        TRY(queue_take(&op->queue->context->queues, op->queue->own->kind, &track->queue));
        profile_open_track(op->profile, index, track->queue);
    }
    choose_window(schedule, track);
    schedule->tracks[index] = track;
    return CHIPD_OK;
}

/* Behind the latest task that it needs, if that is the last on its track: then it waits there for
 * nothing else. Otherwise where there is the least to do. */
static unsigned choose_track(const struct schedule *schedule, bool is_awaited) {
    const struct tracker *tracker = &schedule->tracker;
    task_ref behind = 0;
    for (uint64_t left = tracker->needed_tracks; left; left &= left - 1) {
        unsigned i = (unsigned)__builtin_ctzll(left);
        if (tracker->needed[i] == schedule->tracks[i]->last)
            behind = max_u64(behind, tracker->needed[i]);
    }
    if (behind || is_awaited)
        return behind ? task_track(behind) : schedule->width;
    unsigned best = 0;
    for (unsigned i = 1; i < schedule->width && backlog_of(schedule->tracks[best]); i++)
        if (backlog_of(schedule->tracks[i]) < backlog_of(schedule->tracks[best]))
            best = i;
    return best;
}

static chipd_status follow(struct schedule *schedule, unsigned index, task_ref task) {
    struct track *track = schedule->tracks[index];
    unsigned other = task_track(task);
    if (other == index || task <= track->awaited[other] ||
        task <= schedule->tracks[other]->finished)
        return CHIPD_OK;
    if (task != STAGING && task != schedule->tracks[other]->last)
        schedule->op->program->branches = schedule->fences_each = true;
    /* A look costs a tenth of a wait. */
    TRY(poll_track(schedule, other));
    if (task <= schedule->tracks[other]->finished)
        return CHIPD_OK;
    struct milestone *milestone;
    TRY(find_fence(schedule, task, &milestone));
    TRY(track->queue->ops->wait(track->queue->own, milestone->fence));
    track->awaited[other] = milestone->task;
    return CHIPD_OK;
}

static void look_at_history(struct schedule *schedule) {
    struct program *program = schedule->op->program;
    uint64_t tasks = atomic_fetch_add(&program->tasks_run, schedule->numbers - schedule->counted);
    schedule->counted = schedule->numbers;
    schedule->fences_each = program->branches || tasks < TRIAL_TASKS;
}

static void enter_task(struct schedule *schedule, const char *name) {
    struct journal_entry *entry = schedule->op->entry;
    schedule->numbers++;
    schedule->fence = NULL;
    if (name != schedule->latest_name)
        memccpy(entry->latest_task, schedule->latest_name = name, '\0', sizeof entry->latest_task);
    atomic_store_explicit(&entry->tasks_begun, schedule_next_index(schedule), memory_order_relaxed);
    tracker_next_task(&schedule->tracker);
}

/* The tasks that were unfinished at a crash go one at a time, so the next crash names its own. */
static chipd_status step_if_suspect(struct schedule *schedule) {
    const struct suspicion *suspicion = &schedule->op->entry->suspicion;
    uint64_t next = schedule_next_index(schedule);
    return suspicion->end_task && next >= suspicion->first_task && next <= suspicion->end_task
               ? schedule_wait_for_all(schedule, NAME_WAIT_FOR_DATA)
               : CHIPD_OK;
}

static chipd_status place_on_track(struct schedule *schedule, unsigned index) {
    if (!schedule->tracks[index])
        TRY(open_track(schedule, index));
    struct track *track = schedule->tracks[index];
    if (backlog_of(track) >= track->window)
        TRY(make_room_on_track(schedule, index));
    TRY(op_check_stopped(schedule->op));
    for (uint64_t left = schedule->tracker.needed_tracks; left; left &= left - 1)
        TRY(follow(schedule, index, schedule->tracker.needed[__builtin_ctzll(left)]));
    TRY(follow(schedule, index, STAGING));
    schedule->task = track->last = task_make(schedule->numbers + 1, index);
    if (!backlog_of(track))
        track->first_unfinished = task_index(schedule->task);
    track->count++;
    return CHIPD_OK;
}

static chipd_status place(struct schedule *schedule, enum task_kind kind) {
    TRY(step_if_suspect(schedule));
    if (schedule->numbers % FENCE_EVERY == 0) {
        TRY(schedule_poll(schedule));
        look_at_history(schedule);
    }
    return place_on_track(schedule, choose_track(schedule, kind != TASK_QUEUED));
}

static chipd_status gather(struct schedule *schedule, enum task_kind kind) {
    struct segment *segment = schedule->segment;
    if (kind == TASK_QUEUED) {
        TRY(op_check_stopped(schedule->op));
        TRY(segment_place(segment, &schedule->tracker, &schedule->task));
        schedule->op->queue->own->tape = &segment->tape;
        return CHIPD_OK;
    }
    if (kind == TASK_APART)
        return place_on_track(schedule, schedule->width);
    TRY(schedule_cut(schedule, 1));
    segment->most = FIRST_SEGMENT_TASKS;
    tracker_next_task(&schedule->tracker);
    return place_on_track(schedule, 0);
}

static bool is_gathering(const struct schedule *schedule) {
    return schedule->op->queue->own->tape;
}

chipd_status schedule_begin(struct schedule *schedule, const char *name, enum task_kind kind,
                            struct queue **out) {
    TRY(schedule->segment ? gather(schedule, kind) : place(schedule, kind));
    enter_task(schedule, name);
    *out = schedule->tracks[is_gathering(schedule) ? 0 : task_track(schedule->task)]->queue;
    return CHIPD_OK;
}

bool schedule_knows(const struct schedule *schedule, task_ref task) {
    unsigned index = task_track(task);
    if (index > schedule->width || task < task_make(2, 0))
        return false;
    const struct segment *segment = schedule->segment;
    if (segment && index < schedule->width)
        return task <= max_u64(segment->lanes[index].last, schedule->tracker.finished[index]) ||
               (!index && task <= schedule->tracks[0]->last);
    return schedule->tracks[index] && task <= schedule->tracks[index]->last;
}

static bool wants_fence(const struct schedule *schedule) {
    const struct track *track = schedule->tracks[task_track(schedule->task)];
    return schedule->fences_each ||
           track->count - track->count_fenced >= min_u64(FENCE_EVERY, track->window / 2);
}

struct fence **schedule_fence(struct schedule *schedule) {
    return !is_gathering(schedule) && wants_fence(schedule) ? &schedule->fence : NULL;
}

static chipd_status end_on_track(struct schedule *schedule) {
    struct track *track = schedule->tracks[task_track(schedule->task)];
    track->queue->closed++;
    if (schedule->fence || wants_fence(schedule))
        return add_fence(schedule, track, schedule->fence);
    if (backlog_of(track) == 1)
        track->queue->ops->flush(track->queue->own);
    return CHIPD_OK;
}

chipd_status schedule_end(struct schedule *schedule) {
    struct segment *segment = schedule->segment;
    bool was_gathered = is_gathering(schedule);
    schedule->op->queue->own->tape = NULL;
    chipd_status status = segment ? segment_end_task(segment, was_gathered) : CHIPD_OK;
    TRY(was_gathered ? status : end_on_track(schedule));
    return segment && segment_is_full(segment) ? schedule_cut(schedule, 1) : CHIPD_OK;
}

chipd_status schedule_locate(struct schedule *schedule, struct device_memory *memory,
                             void *pinned) {
    if (!schedule->tracks[schedule->width])
        TRY(open_track(schedule, schedule->width));
    struct queue *queue = schedule->tracks[schedule->width]->queue;
    struct fence *fence = NULL;
    chipd_status located = queue->ops->locate(queue->own, pinned, memory);
    profile_note(schedule->op->profile, schedule->width, NAME_LOCATE, NO_TASK, 0);
    chipd_status status = queue->ops->mark(queue->own, &fence);
    queue->ops->flush(queue->own);
    for (uint64_t since = clock_now(); fence;) {
        if ((status = queue->ops->fence_poll(queue->own, fence)) != CHIPD_PENDING)
            break;
        pause_after(clock_now() - since);
    }
    queue->ops->fence_destroy(queue->own, fence);
    return status ? fail_device(schedule, status) : located;
}

/* ---- The run ---- */

static void add_edge(struct tracker *tracker, task_ref from) {
    struct schedule *schedule = CONTAINER_OF(tracker, struct schedule, tracker);
    profile_add_edge(schedule->op->profile, task_index(from), schedule_next_index(schedule));
    if (!profile_wants_edges(schedule->op->profile))
        tracker->on_edge = NULL;
}

/* A profile and printing need commands of their own, and so does finding the task that crashes. */
static bool could_replay(const struct op *op) {
    return op->queue->ops->graph_create && op->queue->own->kind == QUEUE_PLAIN && !op->is_retry &&
           !op->entry->suspicion.end_task;
}

chipd_status schedule_open(struct schedule *schedule, struct op *op, unsigned width) {
    *schedule = (struct schedule){op,
                                  {.arena = &op->arena, .on_edge = op->profile ? add_edge : NULL},
                                  .width = width,
                                  .numbers = 1,
                                  .counted = 1,
                                  .opened_at = clock_now()};
    look_at_history(schedule);
    TRY(open_track(schedule, 0));
    schedule->tracks[0]->last = STAGING;
    schedule->album = could_replay(op) ? album_borrow(op->program) : NULL;
    schedule->segment = schedule->album ? segment_create(&op->arena, width, 2) : NULL;
    op->queue->block_cache = schedule->segment ? &schedule->segment->block_cache : NULL;
    return add_fence(schedule, schedule->tracks[0], NULL);
}

chipd_status schedule_close(struct schedule *schedule) {
    look_at_history(schedule);
    chipd_status status = schedule_wait_for_all(schedule, NAME_WAIT_FOR_END);
    for (unsigned i = 1; i <= schedule->width && !schedule->fault.code; i++) {
        if (!schedule->tracks[i])
            continue;
        profile_collect(schedule->op->profile, i, NO_TASK);
        queue_give(schedule->tracks[i]->queue);
    }
    return status;
}

void schedule_release(struct schedule *schedule) {
    struct op *op = schedule->op;
    if (schedule->segment) {
        block_cache_empty(&op->queue->context->device_pool, &schedule->segment->block_cache);
        tape_release(&schedule->segment->tape);
    }
    op->queue->block_cache = NULL;
    if (could_replay(op))
        album_return(op->program, schedule->album, schedule_next_index(schedule));
}

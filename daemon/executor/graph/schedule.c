#include "daemon/executor/graph/schedule.h"

#include "core/base/clock.h"
#include "daemon/executor/graph/window.h"
#include "proto/channel/spin.h"

#include <inttypes.h>
#include <string.h>

#define UPLOADS task_make(UPLOADS_NUMBER, 0)

static void set_state(struct schedule *schedule, enum schedule_state state) {
    bool is_in_task = schedule->state == SCHEDULE_ISSUING || schedule->state == SCHEDULE_RECORDING;
    assert(state == SCHEDULE_READY ? is_in_task : schedule->state == SCHEDULE_READY);
    schedule->state = state;
}

/* note_fault() keeps the first error after which the device is of no more use. */
static chipd_status note_fault(struct schedule *schedule, chipd_status status) {
    return error_save(&schedule->fault, status);
}

/* ---- Fences ---- */

/* add_fence() puts a fence after the stream's latest task. It makes one if `fence` is NULL. */
static chipd_status add_fence(struct schedule *schedule, struct stream *stream,
                              struct fence *fence) {
    struct queue *queue = stream->queue;
    chipd_status status = fence ? CHIPD_OK : queue->ops->mark(queue->own, &fence);
    if (status)
        return note_fault(schedule, status);
    /* The supervisor sees progress only at fences, so it must know how far apart they are. */
    _Atomic uint32_t *most = &schedule->op->entry->tasks_per_fence;
    uint64_t tasks = stream->count - stream->count_fenced;
    if (tasks > atomic_load_explicit(most, memory_order_relaxed))
        atomic_store_explicit(most, (uint32_t)tasks, memory_order_relaxed);
    stream_add_fence(stream, fence);
    return CHIPD_OK;
}

static chipd_status ensure_fence(struct schedule *schedule, task_ref task) {
    struct stream *stream = schedule->streams[task_stream(task)];
    return stream->fenced < task ? add_fence(schedule, stream, NULL) : CHIPD_OK;
}

/* publish_progress() tells the supervisor the index below which every task has run. */
static void publish_progress(struct schedule *schedule) {
    uint64_t first = schedule_next_index(schedule);
    if (schedule->segment)
        first = task_index(task_make(schedule->segment->first, 0));
    for (unsigned i = 0; i <= schedule->width; i++)
        if (stream_backlog(schedule->streams[i]))
            first = min_u64(first, schedule->streams[i]->first_unfinished);
    atomic_store_explicit(&schedule->op->entry->tasks_ended, first, memory_order_relaxed);
}

static chipd_status poll_stream(struct schedule *schedule, unsigned index) {
    struct stream *stream = schedule->streams[index];
    size_t before = stream->fences_start;
    chipd_status status = stream_poll(stream);
    task_ref finished = stream->finished;
    schedule->tracker.finished[index] = max_u64(schedule->tracker.finished[index], finished);
    if (stream->fences_start > before && finished > UPLOADS) {
        stream->first_unfinished = max_u64(stream->first_unfinished, task_index(finished) + 1);
        profile_collect(schedule->op->profile, index, task_index(finished));
        publish_progress(schedule);
    }
    return status ? note_fault(schedule, status) : CHIPD_OK;
}

chipd_status schedule_poll(struct schedule *schedule) {
    for (unsigned i = 0; i <= schedule->width; i++)
        if (schedule->streams[i])
            TRY(poll_stream(schedule, i));
    return CHIPD_OK;
}

/* ---- Waiting ---- */

static void pause_after(uint64_t waited) {
    struct timespec pause = clock_timespec(poll_interval_ns(waited));
    nanosleep(&pause, NULL);
}

chipd_status schedule_wait(struct schedule *schedule, task_ref task, enum span_name why) {
    static _Thread_local struct spinner spinner;
    const struct stream *own = schedule->streams[task_stream(task)];
    if (task <= own->finished)
        return CHIPD_OK;
    /* A task with no fence after it would look busy for ever, and might not even start. */
    for (unsigned i = 0; i <= schedule->width; i++)
        if (schedule->streams[i])
            TRY(ensure_fence(schedule, schedule->streams[i]->last));
    enum span_name phase = profile_enter(schedule->op->profile, why);
    /* While the device has a full window of launches, waking late costs nothing. A graph is soon
     * over, and so is a small window. */
    bool spins = why != NAME_WAIT_FOR_WINDOW || schedule->segment || own->window < MAX_WINDOW_TASKS;
    _Atomic uint64_t *busy_since = &schedule->op->entry->busy_since;
    spin_start(&spinner, clock_now());
    atomic_store_explicit(busy_since, spinner.started, memory_order_relaxed);
    for (;;) {
        TRY(poll_stream(schedule, task_stream(task)));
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
    chipd_status status = schedule->fault.code ? CHIPD_OK : schedule_end_segment(schedule, 1);
    for (unsigned i = 0; i <= schedule->width && !schedule->fault.code; i++)
        if (schedule->streams[i])
            TRY(schedule_wait(schedule, schedule->streams[i]->last, why));
    if (schedule->segment && !schedule->fault.code)
        block_cache_empty(&schedule->op->queue->context->device_pool,
                          &schedule->segment->block_cache);
    return status;
}

/* wait_for_window() blocks until the stream has at most `backlog` unfinished tasks. */
static chipd_status wait_for_window(struct schedule *schedule, struct stream *stream,
                                    uint64_t backlog) {
    return schedule_wait(schedule, stream_task_to_await(stream, backlog), NAME_WAIT_FOR_WINDOW);
}

static void choose_window(const struct schedule *schedule, struct stream *stream) {
    uint64_t now = clock_now(), deadline = schedule->op->entry->deadline;
    stream->window = window_for_deadline(deadline - min_u64(now, deadline), stream->count_finished,
                                         now - schedule->opened_at, MAX_WINDOW_TASKS);
}

/* make_room_on_stream() is for a full stream. Its window may have grown meanwhile. Otherwise this
 * blocks until the stream is half empty. */
static chipd_status make_room_on_stream(struct schedule *schedule, unsigned index) {
    struct stream *stream = schedule->streams[index];
    choose_window(schedule, stream);
    if (stream_backlog(stream) < stream->window)
        return CHIPD_OK;
    TRY(ensure_fence(schedule, stream->last));
    TRY(wait_for_window(schedule, stream, stream->window / 2));
    choose_window(schedule, stream);
    return CHIPD_OK;
}

/* ---- Segments ---- */

/* play_segment() queues the segment's commands on the first stream, within that stream's window. */
static chipd_status play_segment(struct schedule *schedule, struct stream *stream) {
    const struct segment *segment = schedule->segment;
    uint64_t tasks = segment_recorded_tasks(segment);
    TRY(poll_stream(schedule, 0));
    if (stream_backlog(stream) + tasks > MAX_WINDOW_TASKS)
        TRY(wait_for_window(schedule, stream, MAX_WINDOW_TASKS - tasks));
    TRY(op_check_stopped(schedule->op));
    if (!stream_backlog(stream))
        stream->first_unfinished = task_index(task_make(segment->first, 0));
    stream->last = task_make(schedule->latest_number, 0);
    stream->count += tasks;
    stream->queue->closed += tasks;
    chipd_status status =
        graph_set_play(schedule->graphs, stream->queue, &segment->commands, tasks);
    if (status)
        error_prepend("one of the tasks from %" PRIu64 " on",
                      task_index(task_make(segment->first, 0)));
    TRY(add_fence(schedule, stream, NULL));
    return status;
}

chipd_status schedule_end_segment(struct schedule *schedule, uint32_t least_tasks) {
    assert(schedule->state == SCHEDULE_READY);
    struct segment *segment = schedule->segment;
    if (!segment || segment->tasks < least_tasks)
        return CHIPD_OK;
    chipd_status status =
        segment->commands.count ? play_segment(schedule, schedule->streams[0]) : CHIPD_OK;
    segment_restart(segment, &schedule->tracker);
    return status;
}

/* ---- Streams ---- */

static chipd_status open_stream(struct schedule *schedule, unsigned index) {
    struct op *op = schedule->op;
    struct stream *stream = stream_create(&op->arena);
    if (!stream)
        return FAIL_NO_MEMORY();
    stream->queue = op->queue;
    if (index) {
        TRY(queue_take(&op->queue->context->queues, op->queue->own->kind, &stream->queue));
        profile_open_stream(op->profile, index, stream->queue);
    }
    choose_window(schedule, stream);
    schedule->streams[index] = stream;
    return CHIPD_OK;
}

/* choose_stream() picks the next task's stream. If the task depends on the last task of a stream,
 * it joins that stream, where it waits for nothing else. Otherwise an awaited task gets the extra
 * stream, and any other joins the shortest. */
static unsigned choose_stream(const struct schedule *schedule, bool is_awaited) {
    const struct tracker *tracker = &schedule->tracker;
    task_ref behind = 0;
    for (uint64_t left = tracker->needed_streams; left; left &= left - 1) {
        unsigned i = (unsigned)__builtin_ctzll(left);
        if (tracker->needed[i] == schedule->streams[i]->last)
            behind = max_u64(behind, tracker->needed[i]);
    }
    if (behind)
        return task_stream(behind);
    if (is_awaited)
        return schedule->width;
    unsigned best = 0;
    for (unsigned i = 1; i < schedule->width && stream_backlog(schedule->streams[best]); i++)
        if (stream_backlog(schedule->streams[i]) < stream_backlog(schedule->streams[best]))
            best = i;
    return best;
}

/* follow() makes the stream at `index` wait for a task, unless it does so already. */
static chipd_status follow(struct schedule *schedule, unsigned index, task_ref task) {
    struct stream *stream = schedule->streams[index];
    unsigned other = task_stream(task);
    if (other == index || task <= stream->followed[other] ||
        task <= schedule->streams[other]->finished)
        return CHIPD_OK;
    if (task != UPLOADS && task != schedule->streams[other]->last) {
        schedule->op->program->branches = true;
        schedule->fences_each_task = true;
    }
    /* A poll costs a tenth of a wait. */
    TRY(poll_stream(schedule, other));
    if (task <= schedule->streams[other]->finished)
        return CHIPD_OK;
    TRY(ensure_fence(schedule, task));
    const struct stream_fence *after = stream_find_fence(schedule->streams[other], task);
    TRY(stream->queue->ops->wait(stream->queue->own, after->fence));
    stream->followed[other] = after->task;
    return CHIPD_OK;
}

/* update_branch_probe() adds the tasks so far to the program's count, and decides whether each task
 * still gets a fence. */
static void update_branch_probe(struct schedule *schedule) {
    struct program *program = schedule->op->program;
    uint64_t tasks =
        atomic_fetch_add(&program->tasks_run, schedule->latest_number - schedule->counted_number);
    schedule->counted_number = schedule->latest_number;
    schedule->fences_each_task = program->branches || tasks < BRANCH_PROBE_TASKS;
}

/* journal_task() tells the supervisor which task has begun, for the message after a crash. */
static void journal_task(struct schedule *schedule, const char *name) {
    struct journal_entry *entry = schedule->op->entry;
    if (name != schedule->latest_name) {
        memccpy(entry->latest_task, name, '\0', sizeof entry->latest_task);
        schedule->latest_name = name;
    }
    atomic_store_explicit(&entry->tasks_begun, schedule_next_index(schedule), memory_order_relaxed);
}

/* isolate_if_suspect() runs the tasks that were unfinished at a crash one at a time, so that the
 * next crash names its own task. */
static chipd_status isolate_if_suspect(struct schedule *schedule) {
    const struct suspicion *suspicion = &schedule->op->entry->suspicion;
    uint64_t next = schedule_next_index(schedule);
    if (!suspicion->end_task || next < suspicion->first_task || next > suspicion->end_task)
        return CHIPD_OK;
    return schedule_wait_for_all(schedule, NAME_WAIT_FOR_DATA);
}

static chipd_status place_on_stream(struct schedule *schedule, unsigned index) {
    if (!schedule->streams[index])
        TRY(open_stream(schedule, index));
    struct stream *stream = schedule->streams[index];
    if (stream_backlog(stream) >= stream->window)
        TRY(make_room_on_stream(schedule, index));
    TRY(op_check_stopped(schedule->op));
    for (uint64_t left = schedule->tracker.needed_streams; left; left &= left - 1)
        TRY(follow(schedule, index, schedule->tracker.needed[__builtin_ctzll(left)]));
    TRY(follow(schedule, index, UPLOADS));
    schedule->task = task_make(schedule->latest_number + 1, index);
    stream->last = schedule->task;
    if (!stream_backlog(stream))
        stream->first_unfinished = task_index(schedule->task);
    stream->count++;
    return CHIPD_OK;
}

/* ---- Tasks ---- */

static chipd_status place_without_replay(struct schedule *schedule, enum task_wait wait) {
    TRY(isolate_if_suspect(schedule));
    if (schedule->latest_number % TASKS_PER_FENCE == 0) {
        TRY(schedule_poll(schedule));
        update_branch_probe(schedule);
    }
    return place_on_stream(schedule, choose_stream(schedule, wait != TASK_NOT_AWAITED));
}

/* place_after_segment() puts an awaited task behind all that has been recorded. The device will be
 * idle after that task, so the next segment is short again. */
static chipd_status place_after_segment(struct schedule *schedule) {
    TRY(schedule_end_segment(schedule, 1));
    schedule->segment->max_tasks = FIRST_SEGMENT_TASKS;
    tracker_next_task(&schedule->tracker);
    return place_on_stream(schedule, 0);
}

chipd_status schedule_begin_task(struct schedule *schedule, const char *name, enum task_wait wait,
                                 struct encoder *out) {
    struct segment *segment = schedule->segment;
    if (segment && wait == TASK_NOT_AWAITED) {
        TRY(op_check_stopped(schedule->op));
        TRY(segment_begin_task(segment, &schedule->tracker, &schedule->task));
        set_state(schedule, SCHEDULE_RECORDING);
        *out = (struct encoder){schedule->op->queue, &segment->commands};
    } else {
        if (!segment)
            TRY(place_without_replay(schedule, wait));
        else if (wait == TASK_AWAITED_ALONE)
            TRY(place_on_stream(schedule, schedule->width));
        else
            TRY(place_after_segment(schedule));
        set_state(schedule, SCHEDULE_ISSUING);
        *out = (struct encoder){schedule->streams[task_stream(schedule->task)]->queue};
    }
    schedule->latest_number++;
    schedule->fence = NULL;
    journal_task(schedule, name);
    tracker_next_task(&schedule->tracker);
    return CHIPD_OK;
}

bool schedule_has_task(const struct schedule *schedule, task_ref task) {
    unsigned index = task_stream(task);
    if (index > schedule->width || task < task_make(FIRST_TASK_NUMBER, 0))
        return false;
    const struct segment *segment = schedule->segment;
    if (segment && index < schedule->width)
        return task <= max_u64(segment->streams[index].last, schedule->tracker.finished[index]) ||
               (!index && task <= schedule->streams[0]->last);
    return schedule->streams[index] && task <= schedule->streams[index]->last;
}

static bool wants_fence(const struct schedule *schedule) {
    const struct stream *stream = schedule->streams[task_stream(schedule->task)];
    return schedule->fences_each_task ||
           stream->count - stream->count_fenced >= min_u64(TASKS_PER_FENCE, stream->window / 2);
}

struct fence **schedule_fence(struct schedule *schedule) {
    if (schedule->state == SCHEDULE_RECORDING)
        return NULL;
    assert(schedule->state == SCHEDULE_ISSUING);
    return wants_fence(schedule) ? &schedule->fence : NULL;
}

static chipd_status end_on_stream(struct schedule *schedule) {
    struct stream *stream = schedule->streams[task_stream(schedule->task)];
    stream->queue->closed++;
    if (schedule->fence || wants_fence(schedule))
        return add_fence(schedule, stream, schedule->fence);
    /* An idle device should start at once. */
    if (stream_backlog(stream) == 1)
        stream->queue->ops->flush(stream->queue->own);
    return CHIPD_OK;
}

chipd_status schedule_end_task(struct schedule *schedule) {
    struct segment *segment = schedule->segment;
    bool was_recorded = schedule->state == SCHEDULE_RECORDING;
    set_state(schedule, SCHEDULE_READY);
    if (was_recorded) {
        TRY(segment_end_task(segment));
    } else {
        if (segment)
            segment_skip_task(segment);
        TRY(end_on_stream(schedule));
    }
    return segment && segment_is_full(segment) ? schedule_end_segment(schedule, 1) : CHIPD_OK;
}

chipd_status schedule_locate(struct schedule *schedule, struct device_memory *memory,
                             void *pinned) {
    if (!schedule->streams[schedule->width])
        TRY(open_stream(schedule, schedule->width));
    struct queue *queue = schedule->streams[schedule->width]->queue;
    struct fence *fence = NULL;
    chipd_status located = queue->ops->locate(queue->own, pinned, memory);
    profile_note(schedule->op->profile, schedule->width, NAME_LOCATE, NO_TASK, 0);
    chipd_status status = queue->ops->mark(queue->own, &fence);
    queue->ops->flush(queue->own);
    for (uint64_t since = clock_now(); fence;) {
        status = queue->ops->fence_poll(queue->own, fence);
        if (status != CHIPD_PENDING)
            break;
        pause_after(clock_now() - since);
    }
    queue->ops->fence_destroy(queue->own, fence);
    return status ? note_fault(schedule, status) : located;
}

/* ---- The run ---- */

static void add_edge(struct tracker *tracker, task_ref from) {
    struct schedule *schedule = CONTAINER_OF(tracker, struct schedule, tracker);
    profile_add_edge(schedule->op->profile, task_index(from), schedule_next_index(schedule));
    if (!profile_wants_edges(schedule->op->profile))
        tracker->on_edge = NULL;
}

/* could_replay() says whether the run may use graphs. A profile and printing need commands of their
 * own, and so does finding the task that crashes. */
static bool could_replay(const struct op *op) {
    return op->queue->ops->graph_create && op->queue->own->kind == QUEUE_PLAIN && !op->is_retry &&
           !op->entry->suspicion.end_task;
}

chipd_status schedule_open(struct schedule *schedule, struct op *op, unsigned width) {
    assert(width >= 1 && width < MAX_STREAMS);
    *schedule = (struct schedule){
        .state = SCHEDULE_READY,
        .op = op,
        .tracker = {.arena = &op->arena, .on_edge = op->profile ? add_edge : NULL},
        .width = width,
        .latest_number = UPLOADS_NUMBER,
        .counted_number = UPLOADS_NUMBER,
        .opened_at = clock_now()};
    update_branch_probe(schedule);
    TRY(open_stream(schedule, 0));
    schedule->streams[0]->last = UPLOADS;
    if (could_replay(op))
        schedule->graphs = graph_cache_borrow(&op->program->cache->graphs, &op->program->history);
    if (schedule->graphs)
        schedule->segment = segment_create(&op->arena, width, FIRST_TASK_NUMBER);
    if (schedule->segment)
        op->queue->block_cache = &schedule->segment->block_cache;
    return add_fence(schedule, schedule->streams[0], NULL);
}

chipd_status schedule_close(struct schedule *schedule) {
    update_branch_probe(schedule);
    chipd_status status = schedule_wait_for_all(schedule, NAME_WAIT_FOR_END);
    set_state(schedule, SCHEDULE_CLOSED);
    for (unsigned i = 1; i <= schedule->width && !schedule->fault.code; i++) {
        if (!schedule->streams[i])
            continue;
        profile_collect(schedule->op->profile, i, NO_TASK);
        queue_give(schedule->streams[i]->queue);
    }
    return status;
}

void schedule_release(struct schedule *schedule) {
    assert(schedule->state == SCHEDULE_CLOSED && !schedule->fault.code);
    struct op *op = schedule->op;
    segment_destroy(schedule->segment, &op->queue->context->device_pool);
    op->queue->block_cache = NULL;
    if (could_replay(op))
        graph_cache_return(&op->program->cache->graphs, &op->program->history, schedule->graphs,
                           schedule_next_index(schedule));
}

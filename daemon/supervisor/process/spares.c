/* Starting executors ahead of need, and learning about the device from them. */
#include "daemon/supervisor/process/spares.h"

#include "core/base/clock.h"
#include "core/callable/selector.h"
#include "daemon/shared/log.h"
#include "proto/codec.h"

#include <stdio.h>
#include <string.h>

/* After a failed start, the delay before the next one doubles from the first to the longest. */
#define FIRST_RETRY_NS (100 * NS_PER_MS)
#define LONGEST_RETRY_NS (5 * NS_PER_S)
/* An executor that has not opened the device after this long is taken to hang. */
#define START_TIMEOUT_NS (120 * NS_PER_S)
/* A spare is replaced only after this delay. Opening the device takes the driver's locks, and the
 * executor that was just taken has a client waiting. */
#define REFILL_AFTER_NS (100 * NS_PER_MS)

static void set_state(struct spares *spares, enum spares_state next) {
    assert(next != SPARES_OPENING || spares->state == SPARES_CLOSED);
    assert(next != SPARES_OPEN || spares->state == SPARES_OPENING);
    spares->state = next;
}

static void remove_starting(struct spares *spares, struct process *process) {
    assert(spares->starting_count);
    list_remove(&process->link);
    spares->starting_count--;
}

static void remove_ready(struct spares *spares, struct process *process) {
    assert(spares->ready_count);
    list_remove(&process->link);
    spares->ready_count--;
}

/* Notes that an executor has failed to start. The thread's error says why. */
static void fail_start(struct spares *spares, chipd_status status) {
    if (spares->state == SPARES_OPENING) {
        set_state(spares, SPARES_CLOSED);
        spares->events->opened(spares->context, status, false);
        return;
    }
    if (status != CHIPD_ERR_NO_MEMORY) {
        error_prepend("the worker has lost its device");
        status = CHIPD_ERR_NO_DEVICE;
    }
    struct saved_error *failure = &spares->worker->start_failure;
    if (!failure->code)
        log_line(LOG_ERR, "device_lost", "%s; it keeps trying", chipd_error());
    error_clear(failure);
    error_save(failure, status);
    uint64_t delay = FIRST_RETRY_NS << min_u64(spares->failed_starts, 8);
    spares->failed_starts++;
    spares->retry_at = clock_now() + min_u64(delay, LONGEST_RETRY_NS);
}

static bool is_same_device(const chipd_device_info *a, const chipd_device_info *b) {
    return strcmp(a->selector, b->selector) == 0 && strcmp(a->uuid, b->uuid) == 0 &&
           strcmp(a->name, b->name) == 0;
}

/* Makes the devices that were found the worker's. Returns whether it had another device before. */
static bool adopt_found(struct spares *spares) {
    struct worker *worker = spares->worker;
    if (!spares->found.count)
        return false;
    const chipd_device_info *device = spares->found.all[spares->found.bound];
    bool is_another = worker->devices.count && !is_same_device(worker_device(worker), device);
    arena_release(&spares->devices_arena);
    spares->devices_arena = spares->found_arena;
    worker->devices = spares->found;
    spares->found_arena = (struct arena){0};
    spares->found = (struct device_list){0};
    return is_another;
}

/* Pins the selector, since a later executor must get this device or none, not the best one left. */
static void select_own_device(struct spares *spares) {
    const chipd_device_info *device = worker_device(spares->worker);
    const char *mark = spares->state == SPARES_OPEN ? KNOWN_DEVICE_MARK : "";
    if (*device->uuid)
        snprintf(spares->selector, sizeof spares->selector, "%s%s:%s", mark,
                 selector_backend(device->selector), device->uuid);
    else
        snprintf(spares->selector, sizeof spares->selector, "%s%s", mark, device->selector);
}

/* Handles an executor's first event, which names its device and says whether it is confined. */
static chipd_status read_found(struct spares *spares, const Chipd__Event *event) {
    struct worker *worker = spares->worker;
    bool is_first = !worker->devices.count;
    if (is_first)
        snprintf(worker->unconfined_reason, sizeof worker->unconfined_reason, "%s",
                 event->unconfined);
    if (*event->unconfined && !*worker->unconfined_reason)
        return FAIL(CHIPD_ERR_NO_MEMORY, "cannot confine an executor: %s", event->unconfined);
    if (spares->state != SPARES_OPENING)
        return CHIPD_OK;
    arena_release(&spares->found_arena);
    TRY(devices_from_message(&spares->found_arena, event->found, &spares->found));
    const chipd_device_info *device = spares->found.all[spares->found.bound];
    /* The worker listens from now on, and its clients need a list of devices. */
    if (is_first)
        adopt_found(spares);
    return spares->events->found(spares->context, device);
}

/* A spare that is ready has nothing to say. */
static void on_ready_event(struct process *process, const Chipd__Event *event,
                           struct packet_fds *fds) {
    (void)process, (void)event, (void)fds;
}

static void on_ready_exit(struct process *process, int signal_number, const char *how) {
    (void)signal_number;
    struct spares *spares = process->owner;
    log_line(LOG_WARNING, "executor_died", "a spare executor %s", how);
    remove_ready(spares, process);
    worker_request_tick(spares->worker);
}

static void add_ready(struct spares *spares, struct process *process) {
    static const struct process_callbacks callbacks = {on_ready_event, on_ready_exit};
    if (spares->worker->start_failure.code)
        log_line(LOG_NOTICE, "ready", "the device can be opened again");
    error_clear(&spares->worker->start_failure);
    spares->failed_starts = 0;
    spares->retry_at = 0;
    process->callbacks = &callbacks;
    list_append(&spares->ready, &process->link);
    spares->ready_count++;
    if (spares->state != SPARES_OPENING)
        return;
    set_state(spares, SPARES_OPEN);
    bool is_another_device = adopt_found(spares);
    select_own_device(spares);
    spares->events->opened(spares->context, CHIPD_OK, is_another_device);
}

static void on_starting_event(struct process *process, const Chipd__Event *event,
                              struct packet_fds *fds) {
    (void)fds;
    struct spares *spares = process->owner;
    chipd_status status = CHIPD_OK;
    if (event->error)
        status = codec_raise(event->error);
    else if (event->found)
        status = read_found(spares, event);
    if (!status && event->kind != CHIPD__EVENT__KIND__OPENED)
        return;
    remove_starting(spares, process);
    worker_request_tick(spares->worker);
    if (status) {
        process_disown(process);
        fail_start(spares, status);
    } else {
        add_ready(spares, process);
    }
}

static void on_starting_exit(struct process *process, int signal_number, const char *how) {
    struct spares *spares = process->owner;
    remove_starting(spares, process);
    worker_request_tick(spares->worker);
    /* A kill from outside says nothing about the device, unless it happens a third time. */
    if (signal_number == SIGKILL && spares->state != SPARES_OPENING) {
        spares->failed_starts++;
        if (spares->failed_starts <= 2)
            return;
    }
    fail_start(spares, FAIL(CHIPD_ERR_NO_DEVICE, "the executor %s as it opened the device", how));
}

static void start_one(struct spares *spares) {
    static const struct process_callbacks callbacks = {on_starting_event, on_starting_exit};
    struct worker *worker = spares->worker;
    struct process *process = NULL;
    chipd_status status =
        process_spawn(&worker->loop, worker->settings, spares->selector, &process);
    if (status) {
        fail_start(spares, status);
        return;
    }
    process->owner = spares;
    process->callbacks = &callbacks;
    list_append(&spares->starting, &process->link);
    spares->starting_count++;
}

void spares_init(struct spares *spares, struct worker *worker) {
    *spares = (struct spares){.worker = worker, .state = SPARES_CLOSED};
    list_init(&spares->starting);
    list_init(&spares->ready);
}

void spares_open(struct spares *spares, const char *selector, const struct spares_events *events,
                 void *context) {
    set_state(spares, SPARES_OPENING);
    spares->events = events;
    spares->context = context;
    if (selector)
        snprintf(spares->selector, sizeof spares->selector, "%s", selector);
    else
        select_own_device(spares);
    start_one(spares);
    worker_request_tick(spares->worker);
}

static void disown_all(struct list *processes) {
    while (!list_empty(processes))
        process_disown(LIST_POP(processes, struct process, link));
}

void spares_close(struct spares *spares) {
    disown_all(&spares->starting);
    disown_all(&spares->ready);
    spares->starting_count = 0;
    spares->ready_count = 0;
    set_state(spares, SPARES_CLOSED);
    error_clear(&spares->worker->start_failure);
}

struct process *spares_take(struct spares *spares, uint64_t now) {
    struct process *process = LIST_HEAD_OF(&spares->ready, struct process, link);
    if (!process)
        return NULL;
    remove_ready(spares, process);
    spares->refill_at = now + REFILL_AFTER_NS;
    spares->taken_count++;
    return process;
}

chipd_status spares_check_can_start(const struct spares *spares) {
    /* Nobody should wait longer than one retry for a device that may never come back. */
    return spares->failed_starts > 1 ? error_restore(&spares->worker->start_failure) : CHIPD_OK;
}

void spares_expire(struct spares *spares, uint64_t now) {
    struct process *oldest = LIST_HEAD_OF(&spares->starting, struct process, link);
    if (!oldest || now <= oldest->started_at + START_TIMEOUT_NS)
        return;
    remove_starting(spares, oldest);
    process_disown(oldest);
    fail_start(spares, FAIL(CHIPD_ERR_NO_DEVICE, "opening the device hangs"));
}

/* Returns how many spares to keep while no tenant waits. */
static size_t usual_size(const struct spares *spares) {
    const struct settings *settings = spares->worker->settings;
    /* Most private workers serve one command, and a spare would only slow them. */
    if (settings->is_private && spares->taken_count < 2)
        return 0;
    return settings->spares;
}

static size_t wanted_size(const struct spares *spares, size_t demand, uint64_t now) {
    /* One executor at a time is enough to see whether starting works again. */
    if (spares->worker->start_failure.code)
        return 1;
    if (demand)
        return demand;
    return now >= spares->refill_at ? usual_size(spares) : 0;
}

bool spares_refill(struct spares *spares, size_t demand, uint64_t now) {
    if (spares->state != SPARES_OPEN)
        return spares->starting_count > 0;
    if (spares->starting_count + spares->ready_count < wanted_size(spares, demand, now) &&
        now >= spares->retry_at)
        start_one(spares);
    size_t usual = usual_size(spares);
    if (spares->ready_count > max_u64(usual, 1)) {
        struct process *extra = LIST_HEAD_OF(&spares->ready, struct process, link);
        remove_ready(spares, extra);
        process_disown(extra);
    }
    return spares->starting_count || spares->ready_count < usual ||
           spares->worker->start_failure.code;
}

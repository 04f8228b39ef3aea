#include "core/base/clock.h"
#include "core/callable/selector.h"
#include "daemon/shared/log.h"
#include "daemon/supervisor/supervisor.h"

#include <stdio.h>
#include <string.h>

#define FIRST_RETRY_NS (100 * NS_PER_MS)
#define LONGEST_RETRY_NS (5 * NS_PER_S)
#define START_PATIENCE_NS (120 * NS_PER_S)
/* Opening the device takes the driver's locks, and the executor that was just handed out has a
 * client waiting. */
#define REFILL_AFTER_NS (100 * NS_PER_MS)
/* For an executor to give up its place. */
#define ROOM_PATIENCE_NS (2 * NS_PER_S)

/* With the thread's error. */
static void fail_start(struct spares *spares, chipd_status status) {
    if (spares->stage == SPARES_OPENING) {
        spares->stage = SPARES_CLOSED;
        lifecycle_opened(spares->supervisor, status, false);
        return;
    }
    if (status != CHIPD_ERR_NO_MEMORY) {
        error_prepend("the worker has lost its device");
        status = CHIPD_ERR_NO_DEVICE;
    }
    if (!spares->failure.code)
        log_line(LOG_ERR, "device_lost", "%s; it keeps trying", chipd_error());
    error_clear(&spares->failure);
    error_save(&spares->failure, status);
    uint64_t delay = FIRST_RETRY_NS << min_u64(spares->failed_starts++, 8);
    spares->retry_at = clock_now() + min_u64(delay, LONGEST_RETRY_NS);
}

/* Says whether the device is another than before. */
static bool adopt_found(struct spares *spares) {
    if (!spares->found.count)
        return false;
    const chipd_device_info *device = spares->found.all[spares->found.bound];
    const chipd_device_info *old = spares->devices.count ? spares_device(spares) : device;
    bool is_another = strcmp(old->selector, device->selector) != 0 ||
                      strcmp(old->uuid, device->uuid) != 0 || strcmp(old->name, device->name) != 0;
    arena_release(&spares->arena);
    spares->arena = spares->found_arena;
    spares->devices = spares->found;
    spares->found_arena = (struct arena){0};
    spares->found = (struct device_list){0};
    return is_another;
}

/* A later executor must get this device or none, not the best that is left. */
static void select_own_device(struct spares *spares) {
    const chipd_device_info *device = spares_device(spares);
    snprintf(spares->selector, sizeof spares->selector, "%s%s%s%s",
             spares->stage == SPARES_OPEN ? KNOWN_DEVICE_MARK : "",
             *device->uuid ? selector_backend(device->selector) : device->selector,
             *device->uuid ? ":" : "", device->uuid);
}

static chipd_status read_found(struct spares *spares, const Chipd__Event *report) {
    bool is_first = !spares->devices.count;
    if (is_first)
        snprintf(spares->unconfined, sizeof spares->unconfined, "%s", report->unconfined);
    if (*report->unconfined && !*spares->unconfined)
        return FAIL(CHIPD_ERR_NO_MEMORY, "cannot confine an executor: %s", report->unconfined);
    if (spares->stage != SPARES_OPENING)
        return CHIPD_OK;
    arena_release(&spares->found_arena);
    TRY(devices_from_message(&spares->found_arena, report->found, &spares->found));
    const chipd_device_info *device = spares->found.all[spares->found.bound];
    if (is_first)
        adopt_found(spares);
    return lifecycle_found(spares->supervisor, device);
}

static struct spares *take_out(struct process *process, bool is_ready) {
    struct spares *spares = process->owner;
    list_remove(&process->link);
    (*(is_ready ? &spares->ready_count : &spares->starting_count))--;
    return spares;
}

static void on_idle_report(struct process *process, const Chipd__Event *report,
                           struct packet_fds *fds) {
    (void)process, (void)report, (void)fds;
}

static void on_idle_ended(struct process *process, int signal_number, const char *how) {
    (void)signal_number;
    log_line(LOG_WARNING, "executor_died", "a spare executor %s", how);
    supervisor_look_soon(take_out(process, true)->supervisor);
}

static void on_start_report(struct process *process, const Chipd__Event *report,
                            struct packet_fds *fds) {
    (void)fds;
    static const struct process_events events = {on_idle_report, on_idle_ended};
    struct spares *spares = process->owner;
    chipd_status status = report->error   ? codec_raise(report->error)
                          : report->found ? read_found(spares, report)
                                          : CHIPD_OK;
    if (!status && report->kind != CHIPD__EVENT__KIND__OPENED)
        return;
    supervisor_look_soon(take_out(process, false)->supervisor);
    if (status) {
        process_disown(process);
        fail_start(spares, status);
        return;
    }
    if (spares->failure.code)
        log_line(LOG_NOTICE, "ready", "the device can be opened again");
    error_clear(&spares->failure);
    spares->failed_starts = 0;
    spares->retry_at = 0;
    process->events = &events;
    list_append(&spares->ready, &process->link);
    spares->ready_count++;
    if (spares->stage != SPARES_OPENING)
        return;
    spares->stage = SPARES_OPEN;
    bool is_another = adopt_found(spares);
    select_own_device(spares);
    lifecycle_opened(spares->supervisor, CHIPD_OK, is_another);
}

static void on_start_ended(struct process *process, int signal_number, const char *how) {
    struct spares *spares = take_out(process, false);
    supervisor_look_soon(spares->supervisor);
    /* One that somebody has killed says nothing about the device. */
    if (signal_number != SIGKILL || spares->stage == SPARES_OPENING || spares->failed_starts++ > 1)
        fail_start(spares,
                   FAIL(CHIPD_ERR_NO_DEVICE, "the executor %s as it opened the device", how));
}

static void start_one(struct spares *spares) {
    static const struct process_events events = {on_start_report, on_start_ended};
    struct supervisor *supervisor = spares->supervisor;
    struct process *process = NULL;
    chipd_status status =
        process_spawn(&supervisor->loop, supervisor->settings, spares->selector, &process);
    if (status) {
        fail_start(spares, status);
        return;
    }
    process->owner = spares;
    process->events = &events;
    list_append(&spares->starting, &process->link);
    spares->starting_count++;
}

void spares_init(struct spares *spares, struct supervisor *supervisor) {
    *spares = (struct spares){supervisor};
    list_init(&spares->starting);
    list_init(&spares->ready);
    list_init(&spares->waiting);
}

void spares_open(struct spares *spares, const char *selector) {
    spares->stage = SPARES_OPENING;
    if (selector)
        snprintf(spares->selector, sizeof spares->selector, "%s", selector);
    else
        select_own_device(spares);
    start_one(spares);
    supervisor_look_soon(spares->supervisor);
}

void spares_close(struct spares *spares) {
    for (struct process *process; (process = LIST_POP(&spares->starting, struct process, link)) ||
                                  (process = LIST_POP(&spares->ready, struct process, link));)
        process_disown(process);
    spares->starting_count = spares->ready_count = 0;
    spares->stage = SPARES_CLOSED;
    error_clear(&spares->failure);
}

/* If there is none, executors that hold nothing are asked to go. */
static chipd_status find_room(const struct spares *spares, const struct user *user) {
    const struct settings *settings = spares->supervisor->settings;
    bool is_own_doing = user->executors >= settings->quota_executors;
    if (!is_own_doing && spares->assigned < settings->max_executors)
        return CHIPD_OK;
    LIST_EACH(other, &spares->supervisor->tenants, struct tenant, link)
        if ((!is_own_doing || other->user == user) && list_empty(&other->tickets.open))
            tenant_tell(other, CHIPD__COMMAND__KIND__RETIRE);
    return FAIL(CHIPD_ERR_BUSY,
                "all %" PRIu64 " executors that %s are at work or hold resident tensors",
                is_own_doing ? settings->quota_executors : settings->max_executors,
                is_own_doing ? "the user's quota allows" : "the worker may have");
}

/* Returns how many still wait for one to start. */
static size_t hand_out(struct spares *spares, uint64_t now) {
    size_t wanted = 0;
    LIST_EACH(tenant, &spares->waiting, struct tenant, waiting) {
        /* One that was refused just now, and has asked again. */
        if (tenant->waiting_since > now)
            break;
        bool is_open = spares->stage == SPARES_OPEN;
        chipd_status status =
            is_open ? find_room(spares, tenant->user) : lifecycle_check_serving(spares->supervisor);
        if (status) {
            if (!is_open || now - tenant->waiting_since > ROOM_PATIENCE_NS)
                tenant_refuse(tenant, status);
        } else if (spares->ready_count) {
            struct process *process = LIST_HEAD_OF(&spares->ready, struct process, link);
            take_out(process, true)->refill_at = now + REFILL_AFTER_NS;
            spares->handed_out++;
            tenant_take_executor(tenant, process);
        } else if (spares->failure.code && spares->failed_starts > 1) {
            /* Nothing waits longer than one retry for a device that may never come back. */
            tenant_refuse(tenant, error_restore(&spares->failure));
        } else {
            wanted++;
        }
    }
    return min_u64(wanted, spares->supervisor->settings->max_executors - spares->assigned);
}

bool spares_look(struct spares *spares, uint64_t now) {
    const struct settings *settings = spares->supervisor->settings;
    /* Most private workers serve one command, and would only be slowed by a spare. */
    uint64_t usual = settings->is_private && spares->handed_out < 2 ? 0 : settings->spares;
    struct process *oldest = LIST_HEAD_OF(&spares->starting, struct process, link);
    if (oldest && now > oldest->started + START_PATIENCE_NS) {
        process_disown(oldest);
        fail_start(take_out(oldest, false), FAIL(CHIPD_ERR_NO_DEVICE, "opening the device hangs"));
    }
    size_t wanted = hand_out(spares, now);
    if (spares->stage != SPARES_OPEN)
        return spares->starting_count || !list_empty(&spares->waiting);
    wanted = spares->failure.code ? 1 : wanted ? wanted : now >= spares->refill_at ? usual : 0;
    if (spares->starting_count + spares->ready_count < wanted && now >= spares->retry_at)
        start_one(spares);
    if (spares->ready_count > max_u64(usual, 1)) {
        struct process *extra = LIST_HEAD_OF(&spares->ready, struct process, link);
        take_out(extra, true);
        process_disown(extra);
    }
    return spares->starting_count || spares->ready_count < usual || spares->failure.code ||
           !list_empty(&spares->waiting);
}

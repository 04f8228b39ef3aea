/* Following each new callable from its upload until an executor has loaded it. */
#include "daemon/supervisor/tenant/store/compiles.h"

#include "core/base/clock.h"
#include "core/callable/callable.h"

/* A compiler that nobody waits for any more gets this long to finish. */
#define UNWANTED_GRACE_NS NS_PER_S

struct compile {
    struct compiles *compiles;
    struct list link;
    struct registered *callable; /* The compile has a reference to it. */
    struct pending_command command;
    struct list waiters;     /* of struct request */
    uint64_t unwanted_since; /* When a waiter last gave up. */
    compile_done_fn *done;
};

void compiles_init(struct compiles *compiles, struct worker *worker, struct control *control,
                   struct backoff *backoff) {
    *compiles = (struct compiles){.worker = worker, .control = control, .backoff = backoff};
    list_init(&compiles->all);
}

/* Records how loading has ended, and returns the status that the waiters get. */
static chipd_status record_outcome(struct compile *compile, const Chipd__Event *event,
                                   chipd_status status) {
    if (status == CHIPD_ERR_EXECUTOR_DIED) {
        backoff_note_crash(compile->compiles->backoff, compile->callable->hash, true);
        return FAIL(CHIPD_ERR_BUILD, "compiling or loading it crashed: %s", chipd_error());
    }
    if (status)
        return status;
    if (!event->registered)
        return FAIL(CHIPD_ERR_PROTOCOL, "the executor's report lacks a signature");
    return registered_mark_loaded(compile->callable, event->registered);
}

static void on_command_done(struct pending_command *command, const Chipd__Event *event,
                            chipd_status status) {
    struct compile *compile = CONTAINER_OF(command, struct compile, command);
    struct compiles *compiles = compile->compiles;
    struct registered *callable = compile->callable;
    status = record_outcome(compile, event, status);
    list_remove(&compile->link);
    while (!list_empty(&compile->waiters))
        compile->done(LIST_POP(&compile->waiters, struct request, link), callable, status);
    callable->compile = NULL;
    free(compile);
    registered_unref(callable, status == CHIPD_OK);
    /* Another callable may have been held back for this one. */
    if (compiles_are_pending(compiles))
        worker_request_tick(compiles->worker);
}

chipd_status compiles_begin(struct compiles *compiles, struct registered *callable,
                            compile_done_fn *done) {
    assert(!callable->is_loaded && !callable->compile);
    registered_ref(callable);
    struct compile *compile = malloc(sizeof *compile);
    if (!compile) {
        registered_unref(callable, false);
        return FAIL_NO_MEMORY();
    }
    *compile = (struct compile){.compiles = compiles, .callable = callable, .done = done};
    callable->compile = compile;
    list_init(&compile->waiters);
    list_append(&compiles->all, &compile->link);
    pending_command_open(&compile->command, compiles->control, on_command_done);
    compile->command.crash_key = hash_key(callable->hash);
    control_need_executor(compiles->control);
    worker_request_tick(compiles->worker);
    return CHIPD_OK;
}

void compiles_add_waiter(struct compiles *compiles, struct registered *callable,
                         struct request *request, uint64_t timeout_ms) {
    assert(callable->compile);
    request->timeout_ms = timeout_ms ? timeout_ms : compiles->worker->settings->deadline_ms;
    request->deadline = clock_after_ms(clock_now(), request->timeout_ms);
    list_append(&callable->compile->waiters, &request->link);
}

static void fail_waiter(struct compile *compile, struct request *request, chipd_status status) {
    list_remove(&request->link);
    compile->unwanted_since = clock_now();
    compile->done(request, compile->callable, status);
}

void compiles_cancel(struct compiles *compiles, uint32_t pipe) {
    LIST_EACH(compile, &compiles->all, struct compile, link)
        LIST_EACH(request, &compile->waiters, struct request, link)
            if (!pipe || request->event.pipe == pipe)
                fail_waiter(compile, request,
                            FAIL(CHIPD_ERR_CANCELLED, "compiling it was cancelled"));
}

void compiles_expire(struct compiles *compiles, uint64_t now) {
    LIST_EACH(compile, &compiles->all, struct compile, link)
        LIST_EACH(request, &compile->waiters, struct request, link)
            if (now >= request->deadline)
                fail_waiter(compile, request,
                            FAIL(CHIPD_ERR_DEADLINE, "compiling it: %s",
                                 journal_name_deadline(request->timeout_ms, TEXT_ON_STACK(96))));
}

void compiles_drop_unwanted(struct compiles *compiles) {
    LIST_EACH(compile, &compiles->all, struct compile, link)
        if (list_empty(&compile->waiters) && !compile->command.is_sent)
            pending_command_finish(&compile->command, NULL, CHIPD_ERR_CANCELLED);
}

static bool has_sent_a_suspect(const struct compiles *compiles) {
    LIST_EACH(compile, &compiles->all, struct compile, link)
        if (compile->command.is_sent && compile->command.suspicion)
            return true;
    return false;
}

/* Callables that an executor has died under go one at a time, so that the next death tells which of
 * them is at fault. */
void compiles_send_due(struct compiles *compiles) {
    assert(compiles->control->executor);
    uint64_t now = clock_now();
    bool suspect_is_out = has_sent_a_suspect(compiles);
    LIST_EACH(compile, &compiles->all, struct compile, link) {
        struct pending_command *command = &compile->command;
        if (command->is_sent || (command->suspicion && suspect_is_out) ||
            backoff_not_before(compiles->backoff, compile->callable->hash) > now)
            continue;
        command->is_sent = true;
        if (command->suspicion)
            suspect_is_out = true;
        registered_send(compile->callable, command->id);
    }
}

/* One compiler can hold up all others, and only the executor's death stops it. A compiler that
 * nobody wants is worth that death if another is waited for, or if nothing is lost. Otherwise it is
 * stopped at the worker's own deadline. */
bool compiles_need_kill(const struct compiles *compiles, const struct journal *journal,
                        bool has_tensors, uint64_t now) {
    bool has_unwanted = false, is_waited_for = false, is_in_use = has_tensors;
    LIST_EACH(compile, &compiles->all, struct compile, link) {
        bool has_waiters = !list_empty(&compile->waiters);
        if (has_waiters && compile->command.is_sent)
            is_waited_for = true;
        if (!has_waiters && now > compile->unwanted_since + UNWANTED_GRACE_NS)
            has_unwanted = true;
    }
    if (has_unwanted) {
        for (size_t i = 0, used = journal_entries_used(journal); i < used; i++) {
            uint32_t state = journal->entries[i].state;
            if (state != JOURNAL_FREE)
                is_in_use = true;
            if (state == JOURNAL_LOADING)
                is_waited_for = true;
        }
        if (is_waited_for || !is_in_use)
            return true;
    }
    uint64_t since = journal->loading_since;
    return since && !is_waited_for &&
           now > clock_after_ms(since, compiles->worker->settings->deadline_ms);
}

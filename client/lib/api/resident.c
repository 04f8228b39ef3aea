/* The public calls on resident tensors. Each is a job, so it keeps its place among runs and copies.
 */
#include "client/lib/api/resident.h"

#include "client/lib/api/request.h"
#include "client/lib/api/worker.h"
#include "core/base/text.h"
#include "core/tensor/record.h"
#include "proto/layout.h"

#include <string.h>

/* ask_for_listing() returns a listing that lives in the arena. It has at least one tensor, unless
 * it is the last page of the names. */
static chipd_status ask_for_listing(chipd_worker *worker, Chipd__Request__BodyCase kind, void *body,
                                    struct arena *arena, const Chipd__Residents **out) {
    struct reply_copy answer = {.arena = arena};
    Chipd__Reply *reply = NULL;
    TRY(executor_ask(worker, kind, body, &answer));
    TRY(codec_decode(arena, &chipd__reply__descriptor, answer.frame.head, answer.frame.head_size,
                     &reply));
    bool is_listing = reply->body_case == CHIPD__REPLY__BODY_RESIDENTS;
    bool may_be_empty =
        is_listing && kind == CHIPD__REQUEST__BODY_LIST_NAMES && !reply->residents->more;
    if (!is_listing || (!reply->residents->n_some && !may_be_empty))
        return FAIL(CHIPD_ERR_PROTOCOL, "malformed message: the reply lists no tensor");
    *out = reply->residents;
    return CHIPD_OK;
}

/* describe_handle() fills in the handle's `info` and `tensor`, with copies of its arguments. */
static chipd_status describe_handle(chipd_resident *resident, const char *name, struct type type,
                                    size_t rank, const int64_t *shape) {
    struct arena *arena = &resident->arena;
    TRY(type_tensor_bytes(type, rank, shape, &resident->info.bytes));
    TRY(record_copy(arena, type.record, RECORD_NATIVE, &type.record));
    resident->tensor = (chipd_tensor){.size = sizeof resident->tensor,
                                      .dtype = type.dtype,
                                      .record = type.record,
                                      .rank = (uint32_t)rank,
                                      .shape = arena_copy(arena, shape, rank * sizeof *shape),
                                      .resident = resident->worker ? resident : NULL};
    resident->info.tensor = &resident->tensor;
    resident->info.name = arena_string(arena, name);
    return resident->tensor.shape && resident->info.name ? CHIPD_OK : FAIL_NO_MEMORY();
}

static chipd_status describe_as_listed(chipd_resident *resident, const Chipd__Resident *listed) {
    struct type type;
    resident->serial = listed->serial;
    resident->info.is_durable = listed->is_durable;
    resident->info.condition = (chipd_condition)min_u64((unsigned)listed->condition, CHIPD_LOST);
    TRY(text_check_resident_name(listed->name));
    TRY(type_from_message(&resident->arena, listed->dtype, listed->record, &type));
    return describe_handle(resident, listed->name, type, listed->n_shape, listed->shape);
}

/* add_handle() makes a handle with a new buffer id, of which the worker knows nothing yet. */
static chipd_status add_handle(chipd_worker *worker, chipd_resident **out) {
    if (!out)
        return FAIL(CHIPD_ERR_ARGUMENT, "there is nowhere to put the resident tensor");
    *out = NULL;
    TRY(worker_check(worker));
    chipd_resident *resident = calloc(1, sizeof *resident);
    if (!resident)
        return FAIL_NO_MEMORY();
    resident->worker = worker;
    resident->buffer = connection_new_buffer_id(&worker->connection);
    pthread_mutex_lock(&worker->jobs.lock);
    list_append(&worker->residents, &resident->link);
    pthread_mutex_unlock(&worker->jobs.lock);
    *out = resident;
    return CHIPD_OK;
}

static void free_handle(chipd_resident *resident) {
    arena_release(&resident->arena);
    free(resident);
}

void resident_handles_release(struct list *handles) {
    LIST_EACH(resident, handles, chipd_resident, link)
        free_handle(resident);
}

void chipd_resident_close(chipd_resident *resident) {
    if (!resident || fork_check())
        return;
    chipd_worker *worker = resident->worker;
    Chipd__Buffer body = CHIPD__BUFFER__INIT;
    body.id = resident->buffer;
    executor_tell(worker, CHIPD__REQUEST__BODY_FREE_BUFFER, &body);
    pthread_mutex_lock(&worker->jobs.lock);
    list_remove(&resident->link);
    pthread_mutex_unlock(&worker->jobs.lock);
    free_handle(resident);
}

/* close_on_failure() returns `status`. If that is a failure, it closes the handle and keeps the
 * thread's error. */
static chipd_status close_on_failure(chipd_resident **out, chipd_status status) {
    if (!status)
        return CHIPD_OK;
    struct saved_error error = {0};
    error_save(&error, status);
    chipd_resident_close(*out);
    *out = NULL;
    error_restore(&error);
    error_clear(&error);
    return status;
}

static chipd_status create_buffer(chipd_resident *resident, const chipd_tensor *like) {
    struct operand model;
    TRY(operand_read_description(like, &model));
    TRY(describe_handle(resident, "", model.cast_to, model.view.rank, model.view.shape));
    Chipd__Buffer body = CHIPD__BUFFER__INIT;
    body.id = resident->buffer;
    body.size = resident->info.bytes;
    resident->info.is_durable = (model.flags & CHIPD_DURABLE) != 0;
    body.is_durable = resident->info.is_durable;
    return executor_ask(resident->worker, CHIPD__REQUEST__BODY_CREATE_BUFFER, &body, NULL);
}

chipd_status chipd_resident_create(chipd_worker *worker, const chipd_tensor *like,
                                   chipd_resident **out) {
    TRY(add_handle(worker, out));
    return close_on_failure(out, create_buffer(*out, like));
}

static chipd_status check_name(const char *name) {
    return name ? text_check_resident_name(name) : FAIL(CHIPD_ERR_ARGUMENT, "there is no name");
}

static chipd_status open_by_name(chipd_resident *resident, const char *name) {
    TRY(check_name(name));
    Chipd__Resident body = CHIPD__RESIDENT__INIT;
    body.id = resident->buffer;
    body.name = (char *)name;
    CLEANUP(arena_release) struct arena scratch = {0};
    const Chipd__Residents *listing = NULL;
    TRY(ask_for_listing(resident->worker, CHIPD__REQUEST__BODY_OPEN_BUFFER, &body, &scratch,
                        &listing));
    return describe_as_listed(resident, listing->some[0]);
}

chipd_status chipd_resident_open(chipd_worker *worker, const char *name, chipd_resident **out) {
    TRY(add_handle(worker, out));
    return close_on_failure(out, open_by_name(*out, name));
}

static chipd_status check_handle(const chipd_resident *resident) {
    return resident ? CHIPD_OK : FAIL(CHIPD_ERR_ARGUMENT, "there is no resident tensor");
}

chipd_status chipd_resident_name(chipd_resident *resident, const char *name) {
    TRY(check_handle(resident));
    TRY(check_name(name));
    const chipd_tensor *tensor = &resident->tensor;
    Chipd__Resident body = CHIPD__RESIDENT__INIT;
    body.id = resident->buffer;
    body.name = arena_string(&resident->arena, name);
    body.dtype = (Chipd__DType)tensor->dtype;
    body.record = type_record_text((struct type){tensor->dtype, tensor->record});
    body.n_shape = tensor->rank;
    body.shape = (int64_t *)tensor->shape;
    if (!body.name)
        return FAIL_NO_MEMORY();
    CLEANUP(arena_release) struct arena scratch = {0};
    const Chipd__Residents *listing = NULL;
    TRY(ask_for_listing(resident->worker, CHIPD__REQUEST__BODY_NAME_BUFFER, &body, &scratch,
                        &listing));
    resident->serial = listing->some[0]->serial;
    resident->info.name = body.name;
    return CHIPD_OK;
}

const chipd_resident_info *chipd_resident_inspect(const chipd_resident *resident) {
    return resident ? &resident->info : NULL;
}

chipd_status chipd_resident_address(chipd_resident *resident, uint64_t *address) {
    TRY(check_handle(resident));
    if (!address)
        return FAIL(CHIPD_ERR_ARGUMENT, "there is nowhere to put the address");
    Chipd__Buffer body = CHIPD__BUFFER__INIT;
    body.id = resident->buffer;
    CLEANUP(arena_release) struct arena scratch = {0};
    struct reply_copy answer = {.arena = &scratch};
    TRY(executor_ask(resident->worker, CHIPD__REQUEST__BODY_LOCATE_BUFFER, &body, &answer));
    if (answer.frame.payload_size != sizeof *address)
        return FAIL(CHIPD_ERR_PROTOCOL, "malformed message: the reply has no address");
    memcpy(address, answer.frame.payload, sizeof *address);
    return CHIPD_OK;
}

chipd_status chipd_resident_remove(chipd_worker *worker, const char *name) {
    TRY(check_name(name));
    Chipd__Name body = CHIPD__NAME__INIT;
    body.name = (char *)name;
    return executor_ask(worker, CHIPD__REQUEST__BODY_REMOVE_NAME, &body, NULL);
}

chipd_status chipd_resident_list(chipd_worker *worker,
                                 void (*visit)(const chipd_resident_info *, void *data),
                                 void *data) {
    if (!visit)
        return FAIL(CHIPD_ERR_ARGUMENT, "there is no function to call");
    /* The names come in pages. Each request asks for those after the last one seen. */
    char last[CHIPD_MAX_NAME + 1] = "";
    Chipd__Name after = CHIPD__NAME__INIT;
    after.name = last;
    for (bool more = true; more;) {
        CLEANUP(arena_release) struct arena scratch = {0};
        const Chipd__Residents *listing = NULL;
        TRY(ask_for_listing(worker, CHIPD__REQUEST__BODY_LIST_NAMES, &after, &scratch, &listing));
        for (size_t i = 0; i < listing->n_some; i++) {
            chipd_resident shown = {.worker = NULL};
            chipd_status status = describe_as_listed(&shown, listing->some[i]);
            if (!status) {
                memcpy(last, shown.info.name, strlen(shown.info.name) + 1);
                visit(&shown.info, data);
            }
            arena_release(&shown.arena);
            TRY(status);
        }
        more = listing->more;
    }
    return CHIPD_OK;
}

#include "daemon/executor/program/program.h"

#include "core/callable.h"
#include "daemon/executor/base/crash.h"
#include "daemon/executor/base/events.h"
#include "proto/memfd.h"

#include <inttypes.h>
#include <sys/mman.h>

static struct program *program_of(struct errand *errand) {
    return CONTAINER_OF(errand, struct program, errand);
}

static chipd_status parse(struct program *program) {
    uint64_t size;
    void *bytes;
    TRY(memfd_measure(program->fd, &size));
    TRY(memfd_map(program->fd, size, false, &bytes));
    chipd_status status = chipd_callable_parse(bytes, size, &program->callable);
    munmap(bytes, size);
    if (!status && !hash_equal(program->callable->info.hash, program->hash))
        return FAIL(CHIPD_ERR_CALLABLE,
                    "the request's hash is not the one in the callable's header");
    return status;
}

static chipd_status compile(struct program *program) {
    const chipd_callable_info *info = &program->callable->info;
    bool composite = callable_is_composite(program->callable);
    struct kernel_cache *cache = &program->executor->kernels;
    program->kernels = calloc(info->child_count + 1, sizeof(void *));
    if (!program->kernels)
        return FAIL_NO_MEMORY();
    program->kernel_count = composite ? info->child_count : 1;
    if (!composite) {
        TRY(kernel_acquire(cache, program->callable, &program->kernels[0]));
        program->signature = program->kernels[0]->signature;
        return CHIPD_OK;
    }
    for (size_t i = 0; i < info->child_count; i++)
        TRY_IN(kernel_acquire(cache, info->children[i].kernel, &program->kernels[i]),
               "child %d (%s)", info->children[i].id, info->children[i].name);
    program->signature = info->signature;
    return shared_object_load(&program->orchestration, info);
}

/* A file's name says enough unless the kernel had to be chosen from it. */
static void make_label(struct program *program) {
    const chipd_callable_info *info = &program->callable->info;
    struct text label = {program->label, sizeof program->label};
    if (callable_is_composite(program->callable)) {
        text_add(&label, "%s", callable_label(program->callable));
        return;
    }
    const char *entry = program->kernels[0]->compiled->entry;
    if (!*info->name)
        text_add(&label, "%s", entry);
    else if (*info->entry && strcmp(info->name, entry) != 0)
        text_add(&label, "%s:%s", info->name, entry);
    else
        text_add(&label, "%s", info->name);
    text_sanitize(program->label);
}

static chipd_status load(struct program *program) {
    TRY(parse(program));
    TRY_IN(compile(program), "%s", callable_label(program->callable));
    make_label(program);
    for (size_t i = 0; i < program->kernel_count; i++)
        program->prints |= program->kernels[i]->compiled->prints;
    return CHIPD_OK;
}

static void unload(struct program *program) {
    albums_forget(program);
    shared_object_unload(&program->orchestration);
    for (; program->kernel_count; program->kernel_count--)
        kernel_release(&program->executor->kernels, program->kernels[program->kernel_count - 1]);
    free(program->kernels);
    program->kernels = NULL;
    chipd_callable_destroy(program->callable);
    program->callable = NULL;
}

static void load_on_thread(struct errand *errand) {
    struct program *program = program_of(errand);
    crash_set_site(SITE_LOADING, hash_key(program->hash));
    if (error_save(&program->error, load(program)))
        unload(program);
    else
        close_fd(&program->fd);
}

static void report_loaded(struct program *program) {
    CLEANUP(arena_release) struct arena scratch = {0};
    Chipd__Registered registered = CHIPD__REGISTERED__INIT;
    Chipd__Event report = CHIPD__EVENT__INIT;
    report.command_id = program->ticket;
    report.registered = &registered;
    chipd_status status = error_restore(&program->error);
    if (!status) {
        registered.label = program->label;
        registered.prints = program->prints || callable_is_composite(program->callable);
        status = signature_to_message(&scratch, program->signature, &registered.signature);
    }
    report_send(&report, status);
}

static void finish_loading(struct errand *errand) {
    struct program *program = program_of(errand);
    exit_if_device_has_failed(program->executor, program->error.code, 0);
    program->state = program->error.code ? PROGRAM_FAILED : PROGRAM_READY;
    if (program->ticket)
        report_loaded(program);
    program->ticket = 0;
    program_release(program);
}

static void start_loading(struct program *program) {
    program->state = PROGRAM_LOADING;
    program->references++;
    program->errand = (struct errand){.work = load_on_thread, .done = finish_loading};
    threads_start(&program->executor->loaders, &program->errand);
}

chipd_status program_add(struct executor *executor, const uint8_t *hash, int fd, uint64_t ticket) {
    program_remove(executor, hash);
    struct program *program = calloc(1, sizeof *program);
    if (!program || map_put(&executor->programs, hash_key(hash), program)) {
        free(program);
        close(fd);
        return FAIL_NO_MEMORY();
    }
    *program = (struct program){.executor = executor, .references = 1, .fd = fd, .ticket = ticket};
    memcpy(program->hash, hash, sizeof program->hash);
    if (ticket)
        start_loading(program);
    return CHIPD_OK;
}

void program_remove(struct executor *executor, const uint8_t *hash) {
    program_release(map_remove(&executor->programs, hash_key(hash)));
}

struct program *program_find(struct executor *executor, const uint8_t *hash) {
    struct program *program = map_get(&executor->programs, hash_key(hash));
    return program && hash_equal(program->hash, hash) ? program : NULL;
}

chipd_status program_acquire(struct executor *executor, const uint8_t *hash, struct program **out) {
    struct program *program = program_find(executor, hash);
    if (!program)
        return FAIL(CHIPD_ERR_NOT_FOUND, "the callable %016" PRIx64 " is not registered",
                    hash_prefix(hash));
    if (program->state == PROGRAM_UNLOADED)
        start_loading(program);
    if (program->state == PROGRAM_LOADING)
        return CHIPD_PENDING;
    if (program->state == PROGRAM_FAILED) {
        /* It has loaded before, in an earlier executor, so the next run tries again. */
        chipd_status status = error_restore(&program->error);
        error_clear(&program->error);
        program->state = PROGRAM_UNLOADED;
        return status;
    }
    program->references++;
    *out = program;
    return CHIPD_OK;
}

chipd_status program_find_child(const struct program *program, const char *name, int32_t *id) {
    const chipd_child *children = program->callable->info.children;
    size_t count = 0;
    for (int by_entry = 0; by_entry <= 1 && !count; by_entry++)
        for (size_t i = 0; i < program->kernel_count; i++)
            if (strcmp(by_entry ? program->kernels[i]->compiled->entry : children[i].name, name) ==
                    0 &&
                !count++)
                *id = children[i].id;
    return count == 1 ? CHIPD_OK : callable_report_name(program->callable, name, count);
}

/* On a thread, since unloading an orchestration runs its destructors. */
static void unload_on_thread(struct errand *errand) {
    struct program *program = program_of(errand);
    crash_set_site(SITE_LOADING, hash_key(program->hash));
    unload(program);
    error_clear(&program->error);
    close_fd(&program->fd);
}

static void finish_unloading(struct errand *errand) {
    free(program_of(errand));
}

void program_release(struct program *program) {
    if (!program || --program->references)
        return;
    program->errand = (struct errand){.work = unload_on_thread, .done = finish_unloading};
    threads_start(&program->executor->loaders, &program->errand);
}

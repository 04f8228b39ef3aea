#include "daemon/executor/program/program.h"

#include "core/callable/callable.h"
#include "daemon/executor/base/crash.h"
#include "daemon/executor/base/events.h"
#include "proto/channel/memfd.h"

#include <inttypes.h>
#include <sys/mman.h>

static struct program *program_of(struct work_item *item) {
    return CONTAINER_OF(item, struct program, work);
}

static struct program *program_ref(struct program *program) {
    assert(program->references);
    program->references++;
    return program;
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
    struct kernel_cache *cache = &program->cache->kernels;
    program->kernels = calloc(info->child_count + 1, sizeof(void *));
    if (!program->kernels)
        return FAIL_NO_MEMORY();
    program->kernel_count = composite ? info->child_count : 1;
    if (!composite) {
        TRY(kernel_cache_get(cache, program->callable, &program->kernels[0]));
        program->signature = program->kernels[0]->signature;
        return CHIPD_OK;
    }
    for (size_t i = 0; i < info->child_count; i++)
        TRY_IN(kernel_cache_get(cache, info->children[i].kernel, &program->kernels[i]),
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
    graph_cache_forget(&program->cache->graphs, &program->history);
    shared_object_unload(&program->orchestration);
    for (size_t i = 0; i < program->kernel_count; i++)
        kernel_unref(&program->cache->kernels, program->kernels[i]);
    program->kernel_count = 0;
    free(program->kernels);
    program->kernels = NULL;
    chipd_callable_destroy(program->callable);
    program->callable = NULL;
}

static chipd_status load_on_thread(struct work_item *item) {
    struct program *program = program_of(item);
    crash_set_site(SITE_LOADING, hash_key(program->hash));
    chipd_status status = error_save(&program->error, load(program));
    if (status)
        unload(program);
    else
        close_fd(&program->fd);
    return status;
}

static void answer_command(struct program *program) {
    CLEANUP(arena_release) struct arena scratch = {0};
    Chipd__Registered registered = CHIPD__REGISTERED__INIT;
    Chipd__Event event = CHIPD__EVENT__INIT;
    event.command_id = program->command_id;
    event.registered = &registered;
    chipd_status status = error_restore(&program->error);
    if (!status) {
        registered.label = program->label;
        registered.prints = program->prints || callable_is_composite(program->callable);
        status = signature_to_message(&scratch, program->signature, &registered.signature);
    }
    event_send(&event, status);
}

static void finish_loading(struct work_item *item) {
    struct program *program = program_of(item);
    assert(program->state == PROGRAM_LOADING);
    program->state = program->error.code ? PROGRAM_FAILED : PROGRAM_READY;
    if (program->command_id)
        answer_command(program);
    program->command_id = 0;
    program_unref(program);
}

static void start_loading(struct program *program) {
    assert(program->state == PROGRAM_UNLOADED);
    program->state = PROGRAM_LOADING;
    program_ref(program);
    program->work = (struct work_item){.work = load_on_thread, .done = finish_loading};
    thread_pool_start(program->cache->loaders, &program->work);
}

void program_cache_init(struct program_cache *cache, struct device_context *context,
                        struct thread_pool *loaders) {
    *cache = (struct program_cache){.loaders = loaders,
                                    .kernels = {.device = context->device,
                                                .journal = context->journal,
                                                .lock = PTHREAD_MUTEX_INITIALIZER},
                                    .builtins = {.kernels = &cache->kernels, .loaders = loaders}};
    graph_cache_init(&cache->graphs, context);
}

chipd_status program_add(struct program_cache *cache, const uint8_t *hash, int fd,
                         uint64_t command_id) {
    program_remove(cache, hash);
    struct program *program = calloc(1, sizeof *program);
    if (!program || map_put(&cache->programs, hash_key(hash), program)) {
        free(program);
        close(fd);
        return FAIL_NO_MEMORY();
    }
    *program =
        (struct program){.cache = cache, .references = 1, .fd = fd, .command_id = command_id};
    memcpy(program->hash, hash, sizeof program->hash);
    if (command_id)
        start_loading(program);
    return CHIPD_OK;
}

void program_remove(struct program_cache *cache, const uint8_t *hash) {
    program_unref(map_remove(&cache->programs, hash_key(hash)));
}

struct program *program_find(struct program_cache *cache, const uint8_t *hash) {
    struct program *program = map_get(&cache->programs, hash_key(hash));
    return program && hash_equal(program->hash, hash) ? program : NULL;
}

chipd_status program_acquire(struct program_cache *cache, const uint8_t *hash,
                             struct program **out) {
    struct program *program = program_find(cache, hash);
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
    *out = program_ref(program);
    return CHIPD_OK;
}

const char *program_kernel_name(const struct program *program, size_t index) {
    assert(index < program->kernel_count);
    const chipd_callable_info *info = &program->callable->info;
    if (info->child_count && *info->children[index].name)
        return info->children[index].name;
    return program->kernels[index]->compiled->entry;
}

/* This counts the children that have the name, and sets `*id` to the id of one of them. */
static size_t count_children(const struct program *program, const char *name, bool by_kernel,
                             int32_t *id) {
    const chipd_child *children = program->callable->info.children;
    size_t count = 0;
    for (size_t i = 0; i < program->kernel_count; i++) {
        const char *own = by_kernel ? program->kernels[i]->compiled->entry : children[i].name;
        if (strcmp(own, name) == 0) {
            *id = children[i].id;
            count++;
        }
    }
    return count;
}

chipd_status program_find_child(const struct program *program, const char *name, int32_t *id) {
    size_t count = count_children(program, name, false, id);
    if (!count)
        count = count_children(program, name, true, id);
    return count == 1 ? CHIPD_OK : callable_report_name(program->callable, name, count);
}

/* Unloading an orchestration runs its destructors, so a loader thread does it. */
static chipd_status unload_on_thread(struct work_item *item) {
    struct program *program = program_of(item);
    crash_set_site(SITE_LOADING, hash_key(program->hash));
    unload(program);
    error_clear(&program->error);
    close_fd(&program->fd);
    return CHIPD_OK;
}

static void finish_unloading(struct work_item *item) {
    free(program_of(item));
}

void program_unref(struct program *program) {
    if (!program)
        return;
    assert(program->references);
    program->references--;
    if (program->references)
        return;
    program->work = (struct work_item){.work = unload_on_thread, .done = finish_unloading};
    thread_pool_start(program->cache->loaders, &program->work);
}

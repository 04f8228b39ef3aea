/* Intermediates and their scopes. Memory goes back to the pool only when its tasks have finished,
 * so using it again makes no edge. An orchestration that allocates faster than that is held back.
 * In a run that replays, it goes to the stash at once, and is free from the next segment on. */
#include "daemon/executor/graph/graph.h"

/* What may be waiting for its last task: this many for each queue, within a size that is one for
 * each queue but at least the next. */
#define RETIRED_PER_QUEUE 16
#define MIN_RETIRED_BYTES (16 * MIB)

static struct pool *pool_of(const struct graph *graph) {
    return &graph->run->context->device_pool;
}

storage *storage_create(struct graph *graph) {
    storage *made = LIST_POP(&graph->spare, storage, link);
    if (!made && !(made = arena_array(&graph->run->op->arena, 1, sizeof *made)))
        return NULL;
    made->serial = ++graph->serials;
    made->memory = NULL;
    made->block = NULL;
    made->offset = made->size = made->used_tracks = made->copies = 0;
    made->is_input = made->is_null = false;
    list_init(&made->link);
    return made;
}

/* 0 if they all have. */
static task_ref find_unfinished_use(const struct graph *graph, const storage *of) {
    for (uint64_t left = of->used_tracks; left; left &= left - 1)
        if (!task_has_finished(&graph->schedule.tracker, of->last_use[__builtin_ctzll(left)]))
            return of->last_use[__builtin_ctzll(left)];
    return 0;
}

static void release(struct graph *graph, storage *ended) {
    pool_give(pool_of(graph), ended->block, NULL);
    graph->retired_bytes -= ended->size;
    graph->retired_count--;
    list_remove(&ended->link);
    list_prepend(&graph->spare, &ended->link);
}

static void release_finished(struct graph *graph, bool past_unfinished) {
    LIST_EACH(ended, &graph->retired, storage, link) {
        if (!find_unfinished_use(graph, ended))
            release(graph, ended);
        else if (!past_unfinished)
            return;
    }
}

static chipd_status wait_for_some(struct graph *graph) {
    uint64_t before = graph->retired_count;
    TRY(schedule_poll(&graph->schedule));
    release_finished(graph, true);
    if (graph->retired_count < before)
        return CHIPD_OK;
    task_ref use = find_unfinished_use(graph, LIST_HEAD_OF(&graph->retired, storage, link));
    TRY(schedule_wait(&graph->schedule, use, NAME_WAIT_FOR_MEMORY));
    release_finished(graph, true);
    return CHIPD_OK;
}

static chipd_status bound_stash(struct graph *graph, uint64_t size) {
    const struct block_cache *stash = &graph->schedule.segment->block_cache;
    if (stash->resting_bytes >= MIN_RETIRED_BYTES)
        TRY(schedule_cut(&graph->schedule, 0));
    /* They are of sizes that are no longer wanted. */
    return stash->idle_bytes / 4 > max_u64(MIN_RETIRED_BYTES, size)
               ? schedule_wait_for_all(&graph->schedule, NAME_WAIT_FOR_MEMORY)
               : CHIPD_OK;
}

/* Stand-ins are back in the pool, but cannot be given up, until their tasks have finished. */
chipd_status storage_make_room(struct graph *graph, uint64_t size) {
    if (graph->schedule.segment)
        TRY(bound_stash(graph, size));
    if ((size < MIB && !graph->schedule.segment) || pool_make_room(pool_of(graph), size))
        return CHIPD_OK;
    TRY(schedule_wait_for_all(&graph->schedule, NAME_WAIT_FOR_MEMORY));
    release_finished(graph, true);
    return CHIPD_OK;
}

static chipd_status take_block(struct graph *graph, uint64_t size, struct block **out) {
    const struct queue *through = graph->schedule.segment ? graph->run->op->queue : NULL;
    if (through)
        TRY(bound_stash(graph, size));
    uint64_t width = graph->schedule.width;
    uint64_t share = graph->run->context->device->info->memory_bytes / 16;
    uint64_t most_bytes = max_u64(MIN_RETIRED_BYTES, size > share / width ? share : size * width);
    if (size >= MIB && graph->retired_count)
        TRY(schedule_poll(&graph->schedule));
    release_finished(graph, size >= MIB);
    while (graph->retired_count >= RETIRED_PER_QUEUE * width || graph->retired_bytes >= most_bytes)
        TRY(wait_for_some(graph));
    chipd_status status = pool_take(pool_of(graph), size, through, out);
    if (status != CHIPD_ERR_NO_MEMORY)
        return status;
    TRY(schedule_wait_for_all(&graph->schedule, NAME_WAIT_FOR_MEMORY));
    release_finished(graph, true);
    return pool_take(pool_of(graph), size, through, out);
}

chipd_status storage_allocate(struct graph *graph, uint64_t size, storage **out) {
    struct block *block = NULL;
    if (size)
        TRY(take_block(graph, size, &block));
    *out = storage_create(graph);
    if (!*out) {
        pool_give(pool_of(graph), block, NULL);
        return FAIL_NO_MEMORY();
    }
    (*out)->block = block;
    (*out)->memory = block ? block->memory : NULL;
    (*out)->size = size;
    return CHIPD_OK;
}

void storage_add_to_scope(struct graph *graph, storage *made) {
    made->scope = graph->scope;
    list_prepend(&graph->scoped, &made->link);
}

void storage_retire(struct graph *graph, storage *ended) {
    ended->serial = 0;
    region_map_clear(&graph->schedule.tracker, &ended->regions);
    list_remove(&ended->link);
    list_append(&graph->retired, &ended->link);
    graph->retired_bytes += ended->size;
    graph->retired_count++;
    if (graph->schedule.segment || !find_unfinished_use(graph, ended))
        release(graph, ended);
}

chipd_status scope_end(struct graph *graph) {
    if (!graph->scope)
        return FAIL(CHIPD_ERR_ARGUMENT, "a scope ends that has not begun");
    for (storage *last;
         (last = LIST_HEAD_OF(&graph->scoped, storage, link)) && last->scope == graph->scope;)
        storage_retire(graph, last);
    /* Segments that end where an outer scope does find each other again after a detour. */
    return --graph->scope ? CHIPD_OK : schedule_cut(&graph->schedule, SEGMENT_TASKS * 3 / 4);
}

void storage_release_all(struct graph *graph) {
    LIST_EACH(ended, &graph->scoped, storage, link)
        storage_retire(graph, ended);
    release_finished(graph, true);
    pool_give(&graph->run->context->pinned_pool, graph->pinned, NULL);
    schedule_release(&graph->schedule);
}

chipd_status storage_pin(struct graph *graph, uint64_t size) {
    struct pool *pool = &graph->run->context->pinned_pool;
    if (graph->pinned && graph->pinned->size >= size)
        return CHIPD_OK;
    pool_give(pool, graph->pinned, NULL);
    graph->pinned = NULL;
    return pool_take(pool, size, NULL, &graph->pinned);
}

#include "daemon/executor/graph/storage.h"

static void set_state(storage *changed, enum storage_state state) {
    static const enum storage_state next[] = {[STORAGE_SPARE] = STORAGE_LIVE,
                                              [STORAGE_LIVE] = STORAGE_RETIRED,
                                              [STORAGE_RETIRED] = STORAGE_SPARE};
    assert(state == next[changed->state]);
    changed->state = state;
}

void storage_table_init(struct storage_table *table, struct schedule *schedule, struct op *op) {
    *table = (struct storage_table){.schedule = schedule,
                                    .context = op->queue->context,
                                    .arena = &op->arena,
                                    .run_number = op->number};
    list_init(&table->scoped);
    list_init(&table->retired);
    list_init(&table->spare);
}

static struct pool *pool_of(const struct storage_table *table) {
    return &table->context->device_pool;
}

storage *storage_create(struct storage_table *table, enum storage_kind kind) {
    storage *made = LIST_POP(&table->spare, storage, link);
    if (!made)
        made = arena_array(table->arena, 1, sizeof *made);
    if (!made)
        return NULL;
    /* A spare struct keeps the room for its source, and is too large to clear for nothing. */
    set_state(made, STORAGE_LIVE);
    made->kind = kind;
    made->serial = ++table->latest_serial;
    made->memory = NULL;
    made->offset = 0;
    made->size = 0;
    made->is_input = false;
    made->is_null = false;
    made->block = NULL;
    made->reshape_depth = 0;
    made->used_streams = 0;
    list_init(&made->link);
    return made;
}

/* find_unfinished_use() returns a task that uses the storage and has not finished, or 0. */
static task_ref find_unfinished_use(const struct storage_table *table, const storage *of) {
    for (uint64_t left = of->used_streams; left; left &= left - 1) {
        task_ref use = of->last_use[__builtin_ctzll(left)];
        if (!task_has_finished(&table->schedule->tracker, use))
            return use;
    }
    return 0;
}

static void release(struct storage_table *table, storage *ended) {
    set_state(ended, STORAGE_SPARE);
    pool_give(pool_of(table), ended->block, NULL);
    table->retired_bytes -= ended->size;
    table->retired_count--;
    list_remove(&ended->link);
    list_prepend(&table->spare, &ended->link);
}

/* release_finished() releases the retired storages whose tasks have finished. Unless
 * `past_unfinished` is set, it stops at the first that has to wait. */
static void release_finished(struct storage_table *table, bool past_unfinished) {
    LIST_EACH(ended, &table->retired, storage, link) {
        if (!find_unfinished_use(table, ended))
            release(table, ended);
        else if (!past_unfinished)
            return;
    }
}

/* wait_for_some() releases at least one retired storage, and blocks if it must. */
static chipd_status wait_for_some(struct storage_table *table) {
    uint64_t before = table->retired_count;
    TRY(schedule_poll(table->schedule));
    release_finished(table, true);
    if (table->retired_count < before)
        return CHIPD_OK;
    task_ref use = find_unfinished_use(table, LIST_HEAD_OF(&table->retired, storage, link));
    TRY(schedule_wait(table->schedule, use, NAME_WAIT_FOR_MEMORY));
    release_finished(table, true);
    return CHIPD_OK;
}

/* bound_block_cache() keeps a replaying run's cached blocks from growing without bound. */
static chipd_status bound_block_cache(struct storage_table *table, uint64_t size) {
    const struct block_cache *cache = &table->schedule->segment->block_cache;
    if (cache->resting_bytes >= MIN_RETIRED_BYTES)
        TRY(schedule_end_segment(table->schedule, 0));
    /* So many idle blocks are of sizes that are no longer wanted. Waiting empties the cache. */
    if (cache->idle_bytes / 4 > max_u64(MIN_RETIRED_BYTES, size))
        return schedule_wait_for_all(table->schedule, NAME_WAIT_FOR_MEMORY);
    return CHIPD_OK;
}

chipd_status storage_table_make_room(struct storage_table *table, uint64_t size) {
    if (table->schedule->segment)
        TRY(bound_block_cache(table, size));
    if ((size < MIB && !table->schedule->segment) || pool_make_room(pool_of(table), size))
        return CHIPD_OK;
    /* Earlier staging buffers are back in the pool, but stay in use until their tasks have run. */
    TRY(schedule_wait_for_all(table->schedule, NAME_WAIT_FOR_MEMORY));
    release_finished(table, true);
    return CHIPD_OK;
}

/* take_block() gets an intermediate's memory, once few enough others are retired. */
static chipd_status take_block(struct storage_table *table, uint64_t size, struct block **out) {
    const struct queue *through = table->schedule->segment ? table->schedule->op->queue : NULL;
    if (through)
        TRY(bound_block_cache(table, size));
    uint64_t width = table->schedule->width;
    uint64_t share = table->context->device->info->memory_bytes / RETIRED_MEMORY_DIVISOR;
    uint64_t most_bytes = max_u64(MIN_RETIRED_BYTES, size > share / width ? share : size * width);
    if (size >= MIB && table->retired_count)
        TRY(schedule_poll(table->schedule));
    release_finished(table, size >= MIB);
    while (table->retired_count >= RETIRED_PER_STREAM * width || table->retired_bytes >= most_bytes)
        TRY(wait_for_some(table));
    chipd_status status = pool_take(pool_of(table), size, through, out);
    if (status != CHIPD_ERR_NO_MEMORY)
        return status;
    TRY(schedule_wait_for_all(table->schedule, NAME_WAIT_FOR_MEMORY));
    release_finished(table, true);
    return pool_take(pool_of(table), size, through, out);
}

chipd_status storage_allocate(struct storage_table *table, uint64_t size, storage **out) {
    struct block *block = NULL;
    if (size)
        TRY(take_block(table, size, &block));
    *out = storage_create(table, STORAGE_INTERMEDIATE);
    if (!*out) {
        pool_give(pool_of(table), block, NULL);
        return FAIL_NO_MEMORY();
    }
    (*out)->block = block;
    (*out)->memory = block ? block->memory : NULL;
    (*out)->size = size;
    return CHIPD_OK;
}

void storage_add_to_scope(struct storage_table *table, storage *made) {
    assert(made->state == STORAGE_LIVE && made->kind != STORAGE_ARGUMENT);
    made->scope = table->scope;
    list_prepend(&table->scoped, &made->link);
}

void storage_retire(struct storage_table *table, storage *ended) {
    set_state(ended, STORAGE_RETIRED);
    ended->serial = 0;
    region_map_clear(&table->schedule->tracker, &ended->regions);
    list_remove(&ended->link);
    list_append(&table->retired, &ended->link);
    table->retired_bytes += ended->size;
    table->retired_count++;
    if (table->schedule->segment || !find_unfinished_use(table, ended))
        release(table, ended);
}

void storage_scope_begin(struct storage_table *table) {
    table->scope++;
}

chipd_status storage_scope_end(struct storage_table *table) {
    if (!table->scope)
        return FAIL(CHIPD_ERR_ARGUMENT, "a scope ends that has not begun");
    LIST_EACH(newest, &table->scoped, storage, link) {
        if (newest->scope != table->scope)
            break;
        storage_retire(table, newest);
    }
    table->scope--;
    if (table->scope)
        return CHIPD_OK;
    return schedule_end_segment(table->schedule, SEGMENT_TASKS_AT_SCOPE_END);
}

void storage_table_release(struct storage_table *table) {
    LIST_EACH(ended, &table->scoped, storage, link)
        storage_retire(table, ended);
    release_finished(table, true);
    pool_give(&table->context->pinned_pool, table->pinned, NULL);
}

chipd_status storage_table_pin(struct storage_table *table, uint64_t size) {
    struct pool *pool = &table->context->pinned_pool;
    if (table->pinned && table->pinned->size >= size)
        return CHIPD_OK;
    pool_give(pool, table->pinned, NULL);
    table->pinned = NULL;
    return pool_take(pool, size, NULL, &table->pinned);
}

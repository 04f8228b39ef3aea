#include "daemon/executor/program/graph_cache.h"

#include "core/base/error.h"
#include "daemon/executor/base/tuning.h"

struct cached_graph {
    struct command_buffer commands; /* what the graph holds now */
    struct device_graph *graph;
    uint64_t used_in; /* the number of the set's run that has last launched it */
    struct list link;
};

struct graph_set {
    struct graph_cache *cache;
    const struct replay_history *owner;
    struct list graphs; /* the longest unused first, which is mostly the next one wanted */
    uint64_t runs;
    uint64_t segments, replayed_tasks; /* of the latest run */
    struct list link;                  /* among the cache's idle sets, unless it is borrowed */
};

void graph_cache_init(struct graph_cache *cache, struct device_context *context) {
    *cache = (struct graph_cache){.context = context, .lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&cache->idle_sets);
}

/* ---- Eviction. The caller holds the lock. ---- */

static uint64_t weight_of(const struct command_buffer *commands) {
    return commands->count + commands->value_count / VALUE_WORDS_PER_COMMAND;
}

static void destroy_graph(struct graph_cache *cache, struct cached_graph *cached) {
    struct device *device = cache->context->device;
    assert(cache->weight >= weight_of(&cached->commands));
    cache->weight -= weight_of(&cached->commands);
    device->ops->graph_destroy(device, cached->graph);
    command_buffer_release(&cached->commands);
    list_remove(&cached->link);
    free(cached);
}

/* evict_oldest() returns false if no graph can go. The driver may still be running those that a
 * borrowed set has launched in its present run. */
static bool evict_oldest(struct graph_set *set, bool is_borrowed) {
    struct cached_graph *oldest = LIST_HEAD_OF(&set->graphs, struct cached_graph, link);
    if (!oldest || (is_borrowed && oldest->used_in == set->runs))
        return false;
    destroy_graph(set->cache, LIST_POP(&set->graphs, struct cached_graph, link));
    return true;
}

static void destroy_set(struct graph_set *set) {
    LIST_EACH(cached, &set->graphs, struct cached_graph, link)
        destroy_graph(set->cache, cached);
    list_remove(&set->link);
    free(set);
}

/* make_room() evicts other sets' graphs first. Those that a run has passed over are of less use
 * than those that it has yet to come to, but nothing tells them apart. */
static bool make_room(struct graph_set *own, uint64_t weight) {
    struct graph_cache *cache = own->cache;
    LIST_EACH(set, &cache->idle_sets, struct graph_set, link)
        while (cache->weight + weight > MAX_CACHED_COMMANDS && evict_oldest(set, false))
            continue;
    while (cache->weight + weight > MAX_CACHED_COMMANDS)
        if (!evict_oldest(own, true))
            return false;
    return true;
}

/* ---- Playing ---- */

/* create_graph() returns NULL if there is no room, or if the driver refuses. */
static struct cached_graph *create_graph(struct graph_set *set,
                                         const struct command_buffer *commands) {
    struct graph_cache *cache = set->cache;
    struct device *device = cache->context->device;
    struct cached_graph *made = calloc(1, sizeof *made);
    if (!made)
        return NULL;
    list_init(&made->link);
    bool is_copied = command_buffer_copy(&made->commands, commands) == CHIPD_OK;
    pthread_mutex_lock(&cache->lock);
    bool fits = is_copied && make_room(set, weight_of(commands));
    cache->weight += weight_of(&made->commands);
    pthread_mutex_unlock(&cache->lock);
    if (fits && device->ops->graph_create(device, commands, &made->graph) == CHIPD_OK) {
        journal_count(&cache->context->journal->graphs_built, 1);
        return made;
    }
    pthread_mutex_lock(&cache->lock);
    destroy_graph(cache, made);
    pthread_mutex_unlock(&cache->lock);
    return NULL;
}

/* patch_graph() may fail halfway. The cached commands still say what the graph holds then. */
static chipd_status patch_graph(struct device_context *context, struct cached_graph *cached,
                                const struct command_buffer *commands) {
    struct device *device = context->device;
    for (uint32_t i = 0; i < commands->count; i++) {
        if (command_buffer_same_values_at(&cached->commands, commands, i))
            continue;
        TRY(device->ops->graph_patch(device, cached->graph, commands, i));
        command_buffer_patch(&cached->commands, commands, i);
        journal_count(&context->journal->graph_patches, 1);
    }
    return CHIPD_OK;
}

/* find_graph() returns a graph of the very same commands, or else the longest unused one of their
 * shape, or else NULL. */
static struct cached_graph *find_graph(struct graph_set *set, const struct command_buffer *commands,
                                       bool *is_same) {
    struct cached_graph *alike = NULL;
    *is_same = false;
    LIST_EACH(cached, &set->graphs, struct cached_graph, link) {
        if (cached->commands.value_count != commands->value_count)
            continue;
        bool has_same_values = command_buffer_same_values(&cached->commands, commands);
        if (alike && !has_same_values)
            continue;
        if (!command_buffer_same_shape(&cached->commands, commands))
            continue;
        if (has_same_values) {
            *is_same = true;
            return cached;
        }
        alike = cached;
    }
    return alike;
}

/* choose_graph() returns a graph that holds the commands, or NULL if it cannot get one. */
static struct cached_graph *choose_graph(struct graph_set *set,
                                         const struct command_buffer *commands, uint64_t tasks) {
    struct device_context *context = set->cache->context;
    bool is_same;
    struct cached_graph *found = find_graph(set, commands, &is_same);
    /* A graph for each place in the run saves patching one back and forth in all later runs. */
    if (!found || (!is_same && found->used_in == set->runs)) {
        struct cached_graph *made = create_graph(set, commands);
        if (made || !found)
            return made;
    }
    if (!is_same && patch_graph(context, found, commands) != CHIPD_OK)
        return NULL;
    set->replayed_tasks += tasks;
    journal_count(&context->journal->graph_tasks, tasks);
    return found;
}

chipd_status graph_set_play(struct graph_set *set, struct queue *queue,
                            const struct command_buffer *commands, uint64_t tasks) {
    assert(list_empty(&set->link) && queue->own->kind == QUEUE_PLAIN);
    set->segments++;
    struct cached_graph *chosen = NULL;
    if (commands->count >= MIN_GRAPH_COMMANDS)
        chosen = choose_graph(set, commands, tasks);
    if (!chosen)
        return queue->ops->play(queue->own, commands);
    chosen->used_in = set->runs;
    list_remove(&chosen->link);
    list_append(&set->graphs, &chosen->link);
    return queue->ops->graph_launch(queue->own, chosen->graph);
}

/* ---- Borrowing ---- */

/* take_set() returns the owner's most recently used set, or a new one. It returns NULL if there is
 * no memory. The caller holds the lock. */
static struct graph_set *take_set(struct graph_cache *cache, const struct replay_history *owner) {
    struct graph_set *latest = NULL;
    LIST_EACH(set, &cache->idle_sets, struct graph_set, link)
        if (set->owner == owner)
            latest = set;
    if (!latest) {
        latest = malloc(sizeof *latest);
        if (!latest)
            return NULL;
        *latest = (struct graph_set){.cache = cache, .owner = owner};
        list_init(&latest->graphs);
        list_init(&latest->link);
    }
    list_remove(&latest->link);
    latest->runs++;
    latest->segments = 0;
    latest->replayed_tasks = 0;
    return latest;
}

struct graph_set *graph_cache_borrow(struct graph_cache *cache, struct replay_history *history) {
    struct graph_set *set = NULL;
    pthread_mutex_lock(&cache->lock);
    if (history->back_off)
        history->back_off--;
    else if (history->tasks >= MIN_REPLAYED_RUN_TASKS)
        set = take_set(cache, history);
    pthread_mutex_unlock(&cache->lock);
    return set;
}

/* update_back_off() notes whether replaying has paid. A run that has to build its graphs is a miss
 * too, so the program backs off only at every second miss in a row. Short segments will not get
 * better with their graphs built, so they skip to the next such miss. */
static void update_back_off(struct replay_history *history, const struct graph_set *set,
                            uint64_t tasks) {
    bool has_long_segments = tasks >= MIN_AVERAGE_SEGMENT_TASKS * set->segments;
    if (has_long_segments && 2 * set->replayed_tasks >= tasks) {
        history->misses = 0;
        return;
    }
    history->misses++;
    if (!has_long_segments && history->misses % 2)
        history->misses++;
    if (history->misses % 2 == 0)
        history->back_off = 1U << min_u64(2 + history->misses, MAX_REPLAY_BACK_OFF_BITS);
}

void graph_cache_return(struct graph_cache *cache, struct replay_history *history,
                        struct graph_set *set, uint64_t tasks) {
    pthread_mutex_lock(&cache->lock);
    history->tasks = tasks;
    if (set) {
        assert(set->owner == history && list_empty(&set->link));
        update_back_off(history, set, tasks);
        list_append(&cache->idle_sets, &set->link);
    }
    pthread_mutex_unlock(&cache->lock);
}

void graph_cache_forget(struct graph_cache *cache, const struct replay_history *history) {
    pthread_mutex_lock(&cache->lock);
    LIST_EACH(set, &cache->idle_sets, struct graph_set, link)
        if (set->owner == history)
            destroy_set(set);
    pthread_mutex_unlock(&cache->lock);
}

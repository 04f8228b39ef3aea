#include "daemon/executor/program/graph_cache.h"

#include "daemon/executor/program/program.h"

#include <string.h>

/* Building a graph costs as much as launching its commands three times, and a segment ends with a
 * barrier. So replaying pays only where most tasks come again, in segments of some length. */
#define MIN_RUN_TASKS 32
#define MIN_SEGMENT_TASKS 16
#define MAX_RESTING_BITS 10

#define WORDS_LIKE_A_COMMAND 128

struct recording {
    struct tape tape; /* as the graph is now */
    struct device_graph *graph;
    uint64_t used_in; /* that run of the album */
    struct list link;
};

struct album {
    struct program *program;
    struct list recordings; /* the longest unused first, which is mostly the next one wanted */
    uint64_t runs;
    uint64_t segments, replayed_tasks; /* of the latest */
    struct list link;
};

void shelf_init(struct shelf *shelf, struct device_context *context) {
    *shelf = (struct shelf){context, PTHREAD_MUTEX_INITIALIZER};
    list_init(&shelf->albums);
}

/* ---- Room. The lock is held. ---- */

static uint64_t weight_of(const struct tape *tape) {
    return tape->count + tape->value_count / WORDS_LIKE_A_COMMAND;
}

static void drop(struct shelf *shelf, struct recording *recording) {
    shelf->kept_commands -= weight_of(&recording->tape);
    shelf->context->device->ops->graph_destroy(shelf->context->device, recording->graph);
    tape_release(&recording->tape);
    list_remove(&recording->link);
    free(recording);
}

/* The driver may still be running those of the album's own run. */
static bool drop_oldest(struct album *album, bool is_borrowed) {
    struct recording *oldest = LIST_HEAD_OF(&album->recordings, struct recording, link);
    if (!oldest || (is_borrowed && oldest->used_in == album->runs))
        return false;
    drop(&album->program->cache->shelf, LIST_POP(&album->recordings, struct recording, link));
    return true;
}

static void destroy_album(struct album *album) {
    LIST_EACH(recording, &album->recordings, struct recording, link)
        drop(&album->program->cache->shelf, recording);
    list_remove(&album->link);
    free(album);
}

/* What a run has passed over is of less use than what it has yet to come to, but nothing tells them
 * apart. So other programs' graphs go first. */
static bool make_room(struct album *own, uint64_t weight) {
    struct shelf *shelf = &own->program->cache->shelf;
    LIST_EACH(album, &shelf->albums, struct album, link)
        while (shelf->kept_commands + weight > MAX_KEPT_COMMANDS && drop_oldest(album, false))
            continue;
    while (shelf->kept_commands + weight > MAX_KEPT_COMMANDS)
        if (!drop_oldest(own, true))
            return false;
    return true;
}

/* ---- Playing ---- */

/* NULL if there is no room, or the driver refuses. */
static struct recording *record(struct album *album, const struct tape *tape) {
    struct shelf *shelf = &album->program->cache->shelf;
    struct device_context *context = shelf->context;
    struct recording *made = calloc(1, sizeof *made);
    if (!made)
        return NULL;
    list_init(&made->link);
    bool is_kept = !tape_copy(&made->tape, tape);
    pthread_mutex_lock(&shelf->lock);
    is_kept = is_kept && make_room(album, weight_of(tape));
    shelf->kept_commands += weight_of(&made->tape);
    pthread_mutex_unlock(&shelf->lock);
    if (is_kept && !context->device->ops->graph_create(context->device, tape, &made->graph)) {
        journal_count(&context->journal->graphs_built, 1);
        return made;
    }
    pthread_mutex_lock(&shelf->lock);
    drop(shelf, made);
    pthread_mutex_unlock(&shelf->lock);
    return NULL;
}

/* If it fails halfway, the recording still says what the graph holds. */
static chipd_status patch(struct device_context *context, struct recording *recording,
                          const struct tape *tape) {
    struct device *device = context->device;
    for (uint32_t i = 0; i < tape->count; i++) {
        if (tape_same_values_at(&recording->tape, tape, i))
            continue;
        TRY(device->ops->graph_patch(device, recording->graph, tape, i));
        size_t words = (size_t)(tape_values(tape, i + 1) - tape_values(tape, i));
        memcpy(tape_values(&recording->tape, i), tape_values(tape, i), words * sizeof(uint64_t));
        journal_count(&context->journal->graph_patches, 1);
    }
    return CHIPD_OK;
}

/* One that is the very same, or else the longest unused of its shape. */
static struct recording *find(struct album *album, const struct tape *tape, bool *is_same) {
    struct recording *alike = NULL;
    LIST_EACH(recording, &album->recordings, struct recording, link) {
        const struct tape *own = &recording->tape;
        if (own->value_count != tape->value_count)
            continue;
        *is_same = tape_same_values(own, tape);
        if ((*is_same || !alike) && tape_same_shape(own, tape)) {
            alike = recording;
            if (*is_same)
                return alike;
        }
    }
    *is_same = false;
    return alike;
}

chipd_status album_play(struct album *album, struct queue *queue, const struct tape *tape,
                        uint64_t tasks) {
    album->segments++;
    if (tape->count < MIN_GRAPH_COMMANDS)
        return queue->ops->tape_play(queue->own, tape);
    bool is_same;
    struct recording *found = find(album, tape, &is_same), *chosen = NULL;
    /* A graph for each place in the run saves patching one back and forth in all later runs. */
    if (!found || (!is_same && found->used_in == album->runs))
        chosen = record(album, tape);
    if (!chosen && found && (is_same || !patch(queue->context, found, tape))) {
        chosen = found;
        album->replayed_tasks += tasks;
        journal_count(&queue->context->journal->graph_tasks, tasks);
    }
    if (!chosen)
        return queue->ops->tape_play(queue->own, tape);
    chosen->used_in = album->runs;
    list_remove(&chosen->link);
    list_append(&album->recordings, &chosen->link);
    return queue->ops->graph_launch(queue->own, chosen->graph);
}

/* ---- Albums ---- */

static struct album *take_album(struct shelf *shelf, struct program *program) {
    struct album *latest = NULL;
    LIST_EACH(album, &shelf->albums, struct album, link)
        latest = album->program == program ? album : latest;
    if (!latest && (latest = calloc(1, sizeof *latest))) {
        latest->program = program;
        list_init(&latest->recordings);
        list_init(&latest->link);
    }
    if (latest) {
        list_remove(&latest->link);
        latest->runs++;
        latest->segments = latest->replayed_tasks = 0;
    }
    return latest;
}

struct album *album_borrow(struct program *program) {
    struct shelf *shelf = &program->cache->shelf;
    struct replay_history *history = &program->history;
    struct album *album = NULL;
    pthread_mutex_lock(&shelf->lock);
    if (history->resting)
        history->resting--;
    else if (history->tasks >= MIN_RUN_TASKS)
        album = take_album(shelf, program);
    pthread_mutex_unlock(&shelf->lock);
    return album;
}

/* A run that has to build its graphs is a miss too, so only every second one in a row counts. */
static void judge(struct replay_history *history, const struct album *album, uint64_t tasks) {
    bool is_long = tasks >= MIN_SEGMENT_TASKS * album->segments;
    if (is_long && 2 * album->replayed_tasks >= tasks) {
        history->misses = 0;
        return;
    }
    history->misses += is_long ? 1 : 2 - history->misses % 2;
    if (history->misses % 2 == 0)
        history->resting = 1U << min_u64(2 + history->misses, MAX_RESTING_BITS);
}

void album_return(struct program *program, struct album *album, uint64_t tasks) {
    struct shelf *shelf = &program->cache->shelf;
    pthread_mutex_lock(&shelf->lock);
    program->history.tasks = tasks;
    if (album) {
        judge(&program->history, album, tasks);
        list_append(&shelf->albums, &album->link);
    }
    pthread_mutex_unlock(&shelf->lock);
}

void albums_forget(struct program *program) {
    struct shelf *shelf = &program->cache->shelf;
    pthread_mutex_lock(&shelf->lock);
    LIST_EACH(album, &shelf->albums, struct album, link)
        if (album->program == program)
            destroy_album(album);
    pthread_mutex_unlock(&shelf->lock);
}

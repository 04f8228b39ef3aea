/* The nodes form a treap by their first byte. Each knows the box around its subtree, in addresses
 * and in columns, so that a search passes over other rows and other columns alike. */
#include "core/region_map.h"

#include "core/base.h"
#include "core/error.h"

#include <string.h>

/* Of a view with more, the finest are taken for runs without gaps. */
#define FOOTPRINT_AXES 6
#define MIN_SWEEP 16

/* The bytes of a view, whatever their order. */
struct footprint {
    uint64_t start, end;
    uint64_t run; /* of bytes without gaps */
    uint32_t rank;
    struct step {
        uint64_t stride, count;
    } axes[FOOTPRINT_AXES]; /* by rising stride */
};

struct bounds {
    uint64_t end, first_column, end_column;
};

struct reader {
    task_ref task;
    struct reader *next;
};

struct region {
    struct region *left, *right;
    uint64_t priority;
    struct bounds own, subtree;
    task_ref writer;
    struct reader *readers;
    uint64_t touched; /* in this round */
    struct footprint footprint;
};

/* ---- Footprints ---- */

static void trace(const struct view *view, struct footprint *out) {
    struct step axes[CHIPD_MAX_RANK];
    uint32_t count = 0, first = 0;
    out->start = (uintptr_t)view->data;
    out->run = type_size(view->type) * (view->strides ? 1 : view_count(view));
    uint64_t reach = out->run;
    for (uint32_t i = view->strides ? view->rank : 0; i--;) {
        struct step axis = {(uint64_t)llabs(view->strides[i]), (uint64_t)view->shape[i]};
        if (axis.count < 2 || !axis.stride)
            continue;
        reach += axis.stride * (axis.count - 1);
        out->start -= view->strides[i] < 0 ? axis.stride * (axis.count - 1) : 0;
        uint32_t at = count++;
        for (; at && axes[at - 1].stride > axis.stride; at--)
            axes[at] = axes[at - 1];
        axes[at] = axis;
    }
    out->end = out->start + reach;
    for (; first < count && (axes[first].stride <= out->run || count - first > FOOTPRINT_AXES);
         first++)
        out->run += axes[first].stride * (axes[first].count - 1);
    for (out->rank = 0; first < count; first++)
        out->axes[out->rank++] = axes[first];
}

static bool is_same(const struct footprint *a, const struct footprint *b) {
    return a->start == b->start && a->run == b->run && a->rank == b->rank &&
           (!a->rank || memcmp(a->axes, b->axes, a->rank * sizeof *a->axes) == 0);
}

static bool covers(const struct footprint *a, const struct footprint *b) {
    return !a->rank && a->start <= b->start && b->end <= a->end;
}

static void as_view(const struct footprint *footprint, struct box *out) {
    out->view = (struct view){VIEW_ORIGIN + (footprint->start - (uintptr_t)VIEW_ORIGIN),
                              {CHIPD_U8},
                              false,
                              footprint->rank + 1,
                              out->shape,
                              out->strides};
    out->shape[0] = (int64_t)footprint->run;
    out->strides[0] = 1;
    for (uint32_t i = 0; i < footprint->rank; i++) {
        out->shape[i + 1] = (int64_t)footprint->axes[i].count;
        out->strides[i + 1] = (int64_t)footprint->axes[i].stride;
    }
}

/* Their extents overlap. */
static bool share_bytes(const struct footprint *a, const struct footprint *b) {
    if ((!a->rank && !b->rank) || a->start == b->start || covers(a, b) || covers(b, a))
        return true;
    struct box first, second;
    as_view(a, &first);
    as_view(b, &second);
    return views_overlap(&first.view, &second.view);
}

static struct bounds bounds_of(struct region_map *map, const struct footprint *footprint) {
    if (!map->pitch && footprint->rank)
        map->pitch = footprint->axes[0].stride;
    struct bounds all_columns = {footprint->end, 0, UINT64_MAX};
    if (!map->pitch)
        return all_columns;
    /* From the origin, so that a matrix's first column is column 0. */
    uint64_t first = (footprint->start - (uintptr_t)VIEW_ORIGIN) % map->pitch;
    uint64_t end = first + footprint->run;
    for (const struct step *axis = footprint->axes; axis < footprint->axes + footprint->rank;
         axis++)
        if (axis->stride != map->pitch && axis->stride % map->pitch)
            end += axis->stride * (axis->count - 1);
    return end <= map->pitch ? (struct bounds){footprint->end, first, end} : all_columns;
}

/* ---- The tree ---- */

// NOLINTBEGIN(misc-no-recursion): as deep as a treap is

static void widen(struct bounds *bounds, const struct bounds *other) {
    bounds->end = max_u64(bounds->end, other->end);
    bounds->first_column = min_u64(bounds->first_column, other->first_column);
    bounds->end_column = max_u64(bounds->end_column, other->end_column);
}

static struct region *measured(struct region *node) {
    node->subtree = node->own;
    if (node->left)
        widen(&node->subtree, &node->left->subtree);
    if (node->right)
        widen(&node->subtree, &node->right->subtree);
    return node;
}

static void split(struct region *tree, uint64_t start, struct region **before,
                  struct region **after) {
    if (!tree) {
        *before = *after = NULL;
    } else if (tree->footprint.start < start) {
        split(tree->right, start, &tree->right, after);
        *before = measured(tree);
    } else {
        split(tree->left, start, before, &tree->left);
        *after = measured(tree);
    }
}

static void insert(struct region_map *map, struct region *node) {
    struct region **place = &map->root;
    while (*place && (*place)->priority >= node->priority) {
        widen(&(*place)->subtree, &node->own);
        place =
            node->footprint.start < (*place)->footprint.start ? &(*place)->left : &(*place)->right;
    }
    split(*place, node->footprint.start, &node->left, &node->right);
    *place = measured(node);
    map->count++;
}

static void forget_tasks(struct tracker *tracker, struct region *region) {
    region->writer = 0;
    while (region->readers) {
        struct reader *reader = region->readers;
        region->readers = reader->next;
        reader->next = tracker->spare_readers;
        tracker->spare_readers = reader;
    }
}

static bool matters(const struct tracker *tracker, task_ref task) {
    return tracker->on_edge ? task != 0 : !task_has_finished(tracker, task);
}

static bool is_in_use(const struct tracker *tracker, const struct region *region) {
    for (const struct reader *reader = region->readers; reader; reader = reader->next)
        if (matters(tracker, reader->task))
            return true;
    return matters(tracker, region->writer) || region->touched == tracker->round;
}

/* Frees the nodes, except that those in use go into `keeper` if there is one. */
static void sweep(struct tracker *tracker, struct region *node, struct region_map *keeper) {
    while (node) {
        struct region *right = node->right;
        sweep(tracker, node->left, keeper);
        if (keeper && is_in_use(tracker, node)) {
            insert(keeper, node);
        } else {
            forget_tasks(tracker, node);
            node->right = tracker->spare_regions;
            tracker->spare_regions = node;
        }
        node = right;
    }
}

void region_map_clear(struct tracker *tracker, struct region_map *map) {
    sweep(tracker, map->root, NULL);
    *map = (struct region_map){NULL};
}

/* ---- Edges ---- */

void tracker_follow(struct tracker *tracker, task_ref task) {
    if (task && tracker->on_edge)
        tracker->on_edge(tracker, task);
    if (task_has_finished(tracker, task))
        return;
    unsigned track = task_track(task);
    if (!(tracker->needed_tracks >> track & 1) || tracker->needed[track] < task)
        tracker->needed[track] = task;
    tracker->needed_tracks |= UINT64_C(1) << track;
}

struct search {
    struct tracker *tracker;
    struct footprint footprint;
    struct bounds bounds;
    bool writes;
    struct region *same;
};

static bool may_meet(const struct search *search, const struct bounds *bounds) {
    return search->footprint.start < bounds->end &&
           search->bounds.first_column < bounds->end_column &&
           bounds->first_column < search->bounds.end_column;
}

static void meet(struct search *search, struct region *region) {
    struct tracker *tracker = search->tracker;
    bool same = is_same(&search->footprint, &region->footprint);
    search->same = same ? region : search->same;
    if (!matters(tracker, region->writer) && !(search->writes && region->readers))
        return;
    if (!same && !share_bytes(&search->footprint, &region->footprint))
        return;
    tracker_follow(tracker, region->writer);
    if (!search->writes)
        return;
    for (const struct reader *reader = region->readers; reader; reader = reader->next)
        tracker_follow(tracker, reader->task);
    /* Whoever touches these bytes later follows this task, and so all of those. */
    if (same || covers(&search->footprint, &region->footprint))
        forget_tasks(tracker, region);
}

static void visit(struct search *search, struct region *node) {
    for (; node && may_meet(search, &node->subtree); node = node->right) {
        if (node->left)
            visit(search, node->left);
        if (node->footprint.start >= search->footprint.end)
            return;
        if (may_meet(search, &node->own))
            meet(search, node);
    }
}

// NOLINTEND(misc-no-recursion)

static struct region *add_region(struct search *search, struct region_map *map) {
    struct tracker *tracker = search->tracker;
    if (map->count >= map->sweep_at + MIN_SWEEP) {
        struct region *all = map->root;
        *map = (struct region_map){.pitch = map->pitch};
        sweep(tracker, all, map);
        map->sweep_at = 2 * map->count;
    }
    struct region *region = tracker->spare_regions;
    if (region)
        tracker->spare_regions = region->right;
    else if (!(region = arena_alloc(tracker->arena, sizeof *region)))
        return NULL;
    tracker->random = tracker->random * 6364136223846793005U + 1442695040888963407U;
    region->priority = tracker->random;
    region->own = search->bounds;
    region->writer = 0;
    region->readers = NULL;
    region->footprint = search->footprint;
    insert(map, region);
    return region;
}

chipd_status tracker_touch(struct tracker *tracker, struct region_map *map, const struct view *view,
                           bool writes, struct region **out) {
    struct search search;
    search.tracker = tracker;
    search.writes = writes;
    search.same = NULL;
    trace(view, &search.footprint);
    search.bounds = bounds_of(map, &search.footprint);
    visit(&search, map->root);
    *out = search.same ? search.same : add_region(&search, map);
    if (!*out)
        return FAIL_NO_MEMORY();
    (*out)->touched = tracker->round;
    return CHIPD_OK;
}

chipd_status tracker_record(struct tracker *tracker, struct region *region, bool writes,
                            task_ref task) {
    if (writes) {
        region->writer = task;
        return CHIPD_OK;
    }
    /* The latest reader on a track stands for those before it. */
    struct reader *reader = tracker->on_edge ? NULL : region->readers;
    while (reader && task_track(reader->task) != task_track(task))
        reader = reader->next;
    if (!reader) {
        reader = tracker->spare_readers;
        if (reader)
            tracker->spare_readers = reader->next;
        else if (!(reader = arena_alloc(tracker->arena, sizeof *reader)))
            return FAIL_NO_MEMORY();
        reader->next = region->readers;
        region->readers = reader;
    }
    reader->task = task;
    return CHIPD_OK;
}

void tracker_next_task(struct tracker *tracker) {
    tracker->needed_tracks = 0;
    tracker->round++;
}

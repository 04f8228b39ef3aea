/* The nodes form a treap by their first byte. Each knows the box around its subtree, in addresses
 * and in columns, so that a search passes over other rows and other columns alike. */
#include "core/tensor/region_map.h"

#include "core/base/base.h"
#include "core/base/error.h"
#include "core/tensor/view_overlap.h"

#include <string.h>

/* If a view has more axes than this, its finest count as one run of bytes without gaps. */
#define FOOTPRINT_AXES 6
/* A tree is not swept for the sake of fewer regions than this. */
#define MIN_SWEEP 16

/* The bytes of a view, whatever their order. */
struct footprint {
    uint64_t start, end;
    uint64_t run; /* the length of each run of bytes without gaps */
    uint32_t rank;
    struct step {
        uint64_t stride, count;
    } axes[FOOTPRINT_AXES]; /* by rising stride */
};

/* A box around some bytes. The tree's order gives its first address. */
struct bounds {
    uint64_t end, first_column, end_column;
};

/* A task that has used a region. */
struct user {
    task_ref task;
    struct user *next;
};

struct region {
    struct region *left, *right;
    uint64_t priority;
    struct bounds own, subtree;
    struct user *users;
    uint64_t touched; /* the tracker's round in which a task last did so */
    struct footprint footprint;
};

/* ---- Footprints ---- */

static void measure_footprint(const struct view *view, struct footprint *out) {
    struct step axes[CHIPD_MAX_RANK];
    uint32_t count = 0;
    out->start = (uintptr_t)view->data;
    out->run = type_size(view->type) * (view->strides ? 1 : view_count(view));
    uint64_t reach = out->run;
    /* From the last axis on, the strides mostly rise already, so sorting them moves nothing. */
    for (uint32_t i = view->strides ? view->rank : 0; i--;) {
        struct step axis = {(uint64_t)llabs(view->strides[i]), (uint64_t)view->shape[i]};
        if (axis.count < 2 || !axis.stride)
            continue;
        reach += axis.stride * (axis.count - 1);
        if (view->strides[i] < 0)
            out->start -= axis.stride * (axis.count - 1);
        uint32_t at = count++;
        for (; at && axes[at - 1].stride > axis.stride; at--)
            axes[at] = axes[at - 1];
        axes[at] = axis;
    }
    out->end = out->start + reach;
    uint32_t first = 0;
    for (; first < count; first++) {
        bool leaves_gaps = axes[first].stride > out->run;
        if (leaves_gaps && count - first <= FOOTPRINT_AXES)
            break;
        out->run += axes[first].stride * (axes[first].count - 1);
    }
    out->rank = count - first;
    for (uint32_t i = 0; i < out->rank; i++)
        out->axes[i] = axes[first + i];
}

/* compare() orders footprints by their first byte, and those with the same one in some fixed way.
 */
static int compare(const struct footprint *a, const struct footprint *b) {
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->run != b->run)
        return a->run < b->run ? -1 : 1;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return a->rank ? memcmp(a->axes, b->axes, a->rank * sizeof *a->axes) : 0;
}

/* covers() says whether `a` has no gaps, and holds all of `b`. */
static bool covers(const struct footprint *a, const struct footprint *b) {
    return !a->rank && a->start <= b->start && b->end <= a->end;
}

static void as_view(const struct footprint *footprint, struct box *out) {
    out->view = (struct view){.data = VIEW_ORIGIN + (footprint->start - (uintptr_t)VIEW_ORIGIN),
                              .type = {CHIPD_U8},
                              .rank = footprint->rank + 1,
                              .shape = out->shape,
                              .strides = out->strides};
    out->shape[0] = (int64_t)footprint->run;
    out->strides[0] = 1;
    for (uint32_t i = 0; i < footprint->rank; i++) {
        out->shape[i + 1] = (int64_t)footprint->axes[i].count;
        out->strides[i + 1] = (int64_t)footprint->axes[i].stride;
    }
}

/* share_bytes() is for footprints whose extents overlap. */
static bool share_bytes(const struct footprint *a, const struct footprint *b) {
    if ((!a->rank && !b->rank) || a->start == b->start || covers(a, b) || covers(b, a))
        return true;
    struct box first, second;
    as_view(a, &first);
    as_view(b, &second);
    return views_overlap(&first.view, &second.view);
}

/* bounds_of() also gives the map its pitch, from the first footprint that has gaps. */
static struct bounds bounds_of(struct region_map *map, const struct footprint *footprint) {
    if (!map->pitch && footprint->rank)
        map->pitch = footprint->axes[0].stride;
    struct bounds all_columns = {footprint->end, 0, UINT64_MAX};
    if (!map->pitch)
        return all_columns;
    /* Columns count from the origin, so that a matrix's first column is column 0. */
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

static struct region *update_bounds(struct region *node) {
    node->subtree = node->own;
    if (node->left)
        widen(&node->subtree, &node->left->subtree);
    if (node->right)
        widen(&node->subtree, &node->right->subtree);
    return node;
}

/* split() parts a tree into the nodes before a footprint and the others. */
static void split(struct region *tree, const struct footprint *at, struct region **before,
                  struct region **after) {
    if (!tree) {
        *before = NULL;
        *after = NULL;
    } else if (compare(&tree->footprint, at) < 0) {
        split(tree->right, at, &tree->right, after);
        *before = update_bounds(tree);
    } else {
        split(tree->left, at, before, &tree->left);
        *after = update_bounds(tree);
    }
}

static void insert(struct region_tree *tree, struct region *node) {
    struct region **place = &tree->root;
    while (*place && (*place)->priority >= node->priority) {
        widen(&(*place)->subtree, &node->own);
        if (compare(&node->footprint, &(*place)->footprint) < 0)
            place = &(*place)->left;
        else
            place = &(*place)->right;
    }
    split(*place, &node->footprint, &node->left, &node->right);
    *place = update_bounds(node);
    tree->count++;
}

static struct region *find(const struct region_tree *tree, const struct footprint *footprint) {
    struct region *node = tree->root;
    while (node) {
        int order = compare(footprint, &node->footprint);
        if (order == 0)
            break;
        node = order < 0 ? node->left : node->right;
    }
    return node;
}

static void forget_users(struct tracker *tracker, struct region *region) {
    while (region->users) {
        struct user *user = region->users;
        region->users = user->next;
        user->next = tracker->spare_users;
        tracker->spare_users = user;
    }
}

static bool is_in_use(const struct tracker *tracker, const struct region *region) {
    for (const struct user *user = region->users; user; user = user->next)
        if (tracker->on_edge || !task_has_finished(tracker, user->task))
            return true;
    return false;
}

/* sweep() frees a subtree's nodes. Those in use go into `keeper` instead, if there is one. */
static void sweep(struct tracker *tracker, struct region *node, struct region_tree *keeper) {
    while (node) {
        struct region *right = node->right;
        sweep(tracker, node->left, keeper);
        if (keeper && (is_in_use(tracker, node) || node->touched == tracker->round)) {
            insert(keeper, node);
        } else {
            forget_users(tracker, node);
            node->right = tracker->spare_regions;
            tracker->spare_regions = node;
        }
        node = right;
    }
}

/* sweep_if_due() sweeps when the regions that were added, or the visits that were wasted, have paid
 * for it. */
static void sweep_if_due(struct tracker *tracker, struct region_tree *tree) {
    if (tree->count < tree->sweep_at + MIN_SWEEP && tree->wasted < 4 * (tree->count + MIN_SWEEP))
        return;
    struct region *all = tree->root;
    *tree = (struct region_tree){NULL};
    sweep(tracker, all, tree);
    tree->sweep_at = 2 * tree->count;
}

void region_map_clear(struct tracker *tracker, struct region_map *map) {
    sweep(tracker, map->written.root, NULL);
    sweep(tracker, map->read.root, NULL);
    *map = (struct region_map){.pitch = 0};
}

/* ---- Edges ---- */

void tracker_follow(struct tracker *tracker, task_ref task) {
    if (task && tracker->on_edge)
        tracker->on_edge(tracker, task);
    if (task_has_finished(tracker, task))
        return;
    unsigned stream = task_stream(task);
    uint64_t bit = UINT64_C(1) << stream;
    if (!(tracker->needed_streams & bit) || tracker->needed[stream] < task)
        tracker->needed[stream] = task;
    tracker->needed_streams |= bit;
}

struct search {
    struct tracker *tracker;
    struct region_tree *tree;
    struct footprint footprint;
    struct bounds bounds;
    bool writes;
};

static bool may_overlap(const struct search *search, const struct bounds *bounds) {
    return search->footprint.start < bounds->end &&
           search->bounds.first_column < bounds->end_column &&
           bounds->first_column < search->bounds.end_column;
}

/* check_region() adds the edges from a region's users, if it shares a byte with the search. */
static void check_region(const struct search *search, struct region *region) {
    struct tracker *tracker = search->tracker;
    bool same = compare(&search->footprint, &region->footprint) == 0;
    if (!is_in_use(tracker, region)) {
        if (!same)
            search->tree->wasted++;
        forget_users(tracker, region);
        return;
    }
    if (!share_bytes(&search->footprint, &region->footprint))
        return;
    for (const struct user *user = region->users; user; user = user->next)
        tracker_follow(tracker, user->task);
    /* Whoever touches these bytes later follows this task, and so all of those. */
    if (search->writes && (same || covers(&search->footprint, &region->footprint)))
        forget_users(tracker, region);
}

static void visit(const struct search *search, struct region *node) {
    for (; node && may_overlap(search, &node->subtree); node = node->right) {
        if (node->left)
            visit(search, node->left);
        if (node->footprint.start >= search->footprint.end)
            return;
        if (may_overlap(search, &node->own))
            check_region(search, node);
    }
}

// NOLINTEND(misc-no-recursion)

static void search_in(struct search *search, struct region_tree *tree) {
    search->tree = tree;
    visit(search, tree->root);
    sweep_if_due(search->tracker, tree);
}

static struct region *add_region(const struct search *search, struct region_tree *tree) {
    struct tracker *tracker = search->tracker;
    sweep_if_due(tracker, tree);
    struct region *region = tracker->spare_regions;
    if (region)
        tracker->spare_regions = region->right;
    else
        region = arena_alloc(tracker->arena, sizeof *region);
    if (!region)
        return NULL;
    tracker->random = tracker->random * 6364136223846793005U + 1442695040888963407U;
    region->priority = tracker->random;
    region->own = search->bounds;
    region->users = NULL;
    region->footprint = search->footprint;
    insert(tree, region);
    return region;
}

chipd_status tracker_touch(struct tracker *tracker, struct region_map *map, const struct view *view,
                           bool writes, struct region **out) {
    struct search search;
    search.tracker = tracker;
    search.writes = writes;
    measure_footprint(view, &search.footprint);
    search.bounds = bounds_of(map, &search.footprint);
    search_in(&search, &map->written);
    if (writes)
        search_in(&search, &map->read);
    struct region_tree *own = writes ? &map->written : &map->read;
    *out = find(own, &search.footprint);
    if (!*out)
        *out = add_region(&search, own);
    if (!*out)
        return FAIL_NO_MEMORY();
    (*out)->touched = tracker->round;
    return CHIPD_OK;
}

chipd_status tracker_record(struct tracker *tracker, struct region *region, task_ref task) {
    /* The latest task on a stream stands for those before it, unless every edge is wanted. */
    struct user *user = tracker->on_edge ? NULL : region->users;
    while (user && task_stream(user->task) != task_stream(task))
        user = user->next;
    if (!user) {
        user = tracker->spare_users;
        if (user)
            tracker->spare_users = user->next;
        else
            user = arena_alloc(tracker->arena, sizeof *user);
        if (!user)
            return FAIL_NO_MEMORY();
        user->next = region->users;
        region->users = user;
    }
    user->task = task;
    return CHIPD_OK;
}

void tracker_next_task(struct tracker *tracker) {
    tracker->needed_streams = 0;
    tracker->round++;
}

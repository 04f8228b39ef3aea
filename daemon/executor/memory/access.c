#include "daemon/executor/memory/access.h"

#include "core/base/base.h"

void access_set_init(struct access_set *set) {
    list_init(&set->readers);
    list_init(&set->writers);
}

bool access_set_is_empty(const struct access_set *set) {
    return list_empty(&set->readers) && list_empty(&set->writers);
}

void access_range_add(struct access_range *range) {
    assert(range->start <= range->end);
    list_append(range->writes ? &range->set->writers : &range->set->readers, &range->link);
}

void access_range_remove(struct access_range *range) {
    list_remove(&range->link);
}

struct search {
    const struct access_range *own;
    access_can_follow *can_follow;
    void *data;
    uint64_t oldest; /* the search goes back to this sequence number */
};

static bool overlap(const struct access_range *a, const struct access_range *b) {
    return a->start < b->end && b->start < a->end;
}

static bool covers(const struct access_range *outer, const struct access_range *inner) {
    return outer->start <= inner->start && inner->end <= outer->end;
}

static struct accessor *search_list(struct search *search, const struct list *ranges) {
    const struct access_range *own = search->own;
    for (struct list *at = ranges->prev; at != ranges; at = at->prev) {
        const struct access_range *other = CONTAINER_OF(at, struct access_range, link);
        uint64_t sequence = other->accessor->sequence;
        if (sequence < search->oldest)
            break;
        if (sequence >= own->accessor->sequence || !overlap(own, other))
            continue;
        if (!search->can_follow(other->accessor, search->data))
            return other->accessor;
        if (other->writes && covers(other, own)) {
            search->oldest = sequence;
            break;
        }
    }
    return NULL;
}

struct accessor *access_find_blocker(const struct access_range *range,
                                     access_can_follow *can_follow, void *data) {
    struct search search = {.own = range, .can_follow = can_follow, .data = data};
    struct accessor *blocker = search_list(&search, &range->set->writers);
    if (!blocker && range->writes)
        blocker = search_list(&search, &range->set->readers);
    return blocker;
}

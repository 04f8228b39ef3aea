/* A circular, intrusive, doubly linked list. A node that is in no list points at itself. */
#pragma once

#include "core/base/base.h"

#include <stdbool.h>

/* The head of a list and the nodes in it have this same type. */
struct list {
    struct list *next, *prev;
};

/* list_init() makes an empty list, or a node that is in no list. */
static inline void list_init(struct list *list) {
    list->next = list->prev = list;
}

/* list_empty() says whether a list has no nodes. Given a node, it says whether that is in no
 * list. */
static inline bool list_empty(const struct list *list) {
    return list->next == list;
}

/* list_append() adds the node at the end. Given another node as `list`, it inserts before that
 * one. */
static inline void list_append(struct list *list, struct list *node) {
    node->prev = list->prev;
    node->next = list;
    list->prev->next = node;
    list->prev = node;
}

/* list_prepend() adds the node at the front. */
static inline void list_prepend(struct list *list, struct list *node) {
    list_append(list->next, node);
}

/* list_remove() takes the node out of its list. It is harmless on a node that is in no list. */
static inline void list_remove(struct list *node) {
    node->prev->next = node->next;
    node->next->prev = node->prev;
    list_init(node);
}

/* list_pop() removes and returns the first node, or returns NULL. */
static inline struct list *list_pop(struct list *list) {
    struct list *node = list->next;
    if (node == list)
        return NULL;
    list->next = node->next;
    node->next->prev = list;
    list_init(node);
    return node;
}

/* list_move_all() moves every node to `to`, which need not be initialized and is overwritten. */
static inline void list_move_all(struct list *to, struct list *from) {
    list_append(from, to);
    list_remove(from);
}

/* list_owner() returns the struct that has the node at this offset. NULL gives NULL. */
static inline void *list_owner(struct list *node, size_t offset) {
    return node ? (char *)node - offset : NULL;
}

/* list_after() returns the node that follows `node`, or NULL at the end. */
static inline struct list *list_after(const struct list *list, const struct list *node) {
    return node->next == list ? NULL : node->next;
}

/* LIST_HEAD_OF() returns the first element, or NULL. `member` names the element's node. */
#define LIST_HEAD_OF(list, type, member) \
    ((type *)list_owner(list_after(list, list), offsetof(type, member)))
/* LIST_POP() removes and returns the first element, or returns NULL. */
#define LIST_POP(list, type, member) ((type *)list_owner(list_pop(list), offsetof(type, member)))

/* LIST_EACH() loops over the elements. It declares `item`, and `item_next` for the following
 * element or NULL. The body may remove `item`, and no other element. */
#define LIST_EACH(item, list, type, member)                                                        \
    for (__typeof__(type) *item = LIST_HEAD_OF(list, type, member), *item##_next = NULL;           \
         (item) &&                                                                                 \
         (item##_next = list_owner(list_after(list, &(item)->member), offsetof(type, member)), 1); \
         (item) = item##_next)

/* A circular, intrusive, doubly linked list. A node that is in no list points at itself. */
#pragma once

#include "core/base/base.h"

#include <stdbool.h>

struct list {
    struct list *next, *prev;
};

static inline void list_init(struct list *list) {
    list->next = list->prev = list;
}

static inline bool list_empty(const struct list *list) {
    return list->next == list;
}

static inline void list_append(struct list *list, struct list *node) {
    node->prev = list->prev;
    node->next = list;
    list->prev->next = node;
    list->prev = node;
}

static inline void list_prepend(struct list *list, struct list *node) {
    list_append(list->next, node);
}

/* Harmless on a node that is in no list. */
static inline void list_remove(struct list *node) {
    node->prev->next = node->next;
    node->next->prev = node->prev;
    list_init(node);
}

/* Removes and returns the first node, or returns NULL. */
static inline struct list *list_pop(struct list *list) {
    struct list *node = list->next;
    if (node == list)
        return NULL;
    list->next = node->next;
    node->next->prev = list;
    list_init(node);
    return node;
}

/* `to` need not be set up. */
static inline void list_move_all(struct list *to, struct list *from) {
    list_append(from, to);
    list_remove(from);
}

static inline void *list_owner(struct list *node, size_t offset) {
    return node ? (char *)node - offset : NULL;
}

static inline struct list *list_after(const struct list *list, const struct list *node) {
    return node->next == list ? NULL : node->next;
}

/* The first element, or NULL. */
#define LIST_HEAD_OF(list, type, member) \
    ((type *)list_owner(list_after(list, list), offsetof(type, member)))
#define LIST_POP(list, type, member) ((type *)list_owner(list_pop(list), offsetof(type, member)))

/* The body may remove `item`, and no other element. */
#define LIST_EACH(item, list, type, member)                                                        \
    for (__typeof__(type) *item = LIST_HEAD_OF(list, type, member), *item##_next = NULL;           \
         (item) &&                                                                                 \
         (item##_next = list_owner(list_after(list, &(item)->member), offsetof(type, member)), 1); \
         (item) = item##_next)

/* Decoded requests. Clients often send one run again and again with new data, so a session keeps
 * its latest, and ops share it. Dispatch loop only. */
#pragma once

#include "core/list.h"
#include "proto/codec.h"

struct decoded {
    const Chipd__Request *request;

    const uint8_t *head;
    size_t head_size;
    size_t references;
    struct arena arena;
    struct list link; /* among the spare ones */
};

/* Takes one from `spares`, or makes one. */
chipd_status decoded_create(struct list *spares, const struct frame *frame, struct decoded **out);
/* False for NULL. */
bool decoded_matches(const struct decoded *decoded, const struct frame *frame);
bool decoded_equal(const struct decoded *a, const struct decoded *b);
/* Accepts NULL. */
void decoded_release(struct list *spares, struct decoded *decoded);
void decoded_free_spares(struct list *spares);

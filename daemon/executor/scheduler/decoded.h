/* Decoded requests. A client often sends the same run again and again with new data. So a session
 * keeps its latest decoded request, and its ops share that. Only the event loop calls these. */
#pragma once

#include "core/base/list.h"
#include "proto/codec.h"

struct decoded {
    const Chipd__Request *request;
    const uint8_t *head; /* a copy of the bytes that it was decoded from */
    size_t head_size;
    size_t references;
    struct arena arena;
    struct list link; /* among the spare ones */
};

/* decoded_create() decodes the frame's head, and returns it with one reference. It uses a struct
 * from `spares` if there is one. */
chipd_status decoded_create(struct list *spares, const struct frame *frame, struct decoded **out);
/* decoded_ref() adds a reference, and returns the request. */
struct decoded *decoded_ref(struct decoded *decoded);
/* decoded_unref() drops a reference, and accepts NULL. With the last, the struct becomes a spare.
 */
void decoded_unref(struct list *spares, struct decoded *decoded);
/* decoded_free_spares() frees the spare structs. */
void decoded_free_spares(struct list *spares);

/* decoded_matches() says whether the frame has the same head. It is false for NULL. */
bool decoded_matches(const struct decoded *decoded, const struct frame *frame);
/* decoded_equal() says whether two requests have the same head. */
bool decoded_equal(const struct decoded *a, const struct decoded *b);

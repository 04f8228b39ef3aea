/* Building the request for a copy, whether of a whole tensor or of a chunk. */
#pragma once

#include "core/tensor/view.h"
#include "proto/codec.h"

/* It points into itself, so it must not be moved. */
struct copy_message {
    Chipd__Copy copy;
    Chipd__Place destination, source;
    Chipd__Layout to, from;
    Chipd__Request request;
};

/* copy_message_init() fills in a request, which borrows from the two views. A view whose place is
 * the payload must be dense. */
void copy_message_init(struct copy_message *message, Chipd__Place destination,
                       const struct view *to, Chipd__Place source, const struct view *from);

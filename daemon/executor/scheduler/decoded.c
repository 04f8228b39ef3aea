#include "daemon/executor/scheduler/decoded.h"

#include "core/base/error.h"

#include <string.h>

static chipd_status decode(struct decoded *decoded, const struct frame *frame) {
    /* The head is copied first, since the client can rewrite the ring while it is decoded. */
    decoded->head = arena_copy(&decoded->arena, frame->head, frame->head_size);
    decoded->head_size = frame->head_size;
    if (!decoded->head)
        return FAIL_NO_MEMORY();
    Chipd__Request *request;
    TRY(codec_decode_request(&decoded->arena, decoded->head, decoded->head_size, &request));
    decoded->request = request;
    size_t reply_size;
    return codec_reply_payload(request, &reply_size);
}

chipd_status decoded_create(struct list *spares, const struct frame *frame, struct decoded **out) {
    struct decoded *decoded = LIST_POP(spares, struct decoded, link);
    if (!decoded)
        decoded = calloc(1, sizeof *decoded);
    if (!decoded)
        return FAIL_NO_MEMORY();
    decoded->references = 1;
    decoded->arena.limit = MAX_DECODED_BYTES;
    chipd_status status = decode(decoded, frame);
    if (status)
        decoded_unref(spares, decoded);
    else
        *out = decoded;
    return status;
}

bool decoded_matches(const struct decoded *decoded, const struct frame *frame) {
    return decoded && decoded->head_size == frame->head_size &&
           memcmp(decoded->head, frame->head, frame->head_size) == 0;
}

bool decoded_equal(const struct decoded *a, const struct decoded *b) {
    return a == b || decoded_matches(a, &(struct frame){(uint8_t *)b->head, b->head_size});
}

struct decoded *decoded_ref(struct decoded *decoded) {
    assert(decoded->references);
    decoded->references++;
    return decoded;
}

void decoded_unref(struct list *spares, struct decoded *decoded) {
    if (!decoded)
        return;
    assert(decoded->references);
    decoded->references--;
    if (decoded->references)
        return;
    arena_reset(&decoded->arena);
    list_prepend(spares, &decoded->link);
}

void decoded_free_spares(struct list *spares) {
    LIST_EACH(decoded, spares, struct decoded, link) {
        arena_release(&decoded->arena);
        free(decoded);
    }
    list_init(spares);
}

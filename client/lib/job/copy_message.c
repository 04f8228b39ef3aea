/* The request for a copy. It has layouts only if the copy is more than a memcpy(). */
#include "client/lib/job/copy_message.h"

#include "core/tensor/copy.h"
#include "proto/layout.h"

void copy_message_init(struct copy_message *message, Chipd__Place destination,
                       const struct view *to, Chipd__Place source, const struct view *from) {
    *message = (struct copy_message){.copy = CHIPD__COPY__INIT,
                                     .destination = destination,
                                     .source = source,
                                     .to = layout_to_message(to),
                                     .from = layout_to_message(from)};
    Chipd__Copy *copy = &message->copy;
    copy->destination = &message->destination;
    copy->source = &message->source;
    const struct view *in_payload = source.space == CHIPD__SPACE__SPACE_PAYLOAD ? from : to;
    copy->size = view_count(to) * type_size(in_payload->type);
    if (!copy_is_flat(to, from)) {
        copy->destination_layout = &message->to;
        copy->source_layout = &message->from;
        copy->n_shape = to->rank;
        copy->shape = (int64_t *)to->shape;
    }
    message->request = codec_request(CHIPD__REQUEST__BODY_COPY, copy);
}

/* A callable file: the input as it is, and as the body of a file whose checksums are right. */
#include "core/callable/callable.h"
#include "proto/callable_file.h"
#include "proto/codec.h"
#include "tests/fuzz/support/fuzz.h"

static void check_parts(const chipd_callable *callable) {
    const chipd_callable_info *info = &callable->info;
    REQUIRE(info->format >= CHIPD_OPENCL_C && info->format <= CHIPD_CUDA_BINARY);
    REQUIRE(info->binary_size && info->binary_size < info->size);
    REQUIRE(is_printable(callable_label(callable)) && is_printable(info->device));
    touch(info->binary, info->binary_size + 1);
    check_signature(info->signature);
    check_signature(callable->compiled);
}

static void check_whole(const chipd_callable *callable) {
    const chipd_callable_info *info = &callable->info;
    check_parts(callable);
    for (size_t i = 0, found; i < info->child_count; i++) {
        check_parts(info->children[i].kernel);
        MUST(callable_find_child(callable, info->children[i].id, &found));
        REQUIRE(found == i && !callable_is_composite(info->children[i].kernel));
    }
}

/* A file with one byte changed, or cut short there, is refused. */
static void check_damage(const chipd_callable_info *info, size_t at) {
    uint8_t *bytes = malloc(info->size);
    REQUIRE(bytes);
    memcpy(bytes, info->bytes, info->size);
    chipd_callable *damaged;
    REQUIRE(!accepted(chipd_callable_parse(bytes, at, &damaged)));
    bytes[at] ^= 1;
    REQUIRE(!accepted(chipd_callable_parse(bytes, info->size, &damaged)));
    free(bytes);
}

/* Turns each child that is a body into a whole file too. */
static void wrap_children(struct arena *arena, Chipd__Callable *message) {
    for (size_t i = 0; i < message->n_children; i++) {
        ProtobufCBinaryData *bytes = &message->children[i]->kernel;
        Chipd__Callable *body;
        chipd_callable *child;
        if (codec_decode(arena, &chipd__callable__descriptor, bytes->data, bytes->len, &body) ||
            callable_from_message(body, &child))
            continue;
        *bytes = (ProtobufCBinaryData){child->info.size,
                                       arena_copy(arena, child->info.bytes, child->info.size)};
        chipd_callable_destroy(child);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    chipd_callable *callable;
    if (accepted(chipd_callable_parse(data, size, &callable)))
        check_whole(callable);
    chipd_callable_destroy(callable);

    CLEANUP(arena_release) struct arena arena = {0};
    Chipd__Callable *message;
    if (codec_decode(&arena, &chipd__callable__descriptor, data, size, &message))
        return 0;
    wrap_children(&arena, message);
    if (!accepted(callable_from_message(message, &callable)))
        return 0;
    check_whole(callable);
    check_damage(&callable->info, (size_t)hash_key(callable->info.hash) % callable->info.size);
    chipd_callable_destroy(callable);
    return 0;
}

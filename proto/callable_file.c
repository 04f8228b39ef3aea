/* Reading and writing callable files. A file is untrusted. Its children and its alternative are
 * whole files themselves, and get the same checks. */
#include "proto/callable_file.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/callable/callable.h"
#include "proto/codec.h"
#include "proto/convert.h"

#include <inttypes.h>
#include <sodium/crypto_hash_sha256.h>

#define FILE_VERSION 1
#define MAX_OPTIONS_BYTES (64 * KIB)

/* The high byte and the newline show a file that was treated as text. */
static const uint8_t magic[8] = {0x89, 'c', 'h', 'i', 'p', 'd', '\r', '\n'};

struct file_header {
    uint8_t magic[8];
    uint64_t version;
    uint64_t body_size;
    uint8_t hash[CHIPD_HASH_BYTES]; /* of all the rest of the file */
};

static void compute_hash(const struct file_header *header, const uint8_t *body, uint8_t *hash) {
    crypto_hash_sha256_state state;
    crypto_hash_sha256_init(&state);
    crypto_hash_sha256_update(&state, (const uint8_t *)header, offsetof(struct file_header, hash));
    crypto_hash_sha256_update(&state, body, header->body_size);
    crypto_hash_sha256_final(&state, hash);
}

chipd_status callable_check_size(uint64_t size) {
    if (size > CHIPD_MAX_CALLABLE_BYTES)
        return FAIL(CHIPD_ERR_LIMIT, "a callable of %" PRIu64 " bytes is over the limit of %zu MiB",
                    size, CHIPD_MAX_CALLABLE_BYTES / MIB);
    return CHIPD_OK;
}

bool chipd_is_callable(const void *bytes, size_t size) {
    /* The line ending is not compared, so a file whose endings were converted is a corrupt
     * callable and not some other file. */
    size_t compared = sizeof magic - 2;
    return bytes && size && memcmp(bytes, magic, min_u64(size, compared)) == 0;
}

/* check_envelope() checks the file's header, size and checksum, and gives the header. */
static chipd_status check_envelope(const uint8_t *bytes, size_t size, struct file_header *header) {
    if (!chipd_is_callable(bytes, size))
        return FAIL(CHIPD_ERR_CALLABLE, "not a callable: %s",
                    size ? "it lacks the header of one" : "it is empty");
    if (size < sizeof *header)
        return FAIL(CHIPD_ERR_CALLABLE, "truncated callable: %zu bytes are less than a header",
                    size);
    memcpy(header, bytes, sizeof *header);
    if (memcmp(header->magic, magic, sizeof magic) != 0)
        return FAIL(CHIPD_ERR_CALLABLE, "corrupt callable: was it copied as text?");
    if (header->version != FILE_VERSION)
        return FAIL(CHIPD_ERR_CALLABLE,
                    "the callable has format version %" PRIu64 ", and chipd " CHIPD_VERSION
                    " reads version %d",
                    header->version, FILE_VERSION);
    size_t body_size = size - sizeof *header;
    if (body_size != header->body_size)
        return FAIL(CHIPD_ERR_CALLABLE, "%s callable: its body has %zu bytes, not %" PRIu64,
                    body_size < header->body_size ? "truncated" : "corrupt", body_size,
                    header->body_size);
    TRY(callable_check_size(size));
    uint8_t hash[CHIPD_HASH_BYTES];
    compute_hash(header, bytes + sizeof *header, hash);
    if (!hash_equal(hash, header->hash))
        return FAIL(CHIPD_ERR_CALLABLE, "corrupt callable: its checksum does not match");
    return CHIPD_OK;
}

static chipd_status check_message(const Chipd__Callable *message) {
    bool composite = message->format == CHIPD__FORMAT__FORMAT_SHARED_OBJECT;
    if (!message->format || message->format > CHIPD__FORMAT__FORMAT_CUDA_BINARY)
        return FAIL(CHIPD_ERR_UNSUPPORTED, "chipd " CHIPD_VERSION " knows no binary format %d",
                    (int)message->format);
    /* Running it without a field that a later version added could give a wrong result. */
    if (message->base.n_unknown_fields)
        return FAIL(CHIPD_ERR_UNSUPPORTED, "the callable needs a newer chipd than " CHIPD_VERSION);
    TRY(text_check_name(message->name));
    TRY(text_check_name(message->entry));
    if (!message->binary.len)
        return FAIL(CHIPD_ERR_CALLABLE, "the %s is empty", composite ? "orchestration" : "source");
    if (strlen(message->options) > MAX_OPTIONS_BYTES)
        return FAIL(CHIPD_ERR_LIMIT, "the build options are over the limit of %zu KiB",
                    MAX_OPTIONS_BYTES / KIB);
    if (composite && !*message->entry)
        return FAIL(CHIPD_ERR_CALLABLE, "a composite needs an entry");
    if (!composite && message->n_children)
        return FAIL(CHIPD_ERR_CALLABLE, "a kernel cannot have children");
    if (message->n_children > CHIPD_MAX_CHILDREN)
        return FAIL(CHIPD_ERR_LIMIT, "%zu children are over the limit of %d", message->n_children,
                    CHIPD_MAX_CHILDREN);
    for (size_t i = 1; i < message->n_children; i++) {
        const Chipd__Child *before = message->children[i - 1], *child = message->children[i];
        if (before->id == child->id)
            return FAIL(CHIPD_ERR_CALLABLE, "the children '%s' and '%s' both have the id %d",
                        before->name, child->name, child->id);
        if (before->id > child->id)
            return FAIL(CHIPD_ERR_CALLABLE, "corrupt callable: its children are out of order");
    }
    return CHIPD_OK;
}

/* parse_origin() reads the names of the headers, and what a device binary was compiled for and
 * from. */
static chipd_status parse_origin(chipd_callable *callable, const Chipd__Callable *from) {
    struct arena *arena = &callable->arena;
    const char **headers = arena_array(arena, from->n_headers, sizeof(void *));
    char *device = arena_string(arena, from->compiled ? from->compiled->device : "");
    if (!headers || !device)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < from->n_headers; i++) {
        TRY(text_check_name(from->headers[i]));
        headers[i] = arena_string(arena, from->headers[i]);
        if (!headers[i])
            return FAIL_NO_MEMORY();
    }
    text_sanitize(device);
    callable->info.headers = headers;
    callable->info.header_count = from->n_headers;
    callable->info.device = device;
    callable->info.backend = callable_is_composite(callable) ? "" : callable_own_backend(callable);
    if (!from->compiled)
        return CHIPD_OK;
    callable->traits = UNKNOWN_TRAITS;
    /* A file without an alignment is older, and for OpenCL its `prints` was only a guess. */
    if (is_alignment(from->compiled->alignment))
        callable->traits =
            (struct kernel_traits){from->compiled->alignment, from->compiled->prints};
    else if (strstr(device, WITH_CUDA_DRIVER))
        callable->traits.prints = from->compiled->prints;
    return signature_from_message(arena, from->compiled->signature, &callable->compiled);
}

/* parse_own() fills in all but the children and the alternative, which it leaves in `*message`. */
static chipd_status parse_own(chipd_callable *callable, const void *bytes, size_t size,
                              struct arena *scratch, Chipd__Callable **message) {
    struct file_header header;
    TRY(check_envelope(bytes, size, &header));
    scratch->limit = size + 2 * MAX_DECODED_BYTES;
    if (codec_decode(scratch, &chipd__callable__descriptor, (const uint8_t *)bytes + sizeof header,
                     header.body_size, message))
        return FAIL(CHIPD_ERR_CALLABLE, "corrupt callable: %s", chipd_error());
    const Chipd__Callable *from = *message;
    TRY(check_message(from));

    struct arena *arena = &callable->arena;
    chipd_callable_info *info = &callable->info;
    *info = (chipd_callable_info){
        .format = (chipd_format)from->format,
        .name = arena_string(arena, from->name),
        .entry = arena_string(arena, from->entry),
        .options = arena_string(arena, from->options),
        .binary = arena_substring(arena, (const char *)from->binary.data, from->binary.len),
        .binary_size = from->binary.len,
        .bytes = arena_copy(arena, bytes, size),
        .size = size,
    };
    memcpy(info->hash, header.hash, sizeof info->hash);
    if (!info->name || !info->entry || !info->options || !info->binary || !info->bytes)
        return FAIL_NO_MEMORY();
    TRY(parse_origin(callable, from));
    return signature_from_message(arena, from->signature, &info->signature);
}

static chipd_status parse_alternative(chipd_callable *kernel, const ProtobufCBinaryData *bytes) {
    if (!bytes->len)
        return CHIPD_OK;
    chipd_callable *other = calloc(1, sizeof *other);
    if (!other)
        return FAIL_NO_MEMORY();
    kernel->info.alternative = other;
    CLEANUP(arena_release) struct arena scratch = {0};
    Chipd__Callable *message;
    TRY(parse_own(other, bytes->data, bytes->len, &scratch, &message));
    if (callable_is_composite(kernel) || callable_is_composite(other) || message->alternative.len ||
        strcmp(kernel->info.backend, other->info.backend) == 0)
        return FAIL(CHIPD_ERR_CALLABLE, "it takes one kernel for OpenCL and one for CUDA");
    kernel->info.backend = "";
    return CHIPD_OK;
}

static chipd_status parse_child(chipd_callable *parent, chipd_child *child,
                                const Chipd__Child *from) {
    chipd_callable *kernel = calloc(1, sizeof *kernel);
    if (!kernel)
        return FAIL_NO_MEMORY();
    *child = (chipd_child){from->id, arena_string(&parent->arena, from->name), kernel};
    parent->info.child_count++;
    if (!child->name)
        return FAIL_NO_MEMORY();
    TRY(text_check_name(child->name));
    CLEANUP(arena_release) struct arena scratch = {0};
    Chipd__Callable *message;
    TRY(parse_own(kernel, from->kernel.data, from->kernel.len, &scratch, &message));
    if (callable_is_composite(kernel))
        return FAIL(CHIPD_ERR_CALLABLE, "a child must be a kernel, not a composite");
    TRY(parse_alternative(kernel, &message->alternative));
    const char *backend = kernel->info.backend;
    if (*backend && *parent->info.backend && strcmp(backend, parent->info.backend) != 0)
        return FAIL(CHIPD_ERR_CALLABLE, "it is only for %s, and an earlier child only for %s",
                    backend, parent->info.backend);
    if (*backend)
        parent->info.backend = backend;
    return CHIPD_OK;
}

static chipd_status parse_whole(chipd_callable *callable, const void *bytes, size_t size) {
    CLEANUP(arena_release) struct arena scratch = {0};
    Chipd__Callable *message;
    TRY(parse_own(callable, bytes, size, &scratch, &message));
    TRY(parse_alternative(callable, &message->alternative));
    chipd_child *children = arena_array(&callable->arena, message->n_children, sizeof *children);
    if (!children)
        return FAIL_NO_MEMORY();
    callable->info.children = children;
    for (size_t i = 0; i < message->n_children; i++)
        TRY_IN(parse_child(callable, &children[i], message->children[i]), "child %d",
               message->children[i]->id);
    return CHIPD_OK;
}

chipd_status chipd_callable_parse(const void *bytes, size_t size, chipd_callable **out) {
    if (!out)
        return FAIL(CHIPD_ERR_ARGUMENT, "there is nowhere to put the callable");
    *out = calloc(1, sizeof **out);
    chipd_status status = *out ? parse_whole(*out, bytes, size) : FAIL_NO_MEMORY();
    if (status) {
        chipd_callable_destroy(*out);
        *out = NULL;
    }
    return status;
}

chipd_status callable_from_message(const Chipd__Callable *message, chipd_callable **out) {
    struct file_header header = {.version = FILE_VERSION,
                                 .body_size = chipd__callable__get_packed_size(message)};
    size_t size = sizeof header + header.body_size;
    TRY(callable_check_size(size));
    uint8_t *bytes = malloc(size);
    if (!bytes)
        return FAIL_NO_MEMORY();
    memcpy(header.magic, magic, sizeof magic);
    chipd__callable__pack(message, bytes + sizeof header);
    compute_hash(&header, bytes + sizeof header, header.hash);
    memcpy(bytes, &header, sizeof header);
    chipd_status status = chipd_callable_parse(bytes, size, out);
    free(bytes);
    return status;
}

chipd_status chipd_kernel_combine(const chipd_callable *first, const chipd_callable *second,
                                  chipd_callable **out) {
    if (!first || !second || !out || first->info.alternative)
        return FAIL(CHIPD_ERR_ARGUMENT, "combining takes two plain kernels and a place for it");
    CLEANUP(arena_release) struct arena scratch = {0};
    Chipd__Callable *message;
    TRY(codec_decode(&scratch, &chipd__callable__descriptor,
                     (const uint8_t *)first->info.bytes + sizeof(struct file_header),
                     first->info.size - sizeof(struct file_header), &message));
    message->alternative = (ProtobufCBinaryData){second->info.size, (uint8_t *)second->info.bytes};
    return callable_from_message(message, out);
}

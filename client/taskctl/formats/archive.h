/* minizip, on a file's content and on a draft. A failure ends the command. */
#pragma once

#include "../files.h"

#include <stdint.h>

struct zip_reader;
struct zip_writer;

struct zip_member {
    const char *name;
    const char *label; /* for messages; the reader's owner sets it */
    uint64_t size, packed_size;
    uint64_t header; /* where it begins */
    uint32_t checksum;
    int method;
    bool is_encrypted;
    bool has_utf8_name; /* otherwise readers take the name for code page 437 */
};

struct zip_reader *zip_reader_open(const char *path, struct bytes content,
                                   struct zip_member **members, size_t *count);
/* One member is open at a time. */
void zip_member_open(struct zip_reader *reader, const struct zip_member *member);
/* No more than it has. Holds it to its checksum once its last byte has been read. */
void zip_member_read(struct zip_reader *reader, void *bytes, size_t size);
/* Its bytes in the content, held to their checksum; NULL if it is compressed. */
char *zip_member_in_place(struct zip_reader *reader, const struct zip_member *member);

struct zip_writer *zip_writer_open(struct draft *draft);
/* Not compressed. Exactly `size` bytes must follow. */
void zip_writer_begin(struct zip_writer *writer, const char *name, uint64_t size);
/* `data` is the writer, so that this can be a sink. */
void zip_writer_add(void *data, const void *bytes, size_t size);
void zip_writer_end(struct zip_writer *writer);
/* As it is, without unpacking it. */
void zip_writer_copy(struct zip_writer *writer, struct zip_reader *reader,
                     const struct zip_member *member);
void zip_writer_close(struct zip_writer *writer);

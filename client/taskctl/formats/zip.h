/* Zip archives, on minizip and zlib. Readers and writers last as long as the command, and a failure
 * ends it. */
#pragma once

#include "client/taskctl/base/files.h"
#include "client/taskctl/base/output_file.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct zip_reader;
struct zip_writer;

struct zip_member {
    const char *name;
    const char *label; /* Names the member in messages. The reader's owner may change it. */
    uint64_t size, packed_size;
    uint64_t header; /* The offset of the member's local header. */
    uint32_t checksum;
    int method; /* 0 if the member is stored without compression. */
    bool is_encrypted;
    bool has_utf8_name; /* Otherwise readers take the name for code page 437. */
};

/* zip_recognize() says whether the content begins as an archive does. */
bool zip_recognize(struct bytes content);
/* zip_reader_open() reads the directory of an archive, and gives its members. */
struct zip_reader *zip_reader_open(const char *path, struct bytes content,
                                   struct zip_member **members, size_t *count);
/* zip_member_open() goes to the start of a member. A reader has one member open at a time. */
void zip_member_open(struct zip_reader *reader, const struct zip_member *member);
/* zip_member_read() unpacks the open member's next bytes, which must not be more than it has left.
 * It verifies the checksum when it reaches the end. */
void zip_member_read(struct zip_reader *reader, void *bytes, size_t size);
/* zip_member_in_place() verifies a stored member, and returns its bytes within the content. It
 * returns NULL for a compressed member. */
char *zip_member_in_place(struct zip_reader *reader, const struct zip_member *member);

/* zip_writer_open() begins an archive in a file. */
struct zip_writer *zip_writer_open(struct output_file *output);
/* zip_writer_begin() begins a member, which is not compressed. Exactly `size` bytes must follow. */
void zip_writer_begin(struct zip_writer *writer, const char *name, uint64_t size);
/* zip_writer_add() adds bytes to the member. `data` is the writer, as array_emit() passes it. */
void zip_writer_add(void *data, const void *bytes, size_t size);
/* zip_writer_end() ends the member. */
void zip_writer_end(struct zip_writer *writer);
/* zip_writer_copy() copies a member of another archive without unpacking it. */
void zip_writer_copy(struct zip_writer *writer, struct zip_reader *reader,
                     const struct zip_member *member);
/* zip_writer_close() writes the directory. The caller then commits the file. */
void zip_writer_close(struct zip_writer *writer);

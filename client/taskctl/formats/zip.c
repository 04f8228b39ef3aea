/* Reading and writing zip archives. minizip finds the directory and does the writing. The
 * directory's entries and the members are read here, because minizip 1.1 gets large ones wrong. */
#include "client/taskctl/formats/zip.h"

#include "client/taskctl/base/files.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output_file.h"
#include "client/taskctl/base/text.h"
#include "core/base/printable.h"

#include <assert.h>
#include <errno.h>
#include <minizip/unzip.h>
#include <minizip/zip.h>
#include <string.h>
#include <unistd.h>

/* minizip counts in 32 bits. */
#define MAX_CALL_BYTES ((size_t)1 << 30)
#define MAX_NAME_BYTES 4096
/* A deflated byte stands for no more than this many. */
#define MAX_DEFLATE_RATIO 1032
#define ZIP64_FIELD 1
#define CHECKED_AT_ONCE_BYTES ((size_t)32 << 20)
#define FLAG_ENCRYPTED 1U
#define FLAG_UTF8 (1U << 11)
#define ENTRY_SIGNATURE 0x02014b50
#define HEADER_SIGNATURE 0x04034b50
#define WIDE_END_SIGNATURE 0x06064b50
#define LOCATOR_SIGNATURE 0x07064b50

/* Where the fields are in an entry of the directory. */
enum {
    ENTRY_FLAGS = 8,
    ENTRY_METHOD = 10,
    ENTRY_CHECKSUM = 16,
    ENTRY_PACKED_SIZE = 20,
    ENTRY_SIZE = 24,
    ENTRY_NAME_LENGTH = 28,
    ENTRY_EXTRA_LENGTH = 30,
    ENTRY_COMMENT_LENGTH = 32,
    ENTRY_HEADER = 42,
    ENTRY_NAME = 46
};

struct zip_reader {
    const char *path;
    struct bytes content;
    uint64_t at; /* minizip's position in the content. */
    unzFile zip;

    /* The member that is being read. */
    const struct zip_member *open;
    uint64_t taken; /* The packed bytes that have been used. */
    uint64_t left;  /* The unpacked bytes that remain. */
    uint32_t checksum;
    z_stream inflater;
};

struct zip_writer {
    struct output_file *output;
    zipFile zip;
    uint64_t count; /* The number of members so far. */
};

/* one_call() returns as much of a size as one call of minizip or zlib can take. */
static unsigned one_call(size_t size) {
    return (unsigned)(size < MAX_CALL_BYTES ? size : MAX_CALL_BYTES);
}

/* ---- What minizip calls ---- */

static voidpf open_stream(voidpf stream, const void *name, int mode) {
    (void)name, (void)mode;
    return stream;
}

static int do_nothing(voidpf opaque, voidpf stream) {
    (void)opaque, (void)stream;
    return 0;
}

static uLong read_content(voidpf opaque, voidpf stream, void *bytes, uLong size) {
    (void)opaque;
    struct zip_reader *reader = stream;
    if (size > reader->content.size - reader->at)
        size = reader->content.size - reader->at;
    memcpy(bytes, reader->content.data + reader->at, size);
    reader->at += size;
    return size;
}

static ZPOS64_T tell_content(voidpf opaque, voidpf stream) {
    (void)opaque;
    return ((struct zip_reader *)stream)->at;
}

static long seek_content(voidpf opaque, voidpf stream, ZPOS64_T offset, int origin) {
    (void)opaque;
    struct zip_reader *reader = stream;
    if (origin == ZLIB_FILEFUNC_SEEK_END)
        offset += reader->content.size;
    else if (origin == ZLIB_FILEFUNC_SEEK_CUR)
        offset += reader->at;
    if (offset > reader->content.size)
        return -1;
    reader->at = offset;
    return 0;
}

/* ---- Reading ---- */

static _Noreturn void fail_damaged(const char *label, const char *problem) {
    fail(CHIPD_ERR_FILE, "%s is damaged: %s", label, problem);
}

static void close_reader(void *data) {
    struct zip_reader *reader = data;
    unzClose(reader->zip);
    inflateEnd(&reader->inflater);
}

/* number_at() reads a little-endian number of `size` bytes. It fails if they lie outside the
 * content. */
static uint64_t number_at(const struct zip_reader *reader, uint64_t at, size_t size) {
    uint64_t number = 0;
    if (at > reader->content.size || size > reader->content.size - at)
        fail_damaged(reader->path, "its zip directory points outside it");
    memcpy(&number, reader->content.data + at, size);
    return number;
}

/* read_wide_numbers() reads a member's two sizes and its place. Each that is all ones in the
 * entry has its 64-bit value in an extra field, which minizip 1.1 ignores. */
static void read_wide_numbers(const struct zip_reader *reader, uint64_t entry,
                              struct zip_member *member) {
    uint64_t at = entry + ENTRY_NAME + number_at(reader, entry + ENTRY_NAME_LENGTH, 2);
    uint64_t end = at + number_at(reader, entry + ENTRY_EXTRA_LENGTH, 2);
    while (at + 4 <= end && number_at(reader, at, 2) != ZIP64_FIELD)
        at += 4 + number_at(reader, at + 2, 2);
    at += 4;
    uint64_t *numbers[] = {&member->size, &member->packed_size, &member->header};
    static const size_t places[] = {ENTRY_SIZE, ENTRY_PACKED_SIZE, ENTRY_HEADER};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        *numbers[i] = number_at(reader, entry + places[i], 4);
        if (*numbers[i] == UINT32_MAX && at + 8 <= end) {
            *numbers[i] = number_at(reader, at, 8);
            at += 8;
        }
    }
}

static uint64_t entry_after(const struct zip_reader *reader, uint64_t entry) {
    return entry + ENTRY_NAME + number_at(reader, entry + ENTRY_NAME_LENGTH, 2) +
           number_at(reader, entry + ENTRY_EXTRA_LENGTH, 2) +
           number_at(reader, entry + ENTRY_COMMENT_LENGTH, 2);
}

/* read_member() reads an entry of the directory. All of the entry must be known to lie in the
 * content. */
static struct zip_member read_member(const struct zip_reader *reader, uint64_t entry) {
    uint64_t length = number_at(reader, entry + ENTRY_NAME_LENGTH, 2);
    uint64_t flags = number_at(reader, entry + ENTRY_FLAGS, 2);
    if (length > MAX_NAME_BYTES)
        fail(CHIPD_ERR_LIMIT, "%s has a name of over %d bytes", reader->path, MAX_NAME_BYTES);
    struct zip_member member = {
        .name = format("%.*s", (int)length, reader->content.data + entry + ENTRY_NAME),
        .label = reader->path,
        .checksum = (uint32_t)number_at(reader, entry + ENTRY_CHECKSUM, 4),
        .method = (int)number_at(reader, entry + ENTRY_METHOD, 2),
        .is_encrypted = flags & FLAG_ENCRYPTED};
    member.has_utf8_name = flags & FLAG_UTF8 && is_utf8(member.name);
    read_wide_numbers(reader, entry, &member);
    return member;
}

bool zip_recognize(struct bytes content) {
    /* An archive begins with a member's header, or with its end record if it is empty. */
    return bytes_start_with(content, "PK\3\4") || bytes_start_with(content, "PK\5\6");
}

struct zip_reader *zip_reader_open(const char *path, struct bytes content,
                                   struct zip_member **members, size_t *count) {
    struct zip_reader *reader = allocate(sizeof *reader);
    *reader = (struct zip_reader){path, content};
    zlib_filefunc64_def calls = {.zopen64_file = open_stream,
                                 .zread_file = read_content,
                                 .ztell64_file = tell_content,
                                 .zseek64_file = seek_content,
                                 .zclose_file = do_nothing,
                                 .zerror_file = do_nothing,
                                 .opaque = reader};
    *count = 0;
    *members = NULL;
    /* An empty archive is only its end record, which minizip takes for no archive. */
    if (bytes_start_with(content, "PK\5\6"))
        return reader;
    unz_global_info64 info;
    reader->zip = unzOpen2_64(path, &calls);
    if (!reader->zip)
        fail(CHIPD_ERR_FILE, "%s is a truncated zip archive: the directory at its end is missing",
             path);
    at_end(close_reader, reader);
    unz64_file_pos first;
    if (unzGetGlobalInfo64(reader->zip, &info) || unzGetFilePos64(reader->zip, &first))
        fail_damaged(path, "its zip directory cannot be read");
    /* The entries are counted, as NumPy counts them. The number that the directory states has 16
     * bits, and some writers let it stop at 65,535 or wrap around. */
    for (uint64_t entry = first.pos_in_zip_directory;
         number_at(reader, entry, 4) == ENTRY_SIGNATURE; entry = entry_after(reader, entry))
        ++*count;
    if (*count < info.number_entry)
        fail_damaged(path, "its zip directory cannot be read");
    *members = allocate(*count * sizeof **members);
    uint64_t entry = first.pos_in_zip_directory;
    for (size_t i = 0; i < *count; i++) {
        (*members)[i] = read_member(reader, entry);
        entry = entry_after(reader, entry);
    }
    return reader;
}

/* packed_bytes_of() checks a member's local header, and returns the bytes after it. */
static char *packed_bytes_of(const struct zip_reader *reader, const struct zip_member *member) {
    enum {
        NAME_LENGTH_AT = 26,
        EXTRA_LENGTH_AT = 28,
        NAME_AT = 30
    };
    if (member->is_encrypted || (member->method && member->method != Z_DEFLATED))
        fail(CHIPD_ERR_UNSUPPORTED, "%s is %s", member->label,
             member->is_encrypted ? "encrypted" : "compressed in another way than deflate");
    if (number_at(reader, member->header, 4) != HEADER_SIGNATURE)
        fail_damaged(member->label, "its zip header cannot be read");
    uint64_t start = member->header + NAME_AT +
                     number_at(reader, member->header + NAME_LENGTH_AT, 2) +
                     number_at(reader, member->header + EXTRA_LENGTH_AT, 2);
    bool sizes_agree = member->method ? member->size / MAX_DEFLATE_RATIO <= member->packed_size
                                      : member->size == member->packed_size;
    if (start > reader->content.size || member->packed_size > reader->content.size - start ||
        !sizes_agree)
        fail_damaged(member->label, "it is truncated");
    return reader->content.data + start;
}

void zip_member_open(struct zip_reader *reader, const struct zip_member *member) {
    reader->open = member;
    reader->taken = 0;
    reader->checksum = 0;
    reader->left = member->size;
    inflateEnd(&reader->inflater);
    if (inflateInit2(&reader->inflater, -MAX_WBITS))
        fail(CHIPD_ERR_NO_MEMORY, "out of memory");
}

static void unpack(struct zip_reader *reader, const char *packed, char *bytes, size_t size) {
    z_stream *inflater = &reader->inflater;
    for (char *end = bytes + size; bytes < end; bytes = (char *)inflater->next_out) {
        inflater->next_in = (Bytef *)packed + reader->taken;
        inflater->avail_in = one_call(reader->open->packed_size - reader->taken);
        inflater->next_out = (Bytef *)bytes;
        inflater->avail_out = one_call((size_t)(end - bytes));
        int code = inflate(inflater, Z_NO_FLUSH);
        file_drop_pages(packed + reader->taken,
                        (size_t)((char *)inflater->next_in - packed) - reader->taken);
        reader->taken = (uint64_t)((char *)inflater->next_in - packed);
        if (code && (code != Z_STREAM_END || (char *)inflater->next_out < end))
            fail_damaged(reader->open->label, "it cannot be unpacked");
    }
}

void zip_member_read(struct zip_reader *reader, void *bytes, size_t size) {
    const struct zip_member *member = reader->open;
    assert(member && size <= reader->left);
    const char *packed = packed_bytes_of(reader, member);
    if (member->method)
        unpack(reader, packed, bytes, size);
    else
        memcpy(bytes, packed + member->size - reader->left, size);
    reader->checksum = (uint32_t)crc32_z(reader->checksum, bytes, size);
    reader->left -= size;
    if (!reader->left && reader->checksum != member->checksum)
        fail_damaged(member->label, "its checksum is wrong");
}

char *zip_member_in_place(struct zip_reader *reader, const struct zip_member *member) {
    if (member->method)
        return NULL;
    char *bytes = packed_bytes_of(reader, member);
    uLong checksum = 0;
    for (size_t done = 0, part; done < member->size; done += part) {
        part = member->size - done < CHECKED_AT_ONCE_BYTES ? member->size - done
                                                           : CHECKED_AT_ONCE_BYTES;
        checksum = crc32_z(checksum, (const Bytef *)bytes + done, part);
        file_drop_pages(bytes + done, part);
    }
    if (checksum != member->checksum)
        fail_damaged(member->label, "its checksum is wrong");
    return bytes;
}

/* ---- Writing ---- */

static void check_written(const struct zip_writer *writer, bool failed) {
    if (failed)
        fail(CHIPD_ERR_FILE, "cannot write %s: %s", writer->output->path, strerror(errno));
}

static void abandon_writer(void *data) {
    struct zip_writer *writer = data;
    if (writer->zip)
        zipClose(writer->zip, NULL);
}

struct zip_writer *zip_writer_open(struct output_file *output) {
    struct zip_writer *writer = allocate(sizeof *writer);
    writer->output = output;
    zlib_filefunc64_def calls;
    fill_fopen64_filefunc(&calls);
    calls.zopen64_file = open_stream;
    calls.zclose_file = do_nothing;
    calls.opaque = output->file;
    /* minizip goes back to fill in each header, so the file must be one that can seek. */
    check_written(writer, ftello(output->file) < 0);
    writer->zip = zipOpen2_64(output->path, APPEND_STATUS_CREATE, NULL, &calls);
    check_written(writer, !writer->zip);
    at_end(abandon_writer, writer);
    return writer;
}

/* begin_member() writes a member's header. The date is fixed, so that the same tensors give the
 * same file. With `raw`, the bytes that follow are packed already. */
static void begin_member(struct zip_writer *writer, const struct zip_member *member, bool raw) {
    if (strlen(member->name) > MAX_NAME_BYTES)
        fail(CHIPD_ERR_LIMIT, "%s: a name has at most %d bytes", writer->output->path,
             MAX_NAME_BYTES);
    zip_fileinfo info = {.tmz_date = {.tm_mday = 1, .tm_year = 1980}};
    check_written(writer, zipOpenNewFileInZip4_64(writer->zip, member->name, &info, NULL, 0, NULL,
                                                  0, NULL, member->method, 0, raw, -MAX_WBITS,
                                                  DEF_MEM_LEVEL, Z_DEFAULT_STRATEGY, NULL, 0, 0,
                                                  member->has_utf8_name ? FLAG_UTF8 : 0,
                                                  member->size >= INT32_MAX));
    writer->count++;
}

void zip_writer_begin(struct zip_writer *writer, const char *name, uint64_t size) {
    begin_member(writer, &(struct zip_member){name, .size = size, .has_utf8_name = true}, false);
}

void zip_writer_add(void *data, const void *bytes, size_t size) {
    struct zip_writer *writer = data;
    for (size_t done = 0; done < size; done += one_call(size - done))
        check_written(writer, zipWriteInFileInZip(writer->zip, (const char *)bytes + done,
                                                  one_call(size - done)));
}

void zip_writer_end(struct zip_writer *writer) {
    check_written(writer, zipCloseFileInZip(writer->zip));
}

void zip_writer_copy(struct zip_writer *writer, struct zip_reader *reader,
                     const struct zip_member *member) {
    const char *bytes = packed_bytes_of(reader, member);
    begin_member(writer, member, true);
    zip_writer_add(writer, bytes, member->packed_size);
    check_written(writer, zipCloseFileInZipRaw64(writer->zip, member->size, member->checksum));
}

/* add_wide_end() puts the zip64 end record, which has the true count of members, in front of the
 * ordinary one. minizip 1.1 leaves it out of an archive under 4 GiB, and many readers then stop
 * at 65,535 members. */
static void add_wide_end(const struct zip_writer *writer, uint64_t directory) {
    enum {
        END_BYTES = 22,
        LOCATOR_BYTES = 20,
        WIDE_END_REST_BYTES = 44,
        ZIP64_VERSION = 45
    };
    struct output_file *output = writer->output;
    uint8_t tail[LOCATOR_BYTES + END_BYTES];
    off_t end = ftello(output->file) - END_BYTES;
    check_written(writer, fflush(output->file) || pread(fileno(output->file), tail, sizeof tail,
                                                        end - LOCATOR_BYTES) != sizeof tail);
    if (memcmp(tail, &(uint32_t){LOCATOR_SIGNATURE}, 4) == 0)
        return;
    check_written(writer, fseeko(output->file, end, SEEK_SET));
    /* Each row is a field's size and its value. */
    const uint64_t fields[][2] = {
        {4, WIDE_END_SIGNATURE},
        {8, WIDE_END_REST_BYTES},
        {2, ZIP64_VERSION}, /* that made it */
        {2, ZIP64_VERSION}, /* that it needs */
        {8, 0},             /* the numbers of two disks */
        {8, writer->count}, /* on this disk */
        {8, writer->count},
        {8, (uint64_t)end - directory},
        {8, directory},
        {4, LOCATOR_SIGNATURE},
        {4, 0}, /* the number of a disk */
        {8, (uint64_t)end},
        {4, 1}, /* how many disks there are */
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        output_file_write(output, &fields[i][1], fields[i][0]);
    output_file_write(output, tail + LOCATOR_BYTES, END_BYTES);
}

void zip_writer_close(struct zip_writer *writer) {
    zipFile zip = writer->zip;
    writer->zip = NULL;
    off_t directory = ftello(writer->output->file);
    check_written(writer, zipClose(zip, NULL));
    if (writer->count >= UINT16_MAX && writer->output->target)
        add_wide_end(writer, (uint64_t)directory);
}

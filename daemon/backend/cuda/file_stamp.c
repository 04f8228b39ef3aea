/* A file's stamp is a hash of its path, keyed by its size and its modification time. */
#include "daemon/backend/cuda/file_stamp.h"

#include <fts.h>
#include <inttypes.h>
#include <sodium/crypto_shorthash_siphash24.h>
#include <string.h>
#include <sys/stat.h>

static uint64_t stamp_of(const FTSENT *file) {
    const struct stat *metadata = file->fts_statp;
    uint64_t modified_ns =
        (uint64_t)metadata->st_mtim.tv_sec * 1000000000 + (uint64_t)metadata->st_mtim.tv_nsec;
    uint64_t key[] = {(uint64_t)metadata->st_size, modified_ns};
    uint64_t stamp;
    crypto_shorthash_siphash24((uint8_t *)&stamp, (const uint8_t *)file->fts_path,
                               file->fts_pathlen, (const uint8_t *)key);
    return stamp;
}

void text_add_file_stamp(struct text *text, const char *path) {
    uint64_t sum = 0; /* a sum, so that the order of a folder's entries does not count */
    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    if (walk) {
        for (const FTSENT *file = fts_read(walk); file; file = fts_read(walk))
            if (file->fts_info == FTS_F)
                sum += stamp_of(file);
        fts_close(walk);
    }
    text_add(text, " %016" PRIx64, sum);
}

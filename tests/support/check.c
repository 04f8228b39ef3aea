#include "tests/support/check.h"

#include <ftw.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

void give_up(const char *file, int line, const char *format, ...) {
    va_list values;
    va_start(values, format);
    vprint_error(format, values);
    va_end(values);
    print_error("\n");
    _fail(file, line);
    abort();
}

void check_failure(const char *file, int line, chipd_status wanted, const char *text,
                   chipd_status got) {
    if (got != wanted || !strstr(chipd_error(), text))
        give_up(file, line, "wanted %s with '%s', got %s: %s", chipd_status_name(wanted), text,
                chipd_status_name(got), got ? chipd_error() : "");
}

uint64_t random_next(void) {
    static _Thread_local uint64_t state = 0x2545f4914f6cdd1d;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state;
}

uint64_t random_below(uint64_t limit) {
    return (random_next() >> 8) % limit;
}

void *zeros(size_t size) {
    void *bytes = calloc(1, size + 1);
    require(bytes, "out of memory");
    return bytes;
}

const char *text_of(const char *format, ...) {
    static char texts[64][PATH_MAX];
    static size_t next;
    char *text = texts[next++ % COUNT_OF(texts)];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof texts[0], format, values);
    va_end(values);
    return text;
}

const char *built(const char *relative) {
    char own[PATH_MAX];
    require(realpath("/proc/self/exe", own), "cannot find the test program");
    return text_of("%s/%s", dirname(own), relative);
}

static char folder[] = "/tmp/chipd-test-XXXXXX";
static pid_t owner;

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

static void remove_folder(void) {
    if (getpid() == owner)
        nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

/* From one run of a test program to the next, which takes a hole in the confinement. Only one
 * process at a time may compile into it, and CMakeLists.txt sees to that. */
static void keep_pocls_cache(const char *name) {
    const char *path = text_of("%s/%s", built("cache"), name);
    mkdir(built("cache"), 0700);
    mkdir(path, 0700);
    setenv("POCL_CACHE_DIR", path, true);
    setenv("CHIPD_ALLOW_WRITE", path, true);
    setenv("CHIPD_PASS_ENV", text_of("POCL_CACHE_DIR:%s", getenv("CHIPD_PASS_ENV")), true);
}

const char *scratch(const char *name) {
    if (!owner) {
        require(mkdtemp(folder), "cannot make a scratch folder");
        owner = getpid();
        atexit(remove_folder);
        /* So that no test reaches the host's worker, and private ones stay in the folder. */
        unsetenv("CHIPD_WORKER");
        setenv("CHIPD_RUNTIME_DIR", folder, true);
        setenv("TMPDIR", folder, true);
        unsetenv("CHIPD_TENANT");
        setenv("CHIPD_ALLOW_READ", text_of("%s/gate", folder), true);
        setenv("CHIPD_PASS_ENV", "CHIPD_TEST_*:CHIPD_RUNTIME_DIR", true);
        if (getenv("CHIPD_TEST_CACHE"))
            keep_pocls_cache(getenv("CHIPD_TEST_CACHE"));
        /* Some tests have two kernels run at once. */
        setenv("POCL_PTHREAD_MIN_THREADS", "2", true);
        setenv("CHIPD_CRASH_DELAY", "0", true);
        /* Compiling again for each size of block would take most of the tests' time. */
        setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", true);
        setenv("CHIPD_CACHE_DIR", text_of("%s/cache", folder), true);
    }
    return text_of("%s/%s", folder, name);
}

void write_file(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "we");
    require(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0, "cannot write %s",
            path);
}

char *read_file(const char *path, size_t *size) {
    FILE *file = fopen(path, "re");
    require(file, "cannot open %s", path);
    char *bytes;
    size_t total;
    FILE *copy = open_memstream(&bytes, &total);
    char block[4096];
    for (size_t got; (got = fread(block, 1, sizeof block, file));)
        fwrite(block, 1, got, copy);
    fclose(copy);
    fclose(file);
    if (size)
        *size = total;
    return bytes;
}

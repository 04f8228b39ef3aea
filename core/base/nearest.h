/* Suggesting the name that a user meant, for "did you mean" in a message. Pure. */
#pragma once

#include <ctype.h>
#include <string.h>

/* Longer names get no suggestion, and are not suggested. */
#define NEAREST_MAX_BYTES 64

/* A search starts as `{typed}`, and nearest_consider() then shows it each candidate. */
struct nearest {
    const char *typed;
    const char *best; /* NULL while none is near enough */
    size_t distance;  /* the edit distance of `best` */
};

/* nearest_least() returns the smaller number. */
static inline size_t nearest_least(size_t a, size_t b) {
    return a < b ? a : b;
}

/* nearest_distance() counts the letters that must be added, dropped, changed or swapped to turn one
 * name into the other. It ignores case. */
static inline size_t nearest_distance(const char *a, const char *b) {
    size_t rows = strlen(a), columns = strlen(b);
    unsigned char edits[NEAREST_MAX_BYTES + 1][NEAREST_MAX_BYTES + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            size_t least = i + j;
            if (i && j) {
                size_t differs =
                    tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
                least = nearest_least(edits[i - 1][j - 1] + differs,
                                      nearest_least(edits[i - 1][j], edits[i][j - 1]) + 1);
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                least = nearest_least(least, edits[i - 2][j - 2] + 1U);
            edits[i][j] = (unsigned char)least;
        }
    }
    return edits[rows][columns];
}

/* nearest_consider() keeps the candidate if it is the nearest so far, and about a third of the
 * letters differ at most. It borrows the string. */
static inline void nearest_consider(struct nearest *nearest, const char *candidate) {
    size_t length = strlen(nearest->typed);
    if (length > NEAREST_MAX_BYTES || strlen(candidate) > NEAREST_MAX_BYTES)
        return;
    size_t distance = nearest_distance(nearest->typed, candidate);
    if (distance <= (length + 1) / 3 && (!nearest->best || distance < nearest->distance)) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}

/* NEAREST_HINT() expands to three arguments for "%s%s%s" at the end of a message. */
#define NEAREST_HINT(nearest)                                                       \
    (nearest).best ? "; did you mean '" : "", (nearest).best ? (nearest).best : "", \
        (nearest).best ? "'?" : ""

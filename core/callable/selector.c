/* Parsing a selector, and matching it against devices, each of which has a full selector of its
 * own. */
#include "core/callable/selector.h"

#include "core/base/error.h"
#include "core/base/text.h"

#include <string.h>
#include <strings.h>

#define UUID_LENGTH 36

static const char *const backends[] = {"opencl", "cuda", NULL};
static const char *const types[] = {"gpu", "cpu", "accelerator", "other", NULL};

/* A part that is left out is NULL. `backend` and `type` point into the tables above, so they can be
 * compared as pointers. */
struct selector {
    const char *backend, *type, *uuid;
    long index; /* -1 if left out */
};

/* find_word() returns the word that `part` spells in any case, or NULL. */
static const char *find_word(const char *const *words, const char *part, size_t length) {
    while (*words && (strlen(*words) != length || strncasecmp(*words, part, length) != 0))
        words++;
    return *words;
}

/* parse_part() reads the text between two colons. The parts must come in the order backend, type,
 * index. */
static bool parse_part(struct selector *selector, const char *part, size_t length) {
    if (selector->index >= 0)
        return false;
    if (!selector->backend && !selector->type) {
        selector->backend = find_word(backends, part, length);
        if (selector->backend)
            return true;
    }
    if (!selector->type) {
        selector->type = find_word(types, part, length);
        if (selector->type)
            return true;
    }
    selector->index = strtol(part, NULL, 10);
    return length <= 6 && strspn(part, "0123456789") == length;
}

static chipd_status parse(const char *text, struct selector *selector) {
    *selector = (struct selector){.index = -1};
    if (!text)
        return CHIPD_OK;
    const char *backend = find_word(backends, text, strcspn(text, ":"));
    const char *uuid = backend && strchr(text, ':') ? strchr(text, ':') + 1 : text;
    /* NVIDIA's tools print a UUID with this prefix. */
    if (strncasecmp(uuid, "GPU-", 4) == 0)
        uuid += 4;
    if (strlen(uuid) == UUID_LENGTH && strspn(uuid, "0123456789abcdefABCDEF-") == UUID_LENGTH) {
        selector->backend = backend;
        selector->uuid = uuid;
        return CHIPD_OK;
    }
    for (const char *part = text; *part;) {
        size_t length = strcspn(part, ":");
        if (length && !parse_part(selector, part, length))
            return FAIL(CHIPD_ERR_ARGUMENT,
                        "'%s' is not a device selector such as gpu, cuda:1, opencl:cpu:0 or a UUID",
                        text);
        part += length;
        if (*part == ':')
            part++;
    }
    return CHIPD_OK;
}

static bool same_kind(const struct selector *wanted, const chipd_device_info *device) {
    struct selector own;
    return parse(device->selector, &own) == CHIPD_OK &&
           (!wanted->backend || wanted->backend == own.backend) &&
           (!wanted->type || wanted->type == own.type);
}

chipd_status selector_check(const char *selector) {
    struct selector parsed;
    return parse(selector, &parsed);
}

const char *selector_backend(const char *selector) {
    struct selector parsed;
    return parse(selector, &parsed) ? NULL : parsed.backend;
}

chipd_status selector_allows(const char *selector, const chipd_device_info *const *devices,
                             size_t candidate, bool *allowed) {
    struct selector wanted;
    TRY(parse(selector, &wanted));
    /* Both backends may list one GPU, so an index counts within the candidate's own backend. */
    struct selector counted = wanted;
    counted.backend = selector_backend(devices[candidate]->selector);
    long before = 0;
    for (size_t i = 0; i < candidate; i++)
        if (same_kind(&counted, devices[i]))
            before++;
    if (!same_kind(&wanted, devices[candidate]))
        *allowed = false;
    else if (wanted.uuid)
        *allowed = strcasecmp(wanted.uuid, devices[candidate]->uuid) == 0;
    else
        *allowed = wanted.index < 0 || wanted.index == before;
    return CHIPD_OK;
}

chipd_status selector_choose(const char *selector, const chipd_device_info *const *devices,
                             size_t count, size_t *chosen) {
    struct text known = TEXT_ON_STACK(2048);
    for (*chosen = 0; *chosen < count; ++*chosen) {
        bool allowed = false;
        TRY(selector_allows(selector, devices, *chosen, &allowed));
        if (allowed)
            return CHIPD_OK;
        text_add(&known, "%s%s (%s)", *chosen ? ", " : "", devices[*chosen]->selector,
                 devices[*chosen]->name);
    }
    return FAIL(CHIPD_ERR_NO_DEVICE, "no device matches '%s'; this host has %s",
                selector ? selector : "", count ? known.buffer : "none");
}

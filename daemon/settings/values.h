/* The types of settings, and the functions that parse their values. */
#pragma once

#include "core/base/arena.h"

#include <chipd/types.h>

struct setting_type;

/* A function of this type parses `text` into `field`, which is a member of struct settings. It may
 * keep `text`, and may allocate in the arena. */
typedef chipd_status value_parse_fn(const struct setting_type *type, const char *text, void *field,
                                    struct arena *arena);

struct setting_type {
    value_parse_fn *parse;
    size_t size;    /* It is the size of the field. */
    bool is_text;   /* The field is a `const char *`. */
    bool is_path;   /* In a file, a relative path starts from that file's folder. */
    char separator; /* It parts the items of a list. A list that is a text adds up over sources. */
    uint64_t min, max; /* These bound a count. A time has only a minimum, in milliseconds. */
};

/* value_parse_text() takes any text. */
value_parse_fn value_parse_text;

/* value_parse_instance() takes a name for an instance, which is safe as part of a file's name. */
value_parse_fn value_parse_instance;

/* value_parse_selector() takes a device's selector. */
value_parse_fn value_parse_selector;

/* value_parse_group() takes the name of a group that exists. It asks the host's name service. */
value_parse_fn value_parse_group;

/* value_parse_item() appends any text to a list. */
value_parse_fn value_parse_item;

/* value_parse_paths() appends absolute paths, which colons separate, to a list. */
value_parse_fn value_parse_paths;

/* value_parse_patterns() appends patterns for certificates' names to a list. */
value_parse_fn value_parse_patterns;

/* value_parse_endpoint() adds an address to a struct endpoints. */
value_parse_fn value_parse_endpoint;

/* value_parse_http_address() sets a struct endpoints to one HOST:PORT, or to none for "off". */
value_parse_fn value_parse_http_address;

/* value_parse_switch() sets a bool from yes, no, or one of their synonyms. */
value_parse_fn value_parse_switch;

/* value_parse_count() sets a uint64_t from a decimal number. */
value_parse_fn value_parse_count;

/* value_parse_time() sets a uint64_t of milliseconds from a time such as 500ms, 5s or 2m. */
value_parse_fn value_parse_time;

/* The serialized form of a callable: a header with a version and a checksum, then a message.
 * chipd_callable_parse() is the only way that a callable comes to be, so each has passed its
 * checks. Any thread. */
#pragma once

#include "callable.pb-c.h"

#include <chipd/chipd.h>

/* Refuses a serialized size that is over the limit. */
chipd_status callable_check_size(uint64_t size);
/* Serializes the message, and parses the result. */
chipd_status callable_from_message(const Chipd__Callable *message, chipd_callable **out);

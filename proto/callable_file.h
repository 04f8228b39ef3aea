/* The serialized form of a callable: a header with a version and a checksum, and then a message.
 * Every callable is made by chipd_callable_parse(), so each has passed its checks. Any thread. */
#pragma once

#include "callable.pb-c.h"

#include <chipd/chipd.h>

/* callable_check_size() refuses a serialized size that is over the limit. */
chipd_status callable_check_size(uint64_t size);
/* callable_from_message() serializes the message and parses the result. The caller destroys the
 * callable with chipd_callable_destroy(). */
chipd_status callable_from_message(const Chipd__Callable *message, chipd_callable **out);

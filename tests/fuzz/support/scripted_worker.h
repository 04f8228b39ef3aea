/* What libchipd connects to in the place of a worker. */
#pragma once

#include "tests/fuzz/support/fuzz.h"

/* Each request takes the next field as its reply. When there is none, the connection is lost. */
extern struct input worker_script;

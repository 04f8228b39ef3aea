/* The null backend compiles and allocates as OpenCL does, and drops every command. It serves to
 * measure what chipd itself costs, and to fuzz the executor. No installed program links it. */
#pragma once

#include "daemon/backend/backend.h"

extern const struct backend null_backend;

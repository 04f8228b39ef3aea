/* Checking a caller's record against the type that a kernel declares. Pure. */
#pragma once

#include "core/tensor/record.h"

/* record_check_layout() checks that a kernel which declares `wanted` finds its members in `given`.
 * Members are matched by offset, so names may differ. A name that both have must be at the same
 * offset in both. */
chipd_status record_check_layout(const chipd_record *given, const chipd_record *wanted);
/* record_is_made_of() says whether the record is laid out like an array of this type. The unused
 * lane of a float3 counts as an element. */
bool record_is_made_of(const chipd_record *record, chipd_dtype dtype);

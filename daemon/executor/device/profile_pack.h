/* From a profile's records to its message: one clock, one order, and the critical path. */
#pragma once

#include "daemon/executor/device/profile.h"

/* profile_pack() sets the profile's `packed` to a Profile message, and frees its records. A large
 * profile takes a while. Any thread that has the profile to itself may call it. */
chipd_status profile_pack(struct profile *profile);

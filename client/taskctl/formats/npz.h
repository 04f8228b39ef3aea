/* NumPy's .npz files: a zip archive with a KEY.npy for each tensor. */
#pragma once

#include "client/taskctl/formats/format.h"

extern const struct format_ops npz_format;

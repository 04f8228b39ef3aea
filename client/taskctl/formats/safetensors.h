/* .safetensors files: the length of a JSON header, the header, and the tensors back to back. */
#pragma once

#include "client/taskctl/formats/format.h"

extern const struct format_ops safetensors_format;

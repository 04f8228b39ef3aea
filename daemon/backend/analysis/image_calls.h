/* Finding which of read_imagef, read_imagei and their siblings a kernel calls on an image. That
 * decides how a device must interpret the image's elements, and no driver tells it. OpenCL C lets
 * an image be used only as an argument of a call, so following the calls finds every use. This
 * module is pure. */
#pragma once

#include <chipd/types.h>

/* image_calls_type() takes preprocessed source and the index of one of the kernel's parameters. It
 * sets `*out` to CHIPD_F32, CHIPD_I32 or CHIPD_U32, or to CHIPD_NO_DTYPE if the kernel makes no
 * such call or calls of several types. It returns false if it cannot tell. */
bool image_calls_type(const char *source, const char *entry, size_t index, chipd_dtype *out);

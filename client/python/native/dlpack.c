/* Reading a DLPack capsule. It is not consumed: whoever keeps it keeps its memory. */
#include "binding.h"

#define READ_ONLY 1U
#define IS_A_COPY 2U

struct dl_tensor {
    void *data;
    int32_t device_type, device_id, rank;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides; /* in elements; NULL for C order */
    uint64_t byte_offset;
};

struct dl_versioned {
    uint32_t major, minor;
    void *context, (*deleter)(void *);
    uint64_t flags;
    struct dl_tensor tensor;
};

FUNCTION(dlpack_inspect) {
    PyObject *capsule;
    if (!PyArg_ParseTuple(given, "O", &capsule))
        return NULL;
    const char *name = "dltensor_versioned";
    const struct dl_versioned *versioned =
        PyCapsule_IsValid(capsule, name) ? PyCapsule_GetPointer(capsule, name) : NULL;
    if (versioned && versioned->major != 1)
        return refuse(CHIPD_ERR_UNSUPPORTED, "chipd takes DLPack 1, not %u", versioned->major);
    const struct dl_tensor *own =
        versioned ? &versioned->tensor : PyCapsule_GetPointer(capsule, "dltensor");
    if (!own)
        return NULL;
    size_t rank = own->rank > 0 ? (size_t)own->rank : 0;
    return Py_BuildValue("Ki(iii)NNi", (uint64_t)(uintptr_t)own->data + own->byte_offset,
                         own->device_type, own->code, own->bits, own->lanes,
                         numbers_to_tuple(own->shape, rank),
                         own->strides ? numbers_to_tuple(own->strides, rank) : Py_NewRef(Py_None),
                         versioned && versioned->flags & (READ_ONLY | IS_A_COPY));
}

PyMethodDef dlpack_methods[] = {METHOD(dlpack_inspect), {NULL}};

/* Reading and labelling DLPack capsules. None is consumed: whoever keeps one keeps its memory. */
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

static struct dl_tensor *open_capsule(PyObject *capsule, uint64_t *flags) {
    const char *name = "dltensor_versioned";
    struct dl_versioned *versioned =
        PyCapsule_IsValid(capsule, name) ? PyCapsule_GetPointer(capsule, name) : NULL;
    if (versioned && versioned->major != 1) {
        refuse(CHIPD_ERR_UNSUPPORTED, "chipd takes DLPack 1, not %u", versioned->major);
        return NULL;
    }
    *flags = versioned ? versioned->flags : 0;
    return versioned ? &versioned->tensor : PyCapsule_GetPointer(capsule, "dltensor");
}

FUNCTION(dlpack_inspect) {
    PyObject *capsule;
    uint64_t flags;
    const struct dl_tensor *own =
        PyArg_ParseTuple(given, "O", &capsule) ? open_capsule(capsule, &flags) : NULL;
    if (!own)
        return NULL;
    size_t rank = own->rank > 0 ? (size_t)own->rank : 0;
    return Py_BuildValue("Ki(iii)NNi", (uint64_t)(uintptr_t)own->data + own->byte_offset,
                         own->device_type, own->code, own->bits, own->lanes,
                         numbers_to_tuple(own->shape, rank),
                         own->strides ? numbers_to_tuple(own->strides, rank) : Py_NewRef(Py_None),
                         (flags & (READ_ONLY | IS_A_COPY)) != 0);
}

/* Gives the elements another of DLPack's type codes, since NumPy cannot export bf16 or the f8s. */
FUNCTION(dlpack_set_code) {
    PyObject *capsule;
    unsigned char code;
    uint64_t flags;
    struct dl_tensor *own =
        PyArg_ParseTuple(given, "Ob", &capsule, &code) ? open_capsule(capsule, &flags) : NULL;
    if (!own)
        return NULL;
    own->code = code;
    Py_RETURN_NONE;
}

PyMethodDef dlpack_methods[] = {METHOD(dlpack_inspect), METHOD(dlpack_set_code), {NULL}};

/* Reading and labelling DLPack capsules. */
#include "client/python/native/dlpack.h"

#include "client/python/native/error.h"
#include "client/python/native/objects.h"

#include <dlpack/dlpack.h>

/* Debian 12 has DLPack 0.6, whose header lacks the versioned capsule that came with 1.0. */
#ifndef DLPACK_MAJOR_VERSION
#define DLPACK_FLAG_BITMASK_READ_ONLY 1U
#define DLPACK_FLAG_BITMASK_IS_COPIED 2U

struct DLManagedTensorVersioned {
    struct {
        uint32_t major, minor;
    } version;
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    DLTensor dl_tensor;
};
#endif

#define PLAIN_CAPSULE "dltensor"
#define VERSIONED_CAPSULE "dltensor_versioned"

/* open_capsule() borrows the tensor of either kind of capsule. A plain capsule has no flags. */
static DLTensor *open_capsule(PyObject *capsule, uint64_t *flags) {
    if (!PyCapsule_IsValid(capsule, VERSIONED_CAPSULE)) {
        DLManagedTensor *plain = PyCapsule_GetPointer(capsule, PLAIN_CAPSULE);
        *flags = 0;
        return plain ? &plain->dl_tensor : NULL;
    }
    struct DLManagedTensorVersioned *versioned = PyCapsule_GetPointer(capsule, VERSIONED_CAPSULE);
    if (versioned->version.major != 1) {
        error_format(CHIPD_ERR_UNSUPPORTED, "chipd takes DLPack 1, not %u",
                     versioned->version.major);
        return NULL;
    }
    *flags = versioned->flags;
    return &versioned->dl_tensor;
}

FUNCTION(dlpack_inspect, "capsule, /",
         "Returns a DLPack tensor's address, device type, element type, shape and strides, and\n"
         "whether it must not be written. The strides count elements, and are None for C order.") {
    PyObject *capsule;
    if (!PyArg_ParseTuple(given, "O", &capsule))
        return NULL;
    uint64_t flags;
    const DLTensor *tensor = open_capsule(capsule, &flags);
    if (!tensor)
        return NULL;
    uint64_t address = (uint64_t)(uintptr_t)tensor->data + tensor->byte_offset;
    size_t rank = tensor->ndim > 0 ? (size_t)tensor->ndim : 0;
    PyObject *shape = tuple_from_integers(tensor->shape, rank);
    PyObject *strides =
        tensor->strides ? tuple_from_integers(tensor->strides, rank) : Py_NewRef(Py_None);
    /* A write to a copy would be lost. */
    bool is_read_only = flags & (DLPACK_FLAG_BITMASK_READ_ONLY | DLPACK_FLAG_BITMASK_IS_COPIED);
    return Py_BuildValue("Ki(iii)NNN", address, (int)tensor->device.device_type, tensor->dtype.code,
                         tensor->dtype.bits, tensor->dtype.lanes, shape, strides,
                         PyBool_FromLong(is_read_only));
}

FUNCTION(dlpack_set_code, "capsule, code, /",
         "Gives a DLPack tensor another type code, since NumPy cannot export bf16 or the f8s.") {
    PyObject *capsule;
    unsigned char code;
    if (!PyArg_ParseTuple(given, "Ob", &capsule, &code))
        return NULL;
    uint64_t flags;
    DLTensor *tensor = open_capsule(capsule, &flags);
    if (!tensor)
        return NULL;
    tensor->dtype.code = code;
    Py_RETURN_NONE;
}

bool dlpack_add_constants(PyObject *module) {
    static const struct {
        const char *name;
        long value;
    } constants[] = {
        {"DLPACK_CPU", kDLCPU},
        {"DLPACK_CUDA_HOST", kDLCUDAHost},
        {"DLPACK_ROCM_HOST", kDLROCMHost},
        {"DLPACK_INT", kDLInt},
        {"DLPACK_UINT", kDLUInt},
        {"DLPACK_FLOAT", kDLFloat},
        {"DLPACK_BFLOAT", kDLBfloat},
        {"DLPACK_COMPLEX", kDLComplex},
    };
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        if (PyModule_AddIntConstant(module, constants[i].name, constants[i].value))
            return false;
    return true;
}

PyMethodDef dlpack_methods[] = {METHOD(dlpack_inspect), METHOD(dlpack_set_code), {NULL}};

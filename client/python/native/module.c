/* chipd._native: libchipd for the Python package. This file gathers the other files' functions into
 * the module. base.h has the rules that they all follow. */
#include "client/python/native/callable.h"
#include "client/python/native/caller.h"
#include "client/python/native/connection.h"
#include "client/python/native/copy.h"
#include "client/python/native/dlpack.h"
#include "client/python/native/hooks.h"
#include "client/python/native/job.h"
#include "client/python/native/number.h"
#include "client/python/native/plan.h"
#include "client/python/native/record.h"
#include "client/python/native/registration.h"
#include "client/python/native/resident.h"
#include "client/python/native/resident_functions.h"
#include "client/python/native/run.h"
#include "client/python/native/shared.h"
#include "client/python/native/worker.h"

static PyMethodDef *const method_tables[] = {
    callable_methods, connection_methods,   copy_methods,     dlpack_methods,
    hooks_methods,    job_methods,          number_methods,   plan_methods,
    record_methods,   registration_methods, resident_methods, resident_function_methods,
    run_methods,      shared_methods,       worker_methods,
};

static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "chipd._native",
    .m_doc = "The compiled part of chipd. The rest of the package is its only user.",
    .m_size = -1,
};

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void) {
    OWNED *module = PyModule_Create(&definition);
    if (!module)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(method_tables); i++)
        if (PyModule_AddFunctions(module, method_tables[i]))
            return NULL;
    OWNED *caller = caller_type_create();
    if (!caller || PyModule_AddObjectRef(module, "Caller", caller) ||
        PyModule_AddIntConstant(module, "MAX_RANK", CHIPD_MAX_RANK) ||
        PyModule_AddStringConstant(module, "VERSION", CHIPD_VERSION) ||
        !dlpack_add_constants(module))
        return NULL;
    return Py_NewRef(module);
}

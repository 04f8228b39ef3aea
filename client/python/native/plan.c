/* A plan: what all calls of one chipd.Function share. */
#include "client/python/native/plan.h"

#include "client/python/native/callable.h"
#include "client/python/native/objects.h"

#define PLAN "chipd.plan"

int to_plan(PyObject *capsule, void *out) {
    const struct plan **plan = out;
    *plan = PyCapsule_GetPointer(capsule, PLAN);
    return *plan != NULL;
}

static void plan_destroy(PyObject *capsule) {
    struct plan *plan = PyCapsule_GetPointer(capsule, PLAN);
    Py_XDECREF(plan->owner);
    PyMem_Free(plan);
}

FUNCTION(plan_create,
         "callable, names, indices, directions, dtypes, rank, grid, block, offset, block_dim, "
         "profile, queues, timeout_ms, priority, /",
         "Returns a plan: a callable with its parameters and the config of its runs.") {
    struct plan *plan = NULL;
    OWNED *capsule = capsule_create(sizeof *plan, PLAN, plan_destroy, &plan);
    if (!capsule)
        return NULL;
    chipd_run_config *config = &plan->config;
    chipd_launch *launch = &config->launch;
    Py_ssize_t dtype_count;
    if (!PyArg_ParseTuple(
            given, "O&O!O!y#y#I(KKK)(KKK)(KKK)IIIKi", to_callable, &plan->callable, &PyTuple_Type,
            &plan->names, &PyDict_Type, &plan->indices, &plan->directions, &plan->parameter_count,
            &plan->dtypes, &dtype_count, &launch->rank, &launch->grid[0], &launch->grid[1],
            &launch->grid[2], &launch->block[0], &launch->block[1], &launch->block[2],
            &launch->offset[0], &launch->offset[1], &launch->offset[2], &launch->block_dim,
            &config->profile, &config->queues, &config->timeout_ms, &config->priority))
        return NULL;
    assert(dtype_count == plan->parameter_count && PyTuple_Size(plan->names) == dtype_count);
    config->size = sizeof *config;
    plan->owner = Py_NewRef(given);
    for (Py_ssize_t i = 0; i < plan->parameter_count; i++)
        if (plan->directions[i] == CHIPD_OUT)
            plan->out_count++;
    return Py_NewRef(capsule);
}

PyMethodDef plan_methods[] = {METHOD(plan_create), {NULL}};

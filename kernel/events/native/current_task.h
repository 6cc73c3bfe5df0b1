// Tells asyncio which task is running. Most steps of a task never ask, so that is put off until one does.
//
// Up to Python 3.13, asyncio has the current tasks in a dict, by loop. A `CurrentTask` stays in that dict as a key with
// the loop's hash, and equals the loop only while a task runs. When a look-up compares the two, it stores that task.
#pragma once
#include <Python.h>

typedef struct {
    PyObject_HEAD
    PyObject *by_loop;
    PyObject *loop, *task;  // Both are borrowed, so that asyncio's dict keeps no run alive.
    Py_hash_t hash;
    int looked_up;
} CurrentTask;

static Py_hash_t hash_of_loop(CurrentTask *key) { return key->hash; }

static PyObject *compare_with_loop(CurrentTask *key, PyObject *other, int operator) {
    if (operator != Py_EQ || other != key->loop || !key->task) Py_RETURN_NOTIMPLEMENTED;
    key->looked_up = 1;
    if (PyDict_SetItem(key->by_loop, (PyObject *)key, key->task) < 0) return NULL;
    Py_RETURN_TRUE;
}

static PyTypeObject CurrentTaskType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "gridloom.CurrentTask",
    .tp_basicsize = sizeof(CurrentTask),
    .tp_hash = (hashfunc)hash_of_loop,
    .tp_richcompare = (richcmpfunc)compare_with_loop,
};

static CurrentTask *new_current_task(PyObject *tasks_module, PyObject *loop) {
    CurrentTask *key = PyType_Ready(&CurrentTaskType) < 0 ? NULL : (CurrentTask *)PyType_GenericAlloc(&CurrentTaskType, 0);
    if (!key) return NULL;
    key->loop = loop;
    if ((key->hash = PyObject_Hash(loop)) != -1 && (key->by_loop = PyObject_GetAttrString(tasks_module, "_current_tasks")))
        PyDict_SetItem(key->by_loop, (PyObject *)key, Py_None);
    return key;
}

// Whoever looked may also have replaced the entry, with asyncio's own functions. So it is made afresh.
static int end_step(CurrentTask *key) {
    int failed = key->looked_up && (PyDict_DelItem(key->by_loop, key->loop) < 0 ||
                                    PyDict_SetItem(key->by_loop, (PyObject *)key, Py_None) < 0);
    key->task = NULL;
    key->looked_up = 0;
    return failed ? -1 : 0;
}

static void free_current_task(CurrentTask *key) {
    if (key->by_loop && PyDict_GetItem(key->by_loop, (PyObject *)key)) PyDict_DelItem(key->by_loop, (PyObject *)key);
    Py_XDECREF(key->by_loop);
    Py_DECREF(key);
}

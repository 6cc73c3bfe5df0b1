// Finds an agent's working set, by a walk from one of its objects through those that few others refer to.
#include "working_set.h"

#include <stddef.h>

enum {
    MAX_OBJECTS = 80,
    MAX_SPANS = 120,  // Any more, and Python would put the working set far from the objects.
    MAX_VISITS = 1000,
    SHARED_ABOVE = 24,  // An object with more references serves many agents, and is in the cache anyway.
    USUAL_ITEMS = 96,   // Bytes, of a tuple or a coroutine's frame.
    MAX_OFFSET = 1 << 29,
};

typedef struct {
    PyObject *objects[MAX_OBJECTS];
    int count, visits;
} Walk;

static int visit_object(PyObject *object, void *state) {
    Walk *walk = state;
    if (++walk->visits > MAX_VISITS || walk->count == MAX_OBJECTS) return 1;
    if (Py_REFCNT(object) > SHARED_ABOVE || PyType_Check(object) || PyFunction_Check(object)) return 0;
    if (!PyObject_IS_GC(object) && !PyUnicode_CheckExact(object)) return 0;  // A number will soon be another object.
    if (Py_REFCNT(object) > 1)
        for (int k = 0; k < walk->count; k++)
            if (walk->objects[k] == object) return 0;
    walk->objects[walk->count++] = object;
    return 0;
}

typedef struct {
    const char *start;
    size_t bytes;
} Block;

PyTypeObject WorkingSetType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "gridloom.WorkingSet",
    .tp_basicsize = offsetof(WorkingSet, spans),
    .tp_itemsize = sizeof(Span),
};

static PyObject *working_set_of(Block *blocks, int count) {
    if (PyType_Ready(&WorkingSetType) < 0) return NULL;
    WorkingSet *working_set = PyObject_NewVar(WorkingSet, &WorkingSetType, count);
    for (int k = 0; working_set && k < count; k++) {
        uintptr_t first = line_of(blocks[k].start), last = line_of(blocks[k].start + blocks[k].bytes - 1);
        intptr_t offset = (intptr_t)(first - line_of(working_set));
        Span following = (Span)Py_MIN(last - first, LINES_IN_SPAN - 1);
        working_set->spans[k] = Py_ABS(offset) < MAX_OFFSET ? (Span)offset * LINES_IN_SPAN + following : 0;
    }
    return (PyObject *)working_set;
}

PyObject *gridloom_find_working_set(PyObject *root) {
    Walk walk = {{root}, PyObject_IS_GC(root), 0};
    Block blocks[MAX_SPANS];
    int count = 0;
    for (int k = 0; k < walk.count && count + 2 <= MAX_SPANS; k++) {
        PyObject *object = walk.objects[k];
        PyTypeObject *type = Py_TYPE(object);
        size_t before = PyType_HasFeature(type, Py_TPFLAGS_MANAGED_DICT) ? 2 * GC_HEADER : 0;  // Its dict is there.
        size_t bytes = PyUnicode_CheckExact(object) ? 1 : type->tp_basicsize + (type->tp_itemsize ? USUAL_ITEMS : 0);
        blocks[count++] = (Block){(char *)object - before, before + bytes};
        if (PyList_CheckExact(object) && PyList_GET_SIZE(object))
            blocks[count++] = (Block){(char *)PySequence_Fast_ITEMS(object), PyList_GET_SIZE(object) * sizeof object};
        if (type->tp_traverse) type->tp_traverse(object, visit_object, &walk);
    }
    return working_set_of(blocks, count);
}

char gridloom_prefetch_floats(PyObject *floats, int64_t first) {
    Py_buffer buffer;
    if (PyObject_GetBuffer(floats, &buffer, PyBUF_SIMPLE) < 0) return FAILED;
    prefetch_lines(line_of((double *)buffer.buf + first), 2);
    PyBuffer_Release(&buffer);
    return DONE;
}

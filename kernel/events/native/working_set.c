// Finds an agent's working set, by a walk from one of its objects through those that few others refer to.
#include "working_set.h"

#include <stddef.h>

enum {
    MOST_OBJECTS = 80,
    MOST_SPANS = 120,  // Any more, and Python would put the working set far from the objects.
    MOST_VISITS = 1000,
    SHARED_ABOVE = 24,  // References. Such an object serves many agents, and is in the cache anyway.
    USUAL_ITEMS = 96,   // Bytes, of a tuple or a coroutine's frame.
    FARTHEST = 1 << 29,
};

typedef struct {
    PyObject *objects[MOST_OBJECTS];
    int count, visits;
} Walk;

static int note(PyObject *object, void *state) {
    Walk *walk = state;
    if (++walk->visits > MOST_VISITS || walk->count == MOST_OBJECTS) return 1;
    if (Py_REFCNT(object) > SHARED_ABOVE || !PyObject_IS_GC(object) || PyType_Check(object) || PyFunction_Check(object))
        return 0;
    if (Py_REFCNT(object) > 1)
        for (int k = 0; k < walk->count; k++)
            if (walk->objects[k] == object) return 0;
    walk->objects[walk->count++] = object;
    return 0;
}

typedef struct {
    const char *start;
    size_t bytes;
} Stretch;

PyTypeObject WorkingSetType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "gridloom.WorkingSet",
    .tp_basicsize = offsetof(WorkingSet, spans),
    .tp_itemsize = sizeof(Span),
};

static PyObject *working_set_of(Stretch *stretches, int count) {
    if (PyType_Ready(&WorkingSetType) < 0) return NULL;
    WorkingSet *working_set = PyObject_NewVar(WorkingSet, &WorkingSetType, count);
    for (int k = 0; working_set && k < count; k++) {
        uintptr_t first = line_of(stretches[k].start), last = line_of(stretches[k].start + stretches[k].bytes - 1);
        intptr_t offset = (intptr_t)(first - line_of(working_set));
        Span following = (Span)Py_MIN(last - first, LINES_IN_SPAN - 1);
        working_set->spans[k] = Py_ABS(offset) < FARTHEST ? (Span)offset * LINES_IN_SPAN + following : 0;
    }
    return (PyObject *)working_set;
}

PyObject *gridloom_find_working_set(PyObject *root) {
    Walk walk = {{root}, PyObject_IS_GC(root), 0};
    Stretch stretches[MOST_SPANS];
    int count = 0;
    for (int k = 0; k < walk.count && count + 2 <= MOST_SPANS; k++) {
        PyObject *object = walk.objects[k];
        PyTypeObject *type = Py_TYPE(object);
        stretches[count++] = (Stretch){(char *)object, type->tp_basicsize + (type->tp_itemsize ? USUAL_ITEMS : 0)};
        if (PyList_CheckExact(object) && PyList_GET_SIZE(object))
            stretches[count++] = (Stretch){(char *)PySequence_Fast_ITEMS(object), PyList_GET_SIZE(object) * sizeof object};
        if (type->tp_traverse) type->tp_traverse(object, note, &walk);
    }
    return working_set_of(stretches, count);
}

// A footprint lists where one agent's objects lay when it was surveyed. The addresses are only ever prefetched, which
// reads nothing and cannot fault, so one that is out of date costs a little time and does no harm.
#include "native.h"

enum {
    MOST_OBJECTS = 96,
    MOST_VISITS = 1000,
    SHARED_ABOVE = 24,  // References. Such an object serves many agents, and is in the cache anyway.
    MOST_LINES = 6,
    USUAL_ITEMS = 96,  // Bytes, of a tuple or a coroutine's frame.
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

// The address of the first cache line, with the number of lines in its spare low bits.
static uintptr_t span(uintptr_t start, size_t bytes) {
    size_t lines = (start % CACHE_LINE + bytes + CACHE_LINE - 1) / CACHE_LINE;
    return start - start % CACHE_LINE + Py_MIN(lines, MOST_LINES);
}

PyObject *survey(PyObject *module, PyObject *root) {
    Walk walk = {{root}, PyObject_IS_GC(root), 0};
    uintptr_t spans[2 * MOST_OBJECTS];
    int count = 0;
    for (int k = 0; k < walk.count; k++) {
        PyObject *object = walk.objects[k];
        PyTypeObject *type = Py_TYPE(object);
        size_t bytes = GC_HEADER + type->tp_basicsize + (type->tp_itemsize ? USUAL_ITEMS : 0);
        spans[count++] = span((uintptr_t)object - GC_HEADER, bytes);
        if (PyList_CheckExact(object) && PyList_GET_SIZE(object))
            spans[count++] = span((uintptr_t)PySequence_Fast_ITEMS(object), PyList_GET_SIZE(object) * sizeof(void *));
        if (type->tp_traverse) type->tp_traverse(object, note, &walk);
    }
    return PyBytes_FromStringAndSize((const char *)spans, count * sizeof(uintptr_t));
}

void prefetch_footprint(PyObject *footprint) {
    for (size_t k = 0; k < PyBytes_GET_SIZE(footprint) / sizeof(uintptr_t); k++) {
        uintptr_t packed;
        memcpy(&packed, PyBytes_AS_STRING(footprint) + k * sizeof packed, sizeof packed);
        uintptr_t lines = packed % CACHE_LINE;
        for (uintptr_t line = 0; line < lines; line++) PREFETCH(packed - lines + line * CACHE_LINE);
    }
}

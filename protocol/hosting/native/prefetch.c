// A working set lists where one agent's objects lay when it was surveyed. The addresses are only ever prefetched, which
// reads nothing and cannot fault, so one that is out of date costs a little time and does no harm.
#include "native.h"

enum {
    MOST_OBJECTS = 56,
    MOST_VISITS = 1000,
    SHARED_ABOVE = 24,  // References. Such an object serves many agents, and is in the cache anyway.
    MOST_LINES = 6,
    USUAL_ITEMS = 96,  // Bytes, of a tuple or a coroutine's frame.
    USUAL_EVENT = 192,
    LINES_AT_ONCE = 22,  // A core has only so many loads from memory under way, and stalls on the next.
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

static inline unsigned add_lines(Wishes *wishes, unsigned made, uintptr_t packed) {
    uintptr_t lines = packed % CACHE_LINE;
    for (uintptr_t line = 0; line < MOST_LINES; line++)  // Writing them all is quicker than a mispredicted branch.
        wishes->lines[(made + line) % MOST_WISHES] = packed - lines + line * CACHE_LINE;
    return made + (unsigned)lines;
}

void wish_for(Wishes *wishes, PyObject *event, PyObject *working_set) {
    if (wishes->made - wishes->served > MOST_WISHES / 2) wishes->served = wishes->made;  // They would come too late.
    unsigned made = add_lines(wishes, wishes->made, span((uintptr_t)event - GC_HEADER, USUAL_EVENT));
    for (size_t k = 0; working_set && k < PyBytes_GET_SIZE(working_set) / sizeof(uintptr_t); k++) {
        uintptr_t packed;
        memcpy(&packed, PyBytes_AS_STRING(working_set) + k * sizeof packed, sizeof packed);
        made = add_lines(wishes, made, packed);
    }
    wishes->made = made;
}

void prefetch_some(Wishes *wishes) {
    unsigned served = wishes->served, until = served + Py_MIN(wishes->made - served, LINES_AT_ONCE);
    while (served != until) PREFETCH(wishes->lines[served++ % MOST_WISHES]);
    wishes->served = served;
}

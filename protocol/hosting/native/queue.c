// The event queue: a heap with four children to a node. Its entries hold their keys, so ordering touches no event.
#include "native.h"

typedef struct {
    double time;
    int64_t order;
    uint32_t ticket;
} Entry;

// What a ticket stands for. It stays put while its entry moves.
typedef struct {
    PyObject *event, *footprint;
    Py_ssize_t place;  // In the heap; or of a free slot, the next free one.
} Slot;

typedef struct {
    PyObject_HEAD
    Entry *heap;
    Slot *slots;
    Py_ssize_t size, capacity, slots_used, first_free;
    int64_t pushes;
} Queue;

// After so many pushes, what an event needs has probably left the cache.
enum { COLD_AFTER = 64 };
static const int64_t RANK = (int64_t)1 << 60;

static inline int before(const Entry *one, const Entry *other) {
    return (one->time < other->time) | ((one->time == other->time) & (one->order < other->order));
}

static inline void put(Queue *queue, Py_ssize_t place, const Entry *entry) {
    queue->heap[place] = *entry;
    queue->slots[entry->ticket].place = place;
}

static void rise(Queue *queue, Py_ssize_t hole, Entry entry) {
    while (hole > 0 && before(&entry, &queue->heap[(hole - 1) / 4])) {
        put(queue, hole, &queue->heap[(hole - 1) / 4]);
        hole = (hole - 1) / 4;
    }
    put(queue, hole, &entry);
}

// Returns the event's reference. The last entry usually belongs near the bottom, so the hole first sinks all the way.
static PyObject *take(Queue *queue, Py_ssize_t ticket) {
    Slot slot = queue->slots[ticket];
    queue->slots[ticket] = (Slot){NULL, NULL, queue->first_free};
    queue->first_free = ticket;
    Entry *heap = queue->heap;
    Py_ssize_t hole = slot.place, size = --queue->size, child;
    if (hole < size) {
        while ((child = 4 * hole + 1) + 3 < size) {
            Py_ssize_t left = child + before(&heap[child + 1], &heap[child]);
            Py_ssize_t right = child + 2 + before(&heap[child + 3], &heap[child + 2]);
            child = left + (right - left) * before(&heap[right], &heap[left]);
            put(queue, hole, &heap[child]);
            hole = child;
        }
        if (child < size) {
            for (Py_ssize_t other = child + 1; other < size; other++)
                if (before(&heap[other], &heap[child])) child = other;
            put(queue, hole, &heap[child]);
            hole = child;
        }
        rise(queue, hole, heap[size]);
    }
    Py_XDECREF(slot.footprint);
    return slot.event;
}

static int grow(Queue *queue) {
    Py_ssize_t capacity = queue->capacity + queue->capacity / 2 + 64;
    Entry *heap = capacity > INT32_MAX ? NULL : PyMem_Realloc(queue->heap, capacity * sizeof(Entry));
    if (heap) queue->heap = heap;
    Slot *slots = heap ? PyMem_Realloc(queue->slots, capacity * sizeof(Slot)) : NULL;
    if (!slots) return 0;
    queue->slots = slots;
    queue->capacity = capacity;
    return 1;
}

static PyObject *push(Queue *queue, PyObject *const *arguments, Py_ssize_t count) {
    if (!takes(count, 4)) return NULL;
    double time = PyFloat_AsDouble(arguments[1]);
    long rank = PyLong_AsLong(arguments[2]);
    if ((time == -1 || rank == -1) && PyErr_Occurred()) return NULL;
    Py_ssize_t ticket = queue->first_free;
    if (queue->size < queue->slots_used)
        queue->first_free = queue->slots[ticket].place;
    else if (queue->size < queue->capacity || grow(queue))
        ticket = queue->slots_used++;
    else
        return PyErr_NoMemory();
    queue->slots[ticket].event = Py_NewRef(arguments[0]);
    queue->slots[ticket].footprint = PyBytes_CheckExact(arguments[3]) ? Py_NewRef(arguments[3]) : NULL;
    rise(queue, queue->size++, (Entry){time, rank * RANK + ++queue->pushes, (uint32_t)ticket});
    return PyLong_FromSsize_t(ticket);
}

static PyObject *cancel(Queue *queue, PyObject *number) {
    Py_ssize_t ticket = PyLong_AsSsize_t(number);
    if (ticket < 0 || ticket >= queue->slots_used || !queue->slots[ticket].event)
        return PyErr_Occurred() ? NULL : PyErr_Format(PyExc_KeyError, "no event has the ticket %zd", ticket);
    Py_DECREF(take(queue, ticket));
    Py_RETURN_NONE;
}

// While one event runs, fetches the memory of the next, and the footprints of those that may follow it.
static void look_ahead(Queue *queue) {
    if (queue->pushes - (queue->heap[0].order & (RANK - 1)) < COLD_AFTER) return;
    Slot *next = &queue->slots[queue->heap[0].ticket];
    for (int line = 0; line < 4; line++) PREFETCH((uintptr_t)next->event - 16 + line * CACHE_LINE);
    if (next->footprint) prefetch_footprint(next->footprint);
    for (Py_ssize_t child = 1; child <= 4 && child < queue->size; child++) {
        uintptr_t footprint = (uintptr_t)queue->slots[queue->heap[child].ticket].footprint;
        if (footprint)
            for (int line = 0; line < 3; line++) PREFETCH(footprint + line * CACHE_LINE);
    }
}

static PyObject *pop(Queue *queue, PyObject *limit) {
    double until = PyFloat_AsDouble(limit);
    if (until == -1 && PyErr_Occurred()) return NULL;
    if (queue->size == 0 || queue->heap[0].time > until) Py_RETURN_NONE;
    PyObject *event = take(queue, queue->heap[0].ticket);
    if (queue->size > 0) look_ahead(queue);
    return event;
}

static PyObject *next_time(Queue *queue, PyObject *unused) {
    return PyFloat_FromDouble(queue->size ? queue->heap[0].time : INFINITY);
}

static PyObject *size(Queue *queue, PyObject *unused) { return PyLong_FromSsize_t(queue->size); }

static int traverse(Queue *queue, visitproc visit, void *arg) {
    for (Py_ssize_t ticket = 0; ticket < queue->slots_used; ticket++) Py_VISIT(queue->slots[ticket].event);
    return 0;
}

static int clear(Queue *queue) {
    while (queue->size > 0) Py_DECREF(take(queue, queue->heap[queue->size - 1].ticket));
    return 0;
}

static void dealloc(Queue *queue) {
    PyObject_GC_UnTrack(queue);
    clear(queue);
    PyMem_Free(queue->heap);
    PyMem_Free(queue->slots);
    Py_TYPE(queue)->tp_free(queue);
}

static PyMethodDef methods[] = {
    {"push", (PyCFunction)(void (*)(void))push, METH_FASTCALL, NULL},
    {"cancel", (PyCFunction)cancel, METH_O, NULL},
    {"pop", (PyCFunction)pop, METH_O, NULL},
    {"next_time", (PyCFunction)next_time, METH_NOARGS, NULL},
    {"size", (PyCFunction)size, METH_NOARGS, NULL},
    {NULL},
};

PyTypeObject QueueType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "_native.Queue",
    .tp_basicsize = sizeof(Queue),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_new = PyType_GenericNew,
    .tp_dealloc = (destructor)dealloc,
    .tp_traverse = (traverseproc)traverse,
    .tp_clear = (inquiry)clear,
    .tp_methods = methods,
};

// The event queue: two heaps with four children to a node, whose keys lie apart from the events.
//
// Most messages and time-outs are due long before most jobs end. They go into a small heap of their own, or each would
// rise and sink through all the levels of the large one. Which heap an event is in has no bearing on the order.
#include "native.h"

// The bits of times that are not negative sort as the times do.
typedef struct {
    uint64_t time, order;
} Key;

typedef struct {
    Key *keys;  // Within `block`, so that a node's children fill one cache line.
    void *block;
    uint32_t *tickets;
    size_t size, capacity;
} Heap;

typedef struct {
    PyObject *event, *working_set;
} Slot;

typedef struct {
    PyObject_HEAD
    Heap heaps[2];
    Slot *slots;       // By ticket.
    uint32_t *places;  // By ticket: twice its place, plus its heap; or of a free ticket, the next free one.
    size_t tickets_used, capacity, first_free;
    uint64_t pushes;
    double now, usual_delay;
    Wishes wishes;
} Queue;

enum { SOON, LATE };
enum { CACHED_EVENTS = 256 };  // With no more than these in a heap, what they need stays in the cache.
static const uint64_t RANK = (uint64_t)1 << 60;

static inline size_t before(Key one, Key other) { return one.time < other.time + (one.order < other.order); }

static inline double time_of(Key key) {
    double time;
    memcpy(&time, &key.time, sizeof time);
    return time;
}

static inline size_t size_of(Queue *queue) { return queue->heaps[SOON].size + queue->heaps[LATE].size; }

// The heap that has the first event, or an empty one.
static inline Heap *leading(Queue *queue) {
    Heap *soon = &queue->heaps[SOON], *late = &queue->heaps[LATE];
    return soon->size && (!late->size || before(soon->keys[0], late->keys[0])) ? soon : late;
}

static inline void put(Queue *queue, int which, size_t place, Key key, uint32_t ticket) {
    queue->heaps[which].keys[place] = key;
    queue->heaps[which].tickets[place] = ticket;
    queue->places[ticket] = (uint32_t)(2 * place + which);
}

static inline void rise(Queue *queue, int which, size_t hole, Key key, uint32_t ticket) {
    Heap heap = queue->heaps[which];
    for (size_t parent; hole > 0 && before(key, heap.keys[parent = (hole - 1) / 4]); hole = parent)
        put(queue, which, hole, heap.keys[parent], heap.tickets[parent]);
    put(queue, which, hole, key, ticket);
}

// An event climbs one level at a time. On each of the three below the top, it asks for what the next will read.
static inline void approach(Queue *queue, size_t place, uint32_t ticket) {
    Slot *slot = &queue->slots[ticket];
    if (place > 20) {
        PREFETCH(slot);
    } else if (place > 4 && slot->working_set) {
        PREFETCH(slot->working_set);
        PREFETCH((uintptr_t)slot->working_set + CACHE_LINE);
    } else if (place > 0 && place <= 4) {
        wish_for(&queue->wishes, slot->event, slot->working_set);
    }
}

// Returns the event's reference. The last key usually belongs near the bottom, so the hole first sinks all the way.
static PyObject *take(Queue *queue, size_t ticket) {
    int which = queue->places[ticket] % 2;
    size_t hole = queue->places[ticket] / 2, size = --queue->heaps[which].size;
    Key *keys = queue->heaps[which].keys;
    uint32_t *tickets = queue->heaps[which].tickets;
    int cold = size > CACHED_EVENTS;
    if (hole < size) {
        for (size_t child; (child = 4 * hole + 1) < size; hole = child) {
            if (child + 3 < size) {
                size_t left = child + before(keys[child + 1], keys[child]);
                size_t right = child + 2 + before(keys[child + 3], keys[child + 2]);
                child = left + ((right - left) & -before(keys[right], keys[left]));
            } else {
                for (size_t other = child + 1; other < size; other++)
                    if (before(keys[other], keys[child])) child = other;
            }
            if (cold && hole <= 84) approach(queue, hole, tickets[child]);
            put(queue, which, hole, keys[child], tickets[child]);
        }
        rise(queue, which, hole, keys[size], tickets[size]);
    }
    Slot slot = queue->slots[ticket];
    queue->slots[ticket] = (Slot){NULL, NULL};
    queue->places[ticket] = (uint32_t)queue->first_free;
    queue->first_free = ticket;
    Py_XDECREF(slot.working_set);
    return slot.event;
}

static size_t larger(size_t capacity) { return capacity + capacity / 2 + 64; }

static int grow_heap(Heap *heap) {
    size_t capacity = larger(heap->capacity);
    uint32_t *tickets = PyMem_Realloc(heap->tickets, capacity * sizeof(uint32_t));
    if (tickets) heap->tickets = tickets;
    char *block = tickets ? PyMem_Malloc(capacity * sizeof(Key) + 2 * CACHE_LINE) : NULL;
    if (!block) return 0;
    Key *keys = (Key *)(block + 2 * CACHE_LINE - (uintptr_t)block % CACHE_LINE) - 1;
    if (heap->size) memcpy(keys, heap->keys, heap->size * sizeof(Key));
    PyMem_Free(heap->block);
    *heap = (Heap){keys, block, tickets, heap->size, capacity};
    return 1;
}

static int grow_slots(Queue *queue) {
    size_t capacity = larger(queue->capacity);
    Slot *slots = capacity > INT32_MAX ? NULL : PyMem_Realloc(queue->slots, capacity * sizeof(Slot));
    if (slots) queue->slots = slots;
    uint32_t *places = slots ? PyMem_Realloc(queue->places, capacity * sizeof(uint32_t)) : NULL;
    if (!places) return 0;
    queue->places = places;
    queue->capacity = capacity;
    return 1;
}

static PyObject *push(Queue *queue, PyObject *const *arguments, Py_ssize_t count) {
    if (!takes(count, 4)) return NULL;
    double time = PyFloat_AsDouble(arguments[1]) + 0.0;  // That makes -0 into 0.
    long rank = PyLong_AsLong(arguments[2]);
    if ((time == -1 || rank == -1) && PyErr_Occurred()) return NULL;
    if (!(time >= 0)) return PyErr_Format(PyExc_ValueError, "no event can be due at %R", arguments[1]);
    double delay = Py_MIN(time - queue->now, 1e9);
    queue->usual_delay += (Py_MAX(delay, 1e-9) - queue->usual_delay) / 256;
    int which = delay < queue->usual_delay / 64 ? SOON : LATE;
    Heap *heap = &queue->heaps[which];
    if (heap->size == heap->capacity && !grow_heap(heap)) return PyErr_NoMemory();
    size_t ticket = queue->first_free;
    if (size_of(queue) < queue->tickets_used)
        queue->first_free = queue->places[ticket];
    else if (queue->tickets_used < queue->capacity || grow_slots(queue))
        ticket = queue->tickets_used++;
    else
        return PyErr_NoMemory();
    PyObject *working_set = PyBytes_CheckExact(arguments[3]) ? Py_NewRef(arguments[3]) : NULL;
    queue->slots[ticket] = (Slot){Py_NewRef(arguments[0]), working_set};
    Key key = {0, (rank + 1) * RANK + ++queue->pushes};
    memcpy(&key.time, &time, sizeof time);
    rise(queue, which, heap->size++, key, (uint32_t)ticket);
    prefetch_some(&queue->wishes);
    return PyLong_FromSize_t(ticket);
}

static PyObject *cancel(Queue *queue, PyObject *number) {
    size_t ticket = PyLong_AsSize_t(number);
    if (ticket >= queue->tickets_used || !queue->slots[ticket].event)
        return PyErr_Occurred() ? NULL : PyErr_Format(PyExc_KeyError, "no event has the ticket %zu", ticket);
    Py_DECREF(take(queue, ticket));
    Py_RETURN_NONE;
}

static PyObject *pop(Queue *queue, PyObject *limit) {
    double until = PyFloat_AsDouble(limit);
    if (until == -1 && PyErr_Occurred()) return NULL;
    Heap *heap = leading(queue);
    if (heap->size == 0 || time_of(heap->keys[0]) > until) Py_RETURN_NONE;
    queue->now = Py_MIN(time_of(heap->keys[0]), 1e300);
    PyObject *event = take(queue, heap->tickets[0]);
    prefetch_some(&queue->wishes);
    return event;
}

static PyObject *next_time(Queue *queue, PyObject *unused) {
    return PyFloat_FromDouble(size_of(queue) ? time_of(leading(queue)->keys[0]) : INFINITY);
}

static PyObject *size(Queue *queue, PyObject *unused) { return PyLong_FromSize_t(size_of(queue)); }

static int traverse(Queue *queue, visitproc visit, void *arg) {
    for (size_t ticket = 0; ticket < queue->tickets_used; ticket++) Py_VISIT(queue->slots[ticket].event);
    return 0;
}

static int clear(Queue *queue) {
    for (Heap *heap; (heap = leading(queue))->size;) Py_DECREF(take(queue, heap->tickets[heap->size - 1]));
    return 0;
}

static void dealloc(Queue *queue) {
    PyObject_GC_UnTrack(queue);
    clear(queue);
    for (int which = SOON; which <= LATE; which++) {
        PyMem_Free(queue->heaps[which].block);
        PyMem_Free(queue->heaps[which].tickets);
    }
    PyMem_Free(queue->slots);
    PyMem_Free(queue->places);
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

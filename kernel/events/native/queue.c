// The event queue, in three parts. Which of them an event is in has no bearing on the order.
//
// Most events wait in the wheel. Its first few move to the run, sorted, which tells what to prefetch. Those that are
// pushed for a time that has already left the wheel, such as most messages, go into the heap.
#include "heap.h"
#include "wheel.h"
#include "working_set.h"

enum {
    MOST_SORTED = 32,  // A larger bucket is first spread over finer ones.
    LOOK_AHEAD = 3,
    RANK_SHIFT = 44,
    USUAL_HEAP = 256,
    SPANS_AT_ONCE = 32,  // A core has only so many loads from memory under way, and stalls on the next.
};

typedef struct {
    PyObject_HEAD
    Place *places;
    size_t size, capacity, tickets_made, first_free;
    uint64_t pushes, next_retreat;
    PyObject *coming;  // The working set that is being prefetched.
    size_t spans_done;
    Heap heap;
    size_t run_start, run_end;
    Entry run[MOST_SORTED + LOOK_AHEAD];
    Wheel wheel;
} Queue;

static inline void add(Queue *queue, const Entry *entry) {
    if (entry->time > queue->wheel.edge)
        wheel_add(&queue->wheel, entry, queue->places);
    else
        heap_add(&queue->heap, entry, queue->places);
}

static void add_all(Queue *queue, Bucket bucket) {
    while (bucket.count) {
        Entry entry = take_newest(&queue->wheel, &bucket);
        add(queue, &entry);
    }
}

// Moves at least one entry out of the wheel, when the run has fewer than LOOK_AHEAD.
static void turn_wheel(Queue *queue) {
    Wheel *wheel = &queue->wheel;
    Bucket bucket = detach(wheel, first_bucket(wheel));
    if (bucket.count > MOST_SORTED) {
        wheel->edge = earliest_in(wheel, bucket);
        add_all(queue, bucket);
        return;
    }
    Entry *run = queue->run;
    size_t end = 0;
    for (size_t k = queue->run_start; k < queue->run_end; k++) run[end++] = run[k];
    while (bucket.count) {
        Entry entry = take_newest(wheel, &bucket);
        size_t hole = end++;
        for (; hole > 0 && before(&entry, &run[hole - 1]); hole--) run[hole] = run[hole - 1];
        run[hole] = entry;
        if (entry.working_set) {
            PREFETCH(entry.working_set);
            PREFETCH((uintptr_t)entry.working_set + CACHE_LINE);
        }
    }
    for (size_t k = 0; k < end; k++) queue->places[run[k].ticket] = IN_RUN | (Place)k;
    queue->run_start = 0;
    queue->run_end = end;
    wheel->edge = run[end - 1].time;
}

// While there were few events, the edge may have gone far ahead. This takes it back, so that the heap stays small.
static void retreat(Queue *queue) {
    Wheel *wheel = &queue->wheel;
    Bucket buckets[BUCKETS];
    size_t bucket_count = 0, heap_size = queue->heap.size;
    while (wheel->levels_used) buckets[bucket_count++] = detach(wheel, first_bucket(wheel));
    wheel->edge = queue->heap.entries[0].time;
    queue->heap.size = 0;
    for (size_t k = 0; k < heap_size; k++) {
        Entry entry = queue->heap.entries[k];
        add(queue, &entry);
    }
    while (queue->run_start < queue->run_end) add(queue, &queue->run[queue->run_start++]);
    while (bucket_count) add_all(queue, buckets[--bucket_count]);
    queue->next_retreat = queue->pushes + 4 * queue->size;
}

// The queue must not be empty.
static inline Entry *first_entry(Queue *queue) {
    if (queue->run_start == queue->run_end && !queue->heap.size) turn_wheel(queue);
    Entry *in_run = &queue->run[queue->run_start], *in_heap = queue->heap.entries;
    return queue->run_start < queue->run_end && (!queue->heap.size || before(in_run, in_heap)) ? in_run : in_heap;
}

static inline Entry *entry_at(Queue *queue, Place place) {
    Place part = place & ~INDEX;
    return (part == IN_RUN ? queue->run : part == IN_HEAP ? queue->heap.entries : queue->wheel.entries) + (place & INDEX);
}

// Returns the event's reference.
static inline PyObject *take(Queue *queue, Entry *entry, Place place) {
    PyObject *event = entry->event, *working_set = entry->working_set;
    uint32_t ticket = entry->ticket;
    size_t index = place & INDEX;
    if ((place & ~INDEX) == IN_RUN) {
        for (; index > queue->run_start; index--) put(queue->run, IN_RUN, index, &queue->run[index - 1], queue->places);
        queue->run_start++;
    } else if ((place & ~INDEX) == IN_HEAP) {
        heap_remove(&queue->heap, index, queue->places);
    } else {
        wheel_remove(&queue->wheel, index, queue->places);
    }
    queue->places[ticket] = FREE | (Place)queue->first_free;
    queue->first_free = ticket;
    queue->size--;
    Py_XDECREF(working_set);
    return event;
}

static inline void prefetch_some(Queue *queue) {
    if (queue->coming) queue->spans_done = prefetch_spans(queue->coming, queue->spans_done, SPANS_AT_ONCE);
}

// After an event of the run: the next of them gets its memory while this one fires.
static inline void look_ahead(Queue *queue) {
    while (queue->run_end - queue->run_start < LOOK_AHEAD && queue->wheel.levels_used && queue->heap.size < USUAL_HEAP)
        turn_wheel(queue);
    if (queue->run_start < queue->run_end) {
        Entry *next = &queue->run[queue->run_start];
        prefetch_lines(line_of((char *)next->event - GC_HEADER), 3);
        Py_XSETREF(queue->coming, Py_XNewRef(next->working_set));
        queue->spans_done = 0;
    }
}

// Each part gets room for all entries, so that nothing else can run out of memory. What is never used costs none.
static int grow(Queue *queue) {
    size_t capacity = queue->capacity + queue->capacity / 2 + 16, chunks = chunks_for(capacity);
    void *block;
    if (chunks * CHUNK > INDEX || !(block = PyMem_Realloc(queue->places, capacity * sizeof(Place)))) return 0;
    queue->places = block;
    if (!(block = PyMem_Malloc(capacity * sizeof(Entry)))) return 0;  // Reallocating could copy the unused room too.
    if (queue->heap.size) memcpy(block, queue->heap.entries, queue->heap.size * sizeof(Entry));
    PyMem_Free(queue->heap.entries);
    queue->heap.entries = block;
    if (!(block = PyMem_Realloc(queue->wheel.entries, chunks * CHUNK * sizeof(Entry)))) return 0;
    queue->wheel.entries = block;
    if (!(block = PyMem_Realloc(queue->wheel.older, chunks * sizeof(uint32_t)))) return 0;
    queue->wheel.older = block;
    queue->capacity = capacity;
    return 1;
}

int32_t gridloom_push(PyObject *self, PyObject *event, double time, int32_t rank, PyObject *working_set) {
    Queue *queue = (Queue *)self;
    if (!(time >= 0)) {
        PyErr_SetString(PyExc_ValueError, "no event can be due at a time that is negative or not a number");
        return FAILED_NUMBER;
    }
    if (queue->size == queue->capacity && !grow(queue)) {
        PyErr_NoMemory();
        return FAILED_NUMBER;
    }
    size_t ticket = queue->first_free;
    if (queue->size++ < queue->tickets_made)
        queue->first_free = queue->places[ticket] & INDEX;
    else
        ticket = queue->tickets_made++;
    Entry entry = {
        .order = ((uint64_t)(rank + 1) << RANK_SHIFT) + ++queue->pushes,
        .event = Py_NewRef(event),
        .working_set = Py_IS_TYPE(working_set, &WorkingSetType) ? Py_NewRef(working_set) : NULL,
        .ticket = (uint32_t)ticket,
    };
    time += 0.0;  // That makes -0 into 0.
    memcpy(&entry.time, &time, sizeof time);
    add(queue, &entry);
    if (queue->heap.size > 2 * USUAL_HEAP && queue->pushes > queue->next_retreat) retreat(queue);
    prefetch_some(queue);
    return (int32_t)ticket;
}

char gridloom_cancel(PyObject *self, int32_t ticket) {
    Queue *queue = (Queue *)self;
    if ((size_t)ticket >= queue->tickets_made || queue->places[ticket] >= FREE) {
        PyErr_Format(PyExc_KeyError, "no event has the ticket %d", (int)ticket);
        return FAILED;
    }
    Py_DECREF(take(queue, entry_at(queue, queue->places[ticket]), queue->places[ticket]));
    return DONE;
}

static inline double time_of(Entry *entry) {
    double time;
    memcpy(&time, &entry->time, sizeof time);
    return time;
}

PyObject *gridloom_pop(PyObject *self, double until) {
    Queue *queue = (Queue *)self;
    Entry *first = queue->size ? first_entry(queue) : NULL;
    if (!first || time_of(first) > until) Py_RETURN_NONE;
    PyObject *event;
    if (first == queue->heap.entries) {
        event = take(queue, first, IN_HEAP);
    } else {
        event = take(queue, first, IN_RUN | (Place)queue->run_start);
        prefetch_neighbours(event);
        look_ahead(queue);
    }
    prefetch_some(queue);
    return event;
}

double gridloom_next_time(PyObject *self) {
    Queue *queue = (Queue *)self;
    return queue->size ? time_of(first_entry(queue)) : INFINITY;
}

int32_t gridloom_next_rank(PyObject *self) {
    Queue *queue = (Queue *)self;
    if (!queue->size) {
        PyErr_SetString(PyExc_IndexError, "the queue is empty");
        return FAILED_NUMBER;
    }
    return (int32_t)(first_entry(queue)->order >> RANK_SHIFT) - 1;
}

int64_t gridloom_queued(PyObject *self) { return (int64_t)((Queue *)self)->size; }

static int traverse(Queue *queue, visitproc visit, void *arg) {
    for (size_t ticket = 0; ticket < queue->tickets_made; ticket++)
        if (queue->places[ticket] < FREE) Py_VISIT(entry_at(queue, queue->places[ticket])->event);
    return 0;
}

static int clear(Queue *queue) {
    while (queue->size) Py_DECREF(gridloom_pop((PyObject *)queue, INFINITY));
    Py_CLEAR(queue->coming);
    return 0;
}

static void dealloc(Queue *queue) {
    PyObject_GC_UnTrack(queue);
    clear(queue);
    PyMem_Free(queue->places);
    PyMem_Free(queue->heap.entries);
    PyMem_Free(queue->wheel.entries);
    PyMem_Free(queue->wheel.older);
    Py_TYPE(queue)->tp_free(queue);
}

static PyTypeObject QueueType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "gridloom.Queue",
    .tp_basicsize = sizeof(Queue),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_dealloc = (destructor)dealloc,
    .tp_traverse = (traverseproc)traverse,
    .tp_clear = (inquiry)clear,
};

PyObject *gridloom_new_queue(void) { return PyType_Ready(&QueueType) < 0 ? NULL : PyType_GenericAlloc(&QueueType, 0); }

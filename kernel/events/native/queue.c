// The event queue, in four parts: a timing wheel, a sorted batch, a heap and a FIFO. The order of events does not
// depend on which part holds them.
//
// Most events wait in the wheel. Its earliest few move to the batch, so that their memory can be prefetched in order.
// An event that is pushed for a time that the wheel has already passed, as most messages are, goes into the heap.
// Those for the present instant can be thousands, but mostly come in their order, and then go into the FIFO.
#include "fifo.h"
#include "heap.h"
#include "wheel.h"
#include "working_set.h"

enum {
    MAX_SORTED = 32,  // A larger bucket is first spread over finer ones.
    LOOK_AHEAD = 4,
    RANK_SHIFT = 44,
    USUAL_HEAP = 256,
    SPANS_AT_ONCE = 32,  // A core has only so many loads from memory under way, and stalls on the next.
};

typedef struct {
    PyObject_HEAD
    Location *locations;
    size_t size, capacity, ticket_count, first_free;
    uint64_t pushes, next_rewind;
    uint64_t now;  // The time of the entry that was popped last.
    PyObject *prefetching;  // The working set that is being prefetched.
    size_t spans_done;
    Heap heap;
    Fifo fifo;
    size_t batch_start, batch_end;
    Entry batch[MAX_SORTED + LOOK_AHEAD];
    Wheel wheel;
} Queue;

static inline void add(Queue *queue, const Entry *entry) {
    if (entry->time > queue->wheel.edge)
        wheel_add(&queue->wheel, entry, queue->locations);
    else
        heap_add(&queue->heap, entry, queue->locations);
}

static void add_all(Queue *queue, Bucket bucket) {
    while (bucket.count) {
        Entry entry = take_newest(&queue->wheel, &bucket);
        add(queue, &entry);
    }
}

static inline void prefetch_newest(Wheel *wheel, Bucket bucket) {
    prefetch_bytes(&wheel->entries[(size_t)bucket.newest * CHUNK], ((bucket.count - 1) % CHUNK + 1) * sizeof(Entry));
}

// Moves at least one entry out of the wheel, when the batch has fewer than LOOK_AHEAD.
static void advance_wheel(Queue *queue) {
    Wheel *wheel = &queue->wheel;
    Bucket bucket = detach(wheel, first_bucket(wheel));
    if (bucket.count > MAX_SORTED) {
        wheel->edge = earliest_in(wheel, bucket);
        add_all(queue, bucket);
        return;
    }
    Entry *batch = queue->batch;
    size_t end = 0;
    for (size_t k = queue->batch_start; k < queue->batch_end; k++) batch[end++] = batch[k];
    while (bucket.count) {
        Entry entry = take_newest(wheel, &bucket);
        size_t hole = end++;
        for (; hole > 0 && before(&entry, &batch[hole - 1]); hole--) batch[hole] = batch[hole - 1];
        batch[hole] = entry;
        if (entry.working_set) PREFETCH(entry.working_set);
    }
    for (size_t k = 0; k < end; k++) queue->locations[batch[k].ticket] = IN_BATCH | (Location)k;
    queue->batch_start = 0;
    queue->batch_end = end;
    wheel->edge = batch[end - 1].time;
    if (wheel->levels_used) prefetch_newest(wheel, wheel->buckets[first_bucket(wheel)]);
}

// While there were few events, the edge may have gone far ahead. This takes it back, so that the heap stays small.
static void rewind_wheel(Queue *queue) {
    Wheel *wheel = &queue->wheel;
    Bucket buckets[BUCKETS];
    size_t bucket_count = 0, heap_size = queue->heap.size;
    while (wheel->levels_used) buckets[bucket_count++] = detach(wheel, first_bucket(wheel));
    wheel->edge = queue->heap.entries[0].time;
    if (queue->fifo.end) wheel->edge = Py_MAX(wheel->edge, queue->fifo.entries[queue->fifo.end - 1].time);
    queue->heap.size = 0;
    for (size_t k = 0; k < heap_size; k++) {
        Entry entry = queue->heap.entries[k];
        add(queue, &entry);
    }
    while (queue->batch_start < queue->batch_end) add(queue, &queue->batch[queue->batch_start++]);
    while (bucket_count) add_all(queue, buckets[--bucket_count]);
    queue->next_rewind = queue->pushes + 4 * queue->size;
}

static inline Entry *earlier(Entry *one, Entry *other) { return one && before(one, other) ? one : other; }

// The queue must not be empty.
static inline Entry *first_entry(Queue *queue) {
    if (queue->batch_start == queue->batch_end && !queue->heap.size && !queue->fifo.end) advance_wheel(queue);
    Entry *first = queue->batch_start < queue->batch_end ? &queue->batch[queue->batch_start] : NULL;
    if (queue->heap.size) first = earlier(first, queue->heap.entries);
    return queue->fifo.end ? earlier(first, &queue->fifo.entries[queue->fifo.start]) : first;
}

static inline Entry *entry_at(Queue *queue, Location location) {
    Location part = location & ~INDEX;
    Entry *entries = part == IN_BATCH  ? queue->batch
                     : part == IN_HEAP ? queue->heap.entries
                     : part == IN_FIFO ? queue->fifo.entries
                                       : queue->wheel.entries;
    return entries + (location & INDEX);
}

// Removes the entry, and hands its reference to the event to the caller.
static inline PyObject *take(Queue *queue, Entry *entry, Location location) {
    PyObject *event = entry->event, *working_set = entry->working_set;
    uint32_t ticket = entry->ticket;
    size_t index = location & INDEX;
    if ((location & ~INDEX) == IN_BATCH) {
        for (; index > queue->batch_start; index--)
            put(queue->batch, IN_BATCH, index, &queue->batch[index - 1], queue->locations);
        queue->batch_start++;
    } else if ((location & ~INDEX) == IN_HEAP) {
        heap_remove(&queue->heap, index, queue->locations);
    } else if ((location & ~INDEX) == IN_FIFO) {
        fifo_remove(&queue->fifo, index);
    } else {
        wheel_remove(&queue->wheel, index, queue->locations);
    }
    queue->locations[ticket] = FREE | (Location)queue->first_free;
    queue->first_free = ticket;
    queue->size--;
    Py_XDECREF(working_set);
    return event;
}

static inline void prefetch_some(Queue *queue) {
    if (queue->prefetching) queue->spans_done = prefetch_spans(queue->prefetching, queue->spans_done, SPANS_AT_ONCE);
}

// Called when an event leaves the batch. Each of the next three takes a step of prefetching, which reads only what
// the step before has fetched.
static inline void look_ahead(Queue *queue) {
    while (queue->batch_end - queue->batch_start < LOOK_AHEAD && queue->wheel.levels_used &&
           queue->heap.size < USUAL_HEAP)
        advance_wheel(queue);
    Entry *next = &queue->batch[queue->batch_start];
    size_t count = queue->batch_end - queue->batch_start;
    if (count > 2 && next[2].working_set) prefetch_list_of_spans(next[2].working_set);
    if (count > 1) {
        prefetch_lines(line_of((char *)next[1].event - GC_HEADER), 3);
        Py_XSETREF(queue->prefetching, Py_XNewRef(next[1].working_set));
        queue->spans_done = 0;
    }
    if (count > 0) prefetch_neighbours(next->event);
}

// Reallocating could copy the unused room too.
static int enlarge(Entry **entries, size_t used, size_t capacity) {
    Entry *larger = PyMem_Malloc(capacity * sizeof(Entry));
    if (!larger) return 0;
    if (used) memcpy(larger, *entries, used * sizeof(Entry));
    PyMem_Free(*entries);
    *entries = larger;
    return 1;
}

// Each part gets room for all entries, so that nothing else can run out of memory. Untouched pages cost nothing.
static int grow(Queue *queue) {
    size_t capacity = queue->capacity + queue->capacity / 2 + 16, chunks = chunks_for(capacity);
    void *block;
    if (chunks * CHUNK > INDEX || !(block = PyMem_Realloc(queue->locations, capacity * sizeof(Location)))) return 0;
    queue->locations = block;
    if (!enlarge(&queue->heap.entries, queue->heap.size, capacity)) return 0;
    if (!enlarge(&queue->fifo.entries, queue->fifo.end, capacity)) return 0;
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
    if (queue->size++ < queue->ticket_count)
        queue->first_free = queue->locations[ticket] & INDEX;
    else
        ticket = queue->ticket_count++;
    Entry entry = {
        .order = ((uint64_t)(rank + 1) << RANK_SHIFT) + ++queue->pushes,
        .event = Py_NewRef(event),
        .working_set = Py_IS_TYPE(working_set, &WorkingSetType) ? Py_NewRef(working_set) : NULL,
        .ticket = (uint32_t)ticket,
    };
    time += 0.0;  // That makes -0 into 0.
    memcpy(&entry.time, &time, sizeof time);
    int is_due = entry.time == queue->now && entry.time <= queue->wheel.edge;
    if (is_due && fifo_takes(&queue->fifo, &entry, queue->capacity))
        fifo_add(&queue->fifo, &entry, queue->locations);
    else
        add(queue, &entry);
    if (queue->heap.size > 2 * USUAL_HEAP && queue->pushes > queue->next_rewind) rewind_wheel(queue);
    prefetch_some(queue);
    return (int32_t)ticket;
}

char gridloom_cancel(PyObject *self, int32_t ticket) {
    Queue *queue = (Queue *)self;
    if ((size_t)ticket >= queue->ticket_count || queue->locations[ticket] >= FREE) {
        PyErr_Format(PyExc_KeyError, "no event has the ticket %d", (int)ticket);
        return FAILED;
    }
    Py_DECREF(take(queue, entry_at(queue, queue->locations[ticket]), queue->locations[ticket]));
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
    queue->now = first->time;
    if (first == queue->heap.entries) {
        event = take(queue, first, IN_HEAP);
    } else if (first == queue->fifo.entries + queue->fifo.start) {
        event = take(queue, first, IN_FIFO | (Location)queue->fifo.start);
    } else {
        event = take(queue, first, IN_BATCH | (Location)queue->batch_start);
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
    for (size_t ticket = 0; ticket < queue->ticket_count; ticket++)
        if (queue->locations[ticket] < FREE) Py_VISIT(entry_at(queue, queue->locations[ticket])->event);
    return 0;
}

static int clear(Queue *queue) {
    while (queue->size) Py_DECREF(gridloom_pop((PyObject *)queue, INFINITY));
    Py_CLEAR(queue->prefetching);
    return 0;
}

static void dealloc(Queue *queue) {
    PyObject_GC_UnTrack(queue);
    clear(queue);
    PyMem_Free(queue->locations);
    PyMem_Free(queue->heap.entries);
    PyMem_Free(queue->fifo.entries);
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

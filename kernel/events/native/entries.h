// An entry of the event queue, and the table that finds it by its ticket in any of the queue's four parts.
#pragma once
#include <Python.h>

typedef struct {
    uint64_t time;  // The bits of times that are not negative sort as the times do.
    uint64_t order;  // The rank in the high bits, and the number of the push in the low ones.
    PyObject *event, *working_set;
    uint32_t ticket;
} Entry;

// By ticket: the index of its entry, or of the next free ticket, with one of these in the top bits.
typedef uint32_t Location;
static const Location IN_WHEEL = 0u << 29, IN_BATCH = 1u << 29, IN_HEAP = 2u << 29, IN_FIFO = 3u << 29, FREE = 4u << 29;
static const Location INDEX = (1u << 29) - 1;

static inline int before(const Entry *one, const Entry *other) {
    return one->time < other->time + (one->order < other->order);
}

static inline void put(Entry *entries, Location part, size_t index, const Entry *entry, Location *locations) {
    locations[entry->ticket] = part | (Location)index;
    entries[index] = *entry;
}

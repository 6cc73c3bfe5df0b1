// What the three parts of the event queue hold, and how a ticket finds its entry in them.
#pragma once
#include <Python.h>

typedef struct {
    uint64_t time;  // The bits of times that are not negative sort as the times do.
    uint64_t order;
    PyObject *event, *working_set;
    uint32_t ticket;
} Entry;

// By ticket: the index of its entry, or of the next free ticket, with one of these in the top bits.
typedef uint32_t Place;
static const Place IN_WHEEL = 0u << 30, IN_RUN = 1u << 30, IN_HEAP = 2u << 30, FREE = 3u << 30, INDEX = (1u << 30) - 1;

static inline int before(const Entry *one, const Entry *other) {
    return one->time < other->time + (one->order < other->order);
}

static inline void put(Entry *entries, Place part, size_t index, const Entry *entry, Place *places) {
    places[entry->ticket] = part | (Place)index;
    entries[index] = *entry;
}

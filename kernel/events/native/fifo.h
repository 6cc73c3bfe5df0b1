// Entries that came in their order. A removed one stays, without its event, until those before it have left.
#pragma once
#include "entries.h"

typedef struct {
    Entry *entries;
    size_t start, end;
} Fifo;

static inline int fifo_takes(Fifo *fifo, const Entry *entry, size_t capacity) {
    return !fifo->end || (fifo->end < capacity && before(&fifo->entries[fifo->end - 1], entry));
}

static inline void fifo_add(Fifo *fifo, const Entry *entry, Location *locations) {
    put(fifo->entries, IN_FIFO, fifo->end++, entry, locations);
}

static inline void fifo_remove(Fifo *fifo, size_t index) {
    fifo->entries[index].event = NULL;
    while (fifo->start < fifo->end && !fifo->entries[fifo->start].event) fifo->start++;
    if (fifo->start == fifo->end) fifo->start = fifo->end = 0;
}

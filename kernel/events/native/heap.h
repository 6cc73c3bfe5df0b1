// A binary heap of entries.
#pragma once
#include "entries.h"

typedef struct {
    Entry *entries;
    size_t size;
} Heap;

static inline void sift_up(Heap *heap, size_t hole, const Entry *entry, Location *locations) {
    for (size_t parent; hole > 0 && before(entry, &heap->entries[parent = (hole - 1) / 2]); hole = parent)
        put(heap->entries, IN_HEAP, hole, &heap->entries[parent], locations);
    put(heap->entries, IN_HEAP, hole, entry, locations);
}

static inline void heap_add(Heap *heap, const Entry *entry, Location *locations) {
    sift_up(heap, heap->size++, entry, locations);
}

// The last entry usually belongs near the bottom, so the hole first sinks all the way.
static inline void heap_remove(Heap *heap, size_t hole, Location *locations) {
    size_t size = --heap->size;
    if (hole == size) return;
    for (size_t child; (child = 2 * hole + 1) < size; hole = child) {
        child += child + 1 < size && before(&heap->entries[child + 1], &heap->entries[child]);
        put(heap->entries, IN_HEAP, hole, &heap->entries[child], locations);
    }
    sift_up(heap, hole, &heap->entries[size], locations);
}

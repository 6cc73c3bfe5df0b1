// A working set lists the addresses that one agent's objects had at the last walk. They are only ever prefetched,
// which reads nothing and cannot fault, so one that is out of date costs a little time and does no harm.
#pragma once
#include <Python.h>

#if defined(__GNUC__)
// Without the empty statement, GCC takes a function that only prefetches to do nothing, and drops its calls.
#define PREFETCH(address) do { __builtin_prefetch((const void *)(address)); __asm__ volatile(""); } while (0)
#else
#define PREFETCH(address) ((void)(address))
#endif

enum { CACHE_LINE = 64, LINES_IN_SPAN = 4, GC_HEADER = 2 * sizeof(void *) };

// The first cache line, counted from the working set's own, times four, plus the number of lines that follow it.
typedef int32_t Span;

typedef struct {
    PyObject_VAR_HEAD
    Span spans[1];
} WorkingSet;

extern PyTypeObject WorkingSetType;

static inline uintptr_t line_of(const void *address) { return (uintptr_t)address / CACHE_LINE; }

// Always four requests, since that is quicker than a mispredicted branch.
static inline void prefetch_lines(uintptr_t first, uintptr_t following) {
    PREFETCH(first * CACHE_LINE);
    PREFETCH((first + following / 2) * CACHE_LINE);
    PREFETCH((first + (following + 1) / 2) * CACHE_LINE);
    PREFETCH((first + following) * CACHE_LINE);
}

static inline void prefetch_bytes(const void *start, size_t bytes) {
    for (uintptr_t line = line_of(start); line <= line_of((const char *)start + bytes - 1); line++)
        PREFETCH(line * CACHE_LINE);
}

static inline void prefetch_list_of_spans(PyObject *working_set) {
    prefetch_bytes(((WorkingSet *)working_set)->spans, Py_SIZE(working_set) * sizeof(Span));
}

// Freeing an object writes to the two beside it in the garbage collector's list, which every event is in.
static inline void prefetch_neighbours(PyObject *object) {
#if !defined(Py_GIL_DISABLED)
    PREFETCH(((uintptr_t *)object)[-1]);
    PREFETCH(((uintptr_t *)object)[-2]);
#endif
}

// Prefetches the spans from `first` on, but no more than `limit`. Returns the first that is left.
static inline size_t prefetch_spans(PyObject *working_set, size_t first, size_t limit) {
    size_t end = Py_MIN((size_t)Py_SIZE(working_set), first + limit);
    for (size_t k = first; k < end; k++) {
        Span span = ((WorkingSet *)working_set)->spans[k];
        prefetch_lines(line_of(working_set) + (span >> 2), span & 3);
    }
    return end;
}

// Puts Python's objects on huge pages. An event touches a few dozen objects that lie far apart, and on small pages each
// costs a walk of the page tables. Linux gives a huge page only to an aligned range that asks for one.
#include <Python.h>

#if defined(__linux__)
#include <sys/mman.h>
#endif

#if defined(MADV_HUGEPAGE)
static const size_t HUGE_PAGE = 2 << 20;
static PyObjectArenaAllocator python_allocator;
static char *unused, *unused_end;

// Python's own function frees these arenas, with munmap. Smaller requests are for its frame stacks.
static void *allocate(void *context, size_t size) {
    if (size != HUGE_PAGE / 2) return python_allocator.alloc(context, size);
    if (unused == unused_end) {
        char *start = mmap(NULL, 2 * HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (start == MAP_FAILED) return NULL;
        size_t lead = -(uintptr_t)start % HUGE_PAGE;
        unused = start + lead;
        unused_end = unused + HUGE_PAGE;
        if (lead) munmap(start, lead);
        munmap(unused_end, HUGE_PAGE - lead);
        madvise(unused, HUGE_PAGE, MADV_HUGEPAGE);
    }
    unused += size;
    return unused - size;
}

char gridloom_use_huge_pages(char on) {
    PyObjectArenaAllocator current;
    PyObject_GetArenaAllocator(&current);
    if (on && current.alloc != allocate && current.ctx == NULL) {
        python_allocator = current;
        current.alloc = allocate;
        PyObject_SetArenaAllocator(&current);
    } else if (!on && current.alloc == allocate) {
        PyObject_SetArenaAllocator(&python_allocator);
    }
    return DONE;
}
#else
char gridloom_use_huge_pages(char on) { return DONE; }
#endif

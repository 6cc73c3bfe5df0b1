// Prefetches the local variables of a suspended coroutine, and of the generators among them. A number in one is another
// object after each step, so no working set has it.
#include "working_set.h"

#if PY_VERSION_HEX < 0x030D0000  // Only Python's internal header has the layout of a frame.
#define Py_BUILD_CORE
#include <internal/pycore_frame.h>

static void prefetch_frame(PyGenObject *generator, int with_generators) {
    _PyInterpreterFrame *frame = (_PyInterpreterFrame *)generator->gi_iframe;
    for (int k = 0; generator->gi_frame_state == FRAME_SUSPENDED && k < frame->stacktop; k++) {
        PyObject *local = frame->localsplus[k];
        if (!local) continue;
        PREFETCH(local);
        PREFETCH((uintptr_t)local + sizeof(PyVarObject));  // An int's digits may be in the next cache line.
        if (with_generators && PyGen_CheckExact(local)) prefetch_frame((PyGenObject *)local, 0);
    }
}

void prefetch_locals(PyObject *coroutine) {
    if (PyCoro_CheckExact(coroutine)) prefetch_frame((PyGenObject *)coroutine, 1);
}
#else
void prefetch_locals(PyObject *coroutine) {}
#endif

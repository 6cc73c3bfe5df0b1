// What the parts of the `_native` extension share. `../plain.py` says what each does, and has it in Python.
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#if defined(__GNUC__)
#define PREFETCH(address) __builtin_prefetch((const void *)(address))
#else
#define PREFETCH(address) ((void)(address))
#endif

enum { CACHE_LINE = 64, GC_HEADER = 16, MOST_WISHES = 1024 };

// A ring of cache lines that are still to be prefetched.
typedef struct {
    uintptr_t lines[MOST_WISHES];
    unsigned made, served;
} Wishes;

extern PyTypeObject QueueType, StepperType;

PyObject *survey(PyObject *module, PyObject *root);
void wish_for(Wishes *wishes, PyObject *event, PyObject *working_set);
void prefetch_some(Wishes *wishes);
PyObject *use_huge_pages(PyObject *module, PyObject *on);

static inline int takes(Py_ssize_t given, Py_ssize_t wanted) {
    if (given != wanted) PyErr_Format(PyExc_TypeError, "expected %zd arguments, got %zd", wanted, given);
    return given == wanted;
}

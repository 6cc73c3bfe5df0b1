// The C versions of the functions in `../primitives.py`, which says what each does.
// setup.py includes this header in the compiled kernel.
#pragma once
#include <Python.h>

// As in all that mypyc compiles, None is a char, and each type has a value that stands for an exception.
enum { DONE = 1, FAILED = 2, FAILED_NUMBER = -113 };

#if defined(__GNUC__)
// mypyc calls these only after an error. Knowing that, the compiler keeps such code out of the way of the rest.
#define COLD __attribute__((cold))
COLD void CPy_AddTraceback(const char *, const char *, int, PyObject *);
COLD void CPy_AttributeError(const char *, const char *, const char *, const char *, int, PyObject *);
COLD void CPy_TypeError(const char *, PyObject *);
COLD void CPy_TypeErrorTraceback(const char *, const char *, int, PyObject *, const char *, PyObject *);
#endif

static inline char gridloom_in_c(void) { return 1; }

PyObject *gridloom_new_queue(void);
int32_t gridloom_push(PyObject *queue, PyObject *event, double time, int32_t rank, PyObject *working_set);
char gridloom_cancel(PyObject *queue, int32_t ticket);
PyObject *gridloom_pop(PyObject *queue, double until);
double gridloom_next_time(PyObject *queue);
int32_t gridloom_next_rank(PyObject *queue);
int64_t gridloom_queued(PyObject *queue);

PyObject *gridloom_new_stepper(PyObject *loop);
char gridloom_enter_task(PyObject *stepper, PyObject *task);
char gridloom_leave_task(PyObject *stepper, PyObject *task);
PyObject *gridloom_offer(PyObject *stepper, PyObject *waitable);
PyObject *gridloom_resume(PyObject *stepper, PyObject *context, PyObject *coroutine, PyObject *value);
PyObject *gridloom_take_result(PyObject *stepper);

#include "values.h"

char gridloom_is_plain(PyObject *value, PyObject *frozen, int32_t levels);
PyObject *gridloom_find_working_set(PyObject *root);
char gridloom_prefetch_floats(PyObject *floats, int64_t first);
char gridloom_use_huge_pages(char on);

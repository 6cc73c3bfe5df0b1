// Runs a coroutine from one `await` to the next with no generator and no StopIteration.
//
// The stepper is itself the iterator behind every `await waitable`, and needs no state for each of them. The first step
// of an await directly follows `offer`, and yields the waitable. Any other step resumes, and returns what was sent.
#include "working_set.h"

typedef struct {
    PyObject_HEAD
    PyObject *offered, *result, *loop, *enter, *leave, *current_tasks;
} Stepper;

static int has_no_offer(Stepper *stepper) {
    if (!stepper->offered) return 1;
    Py_CLEAR(stepper->offered);
    PyErr_SetString(PyExc_RuntimeError, "__await__() was called, but its result was not awaited at once");
    return 0;
}

PyObject *gridloom_offer(PyObject *self, PyObject *waitable) {
    if (!has_no_offer((Stepper *)self)) return NULL;
    ((Stepper *)self)->offered = Py_NewRef(waitable);
    return Py_NewRef(self);
}

static PySendResult step(Stepper *stepper, PyObject *sent, PyObject **outcome) {
    PyObject *offered = stepper->offered;
    stepper->offered = NULL;
    *outcome = offered ? offered : Py_NewRef(sent);
    return offered ? PYGEN_NEXT : PYGEN_RETURN;
}

// From Python 3.12 on, and under a tracer, `await` calls this in place of `step`.
static PyObject *send_in(Stepper *stepper, PyObject *sent) {
    PyObject *outcome;
    if (step(stepper, sent, &outcome) == PYGEN_NEXT) return outcome;
    Py_SETREF(outcome, PyObject_CallOneArg(PyExc_StopIteration, outcome));
    if (outcome) PyErr_SetObject(PyExc_StopIteration, outcome);
    Py_XDECREF(outcome);
    return NULL;
}

static PyObject *next(Stepper *stepper) { return stepper->offered ? send_in(stepper, Py_None) : NULL; }

// A number in a local variable is another object after each step, so no working set has it.
static int prefetch_local(PyObject *local, void *in_coroutine) {
    PREFETCH(local);
    PREFETCH((uintptr_t)local + sizeof(PyVarObject));  // An int's digits may be in the next cache line.
    return in_coroutine && PyGen_CheckExact(local) ? PyGen_Type.tp_traverse(local, prefetch_local, NULL) : 0;
}

PyObject *gridloom_resume(PyObject *self, PyObject *context, PyObject *coroutine, PyObject *value) {
    Stepper *stepper = (Stepper *)self;
    if (!has_no_offer(stepper) || PyContext_Enter(context) < 0) return NULL;
    if (PyCoro_CheckExact(coroutine)) PyCoro_Type.tp_traverse(coroutine, prefetch_local, coroutine);
    PyObject *outcome;
    PySendResult how = PyIter_Send(coroutine, value, &outcome);
    if (PyContext_Exit(context) < 0) {
        Py_XDECREF(outcome);
        return NULL;
    }
    if (how != PYGEN_RETURN) return outcome;
    Py_XSETREF(stepper->result, outcome);
    return Py_NewRef(self);
}

PyObject *gridloom_take_result(PyObject *self) {
    PyObject *result = ((Stepper *)self)->result;
    ((Stepper *)self)->result = NULL;
    return result ? result : Py_NewRef(Py_None);
}

#if PY_VERSION_HEX < 0x030E0000
// Up to Python 3.13, asyncio has the current tasks in a dict, and its own functions take twice as long to change that.
char gridloom_enter_task(PyObject *self, PyObject *task) {
    return PyDict_SetItem(((Stepper *)self)->current_tasks, ((Stepper *)self)->loop, task) < 0 ? FAILED : DONE;
}

char gridloom_leave_task(PyObject *self, PyObject *task) {
    return PyDict_DelItem(((Stepper *)self)->current_tasks, ((Stepper *)self)->loop) < 0 ? FAILED : DONE;
}
#else
static char call(PyObject *function, PyObject *loop, PyObject *task) {
    PyObject *result = PyObject_Vectorcall(function, (PyObject *[]){loop, task}, 2, NULL);
    Py_XDECREF(result);
    return result ? DONE : FAILED;
}

char gridloom_enter_task(PyObject *self, PyObject *task) {
    return call(((Stepper *)self)->enter, ((Stepper *)self)->loop, task);
}

char gridloom_leave_task(PyObject *self, PyObject *task) {
    return call(((Stepper *)self)->leave, ((Stepper *)self)->loop, task);
}
#endif

static int traverse(Stepper *stepper, visitproc visit, void *arg) {
    Py_VISIT(stepper->offered);
    Py_VISIT(stepper->result);
    Py_VISIT(stepper->loop);
    return 0;
}

static void dealloc(Stepper *stepper) {
    PyObject_GC_UnTrack(stepper);
    Py_XDECREF(stepper->offered);
    Py_XDECREF(stepper->result);
    Py_XDECREF(stepper->loop);
    Py_XDECREF(stepper->enter);
    Py_XDECREF(stepper->leave);
    Py_XDECREF(stepper->current_tasks);
    Py_TYPE(stepper)->tp_free(stepper);
}

static PyMethodDef methods[] = {{"send", (PyCFunction)send_in, METH_O, NULL}, {NULL}};
static PyAsyncMethods sending = {.am_send = (sendfunc)step};

static PyTypeObject StepperType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "gridloom.Stepper",
    .tp_basicsize = sizeof(Stepper),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_dealloc = (destructor)dealloc,
    .tp_traverse = (traverseproc)traverse,
    .tp_as_async = &sending,
    .tp_iter = PyObject_SelfIter,
    .tp_iternext = (iternextfunc)next,
    .tp_methods = methods,
};

PyObject *gridloom_new_stepper(PyObject *loop) {
    PyObject *tasks = PyType_Ready(&StepperType) < 0 ? NULL : PyImport_ImportModule("asyncio.tasks");
    Stepper *stepper = tasks ? (Stepper *)PyType_GenericAlloc(&StepperType, 0) : NULL;
    if (stepper) {
        stepper->loop = Py_NewRef(loop);
#if PY_VERSION_HEX < 0x030E0000
        stepper->current_tasks = PyObject_GetAttrString(tasks, "_current_tasks");
#else
        stepper->enter = PyObject_GetAttrString(tasks, "_enter_task");
        stepper->leave = stepper->enter ? PyObject_GetAttrString(tasks, "_leave_task") : NULL;
#endif
        if (PyErr_Occurred()) Py_CLEAR(stepper);
    }
    Py_XDECREF(tasks);
    return (PyObject *)stepper;
}

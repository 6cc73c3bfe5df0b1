// Runs a coroutine from one `await` to the next with no generator and no StopIteration.
//
// The stepper is itself the iterator behind every `await waitable`, and needs no state for each of them. The first step
// of an await directly follows `offer`, and yields the waitable. Any other step resumes, and returns what was sent.
#include "current_task.h"
#include "working_set.h"

typedef struct {
    PyObject_HEAD
    PyObject *offered, *result, *loop, *enter, *leave;
    CurrentTask *current;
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

PyObject *gridloom_resume(PyObject *self, PyObject *context, PyObject *coroutine, PyObject *value) {
    Stepper *stepper = (Stepper *)self;
    if (!has_no_offer(stepper) || PyContext_Enter(context) < 0) return NULL;
    prefetch_locals(coroutine);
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
char gridloom_enter_task(PyObject *self, PyObject *task) {
    ((Stepper *)self)->current->task = task;
    return DONE;
}

char gridloom_leave_task(PyObject *self, PyObject *task) {
    return end_step(((Stepper *)self)->current) < 0 ? FAILED : DONE;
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
    if (stepper->current) free_current_task(stepper->current);
    Py_XDECREF(stepper->offered);
    Py_XDECREF(stepper->result);
    Py_XDECREF(stepper->loop);
    Py_XDECREF(stepper->enter);
    Py_XDECREF(stepper->leave);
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
        stepper->current = new_current_task(tasks, loop);
#else
        stepper->enter = PyObject_GetAttrString(tasks, "_enter_task");
        stepper->leave = stepper->enter ? PyObject_GetAttrString(tasks, "_leave_task") : NULL;
#endif
        if (PyErr_Occurred()) Py_CLEAR(stepper);
    }
    Py_XDECREF(tasks);
    return (PyObject *)stepper;
}

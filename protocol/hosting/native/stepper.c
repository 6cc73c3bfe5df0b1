// Runs a coroutine from one wait to the next with no generator and no StopIteration.
//
// The stepper is itself the iterator behind every `await wait`. That needs no state for each wait: the first step of an
// await follows `offer` at once and yields the wait, and any other step is a resumption, which returns what was sent.
#include "native.h"

typedef struct {
    PyObject_HEAD
    PyObject *offered, *result;
} Stepper;

static int has_no_offer(Stepper *stepper) {
    if (!stepper->offered) return 1;
    Py_CLEAR(stepper->offered);
    PyErr_SetString(PyExc_RuntimeError, "__await__() of a wait was called, but its result was not awaited at once");
    return 0;
}

static PyObject *offer(Stepper *stepper, PyObject *wait) {
    if (!has_no_offer(stepper)) return NULL;
    stepper->offered = Py_NewRef(wait);
    return Py_NewRef(stepper);
}

static PySendResult step(Stepper *stepper, PyObject *sent, PyObject **outcome) {
    PyObject *offered = stepper->offered;
    stepper->offered = NULL;
    *outcome = offered ? offered : Py_NewRef(sent);
    return offered ? PYGEN_NEXT : PYGEN_RETURN;
}

// From Python 3.12 on, and under a tracer, `await` takes this way.
static PyObject *send_in(Stepper *stepper, PyObject *sent) {
    PyObject *outcome;
    if (step(stepper, sent, &outcome) == PYGEN_NEXT) return outcome;
    Py_SETREF(outcome, PyObject_CallOneArg(PyExc_StopIteration, outcome));
    if (outcome) PyErr_SetObject(PyExc_StopIteration, outcome);
    Py_XDECREF(outcome);
    return NULL;
}

static PyObject *next(Stepper *stepper) { return stepper->offered ? send_in(stepper, Py_None) : NULL; }

static PyObject *resume(Stepper *stepper, PyObject *const *arguments, Py_ssize_t count) {
    if (!takes(count, 3) || !has_no_offer(stepper) || PyContext_Enter(arguments[0]) < 0) return NULL;
    PyObject *outcome;
    PySendResult how = PyIter_Send(arguments[1], arguments[2], &outcome);
    if (PyContext_Exit(arguments[0]) < 0) {
        Py_XDECREF(outcome);
        return NULL;
    }
    if (how != PYGEN_RETURN) return outcome;
    Py_XSETREF(stepper->result, outcome);
    return Py_NewRef(stepper);
}

static PyObject *take_result(Stepper *stepper, PyObject *unused) {
    PyObject *result = stepper->result;
    stepper->result = NULL;
    return result ? result : Py_NewRef(Py_None);
}

static void dealloc(Stepper *stepper) {
    Py_XDECREF(stepper->offered);
    Py_XDECREF(stepper->result);
    Py_TYPE(stepper)->tp_free(stepper);
}

static PyMethodDef methods[] = {
    {"offer", (PyCFunction)offer, METH_O, NULL},
    {"send", (PyCFunction)send_in, METH_O, NULL},
    {"resume", (PyCFunction)(void (*)(void))resume, METH_FASTCALL, NULL},
    {"take_result", (PyCFunction)take_result, METH_NOARGS, NULL},
    {NULL},
};

static PyAsyncMethods sending = {.am_send = (sendfunc)step};

PyTypeObject StepperType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "_native.Stepper",
    .tp_basicsize = sizeof(Stepper),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = PyType_GenericNew,
    .tp_dealloc = (destructor)dealloc,
    .tp_as_async = &sending,
    .tp_iter = PyObject_SelfIter,
    .tp_iternext = (iternextfunc)next,
    .tp_methods = methods,
};

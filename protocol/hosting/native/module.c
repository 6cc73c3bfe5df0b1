#include "native.h"

static PyMethodDef functions[] = {
    {"survey", survey, METH_O, NULL},
    {"use_huge_pages", use_huge_pages, METH_O, NULL},
    {NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_native", .m_size = -1, .m_methods = functions};

PyMODINIT_FUNC PyInit__native(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module && (PyModule_AddType(module, &QueueType) < 0 || PyModule_AddType(module, &StepperType) < 0))
        Py_CLEAR(module);
    return module;
}

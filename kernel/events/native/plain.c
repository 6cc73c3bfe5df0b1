// Tests a value for immutability, without copying or hashing the fields of its Structs.
#include <Python.h>
#include <structmember.h>

static inline int is_scalar(PyObject *value) {
    return PyLong_CheckExact(value) || PyUnicode_CheckExact(value) || PyFloat_CheckExact(value) || value == Py_None ||
           PyBool_Check(value) || PyBytes_CheckExact(value);
}

// msgspec freezes a class by giving it a function that refuses assignments. A Struct's fields are slots.
char gridloom_is_plain(PyObject *value, PyObject *frozen, int32_t levels) {
    if (levels == 0) return is_scalar(value);
    if (PyTuple_CheckExact(value)) {
        for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(value); k++) {
            PyObject *item = PyTuple_GET_ITEM(value, k);
            if (!is_scalar(item) && !gridloom_is_plain(item, frozen, levels - 1)) return 0;
        }
        return 1;
    }
    PyTypeObject *type = Py_TYPE(value);
    if (Py_TYPE(type) != Py_TYPE(frozen) || type->tp_setattro != ((PyTypeObject *)frozen)->tp_setattro)
        return is_scalar(value);
    for (; Py_TYPE(type) == Py_TYPE(frozen); type = type->tp_base)
        for (PyMemberDef *slot = type->tp_members; slot && slot->name; slot++) {
            PyObject *field = slot->type == T_OBJECT_EX ? *(PyObject **)((char *)value + slot->offset) : NULL;
            if (field && !is_scalar(field) && !gridloom_is_plain(field, frozen, levels - 1)) return 0;
        }
    return 1;
}

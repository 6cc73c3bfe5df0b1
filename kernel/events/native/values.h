// The primitives that are so short that a call would cost as much as their work.
#pragma once

static inline char gridloom_pack_float(PyObject *buffer, int32_t offset, double value) {
    if (offset < 0 || offset + 9 > PyByteArray_GET_SIZE(buffer)) {
        PyErr_SetString(PyExc_IndexError, "the buffer has no room for a float there");
        return FAILED;
    }
    unsigned char *bytes = (unsigned char *)PyByteArray_AS_STRING(buffer) + offset;
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    unsigned char big_endian[] = {bits >> 56, bits >> 48, bits >> 40, bits >> 32, bits >> 24, bits >> 16, bits >> 8, bits};
    bytes[0] = 0xCB;
    memcpy(bytes + 1, big_endian, sizeof big_endian);
    return DONE;
}

static inline PyObject *gridloom_call_method(PyObject *target, PyObject *name, PyObject *first, PyObject *second) {
    PyObject *arguments[] = {target, first, second};
    return PyObject_VectorcallMethod(name, arguments, 3 | PY_VECTORCALL_ARGUMENTS_OFFSET, NULL);
}

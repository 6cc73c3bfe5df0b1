// Inlines the usual case of indexing a list in compiled code. mypyc's own functions, which are calls, take the rest.
#pragma once
#include <CPy.h>

#ifndef Py_GIL_DISABLED
static inline int in_list(PyObject *list, int64_t index) { return likely((size_t)index < (size_t)Py_SIZE(list)); }

// A tagged integer is twice its value, or odd if it is a pointer to a large one.
static inline int64_t untagged(CPyTagged index) { return index & 1 ? -1 : (int64_t)(index >> 1); }

#define BORROWED(list, k, otherwise) (in_list(list, k) ? PyList_GET_ITEM(list, k) : otherwise)
#define OWNED(list, k, otherwise) (in_list(list, k) ? Py_NewRef(PyList_GET_ITEM(list, k)) : otherwise)

#define CPyList_GetItem(list, k) OWNED(list, untagged(k), CPyList_GetItem(list, k))
#define CPyList_GetItemShort(list, k) OWNED(list, untagged(k), CPyList_GetItemShort(list, k))
#define CPyList_GetItemInt64(list, k) OWNED(list, k, CPyList_GetItemInt64(list, k))
#define CPyList_GetItemBorrow(list, k) BORROWED(list, untagged(k), CPyList_GetItemBorrow(list, k))
#define CPyList_GetItemShortBorrow(list, k) BORROWED(list, untagged(k), CPyList_GetItemShortBorrow(list, k))
#define CPyList_GetItemInt64Borrow(list, k) BORROWED(list, k, CPyList_GetItemInt64Borrow(list, k))
#endif

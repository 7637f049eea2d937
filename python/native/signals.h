/* Ctrl-C and progress, while the library works without the GIL. */
#ifndef KT_PYTHON_SIGNALS_H
#define KT_PYTHON_SIGNALS_H

#include "common/errors.h"

/*
 * A kt_watcher. Now and then, it runs Python's signal handlers and this thread's function for progress. If
 * one raises, its exception stays set and this returns false.
 */
bool poll_python(uint64_t done, uint64_t total, void *data);
/* Sets that function, which may be NULL and stays the caller's. Returns the one before. */
PyObject *swap_progress(PyObject *function);
/* For a caller that is not Python: takes that exception, and has it raised once Python runs again. */
void defer_interruption(const kt_error *error);

#endif

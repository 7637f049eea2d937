#include "native/signals.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

/* Taking the GIL can mean a wait of 5 ms for another thread. */
#define POLL_INTERVAL_MS 50

/* Python runs handlers only there. Any other thread may belong to a library that holds the GIL meanwhile. */
static bool on_main_thread(void)
{
    return gettid() == getpid();
}

static _Thread_local PyObject *progress;

PyObject *swap_progress(PyObject *function)
{
    PyObject *before = progress;
    progress = function;
    return before;
}

bool poll_python(uint64_t done, uint64_t total, void *data)
{
    static _Thread_local int64_t polled_ms;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    int64_t now_ms = (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
    (void)data;
    if (now_ms - polled_ms < POLL_INTERVAL_MS)
        return true;
    polled_ms = now_ms;
    if (!on_main_thread() && !progress)
        return true;
    PyGILState_STATE state = PyGILState_Ensure();
    if (!PyErr_Occurred() && PyErr_CheckSignals() == 0 && progress) {
        /* What the function itself reads is no part of this call. */
        PyObject *function = swap_progress(NULL);
        Py_XDECREF(
            PyObject_CallFunction(function, "KK", (unsigned long long)done, (unsigned long long)total));
        swap_progress(function);
    }
    bool goes_on = !PyErr_Occurred();
    PyGILState_Release(state);
    return goes_on;
}

static int raise_deferred(void *exception)
{
    PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_DECREF(exception);
    return -1;
}

void defer_interruption(const kt_error *error)
{
    if (kt_error_errno(error) != ECANCELED || !on_main_thread())
        return;
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *class, *exception, *traceback;
    PyErr_Fetch(&class, &exception, &traceback);
    PyErr_NormalizeException(&class, &exception, &traceback);
    if (exception && Py_AddPendingCall(raise_deferred, exception) < 0)
        Py_DECREF(exception);
    Py_XDECREF(class);
    Py_XDECREF(traceback);
    PyGILState_Release(state);
}

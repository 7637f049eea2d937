/* How a recording, which runs for long, is steered and says what happens. */
#ifndef KT_RECORD_CONTROL_H
#define KT_RECORD_CONTROL_H

#include "base/error.h"
#include "base/now.h"

#include <stdatomic.h>

struct kt_control {
    atomic_bool stops, saves;                   /* set one, then wake the recording */
    int wake_fd;                                /* an eventfd */
    bool is_quiet;                              /* it tells only of what went wrong */
    atomic_bool has_begun;                      /* a recording sets it once tracing is on */
    void (*tell)(const char *line, void *data); /* any thread may call */
    void *data;
};

/* A signal handler may call it. */
void kt_wake(int event_fd);
void kt_tell(const struct kt_control *control, const char *format, ...) KT_PRINTF(2, 3);
#define KT_TELL_PROGRESS(control, ...) ((control)->is_quiet ? (void)0 : kt_tell(control, __VA_ARGS__))
/* For an error that stops nothing, or none. It is freed. */
void kt_tell_warning(const struct kt_control *control, kt_error *error);
/* Of two errors, the second is told and the first returned. */
kt_error *kt_first_error(const struct kt_control *control, kt_error *first, kt_error *second);

/* The thread takes no signals. It has begun by the return, and `pid` is its id. */
kt_error *kt_start_thread(pthread_t *thread, void *(*run)(void *), void *data, int32_t *pid);

#endif

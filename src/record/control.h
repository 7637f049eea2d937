/* How a recording, which runs for long, is steered and says what happens. */
#ifndef KT_RECORD_CONTROL_H
#define KT_RECORD_CONTROL_H

#include "base/error.h"
#include "base/now.h"

#include <stdatomic.h>

struct kt_control {
    atomic_bool stops, saves;       /* set one, then wake the recording */
    int wake_fd;                    /* an eventfd */
    void (*tell)(const char *line); /* any thread may call */
};

/* A signal handler may call it. */
void kt_wake(int event_fd);
void kt_tell(const struct kt_control *control, const char *format, ...) KT_PRINTF(2, 3);
/* For an error that stops nothing, or none. It is freed. */
void kt_tell_warning(const struct kt_control *control, kt_error *error);
/* Of two errors, the second is told and the first returned. */
kt_error *kt_first_error(const struct kt_control *control, kt_error *first, kt_error *second);

/* The thread takes no signals. */
kt_error *kt_start_thread(pthread_t *thread, void *(*run)(void *), void *data);

#endif

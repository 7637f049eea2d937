#include "record/control.h"

#include "base/text/escape.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>

void kt_wake(int event_fd)
{
    int before = errno;
    eventfd_write(event_fd, 1);
    errno = before;
}

void kt_tell(const struct kt_control *control, const char *format, ...)
{
    struct kt_buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    kt_put_vformat(&text, format, arguments);
    va_end(arguments);
    kt_escape_controls(&text, 0);
    control->tell(kt_buffer_text(&text));
    kt_buffer_free(&text);
}

void kt_tell_warning(const struct kt_control *control, kt_error *error)
{
    if (error)
        kt_tell(control, "warning: %s", kt_error_message(error));
    kt_error_free(error);
}

kt_error *kt_first_error(const struct kt_control *control, kt_error *first, kt_error *second)
{
    if (!first)
        return second;
    if (second && kt_error_errno(second) && kt_error_errno(second) == kt_error_errno(first))
        kt_error_free(second);
    else
        kt_tell_warning(control, second);
    return first;
}

kt_error *kt_start_thread(pthread_t *thread, void *(*run)(void *), void *data)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(thread, NULL, run, data);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = failure;
    return failure ? kt_fail_errno("cannot start a thread") : NULL;
}

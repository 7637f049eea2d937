#include "record/control.h"

#include "base/text/escape.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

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
    control->tell(kt_buffer_text(&text), control->data);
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

struct start {
    void *(*run)(void *);
    void *data;
    int32_t pid;
    sem_t has_begun;
};

static void *begin_thread(void *data)
{
    struct start *start = data;
    void *(*run)(void *) = start->run;
    data = start->data;
    start->pid = gettid();
    sem_post(&start->has_begun);
    return run(data);
}

kt_error *kt_start_thread(pthread_t *thread, void *(*run)(void *), void *data, int32_t *pid)
{
    struct start start = {.run = run, .data = data};
    sigset_t all, before;
    sigfillset(&all);
    sem_init(&start.has_begun, 0, 0);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(thread, NULL, begin_thread, &start);
    while (!failure && sem_wait(&start.has_begun) != 0)
        continue;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    sem_destroy(&start.has_begun);
    *pid = start.pid;
    errno = failure;
    return failure ? kt_fail_errno("cannot start a thread") : NULL;
}

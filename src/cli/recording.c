#include "cli/recording.h"

#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

_Static_assert(KT_RECORD_DURATION >= FIRST_OWN_OPTION, "the parser has the numbers below");

static struct kt_control the_control;

kt_error *handle_recording_option(struct invocation *invocation, int option, const char *argument)
{
    return kt_recording_add_option(invocation->settings, option, argument);
}

kt_error *check_recording(struct invocation *invocation)
{
    return kt_recording_check(invocation->settings, invocation->inputs.count);
}

static kt_error *record_events_of(struct kt_recording *recording, const char *filter)
{
    size_t size = strcspn(filter, "=<>!&~\"'(");
    const char *colon = memrchr(filter, ':', size);
    if (filter[size] || (colon && kt_is_space(colon[1])))
        size = colon ? (size_t)(colon - filter) : 0;
    struct kt_span events = kt_span_trim((struct kt_span){filter, size});
    /* What is no plain name is left to choose among the events recorded. */
    if (!events.size || strcspn(events.data, "*?[.\\") < events.size)
        return NULL;
    const char *text = kt_arena_text(&recording->texts, events);
    KT_NEED(text);
    return kt_request_add(&recording->request, KT_OPTION_EVENTS, text);
}

kt_error *record_events_of_filters(struct invocation *invocation)
{
    for (size_t i = 0; i < invocation->filters.count; i++)
        if (invocation->filters.items[i].kind == KT_FILTER_EXPRESSION)
            KT_TRY(record_events_of(invocation->settings, invocation->filters.items[i].text));
    return NULL;
}

static void handle_signal(int number)
{
    if (number == SIGUSR1)
        the_control.saves = true;
    else if (number != SIGCHLD && number != SIGPIPE && number != SIGXFSZ)
        the_control.stops = true;
    kt_wake(the_control.wake_fd);
}

/* Under nohup a hang-up stays ignored. */
static void install_signal_handlers(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGCHLD, SIGPIPE, SIGXFSZ};
    struct sigaction action = {.sa_handler = handle_signal, .sa_flags = SA_RESTART | SA_NOCLDSTOP}, before;
    for (size_t i = 0; i < KT_COUNT(numbers); i++)
        if (numbers[i] != SIGHUP || (sigaction(SIGHUP, NULL, &before) == 0 && before.sa_handler != SIG_IGN))
            sigaction(numbers[i], &action, NULL);
}

static void tell(const char *line, void *data)
{
    (void)data;
    fprintf(stderr, "kestrace: %s\n", line);
}

static kt_error *hold_program(struct invocation *invocation, bool hides_output)
{
    struct kt_recording *recording = invocation->settings;
    char **argv = KT_NEW(&recording->texts, char *, invocation->inputs.count + 1);
    KT_NEED(argv);
    for (size_t i = 0; i < invocation->inputs.count; i++)
        argv[i] = (char *)invocation->inputs.items[i].path;
    return kt_recording_fork(recording, argv, hides_output);
}

kt_error *begin_recording(struct invocation *invocation, bool hides_output, struct kt_control **control)
{
    struct rlimit files;
    if (invocation->inputs.count)
        KT_TRY(hold_program(invocation, hides_output));
    the_control.tell = tell;
    the_control.is_quiet = ((struct kt_recording *)invocation->settings)->is_quiet;
    if ((the_control.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return kt_fail_errno("cannot begin");
    install_signal_handlers();
    /* Each CPU of each buffer takes two. */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    *control = &the_control;
    return NULL;
}

void end_recording(struct invocation *invocation)
{
    kt_recording_free(invocation->settings);
}

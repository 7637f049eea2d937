/*
 * The recorder works on a thread of its own, which takes no signals. It leaves its own threads' system calls
 * out of the recording, and the caller's must stay in. The caller's thread is left to run the callbacks.
 */
#include "api/record_options.h"
#include "base/buffer.h"
#include "base/text/suggest.h"
#include "record/recorder.h"

#include <kestrace/record.h>

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define WATCH_INTERVAL_MS 50
#define START_INTERVAL_MS 2
#define END_WAIT_MS 2000

struct job {
    const char *path;
    struct kt_record_options options;
    struct kt_recording recording;
    struct kt_control control;
    pthread_mutex_t lock;
    struct kt_buffer lines; /* not told yet, each with a NUL */
    atomic_bool has_ended;
    int end_fd;
    kt_error *error;
};

static kt_error *add_setting(struct kt_recording *recording, struct kt_setting setting)
{
    const struct kt_option *const tables[] = {kt_recording_options, kt_record_command_options};
    struct kt_suggestion suggestion = {kt_span_of(setting.name), NULL, 0};
    for (size_t i = 0; i < KT_COUNT(tables); i++) {
        for (const struct kt_option *option = tables[i]; option->id; option++) {
            bool has_letter = option->id > 0 && option->id == (uint8_t)setting.name[0] && !setting.name[1];
            if (option->name)
                kt_suggest(&suggestion, option->name);
            if (!has_letter && !(option->name && strcmp(option->name, setting.name) == 0))
                continue;
            if (!option->value != !setting.value)
                return kt_fail(KT_BAD_USAGE, "record: '%s' %s", setting.name,
                               option->value ? "needs a value" : "takes no value");
            return kt_recording_add_option(recording, option->id, setting.value);
        }
    }
    return kt_fail_unknown(&suggestion, "option");
}

static void keep_line(const char *line, void *data)
{
    struct job *job = data;
    pthread_mutex_lock(&job->lock);
    kt_put(&job->lines, line, strlen(line) + 1);
    pthread_mutex_unlock(&job->lock);
}

static void tell_lines(struct job *job)
{
    pthread_mutex_lock(&job->lock);
    struct kt_buffer lines = job->lines;
    job->lines = (struct kt_buffer){0};
    pthread_mutex_unlock(&job->lock);
    for (size_t at = 0; job->options.tell && at < lines.size; at += strlen(lines.data + at) + 1)
        job->options.tell(lines.data + at, job->options.data);
    kt_buffer_free(&lines);
}

static void *record(void *data)
{
    struct job *job = data;
    job->error = kt_record(&job->recording.request, job->path, &job->control);
    job->has_ended = true;
    kt_wake(job->end_fd);
    return NULL;
}

/* The command has SIGCHLD for this. The child is left for the recorder to collect. */
static bool has_exited(pid_t pid)
{
    siginfo_t status = {0};
    return pid && waitid(P_PID, (id_t)pid, &status, WEXITED | WNOHANG | WNOWAIT) == 0 && status.si_pid;
}

/* A command that was asked to end would stay a zombie for as long as the caller lives. */
static void collect(pid_t child)
{
    for (int waited = 0; child && waited < END_WAIT_MS && !waitpid(child, NULL, WNOHANG);
         waited += START_INTERVAL_MS)
        poll(NULL, 0, START_INTERVAL_MS);
}

static void watch(struct job *job, pid_t child)
{
    const struct kt_record_options *options = &job->options;
    uint64_t total = (uint64_t)job->recording.request.duration;
    for (int64_t start = 0; !job->has_ended; tell_lines(job)) {
        if (job->control.has_begun && !job->control.stops) {
            start = start ?: kt_steady_time();
            uint64_t done = (uint64_t)(kt_steady_time() - start);
            if (options->watcher &&
                !options->watcher(total ? KT_MIN(done, total) : done, total, options->data))
                job->control.stops = true;
            if (job->control.stops || has_exited(child))
                kt_wake(job->control.wake_fd);
        }
        poll(&(struct pollfd){.fd = job->end_fd, .events = POLLIN}, 1,
             start ? WATCH_INTERVAL_MS : START_INTERVAL_MS);
    }
}

static kt_error *run(struct job *job)
{
    const struct kt_record_options *options = &job->options;
    bool has_command = options->command && options->command[0];
    pthread_t thread;
    int32_t thread_id;
    for (const struct kt_setting *setting = options->settings; setting && setting->name; setting++)
        KT_TRY(add_setting(&job->recording, *setting));
    KT_TRY(kt_recording_check(&job->recording, has_command));
    if (has_command)
        KT_TRY(kt_recording_fork(&job->recording, (char **)options->command, strcmp(job->path, "-") == 0));
    if ((job->control.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0 ||
        (job->end_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return kt_fail_errno("cannot begin");
    job->control.is_quiet = job->recording.is_quiet;
    pid_t child = job->recording.program.pid;
    KT_TRY(kt_start_thread(&thread, record, job, &thread_id));
    watch(job, child);
    pthread_join(thread, NULL);
    tell_lines(job);
    return job->error;
}

kt_error *kt_kernel_record(const char *path, const struct kt_record_options *options)
{
    struct job job = {.path = path,
                      .control = {.wake_fd = -1, .tell = keep_line, .data = &job},
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .end_fd = -1};
    if (!path || !*path)
        return kt_fail(KT_BAD_USAGE, "a recording needs the name of a file to write");
    if (options && options->size < sizeof(job.options))
        return kt_fail(KT_BAD_USAGE, "the options' size must be sizeof(struct kt_record_options)");
    if (options)
        job.options = *options;
    kt_error *error = run(&job);
    pid_t child = job.recording.program.pid;
    kt_recording_free(&job.recording);
    collect(child);
    if (job.control.wake_fd >= 0)
        close(job.control.wake_fd);
    if (job.end_fd >= 0)
        close(job.end_fd);
    pthread_mutex_destroy(&job.lock);
    return error;
}

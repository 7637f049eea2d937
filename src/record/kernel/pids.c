/*
 * In a pid namespace, nothing in /proc tells a task's pid outside. But waiting for a task, even one that is
 * no child, fires sched_process_wait with that pid, and has no other effect.
 */
#include "record/kernel/proc.h"
#include "record/kernel/session.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define NAME_SIZE 16
#define EVENT "events/sched/sched_process_wait/enable"

/* Others wait too, so for the moment we go by a name that no other task has. */
static void wait_for_each(const int32_t *pids, size_t count, const char *name)
{
    char before[NAME_SIZE] = "";
    prctl(PR_GET_NAME, before);
    prctl(PR_SET_NAME, name);
    for (size_t i = 0; i < count; i++)
        if (pids[i])
            waitid(P_PID, (id_t)pids[i], &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT);
    prctl(PR_SET_NAME, before);
}

static kt_error *parse_pids(struct kt_span text, const char *name, int32_t *pids, size_t count)
{
    char key[NAME_SIZE + 16];
    snprintf(key, sizeof(key), "comm=%s pid=", name);
    for (size_t i = 0; i < count; i++) {
        uint64_t pid;
        if (!pids[i])
            continue;
        text = kt_span_after(text, key);
        if (!text.data || !kt_span_parse_digits(&text, 10, &pid) || pid > INT32_MAX)
            return kt_fail(KT_SYSTEM, "its event sched_process_wait did not come");
        if (!pid)
            return kt_fail(KT_BAD_USAGE, "there is no task %d", pids[i]);
        pids[i] = (int32_t)pid;
    }
    return NULL;
}

static kt_error *ask_kernel(struct kt_tracefs *tracefs, const char *folder, int32_t *pids, size_t count)
{
    /* A new instance has the main buffer's, and these change how events are printed. */
    static const char *const options[] = {"options/raw", "options/hex", "options/bin", "options/fields"};
    char name[NAME_SIZE];
    const char *text;
    snprintf(name, sizeof(name), "kt%013" PRIx64, (uint64_t)kt_steady_time() & 0xfffffffffffff);
    for (size_t i = 0; i < KT_COUNT(options); i++)
        if (kt_tracefs_has(tracefs, folder, options[i]))
            KT_TRY(kt_tracefs_write(tracefs, folder, options[i], "0"));
    KT_TRY(kt_tracefs_write(tracefs, folder, EVENT, "1"));
    KT_TRY(kt_tracefs_write(tracefs, folder, "tracing_on", "1"));
    wait_for_each(pids, count, name);
    KT_TRY(kt_tracefs_write(tracefs, folder, "tracing_on", "0"));
    KT_TRY(kt_tracefs_value(tracefs, folder, "trace", &text));
    return parse_pids(kt_span_of(text), name, pids, count);
}

kt_error *kt_session_kernel_pids(struct kt_session *session, int32_t *pids, size_t count)
{
    const char *folder;
    size_t first_step = session->undo.steps.size;
    if (!count || !session->tracefs.is_real || !kt_is_in_pid_namespace())
        return NULL;
    kt_error *error = kt_session_make_own_instance(session, &folder);
    if (!error)
        error = ask_kernel(&session->tracefs, folder, pids, count);
    if (!error)
        error = kt_session_remove_instance(session, folder, first_step);
    return error ? kt_error_at(error, "in this pid namespace, cannot learn the kernel's pids") : NULL;
}

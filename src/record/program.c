#include "record/program.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* The socket closes with no answer when the program has begun. */
static kt_error *ask(const struct kt_program_run *run, const char *text)
{
    int cause = send(run->socket, text, strlen(text) + 1, MSG_NOSIGNAL) < 0 ? errno : 0;
    while (!cause && recv(run->socket, &cause, sizeof(cause), 0) < 0 && errno == EINTR)
        continue;
    errno = cause;
    return cause ? kt_fail_errno("cannot run '%s'", run->name) : NULL;
}

kt_error *kt_program_redirect_markers(const struct kt_program_run *run, const char *marker)
{
    return ask(run, marker);
}

kt_error *kt_program_release(const struct kt_program_run *run)
{
    return ask(run, "");
}

bool kt_program_has_ended(struct kt_program_run *run, const struct kt_control *control)
{
    int status = 0;
    if (!run->pid || waitpid(run->pid, &status, WNOHANG) == 0)
        return false;
    run->pid = 0;
    if (WIFSIGNALED(status))
        kt_tell(control, "%s was ended by signal %d", run->name, WTERMSIG(status));
    else if (WEXITSTATUS(status))
        kt_tell(control, "%s exited with status %d", run->name, WEXITSTATUS(status));
    return true;
}

void kt_program_stop(struct kt_program_run *run)
{
    if (run->pid) {
        kill(run->pid, SIGTERM);
        waitpid(run->pid, NULL, WNOHANG);
    }
    if (run->name)
        close(run->socket);
    *run = (struct kt_program_run){0};
}

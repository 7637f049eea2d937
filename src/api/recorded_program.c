/* The child that becomes the recorded command. record/program.h has the other side. */
#include "api/record_options.h"

#include <errno.h>
#include <limits.h>
#include <mntent.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define CANNOT_RUN 127
#define MOUNT_LIMIT 8

/*
 * Programs write their markers to the main buffer. In a mount namespace of its own, this one finds ours in
 * its place. Only the tracefs mounts stop sharing changes with the rest of the system.
 */
static void redirect_markers(const char *marker)
{
    char *roots[MOUNT_LIMIT], from[PATH_MAX + 8], to[PATH_MAX];
    size_t count = 0;
    struct stat ours, theirs;
    if (stat(marker, &ours) != 0)
        return;
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    for (const struct mntent *entry; mounts && count < MOUNT_LIMIT && (entry = getmntent(mounts));)
        if (strcmp(entry->mnt_type, "tracefs") == 0 && stat(entry->mnt_dir, &theirs) == 0 &&
            theirs.st_dev == ours.st_dev && (roots[count] = strdup(entry->mnt_dir)))
            count++;
    if (mounts)
        endmntent(mounts);
    bool is_apart = count && unshare(CLONE_NEWNS) == 0;
    for (size_t i = 0; i < count; free(roots[i++])) {
        bool is_private = is_apart && mount(NULL, roots[i], NULL, MS_SLAVE, NULL) == 0;
        for (int is_raw = 0; is_private && is_raw < 2; is_raw++) {
            snprintf(from, sizeof(from), "%s%s", marker, is_raw ? "_raw" : "");
            snprintf(to, sizeof(to), "%s/trace_marker%s", roots[i], is_raw ? "_raw" : "");
            mount(from, to, NULL, MS_BIND, NULL);
        }
    }
}

_Noreturn static void become_program(int socket, char **argv, bool hides_output)
{
    for (char marker[PATH_MAX] = "";;) {
        if (recv(socket, marker, sizeof(marker) - 1, 0) <= 0)
            _exit(CANNOT_RUN);
        if (!*marker)
            break;
        redirect_markers(marker);
        send(socket, &(int){0}, sizeof(int), MSG_NOSIGNAL);
    }
    if (hides_output)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    /* Python ignores these, and that would pass to the command. */
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    execvp(argv[0], argv);
    int cause = errno;
    send(socket, &cause, sizeof(cause), MSG_NOSIGNAL);
    _exit(CANNOT_RUN);
}

kt_error *kt_recording_fork(struct kt_recording *recording, char **argv, bool hides_output)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return kt_fail_errno("cannot run '%s'", argv[0]);
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        become_program(ends[1], argv, hides_output);
    }
    kt_error *error = pid < 0 ? kt_fail_errno("cannot run '%s'", argv[0]) : NULL;
    close(ends[1]);
    recording->request.program = &recording->program;
    recording->program = (struct kt_program_run){argv[0], KT_MAX(pid, 0), ends[0]};
    return error;
}

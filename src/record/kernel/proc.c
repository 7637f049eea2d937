#include "record/kernel/proc.h"

#include "base/io/file.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* PROC_PID_INIT_INO, which the kernel keeps fixed so that programs can tell. */
#define FIRST_PID_NAMESPACE 0xeffffffc

bool kt_is_in_pid_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino != FIRST_PID_NAMESPACE;
}

/* 0 after the last. */
static int32_t next_pid(DIR *folder)
{
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (kt_is_digit(entry->d_name[0]))
            return (int32_t)strtol(entry->d_name, NULL, 10);
    return 0;
}

kt_error *kt_proc_each_task(kt_error *(*visit)(int32_t pid, int32_t tgid, void *data), void *data)
{
    kt_error *error = NULL;
    DIR *processes = opendir("/proc");
    for (int32_t tgid; !error && (tgid = next_pid(processes));) {
        char path[32];
        snprintf(path, sizeof(path), "/proc/%d/task", tgid);
        DIR *threads = opendir(path);
        for (int32_t pid; !error && (pid = next_pid(threads));)
            error = visit(pid, tgid, data);
        if (threads)
            closedir(threads);
    }
    if (processes)
        closedir(processes);
    return error;
}

static bool process_has_open(int32_t tgid, const char *ending)
{
    char path[PATH_MAX];
    size_t size = strlen(ending);
    bool is_found = false;
    snprintf(path, sizeof(path), "/proc/%d/fd", tgid);
    DIR *files = opendir(path);
    for (const struct dirent *entry; files && !is_found && (entry = readdir(files));) {
        ssize_t length = readlinkat(dirfd(files), entry->d_name, path, sizeof(path));
        is_found = length >= (ssize_t)size && memcmp(path + length - size, ending, size) == 0;
    }
    if (files)
        closedir(files);
    return is_found;
}

bool kt_proc_has_open(const char *ending)
{
    bool is_found = false;
    DIR *processes = opendir("/proc");
    for (int32_t tgid; !is_found && (tgid = next_pid(processes));)
        is_found = process_has_open(tgid, ending);
    if (processes)
        closedir(processes);
    return is_found;
}

static bool lists_cpu(struct kt_span controllers)
{
    while (controllers.size)
        if (kt_span_is(kt_span_cut(&controllers, ','), "cpu"))
            return true;
    return false;
}

/* The lines are like "3:cpu,cpuacct:/a" and, last, "0::/a". */
bool kt_proc_cgroup(int32_t pid, struct kt_buffer *text, struct kt_proc_cgroup *cgroup)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/cgroup", pid);
    kt_error *error = kt_read_whole(path, SIZE_MAX, text);
    struct kt_span rest = kt_buffer_since(text, error ? text->size : 0);
    kt_error_free(error);
    while (rest.size) {
        struct kt_span line = kt_span_cut(&rest, '\n'), number = kt_span_cut(&line, ':'),
                       controllers = kt_span_cut(&line, ':');
        cgroup->path = line;
        if (kt_span_parse_digits(&number, 10, &cgroup->hierarchy) &&
            (!cgroup->hierarchy || lists_cpu(controllers)))
            return !kt_span_after(line, " (deleted)").data;
    }
    return false;
}

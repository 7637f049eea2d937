#include "record/earlier.h"

#include "base/io/file.h"
#include "engine/trace.h"
#include "formats/journal/journal.h"
#include "formats/tracedat/tracedat.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define COPY_OF(path) copy_of((char[PATH_MAX + 8]){0}, path)

static const char *copy_of(char *copy, const char *path)
{
    snprintf(copy, PATH_MAX + 8, "%s.old", path);
    return copy;
}

static bool has_contents(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && (status.st_size || !S_ISREG(status.st_mode));
}

static kt_error *check_recording(const char *path)
{
    char start[KT_INPUT_START_SIZE];
    struct kt_span found = {start, 0};
    if (!has_contents(path))
        return NULL;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return kt_fail_errno("cannot tell whether %s is a recording, so only --force replaces it", path);
    kt_read_at(fd, 0, start, sizeof(start), &found.size);
    close(fd);
    return kt_tracedat_format.probe(found) || kt_journal_format.probe(found)
               ? NULL
               : kt_fail(KT_SYSTEM,
                         "%s exists and is no recording; choose another name, or --force replaces it", path);
}

kt_error *kt_check_replaceable(const char *path)
{
    KT_TRY(check_recording(path));
    return has_contents(path) ? check_recording(COPY_OF(path)) : NULL;
}

bool kt_is_worth_keeping(const char *path)
{
    kt_trace *trace = NULL;
    if (!has_contents(path))
        return false;
    struct kt_open_options options = {.size = sizeof(options), .threads = 1, .no_cache = true};
    kt_error *error =
        kt_trace_open_as((const struct kt_format *[]){&kt_tracedat_format, &kt_journal_format, NULL}, &path,
                         1, &options, &trace);
    /* What cannot be opened, or has a notice, may hold anything. */
    bool is_worth =
        error || trace->lane_count || trace->sources->has_report || kt_trace_notice(trace, 0, NULL);
    kt_trace_close(trace);
    kt_error_free(error);
    return is_worth;
}

kt_error *kt_keep_earlier(const char *path, const struct kt_control *control)
{
    const char *copy = COPY_OF(path);
    if (!has_contents(path) ||
        (has_contents(copy) && !kt_is_worth_keeping(path) && kt_is_worth_keeping(copy)))
        return NULL;
    if (rename(path, copy) != 0)
        return kt_fail_errno("cannot keep the earlier %s as %s", path, copy);
    KT_TELL_PROGRESS(control, "the earlier %s is now %s", path, copy);
    return NULL;
}

kt_error *kt_unused_name(const char *stem, const char *suffix, char **name)
{
    for (unsigned number = 1;; number++) {
        char *made;
        KT_NEED(asprintf(&made, "%s%s%s%.0u", stem, suffix, number > 1 ? "." : "", number > 1 ? number : 0) >=
                0);
        if (lstat(made, &(struct stat){0}) != 0) {
            *name = made;
            return NULL;
        }
        free(made);
    }
}

#include "base/error.h"

#include "base/buffer.h"
#include "base/text/escape.h"

#include <errno.h>
#include <inttypes.h>

struct kt_error {
    kt_cause cause;
    int number;
    const char *message;
};

static const kt_error no_memory = {KT_NO_MEMORY, 0, "out of memory"};

/* The brackets keep the analyser's macros of the same names away. */
kt_error *(kt_no_memory)(void)
{
    return (kt_error *)&no_memory;
}

static kt_error *make(kt_cause cause, int number, const char *suffix, const char *format, va_list arguments)
{
    struct kt_buffer text = {0};
    kt_put_vformat(&text, format, arguments);
    if (suffix)
        kt_put_format(&text, ": %s", suffix);
    /* Messages quote traces, and end up on terminals. */
    kt_escape_controls(&text, 0);
    kt_put_char(&text, '\0');
    kt_error *error = text.failed ? NULL : malloc(sizeof(*error) + text.size);
    if (error)
        *error = (kt_error){cause, number, memcpy(error + 1, text.data, text.size)};
    kt_buffer_free(&text);
    return error ? error : kt_no_memory();
}

kt_error *(kt_fail)(kt_cause cause, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    kt_error *error = make(cause, 0, NULL, format, arguments);
    va_end(arguments);
    return error;
}

kt_error *(kt_fail_errno)(const char *format, ...)
{
    int number = errno;
    char meaning[128];
    va_list arguments;
    va_start(arguments, format);
    kt_error *error =
        make(KT_SYSTEM, number, strerror_r(number, meaning, sizeof(meaning)), format, arguments);
    va_end(arguments);
    return error;
}

kt_error *(kt_fail_shrunk)(const char *path, uint64_t size)
{
    kt_error *error =
        kt_fail(KT_SYSTEM, "%s: at byte %" PRIu64 ": the file shrank while it was being read", path, size);
    if (error != &no_memory)
        error->number = ENODATA;
    return error;
}

bool kt_is_shrinkage(const kt_error *error)
{
    return error && error->number == ENODATA;
}

kt_error *kt_error_at(kt_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    kt_error *placed = make(error->cause, error->number, error->message, format, arguments);
    va_end(arguments);
    kt_error_free(error);
    return placed;
}

kt_cause kt_error_cause(const kt_error *error)
{
    return error->cause;
}

int kt_error_errno(const kt_error *error)
{
    return error->number;
}

const char *kt_error_message(const kt_error *error)
{
    return error->message;
}

void kt_error_free(kt_error *error)
{
    if (error != &no_memory)
        free(error);
}

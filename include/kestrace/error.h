/* A call that can fail returns NULL on success, or an error that the caller frees. */
#ifndef KESTRACE_ERROR_H
#define KESTRACE_ERROR_H

#ifdef __cplusplus
#define KT_API extern "C" __attribute__((visibility("default")))
#else
#define KT_API __attribute__((visibility("default")))
#endif

typedef struct kt_error kt_error;

typedef enum kt_cause {
    KT_NO_MEMORY = 1,
    KT_SYSTEM,    /* the operating system refused: see kt_error_errno() */
    KT_BAD_INPUT, /* not a trace, or too damaged to open, or past a documented limit */
    KT_BAD_USAGE, /* a wrong argument, such as a filter that does not compile */
} kt_cause;

KT_API kt_cause kt_error_cause(const kt_error *error);
/* The errno behind a KT_SYSTEM error, else 0. */
KT_API int kt_error_errno(const kt_error *error);
/* Names the file, the place and the cause. Valid until the error is freed. */
KT_API const char *kt_error_message(const kt_error *error);
/* Accepts NULL, as do all the calls that close or free. */
KT_API void kt_error_free(kt_error *error);

#endif

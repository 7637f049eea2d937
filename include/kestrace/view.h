/*
 * A view is a list of filters on a trace. An event must pass each kind of filter in the list; several of one
 * kind are alternatives. Any thread may change a view; a cursor takes up the change at its next call.
 */
#ifndef KESTRACE_VIEW_H
#define KESTRACE_VIEW_H

#include <kestrace/trace.h>

typedef struct kt_view kt_view;

/* Each takes the text of its command-line option: see docs/selection.md. */
typedef enum kt_filter_kind {
    KT_FILTER_EVENT,          /* -e */
    KT_FILTER_NOT_EVENT,      /* -v -e */
    KT_FILTER_EXPRESSION,     /* -F */
    KT_FILTER_NOT_EXPRESSION, /* -v -F */
    KT_FILTER_CPU,
    KT_FILTER_PID,
    KT_FILTER_COMM,
    KT_FILTER_BUFFER,
    KT_FILTER_FROM,
    KT_FILTER_TO,
    KT_FILTER_GREP,
} kt_filter_kind;

struct kt_filter {
    kt_filter_kind kind;
    const char *text;
    /* 0 drops the events that do not pass. One bit, 1 to 128, keeps them and sets that bit in their marks. */
    unsigned mark;
};

KT_API kt_error *kt_view_create(kt_trace *trace, kt_view **view);
/* Close its cursors first. */
KT_API void kt_view_free(kt_view *view);

/* Appends a copy of the filter. On an error, the view stays as it was; so too for the next call. */
KT_API kt_error *kt_view_add(kt_view *view, struct kt_filter filter);
KT_API kt_error *kt_view_remove(kt_view *view, size_t index);
KT_API void kt_view_clear(kt_view *view);
/* False past the last. The text is valid until that filter is removed. */
KT_API bool kt_view_get(kt_view *view, size_t index, struct kt_filter *filter);

#endif

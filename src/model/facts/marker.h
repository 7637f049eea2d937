/*
 * Messages that programs and drivers write to the trace. Android's atrace gave some of them a meaning, and
 * OpenHarmony's HiTrace follows it. This is the one parser of that syntax, whatever format holds the message:
 *
 *     B|PROCESS|NAME            E[|PROCESS]               a slice on the thread that writes it
 *     S|PROCESS|NAME|COOKIE     F|PROCESS|NAME|COOKIE     an asynchronous slice
 *     G|PROCESS|TRACK|NAME|COOKIE                         the same, on a named track
 *     H|PROCESS|TRACK[|NAME]|COOKIE
 *     I|PROCESS|NAME            N|PROCESS|TRACK|NAME      an instant
 *     C|PROCESS|NAME|VALUE                                a counter
 *
 * An asynchronous slice's ends match by process, cookie and track, or by name where there is no track. The
 * end of one on a track need not repeat the name.
 */
#ifndef KT_MODEL_FACTS_MARKER_H
#define KT_MODEL_FACTS_MARKER_H

#include "model/event.h"

enum kt_marker_kind {
    KT_MARKER_PLAIN,
    KT_MARKER_BEGIN = 'B',
    KT_MARKER_END = 'E',
    KT_MARKER_INSTANT = 'I',
    KT_MARKER_COUNTER = 'C',
    KT_MARKER_ASYNC_BEGIN = 'S',
    KT_MARKER_ASYNC_END = 'F',
};

struct kt_marker {
    enum kt_marker_kind kind;
    int32_t process;
    struct kt_span text; /* all of it, with no final newline */
    struct kt_span name;
    struct kt_span track;  /* of an asynchronous slice or an instant on a named track; else empty */
    struct kt_span number; /* a counter's value, or the cookie of an asynchronous slice, as valid JSON */
};

static inline bool kt_is_marker(const kt_type *type)
{
    return type->fact.kind == KT_FACT_MESSAGE || type->fact.kind == KT_FACT_MARKER;
}

/* It may point into the text of the event's scratch. */
struct kt_marker kt_marker_of(const kt_event *event);
/* The same for a message by itself. */
struct kt_marker kt_marker_parse(struct kt_span text);

#endif

/* A logger's folder: what its segments are called, and how each stands to the one before. */
#ifndef KT_JOURNAL_LOG_FOLDER_H
#define KT_JOURNAL_LOG_FOLDER_H

#include "base/buffer.h"
#include "base/error.h"

#define KT_SEALED_SUFFIX ".dat"
#define KT_OPEN_SUFFIX ".journal"

/* As in 00000042-20260131T235959Z-1a2b3c4d.dat. */
struct kt_segment_name {
    uint64_t number;
    struct kt_span layout; /* the same where one boot, one set of buffers and one set of formats hold */
    struct kt_span stem;   /* all but the suffix */
    bool is_sealed;
};

/* For a file's name or its path. */
bool kt_segment_name_parse(const char *path, struct kt_segment_name *name);
/* All but the suffix, for a segment that begins now. */
void kt_put_segment_stem(struct kt_buffer *out, uint64_t number, uint32_t layout);

struct kt_log_place {
    int64_t boot;   /* stands for one boot and one clock */
    int64_t wall;   /* nanoseconds from 1970 to that clock's zero */
    int64_t offset; /* added to its times, so that they come after those of earlier boots */
    int64_t end;    /* the clock at the last flush */
    bool follows;   /* no event was left out since the segment before */
};

/* On one line, as words of key=value. */
void kt_put_log_place(struct kt_buffer *out, const struct kt_log_place *place);
struct kt_log_place kt_log_place_parse(struct kt_span text);

#endif

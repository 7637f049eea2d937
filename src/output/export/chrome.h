/*
 * Chrome's JSON has only processes and threads. So each kind of track is a made-up process, and each of its
 * tracks a made-up thread, with numbers that no real one has.
 */
#ifndef KT_OUTPUT_EXPORT_CHROME_H
#define KT_OUTPUT_EXPORT_CHROME_H

#include "base/text/digits.h"
#include "base/text/escape.h"
#include "output/export/export.h"

#define KT_MADE_UP_PROCESSES 1000000000U
#define KT_MADE_UP_THREADS 1100000000U
#define KT_KINDS_PER_MACHINE 16
/* Each made-up process has a range of thread ids: its CPUs' or streams', then one for each pid of Linux. */
#define KT_MADE_UP_PLACES (1U << 17)
#define KT_THREADS_PER_KIND (KT_MADE_UP_PLACES + (1U << 22))
#define KT_COUNTER_KIND KT_TRACK_KIND_COUNT

KT_HOT_INLINE bool kt_is_real_thread(struct kt_track_key track)
{
    return track.kind == KT_TRACK_THREAD && track.owner == KT_TRACK_OF_TASK && !track.machine;
}

KT_HOT_INLINE uint32_t kt_made_up_process(uint32_t machine, unsigned kind)
{
    return KT_MADE_UP_PROCESSES + machine * KT_KINDS_PER_MACHINE + kind;
}

/* `process` counts only for a real thread. */
KT_HOT_INLINE uint32_t kt_chrome_pid(struct kt_track_key track, int32_t process)
{
    return kt_is_real_thread(track) ? (uint32_t)process : kt_made_up_process(track.machine, track.kind);
}

KT_HOT_INLINE uint32_t kt_chrome_tid(struct kt_track_key track)
{
    uint32_t ranges = (INT32_MAX - KT_MADE_UP_THREADS) / KT_THREADS_PER_KIND;
    uint32_t range = ((uint32_t)track.machine * KT_TRACK_KIND_COUNT + track.kind) % ranges;
    uint32_t first = track.owner == KT_TRACK_OF_TASK  ? KT_MADE_UP_PLACES
                     : track.owner == KT_TRACK_OF_CPU ? 1
                                                      : KT_MADE_UP_PLACES / 2;
    return (uint32_t)track.number +
           (kt_is_real_thread(track) ? 0 : KT_MADE_UP_THREADS + range * KT_THREADS_PER_KIND + first);
}

#define KT_WRITE_LITERAL(at, text) ((char *)mempcpy(at, text, sizeof(text) - 1))
#define KT_PUT_LITERAL(out, text) kt_put(out, text, sizeof(text) - 1)

KT_HOT_INLINE char *kt_write_microseconds(char *at, int64_t time)
{
    uint64_t size = kt_magnitude(time);
    *at = '-';
    at = kt_write_unsigned(at + (time < 0), size / 1000);
    *at++ = '.';
    return kt_write_fixed(at, (uint32_t)(size % 1000), 3);
}

/* Every entry follows another, since the file starts with one of its own. It ends where its name goes. */
KT_HOT_INLINE void kt_chrome_begin_entry(struct kt_buffer *out, char phase, int64_t time, uint32_t pid,
                                         uint32_t tid)
{
    char *at = kt_buffer_reserve(out, 64 + 3 * KT_NUMBER_MAX);
    if (!at)
        return;
    at = KT_WRITE_LITERAL(at, ",\n{\"ph\":\"");
    *at++ = phase;
    at = kt_write_microseconds(KT_WRITE_LITERAL(at, "\",\"ts\":"), time);
    at = kt_write_unsigned(KT_WRITE_LITERAL(at, ",\"pid\":"), pid);
    at = kt_write_unsigned(KT_WRITE_LITERAL(at, ",\"tid\":"), tid);
    kt_buffer_commit(out, KT_WRITE_LITERAL(at, ",\"name\":"));
}

/* A marker's named track. Asynchronous entries with the same scope belong together. */
static inline void kt_chrome_put_track(struct kt_buffer *out, struct kt_span track)
{
    if (!track.size)
        return;
    KT_PUT_LITERAL(out, ",\"scope\":");
    kt_put_json_string(out, track);
}

/* Writes the start of the file, and the spans. */
kt_error *kt_chrome_put_spans(struct kt_export *export);

#endif

/*
 * Track events become markers in atrace's syntax (model/facts/marker.h). That takes two steps. Names must be
 * looked up in the file's order, while their sequence still has them. But a track may be described after its
 * events, and an end says only that the track's latest slice is over; so the text is written once the events
 * are sorted.
 */
#include "base/text/digits.h"
#include "formats/perfetto/survey/survey.h"

#include <inttypes.h>

enum {
    TRACK_UUID = 1,
    TRACK_NAME,
    TRACK_PROCESS,
    TRACK_THREAD,
    TRACK_PARENT,
    TRACK_COUNTER = 8,
    TRACK_STATIC_NAME = 10,
    TRACK_ATRACE_NAME = 13,
    TRACK_DESCRIPTION
};
enum { TASK_PID = 1, THREAD_TID, THREAD_NAME = 5, THREAD_START_TIME, PROCESS_NAME = 6 };
enum { COUNTER_UNIT = 4, COUNTER_IS_INCREMENTAL };
enum {
    EVENT_TIME_STEP = 1,
    EVENT_CATEGORY_IID = 3,
    EVENT_ANNOTATION,
    EVENT_LEGACY = 6,
    EVENT_TYPE = 9,
    EVENT_NAME_IID,
    EVENT_TRACK,
    EVENT_TIME = 16,
    EVENT_CATEGORY = 22,
    EVENT_NAME,
    EVENT_VALUE = 30,
    EVENT_REAL_VALUE = 44
};
enum {
    LEGACY_NAME_IID = 1,
    LEGACY_PHASE,
    LEGACY_DURATION,
    LEGACY_ID = 6,
    LEGACY_LOCAL_ID = 10,
    LEGACY_GLOBAL_ID,
    LEGACY_PID = 18,
    LEGACY_TID
};
enum {
    ARGUMENT_NAME_IID = 1,
    ARGUMENT_BOOL,
    ARGUMENT_UNSIGNED,
    ARGUMENT_SIGNED,
    ARGUMENT_REAL,
    ARGUMENT_TEXT,
    ARGUMENT_POINTER,
    ARGUMENT_JSON = 9,
    ARGUMENT_NAME,
    ARGUMENT_MEMBER,
    ARGUMENT_ITEM,
    ARGUMENT_TEXT_IID = 17
};
enum { INTERNED_CATEGORY = 1, INTERNED_NAME, INTERNED_ARGUMENT_NAME, INTERNED_ARGUMENT_TEXT = 29 };
enum { DEFAULTS_TRACK_EVENT = 11 };

/* Our export says this of the tracks that repeat what its kernel events hold. */
#define DRAWN_TRACK "Drawn by Kestrace"
#define DEPTH_LIMIT 32
/* For the category and the arguments, which a 16-bit __data_loc must reach. */
#define TEXT_LIMIT 30000

struct track {
    uint64_t uuid, parent, unit;
    int32_t pid, tid;
    const char *name;
    bool is_incremental, is_drawn;
    uint32_t number, depth;
};

/* Its category, its arguments and its name follow. */
struct waiting {
    uint64_t track, value; /* a counter's, or the cookie of a slice that has one */
    int32_t pid, tid;
    uint16_t category_size, arguments_size;
    char letter;
    bool is_real;
};

/* What an event's own fields say. */
struct event {
    struct waiting waiting;
    struct kt_span name, legacy;
    bool has_track, has_details;
    int64_t time;
};

static kt_error *find_track(struct kt_perfetto_survey *survey, uint64_t uuid, struct track **track)
{
    struct kt_map_slot *slot = kt_map_insert(&survey->tracks, uuid);
    KT_NEED(slot);
    if (!(*track = slot->pointer)) {
        KT_NEED(*track = slot->pointer = KT_NEW(&survey->arena, struct track, 1));
        **track =
            (struct track){.uuid = uuid, .unit = 1, .name = "", .number = (uint32_t)survey->tracks.count};
    }
    return NULL;
}

static kt_error *learn_thread(struct kt_perfetto_survey *survey, struct kt_span thread, int32_t *pid,
                              int32_t *tid)
{
    *pid = (int32_t)kt_pb_find(thread, TASK_PID).value;
    *tid = (int32_t)kt_pb_find(thread, THREAD_TID).value;
    return kt_perfetto_learn_task(survey->perfetto, *tid, kt_pb_find(thread, THREAD_NAME).bytes, *pid);
}

static kt_error *learn_process(struct kt_perfetto_survey *survey, struct kt_span process, int32_t *pid)
{
    *pid = (int32_t)kt_pb_find(process, TASK_PID).value;
    bool has_name = kt_task_saved_name(&survey->perfetto->source->task_names, *pid);
    return kt_perfetto_learn_task(survey->perfetto, *pid,
                                  has_name ? kt_span_of("") : kt_pb_find(process, PROCESS_NAME).bytes, *pid);
}

kt_error *kt_survey_track(struct kt_perfetto_survey *survey, struct kt_span descriptor)
{
    struct track *track;
    KT_TRY(find_track(survey, kt_pb_find(descriptor, TRACK_UUID).value, &track));
    for (struct kt_pb_field field; kt_pb_next(&descriptor, &field);) {
        bool is_name = field.number == TRACK_NAME || field.number == TRACK_STATIC_NAME ||
                       field.number == TRACK_ATRACE_NAME;
        if (is_name && !kt_span_is(field.bytes, track->name))
            KT_NEED(track->name = kt_arena_text(&survey->arena, field.bytes));
        else if (field.number == TRACK_THREAD)
            KT_TRY(learn_thread(survey, field.bytes, &track->pid, &track->tid));
        else if (field.number == TRACK_PROCESS)
            KT_TRY(learn_process(survey, field.bytes, &track->pid));
        else if (field.number == TRACK_PARENT)
            track->parent = field.value;
        else if (field.number == TRACK_DESCRIPTION)
            track->is_drawn = kt_span_starts(field.bytes, DRAWN_TRACK);
        if (field.number == TRACK_COUNTER) {
            track->unit = kt_pb_find(field.bytes, COUNTER_UNIT).value ?: 1;
            track->is_incremental = kt_pb_find(field.bytes, COUNTER_IS_INCREMENTAL).value;
        }
    }
    return NULL;
}

/* Before tracks had descriptors, a sequence was one thread's. */
kt_error *kt_survey_thread(struct kt_perfetto_survey *survey, struct kt_perfetto_sequence *sequence,
                           struct kt_span descriptor)
{
    struct kt_sequence_state *state = kt_state_of(sequence);
    state->last_time = (int64_t)(1000 * kt_pb_find(descriptor, THREAD_START_TIME).value);
    return learn_thread(survey, descriptor, &state->pid, &state->tid);
}

static struct kt_span interned_text(const struct kt_perfetto_sequence *sequence, uint32_t field, uint64_t iid)
{
    return kt_pb_find(kt_find_interned(sequence, field, iid), 2).bytes;
}

static double real_of(uint64_t bits)
{
    double real;
    memcpy(&real, &bits, sizeof(real));
    return real;
}

static void put_real(struct kt_buffer *out, double real)
{
    size_t start = out->size;
    kt_put_format(out, "%.15g", real);
    /* The caller's locale may have another decimal point. */
    char *comma = out->failed ? NULL : memchr(out->data + start, ',', out->size - start);
    if (comma)
        *comma = '.';
}

static void put_argument(const struct kt_perfetto_sequence *sequence, struct kt_span message, unsigned depth,
                         struct kt_buffer *out)
{
    struct kt_pb_field iid = kt_pb_find(message, ARGUMENT_NAME_IID);
    struct kt_span name = iid.number ? interned_text(sequence, INTERNED_ARGUMENT_NAME, iid.value)
                                     : kt_pb_find(message, ARGUMENT_NAME).bytes;
    const char *closer = "";
    kt_put_span(out, name);
    kt_put_text(out, name.size ? "=" : "");
    for (struct kt_pb_field field;
         depth < DEPTH_LIMIT && out->size < 4 * (size_t)TEXT_LIMIT && kt_pb_next(&message, &field);) {
        if (field.number == ARGUMENT_BOOL) {
            kt_put_text(out, field.value ? "true" : "false");
        } else if (field.number == ARGUMENT_UNSIGNED || field.number == ARGUMENT_POINTER) {
            kt_put_format(out, field.number == ARGUMENT_POINTER ? "0x%" PRIx64 : "%" PRIu64, field.value);
        } else if (field.number == ARGUMENT_SIGNED) {
            kt_put_signed(out, (int64_t)field.value);
        } else if (field.number == ARGUMENT_REAL) {
            put_real(out, real_of(field.value));
        } else if (field.number == ARGUMENT_TEXT || field.number == ARGUMENT_JSON) {
            kt_put_span(out, field.bytes);
        } else if (field.number == ARGUMENT_TEXT_IID) {
            kt_put_span(out, interned_text(sequence, INTERNED_ARGUMENT_TEXT, field.value));
        } else if (field.number == ARGUMENT_MEMBER || field.number == ARGUMENT_ITEM) {
            kt_put_text(out, *closer ? " " : field.number == ARGUMENT_ITEM ? "[" : "{");
            closer = field.number == ARGUMENT_ITEM ? "]" : "}";
            put_argument(sequence, field.bytes, depth + 1, out);
        }
    }
    kt_put_text(out, closer);
}

static uint16_t end_text(struct kt_buffer *out, size_t start)
{
    out->size = KT_MIN(out->size, start + TEXT_LIMIT);
    return (uint16_t)(out->size - start);
}

static void put_details(const struct kt_perfetto_sequence *sequence, struct kt_span message,
                        struct waiting *waiting, struct kt_buffer *out)
{
    struct kt_pb_field field;
    size_t start = out->size;
    struct kt_pb_numbers iids = {.rest = message, .field = EVENT_CATEGORY_IID};
    for (uint64_t iid; out->size - start < TEXT_LIMIT && kt_pb_next_number(&iids, &iid);) {
        kt_put_text(out, out->size > start ? "," : "");
        kt_put_span(out, interned_text(sequence, INTERNED_CATEGORY, iid));
    }
    for (struct kt_span rest = message; kt_pb_next(&rest, &field);) {
        if (field.number != EVENT_CATEGORY)
            continue;
        kt_put_text(out, out->size > start ? "," : "");
        kt_put_span(out, field.bytes);
    }
    waiting->category_size = end_text(out, start);
    start = out->size;
    for (struct kt_span rest = message; out->size - start < TEXT_LIMIT && kt_pb_next(&rest, &field);) {
        if (field.number != EVENT_ANNOTATION)
            continue;
        kt_put_text(out, out->size > start ? " " : "");
        put_argument(sequence, field.bytes, 0, out);
    }
    waiting->arguments_size = end_text(out, start);
}

static void parse_event(const struct kt_perfetto_sequence *sequence, struct kt_span message,
                        struct event *event)
{
    struct kt_sequence_state *state = kt_state_of(sequence);
    for (struct kt_pb_field field; kt_pb_next(&message, &field);) {
        switch (field.number) {
        case EVENT_TYPE:
            event->waiting.letter = "\0BEIC"[field.value <= 4 ? field.value : 0];
            break;
        case EVENT_TRACK:
            event->waiting.track = field.value;
            event->has_track = true;
            break;
        case EVENT_NAME:
        case EVENT_NAME_IID:
            event->name = field.number == EVENT_NAME ? field.bytes
                                                     : interned_text(sequence, INTERNED_NAME, field.value);
            break;
        case EVENT_VALUE:
        case EVENT_REAL_VALUE:
            event->waiting.value = field.value;
            event->waiting.is_real = field.number == EVENT_REAL_VALUE;
            break;
        case EVENT_TIME_STEP:
            event->time = state->last_time = kt_wrapping_add(state->last_time, (int64_t)(1000 * field.value));
            break;
        case EVENT_TIME:
            event->time = (int64_t)(1000 * field.value);
            break;
        case EVENT_LEGACY:
            event->legacy = field.bytes;
            break;
        default:
            event->has_details |= field.number == EVENT_CATEGORY || field.number == EVENT_CATEGORY_IID ||
                                  field.number == EVENT_ANNOTATION;
        }
    }
}

/* Chrome's older events have the phases of its JSON. Returns the duration of a whole slice, or -1. */
static int64_t parse_legacy(const struct kt_perfetto_sequence *sequence, struct event *event)
{
    static const char phases[] = "BEXIiRnbeSF", letters[] = "BEBIIIISFSF";
    struct waiting *waiting = &event->waiting;
    uint64_t phase = kt_pb_find(event->legacy, LEGACY_PHASE).value;
    const char *found = phase <= INT8_MAX ? memchr(phases, (int)phase, sizeof(phases) - 1) : NULL;
    int64_t duration = -1;
    if (found && !waiting->letter)
        waiting->letter = letters[found - phases];
    for (struct kt_pb_field field; kt_pb_next(&event->legacy, &field);) {
        if (field.number == LEGACY_NAME_IID)
            event->name = interned_text(sequence, INTERNED_NAME, field.value);
        else if (field.number == LEGACY_DURATION && phase == 'X')
            duration = (int64_t)(1000 * field.value);
        else if (field.number == LEGACY_ID || field.number == LEGACY_LOCAL_ID ||
                 field.number == LEGACY_GLOBAL_ID)
            waiting->value = field.value & INT64_MAX;
        else if (field.number == LEGACY_PID || field.number == LEGACY_TID)
            *(field.number == LEGACY_PID ? &waiting->pid : &waiting->tid) = (int32_t)field.value;
        if (field.number == LEGACY_TID)
            waiting->track = 0;
    }
    return duration;
}

static kt_error *add_waiting(struct kt_perfetto_survey *survey, const struct kt_perfetto_sequence *sequence,
                             struct event *event, struct kt_span message)
{
    struct kt_buffer *out = &survey->note;
    kt_survey_begin_unsorted(survey, KT_TRACK_LANES, -1);
    size_t start = out->size;
    kt_put(out, &event->waiting, sizeof(event->waiting));
    put_details(sequence, message, &event->waiting, out);
    kt_put_span(out, event->name);
    KT_NEED(!out->failed);
    memcpy(out->data + start, &event->waiting, sizeof(event->waiting));
    return kt_survey_end_unsorted(survey, event->time);
}

kt_error *kt_survey_track_event(struct kt_perfetto_survey *survey, const struct kt_packet *packet,
                                const struct kt_followed *followed)
{
    const struct kt_perfetto_sequence *sequence = followed->sequence;
    struct kt_sequence_state *state = kt_state_of(sequence);
    struct event event = {
        .waiting = {.pid = state->pid, .tid = state->tid}, .name = kt_span_of(""), .time = followed->time};
    parse_event(sequence, packet->body, &event);
    if (!event.has_track)
        event.waiting.track =
            kt_pb_find(kt_pb_find(kt_buffer_since(&sequence->defaults, 0), DEFAULTS_TRACK_EVENT).bytes,
                       EVENT_TRACK)
                .value;
    int64_t duration = event.legacy.size ? parse_legacy(sequence, &event) : -1;
    const struct track *track = kt_map_pointer(&survey->tracks, event.waiting.track);
    survey->other_packets += !event.waiting.letter;
    if (!event.waiting.letter || (track && track->is_drawn))
        return NULL;
    if (event.waiting.letter == 'C' && track && track->is_incremental && !event.waiting.is_real) {
        KT_NEED(kt_map_add(&state->counters, track->uuid, event.waiting.value));
        event.waiting.value = kt_map_find(&state->counters, track->uuid)->number;
    }
    KT_TRY(add_waiting(survey, sequence, &event, event.has_details ? packet->body : kt_span_of("")));
    event.waiting.letter = 'E';
    event.time = kt_wrapping_add(event.time, duration);
    return duration < 0 ? NULL : add_waiting(survey, sequence, &event, kt_span_of(""));
}

/* A bar would end the name, where the marker has more after it. */
static void put_name(struct kt_buffer *out, struct kt_span name, bool is_last)
{
    size_t start = out->size;
    name = kt_span_trim(name);
    kt_put_span(out, name.size ? name : kt_span_of("(unnamed)"));
    for (size_t at = start; at < out->size; at++)
        if (!out->data[at] || (out->data[at] == '|' && !is_last))
            out->data[at] = out->data[at] ? '/' : ' ';
    kt_put_text(out, is_last ? "" : "|");
}

/* A track is its nearest described ancestor's, and is named by the nearest that has a name. */
static struct kt_span find_owner(const struct kt_perfetto_survey *survey, const struct track *track,
                                 struct waiting *waiting)
{
    const char *name = "";
    for (unsigned depth = 0; track && depth < DEPTH_LIMIT; depth++) {
        name = *name ? name : track->name;
        if (track->pid || track->tid || (track->uuid && !track->parent)) {
            waiting->pid = track->pid;
            waiting->tid = track->tid;
            break;
        }
        track = track->parent ? kt_map_pointer(&survey->tracks, track->parent) : NULL;
    }
    return kt_span_of(name);
}

static void put_counter(const struct track *track, const struct waiting *waiting, struct kt_buffer *out)
{
    double real = real_of(waiting->value) * (double)track->unit;
    if (waiting->is_real)
        put_real(out, real);
    else
        kt_put_signed(out, (int64_t)(waiting->value * track->unit));
}

static void put_marker(struct track *track, struct kt_span track_name, const struct waiting *waiting,
                       struct kt_span name, struct kt_buffer *out)
{
    char letter = waiting->letter;
    bool is_on_thread = track->tid || (!track->uuid && waiting->tid),
         has_cookie = letter == 'S' || letter == 'F';
    if (!is_on_thread && !has_cookie && letter != 'C')
        letter = (char)(letter == 'B' ? 'G' : letter == 'E' ? 'H' : 'N');
    kt_put_char(out, letter);
    kt_put_char(out, '|');
    kt_put_unsigned(out, (uint32_t)KT_MAX(waiting->pid, 0));
    if (letter == 'E')
        return;
    kt_put_char(out, '|');
    if (letter == 'G' || letter == 'H' || letter == 'N' || letter == 'C')
        put_name(out, letter == 'C' && !track_name.size ? name : track_name, false);
    if (letter != 'H' && letter != 'C')
        put_name(out, name, letter != 'G' && !has_cookie);
    /* Slices on one track nest, so the track and the depth make a cookie. An end with no slice matches none.
     */
    if (letter == 'G' || letter == 'H')
        kt_put_unsigned(out, (uint64_t)track->number * 1000000 + (letter == 'G'  ? ++track->depth
                                                                  : track->depth ? track->depth--
                                                                                 : 0));
    else if (letter == 'C')
        put_counter(track, waiting, out);
    else if (has_cookie)
        kt_put_unsigned(out, waiting->value);
}

kt_error *kt_put_track_event(struct kt_perfetto_survey *survey, int64_t time, struct kt_span bytes,
                             struct kt_buffer *out)
{
    struct waiting waiting;
    struct track *track;
    if (!bytes.size) {
        kt_put_loss_note(out, time, -1);
        return NULL;
    }
    if (!survey->track_shape) {
        KT_TRY(kt_survey_own_shape(survey, KT_TRACK_EVENTS, kt_span_of("track_event"), false,
                                   &survey->track_shape));
        survey->track_shape++;
    }
    memcpy(&waiting, bytes.data, sizeof(waiting));
    KT_TRY(find_track(survey, waiting.track, &track));
    struct kt_span track_name = find_owner(survey, track, &waiting);
    struct kt_span details = {bytes.data + sizeof(waiting),
                              (size_t)waiting.category_size + waiting.arguments_size};
    /* The record is laid out as types.c will lay out the shape: two __data_loc words, and then the text. */
    size_t note = kt_begin_record_note(out, time, survey->track_shape - 1,
                                       waiting.tid   ? waiting.tid
                                       : waiting.pid ? waiting.pid
                                                     : -1);
    size_t start = out->size - KT_COMMON_SIZE;
    kt_put_binary(out, 0, 8, false);
    put_marker(track, track_name, &waiting, kt_span_from(bytes, sizeof(waiting) + details.size), out);
    kt_put_char(out, '\0');
    size_t at = out->size - start;
    if (!out->failed && at + details.size <= UINT16_MAX) {
        kt_store(out->data + start + KT_COMMON_SIZE, (uint32_t)waiting.category_size << 16 | at, 4,
                 KT_HOST_BIG_ENDIAN);
        kt_store(out->data + start + KT_COMMON_SIZE + 4,
                 (uint32_t)waiting.arguments_size << 16 | (at + waiting.category_size), 4,
                 KT_HOST_BIG_ENDIAN);
        kt_put_span(out, details);
    }
    kt_pb_end(out, note);
    return NULL;
}

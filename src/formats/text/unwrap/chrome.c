/* Chrome's Trace Event Format: an array of events, or an object that holds one and perhaps the kernel's text.
 */
#include "base/text/digits.h"
#include "base/text_map.h"
#include "formats/text/unwrap/chrome_lines.h"
#include "formats/text/unwrap/json_stream.h"
#include "formats/text/unwrap/unwrap.h"
#include "model/chrome_words.h"

#include <inttypes.h>

/* For a process or a thread whose id cannot be a pid. */
#define FIRST_MADE_ID 2000000000
#define ID_LIMIT 10000000
#define TIME_LIMIT (INT64_MAX / 2)
#define CLOCK_SYNC "trace_event_clock_sync: parent_ts="

enum member { PHASE, NAME, TIME, DURATION, PID, TID, ID, CATEGORY, MEMBER_COUNT };

struct reader {
    struct kt_json_stream json;
    struct kt_spool *spool;
    struct kt_json_text key, value, members[MEMBER_COUNT];
    struct kt_buffer arguments; /* keys and values, each with a NUL */
    struct kt_buffer record, line;

    /* Processes by their texts in scope 0, and threads in that of their process plus one. */
    struct kt_text_map ids;
    struct kt_map owners; /* for each thread: its process */
    struct kt_map process_names;
    int32_t made_ids;

    bool has_trace;
    int64_t offset; /* from Chrome's clock to the kernel's */
    uint64_t unread, faulty, measured;
    char unread_phases[32];
};

/* A decimal number, perhaps with an exponent, times ten to the `scale`. It is exact, as a double would not
 * be. */
static bool parse_scaled(struct kt_span text, int64_t scale, int64_t *result)
{
    bool is_negative = kt_consume(&text, "-"), is_fraction = false, has_digits = false;
    uint64_t value = 0, exponent;
    for (; text.size && (kt_is_digit(text.data[0]) || (text.data[0] == '.' && !is_fraction));
         kt_advance(&text, 1)) {
        bool is_digit = text.data[0] != '.', fits = value < UINT64_MAX / 10 - 1;
        value = is_digit && fits ? value * 10 + (uint64_t)(text.data[0] - '0') : value;
        scale += is_digit ? !fits - is_fraction : 0;
        has_digits |= is_digit;
        is_fraction |= !is_digit;
    }
    if (kt_consume(&text, "e") || kt_consume(&text, "E")) {
        bool is_small = !kt_consume(&text, "+") && kt_consume(&text, "-");
        has_digits &= kt_consume_number(&text, &exponent) && exponent < 1000;
        scale += has_digits ? (is_small ? -1 : 1) * (int64_t)exponent : 0;
    }
    for (; scale < 0; scale++)
        value = value / 10 + (scale == -1 && value % 10 >= 5);
    for (; scale > 0 && value <= TIME_LIMIT; scale--)
        value = value > TIME_LIMIT / 10 ? UINT64_MAX : value * 10;
    *result = is_negative ? (int64_t)-value : (int64_t)value;
    return has_digits && !text.size && value <= TIME_LIMIT;
}

static struct kt_span member(const struct reader *reader, enum member which)
{
    return kt_json_span(&reader->members[which]);
}

static bool parse_id(struct kt_span text, uint64_t *id)
{
    kt_consume_suffix(&text, ".0");
    return kt_consume_number(&text, id) && !text.size && *id < FIRST_MADE_ID;
}

static kt_error *save_process_name(struct reader *reader, int32_t process, struct kt_span name)
{
    struct kt_map_slot *slot = kt_map_insert(&reader->process_names, (uint32_t)process);
    KT_NEED(slot &&
            (slot->pointer = (void *)kt_task_name_intern(&reader->json.copy->source->task_names, name)));
    return NULL;
}

static kt_error *find_process(struct reader *reader, int32_t *process)
{
    struct kt_span text = member(reader, PID);
    uint64_t id = 0;
    if (text.size && !parse_id(text, &id)) {
        struct kt_text_entry *entry = kt_text_map_insert(&reader->ids, 0, text);
        KT_NEED(entry);
        if (!entry->number)
            KT_TRY(save_process_name(
                reader, (int32_t)(entry->number = (uint32_t)(FIRST_MADE_ID + reader->made_ids++)), text));
        id = entry->number;
    }
    *process = (int32_t)id;
    return NULL;
}

/* Two processes may each have a thread 1, but a pid names one task. And pid 0 is the idle task. */
static kt_error *find_thread(struct reader *reader, int32_t process, int32_t *thread)
{
    struct kt_span text = member(reader, TID);
    struct kt_text_entry *entry = kt_text_map_insert(&reader->ids, (uint64_t)process + 1, text);
    KT_NEED(entry);
    if (!entry->number) {
        uint64_t id = 0;
        bool is_name = text.size && !parse_id(text, &id);
        id = is_name ? 0 : id ? id : (uint64_t)process;
        entry->number =
            id && !kt_map_find(&reader->owners, id) ? id : (uint32_t)(FIRST_MADE_ID + reader->made_ids++);
        struct kt_map_slot *owner = kt_map_insert(&reader->owners, entry->number);
        KT_NEED(owner && (!is_name || kt_task_name_save(&reader->json.copy->source->task_names,
                                                        (int32_t)entry->number, text)));
        owner->number = (uint32_t)process;
    }
    *thread = (int32_t)entry->number;
    return NULL;
}

/* A process has the name of its first thread, if that has one. */
static kt_error *name_processes(struct reader *reader)
{
    struct kt_task_names *names = &reader->json.copy->source->task_names;
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&reader->process_names, slot));) {
        const struct kt_map_slot *owner = kt_map_find(&reader->owners, slot->key);
        if (slot->key && (!owner || owner->number == slot->key) &&
            !kt_task_saved_name(names, (int32_t)slot->key))
            KT_NEED(kt_task_name_save(names, (int32_t)slot->key, kt_span_of(slot->pointer)));
    }
    return NULL;
}

/* It must stay in its line, and a bar would end it. */
static void put_name(struct kt_buffer *out, struct kt_span name, bool keeps_bars)
{
    size_t start = out->size;
    kt_put_span(out, kt_span_trim(name).size ? name : kt_span_of("(no name)"));
    for (size_t i = start; i < out->size; i++)
        out->data[i] = (char)((uint8_t)out->data[i] < ' '          ? ' '
                              : out->data[i] == '|' && !keeps_bars ? '/'
                                                                   : out->data[i]);
}

static struct kt_buffer *begin_record(struct reader *reader, const struct kt_chrome_record *record,
                                      const char *letter)
{
    reader->record.size = 0;
    kt_put(&reader->record, record, sizeof(*record));
    if (letter) {
        kt_put_text(&reader->record, letter);
        kt_put_signed(&reader->record, record->process);
        kt_put(&reader->record, "|", *letter != 'E');
    }
    return &reader->record;
}

static kt_error *end_record(struct reader *reader, int64_t time)
{
    KT_NEED(!reader->record.failed);
    return kt_spool_add_record(reader->spool, time, kt_buffer_since(&reader->record, 0));
}

/* One for each series, named as Chrome and Perfetto name them. */
static kt_error *add_counters(struct reader *reader, const struct kt_chrome_record *record, int64_t time)
{
    struct kt_span name = member(reader, NAME), id = member(reader, ID);
    for (struct kt_span rest = kt_buffer_since(&reader->arguments, 0); rest.size;) {
        struct kt_span series = kt_span_cut(&rest, '\0'), value = kt_span_cut(&rest, '\0');
        if (!parse_scaled(value, 0, &(int64_t){0})) {
            reader->faulty++;
            continue;
        }
        struct kt_buffer *out = begin_record(reader, record, "C|");
        put_name(out, name, false);
        const struct kt_span parts[] = {
            id, kt_span_is(series, "value") || kt_span_equal(series, name) ? kt_span_of("") : series};
        for (size_t i = 0; i < KT_COUNT(parts); i++) {
            kt_put(out, " ", parts[i].size > 0);
            if (parts[i].size)
                put_name(out, parts[i], false);
        }
        kt_put_char(out, '|');
        kt_put_span(out, value);
        KT_TRY(end_record(reader, time));
    }
    return NULL;
}

/* An id that is no number cannot be a cookie, so it gets a track. */
static void put_async(struct reader *reader, const struct kt_chrome_record *record, bool begins)
{
    struct kt_span id = member(reader, ID), digits = id;
    uint64_t cookie = 0;
    bool is_number =
        !id.size || (kt_span_parse_signed(&digits, &cookie) && !digits.size && cookie != (uint64_t)INT64_MIN);
    struct kt_buffer *out =
        begin_record(reader, record, is_number ? (begins ? "S|" : "F|") : (begins ? "G|" : "H|"));
    put_name(out, member(reader, NAME), false);
    if (!is_number) {
        kt_put_char(out, ' ');
        put_name(out, id, false);
        kt_put_char(out, '|');
        put_name(out, member(reader, NAME), false);
    }
    kt_put_char(out, '|');
    kt_put_signed(out, is_number ? (int64_t)cookie : 0);
}

static struct kt_span argument(const struct reader *reader, const char *name)
{
    for (struct kt_span rest = kt_buffer_since(&reader->arguments, 0); rest.size;) {
        struct kt_span key = kt_span_cut(&rest, '\0'), value = kt_span_cut(&rest, '\0');
        if (kt_span_is(key, name))
            return value;
    }
    return (struct kt_span){0};
}

static kt_error *use_metadata(struct reader *reader, int32_t process)
{
    struct kt_span name = argument(reader, "name");
    int32_t thread;
    if (name.size && kt_span_is(member(reader, NAME), "process_name"))
        return save_process_name(reader, process, name);
    if (!name.size || !kt_span_is(member(reader, NAME), "thread_name"))
        return NULL;
    KT_TRY(find_thread(reader, process, &thread));
    KT_NEED(kt_task_name_save(&reader->json.copy->source->task_names, thread, name));
    return NULL;
}

static void count_unread(struct reader *reader, char phase)
{
    size_t size = strlen(reader->unread_phases);
    reader->unread++;
    if (kt_is_alnum(phase) && !strchr(reader->unread_phases, phase) &&
        size + 3 < sizeof(reader->unread_phases))
        *stpcpy(reader->unread_phases + size, size ? ", " : "") = phase;
}

static kt_error *use_event(struct reader *reader)
{
    struct kt_chrome_record record = {.duration = KT_NO_DURATION};
    char phase = (char)(reader->members[PHASE].size == 1 ? reader->members[PHASE].bytes[0] : 0);
    int64_t time;
    /* Writers end an array with an empty object, to be spared the last comma. */
    if (!phase)
        return NULL;
    reader->has_trace = true;
    KT_NEED(!reader->arguments.failed);
    if (reader->ids.count > ID_LIMIT)
        return kt_fail(KT_BAD_INPUT, "it has more than %d processes and threads", ID_LIMIT);
    KT_TRY(find_process(reader, &record.process));
    if (phase == 'M')
        return use_metadata(reader, record.process);
    if (!strchr("BEXiIRnCbeSF", phase) || (strchr("eF", phase) && !reader->members[NAME].size)) {
        count_unread(reader, phase);
        return NULL;
    }
    if (kt_span_is(member(reader, CATEGORY), KT_CHROME_MEASURED)) {
        reader->measured++;
        return NULL;
    }
    /* All that is sure of such a slice is that it began. */
    if (strchr("Xbe", phase) && argument(reader, KT_CHROME_NO_END).size) {
        if (phase == 'e')
            return NULL;
        phase = 'i';
    }
    /* Chrome gives one that had not ended no duration, and others give it -1. */
    if (phase == 'X' && (!reader->members[DURATION].size || kt_span_is(member(reader, DURATION), "-1")))
        phase = 'B';
    if (!parse_scaled(member(reader, TIME), 3, &time) ||
        (phase == 'X' &&
         (!parse_scaled(member(reader, DURATION), 3, &record.duration) || record.duration < 0))) {
        reader->faulty++;
        return NULL;
    }
    KT_TRY(find_thread(reader, record.process, &record.thread));
    if (phase == 'C')
        return add_counters(reader, &record, time);
    if (strchr("beSF", phase))
        put_async(reader, &record, phase == 'b' || phase == 'S');
    else if (phase == 'E')
        begin_record(reader, &record, "E|");
    else
        put_name(begin_record(reader, &record,
                              phase == 'X'   ? NULL
                              : phase == 'B' ? "B|"
                                             : "I|"),
                 member(reader, NAME), true);
    return end_record(reader, time);
}

static void read_arguments(struct reader *reader)
{
    while (kt_json_next_key(&reader->json, &reader->key)) {
        kt_json_read(&reader->json, &reader->value);
        const struct kt_json_text *texts[] = {&reader->key, &reader->value};
        for (size_t i = 0, size = reader->arguments.size; i < KT_COUNT(texts) && size < KT_COPY_PIECE; i++) {
            kt_put(&reader->arguments, texts[i]->bytes, strnlen(texts[i]->bytes, texts[i]->size));
            kt_put_char(&reader->arguments, '\0');
        }
    }
}

static kt_error *read_event(struct reader *reader)
{
    static const char keys[MEMBER_COUNT][8] = {"ph", "name", "ts", "dur", "pid", "tid", "id", "cat"};
    struct kt_json_stream *json = &reader->json;
    reader->arguments.size = 0;
    for (size_t i = 0; i < MEMBER_COUNT; i++)
        reader->members[i].size = 0;
    if (!kt_json_take(json, '{'))
        kt_json_fault(json, "an event");
    while (kt_json_next_key(json, &reader->key)) {
        struct kt_span key = kt_json_span(&reader->key);
        size_t i = 0;
        memset(reader->key.bytes + key.size, 0, sizeof(*keys));
        while (i < MEMBER_COUNT && memcmp(reader->key.bytes, keys[i], sizeof(*keys)) != 0)
            i++;
        if (kt_span_is(key, "args") && kt_json_take(json, '{'))
            read_arguments(reader);
        else if (kt_span_is(key, "id2") && kt_json_take(json, '{'))
            while (kt_json_next_key(json, &reader->key))
                kt_json_read(json, &reader->members[ID]);
        else
            kt_json_read(json, i < MEMBER_COUNT ? &reader->members[i] : &reader->value);
    }
    return json->fault ? NULL : use_event(reader);
}

/* The format lets a bare array lack its end, for a writer that is killed. */
static kt_error *read_events(struct reader *reader, bool is_bare)
{
    struct kt_json_stream *json = &reader->json;
    while (kt_json_take(json, ','), (!is_bare || kt_json_peek(json) >= 0) && kt_json_next(json, ']'))
        KT_TRY(read_event(reader));
    return NULL;
}

/* Chrome writes a marker with its own clock's time into the kernel's trace, or with 0 if the clocks are one.
 */
static void find_offset(struct reader *reader, struct kt_span text)
{
    struct kt_span sync = kt_span_after(text, CLOCK_SYNC);
    struct kt_text_line line;
    int64_t time;
    if (!sync.data || !parse_scaled(kt_span_trim(sync), 9, &time) || !time)
        return;
    kt_text_line_parse(text, false, &line, &(struct kt_call_text){0});
    if (line.role == KT_LINE_EVENT && line.clock == KT_CLOCK_SECONDS)
        reader->offset = kt_wrapping_sub(line.time, time);
}

static kt_error *copy_system_trace(struct reader *reader)
{
    struct kt_copy *copy = reader->json.copy;
    struct kt_buffer *line = &reader->line;
    reader->has_trace = true;
    for (bool goes_on = true; goes_on;) {
        goes_on = kt_json_read_piece(&reader->json, &reader->value);
        kt_put_span(line, kt_json_span(&reader->value));
        KT_NEED(!line->failed && kt_buffer_reserve(line, 0));
        struct kt_span rest = kt_buffer_since(line, 0);
        /* A last line that is cut off with the file is dropped. */
        while (rest.size && (memchr(rest.data, '\n', rest.size) || rest.size > KT_COPY_PIECE ||
                             (!goes_on && !reader->json.fault))) {
            struct kt_span text = kt_consume_line(&rest);
            find_offset(reader, text);
            kt_copy_put_line(copy, text);
        }
        memmove(line->data, rest.data, line->size = rest.size);
    }
    return NULL;
}

/* Without the fence or the comments that may come before JSON that was pasted. */
static struct kt_span without_preface(struct kt_span text)
{
    kt_consume(&text, KT_BYTE_ORDER_MARK);
    for (;; kt_consume_line(&text)) {
        while (text.size && kt_is_space(text.data[0]))
            kt_advance(&text, 1);
        if (!kt_span_starts(text, "```") && !kt_span_starts(text, "//"))
            return text;
    }
}

static kt_error *read_file(struct reader *reader)
{
    struct kt_json_stream *json = &reader->json;
    if (kt_copy_read(json->copy))
        json->copy->rest = without_preface(json->copy->rest);
    if (kt_json_take(json, '['))
        return read_events(reader, true);
    kt_json_take(json, '{');
    while (kt_json_next_key(json, &reader->key)) {
        if (kt_span_is(kt_json_span(&reader->key), "traceEvents") && kt_json_take(json, '[')) {
            reader->has_trace = true;
            KT_TRY(read_events(reader, false));
        } else if (kt_span_is(kt_json_span(&reader->key), "systemTraceEvents") && kt_json_take(json, '"')) {
            KT_TRY(copy_system_trace(reader));
        } else {
            kt_json_read(json, &reader->value);
        }
    }
    return NULL;
}

static void give_notices(struct reader *reader)
{
    struct kt_json_stream *json = &reader->json;
    const struct kt_source *source = json->copy->source;
    if (kt_json_peek(json) >= 0 && kt_json_peek(json) != '`')
        kt_json_fault(json, "the end of the file");
    if (json->is_cut)
        KT_SOURCE_NOTICE(source, KT_DAMAGE, "at byte %" PRIu64 ": its JSON is cut short", json->fault_at);
    else if (json->fault)
        KT_SOURCE_NOTICE(source, KT_DAMAGE,
                         "at byte %" PRIu64 ": its JSON should have %s here; the rest is not read",
                         json->fault_at, json->fault);
    if (reader->faulty)
        KT_SOURCE_NOTICE(
            source, KT_DAMAGE,
            "events are left out whose time, duration or counter is no number in range: %" PRIu64,
            reader->faulty);
    if (reader->measured)
        KT_SOURCE_NOTICE(source, KT_WARNING,
                         "the %" PRIu64 " slices that Kestrace drew in it are left out; to analyse tasks, "
                         "interrupts and calls, use the trace that it was converted from",
                         reader->measured);
    if (reader->unread)
        KT_SOURCE_NOTICE(
            source, KT_WARNING,
            "events are left out that are no named slices, instants or counters (\"ph\" is %s): %" PRIu64,
            reader->unread_phases, reader->unread);
}

static kt_error *convert(struct reader *reader)
{
    struct kt_copy *copy = reader->json.copy;
    KT_TRY(kt_spool_create(&reader->spool));
    KT_TRY(read_file(reader));
    /* Other JSON may be the first line of a log. */
    if (!(copy->is_made = copy->is_chrome = reader->has_trace) || copy->error)
        return NULL;
    give_notices(reader);
    KT_TRY(name_processes(reader));
    KT_TRY(kt_spool_finish(reader->spool));
    return kt_chrome_put_lines(copy, reader->spool, reader->offset);
}

void kt_undo_chrome(struct kt_copy *copy)
{
    if (!kt_text_is_json(copy->start))
        return;
    struct reader *reader = calloc(1, sizeof(*reader));
    if (!reader) {
        kt_copy_fail(copy, kt_no_memory());
        return;
    }
    reader->json.copy = copy;
    kt_copy_fail(copy, convert(reader));
    kt_spool_free(reader->spool);
    kt_buffer_free(&reader->arguments);
    kt_buffer_free(&reader->record);
    kt_buffer_free(&reader->line);
    kt_text_map_free(&reader->ids);
    kt_map_free(&reader->owners);
    kt_map_free(&reader->process_names);
    free(reader);
}

bool kt_text_is_json(struct kt_span start)
{
    start = without_preface(start);
    if (kt_consume(&start, "["))
        return kt_span_starts(kt_span_trim(start), "{");
    return kt_consume(&start, "{") && kt_span_starts(kt_span_trim(start), "\"");
}

bool kt_is_chrome(struct kt_span start)
{
    return kt_text_is_json(start) &&
           (kt_span_after(start, "raceEvents\"").data || kt_span_after(start, "\"ph\"").data);
}

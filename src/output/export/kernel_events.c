/* The numbers here are those of Perfetto's protos/perfetto/trace/ftrace. */
#include "output/export/kernel_events.h"

#include "model/facts/marker.h"
#include "model/facts/values.h"
#include "output/export/labels.h"
#include "output/export/packets.h"

enum {
    CPU_FREQUENCY = 11,
    CPU_FREQUENCY_LIMITS = 12,
    CPU_IDLE = 13,
    SCHED_WAKEUP = 17,
    SOFTIRQ_RAISE = 26,
    IRQ_HANDLER_ENTRY = 36,
    SCHED_WAKEUP_NEW = 114,
    SCHED_PROCESS_FREE = 240,
    FUNCGRAPH_ENTRY = 437,
};
enum { GENERIC_NAME = 1, GENERIC_FIELD = 2 };
enum { FIELD_NAME = 1, FIELD_TEXT = 3, FIELD_SIGNED = 4, FIELD_UNSIGNED = 5 };

/* The bits of prev_state since Linux 4.14. */
enum { SLEEPING = 1, BLOCKED = 2, DEAD = 16, ZOMBIE = 32, IDLE_THREAD = 128, PREEMPTED = 256 };

#define MESSAGE_FIELDS 7
/* A field of a generic event is shorter than 128 bytes if it has a number, and a head of up to this size. */
#define SHORT_HEAD 96
#define LONG_KEY_SIZE 4
#define NO_ROLE KT_ROLE_COUNT

/* Each lists what its fields hold, from number 1 on. */
struct message {
    unsigned number, count;
    enum kt_role roles[MESSAGE_FIELDS];
    const char *names[MESSAGE_FIELDS]; /* for what is no role */
};

#define WAKE(number)                                                          \
    {                                                                         \
        number, 5, {KT_NAME, KT_PID, KT_PRIORITY, KT_SUCCESS, KT_TARGET_CPU}, \
        {                                                                     \
            0                                                                 \
        }                                                                     \
    }

static const struct message switches = {
    KT_EVENT_SWITCH,
    7,
    {KT_NAME, KT_PID, KT_PRIORITY, KT_STATE, KT_OTHER_NAME, KT_OTHER_PID, KT_OTHER_PRIORITY},
    {0}};
static const struct message waking = WAKE(KT_EVENT_WAKING);
static const struct message wakeup = WAKE(SCHED_WAKEUP);
static const struct message wakeup_new = WAKE(SCHED_WAKEUP_NEW);
static const struct message irq_entry = {IRQ_HANDLER_ENTRY, 2, {KT_NUMBER, KT_TEXT}, {0}};
static const struct message irq_exit = {KT_FTRACE_IRQ_EXIT, 2, {KT_NUMBER, KT_RESULT}, {0}};
static const struct message softirq_entry = {KT_FTRACE_SOFTIRQ_ENTRY, 1, {KT_NUMBER}, {0}};
static const struct message softirq_exit = {KT_FTRACE_SOFTIRQ_EXIT, 1, {KT_NUMBER}, {0}};
static const struct message softirq_raise = {SOFTIRQ_RAISE, 1, {KT_NUMBER}, {0}};
static const struct message idle = {CPU_IDLE, 2, {KT_VALUE, KT_TARGET_CPU}, {0}};
static const struct message frequency = {CPU_FREQUENCY, 2, {KT_VALUE, KT_TARGET_CPU}, {0}};
static const struct message function_entry = {FUNCGRAPH_ENTRY, 2, {KT_DEPTH, KT_FUNCTION}, {0}};
static const struct message function_exit = {KT_FTRACE_FUNCTION_EXIT,
                                             5,
                                             {KT_ENTRY_TIME, KT_DEPTH, KT_FUNCTION, NO_ROLE, KT_EXIT_TIME},
                                             {[3] = "overrun"}};

/* These are no facts to us, but Perfetto follows threads and limits by them. */
static const struct named_message {
    const char *event;
    struct message message;
} named_messages[] = {
    {"task_newtask", {KT_EVENT_NEW_TASK, 4, {0}, {"pid", "comm", "clone_flags", "oom_score_adj"}}},
    {"task_rename", {KT_EVENT_RENAME, 4, {0}, {"pid", "oldcomm", "newcomm", "oom_score_adj"}}},
    {"sched_process_free", {SCHED_PROCESS_FREE, 3, {0}, {"comm", "pid", "prio"}}},
    {"cpu_frequency_limits", {CPU_FREQUENCY_LIMITS, 3, {0}, {"min_freq", "max_freq", "cpu_id"}}},
};

static const kt_field *field_for(const struct message *message, size_t at, const kt_type *type)
{
    return message->names[at] ? kt_type_field_named(type, kt_span_of(message->names[at]))
                              : type->fact.fields[message->roles[at]];
}

static const struct message *find_named_message(const kt_type *type)
{
    for (const struct named_message *named = named_messages;
         named < named_messages + KT_COUNT(named_messages); named++) {
        bool fits = strcmp(named->event, type->name) == 0;
        for (size_t at = 0; fits && at < named->message.count; at++) {
            const kt_field *field = field_for(&named->message, at, type);
            fits = field &&
                   (strstr(field->name, "comm") ? field->kind == KT_STRING : kt_field_is_integer(field));
        }
        if (fits)
            return &named->message;
    }
    return NULL;
}

static const struct message *find_message(const kt_type *type, bool has_wakings)
{
    const struct kt_fact *fact = &type->fact;
    bool is_hard = fact->irq == KT_IRQ_HARD, is_soft = fact->irq == KT_IRQ_SOFT;
    switch (fact->kind) {
    case KT_FACT_SWITCH:
        return &switches;
    case KT_FACT_WAKING:
        return &waking;
    case KT_FACT_WAKEUP:
        /* Only sched_waking makes a thread runnable there. */
        return fact->label ? &wakeup_new : has_wakings ? &wakeup : &waking;
    case KT_FACT_IRQ_ENTRY:
        return is_hard ? &irq_entry : is_soft ? &softirq_entry : NULL;
    case KT_FACT_IRQ_EXIT:
        return is_hard ? &irq_exit : is_soft ? &softirq_exit : NULL;
    case KT_FACT_SOFTIRQ_RAISE:
        return &softirq_raise;
    case KT_FACT_IDLE:
        return &idle;
    case KT_FACT_FREQUENCY:
        return &frequency;
    case KT_FACT_ENTRY:
        return &function_entry;
    case KT_FACT_EXIT:
        return &function_exit;
    default:
        return find_named_message(type);
    }
}

/* The state as today's kernels give it, whatever this one did. */
static uint64_t modern_state(const kt_event *event)
{
    static const char letters[] = "SDTtXZPI";
    const kt_field *field = event->type->fact.fields[KT_STATE];
    uint64_t bits = kt_field_is_integer(field) ? kt_event_integer(event, field) : 0;
    struct kt_span text = kt_field_is_integer(field) ? kt_span_of("") : kt_event_string(event, field);
    const char *letter = text.size ? strchr(letters, text.data[0]) : NULL;
    bits = letter ? (uint64_t)1 << (letter - letters) : bits;
    switch (kt_fact_state(event)) {
    case KT_TASK_RUNNABLE:
        return bits || text.size > 1 ? PREEMPTED : 0;
    case KT_TASK_BLOCKED:
        return BLOCKED;
    case KT_TASK_DEAD:
        return bits == ZOMBIE ? ZOMBIE : DEAD;
    default:
        return bits & BLOCKED                                        ? IDLE_THREAD
               : bits && bits <= IDLE_THREAD && !(bits & (bits - 1)) ? bits
                                                                     : SLEEPING;
    }
}

KT_HOT_INLINE void put_number(struct kt_buffer *out, unsigned field, uint64_t value)
{
    char *at = kt_buffer_reserve(out, 1 + KT_VARINT_MAX);
    if (KT_UNLIKELY(!at))
        return;
    *at = (char)(field << 3);
    kt_buffer_commit(out, kt_pb_write_any_varint(at + 1, value));
}

KT_HOT_INLINE void put_text(const kt_event *event, struct kt_buffer *out, unsigned field, struct kt_span text)
{
    if (kt_event_holds(event, text.data))
        kt_pb_padded_text(out, field, text);
    else
        kt_pb_text(out, field, text);
}

KT_HOT_INLINE void put_message_field(const kt_event *event, const kt_field *field, enum kt_role role,
                                     unsigned number, struct kt_buffer *out)
{
    if (role == KT_STATE)
        put_number(out, number, modern_state(event));
    else if (role == KT_PRIORITY || role == KT_OTHER_PRIORITY)
        put_number(out, number, (uint64_t)(int64_t)kt_fact_priority(event, role));
    else if (role == KT_VALUE)
        put_number(out, number, (uint32_t)kt_event_integer(event, field));
    else if (field->kind == KT_STRING)
        put_text(event, out, number, kt_event_string(event, field));
    else if (role != KT_TEXT && kt_field_is_integer(field))
        put_number(out, number, kt_event_integer(event, field));
}

static bool has_place(const struct message *message, const kt_field *field)
{
    for (size_t at = 0; at < message->count; at++) {
        const kt_field *placed = field_for(message, at, field->type);
        if (placed && strcmp(placed->name, field->name) == 0)
            return true;
    }
    return !kt_field_is_shown(field) || kt_field_is_process(field);
}

/* Says which fields the message has no place for. */
static void report_spare_fields(const kt_event *event, const struct message *message)
{
    const kt_type *type = event->type;
    struct kt_buffer *names = &event->scratch->text;
    names->size = 0;
    for (const kt_field *field = type->fields; field < type->fields + type->field_count; field++)
        if (!has_place(message, field))
            kt_put_format(names, "%s%s", names->size ? ", " : "", field->name);
    if (names->size)
        KT_SOURCE_NOTICE(type->source, KT_WARNING, "Perfetto's %s has no place for these fields: %s",
                         type->name, kt_buffer_text(names));
}

/* A plan's `more`, if Perfetto has a message for its type. */
struct planned_message {
    const struct message *message;
    const kt_field *placed[MESSAGE_FIELDS];
};

static void put_message(const kt_event *event, const struct planned_message *plan, struct kt_buffer *out)
{
    const struct message *message = plan->message;
    size_t start = kt_pb_begin(out, message->number);
    for (unsigned at = 0; at < message->count; at++)
        if (plan->placed[at])
            put_message_field(event, plan->placed[at], message->names[at] ? NO_ROLE : message->roles[at],
                              at + 1, out);
    kt_pb_end(out, start);
}

/* Most of these pass 127 bytes, so their length gets two bytes from the start, which protobuf allows. */
KT_HOT_INLINE char *write_long_key(char *at, unsigned field)
{
    return kt_write_varint(at, field << 3 | KT_WIRE_SIZED) + 2;
}

KT_HOT_INLINE void end_long(struct kt_buffer *out, size_t start)
{
    size_t size = out->size - start;
    if (KT_UNLIKELY(out->failed))
        return;
    if (KT_LIKELY(size < 1 << 14)) {
        out->data[start - 2] = (char)(size | 0x80);
        out->data[start - 1] = (char)(size >> 7);
        return;
    }
    memmove(out->data + start - 1, out->data + start, size);
    out->size--;
    kt_pb_end_before(out, start - 1, 0);
}

/* Any text but atrace's would count as an error of the import, and show nowhere. */
static void put_marker(const kt_event *event, struct kt_buffer *out)
{
    const kt_field *function = event->type->fact.fields[KT_FUNCTION];
    struct kt_marker marker = kt_marker_of(event);
    size_t start = kt_pb_begin(out, KT_EVENT_PRINT);
    if (function && kt_field_is_integer(function))
        kt_pb_number(out, 1, kt_event_integer(event, function));
    size_t text = kt_pb_begin(out, 2);
    if (marker.kind == KT_MARKER_PLAIN)
        kt_put_format(out, "I|%d|%s", KT_MAX(event->pid, 0), marker.text.size ? "" : "(empty)");
    kt_put_span(out, marker.text);
    kt_put_char(out, '\n');
    kt_pb_end_text(out, text);
    kt_pb_end(out, start);
}

/* The file has no table of symbols, and a timer's or a work item's function tells what a task waited for. */
static bool is_named_function(const kt_field *field)
{
    enum kt_fact_kind kind = field->type->fact.kind;
    return field == field->type->fact.fields[KT_FUNCTION] &&
           (kind == KT_FACT_TIMER_ENTRY || kind == KT_FACT_WORK_START || kind == KT_FACT_BLOCKED_REASON);
}

KT_HOT_INLINE size_t begin_generic_field(struct kt_span head, struct kt_buffer *out)
{
    size_t start = out->size + 2;
    kt_put_padded(out, head);
    return start;
}

/* With a longer head than SHORT_HEAD, the field's length is still to be set. */
KT_HOT_INLINE char *write_generic_number(char *at, struct kt_span head, kt_kind kind, uint64_t value)
{
    char *key = kt_copy_padded(at, head.data, head.size);
    *key = (char)((kind == KT_SIGNED ? FIELD_SIGNED : FIELD_UNSIGNED) << 3);
    char *end = kt_pb_write_any_varint(key + 1, value);
    at[1] = (char)(end - at - 2);
    return end;
}

static void put_generic_field(const kt_event *event, const struct kt_event_values *values,
                              const struct kt_planned_field *one, struct kt_buffer *out)
{
    const kt_field *field = one->field;
    kt_value room;
    const kt_value *value = kt_event_value_among(event, values, field, &room);
    bool is_function = is_named_function(field);
    if (!is_function && (value->kind == KT_SIGNED || value->kind == KT_UNSIGNED)) {
        char *at = kt_buffer_reserve(out, one->head.size + 1 + KT_VARINT_MAX);
        if (KT_UNLIKELY(!at))
            return;
        kt_buffer_commit(out, write_generic_number(at, one->head, value->kind, value->as.u));
        kt_pb_end(out, (size_t)(at + 2 - out->data));
        return;
    }
    size_t start = begin_generic_field(one->head, out);
    if (is_function) {
        size_t text = kt_pb_begin(out, FIELD_TEXT);
        kt_fact_put_function(event, KT_FUNCTION, out);
        kt_pb_end_text(out, text);
    } else if (value->kind == KT_STRING) {
        put_text(event, out, FIELD_TEXT, (struct kt_span){value->data, value->size});
    } else {
        size_t text = kt_pb_begin(out, FIELD_TEXT);
        kt_put_viewer_text(value, out);
        if (value->kind == KT_ARRAY && field->placement != KT_COMPUTED)
            kt_pb_end(out, text);
        else
            kt_pb_end_text(out, text);
    }
    kt_pb_end(out, start);
}

/* What is not a field has a name that no field can have. Its value follows. */
KT_HOT_INLINE size_t begin_extra(const char *name, struct kt_buffer *out)
{
    size_t field = kt_pb_begin(out, GENERIC_FIELD);
    kt_pb_bytes(out, FIELD_NAME, kt_span_of(name));
    return field;
}

KT_HOT_INLINE void put_generic(const kt_event *event, const struct kt_event_plan *plan, struct kt_buffer *out)
{
    const char *buffer = event->type->source->buffers.items[event->stream->buffer].name;
    const char *payload = event->payload.data;
    struct kt_event_values read;
    const struct kt_event_values *values = kt_event_read_values(event, &read) ? &read : NULL;
    size_t room = LONG_KEY_SIZE + plan->heads_size + plan->field_count * (1 + KT_VARINT_MAX);
    char *at = kt_buffer_reserve(out, room);
    if (KT_UNLIKELY(!at))
        return;
    at = write_long_key(at, KT_EVENT_GENERIC);
    size_t start = (size_t)(at - out->data);
    at = kt_copy_padded(at, plan->head.data, plan->head.size);
    for (const struct kt_planned_field *one = plan->fields, *end = one + plan->field_count; one < end;
         one++) {
        if (one->mask) {
            at = write_generic_number(at, one->head, one->field->kind, kt_planned_value(one, payload));
            continue;
        }
        kt_buffer_commit(out, at);
        put_generic_field(event, values, one, out);
        if (KT_UNLIKELY(!(at = kt_buffer_reserve(out, room))))
            return;
    }
    kt_buffer_commit(out, at);
    if (KT_UNLIKELY(*buffer)) {
        size_t field = begin_extra("(buffer)", out);
        kt_pb_text(out, FIELD_TEXT, kt_span_of(buffer));
        kt_pb_end(out, field);
    }
    struct kt_span text = !plan->needs_text ? (struct kt_span){0}
                          : values          ? values->text
                                            : kt_event_text_in_scratch(event);
    if (text.size) {
        size_t field = begin_extra("(text)", out);
        kt_pb_padded_text(out, FIELD_TEXT, text);
        kt_pb_end(out, field);
    }
    end_long(out, start);
}

static void put_head(const kt_type *type, const kt_field *field, struct kt_buffer *out)
{
    if (!field) {
        kt_pb_text(out, GENERIC_NAME, kt_span_of(type->name));
        return;
    }
    kt_pb_begin(out, GENERIC_FIELD);
    kt_pb_bytes(out, FIELD_NAME, kt_span_of(field->name));
}

static kt_error *make_plan(const kt_event *event, bool has_wakings, size_t type_count,
                           struct kt_event_plans *plans, struct kt_event_plan **made)
{
    KT_TRY(kt_add_event_plan(plans, event, type_count, put_head, made));
    struct kt_event_plan *plan = *made;
    for (size_t i = 0; i < plan->field_count; i++)
        if (is_named_function(plan->fields[i].field) || plan->fields[i].head.size > SHORT_HEAD)
            plan->fields[i].mask = 0;
    struct planned_message planned = {.message = find_message(event->type, has_wakings)};
    if (!planned.message)
        return NULL;
    for (size_t at = 0; at < planned.message->count; at++)
        planned.placed[at] = field_for(planned.message, at, event->type);
    report_spare_fields(event, planned.message);
    KT_NEED(plan->more = kt_arena_copy(&plans->arena, &planned, sizeof(planned)));
    return NULL;
}

kt_error *kt_put_ftrace_event(const kt_event *event, bool is_repeat, bool has_wakings, size_t type_count,
                              struct kt_event_plans *plans, struct kt_buffer *out)
{
    struct kt_event_plan *plan = kt_find_event_plan(plans, event);
    KT_TRY(KT_UNLIKELY(!plan) ? make_plan(event, has_wakings, type_count, plans, &plan) : NULL);
    char *at = kt_buffer_reserve(out, LONG_KEY_SIZE + 2 * (1 + KT_VARINT_MAX));
    KT_NEED(at);
    at = write_long_key(at, KT_BUNDLE_EVENT);
    size_t start = (size_t)(at - out->data);
    *at = KT_EVENT_TIME << 3;
    at = kt_pb_write_any_varint(at + 1, kt_perfetto_time(event->time));
    *at = KT_EVENT_PID << 3;
    kt_buffer_commit(out, kt_write_varint(at + 1, (uint32_t)KT_MAX(event->pid, 0)));
    if (plan->more && !is_repeat)
        put_message(event, plan->more, out);
    else if (kt_is_marker(event->type))
        put_marker(event, out);
    else
        put_generic(event, plan, out);
    end_long(out, start);
    return NULL;
}

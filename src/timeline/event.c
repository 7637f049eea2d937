#include "timeline/event.h"

#include "model/facts/marker.h"
#include "timeline/pass/survey.h"

#include <inttypes.h>
#include <math.h>

#define FRAME_LIMIT 512
#define NAME_LIMIT 64
#define NS_PER_US 1000
#define CLONE_THREAD_FLAG 0x10000
/* One event of the trace gives at most: its process, itself, one of a pair, and two stacks. */
#define MOST_PER_EVENT 5
/* Another core has read their memory last, so it is asked for early. */
#define OUTPUTS_AHEAD 24

struct kt_parser_cache {
    struct cached_name {
        uint64_t words[2];
        const char *name;
    } names[1024];
    struct cached_irq {
        const kt_type *type;
        int32_t number;
        const void *name;
    } irqs[64];
    struct kt_intern_cache interned;
    struct kt_map *functions;        /* for each source, by address */
    struct kt_map functions_by_name; /* by the address of its interned copy */
    struct kt_buffer text;
    struct kt_merge_entries entries;
};

/* The parsing of one chunk. */
struct parsing {
    struct kt_parser *parser;
    struct kt_parser_cache *cache;
    struct kt_chunk_job *job;
    struct kt_scratch *scratch;
    bool failed;
    int32_t processes[64][2]; /* pids, and the processes that the chunk has given for them */
};

static bool is_wanted(const struct kt_parser *parser, const kt_type *type)
{
    uint64_t stacks = 1ULL << KT_FACT_STACK;
    if (parser->kinds & 1ULL << KT_EVENT_OTHER)
        return true;
    /* Any event of a format that gives them contexts may carry a stack. */
    if ((parser->kinds & stacks) && type->source->dialect->read_field && kt_type_load(type) &&
        (type->fact.kernel_stack || type->fact.user_stack))
        return true;
    return parser->kinds & ~1ULL & 1ULL << kt_fact_expected(type);
}

kt_error *kt_parser_init(struct kt_parser *parser, const struct kt_subject *subject, uint64_t kinds)
{
    const kt_trace *trace = subject->trace;
    bool pairs = kinds & 1ULL << KT_EVENT_WHOLE;
    *parser = (struct kt_parser){.subject = subject,
                                 .kinds = kinds,
                                 .types = calloc(trace->type_count + 1, sizeof(bool)),
                                 .caches = (struct kt_parser_cache **)calloc(trace->threads, sizeof(void *))};
    kt_interner_init(&parser->interner);
    KT_NEED(parser->types && parser->caches && (parser->numbers = newlocale(LC_NUMERIC_MASK, "C", NULL)));
    for (size_t id = 0; id < trace->type_count; id++)
        parser->types[id] = is_wanted(parser, kt_trace_type(trace, id)) ||
                            (pairs && (kt_subject_types(subject, KT_MISSES_START)[id] ||
                                       kt_subject_types(subject, KT_MISSES_END)[id]));
    return NULL;
}

void kt_parser_free(struct kt_parser *parser)
{
    if (!parser->subject)
        return;
    for (unsigned i = 0; parser->caches && i < parser->subject->trace->threads; i++) {
        struct kt_parser_cache *cache = parser->caches[i];
        if (!cache)
            continue;
        for (size_t source = 0; cache->functions && source < parser->subject->trace->source_count; source++)
            kt_map_free(&cache->functions[source]);
        free(cache->functions);
        kt_map_free(&cache->functions_by_name);
        free(cache->entries.items);
        kt_buffer_free(&cache->text);
        free(cache);
    }
    free((void *)parser->caches);
    free(parser->types);
    if (parser->numbers)
        freelocale(parser->numbers);
    kt_interner_free(&parser->interner);
}

static struct kt_parser_cache *cache_of(struct kt_parser *parser, unsigned worker)
{
    struct kt_parser_cache **cache = &parser->caches[worker];
    if (!*cache && !(*cache = calloc(1, sizeof(**cache))))
        return NULL;
    if (!(*cache)->functions)
        (*cache)->functions = calloc(parser->subject->trace->source_count, sizeof(struct kt_map));
    return (*cache)->functions ? *cache : NULL;
}

/* All sources share the first one's copies, so that equal names are one address throughout a machine. */
const char *kt_intern_task_name(const struct kt_parser *parser, struct kt_span name)
{
    return kt_task_name_intern(&parser->subject->trace->sources[0].task_names, name);
}

const void *kt_parser_intern(struct kt_parser *parser, unsigned worker, struct kt_span bytes)
{
    struct kt_parser_cache *cache = cache_of(parser, worker);
    return cache ? kt_intern(&parser->interner, &cache->interned, bytes) : NULL;
}

static const void *intern(struct parsing *parsing, struct kt_span text)
{
    text.size = KT_MIN(text.size, NAME_LIMIT);
    const void *copy = kt_intern(&parsing->parser->interner, &parsing->cache->interned, text);
    parsing->failed |= !copy || parsing->cache->text.failed;
    return copy;
}

KT_HOT_INLINE int32_t role_id(const kt_event *event, enum kt_role role)
{
    const kt_field *field = event->type->fact.fields[role];
    if (KT_LIKELY(field->placement == KT_AT_OFFSET && field->size == sizeof(int32_t)))
        return (int32_t)kt_load32(event->payload.data + field->offset, field->big_endian);
    return (int32_t)kt_event_integer(event, field);
}

KT_HOT_INLINE int64_t role_or(const kt_event *event, enum kt_role role, int64_t otherwise)
{
    const kt_field *field = event->type->fact.fields[role];
    return field && kt_field_is_integer(field) ? (int64_t)kt_event_integer(event, field) : otherwise;
}

/* `is_native` is a constant: whether the fact's `offsets` hold. */
KT_HOT_INLINE int32_t sched_id(const kt_event *event, enum kt_role role, bool is_native)
{
    return is_native
               ? (int32_t)kt_load32(event->payload.data + event->type->fact.offsets[role], KT_HOST_BIG_ENDIAN)
               : role_id(event, role);
}

KT_HOT_INLINE int32_t role_priority(const kt_event *event, enum kt_role role, bool is_native)
{
    return (int32_t)((uint32_t)sched_id(event, role, is_native) + event->type->fact.priority_offset);
}

static const char *look_up_name(struct parsing *parsing, struct kt_span text)
{
    const char *name = kt_intern_task_name(parsing->parser, text);
    parsing->failed |= !name;
    return name ?: "";
}

/* Nearly always it has been seen before. */
KT_HOT_INLINE const char *stored_name(struct parsing *parsing, const char *stored)
{
    uint64_t low = kt_load64(stored, false), high = kt_load64(stored + sizeof(low), false);
    struct cached_name *cached =
        &parsing->cache->names[(kt_hash64(low + high) >> 32) % KT_COUNT(parsing->cache->names)];
    if (KT_UNLIKELY(cached->words[0] != low || cached->words[1] != high || !cached->name))
        *cached = (struct cached_name){{low, high},
                                       look_up_name(parsing, (struct kt_span){stored, KT_STORED_NAME_SIZE})};
    return cached->name;
}

KT_HOT_INLINE const char *task_name(struct parsing *parsing, const kt_event *event, enum kt_role role,
                                    bool is_native)
{
    if (is_native)
        return stored_name(parsing, event->payload.data + event->type->fact.offsets[role]);
    char padded[KT_STORED_NAME_SIZE] = "";
    struct kt_span text = kt_event_string(event, event->type->fact.fields[role]);
    return text.size > sizeof(padded) ? look_up_name(parsing, text)
                                      : stored_name(parsing, memcpy(padded, text.data, text.size));
}

static const struct kt_function *function_named(struct parsing *parsing, struct kt_span name,
                                                bool is_interrupt)
{
    const void *text = kt_intern(&parsing->parser->interner, &parsing->cache->interned, name);
    struct kt_map_slot *slot =
        text ? kt_map_insert(&parsing->cache->functions_by_name, (uintptr_t)text + is_interrupt) : NULL;
    if (slot && !slot->pointer)
        slot->pointer = (void *)kt_function_named(&parsing->parser->interner, name, is_interrupt);
    parsing->failed |= !slot || !slot->pointer;
    return slot ? slot->pointer : NULL;
}

static const struct kt_function *name_address(struct parsing *parsing, const struct kt_symbol *symbol,
                                              uint64_t address, bool is_interrupt)
{
    struct kt_buffer *text = &parsing->cache->text;
    text->size = 0;
    if (!symbol)
        kt_put_format(text, "0x%" PRIx64, address);
    return function_named(parsing, symbol ? symbol->name : kt_buffer_since(text, 0), is_interrupt);
}

static const struct kt_function *look_up_function(struct parsing *parsing, struct kt_source *source,
                                                  uint64_t address)
{
    const struct kt_dialect *dialect = source->dialect;
    struct kt_symbol symbol;
    struct kt_map_slot *slot = kt_map_insert(&parsing->cache->functions[source->index], address);
    bool is_found = dialect->find_symbol && dialect->find_symbol(source, address, &symbol);
    const struct kt_function *function =
        name_address(parsing, is_found ? &symbol : NULL, address,
                     dialect->is_interrupt_entry && dialect->is_interrupt_entry(source, address));
    if (slot)
        slot->pointer = (void *)function;
    return function;
}

KT_HOT_INLINE const struct kt_function *function_at(struct parsing *parsing, struct kt_source *source,
                                                    uint64_t address)
{
    return kt_map_pointer(&parsing->cache->functions[source->index], address)
               ?: look_up_function(parsing, source, address);
}

/* NULL if the event does not name one. Text has a name where the binary event has an address. */
KT_HOT_INLINE const struct kt_function *function_of(struct parsing *parsing, const kt_event *event)
{
    const kt_field *field = event->type->fact.fields[KT_FUNCTION];
    if (KT_LIKELY(field && kt_field_is_integer(field)))
        return function_at(parsing, event->type->source, kt_event_integer(event, field));
    struct kt_span text = field ? kt_event_string(event, field) : (struct kt_span){0};
    return field ? function_named(parsing, kt_span_cut(&text, '+'), false) : NULL;
}

KT_HOT_INLINE void parse_switch(struct parsing *parsing, const kt_event *event, bool is_native,
                                struct kt_timeline_event *out)
{
    out->pid = sched_id(event, KT_PID, is_native);
    out->number = role_priority(event, KT_PRIORITY, is_native);
    out->other_pid = sched_id(event, KT_OTHER_PID, is_native);
    out->other_priority = role_priority(event, KT_OTHER_PRIORITY, is_native);
    out->detail = (uint8_t)kt_fact_state(event);
    out->name = task_name(parsing, event, KT_NAME, is_native);
    out->other_name = task_name(parsing, event, KT_OTHER_NAME, is_native);
}

KT_HOT_INLINE void parse_wakeup(struct parsing *parsing, const kt_event *event, bool is_native,
                                struct kt_timeline_event *out)
{
    bool has_target = is_native || kt_event_has_role(event, KT_TARGET_CPU);
    out->other_pid = KT_UNLIKELY(!role_or(event, KT_SUCCESS, 1)) ? 0 : sched_id(event, KT_PID, is_native);
    out->number = role_priority(event, KT_PRIORITY, is_native);
    out->target_cpu = has_target ? sched_id(event, KT_TARGET_CPU, is_native) : -1;
    out->detail = (has_target ? KT_HAS_TARGET_CPU : 0) | (event->type->fact.label ? KT_IS_FIRST_WAKEUP : 0);
    out->other_name = task_name(parsing, event, KT_NAME, is_native);
    if (KT_UNLIKELY(parsing->parser->reads_contexts))
        out->context = kt_fact_context(event);
}

static void parse_task_event(struct parsing *parsing, const kt_event *event, struct kt_timeline_event *out)
{
    bool is_fork = out->kind == KT_FACT_FORK;
    enum kt_role pid = is_fork ? KT_OTHER_PID : KT_PID, name = is_fork ? KT_OTHER_NAME : KT_NAME;
    out->other_pid = (int32_t)role_or(event, pid, event->pid);
    out->other_name = out->kind != KT_FACT_EXEC && kt_event_has_role(event, name)
                          ? task_name(parsing, event, name, false)
                          : "";
    if (out->kind == KT_FACT_MIGRATE) {
        out->target_cpu = role_id(event, KT_TARGET_CPU);
        out->source_cpu = role_id(event, KT_SOURCE_CPU);
    } else if (out->kind == KT_FACT_INHERIT) {
        out->number = role_priority(event, KT_PRIORITY, false);
        out->other_priority = role_priority(event, KT_OTHER_PRIORITY, false);
    } else if (out->kind == KT_FACT_EXEC) {
        out->pid = (int32_t)role_or(event, KT_OTHER_PID, out->other_pid);
    } else if (role_or(event, KT_VALUE, -1) >= 0) {
        out->detail = role_or(event, KT_VALUE, 0) & CLONE_THREAD_FLAG ? KT_IS_THREAD : KT_IS_PROCESS;
    }
}

KT_HOT_INLINE void parse_interrupt(struct parsing *parsing, const kt_event *event,
                                   struct kt_timeline_event *out)
{
    const struct kt_fact *fact = &event->type->fact;
    out->detail = fact->irq;
    out->number = (int32_t)role_or(event, KT_NUMBER, -1);
    out->result = role_or(event, out->kind == KT_FACT_IRQ_EXIT ? KT_RESULT : KT_DURATION, -1);
    if (out->kind == KT_FACT_IRQ_EXIT)
        return;
    /* The name of a vector or a softirq follows from its number. A device's line may be shared. */
    struct cached_irq *cached = &parsing->cache->irqs[(uint32_t)out->number % KT_COUNT(parsing->cache->irqs)];
    bool is_fixed = fact->label || (fact->irq == KT_IRQ_SOFT && !fact->fields[KT_TEXT] &&
                                    (uint32_t)out->number < KT_SOFTIRQ_COUNT);
    if (KT_LIKELY(is_fixed && cached->type == event->type && cached->number == out->number)) {
        out->what = cached->name;
        return;
    }
    parsing->cache->text.size = 0;
    kt_fact_put_irq_name(event, &parsing->cache->text);
    out->what = intern(parsing, kt_buffer_since(&parsing->cache->text, 0));
    *cached = is_fixed && out->what ? (struct cached_irq){event->type, out->number, out->what} : *cached;
}

/* The kernel times a call itself, in nanoseconds whatever the trace's clock. */
KT_HOT_INLINE void parse_call(struct parsing *parsing, const kt_event *event, struct kt_timeline_event *out)
{
    bool has_total = kt_event_has_role(event, KT_EXIT_TIME) && !event->stream->counts_ticks;
    const kt_field *field = event->type->fact.fields[KT_FUNCTION];
    /* Text does not always tell which function a `}` ends. */
    bool is_unnamed =
        out->kind == KT_FACT_EXIT && kt_field_is_integer(field) && !kt_event_integer(event, field);
    out->what = KT_UNLIKELY(is_unnamed) ? NULL : function_of(parsing, event);
    out->number = kt_event_has_role(event, KT_DEPTH) ? role_id(event, KT_DEPTH) : 0;
    out->detail = (kt_event_has_role(event, KT_DEPTH) ? KT_HAS_DEPTH : 0) | (has_total ? KT_HAS_TOTAL : 0);
    if (has_total)
        out->result = (int64_t)(kt_event_role(event, KT_EXIT_TIME) - kt_event_role(event, KT_ENTRY_TIME));
}

static bool parse_marker(struct parsing *parsing, const kt_event *event, struct kt_timeline_event *out)
{
    struct kt_marker marker = kt_marker_of(event);
    struct kt_arena *arena = &parsing->job->hook_arena;
    if (marker.kind == KT_MARKER_PLAIN)
        return false;
    struct kt_marker_text *text = KT_NEW(arena, struct kt_marker_text, 1);
    const char *number = kt_arena_text(arena, marker.number);
    if ((parsing->failed |= !text || !number))
        return false;
    *text = (struct kt_marker_text){{kt_arena_text(arena, marker.name), marker.name.size},
                                    {kt_arena_text(arena, marker.track), marker.track.size}};
    parsing->failed |= !text->name.data || !text->track.data;
    out->kind = KT_FACT_MARKER;
    out->detail = (uint8_t)marker.kind;
    out->number = marker.process;
    out->what = text;
    if (marker.kind == KT_MARKER_COUNTER)
        return isfinite(out->real = strtod_l(number, NULL, parsing->parser->numbers));
    out->result = strtoll(number, NULL, 10);
    return true;
}

/* Frames after a program's first are return addresses, which may lie just past their function's end. */
static const struct kt_function *name_frame(struct parsing *parsing, const kt_event *event,
                                            const kt_value *frame, bool is_user, bool is_first)
{
    const struct kt_dialect *dialect = event->type->source->dialect;
    struct kt_symbol symbol;
    if (frame->kind == KT_STRING)
        return function_named(parsing, (struct kt_span){frame->data, frame->size}, false);
    if (!is_user || !dialect->find_user_symbol)
        return function_at(parsing, event->type->source, frame->as.u);
    return name_address(parsing,
                        dialect->find_user_symbol(event, frame->as.u - !is_first, &symbol) ? &symbol : NULL,
                        frame->as.u, false);
}

static bool parse_stack(struct parsing *parsing, const kt_event *event, const kt_field *field,
                        struct kt_timeline_event *out)
{
    kt_value frames = field ? kt_event_value(event, field) : (kt_value){0};
    uint64_t depth = field == event->type->fact.fields[KT_FRAMES] ? (uint64_t)role_or(event, KT_DEPTH, 0) : 0;
    size_t most = (size_t)KT_MIN(KT_MIN(frames.count, depth - 1 + !!depth), FRAME_LIMIT);
    const struct kt_function **functions =
        KT_NEW(&parsing->job->hook_arena, const struct kt_function *, most + 1);
    parsing->failed |= !functions;
    out->what = (const void *)functions;
    for (out->number = 0; functions && (size_t)out->number < most; out->number++) {
        kt_value frame = kt_value_item(&frames, (size_t)out->number);
        bool is_address = frame.kind == KT_UNSIGNED || frame.kind == KT_SIGNED;
        if (is_address ? !frame.as.u || frame.as.u == UINT64_MAX || frame.as.u == UINT32_MAX
                       : frame.kind != KT_STRING)
            break;
        functions[out->number] =
            name_frame(parsing, event, &frame, out->kind == KT_FACT_USER_STACK, !out->number);
    }
    return out->number;
}

static void parse_sample(struct parsing *parsing, const kt_event *event, struct kt_timeline_event *out)
{
    int64_t unit = out->kind == KT_FACT_OSNOISE || out->kind == KT_FACT_HWLAT ? NS_PER_US : 1;
    if (out->kind == KT_FACT_IRQ_NOISE)
        parse_interrupt(parsing, event, out);
    out->result = (int64_t)((uint64_t)role_or(event, KT_DURATION, 0) * (uint64_t)unit);
    out->object = (uint64_t)role_or(event, KT_VALUE, 0) * (uint64_t)unit;
    out->number = (int32_t)role_or(event, out->kind == KT_FACT_OSNOISE ? KT_RESULT : KT_NUMBER, -1);
    if (out->kind == KT_FACT_TIMERLAT)
        out->detail = (uint8_t)kt_fact_timerlat_context(event);
    if (out->kind == KT_FACT_TASK_NOISE) {
        out->pid = role_id(event, KT_PID);
        out->what = task_name(parsing, event, KT_NAME, false);
    }
}

/* Timers, locks, work items, block requests and the like, which differ only in the roles that they have. */
static void parse_object(struct parsing *parsing, const kt_event *event, struct kt_timeline_event *out)
{
    const kt_field *text = event->type->fact.fields[KT_TEXT];
    out->object = kt_event_has_role(event, KT_OBJECT) ? kt_fact_object(event) : 0;
    out->result = role_or(event, KT_VALUE, -1);
    out->number = (int32_t)role_or(event, KT_NUMBER, role_or(event, KT_PID, -1));
    out->detail = (uint8_t)-role_or(event, KT_RESULT, 0);
    if (out->kind != KT_FACT_TIMER_ENTRY && out->kind != KT_FACT_TIMER_EXIT)
        out->context = kt_fact_context(event);
    out->what = function_of(parsing, event);
    if (!out->what && text && text->kind == KT_STRING)
        out->what = intern(parsing, kt_event_string(event, text));
    else if (!out->what && event->type->fact.label)
        out->what = event->type->fact.label;
}

/* Of a system call. It is the address of a futex. */
static uint64_t first_argument(const kt_event *event)
{
    kt_value value = kt_event_value(event, event->type->fact.fields[KT_OBJECT]);
    value = value.kind == KT_ARRAY && value.count ? kt_value_item(&value, 0) : value;
    return value.kind == KT_UNSIGNED || value.kind == KT_SIGNED ? value.as.u : 0;
}

/* False if there is nothing in it for the timeline after all. */
KT_HOT_INLINE bool parse_event(struct parsing *parsing, const kt_event *event, struct kt_timeline_event *out)
{
    switch ((enum kt_fact_kind)out->kind) {
    case KT_FACT_SWITCH:
        parse_switch(parsing, event, false, out);
        return true;
    case KT_FACT_WAKING:
    case KT_FACT_WAKEUP:
        parse_wakeup(parsing, event, false, out);
        return true;
    case KT_FACT_FORK:
    case KT_FACT_EXEC:
    case KT_FACT_RENAME:
    case KT_FACT_MIGRATE:
    case KT_FACT_INHERIT:
        parse_task_event(parsing, event, out);
        return true;
    case KT_FACT_IDLE:
    case KT_FACT_FREQUENCY:
        out->target_cpu = role_id(event, KT_TARGET_CPU);
        out->value = (uint32_t)role_id(event, KT_VALUE);
        return true;
    case KT_FACT_IRQ_ENTRY:
    case KT_FACT_IRQ_EXIT:
    case KT_FACT_NMI:
        parse_interrupt(parsing, event, out);
        return true;
    case KT_FACT_SYSCALL_ENTRY:
    case KT_FACT_SYSCALL_EXIT:
        out->number = (int32_t)role_or(event, KT_NUMBER, KT_NO_SYSCALL);
        out->result = role_or(event, KT_RESULT, 0);
        out->what = event->type->fact.label;
        if (KT_UNLIKELY(parsing->parser->reads_contexts) && kt_event_has_role(event, KT_OBJECT))
            out->object = first_argument(event);
        return true;
    case KT_FACT_ENTRY:
    case KT_FACT_EXIT:
    case KT_FACT_USER_ENTRY:
    case KT_FACT_USER_EXIT:
        parse_call(parsing, event, out);
        return true;
    case KT_FACT_MESSAGE:
    case KT_FACT_MARKER:
        return parse_marker(parsing, event, out);
    case KT_FACT_STACK:
    case KT_FACT_USER_STACK:
        parse_stack(parsing, event, event->type->fact.fields[KT_FRAMES], out);
        return true;
    case KT_FACT_SAMPLE:
    case KT_FACT_TIMERLAT:
    case KT_FACT_OSNOISE:
    case KT_FACT_HWLAT:
    case KT_FACT_IRQ_NOISE:
    case KT_FACT_TASK_NOISE:
        parse_sample(parsing, event, out);
        return true;
    default:
        parse_object(parsing, event, out);
        return true;
    }
}

static bool tells_new_process(struct parsing *parsing, const kt_event *event, struct kt_timeline_event *out)
{
    int32_t *known = parsing->processes[(uint32_t)event->pid % KT_COUNT(parsing->processes)];
    out->kind = KT_EVENT_PROCESS;
    out->number = (int32_t)kt_event_integer(event, event->type->fact.process);
    if (event->pid <= 0 || out->number <= 0 || (known[0] == event->pid && known[1] == out->number))
        return false;
    known[0] = event->pid;
    known[1] = out->number;
    return true;
}

/* All that an event gives beside its own fact. `out` is filled in as far as any event is. Returns how many.
 */
static size_t parse_with_extras(struct parsing *parsing, const kt_event *event, struct kt_timeline_event *out)
{
    const struct kt_timeline_event start = *out;
    const struct kt_fact *fact = &event->type->fact;
    uint64_t kinds = parsing->parser->kinds;
    size_t count = 0;
    if (fact->process && (kinds & 1ULL << KT_EVENT_PROCESS))
        count += tells_new_process(parsing, event, out);
    out[count] = start;
    if (start.kind && (kinds & 1ULL << start.kind) && parse_event(parsing, event, &out[count])) {
        count++;
    } else if (kinds & 1ULL << KT_EVENT_OTHER) {
        out[count] = start;
        out[count++].kind = KT_EVENT_OTHER;
    }
    if ((kinds & 1ULL << KT_EVENT_WHOLE) && (~start.marks & (KT_MISSES_START | KT_MISSES_END))) {
        out[count] = start;
        out[count++].kind = KT_EVENT_WHOLE;
    }
    for (int is_user = 0; is_user < 2 && (kinds & 1ULL << KT_FACT_STACK); is_user++) {
        out[count] = start;
        out[count].kind = is_user ? KT_FACT_USER_STACK : KT_FACT_STACK;
        count += parse_stack(parsing, event, is_user ? fact->user_stack : fact->kernel_stack, &out[count]);
    }
    return count;
}

/* What every event has. Member by member, since a whole one is built on the stack, and reading that back
 * stalls. */
KT_HOT_INLINE void start_event(const kt_event *event, uint32_t stream, uint8_t marks,
                               struct kt_timeline_event *out)
{
    kt_prefetch(out, OUTPUTS_AHEAD * sizeof(*out));
    memset(out, 0, sizeof(*out));
    out->time = event->time;
    out->stream = stream;
    out->pid = event->pid;
    out->kind = event->type ? (uint8_t)event->type->fact.kind : KT_FACT_NONE;
    out->marks = marks;
}

/*
 * Switches and wake-ups in the kernel's layout are most of what is parsed, so a run of them has a loop that
 * keeps all in registers. Returns its length.
 */
__attribute__((noinline)) static size_t
parse_native_events(struct parsing *parsing, const struct kt_merge_entry *entries, size_t count,
                    struct kt_merge_entry *restrict made, struct kt_timeline_event *restrict out,
                    uint64_t *facts)
{
    const struct kt_batch batch = parsing->job->batch;
    const kt_type *types = parsing->job->plan->source->types;
    const uint32_t stream = (uint32_t)kt_stream_number(parsing->job->stream);
    size_t done = 0;
    for (; done < count; done++, out++) {
        uint32_t ordinal = entries[done].ordinal;
        const kt_event event = {.time = batch.time[ordinal],
                                .type = &types[batch.type[ordinal]],
                                .pid = batch.pid[ordinal],
                                .stream = parsing->job->stream,
                                .scratch = parsing->scratch,
                                .payload = {batch.bytes.data + batch.offset[ordinal], batch.size[ordinal]}};
        if (event.type->fact.native_size - (size_t)1 >= event.payload.size)
            break;
        made[done] = entries[done];
        start_event(&event, stream, entries[done].marks, out);
        *facts |= 1ULL << event.type->fact.kind;
        if (event.type->fact.kind == KT_FACT_SWITCH)
            parse_switch(parsing, &event, true, out);
        else
            parse_wakeup(parsing, &event, true, out);
    }
    return done;
}

static kt_error *parse_events(struct parsing *parsing, size_t *total)
{
    struct kt_chunk_job *job = parsing->job;
    const struct kt_subject *subject = parsing->parser->subject;
    const struct kt_source *source = job->plan->source;
    const bool *buffers = subject->buffers + source->first_buffer;
    uint64_t kinds = parsing->parser->kinds, facts = 0;
    bool has_extras = kinds & (1ULL << KT_EVENT_WHOLE | 1ULL << KT_EVENT_OTHER);
    bool may_be_native =
        !has_extras && !job->batch.mixes_streams && !job->batch.gaps.count && buffers[job->stream->buffer];
    size_t count = 0, room = 0;
    struct kt_parsed_chunk *parsed = NULL;
    for (const struct kt_merge_entry *entry = job->entries.items, *end = entry + job->entries.count;;
         entry++) {
        if (KT_UNLIKELY(!parsed || count + (size_t)(end - entry) + MOST_PER_EVENT > room)) {
            room = count + count / 4 + (size_t)(end - entry) + MOST_PER_EVENT;
            parsed = (struct kt_parsed_chunk *)kt_buffer_reserve(
                &job->hook_data, sizeof(*parsed) + room * sizeof(*parsed->events));
            KT_NEED(parsed && KT_RESERVE(&parsing->cache->entries, room + 2));
        }
        if (may_be_native && entry < end && source->types[job->batch.type[entry->ordinal]].fact.native_size) {
            size_t done =
                parse_native_events(parsing, entry, (size_t)(end - entry),
                                    &parsing->cache->entries.items[count], &parsed->events[count], &facts);
            entry += done;
            count += done;
        }
        if (entry == end)
            break;
        kt_event event;
        kt_chunk_job_event(job, entry->ordinal, parsing->scratch, &event);
        if (KT_UNLIKELY(!buffers[event.stream->buffer]))
            continue;
        struct kt_timeline_event *out = &parsed->events[count];
        struct kt_merge_entry *made = &parsing->cache->entries.items[count];
        const struct kt_fact *fact = event.type ? &event.type->fact : NULL;
        start_event(&event, source->first_stream + (uint32_t)(event.stream - source->streams.items),
                    entry->marks, out);
        *made = *entry;
        facts |= 1ULL << out->kind;
        if (KT_UNLIKELY(!fact)) {
            count++;
        } else if (KT_LIKELY(!has_extras && !fact->process && !fact->kernel_stack && !fact->user_stack)) {
            count += out->kind && parse_event(parsing, &event, out);
        } else {
            facts |= fact->kernel_stack || fact->user_stack ? 1ULL << KT_FACT_STACK : 0;
            for (size_t more = parse_with_extras(parsing, &event, out); more; more--, count++)
                *made++ = *entry;
        }
    }
    *parsed = (struct kt_parsed_chunk){.facts = facts};
    *total = count;
    return NULL;
}

static kt_error *find_classes(struct kt_chunk_job *job, struct kt_parsed_chunk *parsed)
{
    const struct kt_source *source = job->plan->source;
    uint32_t *classes = KT_NEW(&job->hook_arena, uint32_t, source->buffers.count);
    KT_NEED(parsed->classes = classes);
    for (uint32_t i = 0; i < job->batch.count; i++)
        if (job->batch.type[i] != KT_GAP)
            classes[kt_chunk_job_stream(job, i)->buffer] |=
                1U << kt_class_of(source->types[job->batch.type[i]].fact.kind) |
                (source->types[job->batch.type[i]].fact.kind == KT_FACT_SWITCH ? KT_HOLDS_SWITCHES : 0);
    return NULL;
}

static kt_error *find_steps_back(struct kt_chunk_job *job, struct kt_parsed_chunk *parsed)
{
    const struct kt_batch *batch = &job->batch;
    struct kt_stream_run *steps = KT_NEW(&job->hook_arena, struct kt_stream_run, batch->count), *last = NULL;
    int64_t key = INT64_MIN;
    KT_NEED(parsed->steps_back = steps);
    for (uint32_t i = 0; i < batch->count; i++) {
        uint32_t stream = (uint32_t)(kt_chunk_job_stream(job, i) - job->plan->source->streams.items);
        key = KT_MAX(key, batch->time[i]);
        if (batch->time[i] < key && (!last || last->latest != key || last->stream != stream))
            *(last = &steps[parsed->step_count++]) = (struct kt_stream_run){.stream = stream, .latest = key};
    }
    return NULL;
}

kt_error *kt_parse_chunk(struct kt_parser *parser, struct kt_chunk_job *job, struct kt_worker *worker)
{
    struct parsing parsing = {
        .parser = parser, .cache = cache_of(parser, worker->number), .job = job, .scratch = &worker->scratch};
    size_t count = 0;
    KT_NEED(parsing.cache);
    kt_arena_reset(&job->hook_arena);
    KT_TRY(parse_events(&parsing, &count));
    KT_NEED(!parsing.failed);
    struct kt_merge_entries spare = job->entries;
    job->entries = parsing.cache->entries;
    parsing.cache->entries = spare;
    job->entries.count = count;
    struct kt_parsed_chunk *parsed = (struct kt_parsed_chunk *)job->hook_data.data;
    KT_TRY(job->plan->source->buffers.count > 1 ? find_classes(job, parsed) : NULL);
    return job->lag ? find_steps_back(job, parsed) : NULL;
}

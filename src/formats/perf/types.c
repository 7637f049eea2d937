/* A type for each recorded event: a tracepoint's from its format, and any other's from one that we make. */
#include "base/text_map.h"
#include "formats/ftrace/made_formats.h"
#include "formats/perf/reader.h"

/* Below it are the hardware, software, tracepoint and cache events that perf names itself. */
#define FIRST_PMU_KIND 4
#define TRACING_MAGIC "\x17\x08\x44tracing"

/* What declaring an attribute's type leaves for loading it. */
struct declared {
    uint32_t id;
    bool is_made;
};

static struct kt_span read_sized(struct kt_reader *reader, size_t size_of_size)
{
    return kt_read_span(reader, kt_read_number(reader, size_of_size));
}

static kt_error *read_system(struct kt_ftrace *ftrace, struct kt_reader *reader, struct kt_span name)
{
    const char *system = kt_arena_text(&ftrace->source->arena, name);
    KT_NEED(system);
    for (uint64_t left = kt_read_number(reader, 4); left && !reader->overrun; left--) {
        struct kt_span text = read_sized(reader, 8);
        if (!reader->overrun)
            KT_TRY(kt_ftrace_add_format(ftrace, system, text));
    }
    return NULL;
}

/* It is laid out as the start of a version 6 trace.dat. */
static kt_error *parse_tracing_data(struct kt_perf *perf, struct kt_ftrace *ftrace)
{
    struct kt_reader reader = {perf->tracing_data, perf->attrs.big_endian, false};
    reader.overrun = !kt_span_is(kt_read_span(&reader, strlen(TRACING_MAGIC)), TRACING_MAGIC);
    bool has_task_names = !kt_span_is(kt_read_text(&reader), "0.5");
    kt_read_span(&reader, 6);
    kt_read_text(&reader);
    kt_ftrace_set_page_header(ftrace, read_sized(&reader, 8));
    kt_read_text(&reader);
    read_sized(&reader, 8);
    KT_TRY(read_system(ftrace, &reader, kt_span_of("ftrace")));
    for (uint64_t left = kt_read_number(&reader, 4); left && !reader.overrun; left--)
        KT_TRY(read_system(ftrace, &reader, kt_read_text(&reader)));
    kt_put_span(&perf->own_kallsyms, read_sized(&reader, 4));
    perf->printk_formats = read_sized(&reader, 4);
    if (has_task_names)
        KT_TRY(kt_ftrace_add_task_names(ftrace, read_sized(&reader, 8)));
    if (reader.overrun)
        KT_SOURCE_NOTICE(perf->source, KT_DAMAGE, "its event formats are damaged, %zu bytes from their start",
                         perf->tracing_data.size - reader.rest.size);
    KT_NEED(!perf->own_kallsyms.failed);
    return NULL;
}

static kt_error *borrow_format(struct kt_perf *perf, uint16_t id)
{
    const struct kt_source *lender = perf->source->formats;
    const kt_type *type = lender ? kt_ftrace_type_of(kt_ftrace_of(lender), id) : NULL;
    if (!type || type->is_stand_in)
        return NULL;
    return kt_ftrace_add_format(kt_ftrace_of(perf->source), type->system,
                                ((const struct kt_ftrace_type *)type->format_data)->text);
}

static bool is_tracepoint(const struct kt_perf_attr *attr)
{
    return attr->kind == KT_PERF_TRACEPOINT && attr->config < KT_FTRACE_IDS;
}

static bool is_software(const struct kt_perf_attr *attr, uint64_t config)
{
    return attr->kind == KT_PERF_SOFTWARE && attr->config == config;
}

/* For a file that has lost its features. */
static void put_default_name(const struct kt_perf_attr *attr, struct kt_buffer *out)
{
    static const char *const names[][8] = {{"cycles", "instructions", "cache-references", "cache-misses",
                                            "branches", "branch-misses", "bus-cycles"},
                                           {"cpu-clock", "task-clock", "page-faults", "context-switches",
                                            "cpu-migrations", "minor-faults", "major-faults"}};
    if (attr->kind < KT_COUNT(names) && attr->config < KT_COUNT(names[0]) && names[attr->kind][attr->config])
        kt_put_text(out, names[attr->kind][attr->config]);
    else if (attr->kind == KT_PERF_TRACEPOINT)
        kt_put_format(out, "tracepoint_%" PRIu64, attr->config);
    else
        kt_put_format(out, "pmu%u_0x%" PRIx64, attr->kind, attr->config);
}

/* "sched:sched_switch", "cycles:ppp" and "cpu_core/cycles/u" have a name, and perhaps a system and modifiers.
 */
static void split_name(const struct kt_perf_attr *attr, struct kt_span *system, struct kt_buffer *name)
{
    struct kt_span rest = kt_span_of(attr->name ? attr->name : "");
    char separator = memchr(rest.data, '/', strcspn(rest.data, ":")) ? '/' : ':';
    struct kt_span terms = kt_span_after(rest, "/"), inside = kt_span_cut(&terms, '/'),
                   first = kt_span_cut(&inside, ',');
    bool starts_with_term = first.size && memchr(first.data, '=', first.size);
    *system = kt_span_of("perf");
    /* One of perf's own events may have terms, as in "cpu-clock/freq=99/". A PMU's may be nothing but terms.
     */
    if (separator == '/' && attr->kind < FIRST_PMU_KIND &&
        (starts_with_term || !first.size ||
         kt_span_is_among(first, "no-inherit inherit overwrite no-overwrite"))) {
        kt_put_span(name, kt_span_cut(&rest, '/'));
        return;
    }
    if (separator == '/' || (attr->kind == KT_PERF_TRACEPOINT && memchr(rest.data, ':', rest.size)))
        *system = kt_span_cut(&rest, separator);
    struct kt_span word = kt_span_cut(&rest, separator);
    kt_put_span(name, separator == '/' && !starts_with_term ? first : kt_span_cut(&word, '/'));
    if (!name->size)
        put_default_name(attr, name);
}

/* As with cycles:u beside cycles:k. */
static kt_error *make_unique(struct kt_text_map *uses, struct kt_buffer *name)
{
    struct kt_text_entry *slot = kt_text_map_insert(uses, 0, kt_buffer_since(name, 0));
    KT_NEED(slot);
    if (slot->number++)
        kt_put_format(name, "_%" PRIu64, slot->number);
    return NULL;
}

static uint32_t free_id(const struct kt_ftrace *ftrace)
{
    uint32_t id = KT_FTRACE_IDS - 1;
    while (ftrace->type_of_id[id])
        id--;
    return id;
}

static kt_error *make_format(struct kt_perf *perf, const struct kt_perf_attr *attr, uint32_t id,
                             struct kt_text_map *name_uses)
{
    struct kt_buffer text = {0}, name = {0};
    struct kt_span system;
    split_name(attr, &system, &name);
    const char *kept_system = kt_arena_text(&perf->source->arena, system);
    kt_error *error = kept_system && !name.failed ? make_unique(name_uses, &name) : kt_no_memory();
    if (!error)
        kt_begin_made_format(&text, kt_buffer_since(&name, 0), id);
    kt_buffer_free(&name);
    KT_TRY(error);
    if (attr->has_kernel_record) {
        kt_put_made_field(&text, "struct record", kt_span_of("record"), KT_COMMON_SIZE, 0);
        return kt_end_made_format(kt_ftrace_of(perf->source), &text, kept_system,
                                  "\"record=%s\", __print_hex_str(REC->record, __size(REC->record))");
    }
    kt_put_made_field(&text, "u64", kt_span_of("period"), KT_PERF_PERIOD_AT, 8);
    kt_put_made_field(&text, "u64", kt_span_of("ip"), KT_PERF_IP_AT, 8);
    if (attr->sample.addr)
        kt_put_made_field(&text, "u64", kt_span_of("addr"), KT_PERF_ADDR_AT, 8);
    return kt_end_made_format(kt_ftrace_of(perf->source), &text, kept_system,
                              attr->sample.addr
                                  ? "\"period=%llu ip=0x%llx addr=0x%llx\", REC->period, REC->ip, REC->addr"
                                  : "\"period=%llu ip=0x%llx\", REC->period, REC->ip");
}

static kt_error *make_switch_format(struct kt_ftrace *ftrace, uint32_t id)
{
    struct kt_buffer text = {0};
    kt_begin_made_format(&text, kt_span_of("context_switch"), id);
    /* The records give no priority. As a common field, the value for an unknown one is not listed. */
    kt_put_made_field(&text, "int", kt_span_of("common_prio"), KT_PERF_PRIORITY_AT, 4);
    kt_put_made_field(&text, "char[16]", kt_span_of("prev_comm"), KT_PERF_PREV_COMM_AT, 16);
    kt_put_made_field(&text, "int", kt_span_of("prev_pid"), KT_PERF_PREV_PID_AT, 4);
    kt_put_made_field(&text, "int", kt_span_of("prev_state"), KT_PERF_PREV_STATE_AT, 4);
    kt_put_made_field(&text, "char[16]", kt_span_of("next_comm"), KT_PERF_NEXT_COMM_AT, 16);
    kt_put_made_field(&text, "int", kt_span_of("next_pid"), KT_PERF_NEXT_PID_AT, 4);
    return kt_end_made_format(
        ftrace, &text, "perf",
        "\"prev_comm=%s prev_pid=%d prev_state=%s ==> next_comm=%s next_pid=%d\", REC->prev_comm, REC->prev_pid, "
        "__print_symbolic(REC->prev_state, {0, \"R\"}, {1, \"S\"}, {256, \"R+\"}, {512, \"?\"}), REC->next_comm, REC->next_pid");
}

static kt_error *declare_tracepoints(struct kt_perf *perf, struct declared *declared,
                                     struct kt_text_map *name_uses)
{
    struct kt_ftrace *ftrace = kt_ftrace_of(perf->source);
    size_t undecoded = 0;
    for (size_t i = 0; i < perf->attrs.list.count; i++) {
        struct kt_perf_attr *attr = &perf->attrs.list.items[i];
        if (!(attr->has_kernel_record = is_tracepoint(attr) && attr->sample_type & KT_PERF_RAW))
            continue;
        uint16_t id = (uint16_t)(declared[i].id = (uint32_t)attr->config);
        if (!ftrace->type_of_id[id])
            KT_TRY(borrow_format(perf, id));
        if ((declared[i].is_made = !ftrace->type_of_id[id]))
            KT_TRY(make_format(perf, attr, id, name_uses));
        undecoded += declared[i].is_made;
    }
    if (undecoded)
        KT_SOURCE_NOTICE(
            perf->source, KT_DAMAGE,
            "it has no format for %zu of its tracepoints, which are shown undecoded; name them with "
            "--formats: a perf.data, a trace.dat or a copy of tracefs from the same boot",
            undecoded);
    return NULL;
}

static kt_error *declare_all(struct kt_perf *perf, struct declared *declared, struct kt_text_map *name_uses)
{
    struct kt_ftrace *ftrace = kt_ftrace_of(perf->source);
    bool has_switches = false;
    if (perf->tracing_data.size)
        KT_TRY(parse_tracing_data(perf, ftrace));
    KT_TRY(declare_tracepoints(perf, declared, name_uses));
    for (size_t i = 0; i < perf->attrs.list.count; i++) {
        const struct kt_perf_attr *attr = &perf->attrs.list.items[i];
        has_switches |= attr->records_switches;
        if (attr->has_kernel_record || is_software(attr, KT_PERF_DUMMY))
            continue;
        declared[i] = (struct declared){free_id(ftrace), true};
        KT_TRY(make_format(perf, attr, declared[i].id, name_uses));
    }
    declared[perf->attrs.list.count] = (struct declared){free_id(ftrace), has_switches};
    if (has_switches)
        KT_TRY(make_switch_format(ftrace, free_id(ftrace)));
    KT_TRY(kt_ftrace_finish(ftrace));
    if (ftrace->common_size > KT_PERF_OWN_FIELDS_AT)
        return kt_fail(KT_BAD_INPUT, "its events' common fields take %u bytes, and the limit is %d",
                       ftrace->common_size, KT_PERF_OWN_FIELDS_AT);
    return NULL;
}

static kt_type *type_with_id(const struct kt_perf *perf, uint32_t id)
{
    return &perf->source->types[kt_ftrace_type_of(kt_ftrace_of(perf->source), (uint16_t)id)->index];
}

static bool has_user_or_kernel_stack(const struct kt_perf_attr *attr)
{
    return attr->sample_type & (KT_PERF_CALLCHAIN | KT_PERF_STACK_USER);
}

/* Only every event of a tracepoint can be paired and followed. */
static bool is_sampled(const struct kt_perf_attr *attr)
{
    return attr->has_frequency || attr->period > 1;
}

static void mark_as_sample(kt_type *type, const kt_field *duration)
{
    type->fact = (struct kt_fact){.kind = KT_FACT_SAMPLE,
                                  .fields[KT_DURATION] = duration,
                                  .kernel_stack = type->fact.kernel_stack,
                                  .user_stack = type->fact.user_stack,
                                  .process = type->fact.process};
}

static kt_error *load_type(struct kt_perf *perf, struct kt_perf_attr *attr, kt_type *type)
{
    bool is_profile = !attr->has_kernel_record && (attr->kind != KT_PERF_TRACEPOINT || is_sampled(attr));
    /* A profiler's sample with no call chain still says what was running. */
    KT_TRY(kt_load_type_with(type, kt_perf_context_fields,
                             is_profile || has_user_or_kernel_stack(attr) ? 3 : 1));
    if (is_software(attr, KT_PERF_CPU_CLOCK) || is_software(attr, KT_PERF_TASK_CLOCK))
        mark_as_sample(type, kt_type_field_named(type, kt_span_of("period")));
    else if (is_profile || is_sampled(attr))
        mark_as_sample(type, NULL);
    if (attr->kind == KT_PERF_TRACEPOINT && is_sampled(attr))
        KT_SOURCE_NOTICE(
            perf->source, KT_WARNING,
            "%s was sampled (-F or -c), so most of its events are missing and no analysis pairs them",
            type->name);
    perf->has_sched_switch |= type->fact.kind == KT_FACT_SWITCH;
    return NULL;
}

static struct kt_perf_usual_id describe_usual(const struct kt_perf_attr *attr,
                                              const struct kt_perf_places *usual)
{
    if (!attr->type || memcmp(&attr->sample, usual, sizeof(*usual)) != 0)
        return (struct kt_perf_usual_id){0};
    bool is_plain = attr->has_kernel_record && !attr->has_stacks && !attr->has_twin &&
                    !(attr->sample_type & KT_PERF_READ) && (attr->config | attr->least_size) <= UINT16_MAX;
    return (struct kt_perf_usual_id){true, is_plain, (uint16_t)attr->type->index, (uint16_t)attr->config,
                                     (uint16_t)attr->least_size};
}

/* The usual layout is that of the first event. */
static kt_error *tabulate_usual(struct kt_perf *perf)
{
    struct kt_perf_attrs *attrs = &perf->attrs;
    const struct kt_perf_attr *first = attrs->list.items;
    struct kt_perf_usual usual = {first->sample, UINT64_MAX, first->sample.id ? UINT64_MAX : 0, 1, NULL};
    const struct kt_map_slot *slot = NULL;
    if (!first->sample.time || !first->sample.tid)
        return NULL;
    while ((slot = kt_map_next(&attrs->id_numbers, slot)))
        usual.first_id = KT_MIN(usual.first_id, slot->key);
    /* Another recorder may have been given some in between. */
    usual.id_count += usual.id_mask & 2 * attrs->ids.count;
    struct kt_perf_usual_id *by_id = KT_NEW(&perf->source->arena, struct kt_perf_usual_id, usual.id_count);
    KT_NEED(usual.by_id = by_id);
    while ((slot = kt_map_next(&attrs->id_numbers, slot)))
        if (slot->key - usual.first_id < usual.id_count)
            by_id[slot->key - usual.first_id] =
                describe_usual(&first[attrs->ids.items[slot->number].attr], &usual.places);
    if (!usual.id_mask)
        by_id[0] = describe_usual(first, &usual.places);
    attrs->usual = usual;
    return NULL;
}

static kt_error *load_all(struct kt_perf *perf, const struct declared *declared)
{
    bool switches_have_stacks = false;
    KT_NEED(perf->traits = KT_NEW(&perf->source->arena, struct kt_perf_traits, perf->source->type_count));
    for (size_t i = 0; i < perf->attrs.list.count; i++) {
        struct kt_perf_attr *attr = &perf->attrs.list.items[i];
        if (!attr->has_kernel_record && !declared[i].is_made)
            continue;
        kt_type *type = type_with_id(perf, declared[i].id);
        attr->has_twin = type->loaded;
        if (!type->loaded)
            KT_TRY(load_type(perf, attr, type));
        attr->type = type;
        struct kt_perf_traits *traits = &perf->traits[type->index];
        type->refers_to_text |= traits->is_made_sample = !attr->has_kernel_record;
        attr->has_stacks = type->fact.kernel_stack;
        attr->least_size = ((const struct kt_ftrace_type *)type->format_data)->least_size;
        traits->marks_switch =
            !attr->has_kernel_record && has_user_or_kernel_stack(attr) &&
            (is_software(attr, KT_PERF_CONTEXT_SWITCHES) || strcmp(type->name, "sched_switch") == 0);
        switches_have_stacks |= traits->marks_switch;
    }
    KT_TRY(tabulate_usual(perf));
    const struct declared *switches = &declared[perf->attrs.list.count];
    if (!switches->is_made)
        return NULL;
    kt_type *type = type_with_id(perf, switches->id);
    perf->switch_type = type;
    return kt_load_type_with(type, kt_perf_context_fields, switches_have_stacks ? 3 : 1);
}

static unsigned word_size(const struct kt_source *source)
{
    if (!source->architecture)
        return source->formats ? kt_lender_layout(source).long_size : 8;
    return strstr(source->architecture, "64") || strcmp(source->architecture, "s390x") == 0 ||
                   strcmp(source->architecture, "armv8l") == 0
               ? 8
               : 4;
}

kt_error *kt_perf_declare_types(struct kt_perf *perf)
{
    KT_TRY(kt_ftrace_create(perf->source, perf->attrs.big_endian, word_size(perf->source)));
    kt_perf_set_dialect(perf);
    struct kt_text_map name_uses = {0};
    struct declared *declared = calloc(perf->attrs.list.count + 1, sizeof(*declared));
    KT_NEED(declared);
    kt_error *error = declare_all(perf, declared, &name_uses);
    if (!error)
        error = load_all(perf, declared);
    kt_text_map_free(&name_uses);
    free(declared);
    return error;
}

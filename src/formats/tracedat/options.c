#include "formats/tracedat/container.h"
#include "formats/tracedat/name_history.h"

#define CPU_ENTRY_SIZE 20

static struct kt_span until_nul(struct kt_span data)
{
    return kt_span_cut(&data, '\0');
}

static kt_error *keep(struct kt_tracedat *dat, struct kt_span text, const char **copy)
{
    KT_NEED(*copy = kt_arena_text(&dat->source->arena, text));
    return NULL;
}

const char *kt_dat_chosen_clock(struct kt_tracedat *dat, struct kt_span text)
{
    struct kt_span clock = kt_ftrace_chosen_clock(text);
    return clock.data ? kt_arena_text(&dat->source->arena, clock) : NULL;
}

static void add_offset(struct kt_tracedat *dat, struct kt_reader *reader, uint64_t unit)
{
    struct kt_span text = kt_span_trim(until_nul(reader->rest));
    uint64_t amount;
    reader->overrun = !kt_span_parse_signed(&text, &amount);
    if (!reader->overrun)
        dat->correction.offset = kt_wrapping_add(dat->correction.offset, (int64_t)(amount * unit));
}

static kt_error *parse_statistics(struct kt_tracedat *dat, struct kt_span text)
{
    if (kt_span_starts(kt_span_trim(text), "Buffer: "))
        return keep(dat, kt_span_trim(kt_span_after(text, "Buffer: ")), &dat->statistics_buffer);
    struct kt_dat_statistics statistics = {.buffer = dat->statistics_buffer ? dat->statistics_buffer : "",
                                           .cpu = kt_ftrace_statistic(text, "CPU: ", UINT64_MAX),
                                           .dropped = kt_ftrace_dropped_in(text),
                                           .has_events = kt_ftrace_statistic(text, "read events: ", 1) ||
                                                         kt_ftrace_statistic(text, "entries: ", 0)};
    kt_span_cut(&text, '\n');
    KT_TRY(keep(dat, text, &statistics.text));
    KT_NEED(statistics.cpu > INT32_MAX || KT_PUSH(&dat->statistics, statistics));
    return NULL;
}

/* "Linux HOST RELEASE MACHINE" */
static kt_error *parse_uname(struct kt_tracedat *dat, struct kt_span text)
{
    struct kt_source *source = dat->source;
    kt_span_cut(&text, ' ');
    KT_TRY(keep(dat, kt_span_cut(&text, ' '), &source->host));
    KT_TRY(keep(dat, kt_span_cut(&text, ' '), &source->kernel));
    return keep(dat, kt_span_trim(text), &source->architecture);
}

static kt_error *parse_buffer(struct kt_tracedat *dat, struct kt_reader *reader)
{
    struct kt_dat_buffer buffer = {.offset = kt_read_number(reader, 8)};
    KT_TRY(keep(dat, kt_read_text(reader), &buffer.name));
    if (dat->version >= 7) {
        KT_TRY(keep(dat, kt_read_text(reader), &buffer.clock));
        buffer.page_size = (uint32_t)kt_read_number(reader, 4);
        buffer.cpu_count = (size_t)kt_read_number(reader, 4);
        reader->overrun |= buffer.cpu_count > reader->rest.size / CPU_ENTRY_SIZE;
    }
    if (reader->overrun)
        return NULL;
    KT_NEED(buffer.cpus = KT_NEW(&dat->source->arena, struct kt_dat_cpu, buffer.cpu_count));
    for (size_t i = 0; i < buffer.cpu_count; i++) {
        buffer.cpus[i].number = (uint32_t)kt_read_number(reader, 4);
        buffer.cpus[i].data.offset = kt_read_number(reader, 8);
        buffer.cpus[i].data.size = kt_read_number(reader, 8);
    }
    KT_NEED(KT_PUSH(&dat->buffers, buffer));
    return NULL;
}

static kt_error *parse_other_option(struct kt_tracedat *dat, unsigned id, struct kt_span data)
{
    struct kt_dat_option option = {.id = id};
    if (id == KT_DAT_HOOK || id == KT_DAT_PROCESS_MAPS || id == KT_DAT_GUEST) {
        KT_TRY(keep(dat, data, &option.data.data));
        option.data.size = data.size;
    }
    KT_NEED(KT_PUSH(&dat->other_options, option));
    return NULL;
}

static kt_error *parse_option(struct kt_tracedat *dat, unsigned id, struct kt_reader *reader)
{
    struct kt_span text = until_nul(reader->rest);
    switch (id) {
    case KT_DAT_DATE:
    case KT_DAT_OFFSET:
        add_offset(dat, reader, id == KT_DAT_DATE ? 1000 : 1);
        return NULL;
    case KT_DAT_CPU_STATISTICS:
        return parse_statistics(dat, text);
    case KT_DAT_BUFFER:
        return parse_buffer(dat, reader);
    case KT_DAT_CLOCK:
        dat->has_clock_option = true;
        dat->clock = kt_dat_chosen_clock(dat, text);
        return NULL;
    case KT_DAT_UNAME:
        return parse_uname(dat, text);
    case KT_DAT_CPU_COUNT:
        /* Before this number was given out, a vendor used it for a table of its own. */
        if (reader->rest.size == 4 && dat->version >= 7)
            dat->cpu_count = (uint32_t)kt_read_number(reader, 4);
        return NULL;
    case KT_DAT_RECORDER:
        KT_TRY(keep(dat, text, &dat->source->recorder));
        reader->rest = kt_span_from(reader->rest, text.size + 1);
        KT_TRY(kt_dat_read_note(reader, dat->source, &dat->scopes));
        return kt_dat_read_name_history(reader, &dat->source->task_names);
    case KT_DAT_TRACE_ID:
        dat->source->trace_id = kt_read_number(reader, 8);
        return NULL;
    case KT_DAT_TIME_SHIFT:
        return kt_time_shift_parse(&dat->correction, reader, &dat->source->arena);
    case KT_DAT_TSC_TO_NS:
        /* An offset follows, which trace-cmd reads and never applies. */
        reader->overrun = reader->rest.size < 8;
        dat->correction.multiplier = (uint32_t)kt_read_number(reader, 4);
        dat->correction.shift = (uint32_t)kt_read_number(reader, 4);
        return NULL;
    case KT_DAT_LAST_BOOT:
        KT_NEED(KT_PUSH(&dat->last_boots, NULL));
        return keep(dat, text, &dat->last_boots.items[dat->last_boots.count - 1]);
    case KT_DAT_BUFFER_TEXT:
        KT_NEED(dat->version < 7 ||
                KT_PUSH(&dat->reports, (struct kt_extent){.offset = kt_read_number(reader, 8)}));
        return NULL;
    default:
        if (!kt_dat_is_metadata(id) || dat->version < 7)
            return parse_other_option(dat, id, reader->rest);
        dat->section_offsets[id] = kt_read_number(reader, 8);
        return NULL;
    }
}

kt_error *kt_dat_parse_option(struct kt_tracedat *dat, unsigned id, struct kt_span data, uint64_t offset)
{
    struct kt_reader reader = kt_dat_reader(dat, data);
    KT_TRY(parse_option(dat, id, &reader));
    return reader.overrun
               ? kt_dat_tolerate(dat, KT_DAT_FAIL(offset, "option %u is malformed; ignoring it", id))
               : NULL;
}

/* The texts and options of a converted file, gathered from the inputs that have rows in it. */
#include "formats/tracedat/container.h"
#include "formats/tracedat/name_history.h"
#include "formats/tracedat/tracedat.h"
#include "formats/tracedat/writer/sink_state.h"

/* More than the options take for one buffer, and for one CPU's statistics. */
#define BUFFER_ALLOWANCE 512
#define STATISTICS_ALLOWANCE 64

enum { WHOLE_LINE, FIRST_WORD, CLASHING_PID };

struct gathering {
    struct kt_dat_sink *sink;
    struct kt_dat_metadata metadata;
    const struct kt_source *first;
    bool skips_tables; /* of formats, symbols, printk formats, BTF and constants */
    struct kt_buffer symbols, strings, tasks, details, btf, modules, constants, option;
    struct kt_text_map lines; /* with several inputs: each line so far, and its first word */
};

/* The earlier input's line for this address or pid says something else. */
static kt_error *handle_clash(struct gathering *gathering, const struct kt_buffer *text, struct kt_span key)
{
    if (text == &gathering->strings)
        return kt_fail(
            KT_BAD_INPUT,
            "%s: the inputs have different printk formats at %.*s, and a trace.dat has one list of "
            "them; convert each by itself, or to ctf, perfetto or chrome",
            gathering->sink->setup->name, (int)key.size, key.data);
    KT_NEED(kt_text_map_insert(&gathering->lines, CLASHING_PID, key));
    return NULL;
}

/* Takes out, of the lines from `start` on, those whose address or pid an earlier input has given. */
static kt_error *drop_repeats(struct gathering *gathering, struct kt_buffer *text, size_t start)
{
    if (gathering->sink->setup->source_count == 1 || text->failed)
        return NULL;
    struct kt_span rest = kt_buffer_since(text, start);
    for (text->size = start; rest.size;) {
        struct kt_span line = kt_span_cut(&rest, '\n'), words = line;
        size_t known = gathering->lines.count;
        KT_NEED(kt_text_map_insert(&gathering->lines, WHOLE_LINE, line));
        if (gathering->lines.count == known++)
            continue;
        /* An address may have several symbols. */
        if (text != &gathering->symbols) {
            struct kt_span key = kt_span_cut(&words, ' ');
            KT_NEED(kt_text_map_insert(&gathering->lines, FIRST_WORD, key));
            if (gathering->lines.count == known) {
                KT_TRY(handle_clash(gathering, text, key));
                continue;
            }
        }
        memmove(text->data + text->size, line.data, line.size + 1);
        text->size += line.size + 1;
    }
    return NULL;
}

/* The saved list has one name for a pid, which would be wrong for one input. The name history has both. */
static void drop_clashing_pids(struct gathering *gathering)
{
    struct kt_buffer *text = &gathering->tasks;
    if (gathering->sink->setup->source_count == 1 || text->failed)
        return;
    struct kt_span rest = kt_buffer_since(text, 0);
    for (text->size = 0; rest.size;) {
        struct kt_span line = kt_span_cut(&rest, '\n'), words = line;
        if (kt_text_map_find(&gathering->lines, CLASHING_PID, kt_span_cut(&words, ' ')))
            continue;
        memmove(text->data + text->size, line.data, line.size + 1);
        text->size += line.size + 1;
    }
}

bool kt_dat_sink_keeps_boots(const struct kt_dat_sink *sink)
{
    size_t in_use = 0, earlier = 0;
    for (size_t i = 0; i < sink->setup->source_count; i++) {
        in_use += !!sink->sources[i].needs;
        earlier += sink->sources[i].needs && kt_ftrace_of(&sink->setup->sources[i])->last_boot;
    }
    return earlier && kt_dat_sink_has_one_input(sink) && (sink->keeps_all || in_use > 1);
}

static kt_error *gather_saved_tables(struct gathering *gathering, struct kt_ftrace *ftrace)
{
    KT_TRY(kt_dat_put_whole_table(ftrace, KT_FTRACE_KALLSYMS, true, &gathering->symbols));
    KT_TRY(kt_dat_put_whole_table(ftrace, KT_FTRACE_PRINTK_FORMATS, true, &gathering->strings));
    return kt_dat_put_whole_table(ftrace, KT_FTRACE_MODULES, true, &gathering->modules);
}

static kt_error *gather_source(struct gathering *gathering, const struct kt_source *source)
{
    struct kt_dat_needs *needs = gathering->sink->sources[source->index].needs;
    size_t symbols = gathering->symbols.size, strings = gathering->strings.size,
           tasks = gathering->tasks.size;
    gathering->first = gathering->first ? gathering->first : source;
    for (size_t i = 0; i < source->buffers.count; i++)
        gathering->metadata.cpu_count = KT_MAX(gathering->metadata.cpu_count, source->buffers.items[i].cpus);
    if (!gathering->skips_tables && kt_dat_sink_keeps_boots(gathering->sink)) {
        KT_TRY(source == gathering->first ? gather_saved_tables(gathering, kt_ftrace_of(source)) : NULL);
    } else if (!gathering->skips_tables) {
        KT_TRY(kt_dat_put_needed_symbols(needs, &gathering->symbols));
        KT_TRY(kt_dat_put_needed_strings(needs, &gathering->strings));
    }
    kt_dat_put_needed_tasks(needs, &gathering->tasks);
    KT_TRY(drop_repeats(gathering, &gathering->symbols, symbols));
    KT_TRY(drop_repeats(gathering, &gathering->strings, strings));
    return drop_repeats(gathering, &gathering->tasks, tasks);
}

/* A task that the inputs' lists lack and that has one name can join the list, where trace-cmd finds it too.
 */
static kt_error *save_lone_names(struct gathering *gathering)
{
    struct kt_task_names *names = &gathering->sink->names;
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&names->histories, slot));) {
        const struct kt_name_history *history = slot->pointer;
        const char *name = history->changes.items[0].name;
        if (history->changes.count > 1 || !name || kt_task_saved_name(names, (int32_t)slot->key) ||
            strchr(name, '\n') || kt_is_space(name[0]))
            continue;
        kt_put_format(&gathering->tasks, "%" PRIu64 " %s\n", slot->key, name);
        KT_NEED(kt_task_name_save(names, (int32_t)slot->key, kt_span_of(name)));
    }
    return NULL;
}

const char *kt_dat_sink_recorder(const struct kt_dat_sink *sink)
{
    size_t first = 0;
    while (first < sink->setup->source_count && !sink->sources[first].needs)
        first++;
    const char *recorder = first < sink->setup->source_count ? sink->setup->sources[first].recorder : NULL;
    return recorder ? recorder : "kestrace " KT_VERSION;
}

/* The first input that knows a task has the say, so it comes last. */
static kt_error *gather_details(struct gathering *gathering)
{
    struct kt_dat_sink *sink = gathering->sink;
    for (size_t i = sink->setup->source_count; i-- > 0;)
        if (sink->sources[i].needs)
            KT_TRY(kt_dat_copy_needed_details(sink->sources[i].needs, &sink->names));
    return kt_put_all_task_details(&gathering->details, &sink->names);
}

/* Leaves in `option` the recorder's version, and after it the names that the saved ones do not tell. */
static kt_error *gather_names(struct gathering *gathering)
{
    struct kt_dat_sink *sink = gathering->sink;
    kt_map_clear(&sink->names.saved);
    for (struct kt_span rest = kt_buffer_since(&gathering->tasks, 0); sink->records_names && rest.size;) {
        struct kt_span line = kt_span_cut(&rest, '\n');
        uint64_t pid;
        if (kt_span_parse_digits(&line, 10, &pid))
            KT_NEED(kt_task_name_save(&sink->names, (int32_t)pid, kt_span_from(line, 1)));
    }
    KT_TRY(save_lone_names(gathering));
    kt_put_format(&gathering->option, "%s%c", kt_dat_sink_recorder(sink), '\0');
    kt_dat_put_name_history(&sink->names, sink->file.big_endian, &gathering->option);
    KT_NEED(!gathering->option.failed);
    return NULL;
}

static kt_error *gather(struct gathering *gathering)
{
    struct kt_dat_sink *sink = gathering->sink;
    for (size_t i = 0; i < sink->setup->source_count; i++)
        if (sink->sources[i].needs)
            KT_TRY(gather_source(gathering, &sink->setup->sources[i]));
    kt_put_span(&gathering->symbols, kt_buffer_since(&sink->stacks.names.lines, 0));
    drop_clashing_pids(gathering);
    KT_TRY(gather_names(gathering));
    KT_TRY(gather_details(gathering));
    KT_NEED(!gathering->symbols.failed && !gathering->strings.failed && !gathering->tasks.failed);
    gathering->metadata.kallsyms = kt_buffer_since(&gathering->symbols, 0);
    gathering->metadata.printk_formats = kt_buffer_since(&gathering->strings, 0);
    gathering->metadata.saved_cmdlines = kt_buffer_since(&gathering->tasks, 0);
    if (gathering->skips_tables)
        return NULL;
    kt_dat_format_set_list(&sink->formats, &gathering->metadata);
    KT_TRY(kt_dat_sink_put_btf(sink, &gathering->btf));
    KT_TRY(kt_dat_sink_put_constants(sink, &gathering->constants));
    KT_NEED(!gathering->btf.failed && !gathering->constants.failed && !gathering->modules.failed);
    gathering->metadata.btf = kt_buffer_since(&gathering->btf, 0);
    gathering->metadata.modules = kt_buffer_since(&gathering->modules, 0);
    return NULL;
}

static void free_gathering(struct gathering *gathering)
{
    kt_buffer_free(&gathering->symbols);
    kt_buffer_free(&gathering->strings);
    kt_buffer_free(&gathering->tasks);
    kt_buffer_free(&gathering->details);
    kt_buffer_free(&gathering->btf);
    kt_buffer_free(&gathering->modules);
    kt_buffer_free(&gathering->constants);
    kt_buffer_free(&gathering->option);
    kt_text_map_free(&gathering->lines);
}

static kt_error *flush_option(struct gathering *gathering, enum kt_dat_id id)
{
    struct kt_span data = kt_buffer_since(&gathering->option, 0);
    gathering->option.size = 0;
    KT_NEED(!gathering->option.failed);
    return kt_dat_add_option(gathering->sink->writer, id, data);
}

static kt_error *add_identity(struct gathering *gathering)
{
    const struct kt_source *source = gathering->first;
    struct kt_buffer *option = &gathering->option;
    bool big_endian = gathering->sink->file.big_endian;
    KT_TRY(flush_option(gathering, KT_DAT_RECORDER));
    KT_TRY(kt_dat_note_tasks(gathering->sink->writer, kt_dat_sink_recorder(gathering->sink),
                             kt_buffer_since(&gathering->details, 0)));
    KT_TRY(kt_dat_note_constants(gathering->sink->writer, kt_dat_sink_recorder(gathering->sink),
                                 kt_buffer_since(&gathering->constants, 0)));
    const struct kt_sink_setup *setup = gathering->sink->setup;
    KT_TRY(kt_dat_note_piece(gathering->sink->writer, kt_dat_sink_recorder(gathering->sink),
                             setup->is_whole && setup->source_count == 1 ? &source->piece : &setup->piece));
    if (gathering->sink->file.version < 7)
        KT_TRY(kt_dat_note_btf(gathering->sink->writer, kt_dat_sink_recorder(gathering->sink),
                               gathering->metadata.btf));
    if (source->kernel) {
        kt_put_format(option, "Linux %s %s %s%c", source->host ? source->host : "", source->kernel,
                      source->architecture ? source->architecture : "", '\0');
        KT_TRY(flush_option(gathering, KT_DAT_UNAME));
    }
    if (source->trace_id) {
        kt_put_binary(option, source->trace_id, 8, big_endian);
        KT_TRY(flush_option(gathering, KT_DAT_TRACE_ID));
    }
    if (!source->clock_peer)
        return NULL;
    /* The times are the peer's already, so no CPU has a shift. */
    kt_put_binary(option, source->clock_peer, 8, big_endian);
    kt_put_binary(option, 0, 8, big_endian);
    return flush_option(gathering, KT_DAT_TIME_SHIFT);
}

static kt_error *pass_on_options(const struct gathering *gathering)
{
    const struct kt_source *source = gathering->first;
    const struct kt_tracedat *dat = source->format_data;
    for (size_t i = 0; source->format == &kt_tracedat_format && i < dat->other_options.count; i++) {
        const struct kt_dat_option *option = &dat->other_options.items[i];
        if (option->data.data)
            KT_TRY(kt_dat_add_option(gathering->sink->writer, option->id, option->data));
        else
            KT_SOURCE_NOTICE(source, KT_WARNING, "its option %u%s was left out", option->id,
                             option->id == KT_DAT_BTF ? " (BTF)" : "");
    }
    return NULL;
}

static void drop_symbols_of_two_boots(struct gathering *gathering)
{
    const struct kt_sink_setup *setup = gathering->sink->setup;
    struct kt_span rest = kt_span_after(gathering->metadata.kallsyms, " _stext\n");
    /* In one table, each boot's addresses would get names from the other's. */
    if (rest.data && kt_span_after(rest, " _stext\n").data) {
        gathering->metadata.kallsyms.size = 0;
        kt_notice(
            setup->notices, KT_WARNING,
            "%s: the inputs come from different kernels or boots, and a trace.dat has one table of symbols, "
            "so functions are left as addresses; convert each input by itself to keep their names",
            setup->name);
    }
}

static kt_error *describe(struct gathering *gathering)
{
    struct kt_dat_sink *sink = gathering->sink;
    bool is_empty = true;
    for (size_t i = 0; i < sink->setup->source_count; i++)
        is_empty &= !sink->sources[i].needs;
    for (size_t i = 0; i < (sink->setup->is_whole ? sink->setup->source_count : is_empty); i++)
        KT_TRY(kt_dat_sink_use_source(sink, &sink->setup->sources[i]));
    KT_TRY(gather(gathering));
    KT_ASSUME(gathering->first);
    drop_symbols_of_two_boots(gathering);
    KT_TRY(add_identity(gathering));
    KT_TRY(pass_on_options(gathering));
    return kt_dat_sink_add_buffers(sink);
}

kt_error *kt_dat_sink_describe_and_finish(struct kt_dat_sink *sink)
{
    struct gathering gathering = {.sink = sink};
    kt_error *error = describe(&gathering);
    if (!error)
        error = kt_dat_writer_finish(sink->writer, &gathering.metadata);
    free_gathering(&gathering);
    return error;
}

/* What the source adds beyond its texts: its options, and a page for each CPU that has yet to start. */
static uint64_t allowance_for(const struct kt_dat_sink *sink, const struct kt_source *source)
{
    const struct kt_tracedat *dat = source->format == &kt_tracedat_format ? source->format_data : NULL;
    uint64_t size = BUFFER_ALLOWANCE + kt_ftrace_of(source)->dropped.count * STATISTICS_ALLOWANCE;
    for (size_t i = 0; i < source->buffers.count; i++)
        size += BUFFER_ALLOWANCE + 24 * (uint64_t)source->buffers.items[i].cpus +
                12 * (uint64_t)sink->setup->scopes[source->first_buffer + i].pids.count;
    for (size_t i = source->first_stream; i < source->first_stream + source->streams.count; i++)
        if (!sink->streams[i].has_lane && (!sink->setup->streams || sink->setup->streams[i]))
            size += (sink->file.compressed ? 1 : 2) * (uint64_t)sink->file.page_size;
    if (kt_ftrace_of(source)->last_boot)
        size += source->buffers.count * strlen(kt_ftrace_of(source)->last_boot);
    for (size_t i = 0; dat && i < dat->other_options.count; i++)
        size += KT_OPTION_HEADER_SIZE + dat->other_options.items[i].data.size;
    return size;
}

static kt_error *measure_with(struct kt_dat_sink *sink, bool tables, uint64_t *size)
{
    struct gathering gathering = {.sink = sink, .skips_tables = !tables};
    kt_error *error = gather(&gathering);
    if (!error)
        error = kt_dat_writer_size(sink->writer, &gathering.metadata, size);
    if (!error)
        *size += gathering.option.size + gathering.details.size + gathering.constants.size;
    free_gathering(&gathering);
    return error;
}

kt_error *kt_dat_sink_measure_written(struct kt_dat_sink *sink, uint64_t *size)
{
    const struct kt_sink_setup *setup = sink->setup;
    if (setup->source_count == 1)
        KT_TRY(kt_dat_sink_use_source(sink, setup->sources));
    KT_TRY(measure_with(sink, !sink->keeps_all, size));
    /* Whole tables take long to pack, and change only when another input comes into use. */
    if (sink->keeps_all && !sink->tables_size) {
        KT_TRY(measure_with(sink, true, &sink->tables_size));
        sink->tables_size -= KT_MIN(*size, sink->tables_size);
    }
    *size += sink->tables_size;
    uint64_t allowances = 0;
    for (size_t i = 0; i < setup->source_count; i++)
        allowances += sink->sources[i].needs ? allowance_for(sink, &setup->sources[i]) : 0;
    *size += allowances ? allowances : allowance_for(sink, setup->sources);
    return NULL;
}

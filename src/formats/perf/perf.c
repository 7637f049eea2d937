#include "formats/perf/perf.h"

#include "base/io/file.h"
#include "base/io/folder.h"
#include "formats/perf/symbols.h"

#include <time.h>

static bool probe(struct kt_span start)
{
    return kt_span_starts(start, "PERFILE2") || kt_span_starts(start, "2ELIFREP") ||
           kt_span_starts(start, "PERFFILE") || kt_span_starts(start, "ELIFFREP");
}

static kt_error *starts_with_header(const struct kt_parts *parts, const char *path, bool *is_header)
{
    struct kt_file_set files = {.spare_descriptors = &(unsigned){0}, .archive = parts->archive};
    struct kt_buffer start = {0};
    const struct kt_file *file;
    kt_error *error = kt_file_set_add(&files, path, &file);
    if (!error)
        error = kt_file_read(file, 0, 8, &start);
    *is_header = probe(kt_buffer_since(&start, 0));
    kt_buffer_free(&start);
    kt_file_set_free(&files);
    return error;
}

/* The listing is by name, so `data` comes before `data.0`. */
static kt_error *add_parts(const struct kt_listing *listing, struct kt_parts *parts)
{
    for (size_t i = 0; i < listing->entries.count; i++) {
        const struct kt_folder_entry *entry = &listing->entries.items[i];
        bool is_part = parts->list.count && kt_span_starts(kt_span_of(entry->name), "data.") &&
                       kt_is_digit(entry->name[5]);
        if (!entry->is_folder && strcmp(entry->name, "data") == 0)
            KT_TRY(starts_with_header(parts, entry->path, &is_part));
        if (!entry->is_folder && is_part)
            KT_TRY(kt_parts_add(parts, kt_span_of("perf"), entry->path));
    }
    return NULL;
}

static kt_error *find_parts(const char *folder, struct kt_parts *parts)
{
    struct kt_listing listing = {.archive = parts->archive};
    kt_error *error = kt_list_folder(folder, &listing);
    /* An archive of a folder has that folder at its top. */
    if (!error && parts->archive && listing.entries.count == 1 && listing.entries.items->is_folder)
        error = find_parts(listing.entries.items->path, parts);
    else if (!error)
        error = add_parts(&listing, parts);
    kt_listing_free(&listing);
    return error;
}

/* With --kcore, the folder also has the kernel's symbols. */
static kt_error *open_folder(struct kt_perf *perf)
{
    struct kt_source *source = perf->source;
    for (size_t i = 0; i < perf->file_count; i++) {
        const struct kt_file *file;
        KT_TRY(kt_file_set_add(&source->input.files, source->part->paths.items[i], &file));
        perf->file[i] = *file;
    }
    if (source->input.archive)
        return NULL;
    const char *first = perf->file->path;
    const char *path =
        kt_arena_format(&source->arena, "%.*skcore_dir/kallsyms", (int)(kt_base_name(first) - first), first);
    KT_NEED(path);
    kt_error *error = kt_read_whole(path, 256 * KT_MIB, &perf->own_kallsyms);
    if (error && kt_error_cause(error) == KT_NO_MEMORY)
        return error;
    kt_error_free(error);
    return NULL;
}

static const char *clock_name(const struct kt_perf_attr *attr)
{
    static const char *const names[] = {[CLOCK_REALTIME] = "realtime",
                                        [CLOCK_MONOTONIC] = "mono",
                                        [CLOCK_MONOTONIC_RAW] = "mono_raw",
                                        [CLOCK_BOOTTIME] = "boot",
                                        [CLOCK_TAI] = "tai"};
    if (!attr->has_clock)
        return "perf";
    return (uint32_t)attr->clock < KT_COUNT(names) && names[attr->clock] ? names[attr->clock] : "unknown";
}

static bool has_cpu(const uint64_t *cpus, int32_t cpu)
{
    return cpus[(cpu + 1) / 64] >> (cpu + 1) % 64 & 1;
}

static bool gives_events(const struct kt_perf_attr *attr)
{
    return attr->type || attr->records_switches;
}

static kt_error *find_task_scope(struct kt_perf *perf, struct kt_scope *scope)
{
    struct kt_span wide = kt_perf_simpleperf_info(perf, "system_wide_collection");
    bool is_indexed = false, is_chosen = false;
    for (const struct kt_perf_id *id = perf->attrs.ids.items;
         id < perf->attrs.ids.items + perf->attrs.ids.count; id++) {
        const struct kt_perf_attr *attr = &perf->attrs.list.items[id->attr];
        is_indexed |= id->is_indexed;
        is_chosen |= id->is_indexed && id->tid >= 0 && gives_events(attr);
    }
    /* Old recorders wrote no index. They start an event at exec only for a command of their own. */
    if (!is_indexed && wide.data)
        is_chosen = !kt_span_is(wide, "true");
    else if (!is_indexed)
        is_chosen = !perf->asked_for_all_tasks &&
                    (perf->chosen_tasks.count || perf->attrs.list.items[0].starts_at_exec);
    if (!is_chosen)
        return NULL;
    scope->tasks = KT_INSIDE_CHOSEN_TASKS;
    scope->follows_children = perf->attrs.list.items[0].inherits;
    for (size_t i = 0; i < perf->chosen_tasks.count; i++)
        KT_NEED(KT_PUSH(&scope->pids, perf->chosen_tasks.items[i]));
    return NULL;
}

/* The dummy event may be on all CPUs while the others are on some. */
static kt_error *find_cpu_scope(struct kt_perf *perf, struct kt_scope *scope)
{
    uint64_t cpus[KT_COUNT(perf->counts.cpus)] = {0};
    size_t most_ids = 0;
    bool is_indexed = false;
    for (const struct kt_perf_id *id = perf->attrs.ids.items;
         id < perf->attrs.ids.items + perf->attrs.ids.count; id++) {
        const struct kt_perf_attr *attr = &perf->attrs.list.items[id->attr];
        if (!attr->type && perf->attrs.list.count > 1)
            continue;
        is_indexed |= id->is_indexed;
        cpus[(id->cpu + 1) / 64] |= (uint64_t)id->is_indexed << (id->cpu + 1) % 64;
        most_ids = KT_MAX(most_ids, attr->id_count);
    }
    if (is_indexed ? has_cpu(cpus, -1) : scope->tasks != KT_ALL_TASKS || most_ids >= perf->online_cpus)
        return NULL;
    for (int32_t cpu = 0; cpu < KT_PERF_CPU_LIMIT; cpu++)
        KT_NEED(!has_cpu(is_indexed ? cpus : perf->counts.cpus, cpu) || KT_PUSH(&scope->cpus, cpu));
    /* Without the features, only a hole in the numbers shows. */
    size_t count = scope->cpus.count;
    scope->lacks_cpus = perf->online_cpus ? count < perf->online_cpus
                                          : count && (size_t)scope->cpus.items[count - 1] >= count;
    scope->cpus.count = scope->lacks_cpus ? count : 0;
    return NULL;
}

static kt_error *add_sorted_lane(struct kt_perf *perf, uint32_t lane)
{
    struct kt_source *source = perf->source;
    KT_NEED(perf->stream_of_cpu = KT_NEW(&source->arena, uint16_t, KT_PERF_CPU_LIMIT + 1));
    for (int32_t cpu = -1; cpu < KT_PERF_CPU_LIMIT; cpu++) {
        if (!has_cpu(perf->counts.cpus, cpu))
            continue;
        perf->stream_of_cpu[cpu + 1] = (uint16_t)source->streams.count;
        KT_TRY(kt_source_add_stream(source, cpu));
    }
    KT_NEED(KT_PUSH(&perf->lanes, lane));
    return kt_source_add_lane(source, kt_extents_lane_size(perf->extents, lane));
}

static int compare_numbers(const void *a, const void *b)
{
    return KT_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static kt_error *add_lanes(struct kt_perf *perf)
{
    struct kt_source *source = perf->source;
    uint32_t count = (uint32_t)kt_extents_lane_count(perf->extents);
    if (kt_extents_key(perf->extents, count - 1) == KT_PERF_SORTED_LANE)
        return add_sorted_lane(perf, count - 1);
    /* Each is the CPU and then the lane. */
    uint64_t *order = KT_NEW(&source->arena, uint64_t, count);
    KT_NEED(order);
    for (uint32_t lane = KT_PERF_FIRST_EVENT_LANE; lane < count; lane++)
        order[lane] = kt_extents_key(perf->extents, lane) << 32 | lane;
    qsort(order, count, sizeof(*order), compare_numbers);
    for (size_t i = KT_PERF_FIRST_EVENT_LANE; i < count; i++) {
        KT_NEED(KT_PUSH(&perf->lanes, (uint32_t)order[i]));
        KT_TRY(kt_source_add_stream(source, (int32_t)(order[i] >> 32)));
        KT_TRY(kt_source_add_lane(source, kt_extents_lane_size(perf->extents, (uint32_t)order[i])));
    }
    return NULL;
}

static kt_error *add_count(struct kt_source *source, const char *key, uint64_t count, const char *what)
{
    const char *text = count ? kt_arena_format(&source->arena, "%" PRIu64 " %s", count, what) : "";
    KT_NEED(text && (!count || KT_PUSH(&source->details, (struct kt_detail){key, text})));
    return NULL;
}

static kt_error *describe(struct kt_perf *perf)
{
    struct kt_source *source = perf->source;
    const struct kt_perf_counts *counts = &perf->counts;
    source->version = perf->is_pipe ? "2, from a pipe" : "2";
    source->compression = counts->is_compressed ? "zstd" : "none";
    KT_NEED(!source->recorder || KT_PUSH(&source->details, (struct kt_detail){"Recorder", source->recorder}));
    KT_NEED(!perf->command || KT_PUSH(&source->details, (struct kt_detail){"Command", perf->command}));
    KT_TRY(add_count(source, "Switches", perf->delivers_switch_records ? 0 : counts->switch_records,
                     "switch records repeat sched_switch, and are not shown"));
    KT_TRY(add_count(source, "Throttled", counts->throttles,
                     "times the kernel paused an event that came too often"));
    /* A buffer that is still full at the end never gets its LOST record. */
    if ((source->dropped = counts->lost_in_all > counts->lost ? counts->lost_in_all - counts->lost : 0))
        KT_SOURCE_NOTICE(source, KT_WARNING, "%" PRIu64 " events were lost at the end of the recording",
                         source->dropped);
    if (source->scopes.items->tasks != KT_ALL_TASKS && perf->has_sched_switch && !perf->switch_type)
        KT_NEED(KT_PUSH(
            &source->details,
            (struct kt_detail){
                "Switches",
                "only those away from the chosen tasks; record with -a or --switch-events to time them"}));
    if (counts->aux_bytes)
        KT_SOURCE_NOTICE(source, KT_WARNING,
                         "its %" PRIu64 " bytes of hardware trace (AUX data) are not decoded",
                         counts->aux_bytes);
    for (size_t i = 0; i < perf->attrs.list.count; i++)
        if (perf->attrs.list.items[i].sample_type & KT_PERF_READ)
            KT_SOURCE_NOTICE(source, KT_WARNING,
                             "the counters that its samples also read (:S) are not shown");
    if (counts->foreign_pids)
        KT_SOURCE_NOTICE(
            source, KT_WARNING,
            "perf ran in a pid namespace, so its pids are not those of the tracepoints; their tasks' processes are unknown");
    if (perf->attrs.list.items[0].type && !perf->attrs.list.items[0].sample.time)
        KT_SOURCE_NOTICE(source, KT_WARNING, "its samples have no times; record with -T");
    return NULL;
}

static kt_error *open_source(struct kt_source *source)
{
    struct kt_perf *perf = source->format_data = calloc(1, sizeof(*perf));
    KT_NEED(perf);
    perf->source = source;
    perf->file_count = source->input.is_folder ? source->part->paths.count : 1;
    KT_NEED(perf->file = KT_NEW(&source->arena, struct kt_file, perf->file_count));
    *perf->file = kt_input_as_file(&source->input);
    if (source->input.is_folder)
        KT_TRY(open_folder(perf));
    KT_TRY(kt_perf_read_header(perf));
    if (perf->needs_folder && perf->file_count == 1)
        KT_SOURCE_NOTICE(
            source, KT_DAMAGE,
            "it is only the first file of a recording made with --threads; name its folder to get the events");
    if (source->formats) {
        source->kernel = source->kernel ? source->kernel : source->formats->kernel;
        source->architecture = source->architecture ? source->architecture : source->formats->architecture;
    }
    KT_TRY(kt_perf_declare_types(perf));
    KT_TRY(kt_perf_symbols_create(perf));
    KT_TRY(kt_perf_survey(perf));
    KT_TRY(kt_perf_name_tasks(perf));
    KT_TRY(
        kt_source_add_buffer(source, kt_span_of(""), kt_span_of(clock_name(perf->attrs.list.items)), false));
    struct kt_scope *scope = source->scopes.items;
    KT_TRY(find_task_scope(perf, scope));
    KT_TRY(find_cpu_scope(perf, scope));
    scope->filters_events = perf->asked_for_filter || perf->counts.filtered;
    /* A chosen task's sched_switch is seen only as it leaves, so its return needs the records. */
    perf->delivers_switch_records =
        perf->switch_type &&
        (!perf->has_sched_switch || (scope->tasks != KT_ALL_TASKS && !perf->counts.foreign_pids));
    scope->filters_events |=
        scope->tasks != KT_ALL_TASKS && perf->has_sched_switch && !perf->delivers_switch_records;
    KT_TRY(add_lanes(perf));
    source->buffers.items->cpus =
        KT_MAX(source->buffers.items->cpus, KT_MIN(perf->online_cpus, KT_PERF_CPU_LIMIT));
    return describe(perf);
}

static void close_source(struct kt_source *source)
{
    struct kt_perf *perf = kt_perf_of(source);
    kt_ftrace_free(kt_ftrace_of(source));
    if (!perf)
        return;
    kt_perf_symbols_free(perf->symbols);
    kt_extents_free(perf->extents);
    kt_perf_attrs_free(&perf->attrs);
    kt_buffer_free(&perf->own_kallsyms);
    kt_buffer_free(&perf->simpleperf_files);
    free(perf->chosen_tasks.items);
    free(perf->lanes.items);
    free(perf);
}

static kt_error *next_chunk(const struct kt_source *source, uint32_t lane, struct kt_chunk *chunk,
                            bool *found)
{
    const struct kt_perf *perf = kt_perf_of(source);
    *found = kt_extents_next_chunk(perf->extents, perf->lanes.items[lane], chunk);
    return NULL;
}

const struct kt_format kt_perf_format = {
    .name = "perf.data",
    .probe = probe,
    .find_parts = find_parts,
    .reads_archives = true,
    .open = open_source,
    .close = close_source,
    .next_chunk = next_chunk,
    .decode = kt_perf_decode,
};

/* The features: what the recorder says about the machine, the command and the events. */
#include "formats/perf/reader.h"

enum {
    TRACING_DATA = 1,
    BUILD_IDS,
    HOST_NAME,
    KERNEL_RELEASE,
    PERF_VERSION,
    ARCHITECTURE,
    CPU_COUNTS,
    COMMAND_LINE = 11,
    EVENT_NAMES,
    FOLDER_FORMAT = 24,
    SIMPLEPERF_FILES = 128,
    SIMPLEPERF_INFO,
    SIMPLEPERF_FILES2 = 132,
};

#define COMMAND_LIMIT 400

bool kt_perf_wants_feature(uint64_t number)
{
    return (number >= TRACING_DATA && number <= CPU_COUNTS) || number == COMMAND_LINE ||
           number == EVENT_NAMES || number == FOLDER_FORMAT || number == SIMPLEPERF_FILES ||
           number == SIMPLEPERF_INFO || number == SIMPLEPERF_FILES2;
}

static struct kt_span read_string(struct kt_reader *reader)
{
    return kt_perf_last_text(&(struct kt_reader){.rest = kt_read_span(reader, kt_read_number(reader, 4))});
}

static kt_error *keep_string(struct kt_perf *perf, struct kt_reader *reader, const char *prefix,
                             const char **kept)
{
    struct kt_span text = read_string(reader);
    if (text.size)
        KT_NEED(*kept = kt_arena_format(&perf->source->arena, "%s%.*s", prefix, (int)KT_MIN(text.size, 255),
                                        text.data));
    return NULL;
}

static kt_error *keep_bytes(struct kt_perf *perf, struct kt_span bytes, struct kt_span *kept)
{
    /* A damaged pipe could repeat one without end. */
    if (!kept->size && bytes.size) {
        *kept = (struct kt_span){kt_arena_text(&perf->source->arena, bytes), bytes.size};
        KT_NEED(kept->data);
    }
    return NULL;
}

/* Filters and cgroups leave no other mark in the file. */
static kt_error *parse_command(struct kt_perf *perf, struct kt_reader *reader)
{
    struct kt_buffer text = {0};
    bool is_option = true;
    for (uint64_t left = kt_read_number(reader, 4); left && !reader->overrun; left--) {
        struct kt_span word = read_string(reader), rest = word, option = kt_span_cut(&rest, '=');
        is_option &= !kt_span_is(word, "--");
        perf->asked_for_filter |=
            is_option && kt_span_is_among(option, "--filter --tp-filter --exclude-perf -G --cgroup");
        if (text.size < COMMAND_LIMIT)
            kt_put_format(&text, "%s%.*s", text.size ? " " : "", (int)KT_MIN(word.size, COMMAND_LIMIT),
                          word.data);
    }
    perf->command = text.failed
                        ? NULL
                        : kt_arena_format(&perf->source->arena, "%.*s%s", COMMAND_LIMIT,
                                          kt_buffer_text(&text), text.size >= COMMAND_LIMIT ? "..." : "");
    kt_buffer_free(&text);
    KT_NEED(perf->command);
    return NULL;
}

static kt_error *parse_event_names(struct kt_perf *perf, struct kt_reader *reader)
{
    uint64_t count = kt_read_number(reader, 4), attr_size = kt_read_number(reader, 4);
    for (size_t i = 0; i < KT_MIN(count, perf->attrs.list.count) && !reader->overrun; i++) {
        kt_read_span(reader, attr_size);
        uint64_t ids = kt_read_number(reader, 4);
        KT_TRY(keep_string(perf, reader, "", &perf->attrs.list.items[i].name));
        kt_read_span(reader, 8 * ids);
    }
    return NULL;
}

struct kt_span kt_perf_simpleperf_info(const struct kt_perf *perf, const char *key)
{
    for (struct kt_span rest = perf->simpleperf_info; rest.size;) {
        struct kt_span name = kt_span_cut(&rest, '\0'), value = kt_span_cut(&rest, '\0');
        if (kt_span_is(name, key))
            return value;
    }
    return (struct kt_span){0};
}

static kt_error *parse_simpleperf_info(struct kt_perf *perf, struct kt_span bytes)
{
    struct kt_arena *arena = &perf->source->arena;
    perf->is_simpleperf = true;
    KT_TRY(keep_bytes(perf, bytes, &perf->simpleperf_info));
    struct kt_span version = kt_perf_simpleperf_info(perf, "simpleperf_version");
    struct kt_span lines = kt_perf_simpleperf_info(perf, "event_type_info");
    KT_NEED(perf->source->recorder = kt_arena_format(arena, "simpleperf %.*s", (int)KT_MIN(version.size, 255),
                                                     version.size ? version.data : ""));
    for (size_t i = 0; i < perf->attrs.list.count && lines.size; i++) {
        struct kt_span line = kt_span_cut(&lines, '\n');
        KT_NEED(perf->attrs.list.items[i].name = kt_arena_text(arena, kt_span_cut(&line, ',')));
    }
    return NULL;
}

static kt_error *parse(struct kt_perf *perf, uint64_t number, struct kt_reader *reader)
{
    struct kt_source *source = perf->source;
    switch (number) {
    case TRACING_DATA:
        return keep_bytes(perf, reader->rest, &perf->tracing_data);
    case BUILD_IDS:
        return keep_bytes(perf, reader->rest, &perf->build_ids);
    case HOST_NAME:
        return keep_string(perf, reader, "", &source->host);
    case KERNEL_RELEASE:
        return keep_string(perf, reader, "", &source->kernel);
    case PERF_VERSION:
        return keep_string(perf, reader, "perf ", &source->recorder);
    case ARCHITECTURE:
        return keep_string(perf, reader, "", &source->architecture);
    case CPU_COUNTS:
        kt_read_number(reader, 4);
        perf->online_cpus = (uint32_t)kt_read_number(reader, 4);
        return NULL;
    case COMMAND_LINE:
        return parse_command(perf, reader);
    case EVENT_NAMES:
        return parse_event_names(perf, reader);
    case FOLDER_FORMAT:
        perf->needs_folder = true;
        return NULL;
    case SIMPLEPERF_INFO:
        return parse_simpleperf_info(perf, reader->rest);
    default:
        perf->simpleperf_files_are_protobuf = number == SIMPLEPERF_FILES2;
        perf->simpleperf_files.size = 0;
        kt_put_span(&perf->simpleperf_files, reader->rest);
        KT_NEED(!perf->simpleperf_files.failed);
        return NULL;
    }
}

kt_error *kt_perf_parse_feature(struct kt_perf *perf, uint64_t number, struct kt_span bytes)
{
    struct kt_reader reader = {bytes, perf->attrs.big_endian, false};
    /* A pipe's last feature is an empty marker. */
    KT_TRY(bytes.size ? parse(perf, number, &reader) : NULL);
    if (reader.overrun)
        KT_SOURCE_NOTICE(perf->source, KT_DAMAGE, "feature %" PRIu64 ": a size in it runs past its end",
                         number);
    return NULL;
}

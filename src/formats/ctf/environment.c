/* What a trace's environment tells: who recorded it and where, and what our own writer left for us. */
#include "formats/ctf/reader.h"
#include "formats/ftrace/kallsyms_file.h"

#include <inttypes.h>
#include <stdio.h>

/* Traces in Unix time share a clock, whatever machines they come from. This stands for its owner. */
#define UNIX_TIME_ID 0x756e6978

static const char *either_text(const struct kt_ctf_schema *schema, const char *name, const char *other)
{
    const char *text = kt_ctf_setting_text(schema, name);
    return text ? text : kt_ctf_setting_text(schema, other);
}

static kt_error *keep(struct kt_source *source, struct kt_buffer *text, const char **kept)
{
    *kept = text->failed ? NULL : kt_arena_text(&source->arena, kt_buffer_since(text, 0));
    kt_buffer_free(text);
    KT_NEED(*kept);
    return NULL;
}

static kt_error *describe_tracer(struct kt_source *source, struct kt_ctf_reader *reader)
{
    const struct kt_ctf_schema *schema = &reader->schema;
    const char *tracer = kt_ctf_setting_text(schema, "tracer_name");
    int64_t major = kt_ctf_setting_number(schema, "tracer_major", -1);
    int64_t minor = kt_ctf_setting_number(schema, "tracer_minor", 0);
    int64_t patch =
        kt_ctf_setting_number(schema, "tracer_patchlevel", kt_ctf_setting_number(schema, "tracer_patch", 0));
    reader->is_ours = kt_ctf_setting_number(schema, "kestrace_layout", 0) == 1;
    if (!tracer)
        return NULL;
    reader->is_lttng = !reader->is_ours && kt_span_starts(kt_span_of(tracer), "lttng");
    reader->has_early_events = strcmp(tracer, "barectf") == 0 &&
                               (major < 2 || (major == 2 && (minor < 3 || (minor == 3 && patch < 1))));
    struct kt_buffer text = {0};
    kt_put_text(&text, tracer);
    if (major >= 0)
        kt_put_format(&text, " %" PRId64 ".%" PRId64 ".%" PRId64, major, minor, patch);
    return keep(source, &text, &source->recorder);
}

static kt_error *describe_process(struct kt_source *source, struct kt_ctf_reader *reader)
{
    const char *host = kt_ctf_setting_text(&reader->schema, "hostname");
    const char *name = kt_ctf_setting_text(&reader->schema, "procname");
    int64_t pid = kt_ctf_setting_number(&reader->schema, "vpid", -1);
    reader->pid = pid > 0 && pid <= INT32_MAX ? (int32_t)pid : -1;
    KT_NEED(reader->pid < 0 || !name ||
            kt_task_name_save(&source->task_names, reader->pid, kt_span_of(name)));
    struct kt_buffer text = {0};
    kt_put_format(&text, "%s%s%s", host ? host : "", host && name ? ":" : "", name ? name : "");
    if (pid >= 0)
        kt_put_format(&text, "%s(%" PRId64 ")", host || name ? ":" : "", pid);
    return keep(source, &text, &reader->origin);
}

/* Each line is an address and a size in hex, a name, and perhaps a module. They are sorted. */
static kt_error *read_symbols(struct kt_ctf_reader *reader)
{
    const char *text = reader->is_ours ? kt_ctf_setting_text(&reader->schema, "kestrace_symbols") : NULL;
    for (struct kt_span rest = kt_span_of(text ? text : ""); rest.size;) {
        struct kt_span line = kt_span_cut(&rest, '\n'), address = kt_span_cut(&line, ' '),
                       size = kt_span_cut(&line, ' ');
        struct kt_ctf_symbol symbol = {.name = kt_span_cut(&line, ' ')};
        symbol.module = line;
        if (kt_span_parse_digits(&address, 16, &symbol.address) &&
            kt_span_parse_digits(&size, 16, &symbol.size))
            KT_NEED(KT_PUSH(&reader->symbols, symbol));
    }
    return NULL;
}

bool kt_ctf_find_symbol(struct kt_source *source, uint64_t address, struct kt_symbol *symbol)
{
    const struct kt_ctf_reader *reader = source->format_data;
    if (reader->kallsyms.size)
        return kt_symbols_find(&reader->given_symbols, address, symbol);
    size_t after = 0;
    for (size_t end = reader->symbols.count; after < end;) {
        size_t middle = after + (end - after) / 2;
        if (reader->symbols.items[middle].address <= address)
            after = middle + 1;
        else
            end = middle;
    }
    const struct kt_ctf_symbol *found = after ? &reader->symbols.items[after - 1] : NULL;
    if (!found || address - found->address >= KT_MAX(found->size, 1))
        return false;
    *symbol = (struct kt_symbol){found->name, found->module, address - found->address, found->size};
    return true;
}

kt_error *kt_ctf_describe(struct kt_source *source, struct kt_ctf_reader *reader)
{
    const struct kt_ctf_schema *schema = &reader->schema;
    source->version = schema->major == 2 ? "2" : "1.8";
    source->compression = "none";
    source->host = either_text(schema, "hostname", "host");
    source->kernel = either_text(schema, "kernel_release", "release");
    source->architecture = either_text(schema, "architecture", "machine");
    source->word_size = (unsigned)kt_ctf_setting_number(
        schema, "kestrace_word_size", kt_ctf_setting_number(schema, "architecture_bit_width", 0) / 8);
    source->dropped = (uint64_t)kt_ctf_setting_number(schema, "kestrace_dropped", 0);
    source->big_endian = schema->major == 1 ? schema->big_endian
                                            : schema->packet_header && schema->packet_header->member_count &&
                                                  schema->packet_header->members->big_endian;
    if (schema->streams.items[0]->clock && schema->streams.items[0]->clock->is_unix_time)
        source->trace_id = source->clock_peer = UNIX_TIME_ID;
    for (size_t i = 0; i < schema->warnings.count; i++)
        kt_notice(source->notices, KT_WARNING, "%s/metadata: %s", reader->folder, schema->warnings.items[i]);
    KT_TRY(describe_tracer(source, reader));
    const char *piece = kt_ctf_setting_text(schema, "kestrace_piece");
    if (reader->is_ours)
        source->piece =
            piece ? kt_piece_place_parse(kt_span_of(piece)) : kt_piece_place_by_name(source->input.name);
    KT_TRY(describe_process(source, reader));
    KT_TRY(read_symbols(reader));
    /* LTTng saves no symbols, so its kernel stacks have names only from --kallsyms. */
    const char *domain = kt_ctf_setting_text(schema, "domain");
    if (reader->symbols.count || (domain && strcmp(domain, "kernel") != 0))
        return NULL;
    KT_TRY(kt_kallsyms_file_read(source, &reader->kallsyms));
    KT_NEED(!reader->kallsyms.size ||
            kt_symbols_parse(&reader->given_symbols, kt_buffer_since(&reader->kallsyms, 0)));
    return NULL;
}

static const struct kt_ctf_setting *class_setting(const struct kt_ctf_reader *reader, const char *what,
                                                  const struct kt_ctf_stream_class *class)
{
    char name[64];
    snprintf(name, sizeof(name), "kestrace_%s_%" PRIu64, what, class->id);
    return reader->is_ours ? kt_ctf_setting(&reader->schema, name) : NULL;
}

/* Only our own writer makes more buffers than one. */
void kt_ctf_choose_buffer(const struct kt_ctf_reader *reader, struct kt_ctf_channel *channel)
{
    const struct kt_ctf_setting *named = class_setting(reader, "buffer", channel->class);
    channel->buffer = named && named->text ? named->text : "";
    while (strcmp(reader->channels[channel->first_of_buffer].buffer, channel->buffer) != 0)
        channel->first_of_buffer++;
}

kt_error *kt_ctf_add_buffer(struct kt_source *source, const struct kt_ctf_stream_class *class)
{
    const struct kt_ctf_reader *reader = source->format_data;
    const struct kt_ctf_setting *clock = class_setting(reader, "clock", class),
                                *ticks = class_setting(reader, "ticks", class);
    const char *clock_name = clock && clock->text ? clock->text : class->clock ? class->clock->name : "none";
    const struct kt_ctf_setting *scope = class_setting(reader, "scope", class);
    KT_TRY(kt_source_add_buffer(source, kt_span_of(reader->channels[class->index].buffer),
                                kt_span_of(clock_name), ticks && ticks->number));
    return scope && scope->text
               ? kt_scope_parse(kt_span_of(scope->text), &source->scopes.items[source->scopes.count - 1])
               : NULL;
}

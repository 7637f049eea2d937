#include "formats/text/survey/catalogue.h"

#include "base/reader.h"
#include "base/writer.h"
#include "formats/text/survey/tasks.h"

#define PUT_AS(out, type, value) kt_put(out, &(type){(type)(value)}, sizeof(type))

static enum kt_stored stored_for(const kt_type *type)
{
    switch (kt_fact_expected(type)) {
    case KT_FACT_SWITCH:
        return KT_STORES_SWITCH;
    case KT_FACT_WAKING:
    case KT_FACT_WAKEUP:
        return KT_STORES_WAKE;
    case KT_FACT_ENTRY:
        return KT_STORES_ENTRY;
    case KT_FACT_EXIT:
        return KT_STORES_EXIT;
    default:
        return KT_STORES_NOTHING;
    }
}

static kt_error *add_kind(struct kt_text_file *text, struct kt_span name, struct kt_text_kind **added)
{
    struct kt_source *source = text->source;
    if (text->kinds.count == KT_TEXT_KIND_LIMIT)
        return kt_fail(KT_BAD_INPUT, "it has more than %d kinds of event", KT_TEXT_KIND_LIMIT);
    struct kt_text_kind *kind = *added = KT_NEW(&source->arena, struct kt_text_kind, 1);
    KT_NEED(kind && (kind->name = kt_arena_text(&source->arena, name)));
    const kt_type type = {.name = kind->name, .source = source};
    kind->index = (uint16_t)text->kinds.count;
    kind->stored = stored_for(&type);
    kt_templates_find(name, false, &kind->templates);
    struct kt_text_entry *entry = kt_text_map_insert(&text->kind_of_name, 0, name);
    KT_NEED(entry && KT_PUSH(&text->kinds, kind));
    entry->pointer = kind;
    return NULL;
}

static struct kt_text_kind *look_up_kind(const struct kt_text_file *text, struct kt_span name)
{
    const struct kt_text_entry *entry = kt_text_map_find(&text->kind_of_name, 0, name);
    return entry ? entry->pointer : NULL;
}

/* The result must not depend on the order in which threads come. */
static kt_error *learn_kind(struct kt_text_file *text, const struct kt_naming *naming, bool is_perf,
                            struct kt_text_kind **found)
{
    if (!(*found = look_up_kind(text, naming->name)))
        KT_TRY(add_kind(text, naming->name, found));
    struct kt_text_kind *kind = *found;
    kind->traits.is_self_named |= naming->is_self_named;
    kind->traits.is_sample |= naming->is_sample;
    kind->traits.is_perf |= is_perf;
    if (naming->system.size &&
        (!kind->system || strncmp(naming->system.data, kind->system, naming->system.size) < 0))
        KT_NEED(kind->system = kt_arena_text(&text->source->arena, naming->system));
    return NULL;
}

kt_error *kt_text_find_kind(struct kt_text_file *text, const struct kt_naming *naming, bool is_perf,
                            struct kt_text_kind **kind)
{
    if (!text->is_learning) {
        *kind = look_up_kind(text, naming->name);
        return NULL;
    }
    pthread_mutex_lock(&text->source->lock);
    kt_error *error = learn_kind(text, naming, is_perf, kind);
    pthread_mutex_unlock(&text->source->lock);
    return error;
}

static kt_error *add_stream(struct kt_text_file *text, struct kt_span buffer, struct kt_text_stream stream)
{
    if (text->streams.count == KT_LANE_LIMIT)
        return kt_fail(KT_BAD_INPUT, "it has more than %d streams", KT_LANE_LIMIT);
    struct kt_text_entry *entry = kt_text_map_insert(&text->stream_of_name, (uint32_t)stream.cpu, buffer);
    KT_NEED(entry && (stream.buffer = kt_arena_text(&text->source->arena, buffer)));
    KT_NEED(KT_PUSH(&text->streams, stream));
    entry->number = text->streams.count;
    return NULL;
}

static uint16_t look_up_stream(const struct kt_text_file *text, struct kt_span buffer, int32_t cpu)
{
    const struct kt_text_entry *entry = kt_text_map_find(&text->stream_of_name, (uint32_t)cpu, buffer);
    return entry && entry->number ? (uint16_t)(entry->number - 1) : KT_NOT_LISTED;
}

static kt_error *learn_stream(struct kt_text_file *text, struct kt_span buffer, int32_t cpu,
                              enum kt_text_clock clock, uint16_t *index)
{
    if (look_up_stream(text, buffer, cpu) == KT_NOT_LISTED)
        KT_TRY(add_stream(text, buffer, (struct kt_text_stream){.cpu = cpu, .first_pid = -1}));
    struct kt_text_stream *stream = &text->streams.items[ *index = look_up_stream(text, buffer, cpu)];
    /* The lowest, so that the order in which threads come does not matter. */
    if (clock && (!stream->clock || clock < stream->clock))
        stream->clock = clock;
    return NULL;
}

kt_error *kt_text_find_stream(struct kt_text_file *text, struct kt_span buffer, int32_t cpu,
                              enum kt_text_clock clock, uint16_t *stream)
{
    buffer.size = strnlen(buffer.data, buffer.size);
    if (!text->is_learning) {
        *stream = look_up_stream(text, buffer, cpu);
        return NULL;
    }
    pthread_mutex_lock(&text->source->lock);
    kt_error *error = learn_stream(text, buffer, cpu, clock, stream);
    pthread_mutex_unlock(&text->source->lock);
    return error;
}

kt_error *kt_catalogue_count_all(struct kt_source *source, struct kt_tally *tally)
{
    const struct kt_text_file *text = kt_text_of(source);
    for (size_t i = 0; i < text->kinds.count; i++)
        tally->by_type[i] = text->kinds.items[i]->events;
    for (size_t i = 0; i < text->streams.count; i++) {
        struct kt_stream_tally *stream = &tally->by_stream[i];
        *stream = text->streams.items[i].tally;
        stream->first = kt_wrapping_add(stream->first, source->time_offset);
        stream->last = kt_wrapping_add(stream->last, source->time_offset);
    }
    return kt_tasks_count(text, tally);
}

void kt_catalogue_clear(struct kt_text_file *text)
{
    for (size_t i = 0; i < text->kinds.count; i++)
        free(text->kinds.items[i]->samples.items);
    text->kinds.count = text->streams.count = text->chunks.count = text->header.size = 0;
    text->totals = (struct kt_text_totals){0};
    kt_text_map_free(&text->kind_of_name);
    kt_text_map_free(&text->stream_of_name);
}

static int compare_kinds(const void *a, const void *b)
{
    return strcmp((*(struct kt_text_kind *const *)a)->name, (*(struct kt_text_kind *const *)b)->name);
}

static int compare_streams(const void *a, const void *b)
{
    const struct kt_text_stream *x = a, *y = b;
    int order = strcmp(x->buffer, y->buffer);
    return order ? order : KT_COMPARE(x->cpu, y->cpu);
}

static void put_array(struct kt_buffer *out, const void *items, size_t count, size_t size)
{
    PUT_AS(out, uint64_t, count * size);
    kt_put(out, items, count * size);
}

void kt_catalogue_write(struct kt_text_file *text, struct kt_buffer *out)
{
    KT_SORT(&text->kinds, compare_kinds);
    KT_SORT(&text->streams, compare_streams);
    kt_put(out, &text->totals, sizeof(text->totals));
    put_array(out, text->chunks.items, text->chunks.count, sizeof(*text->chunks.items));
    put_array(out, text->header.data, text->header.size, 1);
    PUT_AS(out, uint32_t, text->kinds.count);
    for (size_t i = 0; i < text->kinds.count; i++) {
        const struct kt_text_kind *kind = text->kinds.items[i];
        kt_put_with_nul(out, kind->name);
        PUT_AS(out, uint64_t, kind->events);
        kt_put_with_nul(out, kind->system ? kind->system : "");
        kt_put(out, &kind->traits, sizeof(kind->traits));
        put_array(out, kind->samples.items, kind->samples.count, sizeof(*kind->samples.items));
    }
    PUT_AS(out, uint32_t, text->streams.count);
    for (size_t i = 0; i < text->streams.count; i++) {
        const struct kt_text_stream *stream = &text->streams.items[i];
        kt_put_with_nul(out, stream->buffer);
        PUT_AS(out, int32_t, stream->cpu);
        PUT_AS(out, int32_t, stream->first_pid);
        PUT_AS(out, uint8_t, stream->clock);
        kt_put(out, &stream->tally, sizeof(stream->tally));
    }
    kt_text_symbols_put(&text->symbols, out);
}

static struct kt_span read_array(struct kt_reader *reader)
{
    return kt_read_span(reader, kt_read_number(reader, 8));
}

/* False if memory ran out. */
#define READ_VECTOR(vector, bytes)                               \
    (!((vector)->count = (bytes).size / KT_ITEM_SIZE(vector)) || \
     (KT_RESERVE(vector, (vector)->count) &&                     \
      memcpy((vector)->items, (bytes).data, (vector)->count * KT_ITEM_SIZE(vector))))

static kt_error *read_kinds(struct kt_text_file *text, struct kt_reader *reader)
{
    struct kt_source *source = text->source;
    for (uint64_t left = kt_read_number(reader, 4); left && !reader->overrun; left--) {
        struct kt_text_kind *kind;
        KT_TRY(add_kind(text, kt_read_text(reader), &kind));
        kind->events = kt_read_number(reader, 8);
        struct kt_span system = kt_read_text(reader), traits = kt_read_span(reader, sizeof(kind->traits));
        memcpy(&kind->traits, traits.data, traits.size);
        kind->system = system.size && !reader->overrun ? system.data
                       : kind->traits.is_sample        ? "perf"
                                                       : kt_system_of(kt_span_of(kind->name));
        kt_templates_find(kt_span_of(kind->name), kind->traits.is_sample, &kind->templates);
        struct kt_span samples = read_array(reader);
        KT_NEED(READ_VECTOR(&kind->samples, samples));
    }
    KT_NEED(source->types = KT_NEW(&source->arena, kt_type, text->kinds.count + 1));
    source->type_count = text->kinds.count;
    for (uint32_t i = 0; i < text->kinds.count; i++) {
        struct kt_text_kind *kind = text->kinds.items[i];
        source->types[i] = (kt_type){.name = kind->name,
                                     .system = kind->system,
                                     .source = source,
                                     .index = i,
                                     .native_id = i + 1,
                                     .names_own_task = text->totals.names_vary,
                                     .format_data = kind};
    }
    return NULL;
}

static kt_error *add_buffer(struct kt_text_file *text, const char *name)
{
    static const char *const clock_names[] = {[KT_CLOCK_NONE] = "durations",
                                              [KT_CLOCK_SECONDS] = "unknown",
                                              [KT_CLOCK_TICKS] = "unknown",
                                              [KT_CLOCK_RELATIVE] = "relative"};
    enum kt_text_clock clock = text->totals.has_graph ? KT_CLOCK_NONE : KT_CLOCK_SECONDS;
    for (size_t i = text->streams.count; i-- > 0;) {
        const struct kt_text_stream *stream = &text->streams.items[i];
        /* A main buffer that has no events takes after the others. */
        if (stream->clock && (!*name || strcmp(stream->buffer, name) == 0))
            clock = stream->clock;
    }
    return kt_source_add_buffer(text->source, kt_span_of(name), kt_span_of(clock_names[clock]),
                                clock == KT_CLOCK_TICKS);
}

static kt_error *read_streams(struct kt_text_file *text, struct kt_reader *reader)
{
    struct kt_source *source = text->source;
    for (uint64_t left = kt_read_number(reader, 4); left && !reader->overrun; left--) {
        struct kt_span buffer = kt_read_text(reader);
        struct kt_text_stream stream = {.cpu = (int32_t)kt_read_number(reader, 4)};
        stream.first_pid = (int32_t)kt_read_number(reader, 4);
        stream.clock = kt_read_number(reader, 1) & 3;
        struct kt_span tally = kt_read_span(reader, sizeof(stream.tally));
        memcpy(&stream.tally, tally.data, tally.size);
        KT_TRY(add_stream(text, buffer, stream));
    }
    KT_TRY(add_buffer(text, ""));
    for (size_t i = 0; i < text->streams.count; i++) {
        const struct kt_text_stream *stream = &text->streams.items[i];
        if (strcmp(stream->buffer, source->buffers.items[source->buffers.count - 1].name) != 0)
            KT_TRY(add_buffer(text, stream->buffer));
        KT_TRY(kt_source_add_stream(source, stream->cpu));
    }
    return text->streams.count ? kt_source_add_lane(source, source->input.size) : NULL;
}

bool kt_catalogue_has_sound_states(const struct kt_text_file *text)
{
    struct kt_reader reader = {kt_buffer_since(&text->written, sizeof(text->totals)), KT_HOST_BIG_ENDIAN,
                               false};
    struct kt_text_chunk chunk;
    struct kt_buffer state = {0};
    bool is_sound = true;
    for (struct kt_span rest = read_array(&reader); is_sound && rest.size >= sizeof(chunk);
         kt_advance(&rest, sizeof(chunk))) {
        memcpy(&chunk, rest.data, sizeof(chunk));
        is_sound = !chunk.state.size || kt_cache_read(&text->cache, chunk.state, &state);
    }
    kt_buffer_free(&state);
    return is_sound;
}

kt_error *kt_catalogue_read(struct kt_text_file *text)
{
    struct kt_reader reader = {kt_buffer_since(&text->written, 0), KT_HOST_BIG_ENDIAN, false};
    struct kt_span totals = kt_read_span(&reader, sizeof(text->totals));
    memcpy(&text->totals, totals.data, totals.size);
    struct kt_span chunks = read_array(&reader);
    kt_put_span(&text->header, read_array(&reader));
    KT_NEED(READ_VECTOR(&text->chunks, chunks) && !text->header.failed);
    KT_TRY(read_kinds(text, &reader));
    KT_TRY(read_streams(text, &reader));
    KT_NEED(kt_text_symbols_read(&text->symbols, &reader));
    text->tasks = reader.rest;
    return reader.overrun
               ? kt_fail(KT_SYSTEM, "%s: what the cache holds on it cannot be read", text->source->input.name)
               : kt_tasks_save_names(text);
}

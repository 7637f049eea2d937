#include "formats/text/survey/catalogue.h"

#include "base/reader.h"
#include "base/writer.h"

#define NARROWEST_NAME 7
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
    kind->system = kt_system_of(name);
    kind->index = (uint16_t)text->kinds.count;
    kind->stored = stored_for(&type);
    kt_templates_find(name, &kind->templates);
    struct kt_map_slot *slot = kt_map_insert(&text->kind_of_name, kt_hash_span(0, name));
    KT_NEED(slot && KT_PUSH(&text->kinds, kind));
    slot->pointer = kind;
    return NULL;
}

kt_error *kt_text_find_kind(struct kt_text_file *text, const struct kt_naming *naming,
                            struct kt_text_kind **kind)
{
    uint64_t key = kt_hash_span(0, naming->name);
    if (!text->is_learning) {
        *kind = kt_map_pointer(&text->kind_of_name, key);
        return NULL;
    }
    pthread_mutex_lock(&text->source->lock);
    *kind = kt_map_pointer(&text->kind_of_name, key);
    kt_error *error = *kind ? NULL : add_kind(text, naming->name, kind);
    if (!error && naming->is_self_named && !(*kind)->is_self_named)
        (*kind)->is_self_named = true;
    pthread_mutex_unlock(&text->source->lock);
    return error;
}

static kt_error *add_stream(struct kt_text_file *text, struct kt_span buffer, struct kt_text_stream stream)
{
    if (text->streams.count == KT_LANE_LIMIT)
        return kt_fail(KT_BAD_INPUT, "it has more than %d streams", KT_LANE_LIMIT);
    KT_NEED(stream.buffer = kt_arena_text(&text->source->arena, buffer));
    KT_NEED(KT_PUSH(&text->streams, stream));
    KT_NEED(
        kt_map_add(&text->stream_of_key, kt_text_stream_key(buffer, stream.cpu), text->streams.count - 1));
    return NULL;
}

static kt_error *learn_stream(struct kt_text_file *text, const struct kt_text_line *line, uint64_t key,
                              uint16_t *index)
{
    if (!kt_map_find(&text->stream_of_key, key))
        KT_TRY(add_stream(text, line->buffer, (struct kt_text_stream){.cpu = line->cpu, .first_pid = -1}));
    *index = (uint16_t)kt_map_find(&text->stream_of_key, key)->number;
    struct kt_text_stream *stream = &text->streams.items[*index];
    /* The lowest, so that the order in which threads come does not matter. */
    if (line->clock && (!stream->clock || line->clock < stream->clock))
        stream->clock = line->clock;
    return NULL;
}

kt_error *kt_text_find_stream(struct kt_text_file *text, const struct kt_text_line *line, uint16_t *stream)
{
    uint64_t key = kt_text_stream_key(line->buffer, line->cpu);
    if (!text->is_learning) {
        const struct kt_map_slot *slot = kt_map_find(&text->stream_of_key, key);
        *stream = slot ? (uint16_t)slot->number : KT_NOT_LISTED;
        return NULL;
    }
    pthread_mutex_lock(&text->source->lock);
    kt_error *error = learn_stream(text, line, key, stream);
    pthread_mutex_unlock(&text->source->lock);
    return error;
}

struct kt_task_notes *kt_text_task_notes(struct kt_text_file *text, int32_t pid)
{
    struct kt_map_slot *slot = kt_map_insert(&text->task_of_pid, (uint32_t)pid);
    if (slot && !slot->number && KT_PUSH(&text->tasks, (struct kt_task_notes){.pid = pid}))
        slot->number = text->tasks.count;
    return slot && slot->number ? &text->tasks.items[slot->number - 1] : NULL;
}

bool kt_is_same_name(const char *a, const char *b)
{
    size_t shared = KT_MIN(strlen(a), strlen(b));
    return strncmp(a, b, shared < NARROWEST_NAME ? SIZE_MAX : shared) == 0;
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
    for (size_t i = 0; i < text->tasks.count; i++) {
        const struct kt_task_notes *notes = &text->tasks.items[i];
        if (!notes->events)
            continue;
        bool is_fuller = !notes->name[0] || kt_span_starts(kt_span_of(notes->switch_name), notes->name);
        struct kt_span name = kt_span_of(is_fuller ? notes->switch_name : notes->name);
        struct kt_task_tally *task = kt_tally_task(tally, notes->pid);
        KT_NEED(task && (!name.size || (task->name = kt_task_name_intern(&source->task_names, name))));
        task->events = notes->events;
    }
    return NULL;
}

void kt_catalogue_clear(struct kt_text_file *text)
{
    for (size_t i = 0; i < text->kinds.count; i++)
        free(text->kinds.items[i]->samples.items);
    text->kinds.count = text->streams.count = text->chunks.count = text->tasks.count = text->header.size = 0;
    text->totals = (struct kt_text_totals){0};
    kt_map_clear(&text->kind_of_name);
    kt_map_clear(&text->stream_of_key);
    kt_map_free(&text->task_of_pid);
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

static int compare_tasks(const void *a, const void *b)
{
    return KT_COMPARE(((const struct kt_task_notes *)a)->pid, ((const struct kt_task_notes *)b)->pid);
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
    KT_SORT(&text->tasks, compare_tasks);
    kt_put(out, &text->totals, sizeof(text->totals));
    put_array(out, text->header.data, text->header.size, 1);
    put_array(out, text->chunks.items, text->chunks.count, sizeof(*text->chunks.items));
    PUT_AS(out, uint32_t, text->kinds.count);
    for (size_t i = 0; i < text->kinds.count; i++) {
        const struct kt_text_kind *kind = text->kinds.items[i];
        kt_put_with_nul(out, kind->name);
        PUT_AS(out, uint64_t, kind->events);
        PUT_AS(out, uint8_t, kind->is_self_named);
        PUT_AS(out, uint8_t, kind->has_results);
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
    put_array(out, text->tasks.items, text->tasks.count, sizeof(*text->tasks.items));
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
        kind->is_self_named = kt_read_number(reader, 1);
        kind->has_results = kt_read_number(reader, 1);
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
        kind->is_counted_only =
            !kt_fact_names_tasks(kt_fact_expected(&source->types[i])) && !text->totals.names_vary;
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

kt_error *kt_catalogue_read(struct kt_text_file *text, struct kt_span written)
{
    struct kt_reader reader = {written, KT_HOST_BIG_ENDIAN, false};
    struct kt_span totals = kt_read_span(&reader, sizeof(text->totals));
    memcpy(&text->totals, totals.data, totals.size);
    kt_put_span(&text->header, read_array(&reader));
    struct kt_span chunks = read_array(&reader);
    KT_NEED(READ_VECTOR(&text->chunks, chunks) && !text->header.failed);
    KT_TRY(read_kinds(text, &reader));
    KT_TRY(read_streams(text, &reader));
    struct kt_span tasks = read_array(&reader);
    KT_NEED(READ_VECTOR(&text->tasks, tasks));
    for (size_t i = 0; i < text->tasks.count; i++) {
        const struct kt_task_notes *task = &text->tasks.items[i];
        KT_NEED(task->varies || !task->name[0] ||
                kt_task_name_save(&text->source->task_names, task->pid, kt_span_of(task->name)));
    }
    while (reader.rest.size && !reader.overrun)
        kt_text_symbol_address(&text->symbols, kt_read_text(&reader));
    return reader.overrun
               ? kt_fail(KT_SYSTEM, "%s: what the cache holds on it cannot be read", text->source->input.name)
               : NULL;
}

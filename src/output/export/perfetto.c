/*
 * The events in Perfetto's protobuf. A kernel's go in bundles, each of one CPU, and the rest
 * become track events. perfetto_spans.c has what the timeline adds.
 */
#include "output/export/perfetto.h"

#include "model/facts/marker.h"
#include "output/export/kernel_events.h"
#include "output/export/labels.h"
#include "output/export/packets.h"
#include "output/export/unmerged.h"

/* The most that a part's bundles keep for its next events. */
#define KEPT_BYTES (2 * KT_MIB)
/* About as a recorder's. A reader that starts in the middle of a file searches for the next packet. */
#define BUNDLE_SIZE (28 * KT_KIB)

struct bundle {
    uint32_t cpu_index;
    bool follows_loss;
    struct kt_buffer head, events; /* apart, as the first has the second's size */
};

struct part {
    struct kt_drawing drawing;
    KT_VECTOR(bool) is_repeat; /* for each event, if a machine has several buffers */
    KT_VECTOR(struct bundle) bundles;
    size_t used_bundles;     /* the rest are empty */
    struct kt_map functions; /* by address: the machine for which it was last named, plus one */
};

struct kt_perfetto_worker {
    uint32_t *bundles; /* by the index of a CPU: the place of its last, which may have been in another part */
};

static bool needs_prepare(const void *data)
{
    const struct kt_machines *machines = &((const struct kt_export *)data)->subject.machines;
    bool has_several = false;
    for (size_t i = 0; i < machines->count; i++)
        for (size_t j = 0; j < machines->items[i].sources.count; j++)
            has_several |= machines->items[i].sources.items[j]->buffers.count > 1;
    return has_several;
}

/* Instances may record the same events. For each CPU and kind of fact, the first to show one is drawn. */
static kt_error *find_repeats(void *data, const struct kt_sink_part *part)
{
    struct kt_perfetto_export *sink = data;
    struct part *own = part->data;
    KT_NEED(KT_RESERVE(&own->is_repeat, part->count));
    for (size_t i = 0; i < part->count; i++) {
        kt_event event;
        part->get_event(part, i, &event);
        const kt_type *type = event.type;
        const struct kt_stream_owner *owner =
            &sink->export.subject.machines.streams[kt_stream_number(event.stream)];
        own->is_repeat.items[i] = false;
        if (!type || type->fact.kind == KT_FACT_NONE || kt_is_marker(type))
            continue;
        struct kt_map_slot *slot =
            kt_map_insert(&sink->owners, (uint64_t)type->fact.kind << 40 | (uint64_t)type->fact.irq << 32 |
                                             owner->cpu_index);
        KT_NEED(slot);
        slot->number = slot->number ?: owner->buffer + 1;
        own->is_repeat.items[i] = slot->number != owner->buffer + 1;
    }
    return NULL;
}

static kt_error *begin_bundle(struct part *part, uint32_t cpu_index, bool follows_loss, uint32_t *place)
{
    KT_NEED(part->used_bundles < part->bundles.count || KT_PUSH(&part->bundles, (struct bundle){0}));
    *place = (uint32_t)part->used_bundles++;
    part->bundles.items[*place].cpu_index = cpu_index;
    part->bundles.items[*place].follows_loss = follows_loss;
    return NULL;
}

static kt_error *end_bundle(struct bundle *bundle, const struct kt_machine_cpu *cpu,
                            struct kt_drawing *drawing)
{
    if (bundle->follows_loss)
        kt_pb_number(&bundle->events, KT_BUNDLE_LOST, true);
    struct kt_open_packet packet =
        kt_packet_begin(&bundle->head, KT_RECORDED, cpu->machine->index, KT_NO_TIME, KT_PACKET_BUNDLE);
    kt_pb_number(&bundle->head, KT_BUNDLE_CPU, (uint32_t)cpu->number);
    kt_packet_end_before(&bundle->head, packet, bundle->events.size);
    KT_NEED(KT_PUSH(&drawing->more, &bundle->head) && KT_PUSH(&drawing->more, &bundle->events));
    return NULL;
}

/* A part names all the functions that it uses, and so needs to know nothing of the parts before it. */
static kt_error *name_function(struct part *part, const kt_event *event, uint32_t machine)
{
    struct kt_buffer *name = &part->drawing.name;
    uint64_t key = kt_event_role(event, KT_FUNCTION);
    struct kt_map_slot *named = kt_map_insert(&part->functions, key);
    KT_NEED(named);
    if (named->number == machine + 1)
        return NULL;
    named->number = machine + 1;
    name->size = 0;
    kt_fact_put_function(event, KT_FUNCTION, name);
    kt_put_kernel_symbol(&part->drawing.out, KT_RECORDED, machine, key, kt_buffer_since(name, 0));
    return NULL;
}

/* A loss comes before a bundle's events. */
static kt_error *add_to_bundle(const struct kt_perfetto_export *sink, struct part *part, unsigned worker,
                               const kt_event *event, bool is_repeat)
{
    const struct kt_stream_owner *owner =
        &sink->export.subject.machines.streams[kt_stream_number(event->stream)];
    uint32_t *place = &sink->workers[worker].bundles[owner->cpu_index];
    if (KT_UNLIKELY(!event->type))
        return begin_bundle(part, owner->cpu_index, true, place);
    if (KT_UNLIKELY(*place >= part->used_bundles ||
                    part->bundles.items[*place].cpu_index != owner->cpu_index ||
                    part->bundles.items[*place].events.size >= BUNDLE_SIZE))
        KT_TRY(begin_bundle(part, owner->cpu_index, false, place));
    enum kt_fact_kind kind = event->type->fact.kind;
    if (kind == KT_FACT_ENTRY || kind == KT_FACT_EXIT)
        KT_TRY(name_function(part, event, owner->machine->index));
    return kt_put_ftrace_event(event, is_repeat, sink->has_wakings[event->stream->source->index],
                               sink->export.setup->type_count, &sink->export.plans[worker],
                               &part->bundles.items[*place].events);
}

/* Its name is the drawing's. */
static void put_loss(struct kt_track_key track, int64_t time, struct kt_drawing *drawing)
{
    kt_tracks_find(&drawing->tracks, track)->is_described = true;
    kt_put_on_track(&drawing->out, track, time, INSTANT, kt_buffer_since(&drawing->name, 0), NULL);
}

static kt_error *encode_event(const struct kt_perfetto_export *sink, struct part *part, unsigned worker,
                              const kt_event *event, bool is_repeat)
{
    struct kt_track *track = kt_export_track(&sink->export, &part->drawing, event);
    bool is_bundled = kt_is_bundled(sink, event->stream->source, event->stream->cpu);
    KT_NEED(track);
    if (KT_UNLIKELY(!event->type)) {
        part->drawing.name.size = 0;
        kt_put_gap_name(event->gap, &part->drawing.name);
        put_loss(track->key, event->time, &part->drawing);
    } else if (is_bundled) {
        /* The importer knows a kernel's threads from the bundles, so they need no tracks of ours. */
        track->is_named_by_switch |= event->type->fact.kind == KT_FACT_SWITCH;
    } else {
        track->is_described = true;
        kt_put_on_track(&part->drawing.out, track->key, event->time, INSTANT, kt_span_of(event->type->name),
                        event);
    }
    return is_bundled ? add_to_bundle(sink, part, worker, event, is_repeat) : NULL;
}

static kt_error *encode(void *data, const struct kt_sink_part *part)
{
    const struct kt_perfetto_export *sink = data;
    const struct kt_machines *machines = &sink->export.subject.machines;
    struct part *own = part->data;
    bool has_negative_times = false;
    uint32_t **bundles = &sink->workers[part->worker].bundles;
    KT_NEED(*bundles || (*bundles = calloc(machines->cpus.count + 1, sizeof(**bundles))));
    kt_map_clear(&own->functions);
    for (size_t i = 0; i < part->count; i++) {
        kt_event event;
        part->get_event(part, i, &event);
        KT_TRY(
            encode_event(sink, own, part->worker, &event, own->is_repeat.items && own->is_repeat.items[i]));
        has_negative_times |= event.time < 0;
    }
    for (size_t i = 0; i < own->used_bundles; i++)
        KT_TRY(end_bundle(&own->bundles.items[i], &machines->cpus.items[own->bundles.items[i].cpu_index],
                          &own->drawing));
    if (has_negative_times)
        kt_notice(sink->export.setup->notices, KT_WARNING,
                  "%s: Perfetto has no times below zero, so such events are at 0; --ts-offset moves them",
                  sink->export.setup->name);
    return NULL;
}

static kt_error *place(void *sink, const struct kt_sink_part *part)
{
    return kt_describe_tracks(sink, part->data) ?: kt_export_place(sink, part);
}

static kt_error *store(void *sink, const struct kt_sink_part *part)
{
    struct part *own = part->data;
    KT_TRY(kt_export_store(sink, part));
    for (size_t i = 0, kept = 0; i < own->bundles.count; i++)
        if ((kept += own->bundles.items[i].events.capacity) > KEPT_BYTES)
            kt_buffer_free(&own->bundles.items[i].events);
    own->used_bundles = 0;
    return NULL;
}

static void free_part(void *data)
{
    struct part *part = data;
    for (size_t i = 0; i < part->bundles.count; i++) {
        kt_buffer_free(&part->bundles.items[i].head);
        kt_buffer_free(&part->bundles.items[i].events);
    }
    free(part->bundles.items);
    free(part->is_repeat.items);
    kt_map_free(&part->functions);
    kt_drawing_free(&part->drawing);
}

static void look_at_source(struct kt_perfetto_export *sink, struct kt_source *source)
{
    bool *is_kernel = &sink->is_kernel[source->index], has_odd_cpus = false;
    *is_kernel = source->dialect->write_flags;
    for (size_t i = 0; i < source->type_count; i++) {
        enum kt_fact_kind kind = kt_fact_expected(&source->types[i]);
        *is_kernel |= kind != KT_FACT_NONE && kind != KT_FACT_USER_ENTRY && kind != KT_FACT_USER_EXIT;
        sink->has_wakings[source->index] |= kind == KT_FACT_WAKING;
    }
    for (size_t i = 0; *is_kernel && i < source->streams.count; i++)
        has_odd_cpus |= !kt_is_bundled(sink, source, source->streams.items[i].cpu);
    if (has_odd_cpus)
        KT_SOURCE_NOTICE(source, KT_WARNING,
                         "Perfetto has tracks for CPUs 0 to %d only; events of any other, "
                         "or of none, are shown on their threads, and draw no slices",
                         KT_PERFETTO_CPU_LIMIT - 1);
}

/* A reader must not take a part of a machine for all of it. It has one scope for all the kernel's events. */
static kt_error *write_scopes(struct kt_export *export)
{
    const struct kt_machines *machines = &export->subject.machines;
    struct kt_drawing drawing = {0};
    for (const struct kt_machine *machine = machines->items; machine < machines->items + machines->count;
         machine++) {
        const struct kt_scope *partial = NULL;
        for (size_t i = 0; i < machine->sources.count; i++) {
            const struct kt_source *source = machine->sources.items[i];
            const struct kt_scope *scope = export->setup->scopes + source->first_buffer;
            for (size_t left = source->buffers.count; left && !partial; left--, scope++)
                partial = kt_scope_is_whole(scope) ? NULL : scope;
        }
        if (!partial)
            continue;
        struct kt_open_packet packet =
            kt_packet_begin(&drawing.out, KT_RECORDED, machine->index, KT_NO_TIME, KT_PACKET_CONFIG);
        size_t name = kt_pb_begin(&drawing.out, CONFIG_SESSION_NAME);
        kt_put_text(&drawing.out, "kestrace scope: ");
        kt_put_scope(&drawing.out, partial);
        kt_pb_end(&drawing.out, name);
        kt_packet_end(&drawing.out, packet);
    }
    kt_error *error = kt_perfetto_add_drawing(export, &drawing);
    kt_drawing_free(&drawing);
    return error;
}

/* An event on a thread's track needs that thread's name and process at once. */
static bool are_all_bundled(const struct kt_perfetto_export *sink, const struct kt_source *source)
{
    for (size_t i = 0; i < source->streams.count; i++)
        if (!kt_is_bundled(sink, source, source->streams.items[i].cpu))
            return false;
    return true;
}

static bool has_events(const void *sink, uint64_t *count)
{
    const struct kt_unmerged *unmerged = ((const struct kt_export *)sink)->unmerged;
    if (unmerged)
        *count = kt_unmerged_event_count(unmerged);
    return unmerged;
}

static kt_error *open_sink(const struct kt_sink_setup *setup, void **opened)
{
    KT_TRY(kt_export_open(setup, sizeof(struct kt_perfetto_export), opened));
    struct kt_perfetto_export *sink = *opened;
    struct kt_export *export = &sink->export;
    KT_NEED((sink->workers = calloc(setup->trace->threads, sizeof(*sink->workers))) &&
            (sink->is_unknown = calloc(export->subject.machines.cpus.count + 1, sizeof(bool))) &&
            (sink->is_kernel = calloc(setup->source_count, sizeof(bool))) &&
            (sink->has_wakings = calloc(setup->source_count, sizeof(bool))));
    for (size_t i = 0; i < setup->source_count; i++)
        look_at_source(sink, &setup->sources[i]);
    if (kt_may_export_unmerged(export) && are_all_bundled(sink, setup->sources))
        KT_TRY(kt_unmerged_create(export, &kt_perfetto_sink));
    KT_TRY(kt_perfetto_put_spans(sink));
    /* The wake-ups have then been written on the hope that a type which is declared also occurs. */
    bool was_wrong = export->unmerged && *sink->has_wakings && !export->has_wakings && export->has_wakeups;
    for (size_t i = 0; i < setup->source_count; i++)
        sink->has_wakings[i] &= export->has_wakings;
    KT_TRY(was_wrong ? kt_perfetto_put_spans(sink) : NULL);
    return write_scopes(export);
}

static void close_sink(void *data)
{
    struct kt_perfetto_export *sink = data;
    /* After a failure, its threads may still be encoding. */
    kt_timeline_close(sink->export.timeline);
    sink->export.timeline = NULL;
    for (unsigned i = 0; sink->workers && i < sink->export.setup->trace->threads; i++)
        free(sink->workers[i].bundles);
    free(sink->workers);
    free(sink->is_kernel);
    free(sink->has_wakings);
    free(sink->is_unknown);
    kt_map_free(&sink->owners);
    kt_export_close(sink);
}

/* What no switch has told of a thread: its process, or its name. */
static void put_thread(const struct kt_track *track, struct kt_buffer *out)
{
    bool needs_name = track->task && !track->is_named_by_switch;
    if (track->key.kind != KT_TRACK_THREAD || !track->process ||
        (!needs_name && track->process == track->key.number))
        return;
    struct kt_open_packet packet = kt_packet_begin(out, KT_RECORDED, track->key.machine,
                                                   KT_MAX(track->last_event.key, 0), KT_PACKET_PROCESS_TREE);
    size_t thread = kt_pb_begin(out, 2);
    kt_pb_number(out, 1, (uint32_t)track->key.number);
    if (needs_name)
        kt_pb_text(out, 2, kt_span_of(track->task));
    kt_pb_number(out, 3, (uint32_t)track->process);
    kt_pb_end(out, thread);
    kt_packet_end(out, packet);
}

/* Perfetto has no place for the policies and cgroups by which `explain` tells throttling. */
static kt_error *put_details(const struct kt_export *export, const struct kt_machine *machine,
                             struct kt_buffer *out)
{
    struct kt_task_names known;
    bool has_memory = true;
    kt_task_names_init(&known);
    for (size_t i = 0; i < export->tracks.list.count; i++) {
        struct kt_track_key key = export->tracks.list.items[i].key;
        for (size_t j = 0;
             key.kind == KT_TRACK_THREAD && key.machine == machine->index && j < machine->sources.count; j++)
            has_memory &= kt_task_copy_details(&known, &machine->sources.items[j]->task_names, key.number,
                                               machine->sources.items[j]->time_offset);
    }
    kt_error *error = has_memory ? NULL : kt_no_memory();
    if (!error && (known.policies.count || known.cgroups.count)) {
        struct kt_open_packet packet =
            kt_packet_begin(out, KT_RECORDED, machine->index, KT_NO_TIME, KT_PACKET_CONFIG);
        size_t details = kt_pb_begin(out, CONFIG_OUR_TASKS);
        error = kt_put_all_task_details(out, &known);
        kt_pb_end(out, details);
        kt_packet_end(out, packet);
    }
    kt_task_names_free(&known);
    return error;
}

static kt_error *finish(void *sink)
{
    struct kt_export *export = sink;
    struct kt_drawing drawing = {0};
    kt_error *error = kt_export_append_late(export) ?: kt_export_dropped(export, &drawing, put_loss);
    kt_tracks_sort(&export->tracks);
    for (size_t i = 0; !error && i < export->subject.machines.count; i++)
        error = put_details(export, &export->subject.machines.items[i], &drawing.out);
    for (size_t i = 0; i < export->tracks.list.count; i++)
        put_thread(&export->tracks.list.items[i], &drawing.out);
    error = error ?: kt_perfetto_add_drawing(export, &drawing);
    kt_drawing_free(&drawing);
    return error;
}

const struct kt_sink_format kt_perfetto_sink = {
    .name = "perfetto",
    .part_size = sizeof(struct part),
    .open = open_sink,
    .has_events = has_events,
    .needs_prepare = needs_prepare,
    .prepare = find_repeats,
    .encode = encode,
    .place = place,
    .store = store,
    .finish = finish,
    .free_part = free_part,
    .close = close_sink,
};

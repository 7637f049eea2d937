#include "output/export/export.h"

#include "base/io/file.h"
#include "output/export/unmerged.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define OTHER_SCHED_FACTS                                                        \
    (KT_WAKEUP_FACTS | KT_FACT_BIT(KT_FACT_FORK) | KT_FACT_BIT(KT_FACT_RENAME) | \
     KT_FACT_BIT(KT_FACT_MIGRATE) | KT_FACT_BIT(KT_FACT_IDLE) | KT_FACT_BIT(KT_FACT_FREQUENCY))

static bool selects_switches(const struct kt_subject *subject)
{
    for (size_t i = 1; subject->marks && i < subject->marks->layer_count; i++) {
        const struct kt_layer *layer = &subject->marks->layers[i];
        for (size_t id = 0; id < subject->trace->type_count; id++)
            if (kt_fact_expected(kt_trace_type(subject->trace, id)) == KT_FACT_SWITCH &&
                (!layer->types[id] || layer->conditions[id] || layer->searches.count))
                return false;
    }
    return true;
}

kt_error *kt_export_open(const struct kt_sink_setup *setup, size_t size, void **sink)
{
    struct kt_export *export = *sink = calloc(1, size);
    KT_NEED(export);
    export->setup = setup;
    export->late_fd = -1;
    KT_NEED(export->plans = calloc(setup->trace->threads, sizeof(*export->plans)));
    KT_TRY(kt_subject_open(&export->subject, setup->trace, setup->query, NULL));
    export->selects_switches = selects_switches(&export->subject);
    export->subject.from = KT_MAX(export->subject.from, setup->piece.start);
    export->subject.to = KT_MIN(export->subject.to, setup->piece.end);
    for (struct kt_source *source = setup->sources; source < setup->sources + setup->source_count; source++)
        for (size_t i = 0; i < source->buffers.count; i++)
            if (source->buffers.items[i].counts_ticks)
                KT_SOURCE_NOTICE(source, KT_WARNING,
                                 "its clock '%s' counts ticks, which will show as nanoseconds",
                                 source->buffers.items[i].clock);
    return NULL;
}

static void forget_plans(struct kt_export *export)
{
    for (unsigned i = 0; export->plans && i < export->setup->trace->threads; i++)
        kt_event_plans_free(&export->plans[i]);
}

void kt_export_close(void *sink)
{
    struct kt_export *export = sink;
    kt_timeline_close(export->timeline);
    kt_unmerged_free(export->unmerged);
    forget_plans(export);
    free(export->plans);
    kt_subject_close(&export->subject);
    kt_tracks_free(&export->tracks);
    kt_map_free(&export->processes);
    if (export->late_fd >= 0)
        close(export->late_fd);
    free(export);
}

/* A pid has one track, so one that served in two processes goes with neither. */
static kt_error *note_process(struct kt_export *export, struct kt_track_key thread, int32_t process)
{
    if (process <= 0 || thread.owner != KT_TRACK_OF_TASK)
        return NULL;
    struct kt_map_slot *slot = kt_map_insert(&export->processes, kt_track_id(thread));
    KT_NEED(slot);
    slot->number = (uint32_t)(!slot->number || slot->number == (uint32_t)process ? process : thread.number);
    return NULL;
}

static kt_error *note_tasks(const struct kt_ended_task *tasks, size_t count, void *data)
{
    for (const struct kt_ended_task *ended = tasks; ended < tasks + count; ended++) {
        struct kt_time_span span = {.machine = ended->machine, .task = ended->task};
        KT_TRY(note_process(data, kt_track_of_span(KT_TRACK_THREAD, &span), ended->task.process));
    }
    return NULL;
}

static kt_error *run(struct kt_export *export, const struct kt_subscription *subscription)
{
    KT_TRY(subscription->reset(export));
    kt_timeline_close(export->timeline);
    KT_TRY(kt_timeline_open(&export->subject, subscription, &export->timeline));
    for (bool has_ended = false; !has_ended;) {
        errno = EINTR;
        KT_TRY(export->setup->stop && *export->setup->stop
                   ? kt_fail_errno("cannot write %s", export->setup->name)
                   : kt_timeline_step(export->timeline, &has_ended));
    }
    return NULL;
}

kt_error *kt_export_spans(struct kt_export *export, struct kt_subscription subscription)
{
    const struct kt_piece_place *piece = &export->setup->piece;
    subscription.data = export;
    subscription.from = export->subject.from;
    subscription.to = export->subject.to;
    subscription.needs_past = true;
    subscription.needs_names = export->subject.chooses_names;
    subscription.tasks_ended = note_tasks;
    if (export->unmerged)
        kt_unmerged_subscribe(&subscription);
    /* One long sleep would make every piece of a series read on to the end. Each looks one piece ahead. */
    if ((subscription.stops_at_to = piece->of) &&
        __builtin_add_overflow(piece->end, kt_wrapping_sub(piece->end, piece->start), &subscription.to))
        subscription.to = INT64_MAX;
    KT_TRY(run(export, &subscription));
    export->has_wakings = kt_timeline_has(export->timeline, KT_FACT_BIT(KT_FACT_WAKING));
    export->has_wakeups = kt_timeline_has(export->timeline, KT_FACT_BIT(KT_FACT_WAKEUP));
    /* Without switches, wake-ups tell nothing of what ran. */
    if (!kt_timeline_has(export->timeline, KT_FACT_BIT(KT_FACT_SWITCH)) &&
        kt_timeline_has(export->timeline, OTHER_SCHED_FACTS)) {
        subscription.listener.slice = NULL;
        subscription.listener.state = NULL;
        subscription.listener.delay = NULL;
        KT_TRY(run(export, &subscription));
    }
    /* A marker names its writer's process, though no event of the scheduler may name the writer. */
    for (size_t i = 0; i < export->tracks.list.count; i++)
        KT_TRY(note_process(export, export->tracks.list.items[i].key, export->tracks.list.items[i].process));
    return export->unmerged ? kt_unmerged_finish(export) : NULL;
}

kt_error *kt_export_reset(struct kt_export *export)
{
    kt_tracks_clear(&export->tracks);
    kt_map_clear(&export->processes);
    forget_plans(export);
    if (export->unmerged)
        kt_unmerged_reset(export->unmerged);
    if (export->size && ftruncate(export->setup->fd, 0) < 0)
        return kt_fail_errno("cannot write %s", export->setup->name);
    export->size = export->late_size = 0;
    return NULL;
}

kt_error *kt_export_append(struct kt_export *export, struct kt_buffer *out)
{
    KT_NEED(!out->failed);
    if (!kt_write_at(export->setup->fd, export->size, out->data, out->size))
        return kt_fail_errno("cannot write %s", export->setup->name);
    export->size += out->size;
    out->size = 0;
    return NULL;
}

static kt_error *place(struct kt_export *export, struct kt_drawing *drawing)
{
    struct kt_buffer *late = &drawing->late;
    KT_NEED(!drawing->name.failed && !late->failed);
    KT_TRY(late->size && export->late_fd < 0 ? kt_scratch_or_memory_file(&export->late_fd) : NULL);
    if (!kt_write_at(export->late_fd, export->late_size, late->data, late->size))
        return kt_fail_errno("cannot write a scratch file in %s", kt_scratch_folder());
    export->late_size += late->size;
    late->size = 0;
    KT_TRY(kt_tracks_join(&export->tracks, &drawing->tracks));
    kt_tracks_clear(&drawing->tracks);
    KT_NEED(KT_RESERVE(&drawing->more, drawing->more.count + 2));
    struct kt_buffer **buffers = drawing->more.items;
    memmove((void *)(buffers + 2), (void *)buffers, drawing->more.count * sizeof(void *));
    buffers[0] = &drawing->first;
    buffers[1] = &drawing->out;
    drawing->more.count += 2;
    drawing->at = export->size;
    for (size_t i = 0; i < drawing->more.count; i++) {
        KT_NEED(!buffers[i]->failed);
        export->size += buffers[i]->size;
    }
    return NULL;
}

static kt_error *store(const struct kt_export *export, struct kt_drawing *drawing)
{
    if (!kt_write_buffers_at(export->setup->fd, drawing->at, drawing->more.items, drawing->more.count))
        return kt_fail_errno("cannot write %s", export->setup->name);
    while (drawing->more.count)
        drawing->more.items[--drawing->more.count]->size = 0;
    return NULL;
}

kt_error *kt_export_add_drawing(struct kt_export *export, struct kt_drawing *drawing)
{
    return place(export, drawing) ?: store(export, drawing);
}

kt_error *kt_export_place(void *sink, const struct kt_sink_part *part)
{
    return place(sink, part->data);
}

kt_error *kt_export_store(void *sink, const struct kt_sink_part *part)
{
    return store(sink, part->data);
}

static kt_error *copy_late(struct kt_export *export, struct kt_buffer *block)
{
    for (uint64_t at = 0; at < export->late_size; at += KT_MIB) {
        size_t size = (size_t)KT_MIN(export->late_size - at, KT_MIB);
        KT_NEED(kt_buffer_reserve(block, size));
        if (!kt_read_exactly(export->late_fd, at, block->data, block->size = size))
            return kt_fail_errno("cannot read a scratch file in %s", kt_scratch_folder());
        KT_TRY(kt_export_append(export, block));
    }
    return NULL;
}

kt_error *kt_export_append_late(struct kt_export *export)
{
    struct kt_buffer block = {0};
    kt_error *error = copy_late(export, &block);
    kt_buffer_free(&block);
    return error;
}

void kt_drawing_free(void *drawing)
{
    struct kt_drawing *own = drawing;
    kt_buffer_free(&own->first);
    kt_buffer_free(&own->out);
    free((void *)own->more.items);
    kt_buffer_free(&own->late);
    kt_buffer_free(&own->name);
    kt_tracks_free(&own->tracks);
}

bool kt_field_is_process(const kt_field *field)
{
    const kt_type *type = field->type;
    if (type->fact.process)
        return field == type->fact.process;
    return field < type->fields + type->common_count && kt_field_is_integer(field) &&
           kt_span_is_among(kt_span_of(field->name), "vpid pid common_tgid");
}

int32_t kt_export_process(const struct kt_export *export, struct kt_track_key thread, int32_t stated)
{
    const struct kt_map_slot *known = kt_map_find(&export->processes, kt_track_id(thread));
    const struct kt_machine *machine = &export->subject.machines.items[thread.machine];
    int32_t process = known ? (int32_t)known->number : stated;
    for (size_t i = 0; process <= 0 && i < machine->sources.count; i++)
        process = kt_task_process(&machine->sources.items[i]->task_names, thread.number);
    return process > 0 ? process : thread.number;
}

void kt_export_meet_thread(const struct kt_export *export, struct kt_track *track, const kt_event *event)
{
    int32_t stated = 0;
    for (size_t i = 0; stated <= 0 && i < event->type->common_count; i++)
        if (kt_field_is_process(&event->type->fields[i]))
            stated = (int32_t)kt_event_integer(event, &event->type->fields[i]);
    track->has_events = true;
    track->stated_process = KT_MAX(stated, 0);
    /* Until the spans have been made, more may be learnt. */
    if (!export->unmerged)
        track->process = kt_export_process(export, track->key, stated);
}

kt_error *kt_export_dropped(struct kt_export *export, struct kt_drawing *drawing,
                            void (*put)(struct kt_track_key track, int64_t time, struct kt_drawing *drawing))
{
    const struct kt_coverage *coverage = kt_timeline_coverage(export->timeline);
    for (size_t i = 0; i < export->subject.machines.count; i++) {
        const struct kt_source *source = export->subject.machines.items[i].source;
        if (!source->dropped || coverage->machines[i].first == INT64_MAX)
            continue;
        struct kt_track_key track = {-1, (uint16_t)i, KT_TRACK_LOSS, KT_TRACK_OF_CPU};
        KT_NEED(kt_tracks_use(&drawing->tracks, track));
        drawing->name.size = 0;
        kt_put_format(&drawing->name, "%" PRIu64 " events dropped, at times unknown", source->dropped);
        put(track, KT_MAX(coverage->machines[i].first, export->subject.from), drawing);
    }
    return NULL;
}

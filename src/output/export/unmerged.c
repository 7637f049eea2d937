#include "output/export/unmerged.h"

#include "engine/scan/scan.h"

struct chunk {
    struct kt_sink_part part;
    const struct kt_chunk_job *job;
    struct chunk *next;
};

struct kt_unmerged {
    const struct kt_sink_format *format;
    uint64_t events;
    pthread_mutex_t lock; /* for the rest */
    KT_VECTOR(struct chunk *) all;
    struct kt_map encoded; /* by their first reference */
    struct chunk *placed, *spare;
    size_t placed_count;
};

bool kt_may_export_unmerged(const struct kt_export *export)
{
    const struct kt_sink_setup *setup = export->setup;
    size_t lanes = setup->sources->lanes.count;
    return setup->is_whole && setup->source_count == 1 && setup->sources->buffers.count == 1 &&
           export->subject.machines.cpus.count == setup->stream_count &&
           (lanes == 1 || lanes == setup->stream_count);
}

kt_error *kt_unmerged_create(struct kt_export *export, const struct kt_sink_format *format)
{
    KT_NEED(export->unmerged = calloc(1, sizeof(*export->unmerged)));
    export->unmerged->format = format;
    pthread_mutex_init(&export->unmerged->lock, NULL);
    return NULL;
}

void kt_unmerged_reset(struct kt_unmerged *unmerged)
{
    while (unmerged->all.count) {
        struct chunk *chunk = unmerged->all.items[--unmerged->all.count];
        unmerged->format->free_part(chunk->part.data);
        free(chunk);
    }
    kt_map_clear(&unmerged->encoded);
    unmerged->placed = unmerged->spare = NULL;
    unmerged->events = unmerged->placed_count = 0;
}

void kt_unmerged_free(struct kt_unmerged *unmerged)
{
    if (!unmerged)
        return;
    kt_unmerged_reset(unmerged);
    free((void *)unmerged->all.items);
    kt_map_free(&unmerged->encoded);
    pthread_mutex_destroy(&unmerged->lock);
    free(unmerged);
}

static void push(struct chunk **list, struct chunk *chunk)
{
    chunk->next = *list;
    *list = chunk;
}

static struct chunk *pop(struct chunk **list)
{
    struct chunk *chunk = *list;
    *list = chunk ? chunk->next : NULL;
    return chunk;
}

/* Stores placed chunks until only so many wait. */
static kt_error *store(struct kt_export *export, size_t left)
{
    struct kt_unmerged *unmerged = export->unmerged;
    kt_error *error = NULL;
    pthread_mutex_lock(&unmerged->lock);
    while (!error && unmerged->placed_count > left) {
        struct chunk *chunk = pop(&unmerged->placed);
        unmerged->placed_count--;
        pthread_mutex_unlock(&unmerged->lock);
        error = unmerged->format->store(export, &chunk->part);
        pthread_mutex_lock(&unmerged->lock);
        if (!error)
            push(&unmerged->spare, chunk);
    }
    pthread_mutex_unlock(&unmerged->lock);
    return error;
}

/* With the lock. NULL if memory ran out. */
static struct chunk *add_chunk(struct kt_unmerged *unmerged, const struct kt_chunk_job *job)
{
    struct kt_map_slot *slot = kt_map_insert(&unmerged->encoded, job->first_ref);
    if (!slot)
        return NULL;
    struct chunk *chunk = slot->pointer;
    /* It has come again, with times. */
    if (chunk) {
        unmerged->format->free_part(chunk->part.data);
        memset(chunk->part.data, 0, unmerged->format->part_size);
    }
    if (chunk || (chunk = pop(&unmerged->spare)))
        return slot->pointer = chunk;
    chunk = KT_RESERVE(&unmerged->all, unmerged->all.count + 1)
                ? calloc(1, sizeof(*chunk) + unmerged->format->part_size)
                : NULL;
    if (chunk) {
        chunk->part.data = chunk + 1;
        slot->pointer = unmerged->all.items[unmerged->all.count++] = chunk;
    }
    return chunk;
}

static void get_event(const struct kt_sink_part *part, size_t index, kt_event *event)
{
    kt_chunk_job_event(((const struct chunk *)part)->job, (uint32_t)index, part->scratch, event);
}

static kt_error *encode(const struct kt_chunk_job *job, struct kt_worker *worker, void *data)
{
    struct kt_export *export = data;
    struct kt_unmerged *unmerged = export->unmerged;
    pthread_mutex_lock(&unmerged->lock);
    size_t waiting = unmerged->placed_count;
    pthread_mutex_unlock(&unmerged->lock);
    KT_TRY(waiting ? store(export, waiting - 1) : NULL);
    pthread_mutex_lock(&unmerged->lock);
    struct chunk *chunk = add_chunk(unmerged, job);
    pthread_mutex_unlock(&unmerged->lock);
    KT_NEED(chunk);
    chunk->job = job;
    chunk->part = (struct kt_sink_part){.count = job->batch.count,
                                        .get_event = get_event,
                                        .worker = worker->number,
                                        .scratch = &worker->scratch,
                                        .data = chunk->part.data};
    return unmerged->format->encode(export, &chunk->part);
}

static kt_error *place(const struct kt_chunk_job *job, void *data)
{
    struct kt_export *export = data;
    struct kt_unmerged *unmerged = export->unmerged;
    pthread_mutex_lock(&unmerged->lock);
    struct kt_map_slot *slot = kt_map_find(&unmerged->encoded, job->first_ref);
    struct chunk *chunk = slot->pointer;
    kt_map_remove(&unmerged->encoded, slot);
    pthread_mutex_unlock(&unmerged->lock);
    unmerged->events += job->events;
    KT_TRY(unmerged->format->place(export, &chunk->part));
    pthread_mutex_lock(&unmerged->lock);
    push(&unmerged->placed, chunk);
    unmerged->placed_count++;
    pthread_mutex_unlock(&unmerged->lock);
    return store(export, export->setup->trace->threads);
}

static kt_error *watch(uint64_t done, uint64_t total, void *export)
{
    const struct kt_sink_setup *setup = ((const struct kt_export *)export)->setup;
    return setup->watch(done, total, setup->watch_data);
}

void kt_unmerged_subscribe(struct kt_subscription *subscription)
{
    subscription->chunk_decoded = encode;
    subscription->chunk_reached = place;
    subscription->watcher = watch;
}

/* The pass has left an index, which knows the names. */
static kt_error *complete_threads(struct kt_export *export, struct kt_names *names)
{
    const struct kt_sink_setup *setup = export->setup;
    for (size_t i = 0; i < export->tracks.list.count; i++) {
        struct kt_track *track = &export->tracks.list.items[i];
        struct kt_cached_name found;
        if (!track->has_events)
            continue;
        track->process = track->process ?: kt_export_process(export, track->key, track->stated_process);
        if (track->is_named_by_switch)
            continue;
        if (!names->source) {
            KT_TRY(kt_index_require(setup->trace));
            kt_names_init(names, setup->sources, kt_index_of(setup->trace, setup->sources));
        }
        KT_TRY(kt_names_look_up(names, track->key.number, track->last_event, &found));
        track->task = found.range.name;
    }
    return NULL;
}

kt_error *kt_unmerged_finish(struct kt_export *export)
{
    struct kt_names *names = calloc(1, sizeof(*names));
    KT_NEED(names);
    kt_error *error = store(export, 0) ?: complete_threads(export, names);
    kt_names_free(names);
    free(names);
    return error;
}

uint64_t kt_unmerged_event_count(const struct kt_unmerged *unmerged)
{
    return unmerged->events;
}

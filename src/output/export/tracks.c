#include "output/export/tracks.h"

struct kt_track *kt_tracks_add(struct kt_tracks *tracks, struct kt_track_key key, uint32_t *place)
{
    if (!KT_RESERVE(&tracks->list, tracks->list.count + 1))
        return NULL;
    struct kt_map_slot *slot = kt_map_insert(&tracks->places, kt_track_id(key));
    if (!slot)
        return NULL;
    KT_ASSUME(tracks->list.items);
    if (!slot->number) {
        tracks->list.items[tracks->list.count++] = (struct kt_track){.key = key};
        slot->number = tracks->list.count;
    }
    *place = (uint32_t)slot->number - 1;
    return &tracks->list.items[*place];
}

kt_error *kt_tracks_join(struct kt_tracks *tracks, const struct kt_tracks *later)
{
    for (size_t i = 0; i < later->list.count; i++) {
        const struct kt_track *from = &later->list.items[i];
        struct kt_track *track = kt_tracks_use(tracks, from->key);
        KT_NEED(track);
        track->task = from->task ?: track->task;
        track->process = track->process ?: from->process;
        track->is_named_by_switch |= from->is_named_by_switch;
        track->stated_process = track->stated_process ?: from->stated_process;
        if (from->has_events &&
            (!track->has_events || kt_position_before(track->last_event, from->last_event)))
            track->last_event = from->last_event;
        track->has_events |= from->has_events;
    }
    return NULL;
}

static int compare_tracks(const void *a, const void *b)
{
    return KT_COMPARE(kt_track_id(((const struct kt_track *)a)->key),
                      kt_track_id(((const struct kt_track *)b)->key));
}

void kt_tracks_sort(struct kt_tracks *tracks)
{
    KT_SORT(&tracks->list, compare_tracks);
    for (size_t i = 0; i < tracks->list.count; i++)
        kt_map_probe(&tracks->places, kt_track_id(tracks->list.items[i].key))->number = i + 1;
}

void kt_tracks_clear(struct kt_tracks *tracks)
{
    tracks->list.count = 0;
    kt_map_clear(&tracks->places);
}

void kt_tracks_free(struct kt_tracks *tracks)
{
    free(tracks->list.items);
    kt_map_free(&tracks->places);
}

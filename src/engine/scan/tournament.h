/*
 * Finds which of many players has the least key, as those keys rise; of equal keys, the one that entered
 * first. It is a tree of losers. A key and its player share one word, so a round is a minimum and a maximum,
 * with no branch. That leaves 48 bits for the key, counted from the least at the start. A winner past that
 * *horizon* is not to be trusted, and the players have to enter again.
 */
#ifndef KT_ENGINE_SCAN_TOURNAMENT_H
#define KT_ENGINE_SCAN_TOURNAMENT_H

#include "base/error.h"

#define KT_PLAYER_BITS 16
#define KT_KEY_REACH ((UINT64_MAX >> KT_PLAYER_BITS) - 1)
#define KT_RETIRED UINT64_MAX

struct kt_player {
    void *who;
    /* Its next entry, made a turn early so that the next winner does not wait for the key to be fetched. */
    uint64_t upcoming;
};

struct kt_tournament {
    uint64_t top;
    int64_t base, horizon;
    size_t count, leaves;
    struct kt_player *players;
    uint64_t *losers; /* from 1, as in a heap */
    int64_t *first_keys;
};

/* For fewer than 2^KT_PLAYER_BITS players. */
kt_error *kt_tournament_init(struct kt_tournament *tournament, size_t capacity);
void kt_tournament_free(struct kt_tournament *tournament);

void kt_tournament_clear(struct kt_tournament *tournament);
void kt_tournament_enter(struct kt_tournament *tournament, void *who, int64_t key, int64_t next_key);
void kt_tournament_start(struct kt_tournament *tournament);

KT_HOT_INLINE bool kt_tournament_is_over(const struct kt_tournament *tournament)
{
    return tournament->top == KT_RETIRED;
}

KT_HOT_INLINE bool kt_tournament_is_past_horizon(const struct kt_tournament *tournament)
{
    return tournament->top >> KT_PLAYER_BITS == KT_KEY_REACH;
}

KT_HOT_INLINE void *kt_tournament_winner(const struct kt_tournament *tournament)
{
    return tournament->players[(uint16_t)tournament->top].who;
}

KT_HOT_INLINE uint64_t kt_tournament_entry(const struct kt_tournament *tournament, size_t player, int64_t key)
{
    return KT_MIN((uint64_t)key - (uint64_t)tournament->base, KT_KEY_REACH) << KT_PLAYER_BITS | player;
}

KT_HOT_INLINE void kt_tournament_replay(struct kt_tournament *tournament, uint64_t entry)
{
    for (size_t node = (tournament->leaves + (uint16_t)tournament->top) / 2; node; node /= 2) {
        uint64_t rival = tournament->losers[node], least = KT_MIN(rival, entry);
        tournament->losers[node] = rival ^ entry ^ least;
        entry = least;
    }
    tournament->top = entry;
}

/* The winner goes on to the key that it gave as its next, and gives the one after. */
KT_HOT_INLINE void kt_tournament_advance(struct kt_tournament *tournament, int64_t next_key)
{
    size_t winner = (uint16_t)tournament->top;
    uint64_t entry = tournament->players[winner].upcoming;
    tournament->players[winner].upcoming = kt_tournament_entry(tournament, winner, next_key);
    kt_tournament_replay(tournament, entry);
}

/* The winner goes on to any later key. */
KT_HOT_INLINE void kt_tournament_move(struct kt_tournament *tournament, int64_t key, int64_t next_key)
{
    size_t winner = (uint16_t)tournament->top;
    tournament->players[winner].upcoming = kt_tournament_entry(tournament, winner, next_key);
    kt_tournament_replay(tournament, kt_tournament_entry(tournament, winner, key));
}

/* The winner leaves. */
KT_HOT_INLINE void kt_tournament_retire(struct kt_tournament *tournament)
{
    kt_tournament_replay(tournament, KT_RETIRED);
}

#endif

#include "engine/scan/tournament.h"

/* A power of two, so that every replay has as many rounds. */
static size_t leaves_for(size_t players)
{
    size_t leaves = 1;
    while (leaves < players)
        leaves *= 2;
    return leaves;
}

kt_error *kt_tournament_init(struct kt_tournament *tournament, size_t capacity)
{
    size_t leaves = leaves_for(capacity);
    *tournament = (struct kt_tournament){.top = KT_RETIRED,
                                         .players = calloc(leaves, sizeof(*tournament->players)),
                                         .losers = calloc(leaves, sizeof(*tournament->losers)),
                                         .first_keys = calloc(leaves, sizeof(*tournament->first_keys))};
    KT_NEED(tournament->players && tournament->losers && tournament->first_keys);
    return NULL;
}

void kt_tournament_free(struct kt_tournament *tournament)
{
    free(tournament->players);
    free(tournament->losers);
    free(tournament->first_keys);
}

void kt_tournament_clear(struct kt_tournament *tournament)
{
    tournament->count = 0;
    tournament->base = INT64_MAX;
}

void kt_tournament_enter(struct kt_tournament *tournament, void *who, int64_t key, int64_t next_key)
{
    tournament->base = KT_MIN(tournament->base, key);
    tournament->first_keys[tournament->count] = key;
    /* An entry needs the base, which is not known yet. */
    tournament->players[tournament->count++] = (struct kt_player){who, (uint64_t)next_key};
}

/* Returns the winner below the node. */
static uint64_t play(struct kt_tournament *tournament, size_t node)
{
    if (node < tournament->leaves) {
        uint64_t left = play(tournament, 2 * node), right = play(tournament, 2 * node + 1);
        tournament->losers[node] = KT_MAX(left, right);
        return KT_MIN(left, right);
    }
    size_t number = node - tournament->leaves;
    if (number >= tournament->count)
        return KT_RETIRED;
    struct kt_player *player = &tournament->players[number];
    player->upcoming = kt_tournament_entry(tournament, number, (int64_t)player->upcoming);
    return kt_tournament_entry(tournament, number, tournament->first_keys[number]);
}

void kt_tournament_start(struct kt_tournament *tournament)
{
    if (__builtin_add_overflow(tournament->base, KT_KEY_REACH, &tournament->horizon))
        tournament->horizon = INT64_MAX;
    tournament->leaves = leaves_for(tournament->count);
    tournament->top = play(tournament, 1);
}

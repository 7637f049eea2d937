#include "base/text/suggest.h"

#define LONGEST 64
/* Distances count half edits. A part of a name is nearly as good a clue as one wrong letter. */
#define PART_DISTANCE 3

/* Edits between two names, case aside; swapping neighbours counts as one. */
static size_t distance(struct kt_span a, struct kt_span b)
{
    uint8_t cost[LONGEST + 1][LONGEST + 1];
    size_t rows = KT_MIN(a.size, LONGEST), columns = KT_MIN(b.size, LONGEST);
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            int best = (int)(i + j);
            if (i && j) {
                best = cost[i - 1][j - 1] + ((a.data[i - 1] | 0x20) != (b.data[j - 1] | 0x20));
                best = KT_MIN(best, KT_MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            }
            if (i > 1 && j > 1 && a.data[i - 1] == b.data[j - 2] && a.data[i - 2] == b.data[j - 1])
                best = KT_MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[rows][columns];
}

void kt_suggest(struct kt_suggestion *suggestion, const char *candidate)
{
    struct kt_span text = kt_span_of(candidate), wanted = suggestion->wanted;
    size_t edits = 2 * distance(wanted, text);
    if (wanted.size >= 3 && memmem(text.data, text.size, wanted.data, wanted.size))
        edits = KT_MIN(edits, PART_DISTANCE);
    if (!suggestion->best || edits < suggestion->distance) {
        suggestion->best = candidate;
        suggestion->distance = edits;
    }
}

const char *kt_likely_meant(const struct kt_suggestion *suggestion)
{
    /* About one letter in three may be wrong. */
    size_t farthest = KT_MAX(2 * ((suggestion->wanted.size + 1) / 3), PART_DISTANCE);
    return suggestion->distance <= farthest ? suggestion->best : NULL;
}

kt_error *kt_fail_unknown(const struct kt_suggestion *suggestion, const char *what)
{
    int size = (int)KT_MIN(suggestion->wanted.size, 200);
    if (!kt_likely_meant(suggestion))
        return kt_fail(KT_BAD_USAGE, "no %s '%.*s'", what, size, suggestion->wanted.data);
    return kt_fail(KT_BAD_USAGE, "no %s '%.*s'; did you mean '%s'?", what, size, suggestion->wanted.data,
                   suggestion->best);
}

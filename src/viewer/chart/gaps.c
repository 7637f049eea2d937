/* The tracks of gaps, which are drawn from the timeline's list of them and need no tiles. */
#include "viewer/chart/chart.h"

#include <inttypes.h>

void kt_put_gap_text(struct kt_buffer *out, enum kt_gap_cause cause, int64_t lost)
{
    static const char *const texts[] = {[KT_LOST_EVENTS] = "An unknown number of events were lost",
                                        [KT_INPUT_DAMAGED] = "The input is damaged",
                                        [KT_CLOCK_STEPPED_BACK] = "The clock stepped back",
                                        [KT_EVENTS_REFUSED] = "A full buffer refused events",
                                        [KT_PIECE_MISSING] = "A piece of the recording is missing",
                                        [KT_NOT_RECORDED] = "Tasks ran here before the CPU's first event"};
    if (cause == KT_LOST_EVENTS && lost >= 0)
        kt_put_format(out, "%" PRId64 " event%s lost", lost, lost == 1 ? " was" : "s were");
    else
        kt_put_text(out, texts[cause]);
}

static kt_error *add_gap(const struct kt_chart *chart, uint64_t key, const struct kt_gap_span *gap,
                         int64_t counted, struct kt_chart_query *query)
{
    struct kt_sheet_row *row = kt_sheet_row(&query->sheet, key);
    struct kt_item item =
        kt_one_span(KT_MAX(gap->after, chart->totals.first), KT_MIN(gap->before, chart->totals.last), -1);
    item.outcome = gap->after == INT64_MIN    ? KT_WITHOUT_START
                   : gap->before == INT64_MAX ? KT_WITHOUT_END
                                              : KT_TIMED;
    KT_NEED(row);
    const struct kt_item *last = row->items.count ? &row->items.items[row->items.count - 1] : NULL;
    if (!last || item.longest > last->longest || !kt_items_belong_together(last, &item, query->level)) {
        struct kt_buffer text = {0};
        uint32_t name = 0;
        bool lost_more = gap->cause == KT_LOST_EVENTS && gap->lost < 0 && counted > 0;
        kt_put_text(&text, lost_more ? "More than " : "");
        kt_put_gap_text(&text, gap->cause, lost_more ? counted : gap->lost);
        kt_error *error = text.failed
                              ? kt_no_memory()
                              : kt_caption_find(&query->captions, kt_buffer_since(&text, 0), false, &name);
        kt_buffer_free(&text);
        KT_TRY(error);
        item.name = name;
    }
    KT_NEED(kt_row_add(row, &item, query->level));
    return NULL;
}

/* The spans of a row may not overlap, so gaps that do become one. */
kt_error *kt_chart_answer_gaps(const struct kt_chart *chart, uint64_t track, int64_t from, int64_t to,
                               struct kt_chart_query *query)
{
    bool is_of_machine = kt_key_kind(track) == KT_CHART_LOSSES, is_open = false;
    uint64_t key = track + !is_of_machine;
    struct kt_gap_span open = {0};
    int64_t counted = 0; /* in those of its parts that have a count */
    for (const struct kt_gap_span *gap = chart->gaps.items;
         gap && gap < chart->gaps.items + chart->gaps.count; gap++) {
        if ((!is_of_machine && gap->cpu != kt_key_number(track)) ||
            kt_gap_source(chart, gap) != kt_key_source(track))
            continue;
        if (is_open && gap->after < open.before) {
            open.before = KT_MAX(open.before, gap->before);
            counted = kt_wrapping_add(counted, KT_MAX(gap->lost, 0));
            open.cause = KT_MIN(open.cause, gap->cause);
            if (gap->cause != KT_NOT_RECORDED)
                open.lost = open.lost < 0 || gap->lost < 0 ? -1 : kt_wrapping_add(open.lost, gap->lost);
            continue;
        }
        if (gap->after >= to)
            break;
        KT_TRY(is_open && open.before >= from ? add_gap(chart, key, &open, counted, query) : NULL);
        open = *gap;
        counted = KT_MAX(gap->lost, 0);
        open.lost = gap->cause == KT_NOT_RECORDED ? 0 : gap->lost;
        is_open = true;
    }
    return is_open && open.before >= from ? add_gap(chart, key, &open, counted, query) : NULL;
}

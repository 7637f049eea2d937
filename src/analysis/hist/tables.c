/* The tables of `hist`, whose columns depend on what was asked and on what was found. */
#include "analysis/hist/hist.h"
#include "output/tables/table_output.h"

#define FIGURE_COUNT 9
#define NUMBER_FIGURES(type)                                                                               \
    {"count", "count", KT_COLUMN_INTEGER}, {"total", "total", type}, {"min", "min", type},                 \
        {"mean", "mean", KT_COLUMN_REAL}, {"p50", "p50", type}, {"p90", NULL, type}, {"p99", "p99", type}, \
        {"max", "max", type},                                                                              \
    {                                                                                                      \
        "max_at_ns", "max at", KT_COLUMN_TIME                                                              \
    }
#define NUMBER_BINS(type)                       \
    {"from", "from", type}, {"to", "to", type}, \
    {                                           \
        "count", "count", KT_COLUMN_BAR         \
    }

enum { TOTAL = 1, MEAN = 3, MAX = 7 };

static const struct {
    struct kt_column figures[FIGURE_COUNT], bins[3];
} layouts[] = {
    [KT_HIST_COUNTS] = {.figures = {{"percent", "share", KT_COLUMN_PERCENT},
                                    {"count", "count", KT_COLUMN_BAR}}},
    [KT_HIST_INTEGERS] = {{NUMBER_FIGURES(KT_COLUMN_INTEGER)}, {NUMBER_BINS(KT_COLUMN_INTEGER)}},
    [KT_HIST_REALS] = {{NUMBER_FIGURES(KT_COLUMN_REAL)}, {NUMBER_BINS(KT_COLUMN_REAL)}},
    [KT_HIST_DURATIONS] = {{KT_DURATION_COLUMNS}, {KT_HISTOGRAM_COLUMNS}},
};

/* A field may have different kinds in different types. Where no one number type holds them, all become text.
 */
static enum kt_column_type type_of(const struct kt_hist *hist, size_t column)
{
    unsigned kinds = 0;
    bool has_negative = false, is_time = hist->by.items[column].builtin == KT_BUILTIN_TIME;
    for (size_t i = 0; i < hist->groups.list.count; i++) {
        const struct kt_cell *cell = &hist->groups.list.items[i]->key[column];
        kinds |= cell->kind ? 1U << cell->kind : 0;
        has_negative |= cell->kind == KT_SIGNED && cell->i < 0;
    }
    if (kinds == 1U << KT_SIGNED)
        return is_time ? KT_COLUMN_TIME : KT_COLUMN_INTEGER;
    if ((kinds & ~(1U << KT_SIGNED)) == 1U << KT_UNSIGNED && !has_negative)
        return KT_COLUMN_UNSIGNED;
    return kinds == 1U << KT_REAL ? KT_COLUMN_REAL : KT_COLUMN_TEXT;
}

static kt_error *give_type(struct kt_groups *groups, struct kt_arena *texts, size_t column,
                           enum kt_column_type type)
{
    struct kt_buffer text = {0};
    for (size_t i = 0; i < groups->list.count && !text.failed; i++) {
        struct kt_cell *cell = &groups->list.items[i]->key[column];
        if (type == KT_COLUMN_UNSIGNED && cell->kind == KT_SIGNED)
            cell->kind = KT_UNSIGNED;
        if (type != KT_COLUMN_TEXT || cell->kind == KT_ABSENT || cell->kind == KT_STRING)
            continue;
        text.size = 0;
        kt_put_plain_cell(&text, cell);
        *cell = kt_text_cell(kt_arena_text(texts, kt_buffer_since(&text, 0)));
        text.failed |= !cell->kind;
    }
    bool failed = text.failed;
    kt_buffer_free(&text);
    return failed ? kt_no_memory() : NULL;
}

static bool is_taken(const struct kt_hist *hist, const struct kt_column *earlier, size_t count,
                     const char *name)
{
    const struct kt_table tables[] = {
        {.columns = earlier, .column_count = count},
        {.columns = layouts[hist->unit].figures, .column_count = hist->unit ? FIGURE_COUNT : 2},
        {.columns = layouts[hist->unit].bins, .column_count = hist->unit ? 3 : 0}};
    for (size_t i = 0; i < KT_COUNT(tables); i++)
        for (size_t at = 0; at < tables[i].column_count; at++)
            if (strcmp(tables[i].columns[at].name, name) == 0)
                return true;
    return false;
}

static kt_error *name_key_columns(struct kt_hist *hist, struct kt_column *columns)
{
    for (size_t i = 0; i < hist->by.count; i++) {
        const char *name = hist->by.items[i].text;
        while (is_taken(hist, columns, i, name))
            KT_NEED(name = kt_arena_format(hist->names, "field_%s", name));
        columns[i] = (struct kt_column){name, name, type_of(hist, i)};
        KT_TRY(give_type(&hist->groups, hist->names, i, columns[i].type));
    }
    return NULL;
}

static void unscale(struct kt_table *table, size_t first, size_t last)
{
    for (size_t row = 0; row < kt_table_row_count(table); row++) {
        struct kt_cell *cells = table->cells.items + row * table->column_count;
        for (size_t i = first; i <= last; i++)
            cells[i] = cells[i].kind ? kt_real_cell((double)cells[i].i / KT_REAL_SCALE) : cells[i];
    }
}

static kt_error *add_groups(const struct kt_hist *hist, struct kt_table *table)
{
    size_t width = hist->by.count;
    int64_t all = 0;
    for (size_t i = 0; i < hist->groups.list.count; i++)
        all += (int64_t)hist->groups.list.items[i]->count;
    for (size_t i = 0; i < hist->groups.list.count; i++) {
        struct kt_group *group = hist->groups.list.items[i];
        const struct kt_cell counts[] = {kt_percent_cell((int64_t)group->count, all),
                                         kt_count_cell(group->count)};
        struct kt_cell figures[] = {KT_DISTRIBUTION_CELLS(&group->values)};
        if (hist->unit == KT_HIST_INTEGERS)
            figures[MEAN] = kt_real_cell(figures[TOTAL].kind ? (double)figures[TOTAL].i / (double)group->count
                                                             : (double)figures[MEAN].i);
        KT_TRY(kt_table_add(table, group->key, width));
        memcpy(table->cells.items + i * table->column_count + width, hist->unit ? figures : counts,
               hist->unit ? sizeof(figures) : sizeof(counts));
    }
    if (hist->unit == KT_HIST_REALS)
        unscale(table, width + TOTAL, width + MAX);
    return NULL;
}

kt_error *kt_hist_tabulate(struct kt_hist *hist, struct kt_answer *answer)
{
    size_t width = hist->by.count;
    struct kt_column *columns = KT_NEW(&answer->arena, struct kt_column, width + FIGURE_COUNT);
    struct kt_column *bins = KT_NEW(&answer->arena, struct kt_column, width + 3);
    struct kt_table *table = KT_ADD_TABLE(answer, .name = "groups", .columns = columns,
                                          .column_count = width + (hist->unit ? FIGURE_COUNT : 2));
    KT_NEED(columns && bins && table);
    bool is_ordered = false;
    for (size_t i = 0; i < width; i++)
        is_ordered |= hist->by.items[i].is_ordered;
    kt_groups_sort(&hist->groups, is_ordered ? KT_BY_KEY : hist->unit ? KT_BY_TOTAL : KT_BY_COUNT);
    KT_TRY(name_key_columns(hist, columns));
    memcpy(columns + width, layouts[hist->unit].figures, sizeof(layouts->figures));
    memcpy(mempcpy(bins, columns, width * sizeof(*bins)), layouts[hist->unit].bins, sizeof(layouts->bins));
    KT_TRY(add_groups(hist, table));
    if (hist->unit == KT_HIST_COUNTS || (width && !kt_setting(hist->request, "histogram")))
        return NULL;
    KT_TRY(kt_groups_add_histograms(&hist->groups, bins, answer));
    if (hist->unit == KT_HIST_REALS)
        unscale(answer->tables.items[answer->tables.count - 1], width, width + 1);
    return NULL;
}

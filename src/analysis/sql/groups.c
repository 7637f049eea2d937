/*
 * SQLite answers a GROUP BY by sorting every row, unless the table can deliver them in order. Traces have
 * many rows and few keys, so here rows are gathered by hash, and only the keys are sorted. SQLite still tests
 * the conditions and does the sums.
 *
 * When the groups have grown large, they are written out in order as one run, and reading merges the runs. In
 * a run, each group is its count, its key and then its rows' other columns, all as packed cells.
 */
#include "analysis/groups/groups.h"
#include "analysis/sql/state.h"

#ifdef KT_WINDOW_EVENTS
#define HELD_BYTES (64 * KT_WINDOW_EVENTS)
#else
#define HELD_BYTES (8 * KT_MIB)
#endif
#define BYTES_PER_GROUP 384
#define READ_BYTES (32 * KT_KIB)

struct kt_sql_groups {
    const struct kt_sql_plan *plan;
    KT_VECTOR(int) others; /* the columns in use that are no keys */
    struct kt_sql_store store;
    KT_VECTOR(uint64_t) run_ends;
    size_t longest; /* of a row, or of a count and a key */
};

struct gathering {
    struct kt_sql_groups *made;
    struct kt_sql_rows rows;
    struct kt_groups groups;            /* a group's first sum is its place in `others` */
    KT_VECTOR(struct kt_buffer) others; /* each group's rows */
    size_t held;
    struct kt_buffer key_texts[KT_SQL_KEY_LIMIT];
};

struct kt_sql_run {
    uint64_t offset, end; /* of what is not in `window` yet */
    struct kt_buffer window, key_bytes;
    size_t used;
    uint64_t count;
    struct kt_cell key[KT_SQL_KEY_LIMIT];
};

static bool is_event_name(const struct kt_sql_plan *plan, size_t key)
{
    return plan->keys[key].column == plan->table->event;
}

/* As SQLite does: blobs come after all texts. */
static int compare_keys(const struct kt_sql_plan *plan, const struct kt_cell *a, const struct kt_cell *b)
{
    for (size_t i = 0; i < plan->key_count; i++) {
        int order = KT_COMPARE(a[i].kind == KT_BYTES, b[i].kind == KT_BYTES) ?: kt_cell_compare(&a[i], &b[i]);
        if (order)
            return plan->keys[i].descends ? -order : order;
    }
    return 0;
}

static int compare_groups(const void *a, const void *b, void *plan)
{
    const struct kt_group *x = *(struct kt_group *const *)a, *y = *(struct kt_group *const *)b;
    return compare_keys(plan, x->key, y->key) ?: KT_COMPARE(x->sums[0], y->sums[0]);
}

static void drop_groups(struct gathering *gathering)
{
    for (size_t i = 0; i < gathering->others.count; i++)
        kt_buffer_free(&gathering->others.items[i]);
    kt_groups_truncate(&gathering->groups, 0);
    gathering->others.count = gathering->held = 0;
}

static kt_error *write_run(struct gathering *gathering)
{
    struct kt_sql_groups *made = gathering->made;
    const struct kt_sql_plan *plan = made->plan;
    struct kt_group **groups = gathering->groups.list.items;
    size_t count = gathering->groups.list.count;
    if (!count)
        return NULL;
    for (size_t key = 0; key < plan->key_count; key++)
        for (size_t i = 0; is_event_name(plan, key) && i < count; i++)
            groups[i]->key[key] =
                kt_text_cell(kt_trace_type(plan->table->sql->trace, (size_t)groups[i]->key[key].i)->name);
    qsort_r((void *)groups, count, KT_ITEM_SIZE(&gathering->groups.list), compare_groups, (void *)plan);
    for (size_t i = 0; i < count; i++) {
        struct kt_buffer *out = &made->store.newest, *others = &gathering->others.items[groups[i]->sums[0]];
        size_t start = out->size;
        kt_pack_cell(out, &(struct kt_cell){KT_UNSIGNED, .u = groups[i]->count});
        for (size_t key = 0; key < plan->key_count; key++)
            kt_pack_cell(out, &groups[i]->key[key]);
        made->longest = KT_MAX(made->longest, out->size - start);
        KT_NEED(!others->failed);
        kt_put_span(out, kt_buffer_since(others, 0));
        kt_buffer_free(others);
        KT_TRY(kt_sql_store_settle(&made->store));
    }
    KT_NEED(KT_PUSH(&made->run_ends, kt_sql_store_size(&made->store)));
    drop_groups(gathering);
    return NULL;
}

/* As SQLite will see it. An event's name is its type's number until the run is written, which is quicker. */
KT_HOT_INLINE struct kt_cell key_cell(struct gathering *gathering, size_t key)
{
    const struct kt_sql_plan *plan = gathering->made->plan;
    if (is_event_name(plan, key))
        return kt_integer_cell(kt_event_type_id(&gathering->rows.event));
    struct kt_cell cell = kt_sql_rows_cell(&gathering->rows, plan->keys[key].column);
    if (cell.kind == KT_UNSIGNED)
        cell.kind = KT_SIGNED;
    else if (cell.kind == KT_REAL && cell.real != cell.real)
        cell = KT_NO_CELL;
    if (kt_cell_has_text(&cell) && key + 1 < plan->key_count && cell.text.data == gathering->rows.text.data) {
        /* The next key's text would take its place. */
        struct kt_buffer spare = gathering->key_texts[key];
        gathering->key_texts[key] = gathering->rows.text;
        gathering->rows.text = spare;
        gathering->rows.text.failed |= gathering->key_texts[key].failed;
    }
    return cell;
}

KT_HOT_INLINE kt_error *add_row(struct gathering *gathering)
{
    struct kt_sql_groups *made = gathering->made;
    struct kt_cell key[KT_SQL_KEY_LIMIT];
    struct kt_group *group;
    for (size_t i = 0; i < made->plan->key_count; i++)
        key[i] = key_cell(gathering, i);
    KT_TRY(kt_group_of(&gathering->groups, key, &group));
    if (KT_UNLIKELY(!group->count++)) {
        group->sums[0] = (int64_t)gathering->others.count;
        KT_NEED(KT_PUSH(&gathering->others, (struct kt_buffer){0}));
        gathering->held += BYTES_PER_GROUP;
        for (size_t i = 0; i < made->plan->key_count; i++)
            gathering->held += kt_cell_has_text(&key[i]) ? key[i].text.size : 0;
    }
    struct kt_buffer *others = &gathering->others.items[group->sums[0]];
    size_t start = others->size;
    for (size_t i = 0; i < made->others.count; i++) {
        struct kt_cell cell = kt_sql_rows_cell(&gathering->rows, made->others.items[i]);
        kt_pack_cell(others, &cell);
    }
    made->longest = KT_MAX(made->longest, others->size - start);
    gathering->held += others->size - start;
    KT_NEED(!gathering->rows.text.failed);
    return KT_UNLIKELY(gathering->held > HELD_BYTES) ? write_run(gathering) : NULL;
}

static kt_error *gather(struct gathering *gathering)
{
    struct kt_sql_groups *made = gathering->made;
    const struct kt_sql_plan *plan = made->plan;
    for (int column = 0; column < (int)plan->table->columns.count; column++) {
        bool is_other = kt_sql_plan_uses(plan, column);
        for (size_t i = 0; i < plan->key_count; i++)
            is_other &= plan->keys[i].column != column;
        KT_NEED(!is_other || KT_PUSH(&made->others, column));
    }
    KT_TRY(kt_sql_rows_open(&gathering->rows, plan, &plan->fixed));
    for (;;) {
        bool found;
        KT_TRY(kt_sql_rows_step(&gathering->rows, &found));
        if (!found)
            return write_run(gathering);
        KT_TRY(add_row(gathering));
    }
}

static kt_error *make_groups(struct kt_sql_plan *plan)
{
    KT_NEED(plan->groups = calloc(1, sizeof(*plan->groups)));
    plan->groups->plan = plan;
    struct gathering gathering = {.made = plan->groups, .groups.width = plan->key_count};
    kt_error *error = gather(&gathering);
    kt_sql_rows_close(&gathering.rows);
    drop_groups(&gathering);
    kt_groups_free(&gathering.groups);
    free(gathering.others.items);
    for (size_t i = 0; i < KT_SQL_KEY_LIMIT; i++)
        kt_buffer_free(&gathering.key_texts[i]);
    return error;
}

void kt_sql_groups_free(struct kt_sql_groups *groups)
{
    if (!groups)
        return;
    free(groups->others.items);
    free(groups->run_ends.items);
    kt_sql_store_free(&groups->store);
    free(groups);
}

/* After it, the window holds the whole of whatever comes next. */
KT_HOT_INLINE kt_error *fill_window(const struct kt_sql_groups *groups, struct kt_sql_run *run)
{
    size_t left = run->window.size - run->used;
    if (KT_LIKELY(left >= groups->longest) || run->offset == run->end)
        return NULL;
    size_t size = (size_t)KT_MIN(run->end - run->offset, READ_BYTES + groups->longest);
    if (left)
        memmove(run->window.data, run->window.data + run->used, left);
    run->window.size = left;
    run->used = 0;
    run->offset += size;
    return kt_sql_store_read(&groups->store, run->offset - size, size, &run->window);
}

/* Leaves its count 0 at the run's end. */
static kt_error *read_group(const struct kt_sql_groups *groups, struct kt_sql_run *run)
{
    struct kt_cell count = kt_unsigned_cell(0);
    KT_TRY(fill_window(groups, run));
    if (run->used < run->window.size) {
        const char *key = kt_unpack_cell(run->window.data + run->used, &count), *end = key;
        for (size_t i = 0; i < groups->plan->key_count; i++)
            end = kt_unpack_cell(end, &run->key[i]);
        run->used = (size_t)(end - run->window.data);
        /* The window moves on while the key is in use. */
        run->key_bytes.size = 0;
        kt_put(&run->key_bytes, key, (size_t)(end - key));
        KT_NEED(!run->key_bytes.failed);
        key = run->key_bytes.data;
        for (size_t i = 0; i < groups->plan->key_count; i++)
            key = kt_unpack_cell(key, &run->key[i]);
    }
    run->count = count.u;
    return NULL;
}

/* Of two with one key, the earlier run comes first, so a group's rows stay in the trace's order. */
static bool precedes(const struct kt_sql_plan *plan, const struct kt_sql_run *a, const struct kt_sql_run *b)
{
    return (compare_keys(plan, a->key, b->key) ?: KT_COMPARE(a, b)) < 0;
}

static void sift_down(struct kt_sql_grouped_rows *rows, size_t at)
{
    const struct kt_sql_plan *plan = rows->groups->plan;
    struct kt_sql_run **heap = rows->heap, *moved = heap[at];
    for (size_t child; (child = 2 * at + 1) < rows->heap_count; at = child) {
        child += child + 1 < rows->heap_count && precedes(plan, heap[child + 1], heap[child]);
        if (!precedes(plan, heap[child], moved))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

kt_error *kt_sql_grouped_open(struct kt_sql_grouped_rows *rows, struct kt_sql_plan *plan)
{
    KT_TRY(plan->groups ? NULL : make_groups(plan));
    const struct kt_sql_groups *groups = rows->groups = plan->groups;
    size_t count = groups->run_ends.count;
    KT_NEED((rows->runs = calloc(count + 1, sizeof(*rows->runs))) &&
            (rows->heap = (struct kt_sql_run **)calloc(count + 1, sizeof(void *))) &&
            (rows->cells = calloc(plan->table->columns.count, sizeof(*rows->cells))));
    for (size_t i = 0; i < count; i++) {
        struct kt_sql_run *run = rows->heap[rows->heap_count++] = &rows->runs[i];
        run->offset = i ? groups->run_ends.items[i - 1] : 0;
        run->end = groups->run_ends.items[i];
        KT_TRY(read_group(groups, run));
    }
    for (size_t i = count / 2; i-- > 0;)
        sift_down(rows, i);
    return NULL;
}

static kt_error *begin_group(struct kt_sql_grouped_rows *rows)
{
    const struct kt_sql_plan *plan = rows->groups->plan;
    if (rows->heap_count && rows->has_begun) {
        KT_TRY(read_group(rows->groups, rows->heap[0]));
        if (!rows->heap[0]->count)
            rows->heap[0] = rows->heap[--rows->heap_count];
        sift_down(rows, 0);
    }
    rows->has_begun = true;
    rows->rows_left = rows->heap_count ? rows->heap[0]->count : 0;
    for (size_t i = 0; rows->heap_count && i < plan->key_count; i++)
        rows->cells[plan->keys[i].column] = rows->heap[0]->key[i];
    return NULL;
}

kt_error *kt_sql_grouped_step(struct kt_sql_grouped_rows *rows, bool *found)
{
    const struct kt_sql_groups *groups = rows->groups;
    *found = false;
    KT_TRY(KT_UNLIKELY(!rows->rows_left) ? begin_group(rows) : NULL);
    *found = rows->rows_left;
    rows->rows_left -= *found;
    if (!*found || !groups->others.count)
        return NULL;
    struct kt_sql_run *run = rows->heap[0];
    KT_TRY(fill_window(groups, run));
    const char *at = run->window.data + run->used;
    for (size_t i = 0; i < groups->others.count; i++)
        at = kt_unpack_cell(at, &rows->cells[groups->others.items[i]]);
    run->used = (size_t)(at - run->window.data);
    return NULL;
}

void kt_sql_grouped_close(struct kt_sql_grouped_rows *rows)
{
    for (size_t i = 0; rows->runs && i < rows->groups->run_ends.count; i++) {
        kt_buffer_free(&rows->runs[i].window);
        kt_buffer_free(&rows->runs[i].key_bytes);
    }
    free(rows->runs);
    free((void *)rows->heap);
    free(rows->cells);
    *rows = (struct kt_sql_grouped_rows){0};
}

/* Events as Arrow batches: merged in order, turned into columns on any thread, and handed over in order
 * again. */
#include "native/column.h"

#include "native/module.h"
#include "native/stream.h"
#include "native/warnings.h"

#define PAGE_LIMIT 20
#define TILE_EVENTS 64

/* In the order of Origin in _columns.py. */
enum origin { FIELD, TS, CPU, PID, COMM, BUFFER, SOURCE, EVENT, TEXT };

/* Where a column gets its value from, for one type of event. */
struct cell {
    enum origin origin;
    const kt_field *field;
};

/* A block of rows on its way to becoming a batch. */
struct page {
    struct kt_job job;
    struct event_stream *stream;
    struct kt_block block;
    struct ArrowArray batch;
    kt_error *error;
};

struct event_stream {
    struct stream base;
    struct cell **cells; /* for each type of the trace that is selected */
    bool needs_names, has_started, is_drained;
    struct page pages[PAGE_LIMIT];
    size_t page_count, oldest, busy;
};

/* Events of one type, few enough to stay in the first-level cache while each column is filled from them. */
struct tile {
    kt_event events[TILE_EVENTS];
    size_t count;
};

/* For an integer that its column holds as it is stored. */
KT_HOT_INLINE void copy_integers(struct column *column, const struct tile *tile, uint32_t offset, size_t size)
{
    char *to = kt_buffer_reserve(&column->values, tile->count * size);
    for (size_t i = 0, count = tile->count; to && i < count; i++)
        memcpy(to + i * size, tile->events[i].payload.data + offset, size);
    column->values.size += to ? tile->count * size : 0;
    column->length += tile->count;
}

static void add_integers(struct column *column, const struct tile *tile, const kt_field *field)
{
    bool is_as_stored = field->size == column->shape->width && field->big_endian == KT_HOST_BIG_ENDIAN;
    if (is_as_stored && field->size == 4)
        copy_integers(column, tile, field->offset, 4);
    else if (is_as_stored && field->size == 8)
        copy_integers(column, tile, field->offset, 8);
    else
        for (size_t i = 0; i < tile->count; i++)
            column_add_integer(column, kt_field_load(field, tile->events[i].payload.data));
}

static void add_fields(struct column *column, const struct tile *tile, const kt_field *field)
{
    if (field && column->shape->kind == SHAPE_INTEGER && kt_field_is_direct(field)) {
        add_integers(column, tile, field);
        return;
    }
    /* Such text lies in a batch, whose buffer has slack. */
    bool is_text_in_place = field && column->shape->kind == SHAPE_TEXT && field->kind == KT_STRING &&
                            field->placement != KT_COMPUTED;
    for (const kt_event *event = tile->events; event < tile->events + tile->count; event++) {
        struct kt_span text = is_text_in_place ? kt_field_bytes(field, event->payload) : (struct kt_span){0};
        if (text.data && column_try_ascii(column, text))
            continue;
        kt_value value = kt_event_value(event, field);
        column_add_value(column, &value);
    }
}

KT_HOT_INLINE void add_if_known(struct column *column, int32_t number)
{
    if (KT_LIKELY(number >= 0))
        column_add_integer(column, (uint64_t)number);
    else
        column_add_null(column);
}

static void add_event_text(struct column *column, const kt_event *event)
{
    struct kt_buffer *text = &event->scratch->text;
    KT_ASSUME(event->type);
    text->size = 0;
    kt_event_put_text(event, text);
    column_add_value(column, &(kt_value){.kind = KT_STRING, .data = text->data, .size = text->size});
}

static const char *label_of(const kt_event *event, enum origin origin)
{
    const struct kt_source *source = event->stream->source;
    if (origin == BUFFER)
        return source->buffers.items[event->stream->buffer].name;
    return origin == SOURCE ? source->input.name : event->type->name;
}

KT_HOT_INLINE void add_own(struct column *column, const kt_event *event, enum origin origin)
{
    if (origin == TS)
        column_add_integer(column, (uint64_t)event->time);
    else if (origin == CPU || origin == PID)
        add_if_known(column, origin == CPU ? event->stream->cpu : event->pid);
    else if (origin == TEXT)
        add_event_text(column, event);
    else if (origin != COMM)
        column_add_text(column, label_of(event, origin));
    else if (!event->task || !column_try_ascii(column, (struct kt_span){event->task, KT_TASK_NAME_SIZE}))
        column_add_text(column, event->task);
}

static void add_tile(const struct event_stream *stream, struct column *table, struct tile *tile)
{
    const struct cell *cells = tile->count ? stream->cells[kt_type_id(tile->events->type)] : NULL;
    for (size_t i = 0; cells && i < stream->base.shape.child_count; i++) {
        if (cells[i].origin == FIELD)
            add_fields(&table->children[i], tile, cells[i].field);
        else
            for (size_t row = 0; row < tile->count; row++)
                add_own(&table->children[i], &tile->events[row], cells[i].origin);
    }
    table->length += tile->count;
    tile->count = 0;
}

static kt_error *fill(struct page *page, struct kt_worker *worker, struct column *table)
{
    const struct event_stream *stream = page->stream;
    struct tile tile;
    tile.count = 0;
    KT_TRY(column_init(table, &stream->base.shape, page->block.rows.count));
    for (size_t i = 0; i < page->block.rows.count; i++) {
        kt_event event;
        kt_row_event(&page->block.rows.items[i], &worker->scratch, &event);
        if (!event.type)
            continue;
        kt_prefetch(event.payload.data, 0);
        kt_prefetch(event.payload.data, 64);
        if (tile.count == TILE_EVENTS || (tile.count && tile.events->type != event.type))
            add_tile(stream, table, &tile);
        tile.events[tile.count++] = event;
    }
    add_tile(stream, table, &tile);
    KT_TRY(kt_worker_check(worker, &stream->base.pass.handle->trace->notices));
    return table->length ? column_export(table, &page->batch) : NULL;
}

static void run_page(struct kt_job *job, unsigned worker)
{
    struct page *page = (struct page *)job;
    struct column table;
    page->error = fill(page, kt_scan_worker(page->stream->base.pass.results.scan, worker), &table);
    column_free(&table);
}

static kt_error *face_gaps(struct pass *pass, const struct kt_block *block)
{
    bool has_gaps = false;
    for (size_t i = 0; i < block->pins.count; i++)
        has_gaps |= !!block->pins.items[i]->batch.gaps.count;
    for (size_t i = 0; has_gaps && pass->gaps != GAPS_IGNORE && i < block->rows.count; i++) {
        kt_event event;
        kt_row_event(&block->rows.items[i], NULL, &event);
        if (event.gap && pass->gaps == GAPS_RAISE)
            return describe_gap(&event);
        if (event.gap && pass_warns_of(pass, &event))
            tell_later(pass->handle, describe_gap(&event));
    }
    return NULL;
}

static kt_error *submit_page(struct event_stream *self)
{
    struct kt_results *results = &self->base.pass.results;
    struct page *page = &self->pages[(self->oldest + self->busy) % self->page_count];
    KT_TRY(kt_results_next(results, &page->block));
    self->is_drained = !page->block.rows.count;
    if (self->is_drained)
        return NULL;
    KT_TRY(face_gaps(&self->base.pass, &page->block));
    page->job.run = run_page;
    page->stream = self;
    self->busy++;
    kt_pool_submit(kt_scan_pool(results->scan), &page->job);
    return NULL;
}

static kt_error *pop_oldest(struct event_stream *self, struct ArrowArray *batch)
{
    struct kt_scan *scan = self->base.pass.results.scan;
    struct page *page = &self->pages[self->oldest];
    kt_pool_wait(kt_scan_pool(scan), &page->job);
    kt_block_release(scan, &page->block);
    self->oldest = (self->oldest + 1) % self->page_count;
    self->busy--;
    kt_error *error = page->error;
    *batch = page->batch;
    page->error = NULL;
    page->batch.release = NULL;
    return error;
}

/* Pages are left at work, so that they fill while the consumer uses this batch. */
static kt_error *next(struct stream *stream, struct ArrowArray *batch)
{
    struct event_stream *self = (struct event_stream *)stream;
    if (!self->has_started)
        KT_TRY(kt_results_start(&stream->pass.results, self->needs_names, false));
    self->has_started = true;
    while (!batch->release && (self->busy || !self->is_drained))
        KT_TRY(self->is_drained || self->busy == self->page_count ? pop_oldest(self, batch)
                                                                  : submit_page(self));
    return NULL;
}

static void stop(struct stream *stream)
{
    struct event_stream *self = (struct event_stream *)stream;
    struct kt_scan *scan = stream->pass.results.scan;
    for (struct page *page = self->pages; page < self->pages + self->page_count; page++) {
        kt_pool_cancel(kt_scan_pool(scan), &page->job);
        kt_block_free(scan, &page->block);
        kt_error_free(page->error);
        if (page->batch.release)
            page->batch.release(&page->batch);
    }
}

static bool parse_cells(struct event_stream *self, const kt_type *type, PyObject *given, struct cell *cells)
{
    for (size_t i = 0; i < self->base.shape.child_count; i++) {
        int origin;
        Py_ssize_t place;
        PyObject *item = PyTuple_GetItem(given, (Py_ssize_t)i);
        if (!item || !PyArg_ParseTuple(item, "in", &origin, &place))
            return false;
        cells[i] = (struct cell){(enum origin)origin,
                                 (size_t)place < type->field_count ? &type->fields[place] : NULL};
        self->needs_names |= origin == COMM;
    }
    return true;
}

/* `given` has the cells of each selected type, by its id. */
static bool plan_cells(struct event_stream *self, PyObject *given)
{
    const kt_trace *trace = self->base.pass.handle->trace;
    if (!(self->cells = KT_NEW(&self->base.arena, struct cell *, trace->type_count + 1)))
        return PyErr_NoMemory();
    for (size_t id = 0; id < trace->type_count; id++) {
        const kt_type *type = kt_trace_type(trace, id);
        if (kt_selection_verdict(self->base.pass.results.selection, type) == KT_DROP)
            continue;
        self->cells[id] = KT_NEW(&self->base.arena, struct cell, self->base.shape.child_count + 1);
        if (!self->cells[id] || !kt_type_load(type))
            return PyErr_NoMemory();
        PyObject *key = PyLong_FromSize_t(id), *cells = key ? PyObject_GetItem(given, key) : NULL;
        bool parsed = cells && parse_cells(self, type, cells, self->cells[id]);
        Py_XDECREF(key);
        Py_XDECREF(cells);
        if (!parsed)
            return false;
    }
    return true;
}

PyObject *trace_event_stream(PyObject *trace, PyObject *arguments)
{
    PyObject *query, *shape, *cells;
    if (!PyArg_ParseTuple(arguments, "OOO", &query, &shape, &cells))
        return NULL;
    struct event_stream *self = calloc(1, sizeof(*self));
    if (!self)
        return PyErr_NoMemory();
    self->base = (struct stream){.next = next, .stop = stop};
    if (stream_open(&self->base, trace, query, shape) && plan_cells(self, cells)) {
        const struct kt_results *results = &self->base.pass.results;
        kt_trace *opened = results->trace;
        self->needs_names |= results->selection && results->selection->tests_names;
        /* What earlier chunks said of tasks' names is only in the index. */
        kt_error *error = self->needs_names && results->ranges ? WITHOUT_GIL(kt_index_require(opened)) : NULL;
        if (error)
            raise_error(error);
        self->page_count = opened->threads == 1 ? 1 : KT_MIN(2 * opened->threads + 2, PAGE_LIMIT);
    }
    return stream_capsule(&self->base);
}

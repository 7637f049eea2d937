/* Events as Arrow batches: merged in order, turned into columns on any thread, and handed over in order
 * again. */
#include "native/stream.h"

#include "api/arrow/column.h"
#include "native/module.h"
#include "native/warnings.h"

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
    struct kt_queue_item item;
    struct kt_block block;
    struct ArrowArray batch;
};

struct event_stream {
    struct stream base;
    struct cell **cells; /* for each type of the trace that is selected */
    bool needs_names, has_started, is_drained;
    struct kt_queue pages;
};

/* Events of one type, few enough to stay in the first-level cache while each column is filled from them. */
struct tile {
    kt_event events[TILE_EVENTS];
    size_t count;
};

/* For an integer that its column holds as it is stored. */
KT_HOT_INLINE void copy_integers(struct kt_arrow_column *column, const struct tile *tile, uint32_t offset,
                                 size_t size)
{
    char *to = kt_buffer_reserve(&column->values, tile->count * size);
    for (size_t i = 0, count = tile->count; to && i < count; i++)
        memcpy(to + i * size, tile->events[i].payload.data + offset, size);
    column->values.size += to ? tile->count * size : 0;
    column->length += tile->count;
}

static void add_integers(struct kt_arrow_column *column, const struct tile *tile, const kt_field *field)
{
    bool is_as_stored = field->size == column->shape->width && field->big_endian == KT_HOST_BIG_ENDIAN;
    if (is_as_stored && field->size == 4)
        copy_integers(column, tile, field->offset, 4);
    else if (is_as_stored && field->size == 8)
        copy_integers(column, tile, field->offset, 8);
    else
        for (size_t i = 0; i < tile->count; i++)
            kt_arrow_add_integer(column, kt_field_load(field, tile->events[i].payload.data));
}

static void add_fields(struct kt_arrow_column *column, const struct tile *tile, const kt_field *field)
{
    if (field && column->shape->kind == KT_ARROW_INTEGER && kt_field_is_direct(field)) {
        add_integers(column, tile, field);
        return;
    }
    /* Such text lies in a batch, whose buffer has slack. */
    bool is_text_in_place = field && column->shape->kind == KT_ARROW_TEXT && field->kind == KT_STRING &&
                            field->placement != KT_COMPUTED;
    for (const kt_event *event = tile->events; event < tile->events + tile->count; event++) {
        struct kt_span text = is_text_in_place ? kt_field_bytes(field, event->payload) : (struct kt_span){0};
        if (text.data && kt_arrow_try_ascii(column, text))
            continue;
        kt_value value = kt_event_value(event, field);
        kt_arrow_add_value(column, &value);
    }
}

KT_HOT_INLINE void add_if_known(struct kt_arrow_column *column, int32_t number)
{
    if (KT_LIKELY(number >= 0))
        kt_arrow_add_integer(column, (uint64_t)number);
    else
        kt_arrow_add_null(column);
}

static void add_event_text(struct kt_arrow_column *column, const kt_event *event)
{
    struct kt_buffer *text = &event->scratch->text;
    KT_ASSUME(event->type);
    text->size = 0;
    kt_event_put_text(event, text);
    kt_arrow_add_value(column, &(kt_value){.kind = KT_STRING, .data = text->data, .size = text->size});
}

static const char *label_of(const kt_event *event, enum origin origin)
{
    const struct kt_source *source = event->stream->source;
    if (origin == BUFFER)
        return source->buffers.items[event->stream->buffer].name;
    return origin == SOURCE ? source->input.name : event->type->name;
}

KT_HOT_INLINE void add_own(struct kt_arrow_column *column, const kt_event *event, enum origin origin)
{
    if (origin == TS)
        kt_arrow_add_integer(column, (uint64_t)event->time);
    else if (origin == CPU || origin == PID)
        add_if_known(column, origin == CPU ? event->stream->cpu : event->pid);
    else if (origin == TEXT)
        add_event_text(column, event);
    else if (origin != COMM)
        kt_arrow_add_text(column, label_of(event, origin));
    else if (!event->task || !kt_arrow_try_ascii(column, (struct kt_span){event->task, KT_TASK_NAME_SIZE}))
        kt_arrow_add_text(column, event->task);
}

static void add_tile(const struct event_stream *stream, struct kt_arrow_column *table, struct tile *tile)
{
    const struct cell *cells = tile->count ? stream->cells[kt_type_id(tile->events->type)] : NULL;
    for (size_t i = 0; cells && i < stream->base.arrow.shape.child_count; i++) {
        if (cells[i].origin == FIELD)
            add_fields(&table->children[i], tile, cells[i].field);
        else
            for (size_t row = 0; row < tile->count; row++)
                add_own(&table->children[i], &tile->events[row], cells[i].origin);
    }
    table->length += tile->count;
    tile->count = 0;
}

static kt_error *fill(const struct event_stream *stream, struct page *page, struct kt_worker *worker,
                      struct kt_arrow_column *table)
{
    struct tile tile;
    tile.count = 0;
    KT_TRY(kt_arrow_column_init(table, &stream->base.arrow.shape, page->block.rows.count));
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
    return table->length ? kt_arrow_column_export(table, &page->batch) : NULL;
}

static kt_error *run_page(void *page, unsigned worker, void *data)
{
    const struct event_stream *stream = data;
    struct kt_arrow_column table;
    kt_error *error = fill(stream, page, kt_scan_worker(stream->base.pass.results.scan, worker), &table);
    kt_arrow_column_free(&table);
    return error;
}

static void free_page(void *item, void *data)
{
    struct page *page = item;
    kt_block_free(((struct event_stream *)data)->base.pass.results.scan, &page->block);
    if (page->batch.release)
        page->batch.release(&page->batch);
}

static kt_error *submit_page(struct event_stream *self)
{
    struct kt_results *results = &self->base.pass.results;
    struct page *page = kt_queue_item(&self->pages, self->pages.count);
    KT_TRY(kt_results_next(results, &page->block));
    self->is_drained = !page->block.rows.count;
    if (self->is_drained)
        return NULL;
    KT_TRY(face_gaps(&self->base.pass, &page->block));
    kt_queue_submit(&self->pages);
    return NULL;
}

static kt_error *pop_oldest(struct event_stream *self, struct ArrowArray *batch)
{
    struct page *page;
    KT_TRY(kt_queue_pop(&self->pages, (void **)&page));
    kt_block_release(self->base.pass.results.scan, &page->block);
    *batch = page->batch;
    page->batch.release = NULL;
    return NULL;
}

/* Pages are left at work, so that they fill while the consumer uses this batch. */
static kt_error *next(struct kt_arrow_stream *stream, struct ArrowArray *batch)
{
    struct event_stream *self = (struct event_stream *)stream;
    struct kt_results *results = &self->base.pass.results;
    if (!self->has_started) {
        struct kt_queue_steps steps = {
            .item_size = sizeof(struct page), .begin = run_page, .free_item = free_page, .data = self};
        results->block_limit = KT_BLOCK_ROWS;
        KT_TRY(kt_results_start(results, self->needs_names, false));
        KT_TRY(kt_queue_init(&self->pages, kt_scan_pool(results->scan),
                             kt_queue_capacity_for(results->trace->threads), &steps));
    }
    self->has_started = true;
    while (!batch->release && (self->pages.count || !self->is_drained))
        KT_TRY(self->is_drained || self->pages.count == self->pages.capacity ? pop_oldest(self, batch)
                                                                             : submit_page(self));
    return NULL;
}

static void stop(struct stream *stream)
{
    kt_queue_free(&((struct event_stream *)stream)->pages);
}

static bool parse_cells(struct event_stream *self, const kt_type *type, PyObject *given, struct cell *cells)
{
    for (size_t i = 0; i < self->base.arrow.shape.child_count; i++) {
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
    if (!(self->cells = KT_NEW(&self->base.arrow.arena, struct cell *, trace->type_count + 1)))
        return PyErr_NoMemory();
    for (size_t id = 0; id < trace->type_count; id++) {
        const kt_type *type = kt_trace_type(trace, id);
        if (!pass_may_select(&self->base.pass, type))
            continue;
        self->cells[id] =
            KT_NEW(&self->base.arrow.arena, struct cell, self->base.arrow.shape.child_count + 1);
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
    self->base = (struct stream){.arrow.next = next, .stop = stop};
    if (stream_open(&self->base, trace, query, shape) && plan_cells(self, cells)) {
        const struct kt_results *results = &self->base.pass.results;
        kt_trace *opened = results->trace;
        self->needs_names |= results->selection && results->selection->tests_names;
        /* What earlier chunks said of tasks' names is only in the index. */
        kt_error *error = self->needs_names && results->ranges ? WITHOUT_GIL(kt_index_require(opened)) : NULL;
        if (error)
            raise_error(error);
    }
    return stream_capsule(&self->base.arrow);
}

/* The public API's streamed tables, with Python's policy for gaps and its warnings. */
#include "common/schema.h"

#include "native/module.h"
#include "native/stream.h"
#include "native/values.h"
#include "native/warnings.h"

#include <kestrace/analysis.h>

struct table_stream {
    struct stream base;
    struct ArrowArrayStream rows;
    bool has_started;
};

PyObject *list_tables(PyObject *module, PyObject *unused)
{
    PyObject *tables = PyDict_New();
    (void)module;
    (void)unused;
    for (size_t i = 0; tables && kt_table_name(i); i++) {
        struct ArrowSchema schema;
        kt_error *error = kt_table_schema(kt_table_name(i), &schema);
        store_or_clear(&tables, kt_table_name(i), error ? raise_error(error) : describe_schema(&schema));
        if (!error)
            schema.release(&schema);
    }
    return tables;
}

/* A row may rest on events of any CPU and task, so of the selection only the time counts here. */
static kt_error *face_first_gaps(struct pass *pass)
{
    const struct kt_query *given = &pass->results.query;
    struct kt_filter *filters = KT_NEW(&pass->arena, struct kt_filter, given->filter_count + 1);
    struct kt_query query = {.filters = filters, .limit = KT_NO_LIMIT, .tail = KT_NO_LIMIT};
    KT_NEED(filters);
    for (size_t i = 0; i < given->filter_count; i++)
        if (given->filters[i].kind == KT_FILTER_FROM || given->filters[i].kind == KT_FILTER_TO)
            filters[query.filter_count++] = given->filters[i];
    if (pass->results.trace->type_count)
        filters[query.filter_count++] = (struct kt_filter){KT_FILTER_NOT_EVENT, "*", 0};
    struct kt_results gaps = {0};
    struct kt_block block = {0};
    kt_error *error = kt_results_open(&gaps, pass->results.trace, &query);
    if (!error)
        error = kt_results_start(&gaps, false, false);
    while (!error && pass->gaps != GAPS_IGNORE && !(error = kt_results_next(&gaps, &block)) &&
           block.rows.count)
        error = face_gaps(pass, &block);
    kt_block_free(gaps.scan, &block);
    kt_results_close(&gaps);
    return error;
}

static kt_error *next_page(struct kt_arrow_stream *stream, struct ArrowArray *batch)
{
    struct table_stream *self = (struct table_stream *)stream;
    if (!self->has_started && self->base.pass.gaps != GAPS_IGNORE)
        KT_TRY(face_first_gaps(&self->base.pass));
    self->has_started = true;
    return kt_arrow_stream_pull(&self->rows, batch);
}

static void stop(struct stream *stream)
{
    struct table_stream *self = (struct table_stream *)stream;
    if (self->rows.release)
        self->rows.release(&self->rows);
}

static kt_error *open_rows(struct table_stream *self, kt_view *view, const char *name)
{
    const struct kt_arrow_shape *shape = &self->base.arrow.shape;
    const char **columns = KT_NEW(&self->base.arrow.arena, const char *, shape->child_count + 1);
    KT_NEED(columns);
    for (size_t i = 0; i < shape->child_count; i++)
        columns[i] = shape->children[i].name;
    return kt_trace_table(self->base.pass.handle->trace, view, name, columns, &self->rows);
}

PyObject *trace_table_stream(PyObject *trace, PyObject *arguments)
{
    PyObject *query, *shape;
    const char *name;
    kt_view *view = NULL;
    if (!PyArg_ParseTuple(arguments, "OOs", &query, &shape, &name))
        return NULL;
    struct table_stream *self = calloc(1, sizeof(*self));
    if (!self)
        return PyErr_NoMemory();
    self->base = (struct stream){.arrow.next = next_page, .stop = stop};
    bool is_ready = stream_open(&self->base, trace, query, shape) &&
                    make_view(self->base.pass.handle->trace, PyTuple_GetItem(query, 0), &view);
    kt_error *error = is_ready ? WITHOUT_GIL(open_rows(self, view, name)) : NULL;
    if (error)
        raise_error(error);
    kt_view_free(view);
    return stream_capsule(&self->base.arrow);
}

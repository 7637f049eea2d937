/* The analyses' tables as Arrow streams: those that are pulled a page at a time, and those of an answer. */
#include "native/column.h"

#include "analysis/provider.h"
#include "native/module.h"
#include "native/stream.h"
#include "native/values.h"
#include "native/warnings.h"
#include "output/tables/table_output.h"

static const char answer_name[] = "kestrace.answer";

static const char *const arrow_formats[] = {
    [KT_COLUMN_INTEGER] = "l", [KT_COLUMN_TIME] = "l",     [KT_COLUMN_DURATION] = "l", [KT_COLUMN_FLAG] = "b",
    [KT_COLUMN_BAR] = "l",     [KT_COLUMN_UNSIGNED] = "L", [KT_COLUMN_PERCENT] = "g",  [KT_COLUMN_REAL] = "g",
    [KT_COLUMN_TEXT] = "u",    [KT_COLUMN_ANY] = "u",
};

struct provider_stream {
    struct stream base;
    const struct kt_provider *provider;
    void *reader;
    struct kt_table page;
    bool has_started;
};

struct answer_stream {
    struct stream base;
    struct ArrowArray batch;
};

static PyObject *describe_table(const char *name, const struct kt_column *columns, size_t count)
{
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < count; i++)
        append_or_clear(&list,
                        Py_BuildValue("Ns", name_object(columns[i].name), arrow_formats[columns[i].type]));
    return Py_BuildValue("sN", name, list);
}

static void add_cell(struct column *column, const struct kt_cell *cell)
{
    kt_value value = {.kind = cell->kind};
    if (kt_cell_has_text(cell))
        value = (kt_value){.kind = cell->kind, .data = cell->text.data, .size = cell->text.size};
    else
        value.as.u = cell->u;
    column_add_value(column, &value);
}

/* The shape names the columns that are wanted. */
static kt_error *export_rows(const struct kt_table *table, const struct shape *shape,
                             struct ArrowArray *batch)
{
    struct column rows;
    size_t count = kt_table_row_count(table);
    kt_error *error = column_init(&rows, shape, count);
    for (size_t i = 0; !error && i < shape->child_count; i++) {
        size_t place = 0;
        while (place < table->column_count &&
               strcmp(table->columns[place].name, shape->children[i].name) != 0)
            place++;
        for (size_t row = 0; row < count; row++)
            add_cell(&rows.children[i],
                     place < table->column_count ? kt_table_row(table, row) + place : &KT_NO_CELL);
    }
    rows.length = count;
    if (!error && count)
        error = column_export(&rows, batch);
    column_free(&rows);
    return error;
}

PyObject *list_providers(PyObject *module, PyObject *unused)
{
    PyObject *list = PyList_New(0);
    (void)module;
    (void)unused;
    for (const struct kt_provider *const *provider = kt_providers; list && *provider; provider++)
        append_or_clear(&list,
                        describe_table((*provider)->name, (*provider)->columns, (*provider)->column_count));
    return list;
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

static kt_error *next_page(struct stream *stream, struct ArrowArray *batch)
{
    struct provider_stream *self = (struct provider_stream *)stream;
    if (!self->has_started && stream->pass.gaps != GAPS_IGNORE)
        KT_TRY(face_first_gaps(&stream->pass));
    self->has_started = true;
    kt_table_clear(&self->page);
    KT_TRY(self->provider->next(self->reader, &self->page));
    return export_rows(&self->page, &stream->shape, batch);
}

static void stop_provider(struct stream *stream)
{
    struct provider_stream *self = (struct provider_stream *)stream;
    if (self->reader)
        self->provider->close(self->reader);
    kt_table_free(&self->page);
}

static kt_error *open_provider(struct provider_stream *self, const char *name)
{
    const struct kt_results *results = &self->base.pass.results;
    KT_TRY(kt_find_provider(name, &self->provider));
    self->page = kt_provider_page(self->provider, results->trace);
    return self->provider->open(results->trace, results->query.filters, results->query.filter_count,
                                &self->reader);
}

PyObject *trace_provider_stream(PyObject *trace, PyObject *arguments)
{
    PyObject *query, *shape;
    const char *name;
    if (!PyArg_ParseTuple(arguments, "OOs", &query, &shape, &name))
        return NULL;
    struct provider_stream *self = calloc(1, sizeof(*self));
    if (!self)
        return PyErr_NoMemory();
    self->base = (struct stream){.next = next_page, .stop = stop_provider};
    kt_error *error =
        stream_open(&self->base, trace, query, shape) ? WITHOUT_GIL(open_provider(self, name)) : NULL;
    if (error)
        raise_error(error);
    return stream_capsule(&self->base);
}

static kt_error *handle_batch(struct stream *stream, struct ArrowArray *batch)
{
    struct answer_stream *self = (struct answer_stream *)stream;
    *batch = self->batch;
    self->batch.release = NULL;
    return NULL;
}

static void drop_batch(struct stream *stream)
{
    struct answer_stream *self = (struct answer_stream *)stream;
    if (self->batch.release)
        self->batch.release(&self->batch);
}

PyObject *answer_stream(PyObject *module, PyObject *arguments)
{
    PyObject *capsule, *shape;
    const char *name;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "OOs", &capsule, &shape, &name))
        return NULL;
    const struct kt_answer *answer = PyCapsule_GetPointer(capsule, answer_name);
    struct answer_stream *self = answer ? calloc(1, sizeof(*self)) : NULL;
    if (!self)
        return raise_error(kt_no_memory());
    self->base = (struct stream){.next = handle_batch, .stop = drop_batch};
    bool parsed = parse_shape(shape, &self->base.arena, &self->base.shape);
    for (size_t i = 0; parsed && !self->batch.release && !self->base.error && i < answer->tables.count; i++)
        if (kt_table_is_named(answer->tables.items[i]) && strcmp(answer->tables.items[i]->name, name) == 0)
            self->base.error = export_rows(answer->tables.items[i], &self->base.shape, &self->batch);
    return stream_capsule(&self->base);
}

static void free_answer(struct kt_answer *answer)
{
    if (answer)
        kt_answer_free(answer);
    free(answer);
}

static void free_answer_capsule(PyObject *capsule)
{
    free_answer(PyCapsule_GetPointer(capsule, answer_name));
}

static PyObject *render(const struct kt_answer *answer, enum kt_form form)
{
    struct kt_buffer text = {0};
    kt_put_answer(&text, answer, NULL, form);
    PyObject *made = text.failed ? PyErr_NoMemory() : text_object(kt_buffer_since(&text, 0));
    kt_buffer_free(&text);
    return made;
}

/* Takes over the answer. */
static PyObject *describe_answer(struct kt_answer *answer)
{
    PyObject *capsule = PyCapsule_New(answer, answer_name, free_answer_capsule);
    if (!capsule) {
        free_answer(answer);
        return NULL;
    }
    PyObject *tables = PyList_New(0);
    for (size_t i = 0; tables && i < answer->tables.count; i++) {
        const struct kt_table *table = answer->tables.items[i];
        if (kt_table_is_named(table))
            append_or_clear(&tables, describe_table(table->name, table->columns, table->column_count));
    }
    return Py_BuildValue("NNNNN", capsule, tables, render(answer, KT_FORM_TEXT), render(answer, KT_FORM_JSON),
                         PyBool_FromLong(answer->exceeds_threshold));
}

static bool parse_settings(struct pass *pass, PyObject *given, struct kt_analysis_request *request)
{
    request->setting_count = (size_t)PyTuple_Size(given);
    struct kt_setting *settings = KT_NEW(&pass->arena, struct kt_setting, request->setting_count + 1);
    if (!(request->settings = settings))
        return PyErr_NoMemory();
    for (size_t i = 0; i < request->setting_count; i++)
        if (!PyArg_ParseTuple(PyTuple_GetItem(given, (Py_ssize_t)i), "sz", &settings[i].name,
                              &settings[i].value))
            return false;
    return true;
}

static PyObject *analyse(const char *name, const struct kt_analysis_request *request)
{
    const struct kt_analysis *analysis;
    struct kt_answer *answer = calloc(1, sizeof(*answer));
    kt_error *error = answer ? kt_find_analysis(name, &analysis) : kt_no_memory();
    if (!error && !(error = WITHOUT_GIL(kt_analyse(analysis, request, answer))))
        return describe_answer(answer);
    free_answer(answer);
    return raise_error(error);
}

PyObject *trace_analyse(PyObject *trace, PyObject *arguments)
{
    PyObject *query, *settings, *other, *answer = NULL;
    const char *name;
    if (!PyArg_ParseTuple(arguments, "OsO!O", &query, &name, &PyTuple_Type, &settings, &other))
        return NULL;
    struct pass pass = {0};
    struct kt_analysis_request request = {0};
    struct handle *second = PyObject_TypeCheck(other, trace_class) ? handle_of(other) : NULL;
    if (!PyErr_Occurred() && pass_open(&pass, trace, query) && parse_settings(&pass, settings, &request)) {
        request.trace = pass.handle->trace;
        request.other = second ? second->trace : NULL;
        request.query = pass.results.query;
        answer = analyse(name, &request);
    }
    pass_close(&pass);
    handle_release(second);
    return answer;
}

#include "native/pass.h"

#include "native/module.h"

static void *allocate(struct pass *pass, size_t count, size_t size)
{
    void *made = kt_arena_alloc(&pass->arena, count + 1, size);
    return made ? made : PyErr_NoMemory();
}

static bool parse_filters(struct pass *pass, PyObject *given, struct kt_query *query)
{
    query->filter_count = (size_t)PyTuple_Size(given);
    struct kt_filter *filters = allocate(pass, query->filter_count, sizeof(*filters));
    for (size_t i = 0; filters && i < query->filter_count; i++) {
        int kind;
        const char *text;
        if (!PyArg_ParseTuple(PyTuple_GetItem(given, (Py_ssize_t)i), "is", &kind, &text))
            return false;
        filters[i] =
            (struct kt_filter){(kt_filter_kind)kind, kt_arena_text(&pass->arena, kt_span_of(text)), 0};
        if (!filters[i].text)
            return PyErr_NoMemory();
    }
    query->filters = filters;
    return filters;
}

bool make_view(kt_trace *trace, PyObject *filters, kt_view **view)
{
    struct pass texts = {0};
    struct kt_query query = {0};
    bool parsed = parse_filters(&texts, filters, &query);
    kt_error *error = parsed ? kt_view_create(trace, view) : NULL;
    for (size_t i = 0; parsed && !error && i < query.filter_count; i++)
        error = kt_view_add(*view, query.filters[i]);
    kt_arena_free(&texts.arena);
    return error ? !!raise_error(error) : parsed;
}

static bool parse_ranges(struct pass *pass, PyObject *given)
{
    size_t lanes = pass->handle->trace->lane_count;
    struct kt_chunk_range *ranges = allocate(pass, lanes, sizeof(*ranges));
    for (Py_ssize_t i = 0; ranges && i < PyTuple_Size(given); i++) {
        struct kt_chunk_range range;
        unsigned lane;
        const char *chunk;
        Py_ssize_t size;
        if (!PyArg_ParseTuple(PyTuple_GetItem(given, i), "IIIy#", &lane, &range.first, &range.end, &chunk,
                              &size))
            return false;
        if (lane >= lanes || size != sizeof(range.chunk))
            return raise_error(kt_fail(KT_BAD_USAGE, "the range of chunks is not one of this trace"));
        memcpy(&range.chunk, chunk, sizeof(range.chunk));
        ranges[lane] = range;
    }
    pass->results.ranges = ranges;
    return ranges && !PyErr_Occurred();
}

/* By number, since a type's name may be anything, a pattern included. */
static bool keep_types(struct pass *pass, PyObject *ids)
{
    size_t count = pass->handle->trace->type_count;
    bool *kept = allocate(pass, count, sizeof(*kept));
    for (Py_ssize_t i = 0; kept && !PyErr_Occurred() && i < PyTuple_Size(ids); i++) {
        size_t id = PyLong_AsSize_t(PyTuple_GetItem(ids, i));
        kept[KT_MIN(id, count)] = true;
    }
    pass->results.types = kept;
    return !PyErr_Occurred();
}

static kt_error *compile(struct pass *pass, const struct kt_query *query)
{
    KT_TRY(kt_results_open(&pass->results, pass->handle->trace, query));
    /* Here, and not in a stream's first step, whose caller may hold the GIL. */
    return query->tail != KT_NO_LIMIT ? kt_index_require(pass->handle->trace) : NULL;
}

bool pass_open(struct pass *pass, PyObject *trace, PyObject *given)
{
    PyObject *filters, *types, *ranges;
    long long limit, tail;
    int gaps;
    if (!(pass->handle = handle_of(trace)) ||
        !PyArg_ParseTuple(given, "O!LLiOO", &PyTuple_Type, &filters, &limit, &tail, &gaps, &types, &ranges))
        return false;
    struct kt_query query = {.limit = (uint64_t)limit, .tail = (uint64_t)tail};
    pass->gaps = (enum gap_policy)gaps;
    if (!parse_filters(pass, filters, &query))
        return false;
    kt_error *error = WITHOUT_GIL(compile(pass, &query));
    if (error)
        return raise_error(error);
    return (types == Py_None || keep_types(pass, types)) && (ranges == Py_None || parse_ranges(pass, ranges));
}

void pass_close(struct pass *pass)
{
    kt_results_close(&pass->results);
    kt_arena_free(&pass->arena);
    handle_release(pass->handle);
    *pass = (struct pass){0};
}

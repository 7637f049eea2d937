/* What a trace declares and holds, as plain Python values. */
#include "native/pass.h"

#include "engine/query/summary.h"
#include "native/module.h"
#include "native/values.h"

PyObject *trace_types(PyObject *self, PyObject *unused)
{
    struct handle *handle = handle_of(self);
    PyObject *types = handle ? PyList_New(0) : NULL;
    (void)unused;
    for (size_t id = 0; types && id < handle->trace->type_count; id++) {
        const kt_type *type = kt_trace_type(handle->trace, id);
        append_or_clear(&types, Py_BuildValue("NNI", name_object(type->name), name_object(type->system),
                                              type->source->index));
    }
    handle_release(handle);
    return types;
}

PyObject *trace_buffers(PyObject *self, PyObject *unused)
{
    struct handle *handle = handle_of(self);
    PyObject *buffers = handle ? PyList_New(0) : NULL;
    (void)unused;
    for (size_t i = 0; buffers && i < handle->trace->source_count; i++) {
        const struct kt_source *source = &handle->trace->sources[i];
        for (size_t j = 0; j < source->buffers.count; j++) {
            const struct kt_buffer_info *buffer = &source->buffers.items[j];
            append_or_clear(&buffers,
                            Py_BuildValue("NNNINII", name_object(buffer->name), name_object(buffer->clock),
                                          PyBool_FromLong(buffer->counts_ticks), buffer->cpus,
                                          PyUnicode_DecodeFSDefault(source->input.name), source->index,
                                          source->input_number));
        }
    }
    handle_release(handle);
    return buffers;
}

static PyObject *describe_fields(const kt_field *fields, size_t count);

static PyObject *describe_field(const kt_field *field)
{
    kt_field item = {
        .name = "item", .kind = field->is_signed ? KT_SIGNED : KT_UNSIGNED, .size = field->item_size};
    bool has_plain_items = field->kind == KT_ARRAY && !field->member_count && field->item_size;
    return Py_BuildValue(
        "NiINN", name_object(field->name), (int)field->kind, field->size, name_object(field->declaration),
        has_plain_items ? describe_fields(&item, 1) : describe_fields(field->members, field->member_count));
}

static PyObject *describe_fields(const kt_field *fields, size_t count)
{
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < count; i++)
        append_or_clear(&list, describe_field(&fields[i]));
    return list;
}

static PyObject *describe_loaded(const kt_type *type)
{
    PyObject *contexts = PyList_New(0);
    for (size_t i = 0; i < type->common_count; i++)
        if (type->fields[i].is_context)
            append_or_clear(&contexts, PyLong_FromSize_t(i));
    return Py_BuildValue("NnNN", contexts ? describe_fields(type->fields, type->field_count) : NULL,
                         (Py_ssize_t)type->common_count, contexts, PyBool_FromLong(type->refers_to_text));
}

PyObject *trace_fields(PyObject *self, PyObject *id)
{
    return describe_type(self, id, describe_loaded);
}

PyObject *trace_select(PyObject *self, PyObject *query)
{
    struct pass pass = {0};
    PyObject *ids = pass_open(&pass, self, query) ? PyList_New(0) : NULL;
    for (size_t id = 0; ids && id < pass.handle->trace->type_count; id++)
        if (pass_may_select(&pass, kt_trace_type(pass.handle->trace, id)))
            append_or_clear(&ids, PyLong_FromSize_t(id));
    pass_close(&pass);
    return ids;
}

static PyObject *describe_tally(const struct kt_tally *tally)
{
    struct kt_stream_tally sum = {0};
    PyObject *counts = PyList_New(0);
    kt_tally_sum(tally, &sum);
    for (size_t i = 0; i < tally->source->type_count; i++)
        if (tally->by_type[i])
            append_or_clear(&counts, Py_BuildValue("nK", (Py_ssize_t)(tally->source->first_type + i),
                                                   (unsigned long long)tally->by_type[i]));
    return Py_BuildValue("NLLKK", counts, (long long)sum.first, (long long)sum.last,
                         (unsigned long long)sum.lost, (unsigned long long)sum.gaps);
}

PyObject *trace_summarise(PyObject *self, PyObject *query)
{
    struct pass pass = {0};
    struct kt_summary summary = {0};
    PyObject *tallies = NULL;
    if (pass_open(&pass, self, query)) {
        kt_error *error = WITHOUT_GIL(kt_summarise(&pass.results, &summary));
        tallies = error ? raise_error(error) : PyList_New(0);
    }
    for (size_t i = 0; tallies && i < summary.count; i++)
        append_or_clear(&tallies, describe_tally(&summary.tallies[i]));
    kt_summary_free(&summary);
    pass_close(&pass);
    return tallies;
}

/* Appends the rows of an Arrow stream as events, without the GIL. */
#include "ctf_writer/module.h"

#include "common/schema.h"
#include "ctf_writer/column.h"

#include <inttypes.h>

/* Ctrl-C is looked for between so many. */
#define ROWS_AT_ONCE 65536

struct table {
    struct ArrowArrayStream *batches;
    struct ArrowArray batch;
    int64_t row;        /* the next, in the batch */
    uint64_t first_row; /* of the batch, in the table */

    PyObject *type_object, *stream_for;
    const kt_ctf_event_type *type;
    struct kt_map streams; /* by CPU; they are taken */
    uint64_t cpu;          /* of the next row */

    struct kt_arena arena;
    struct column time, cpus, *columns; /* with no field, `cpus` is all 0 */
    struct kt_ctf_value *values;
    size_t count;
    struct reading reading;
};

static kt_error *arrow_failure(struct ArrowArrayStream *batches)
{
    const char *message = batches->get_last_error(batches);
    return kt_fail(KT_BAD_INPUT, "cannot read the table: %s", message ? message : "no cause is given");
}

static struct ArrowArrayStream *open_table(PyObject *capsule, struct ArrowSchema *schema)
{
    struct ArrowArrayStream *batches = PyCapsule_GetPointer(capsule, "arrow_array_stream");
    if (!batches)
        return NULL;
    if (!batches->release) {
        raise_error(kt_fail(KT_BAD_USAGE, "the table has been read already"));
        return NULL;
    }
    PyThreadState *saved = PyEval_SaveThread();
    int failure = batches->get_schema(batches, schema);
    PyEval_RestoreThread(saved);
    if (!failure && strcmp(schema->format, "+s") == 0)
        return batches;
    if (!failure)
        schema->release(schema);
    raise_error(failure ? arrow_failure(batches) : kt_fail(KT_BAD_USAGE, "that is one column, not a table"));
    return NULL;
}

PyObject *describe_table(PyObject *module, PyObject *capsule)
{
    (void)module;
    struct ArrowSchema schema;
    if (!open_table(capsule, &schema))
        return NULL;
    PyObject *description = describe_schema(&schema);
    schema.release(&schema);
    return description;
}

/* `renamed` gives the column for a field whose name is another. */
static kt_error *bind_fields(struct table *table, const struct ArrowSchema *schema, PyObject *renamed)
{
    const struct kt_out_layout *layout = &table->type->layout;
    table->columns = KT_NEW(&table->arena, struct column, kt_out_value_count(layout));
    table->values = KT_NEW(&table->arena, struct kt_ctf_value, kt_out_value_count(layout));
    KT_NEED(table->columns && table->values);
    for (enum kt_out_scope scope = KT_OUT_SHARED_CONTEXT; scope < KT_OUT_SCOPES; scope++) {
        for (size_t i = 0; i < layout->scopes[scope]->member_count; i++) {
            const struct kt_out_field *field = &layout->scopes[scope]->members[i];
            PyObject *other = PyDict_GetItemString(renamed, field->name);
            const char *name = other ? PyUnicode_AsUTF8AndSize(other, NULL) : field->name;
            KT_NEED(name);
            if (!field->is_implied)
                KT_TRY(bind_child(schema, name, field, &table->arena, &table->columns[table->count++]));
        }
    }
    return NULL;
}

static kt_error *bind_table(struct table *table, const struct ArrowSchema *schema, const char *time,
                            const char *cpu, PyObject *renamed)
{
    struct kt_out_field *fields = KT_NEW(&table->arena, struct kt_out_field, 2);
    KT_NEED(fields);
    fields[0] = (struct kt_out_field){.name = time, .kind = KT_CTF_SIGNED};
    fields[1] = (struct kt_out_field){.name = cpu, .kind = KT_CTF_UNSIGNED};
    KT_TRY(bind_child(schema, time, &fields[0], &table->arena, &table->time));
    if (cpu)
        KT_TRY(bind_child(schema, cpu, &fields[1], &table->arena, &table->cpus));
    return bind_fields(table, schema, renamed);
}

/* Appends the next row, unless its CPU has no stream yet. */
static kt_error *append_row(struct table *table, bool *needs_stream)
{
    int64_t row = table->batch.offset + table->row;
    struct kt_ctf_value time, cpu = {.u = 0};
    kt_arena_reset(&table->reading.arena);
    if (table->cpus.field)
        KT_TRY(read_child(&table->cpus, &table->batch, row, &table->reading, &cpu));
    const struct stream_object *stream = kt_map_pointer(&table->streams, table->cpu = cpu.u);
    if ((*needs_stream = !stream))
        return NULL;
    KT_TRY(read_child(&table->time, &table->batch, row, &table->reading, &time));
    for (size_t i = 0; i < table->count; i++)
        KT_TRY(read_child(&table->columns[i], &table->batch, row, &table->reading, &table->values[i]));
    KT_TRY(kt_ctf_stream_append(stream->stream, table->type, time.i, table->values, table->count));
    table->row++;
    return NULL;
}

/* At the table's end, it leaves no batch. */
static kt_error *append_some(struct table *table, bool *needs_stream)
{
    struct ArrowArray *batch = &table->batch;
    if (!batch->release || table->row == batch->length) {
        if (batch->release)
            batch->release(batch);
        table->first_row += (uint64_t)table->row;
        table->row = 0;
        if (table->batches->get_next(table->batches, batch) != 0) {
            batch->release = NULL;
            return arrow_failure(table->batches);
        }
    }
    int64_t end = batch->release ? KT_MIN(batch->length, table->row + ROWS_AT_ONCE) : 0;
    while (table->row < end && !*needs_stream) {
        kt_error *error = append_row(table, needs_stream);
        if (error)
            return kt_error_at(error, "row %" PRIu64, table->first_row + (uint64_t)table->row);
    }
    return NULL;
}

static bool add_stream(struct table *table)
{
    PyObject *object = PyObject_CallFunction(table->stream_for, "K", (unsigned long long)table->cpu);
    if (!object)
        return false;
    struct stream_object *stream = (struct stream_object *)object;
    bool is_stream =
        Py_IS_TYPE(object, stream_class) || PyErr_Format(PyExc_TypeError, "%R is no stream", object);
    if (is_stream && event_type_of(table->type_object, stream->owner) && handle_stream(stream)) {
        struct kt_map_slot *slot = kt_map_insert(&table->streams, table->cpu);
        if (slot)
            return (slot->pointer = stream);
        release_stream(stream);
        PyErr_NoMemory();
    }
    Py_DECREF(object);
    return false;
}

static PyObject *append_rows(struct table *table)
{
    do {
        bool needs_stream = false;
        kt_error *error = WITHOUT_GIL(append_some(table, &needs_stream));
        if (error)
            return raise_error(error);
        if (PyErr_CheckSignals() != 0 || (needs_stream && !add_stream(table)))
            return NULL;
    } while (table->batch.release);
    return PyLong_FromUnsignedLongLong(table->first_row);
}

static void free_table(struct table *table)
{
    /* Its owner may be written in Python. */
    PyObject *class, *exception, *traceback;
    PyErr_Fetch(&class, &exception, &traceback);
    if (table->batch.release)
        table->batch.release(&table->batch);
    PyErr_Restore(class, exception, traceback);
    for (struct kt_map_slot *slot = NULL; (slot = kt_map_next(&table->streams, slot));) {
        release_stream(slot->pointer);
        Py_DECREF(slot->pointer);
    }
    kt_map_free(&table->streams);
    kt_arena_free(&table->arena);
    kt_arena_free(&table->reading.arena);
}

PyObject *append_table(PyObject *module, PyObject *arguments)
{
    struct table table = {0};
    struct ArrowSchema schema;
    PyObject *capsule, *renamed;
    const char *time, *cpu;
    int fills_nulls;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "O!OszO!pO", event_type_class, &table.type_object, &capsule, &time, &cpu,
                          &PyDict_Type, &renamed, &fills_nulls, &table.stream_for))
        return NULL;
    struct event_type_object *type = (struct event_type_object *)table.type_object;
    if (!check_open(type->owner))
        return NULL;
    table.type = type->type;
    table.reading.fills_nulls = fills_nulls;
    /* No other thread may close the writer, even before the first row has a stream. */
    type->owner->busy_streams++;
    PyObject *count = NULL;
    if ((table.batches = open_table(capsule, &schema))) {
        kt_error *error = bind_table(&table, &schema, time, cpu, renamed);
        schema.release(&schema);
        count = error ? raise_error(error) : append_rows(&table);
    }
    free_table(&table);
    type->owner->busy_streams--;
    return count;
}

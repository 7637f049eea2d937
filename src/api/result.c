#include "api/result.h"

#include "api/arrow/stream.h"
#include "api/arrow/tables.h"
#include "output/tables/table_output.h"

struct result_stream {
    struct kt_arrow_stream base;
    kt_result *result;
    const struct kt_table *table;
    size_t next_page;
};

/* A page of a query's rows. Its texts lie in `packed`. */
struct page {
    struct kt_table table;
    struct kt_buffer packed;
};

kt_result *kt_result_create(void)
{
    kt_result *result = calloc(1, sizeof(*result));
    if (result)
        result->holders = 1;
    return result;
}

void kt_result_free(kt_result *result)
{
    if (!result || --result->holders)
        return;
    kt_answer_free(&result->answer);
    kt_sql_store_free(&result->store);
    free(result->page_ends.items);
    free(result);
}

kt_error *kt_result_deliver(kt_result *result, kt_error *error, kt_result **to)
{
    if (to)
        *to = error ? NULL : result;
    if (error || !to)
        kt_result_free(result);
    return error;
}

bool kt_result_exceeded(const kt_result *result)
{
    return result->answer.exceeds_threshold;
}

const char *kt_result_table_name(const kt_result *result, size_t index)
{
    for (size_t i = 0; i < result->answer.tables.count; i++)
        if (kt_table_is_named(result->answer.tables.items[i]) && !index--)
            return result->answer.tables.items[i]->name;
    return NULL;
}

static kt_error *load_page(const kt_result *result, size_t number, struct page *page)
{
    const struct kt_table *layout = result->answer.tables.items[0];
    uint64_t start = number ? result->page_ends.items[number - 1] : 0;
    *page = (struct page){
        .table = {.name = layout->name, .columns = layout->columns, .column_count = layout->column_count}};
    KT_TRY(kt_sql_store_read(&result->store, start, (size_t)(result->page_ends.items[number] - start),
                             &page->packed));
    for (const char *at = page->packed.data; at < page->packed.data + page->packed.size;) {
        KT_NEED(KT_PUSH(&page->table.cells, KT_NO_CELL));
        at = kt_unpack_cell(at, &page->table.cells.items[page->table.cells.count - 1]);
    }
    return NULL;
}

static void free_page(struct page *page)
{
    kt_table_free(&page->table);
    kt_buffer_free(&page->packed);
}

static kt_error *next_batch(struct kt_arrow_stream *stream, struct ArrowArray *batch)
{
    struct result_stream *self = (struct result_stream *)stream;
    struct page page;
    if (!self->result->is_stored)
        return self->next_page++ ? NULL : kt_arrow_export_rows(self->table, &stream->shape, batch);
    if (self->next_page == self->result->page_ends.count)
        return NULL;
    kt_error *error = load_page(self->result, self->next_page++, &page)
                          ?: kt_arrow_export_rows(&page.table, &stream->shape, batch);
    free_page(&page);
    return error;
}

static void stop(struct kt_arrow_stream *stream)
{
    kt_result_free(((struct result_stream *)stream)->result);
}

static kt_error *describe(struct result_stream *self, const char *name)
{
    struct kt_arrow_shape *shape = &self->base.shape;
    KT_TRY(kt_answer_find_table(&self->result->answer, name, &self->table));
    KT_TRY(kt_arrow_table_shape(shape, &self->base.arena, self->table->columns, self->table->column_count,
                                NULL));
    for (size_t i = 0; self->result->is_stored && i < shape->child_count; i++) {
        KT_TRY(kt_arrow_shape_make(&shape->children[i], &self->base.arena, self->table->columns[i].name,
                                   self->result->formats[i], 0));
        shape->children[i].place = i;
    }
    return NULL;
}

kt_error *kt_result_table(kt_result *result, const char *name, struct ArrowArrayStream *stream)
{
    struct result_stream *self = calloc(1, sizeof(*self));
    if (!self)
        return kt_arrow_stream_export(NULL, kt_no_memory(), stream);
    *self = (struct result_stream){{.next = next_batch, .stop = stop}, .result = result};
    result->holders++;
    return kt_arrow_stream_export(&self->base, describe(self, name), stream);
}

static kt_error *put_pages(const kt_result *result, enum kt_form form, struct kt_buffer *out)
{
    struct kt_table_printer printer = {.form = form};
    kt_error *error = NULL;
    for (size_t i = 0; !error && i < result->page_ends.count; i++) {
        struct page page;
        if (!(error = load_page(result, i, &page)))
            kt_print_page(&printer, &page.table, out);
        free_page(&page);
    }
    kt_print_end(&printer, out);
    return error;
}

kt_error *kt_result_text(const kt_result *result, const char *table, kt_result_form form, char **text)
{
    static const enum kt_form forms[] = {
        [KT_RESULT_TEXT] = KT_FORM_TEXT, [KT_RESULT_JSON] = KT_FORM_JSON, [KT_RESULT_CSV] = KT_FORM_CSV};
    const struct kt_table *only = NULL;
    struct kt_buffer out = {0};
    *text = NULL;
    if ((size_t)form >= KT_COUNT(forms))
        return kt_fail(KT_BAD_USAGE, "a result has no form %d", (int)form);
    KT_TRY(table ? kt_answer_find_table(&result->answer, table, &only) : NULL);
    kt_error *error = result->is_stored ? put_pages(result, forms[form], &out) : NULL;
    if (!result->is_stored)
        kt_put_answer(&out, &result->answer, only, forms[form]);
    kt_put_char(&out, '\0');
    if (!error && !out.failed) {
        *text = out.data;
        return NULL;
    }
    kt_buffer_free(&out);
    return error ?: kt_no_memory();
}

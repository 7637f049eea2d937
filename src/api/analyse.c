/* The analyses and the timeline's tables, by name. */
#include "analysis/provider.h"
#include "api/arrow/stream.h"
#include "api/arrow/tables.h"
#include "api/result.h"
#include "base/text/amounts.h"

struct table_stream {
    struct kt_arrow_stream base;
    const struct kt_provider *provider;
    void *reader;
    struct kt_table page;
};

static kt_error *analyse(struct kt_analysis_request *request, struct kt_public_call *call, const char *name,
                         struct kt_answer *answer)
{
    const struct kt_analysis *analysis;
    uint64_t rows = KT_NO_LIMIT;
    KT_TRY(kt_find_analysis(name, &analysis));
    for (size_t i = 0; i < call->settings.count; i++) {
        struct kt_setting setting = call->settings.items[i];
        if (strcmp(setting.name, "rows") == 0)
            KT_TRY(kt_parse_count("--rows", setting.value ?: "", 0, INT64_MAX, &rows));
        else if (strcmp(setting.name, "sort") == 0)
            request->sort = setting.value ?: "";
        else
            call->settings.items[request->setting_count++] = setting;
    }
    request->settings = call->settings.items;
    request->query = call->query;
    request->rows = rows == KT_NO_LIMIT ? 0 : KT_MAX(rows, 1);
    KT_TRY(kt_analyse(analysis, request, answer));
    return kt_answer_arrange(answer, request->sort, rows);
}

static kt_error *run(struct kt_analysis_request request, kt_view *view, const char *name,
                     const struct kt_setting *settings, kt_result **result)
{
    struct kt_public_call call = {0};
    kt_result *made = kt_result_create();
    kt_error *error = made ? kt_call_init(&call, request.trace, view, settings) : kt_no_memory();
    if (!error)
        error = analyse(&request, &call, name, &made->answer);
    kt_call_free(&call);
    return kt_result_deliver(made, error, result);
}

kt_error *kt_trace_analyse(kt_trace *trace, kt_view *view, const char *name,
                           const struct kt_setting *settings, kt_result **result)
{
    return run((struct kt_analysis_request){.trace = trace}, view, name, settings, result);
}

kt_error *kt_trace_compare(kt_trace *before, kt_trace *after, kt_view *view,
                           const struct kt_setting *settings, kt_result **result)
{
    return run((struct kt_analysis_request){.trace = before, .other = after}, view, "diff", settings, result);
}

const char *kt_table_name(size_t index)
{
    const struct kt_provider *const *provider = kt_providers;
    while (*provider && index--)
        provider++;
    return *provider ? (*provider)->name : NULL;
}

kt_error *kt_table_schema(const char *name, struct ArrowSchema *schema)
{
    const struct kt_provider *provider;
    struct kt_arena arena = {0};
    struct kt_arrow_shape shape;
    schema->release = NULL;
    KT_TRY(kt_find_provider(name, &provider));
    kt_error *error = kt_arrow_table_shape(&shape, &arena, provider->columns, provider->column_count, NULL)
                          ?: kt_arrow_export_schema(&shape, schema);
    kt_arena_free(&arena);
    return error;
}

static kt_error *next_page(struct kt_arrow_stream *stream, struct ArrowArray *batch)
{
    struct table_stream *self = (struct table_stream *)stream;
    kt_table_clear(&self->page);
    KT_TRY(self->provider->next(self->reader, &self->page));
    return kt_arrow_export_rows(&self->page, &stream->shape, batch);
}

static void stop(struct kt_arrow_stream *stream)
{
    struct table_stream *self = (struct table_stream *)stream;
    if (self->reader)
        self->provider->close(self->reader);
    kt_table_free(&self->page);
}

static kt_error *open_table(struct table_stream *self, kt_trace *trace, const struct kt_query *query,
                            const char *name, const char *const *columns)
{
    KT_TRY(kt_find_provider(name, &self->provider));
    for (size_t i = 0; i < query->filter_count; i++)
        if (query->filters[i].kind < KT_FILTER_CPU || query->filters[i].kind == KT_FILTER_GREP)
            return kt_fail(KT_BAD_USAGE, "the rows of %s are no events, so select by CPU, pid, comm or time",
                           name);
    KT_TRY(kt_arrow_table_shape(&self->base.shape, &self->base.arena, self->provider->columns,
                                self->provider->column_count, columns));
    self->page = kt_provider_page(self->provider, trace);
    return self->provider->open(trace, query->filters, query->filter_count, &self->reader);
}

kt_error *kt_trace_table(kt_trace *trace, kt_view *view, const char *name, const char *const *columns,
                         struct ArrowArrayStream *stream)
{
    struct kt_public_call call;
    struct table_stream *self = calloc(1, sizeof(*self));
    if (!self)
        return kt_arrow_stream_export(NULL, kt_no_memory(), stream);
    self->base = (struct kt_arrow_stream){.next = next_page, .stop = stop};
    kt_error *error =
        kt_call_init(&call, trace, view, NULL) ?: open_table(self, trace, &call.query, name, columns);
    kt_call_free(&call);
    return kt_arrow_stream_export(&self->base, error, stream);
}

#include "api/convert_options.h"
#include "api/result.h"

#include <kestrace/convert.h>

struct job {
    kt_trace *trace;
    struct kt_table *files;
    atomic_bool stop;
    kt_error *cancellation;
};

/* A format that cuts its own files reads them with no scan, which is what asks the watcher otherwise. */
static void ask_watcher(uint64_t done, uint64_t total, void *data)
{
    struct job *job = data;
    if (done < total && !job->cancellation && (job->cancellation = kt_trace_poll(job->trace, done, total)))
        job->stop = true;
}

static kt_error *list_file(const char *path, void *data)
{
    return KT_ADD_ROW(((struct job *)data)->files, kt_text_cell(path));
}

static kt_error *convert(struct job *job, const struct kt_public_call *call, const char *path)
{
    struct kt_conversion conversion = {
        .path = path, .stop = &job->stop, .progress = ask_watcher, .published = list_file, .data = job};
    struct kt_results results = {0};
    const char *split;
    KT_TRY(kt_conversion_configure(&conversion, call->settings.items, call->settings.count, &split));
    KT_TRY(split ? kt_conversion_parse_split(&conversion, job->trace, split) : NULL);
    kt_error *error =
        kt_results_open(&results, job->trace, &call->query) ?: kt_convert(&results, &conversion);
    kt_results_close(&results);
    /* A cancellation that came too late to stop it does not count. */
    return error ? kt_either_error(job->cancellation, error) : (kt_error_free(job->cancellation), NULL);
}

kt_error *kt_trace_convert(kt_trace *trace, kt_view *view, const char *path,
                           const struct kt_setting *settings, kt_result **result)
{
    static const struct kt_column columns[] = {{"path", "path", KT_COLUMN_TEXT}};
    struct kt_public_call call = {0};
    kt_result *made = kt_result_create();
    struct job job = {.trace = trace,
                      .files =
                          made ? KT_ADD_TABLE(&made->answer, .name = "files", KT_COLUMNS(columns)) : NULL};
    kt_error *error = job.files ? kt_call_init(&call, trace, view, settings) : kt_no_memory();
    if (!error)
        error = convert(&job, &call, path);
    kt_call_free(&call);
    return kt_result_deliver(made, error, result);
}

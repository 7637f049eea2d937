/* Prints the cause of each stall in a trace, and gives up after a minute:  triage TRACE */
#include <kestrace/kestrace.h>

#include <stdio.h>
#include <string.h>
#include <time.h>

static bool is_in_time(uint64_t done, uint64_t total, void *deadline)
{
    (void)done, (void)total;
    return time(NULL) < *(time_t *)deadline;
}

/* An Arrow column of text is its rows' offsets, and their bytes. */
static void print_column(const struct ArrowArray *column)
{
    const int32_t *offsets = column->buffers[1];
    for (int64_t row = 0; row < column->length; row++)
        printf("%.*s\n", offsets[row + 1] - offsets[row], (const char *)column->buffers[2] + offsets[row]);
}

static int print_verdicts(struct ArrowArrayStream *findings)
{
    struct ArrowSchema schema;
    struct ArrowArray batch;
    int status = findings->get_schema(findings, &schema), place = 0;
    if (status)
        return status;
    while (strcmp(schema.children[place]->name, "verdict_text") != 0)
        place++;
    schema.release(&schema);
    while (!(status = findings->get_next(findings, &batch)) && batch.release) {
        print_column(batch.children[place]);
        batch.release(&batch);
    }
    return status;
}

int main(int argc, const char **argv)
{
    kt_trace *trace = NULL;
    kt_result *result = NULL;
    struct ArrowArrayStream findings = {0};
    time_t deadline = time(NULL) + 60;
    kt_error *error = kt_trace_open(argv + 1, (size_t)argc - 1, NULL, &trace);
    if (!error) {
        kt_trace_watch(trace, is_in_time, &deadline);
        error = kt_trace_analyse(trace, NULL, "triage", NULL, &result);
    }
    if (!error)
        error = kt_result_table(result, "findings", &findings);
    bool failed = error || print_verdicts(&findings);
    if (failed)
        fprintf(stderr, "%s\n", error ? kt_error_message(error) : findings.get_last_error(&findings));
    if (findings.release)
        findings.release(&findings);
    kt_error_free(error);
    kt_result_free(result);
    kt_trace_close(trace);
    return failed;
}

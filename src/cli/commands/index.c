#include "cli/cli.h"
#include "cli/output.h"

#include "base/text/escape.h"

#include <inttypes.h>

static kt_error *run(struct invocation *invocation)
{
    kt_trace *trace = invocation->trace;
    invocation->output->may_page = false;
    for (struct kt_source *source = trace->sources; source < trace->sources + trace->source_count; source++) {
        KT_TRY(kt_index_build(trace, source, true));
        const struct kt_index *index = kt_index_of(trace, source);
        struct kt_buffer text = {0};
        kt_put_one_line(&text, kt_span_of(source->input.name));
        kt_put_format(&text, ": %" PRIu64 " events, indexed in %" PRIu64 " bytes\n",
                      kt_index_event_count(index), index->file.size);
        KT_TRY(output_flush(invocation->output, &text));
    }
    return kt_report_findings(trace, NULL);
}

const struct command index_command = {
    .name = "index",
    .summary = "build the index that makes later questions instant",
    .about = "Builds each trace's index afresh and keeps it in the cache folder. Any command that reads a "
             "whole trace does so too, if there is none; with one, selections skip what they do not need.\n"
             "The folder is $KESTRACE_CACHE, or else ~/.cache/kestrace. $KESTRACE_CACHE_SIZE caps it (1G).",
    .examples = "kestrace index trace.dat\n"
                "KESTRACE_CACHE=/scratch/indexes kestrace index run-*.dat\n",
    .run = run,
};

#include "analysis/analysis.h"

static kt_error *check_setting(const struct kt_analysis *analysis, struct kt_setting setting)
{
    for (const struct kt_option *known = analysis->options; known && known->id; known++) {
        bool needs_value = known->value;
        if (known->id != KT_SETTING || strcmp(known->name, setting.name) != 0)
            continue;
        if (needs_value == !!setting.value)
            return NULL;
        return kt_fail(KT_BAD_USAGE, "%s: '%s' %s", analysis->name, setting.name,
                       needs_value ? "needs a value" : "takes no value");
    }
    return kt_fail(KT_BAD_USAGE, "%s has no option '%s'", analysis->name, setting.name);
}

kt_error *kt_analyse(const struct kt_analysis *analysis, const struct kt_analysis_request *request,
                     struct kt_answer *answer)
{
    for (size_t i = 0; i < request->setting_count; i++)
        KT_TRY(check_setting(analysis, request->settings[i]));
    answer->counts_ticks = kt_trace_counts_ticks(request->trace);
    KT_TRY(analysis->run(request, answer));
    return kt_notices_check(&request->trace->notices);
}

const char *kt_setting(const struct kt_analysis_request *request, const char *name)
{
    for (size_t i = request->setting_count; i-- > 0;)
        if (strcmp(request->settings[i].name, name) == 0)
            return request->settings[i].value ? request->settings[i].value : "";
    return NULL;
}

bool kt_trace_counts_ticks(const kt_trace *trace)
{
    for (size_t i = 0; i < trace->source_count; i++)
        if (!kt_source_counts_ticks(&trace->sources[i]))
            return false;
    return trace->source_count;
}

struct kt_cell kt_source_cell(const kt_trace *trace, const struct kt_source *source)
{
    return trace->source_count > 1 ? kt_text_cell(source->input.name) : KT_NO_CELL;
}

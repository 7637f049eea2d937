#include "analysis/funcs/funcs.h"
#include "base/io/draft.h"
#include "base/io/file.h"
#include "cli/answer.h"
#include "cli/output.h"
#include "output/tables/flame.h"

#include <sys/stat.h>

enum { SVG = FIRST_OPTION_AFTER_ANSWER, ASLEEP };

struct settings {
    struct answer_options answer;
    const char *svg;
    bool folded, asleep;
};

static const struct kt_option options[] = {
    {SVG, "svg", "FILE", "write a flame graph; - is standard output"},
    {ASLEEP, "asleep", NULL, "weigh those two by the time asleep, not by the self time"},
    {0},
};

static kt_error *handle_option(struct invocation *invocation, int option, const char *argument)
{
    struct settings *settings = invocation->settings;
    settings->svg = option == SVG ? argument : settings->svg;
    settings->asleep |= option == ASLEEP;
    return option == ASLEEP || option == SVG ? NULL : handle_answer_option(invocation, option, argument);
}

/* `--svg trace.dat`, with the file's name forgotten, must not cost the trace. */
static kt_error *check_svg_path(const char *path)
{
    struct stat status;
    size_t length = strlen(path);
    if (strcmp(path, "-") == 0 || stat(path, &status) != 0)
        return NULL;
    if (S_ISREG(status.st_mode) &&
        (!status.st_size || (length > 4 && strcmp(path + length - 4, ".svg") == 0)) && !kt_trace_probe(path))
        return NULL;
    return kt_fail(KT_BAD_USAGE, "--svg replaces only an .svg file, and %s is something else", path);
}

static kt_error *check(struct invocation *invocation)
{
    struct settings *settings = invocation->settings;
    struct kt_analysis_request request = request_of(invocation);
    settings->folded = kt_setting(&request, "folded");
    KT_NEED(!settings->svg || KT_PUSH(&invocation->analysis_settings, (struct kt_setting){"folded", NULL}));
    if (settings->asleep && !settings->folded && !settings->svg)
        return kt_fail(KT_BAD_USAGE,
                       "--asleep goes with --folded or --svg; for the table, use --sort asleep");
    if (settings->svg && (settings->folded || settings->answer.form != KT_FORM_TEXT))
        return kt_fail(KT_BAD_USAGE, "--svg does not go with --folded, --json or --csv");
    return settings->svg ? check_svg_path(settings->svg) : NULL;
}

static kt_error *save(const char *path, const struct kt_buffer *text)
{
    struct kt_draft draft = {0};
    kt_error *error = text->failed ? kt_no_memory() : kt_draft_begin(&draft, path, false, true);
    if (!error)
        error = kt_write_at(draft.fd, 0, text->data, text->size) ? kt_draft_publish(&draft)
                                                                 : kt_fail_errno("cannot write %s", path);
    kt_draft_free(&draft);
    return error;
}

static kt_error *put_stacks(struct invocation *invocation, const struct kt_table *stacks,
                            struct kt_buffer *text)
{
    const struct settings *settings = invocation->settings;
    size_t weight = settings->asleep ? kt_table_find_column(stacks, "asleep_ns") : 1;
    if (weight == stacks->column_count)
        return kt_fail(KT_BAD_USAGE, "--asleep needs function_graph; stack events have no times");
    const char *title = stacks->columns[weight].type != KT_COLUMN_DURATION ? "Recorded stacks"
                        : settings->asleep                                 ? "Time asleep"
                                                                           : "Time on a CPU";
    if (settings->svg)
        kt_put_flame_graph(text, stacks, weight, title);
    else
        kt_put_folded(text, stacks, weight);
    return settings->svg && strcmp(settings->svg, "-") != 0 ? save(settings->svg, text)
                                                            : output_flush(invocation->output, text);
}

static void warn_of_prose(kt_trace *trace, const struct kt_answer *answer)
{
    const struct kt_table *last = answer->tables.items[answer->tables.count - 1];
    for (size_t i = 0; last->shape == KT_SHAPE_PROSE && i < last->cells.count; i++)
        kt_notice(&trace->notices, KT_WARNING, "%s", last->cells.items[i].text.data);
}

static kt_error *run(struct invocation *invocation)
{
    struct settings *settings = invocation->settings;
    if (settings->folded && settings->answer.form == KT_FORM_CSV && !settings->answer.table)
        settings->answer.table = "stacks";
    if (!settings->svg && (!settings->folded || settings->answer.form != KT_FORM_TEXT))
        return run_analysis(invocation);
    struct kt_analysis_request request = request_of(invocation);
    struct kt_answer answer = {0};
    struct kt_buffer text = {0};
    kt_error *error = kt_analyse(&kt_funcs_analysis, &request, &answer);
    /* The stacks follow the functions. What the prose says was left out has no place among them. */
    if (!error)
        error = put_stacks(invocation, answer.tables.items[1], &text);
    if (!error)
        warn_of_prose(invocation->trace, &answer);
    kt_buffer_free(&text);
    kt_answer_free(&answer);
    return error;
}

const struct command funcs_command = {
    .name = "funcs",
    .summary = "time functions, and draw flame graphs",
    .about = "Times functions, from function_graph. The total is the self time, that of the callees, the "
             "time asleep and that in interrupts. A trace with only stack events gives how often each was "
             "on a stack.",
    .options = {options, form_options, table_options},
    .examples = "kestrace funcs trace.dat --rows 20\n"
                "kestrace funcs trace.dat --comm cyclictest --sort max\n"
                "kestrace funcs trace.dat --svg flame.svg\n"
                "kestrace funcs trace.dat --stacks -F 'sched_switch: prev_state == \"D\"' --folded\n",
    .analysis = &kt_funcs_analysis,
    .selects = true,
    .settings_size = sizeof(struct settings),
    .handle_option = handle_option,
    .check = check,
    .run = run,
};

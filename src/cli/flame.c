#include "cli/flame.h"

#include "base/io/draft.h"
#include "base/io/file.h"
#include "cli/output.h"
#include "output/tables/flame.h"

#include <sys/stat.h>

const struct kt_option svg_options[] = {
    {SVG, "svg", "FILE", "write a flame graph; - is standard output"},
    {0},
};

kt_error *handle_flame_option(struct invocation *invocation, int option, const char *argument)
{
    struct flame_settings *settings = invocation->settings;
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

kt_error *check_flame_options(struct invocation *invocation)
{
    struct flame_settings *settings = invocation->settings;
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
    const struct flame_settings *settings = invocation->settings;
    size_t weight = settings->asleep ? kt_table_find_column(stacks, "asleep_ns") : 1;
    if (weight == stacks->column_count)
        return kt_fail(KT_BAD_USAGE, "--asleep needs function_graph; stack events have no times");
    const char *title = stacks->columns[weight].type != KT_COLUMN_DURATION      ? "Recorded stacks"
                        : settings->asleep                                      ? "Time asleep"
                        : strcmp(stacks->columns[weight].name, "wall_ns") == 0  ? "Time on and off a CPU"
                        : strcmp(stacks->columns[weight].name, "total_ns") == 0 ? "Time off a CPU"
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

kt_error *run_with_flame(struct invocation *invocation)
{
    struct flame_settings *settings = invocation->settings;
    if (settings->folded && settings->answer.form == KT_FORM_CSV && !settings->answer.table)
        settings->answer.table = "stacks";
    if (!settings->svg && (!settings->folded || settings->answer.form != KT_FORM_TEXT))
        return run_analysis(invocation);
    struct kt_analysis_request request = request_of(invocation);
    struct kt_answer answer = {0};
    struct kt_buffer text = {0};
    kt_error *error = kt_analyse(invocation->command->analysis, &request, &answer);
    /* The stacks are the second table. What the prose says was left out has no place among them. */
    if (!error)
        error = put_stacks(invocation, answer.tables.items[1], &text);
    if (!error)
        warn_of_prose(invocation->trace, &answer);
    kt_buffer_free(&text);
    kt_answer_free(&answer);
    return error;
}

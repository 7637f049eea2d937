#include "cli/commands/explain.h"

#include "analysis/explain/explain.h"
#include "analysis/reports/reports.h"
#include "viewer/serve/page.h"

enum { AS_PAGE = FIRST_OPTION_AFTER_ANSWER };

const struct kt_option page_options[] = {
    {AS_PAGE, "html", "FILE",
     "also write the verdict, the path and a timeline as one page; of triage, the first finding's"},
    {0},
};

kt_error *handle_stall_option(struct invocation *invocation, int option, const char *argument)
{
    if (option != AS_PAGE)
        return handle_answer_option(invocation, option, argument);
    ((struct stall_options *)invocation->settings)->page = argument;
    return NULL;
}

/* Making the page drops rows, as printing does, so each has an answer of its own. */
static kt_error *write_page(const struct invocation *invocation)
{
    const char *path = ((const struct stall_options *)invocation->settings)->page;
    struct kt_analysis_request request = request_of(invocation);
    struct kt_answer answer = {0};
    kt_error *error = path ? kt_analyse(invocation->command->analysis, &request, &answer)
                                 ?: kt_write_page(&request, &answer, path)
                           : NULL;
    kt_answer_free(&answer);
    return error;
}

void put_inputs(const struct invocation *invocation, struct kt_buffer *out)
{
    const struct kt_open_options *opening = &invocation->open_options;
    for (size_t i = 0; i < invocation->inputs.count; i++) {
        const struct input *input = &invocation->inputs.items[i];
        kt_put_text(out, input->path[0] == '-' && input->path[1] ? " -i" : "");
        kt_put_shell_word(out, input->path);
        if (input->time_offset) {
            kt_put_text(out, " --ts-offset");
            kt_put_shell_word(out, input->time_offset);
        }
    }
    const char *const files[][2] = {{"formats", opening->formats},
                                    {"kallsyms", opening->kallsyms},
                                    {"vmlinux", opening->vmlinux},
                                    {"sysroot", opening->sysroot},
                                    {"schema", opening->schema}};
    for (size_t i = 0; i < KT_COUNT(files); i++) {
        if (files[i][1]) {
            kt_put_format(out, " --%s", files[i][0]);
            kt_put_shell_word(out, files[i][1]);
        }
    }
    if (opening->stm_id)
        kt_put_format(out, " --stm-id %u", (unsigned)opening->stm_id);
    if (opening->stm_hz)
        kt_put_format(out, " --stm-hz %llu", (unsigned long long)opening->stm_hz);
}

kt_error *run_with_inputs(struct invocation *invocation)
{
    struct kt_buffer inputs = {0};
    put_inputs(invocation, &inputs);
    struct kt_setting setting = {"inputs", kt_buffer_text(&inputs)};
    kt_error *error = !inputs.failed && KT_PUSH(&invocation->analysis_settings, setting)
                          ? write_page(invocation) ?: run_analysis(invocation)
                          : kt_no_memory();
    kt_buffer_free(&inputs);
    return error;
}

const struct command explain_command = {
    .name = "explain",
    .summary = "why a span, an interval or a delay took so long, down to its cause",
    .about =
        "Accounts for every nanosecond of a span, of an interval of a task, or of a wait; with none of those, of the worst delay or timerlat sample. "
        "While the task waits for another, the time goes to what that one was doing, to any depth. It opens with a verdict. "
        "--pid, --comm and the rest choose what is explained, and hide no evidence.",
    .notes =
        "Tables: verdict, causes, path, io, migrations, chain, locks, priority_inheritance, stacks, window, commands.",
    .examples = "kestrace explain trace.dat --span 'frame*'\n"
                "kestrace explain trace.dat --pid 247 --between 15.6..15.9\n"
                "kestrace explain trace.dat --pid 247 --at 15.7\n"
                "kestrace explain trace.dat --comm cyclictest --json | jq .verdict\n",
    STALL_COMMAND(kt_explain_analysis),
    .prints_sentences = true,
    .run = run_with_inputs,
};

#include "cli/commands/explain.h"

#include "analysis/explain/explain.h"
#include "analysis/reports/reports.h"
#include "cli/answer.h"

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
                          ? run_analysis(invocation)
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
    ANALYSIS_COMMAND(kt_explain_analysis),
    .run = run_with_inputs,
};

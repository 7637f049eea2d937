#include "base/text/suggest.h"
#include "cli/cli.h"
#include "cli/heap.h"
#include "cli/hints.h"
#include "cli/output.h"
#include "cli/progress.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

/* In the order of the help. The static recorder has only those that a target needs. */
static const struct command *const commands[] = {
    &record_command, &log_command,     &stream_command,     &extract_command, &list_command,
    &report_command, &info_command,    &formats_command,    &index_command,
#ifndef KT_RECORDER_ONLY
    &view_command,   &convert_command, &pages_command,      &triage_command,  &explain_command,
    &spans_command,  &waits_command,   &locks_command,      &io_command,      &latency_command,
    &top_command,    &irq_command,     &syscalls_command,   &funcs_command,   &hist_command,
    &diff_command,   &sql_command,     &gen_parser_command,
#endif
};

static void print_overview(FILE *stream)
{
    fputs(
        "Usage: kestrace COMMAND [OPTIONS] [TRACE...]\n\nRecords, reads, converts and explains Linux traces of any size.\n\nCommands:\n",
        stream);
    for (size_t i = 0; i < KT_COUNT(commands); i++)
        fprintf(stream, "  %-11s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n'kestrace COMMAND --help' gives its options and examples.\n\n"
          "Exit status: 0 done; 1 failed; 2 bad usage; 3 done, but some input was damaged and skipped;\n"
          "4 a threshold that you set was exceeded.\n",
          stream);
}

static kt_error *execute(struct invocation *invocation, int argc, char **argv)
{
    const struct command *command = invocation->command;
    bool wants_help = false;
    KT_NEED(invocation->settings = calloc(1, command->settings_size + 1));
    KT_TRY(parse_arguments(invocation, argc, argv, &wants_help));
    if (wants_help)
        return print_help(command);
    invocation->output->may_page = !invocation->no_pager;
    invocation->output->wraps = command->prints_sentences;
    if (command->check)
        KT_TRY(command->check(invocation));
    if (command->opening == OPENS_MERGED)
        KT_TRY(open_trace(invocation, 0, invocation->inputs.count));
    KT_TRY(command->run(invocation));
    return invocation->trace ? kt_notices_check(&invocation->trace->notices) : NULL;
}

static int fail(kt_error *error)
{
    int status = kt_error_cause(error) == KT_BAD_USAGE ? EXIT_USAGE : EXIT_FAILURE;
    fprintf(stderr, "kestrace: %s\n", kt_error_message(error));
    kt_error_free(error);
    return status;
}

static int run(const struct command *command, int argc, char **argv)
{
    struct output output = {0};
    struct progress progress = {0};
    struct invocation invocation = {.command = command,
                                    .output = &output,
                                    .open_options = {.progress = progress_show, .progress_data = &progress}};
    kt_error *error = execute(&invocation, argc, argv);
    output_close(&output);
    if (error && kt_error_errno(error) == EPIPE) {
        kt_error_free(error);
        error = NULL;
    }
    if (command->clean_up && invocation.settings)
        command->clean_up(&invocation);
    /* After the output, where a pager cannot hide the notices. */
    close_trace(&invocation);
    int status = invocation.exceeded ? EXIT_EXCEEDED : invocation.damaged ? EXIT_DAMAGED : EXIT_SUCCESS;
    free(invocation.inputs.items);
    free(invocation.filters.items);
    free(invocation.analysis_settings.items);
    free(invocation.settings);
    return error ? fail(error) : status;
}

static const struct command *find_command(const char *name, struct kt_suggestion *suggestion)
{
    *suggestion = (struct kt_suggestion){kt_span_of(name), NULL, 0};
    for (size_t i = 0; i < KT_COUNT(commands); i++) {
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
        kt_suggest(suggestion, commands[i]->name);
    }
    return NULL;
}

static kt_error *bad_command(const char *name, const struct kt_suggestion *suggestion)
{
    const char *advice = advice_on_command(name);
    if (advice)
        return kt_fail(KT_BAD_USAGE, "no command '%s'; %s", name, advice);
    if (access(name, F_OK) == 0)
        return kt_fail(KT_BAD_USAGE, "a command comes first, as in 'kestrace report %s'", name);
    if (kt_likely_meant(suggestion))
        return kt_fail_unknown(suggestion, "command");
    return kt_fail(KT_BAD_USAGE, "no command '%s'; a command comes first, and 'kestrace --help' lists them",
                   name);
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("kestrace " KT_VERSION);
        return EXIT_SUCCESS;
    }
    bool asks_for_help =
        strcmp(argv[1], "help") == 0 || strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0;
    if (asks_for_help && argc == 2) {
        print_overview(stdout);
        return EXIT_SUCCESS;
    }
    struct kt_suggestion suggestion;
    const char *name = argv[1 + asks_for_help];
    const struct command *command = find_command(name, &suggestion);
    if (!command)
        return fail(bad_command(name, &suggestion));
    return asks_for_help ? run(command, 2, (char *[]){argv[2], "--help", NULL})
                         : run(command, argc - 1, argv + 1);
}

int main(int argc, char **argv)
{
    share_one_heap();
    /* A limit on file sizes is an error like a full disk, and must not kill a read that only wanted to cache.
     */
    signal(SIGXFSZ, SIG_IGN);
    int status = dispatch(argc, argv);
    return fflush(stdout) == 0 && !ferror(stdout) ? status : fail(kt_fail_errno("cannot write the output"));
}

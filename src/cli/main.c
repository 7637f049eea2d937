#include "base/suggest.h"
#include "cli/cli.h"
#include "cli/output.h"
#include "model/clock.h"

#include <errno.h>
#include <malloc.h>
#include <unistd.h>

static const struct command *const commands[] = {&report_command, &info_command, &formats_command,
                                                 &index_command};

static void print_overview(FILE *stream)
{
    fputs("Usage: kestrace COMMAND [OPTIONS] [TRACE...]\n\nReads Linux traces of any size.\n\nCommands:\n",
          stream);
    for (size_t i = 0; i < KT_COUNT(commands); i++)
        fprintf(stream, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n'kestrace COMMAND --help' gives its options and examples.\n\n"
          "Exit status: 0 done; 1 failed; 2 bad usage; 3 done, but some input was damaged and skipped.\n",
          stream);
}

/* A bare whole number is nanoseconds, or ticks, as it is to trace-cmd. */
static kt_error *apply_time_offset(struct kt_source *source, const char *text)
{
    bool is_whole = text[strspn(text, "+-0123456789")] == '\0';
    kt_error *error = kt_parse_time(text, is_whole || kt_source_counts_ticks(source), &source->time_offset);
    return error ? kt_error_at(error, "--ts-offset") : NULL;
}

static kt_error *open_trace(struct invocation *invocation)
{
    size_t count = invocation->inputs.count;
    const char **paths = calloc(count, sizeof(*paths));
    KT_NEED(paths);
    for (size_t i = 0; i < count; i++)
        paths[i] = invocation->inputs.items[i].path;
    kt_error *error = kt_trace_open_as(NULL, paths, count, &invocation->open_options, &invocation->trace);
    free((void *)paths);
    KT_TRY(error);
    for (size_t i = 0; i < count; i++)
        if (invocation->inputs.items[i].time_offset)
            KT_TRY(
                apply_time_offset(&invocation->trace->sources[i], invocation->inputs.items[i].time_offset));
    kt_trace_check_clocks(invocation->trace);
    return kt_results_open(&invocation->results, invocation->trace, &invocation->query);
}

static kt_error *execute(struct invocation *invocation, int argc, char **argv)
{
    const struct command *command = invocation->command;
    bool wants_help = false;
    KT_NEED(invocation->settings = calloc(1, command->settings_size + 1));
    KT_TRY(parse_arguments(invocation, argc, argv, &wants_help));
    if (wants_help) {
        printf("Usage: kestrace %s [OPTIONS] [TRACE...]\n\n%s\n%s%s", command->name, command->help,
               command->selects ? selection_help : "", common_help);
        return NULL;
    }
    invocation->output->may_page = !invocation->no_pager;
    KT_TRY(open_trace(invocation));
    return command->run(invocation);
}

/* After the output, where a pager cannot hide them. Returns whether any told of damage. */
static bool print_notices(kt_trace *trace)
{
    bool any_damage = false, damage;
    const char *text;
    for (size_t i = 0; trace && (text = kt_trace_notice(trace, i, &damage)); i++) {
        fprintf(stderr, "kestrace: %s%s\n", damage ? "" : "warning: ", text);
        any_damage |= damage;
    }
    return any_damage;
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
    int status = print_notices(invocation.trace) ? EXIT_DAMAGED : EXIT_SUCCESS;
    kt_results_close(&invocation.results);
    kt_trace_close(invocation.trace);
    free(invocation.inputs.items);
    free(invocation.filters.items);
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

int main(int argc, char **argv)
{
#ifdef M_ARENA_MAX
    /* We allocate seldom, and a heap for each thread would keep the most that each ever held. */
    mallopt(M_ARENA_MAX, 1);
#endif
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
    if (!command && access(name, F_OK) == 0)
        return fail(kt_fail(KT_BAD_USAGE, "a command comes first, as in 'kestrace report %s'", name));
    if (!command)
        return fail(kt_fail_unknown(&suggestion, "command"));
    return asks_for_help ? run(command, 2, (char *[]){argv[2], "--help", NULL})
                         : run(command, argc - 1, argv + 1);
}

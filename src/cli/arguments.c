#include "base/io/file.h"
#include "base/text/suggest.h"
#include "cli/cli.h"
#include "cli/hints.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define POSITIONAL 1
/* getopt_long() knows an option with no letter by this and its position among the command's. */
#define FIRST_POSITION 1024

/* A filter's option is numbered by its kind. */
enum {
    FILTER_OPTION = KT_FIRST_OPTION_NUMBER,
    LIMIT_OPTION = FILTER_OPTION + 64,
    TAIL,
    TS_OFFSET,
    FORMATS,
    KALLSYMS,
    VMLINUX,
    SYSROOT,
    SCHEMA,
    STM_ID,
    STM_HZ,
    NO_CACHE,
    NO_PAGER
};

static const struct kt_option event_options[] = {
    KT_OPTION_HEADING(
        "Selection (an event must pass each kind of option; repeats of one kind are alternatives):"),
    {'e', "event", "EVENT", "name, system:name, system, or a glob of these"},
    {'F', "filter", "FILTER", "'events: expression', as in 'sched_switch: prev_state == \"D\"'"},
    {'v', "invert", NULL,
     "leave out what the -F options after it match; if none follows, what all of them match, or "
     "with no -F, the -e events"},
    {0},
};

const struct kt_option narrowing_options[] = {
    {FILTER_OPTION + KT_FILTER_CPU, "cpu", "LIST", "such as 0,2,4-7"},
    {FILTER_OPTION + KT_FILTER_PID, "pid", "LIST", "the task that the event happened in"},
    {FILTER_OPTION + KT_FILTER_COMM, "comm", "GLOB", "that task's name at the time"},
    {FILTER_OPTION + KT_FILTER_BUFFER, "buffer", "NAME", "an instance, or 'top' for the main buffer"},
    {FILTER_OPTION + KT_FILTER_FROM, "from", "T", "seconds as 'info' prints them (or ticks), inclusive"},
    {FILTER_OPTION + KT_FILTER_TO, "to", "T", "exclusive"},
    {FILTER_OPTION + KT_FILTER_GREP, "grep", "PATTERN",
     "a Perl-style regular expression on the kernel's text of the event"},
    {LIMIT_OPTION, "limit", "N", "only the first N events"},
    {0},
};

static const struct kt_option tail_options[] = {
    {TAIL, "tail", "N", "only the last N events"},
    {0},
};

static const struct kt_option input_options[] = {
    KT_OPTION_HEADING("Input (trace.dat if none is named; - is standard input; several merge by time):"),
    {'i', "input", "FILE", "the same as naming FILE"},
    {TS_OFFSET, "ts-offset", "[FILE=]T",
     "add T to the times of FILE, or of the input named last; T is nanoseconds, or has a unit: "
     "1.5s, -20ms, 7us"},
    {FORMATS, "formats", "PATH",
     "for bare pages, STM captures and an unfinished perf.data: a trace.dat, a perf.data, a copy of tracefs or one format file, from the same boot"},
    {KALLSYMS, "kallsyms", "FILE", "the kernel's symbols, for an input that has none"},
    {VMLINUX, "vmlinux", "FILE", "the kernel's image, for a crash dump that lacks its symbols or its BTF"},
    {SYSROOT, "sysroot", "FOLDER", "the root of the traced machine's files, for perf.data's binaries"},
    {SCHEMA, "schema", "FILE", "a protobuf descriptor set, which names more of a Perfetto trace's events"},
    {STM_ID, "stm-id", "N", "the STM's trace id, in a CoreSight capture"},
    {STM_HZ, "stm-hz", "N", "the rate of its timestamps"},
    {'j', "threads", "N", "the default is one for each core"},
    {NO_CACHE, "no-cache", NULL, "neither read nor write an index in the cache folder"},
    {0},
};

static const struct kt_option common_options[] = {
    {NO_PAGER, "no-pager", NULL, "print straight to the terminal"},
    {'h', "help", NULL, "these options, and examples"},
    {0},
};

struct offset_option {
    const char *text;
    size_t inputs_before;
};

struct parsing {
    struct invocation *invocation;
    KT_VECTOR(const struct kt_option *) options;
    KT_VECTOR(struct option) long_options;
    struct kt_buffer letters;
    bool inverts, has_own_word;
    KT_VECTOR(struct offset_option) offsets;
};

const struct kt_option *next_option(const struct command *command, const struct kt_option *option)
{
    const struct kt_option *tables[] = {command->analysis ? command->analysis->options : NULL,
                                        command->options[0],
                                        command->options[1],
                                        command->options[2],
                                        command->options[3],
                                        command->selects ? event_options : NULL,
                                        command->selects ? narrowing_options : NULL,
                                        command->selects ? tail_options : NULL,
                                        command->opening != OPENS_NOTHING ? input_options : NULL,
                                        common_options};
    for (size_t i = 0; i < KT_COUNT(tables); i++) {
        for (const struct kt_option *row = tables[i]; row && row->id; row++) {
            if (!option)
                return row;
            option = row == option ? NULL : option;
        }
    }
    return NULL;
}

static kt_error *prepare_getopt(struct parsing *parsing)
{
    const struct command *command = parsing->invocation->command;
    kt_put_text(&parsing->letters, command->runs_program ? "+:" : "-:");
    for (const struct kt_option *option = NULL; (option = next_option(command, option));) {
        bool has_letter = option->id > 0 && option->id < KT_FIRST_OPTION_NUMBER;
        struct option known = {option->name, option->value ? required_argument : no_argument, NULL,
                               has_letter ? option->id : FIRST_POSITION + (int)parsing->options.count};
        KT_NEED(KT_PUSH(&parsing->options, option) &&
                (!option->name || KT_PUSH(&parsing->long_options, known)));
        if (has_letter)
            kt_put_format(&parsing->letters, "%c%s", option->id, option->value ? ":" : "");
    }
    KT_NEED(KT_PUSH(&parsing->long_options, (struct option){0}) && !parsing->letters.failed);
    return NULL;
}

static bool is_own_letter(const struct command *command, int letter)
{
    for (size_t i = 0; i < OWN_OPTION_TABLES; i++)
        for (const struct kt_option *option = command->options[i]; option && option->id; option++)
            if (option->id == letter)
                return true;
    return false;
}

kt_error *add_filter(struct invocation *invocation, kt_filter_kind kind, const char *text)
{
    KT_NEED(KT_PUSH(&invocation->filters, (struct kt_filter){kind, text, 0}));
    return NULL;
}

static kt_error *add_input(struct invocation *invocation, const char *path)
{
    if (invocation->command->opening != OPENS_NOTHING && kt_span_starts(kt_span_of(path), "net://"))
        return kt_fail(KT_BAD_USAGE,
                       "%s: lttng-live is not read; name the folder that the relay daemon writes", path);
    KT_NEED(KT_PUSH(&invocation->inputs, (struct input){path, NULL}));
    return NULL;
}

static kt_error *handle_word(struct parsing *parsing, const char *word)
{
    struct invocation *invocation = parsing->invocation;
    if (!invocation->command->first_word_is_own || parsing->has_own_word)
        return add_input(invocation, word);
    parsing->has_own_word = true;
    return invocation->command->handle_option(invocation, OWN_WORD, word);
}

static kt_error *handle_option(struct parsing *parsing, int option, const char *argument)
{
    struct invocation *invocation = parsing->invocation;
    const struct command *command = invocation->command;
    uint64_t number;
    const struct kt_option *declared =
        option >= FIRST_POSITION ? parsing->options.items[option - FIRST_POSITION] : NULL;
    option = declared ? declared->id : option;
    /* A command's own letters come before the shared ones. */
    if (!declared && is_own_letter(command, option))
        return command->handle_option(invocation, option, argument);
    switch (option) {
    case KT_SETTING:
        KT_NEED(KT_PUSH(&invocation->analysis_settings,
                        (struct kt_setting){declared->name, declared->value ? argument : NULL}));
        return NULL;
    case POSITIONAL:
        return handle_word(parsing, argument);
    case 'i':
        return add_input(invocation, argument);
    case FORMATS:
        invocation->open_options.formats = argument;
        return NULL;
    case KALLSYMS:
        invocation->open_options.kallsyms = argument;
        return NULL;
    case VMLINUX:
        invocation->open_options.vmlinux = argument;
        return NULL;
    case SYSROOT:
        invocation->open_options.sysroot = argument;
        return NULL;
    case SCHEMA:
        invocation->open_options.schema = argument;
        return NULL;
    case STM_ID:
        KT_TRY(kt_parse_count("--stm-id", argument, 1, 0x6f, &number));
        invocation->open_options.stm_id = (unsigned)number;
        return NULL;
    case STM_HZ:
        return kt_parse_count("--stm-hz", argument, 1, INT64_MAX, &invocation->open_options.stm_hz);
    case TS_OFFSET:
        KT_NEED(KT_PUSH(&parsing->offsets, (struct offset_option){argument, invocation->inputs.count}));
        return NULL;
    case 'j':
        KT_TRY(kt_parse_count("-j", argument, 1, KT_THREAD_LIMIT, &number));
        invocation->open_options.threads = (unsigned)number;
        return NULL;
    case NO_CACHE:
        invocation->open_options.no_cache = true;
        return NULL;
    case NO_PAGER:
        invocation->no_pager = true;
        return NULL;
    case 'v':
        parsing->inverts = true;
        return NULL;
    case 'e':
        return add_filter(invocation, KT_FILTER_EVENT, argument);
    case 'F':
        return add_filter(invocation, parsing->inverts ? KT_FILTER_NOT_EXPRESSION : KT_FILTER_EXPRESSION,
                          argument);
    case LIMIT_OPTION:
        return kt_parse_count("--limit", argument, 0, INT64_MAX, &invocation->query.limit);
    case TAIL:
        return kt_parse_count("--tail", argument, 0, INT64_MAX, &invocation->query.tail);
    default:
        if (option >= FILTER_OPTION && option < LIMIT_OPTION)
            return add_filter(invocation, (kt_filter_kind)(option - FILTER_OPTION), argument);
        return command->handle_option(invocation, option, argument);
    }
}

static kt_error *unknown_option(const struct parsing *parsing, const char *option)
{
    const char *command = parsing->invocation->command->name;
    const char *advice = advice_on_option(command, option);
    if (advice)
        return kt_fail(KT_BAD_USAGE, "no option '%s'; %s", option, advice);
    struct kt_suggestion suggestion = {kt_span_from(kt_span_of(option), 2), NULL, 0};
    for (size_t i = 0; suggestion.wanted.size && i + 1 < parsing->long_options.count; i++)
        kt_suggest(&suggestion, parsing->long_options.items[i].name);
    if (kt_likely_meant(&suggestion))
        return kt_fail(KT_BAD_USAGE, "no option '%s'; did you mean '--%s'?", option, suggestion.best);
    return kt_fail(KT_BAD_USAGE, "no option '%s'; see 'kestrace %s --help'", option, command);
}

static kt_error *bad_option(const struct parsing *parsing, int result, const char *word)
{
    if (result == ':')
        return kt_fail(KT_BAD_USAGE, "%s needs a value", word);
    if (optopt > 0 && optopt < FILTER_OPTION && word[1] != '-')
        return unknown_option(parsing, (char[]){'-', (char)optopt, '\0'});
    if (optopt)
        return kt_fail(KT_BAD_USAGE, word[1] == '-' ? "%s takes no value" : "%s holds an unknown option",
                       word);
    char option[64];
    snprintf(option, sizeof(option), "%.*s", (int)strcspn(word, "="), word);
    return unknown_option(parsing, option);
}

static size_t change_kind(struct invocation *invocation, kt_filter_kind from, kt_filter_kind to)
{
    size_t count = 0;
    for (size_t i = 0; i < invocation->filters.count; i++) {
        if (invocation->filters.items[i].kind == from) {
            invocation->filters.items[i].kind = to;
            count++;
        }
    }
    return count;
}

/* Before an -F, -v is trace-cmd's. Anywhere else it still has to mean something, so that order does not
 * matter. */
static kt_error *settle_inversion(struct invocation *invocation)
{
    if (change_kind(invocation, KT_FILTER_NOT_EXPRESSION, KT_FILTER_NOT_EXPRESSION) ||
        change_kind(invocation, KT_FILTER_EXPRESSION, KT_FILTER_NOT_EXPRESSION) ||
        change_kind(invocation, KT_FILTER_EVENT, KT_FILTER_NOT_EVENT))
        return NULL;
    return kt_fail(KT_BAD_USAGE, "-v needs an -F or -e option to invert");
}

static kt_error *assign_offset(struct invocation *invocation, struct offset_option offset)
{
    const char *equals = strrchr(offset.text, '=');
    struct input *inputs = invocation->inputs.items;
    if (!equals) {
        inputs[offset.inputs_before ? offset.inputs_before - 1 : 0].time_offset = offset.text;
        return NULL;
    }
    struct kt_suggestion suggestion = {{offset.text, (size_t)(equals - offset.text)}, NULL, 0};
    bool found = false;
    for (size_t i = 0; i < invocation->inputs.count; i++) {
        kt_suggest(&suggestion, inputs[i].path);
        if (kt_span_is(suggestion.wanted, inputs[i].path) ||
            kt_span_is(suggestion.wanted, kt_base_name(inputs[i].path))) {
            inputs[i].time_offset = equals + 1;
            found = true;
        }
    }
    return found ? NULL : kt_fail_unknown(&suggestion, "input");
}

/* A pipe is only taken for the input when there is no file by the usual name. */
static const char *default_input(void)
{
    struct stat status;
    bool piped = fstat(STDIN_FILENO, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISREG(status.st_mode));
    return piped && access("trace.dat", F_OK) != 0 ? "-" : "trace.dat";
}

static kt_error *parse(struct parsing *parsing, int argc, char **argv, bool *wants_help)
{
    struct invocation *invocation = parsing->invocation;
    const struct command *command = invocation->command;
    bool has_inputs = command->opening != OPENS_NOTHING;
    KT_TRY(prepare_getopt(parsing));
    const char *letters = kt_buffer_text(&parsing->letters);
    opterr = 0;
    for (int option, word = 1;
         (option = getopt_long(argc, argv, letters, parsing->long_options.items, NULL)) != -1;
         word = optind) {
        if ((*wants_help = option == 'h'))
            return NULL;
        KT_TRY(option == '?' || option == ':' ? bad_option(parsing, option, argv[word])
                                              : handle_option(parsing, option, optarg));
    }
    while (optind < argc)
        KT_TRY(handle_word(parsing, argv[optind++]));
    if (!invocation->inputs.count && has_inputs)
        KT_TRY(add_input(invocation, default_input()));
    for (size_t i = 0; i < parsing->offsets.count; i++)
        KT_TRY(assign_offset(invocation, parsing->offsets.items[i]));
    invocation->query.filters = invocation->filters.items;
    invocation->query.filter_count = invocation->filters.count;
    return parsing->inverts ? settle_inversion(invocation) : NULL;
}

kt_error *parse_arguments(struct invocation *invocation, int argc, char **argv, bool *wants_help)
{
    struct parsing parsing = {.invocation = invocation};
    invocation->query = (struct kt_query){.limit = KT_NO_LIMIT, .tail = KT_NO_LIMIT};
    invocation->open_options.size = sizeof(invocation->open_options);
    kt_error *error = parse(&parsing, argc, argv, wants_help);
    free(parsing.offsets.items);
    free((void *)parsing.options.items);
    free(parsing.long_options.items);
    kt_buffer_free(&parsing.letters);
    return error;
}

#include "base/io/file.h"
#include "base/text/suggest.h"
#include "cli/cli.h"
#include "cli/hints.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define OPTION_LIMIT 96
#define POSITIONAL 1

enum { TAIL = LIMIT_OPTION + 1, TS_OFFSET, FORMATS, STM_ID, STM_HZ, NO_CACHE, NO_PAGER };

const char selection_help[] =
    "Selection (an event must pass each kind of option; repeats of one kind are alternatives):\n"
    "  -e, --event EVENT    name, system:name, system, or a glob of these\n"
    "  -F, --filter FILTER  'events: expression', as in 'sched_switch: prev_state == \"D\"'\n"
    "  -v, --invert         leave out what the -F options after it match; if none follows,\n"
    "                       what all of them match, or with no -F, the -e events\n"
    "      --cpu LIST       such as 0,2,4-7\n"
    "      --pid LIST       the task that the event happened in\n"
    "      --comm GLOB      that task's name at the time\n"
    "      --buffer NAME    an instance, or 'top' for the main buffer\n"
    "      --from T         seconds as 'info' prints them (or ticks), inclusive\n"
    "      --to T           exclusive\n"
    "      --grep PATTERN   a Perl-style regular expression on the kernel's text of the event\n"
    "      --limit N        only the first N events\n"
    "      --tail N         only the last N events\n\n";

const char common_help[] =
    "Input (trace.dat if none is named; - is standard input; several merge by time):\n"
    "  -i, --input FILE     the same as naming FILE\n"
    "      --ts-offset [FILE=]T\n"
    "                       add T to the times of FILE, or of the input named last;\n"
    "                       T is nanoseconds, or has a unit: 1.5s, -20ms, 7us\n"
    "      --formats PATH   for bare pages and STM captures: a trace.dat, a copy of tracefs\n"
    "                       or one format file, from the same boot\n"
    "      --stm-id N       the STM's trace id, in a CoreSight capture\n"
    "      --stm-hz N       the rate of its timestamps\n"
    "  -j, --threads N      the default is one for each core\n"
    "      --no-cache       neither read nor write an index in the cache folder\n"
    "      --no-pager\n"
    "  -h, --help\n";

static const struct option input_options[] = {
    {"input", required_argument, NULL, 'i'},           {"threads", required_argument, NULL, 'j'},
    {"ts-offset", required_argument, NULL, TS_OFFSET}, {"formats", required_argument, NULL, FORMATS},
    {"stm-id", required_argument, NULL, STM_ID},       {"stm-hz", required_argument, NULL, STM_HZ},
    {"no-cache", no_argument, NULL, NO_CACHE},         {0},
};

static const struct option common_options[] = {
    {"no-pager", no_argument, NULL, NO_PAGER},
    {"help", no_argument, NULL, 'h'},
    {0},
};

static const struct option selection_options[] = {
    {"event", required_argument, NULL, 'e'}, {"filter", required_argument, NULL, 'F'},
    {"invert", no_argument, NULL, 'v'},      NARROWING_OPTIONS,
    {"tail", required_argument, NULL, TAIL}, {0},
};

struct offset_option {
    const char *text;
    size_t inputs_before;
};

struct parsing {
    struct invocation *invocation;
    struct option options[OPTION_LIMIT];
    size_t option_count;
    bool inverts, has_own_word;
    KT_VECTOR(struct offset_option) offsets;
};

kt_error *parse_count(const char *option, const char *text, uint64_t lowest, uint64_t highest,
                      uint64_t *count)
{
    struct kt_span rest = kt_span_of(text);
    bool is_hex = kt_span_starts(rest, "0x");
    if ((is_hex ? kt_span_parse_c_number(&rest, count) : kt_span_parse_digits(&rest, 10, count)) &&
        !rest.size && *count >= lowest && *count <= highest)
        return NULL;
    if (highest >= INT64_MAX)
        return kt_fail(KT_BAD_USAGE, "%s takes a whole number, not '%s'", option, text);
    return kt_fail(KT_BAD_USAGE, "%s takes a number from %" PRIu64 " to %" PRIu64 ", not '%s'", option,
                   lowest, highest, text);
}

static void add_options(struct parsing *parsing, const struct option *options)
{
    for (; options && options->name && parsing->option_count < OPTION_LIMIT - 1; options++)
        parsing->options[parsing->option_count++] = *options;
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
    /* A command's own letters come before the shared ones. */
    if (option < FILTER_OPTION && strchr(command->short_options, option))
        return command->handle_option(invocation, option, argument);
    switch (option) {
    case POSITIONAL:
        return handle_word(parsing, argument);
    case 'i':
        return add_input(invocation, argument);
    case FORMATS:
        invocation->open_options.formats = argument;
        return NULL;
    case STM_ID:
        KT_TRY(parse_count("--stm-id", argument, 1, 0x6f, &number));
        invocation->open_options.stm_id = (unsigned)number;
        return NULL;
    case STM_HZ:
        return parse_count("--stm-hz", argument, 1, INT64_MAX, &invocation->open_options.stm_hz);
    case TS_OFFSET:
        KT_NEED(KT_PUSH(&parsing->offsets, (struct offset_option){argument, invocation->inputs.count}));
        return NULL;
    case 'j':
        KT_TRY(parse_count("-j", argument, 1, KT_THREAD_LIMIT, &number));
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
        return parse_count("--limit", argument, 0, INT64_MAX, &invocation->query.limit);
    case TAIL:
        return parse_count("--tail", argument, 0, INT64_MAX, &invocation->query.tail);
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
    for (size_t i = 0; suggestion.wanted.size && i < parsing->option_count; i++)
        kt_suggest(&suggestion, parsing->options[i].name);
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
    char letters[OPTION_LIMIT];
    bool has_inputs = command->opening != OPENS_NOTHING;
    snprintf(letters, sizeof(letters), "%c:h%s%s%s", command->runs_program ? '+' : '-',
             command->short_options, has_inputs ? "i:j:" : "", command->selects ? "e:F:v" : "");
    add_options(parsing, command->long_options);
    add_options(parsing, command->selects ? selection_options : NULL);
    add_options(parsing, has_inputs ? input_options : NULL);
    add_options(parsing, common_options);
    opterr = 0;
    for (int option, word = 1; (option = getopt_long(argc, argv, letters, parsing->options, NULL)) != -1;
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
    return error;
}

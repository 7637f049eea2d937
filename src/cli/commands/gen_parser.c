#include "cli/cli.h"
#include "cli/output.h"
#include "cli/python_script.h"

#include "base/checksum.h"
#include "base/io/draft.h"
#include "base/io/file.h"
#include "engine/query/summary.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define SEAL_FORMAT "\n\n# Made by kestrace gen-parser, which replaces it until it is edited: %08x\n"
#define SCRIPT_LIMIT (64 * KT_MIB)

enum { ALL = FIRST_OWN_OPTION, API, FORCE };

struct settings {
    const char *path;
    bool takes_all, replaces;
    struct script_options script;
    KT_VECTOR(const kt_type *) types;
    struct kt_summary summary;
    struct kt_buffer text;
    struct kt_draft draft;
};

static const struct kt_option options[] = {
    {'o', "output", "FILE", "in place of generated-parser.py; - is standard output"},
    {'q', "quiet", NULL, "its methods print nothing"},
    {ALL, "all", NULL, "also the declared types that never occur"},
    {API, "api", "API", "kestrace (the default) or babeltrace"},
    {FORCE, "force", NULL, "replace a file that is not an unedited script of this command's"},
    {0},
};

static kt_error *handle_option(struct invocation *invocation, int option, const char *argument)
{
    struct settings *settings = invocation->settings;
    settings->path = option == 'o' ? argument : settings->path;
    settings->script.is_quiet |= option == 'q';
    settings->takes_all |= option == ALL;
    settings->replaces |= option == FORCE;
    if (option != API)
        return NULL;
    settings->script.for_babeltrace = strcmp(argument, "babeltrace") == 0;
    if (!settings->script.for_babeltrace && strcmp(argument, "kestrace") != 0)
        return kt_fail(KT_BAD_USAGE, "--api is kestrace or babeltrace, not '%s'", argument);
    return NULL;
}

static void seal(struct kt_buffer *text)
{
    kt_put_format(text, SEAL_FORMAT, kt_checksum(0, text->data, text->size));
}

/* Whether nobody's work would be lost with the file. */
static bool is_unedited(const char *path)
{
    struct kt_buffer old = {0}, sealed = {0};
    size_t seal_size = (size_t)snprintf(NULL, 0, SEAL_FORMAT, 0U);
    kt_error *error = kt_read_whole(path, SCRIPT_LIMIT, &old);
    if (old.size > seal_size) {
        kt_put(&sealed, old.data, old.size - seal_size);
        seal(&sealed);
    }
    bool is_same = !error && kt_span_equal(kt_buffer_since(&old, 0), kt_buffer_since(&sealed, 0));
    kt_error_free(error);
    kt_buffer_free(&old);
    kt_buffer_free(&sealed);
    return is_same;
}

static kt_error *check(struct invocation *invocation)
{
    struct settings *settings = invocation->settings;
    struct stat old, input;
    settings->path = settings->path ? settings->path : "generated-parser.py";
    if (strcmp(settings->path, "-") == 0 || stat(settings->path, &old) != 0)
        return NULL;
    for (size_t i = 0; i < invocation->inputs.count; i++)
        if (stat(invocation->inputs.items[i].path, &input) == 0 && input.st_dev == old.st_dev &&
            input.st_ino == old.st_ino)
            return kt_fail(KT_BAD_USAGE, "%s is an input, so it cannot be the script", settings->path);
    if (!S_ISREG(old.st_mode))
        return kt_fail(KT_SYSTEM, "%s is not a plain file, so it is not replaced", settings->path);
    if (settings->replaces || is_unedited(settings->path))
        return NULL;
    return kt_fail(KT_SYSTEM, "%s exists, and may hold your own work; --force replaces it", settings->path);
}

static kt_error *choose_types(struct invocation *invocation)
{
    struct settings *settings = invocation->settings;
    const kt_trace *trace = invocation->trace;
    KT_TRY(kt_summarise(&invocation->results, &settings->summary));
    for (size_t id = 0; id < trace->type_count; id++) {
        const kt_type *type = kt_trace_type(trace, id);
        bool is_declared =
            !type->is_stand_in && kt_selection_verdict(invocation->results.selection, type) != KT_DROP;
        if (settings->summary.tallies[type->source->index].by_type[type->index] ||
            (settings->takes_all && is_declared))
            KT_NEED(kt_type_load(type) && KT_PUSH(&settings->types, type));
    }
    if (!settings->types.count)
        kt_notice(&invocation->trace->notices, KT_WARNING,
                  "no selected event occurs, so the script has no handlers; --all adds the declared types");
    return NULL;
}

static kt_error *write_script(struct settings *settings)
{
    struct kt_draft *draft = &settings->draft;
    struct stat status;
    KT_TRY(kt_draft_begin(draft, settings->path, false, true));
    /* Whoever the umask lets read it may run it. */
    if (!kt_write_at(draft->fd, 0, settings->text.data, settings->text.size) ||
        fstat(draft->fd, &status) != 0 ||
        (fchmod(draft->fd, status.st_mode | (status.st_mode & 0444) >> 2) != 0 && errno != EPERM))
        return kt_fail_errno("cannot write %s", settings->path);
    return kt_draft_publish(draft);
}

static kt_error *run(struct invocation *invocation)
{
    struct settings *settings = invocation->settings;
    KT_TRY(choose_types(invocation));
    settings->script.is_narrowed = !kt_results_are_everything(&invocation->results);
    KT_TRY(
        put_python_script(&settings->text, settings->types.items, settings->types.count, settings->script));
    seal(&settings->text);
    KT_NEED(!settings->text.failed);
    if (strcmp(settings->path, "-") == 0)
        return output_write(kt_buffer_since(&settings->text, 0), invocation->output);
    return write_script(settings);
}

static void clean_up(struct invocation *invocation)
{
    struct settings *settings = invocation->settings;
    free((void *)settings->types.items);
    kt_summary_free(&settings->summary);
    kt_buffer_free(&settings->text);
    kt_draft_free(&settings->draft);
}

const struct command gen_parser_command = {
    .name = "gen-parser",
    .summary = "write a Python script with a method for each event type",
    .about = "Writes a Python script that is ready to edit: a class with a method for each event type of "
             "the trace, which binds each field to a variable and prints the event. Selection narrows the "
             "methods.",
    .options = {options},
    .examples = "kestrace gen-parser trace.dat && ./generated-parser.py trace.dat\n"
                "kestrace gen-parser lttng-trace -e 'sched_*' -q --api babeltrace -o sched.py\n",
    .selects = true,
    .settings_size = sizeof(struct settings),
    .handle_option = handle_option,
    .check = check,
    .run = run,
    .clean_up = clean_up,
};

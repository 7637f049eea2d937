/* The last part of an explanation: the commands that show its window and cut it out. */
#include "analysis/explain/words.h"

/* On each side of a span, so that a cut shows what is usual. */
#define NEIGHBOURS 6

enum { SHOW, CUT, AGAIN, COMMAND_COUNT };

void kt_put_shell_word(struct kt_buffer *out, const char *word)
{
    bool is_plain = *word;
    for (const char *at = word; *at; at++)
        is_plain &= kt_is_word(*at) || strchr("-+./,:@=", *at);
    kt_put_text(out, is_plain ? " " : " '");
    for (; *word; word++)
        kt_put_span(out, *word == '\'' ? kt_span_of("'\\''") : (struct kt_span){word, 1});
    kt_put_text(out, is_plain ? "" : "'");
}

static void put_inputs(struct kt_buffer *out, const struct kt_analysis_request *request)
{
    const char *words = kt_setting(request, "inputs");
    if (words)
        kt_put_text(out, words);
    for (size_t i = 0; !words && i < request->trace->source_count; i++)
        kt_put_shell_word(out, request->trace->sources[i].input.name);
}

/* The ones that decide what counts as evidence. */
static void put_evidence_options(struct kt_buffer *out, const struct kt_analysis_request *request)
{
    for (size_t i = 0; i < request->query.filter_count; i++) {
        if (request->query.filters[i].kind == KT_FILTER_BUFFER) {
            kt_put_text(out, " --buffer");
            kt_put_shell_word(out, request->query.filters[i].text);
        }
    }
    kt_put_text(out, kt_setting(request, "pinned") ? " --pinned" : "");
}

static kt_error *note_cpu(struct kt_map *seen, int32_t cpu, struct kt_buffer *out)
{
    if (cpu < 0 || kt_map_find(seen, (uint32_t)cpu))
        return NULL;
    kt_put_format(out, "%s%d", seen->count ? "," : " --cpu ", cpu);
    KT_NEED(kt_map_insert(seen, (uint32_t)cpu));
    return NULL;
}

static kt_error *put_cpus(struct kt_buffer *out, const struct kt_explanation *explanation,
                          struct kt_map *seen)
{
    KT_TRY(note_cpu(seen, explanation->stall.cpu, out));
    for (size_t i = 0; i < explanation->path.count; i++)
        KT_TRY(note_cpu(seen, explanation->path.items[i].cpu, out));
    for (size_t i = 0; i < explanation->wakers.count; i++)
        KT_TRY(note_cpu(seen, explanation->wakers.items[i], out));
    return NULL;
}

/* As a glob that matches it. */
static void put_span_name(struct kt_buffer *out, const char *name)
{
    char *glob = strdup(name);
    for (char *at = glob; at && *at; at++)
        *at = strchr("*[\\", *at) || (unsigned char)*at < ' ' ? '?' : *at;
    out->failed |= !glob;
    kt_put_text(out, " --span");
    kt_put_shell_word(out, glob ?: "");
    free(glob);
}

void kt_put_explain_command(struct kt_buffer *out, const struct kt_stall *stall,
                            const struct kt_analysis_request *request, const char *input)
{
    bool ticks = kt_trace_counts_ticks(request->trace);
    kt_put_text(out, "kestrace explain");
    if (input)
        kt_put_shell_word(out, input);
    else
        put_inputs(out, request);
    if (stall->kind == KT_STALL_SPAN)
        put_span_name(out, stall->name);
    else if (stall->pid > 0)
        kt_put_format(out, " --pid %d", stall->pid);
    if (stall->kind == KT_STALL_INTERVAL)
        kt_put_format(out, " --between %s..%s", kt_time_text(stall->start, ticks).text,
                      kt_time_text(stall->end, ticks).text);
    else
        kt_put_format(
            out, " --at %s",
            kt_time_text(stall->kind == KT_STALL_WAIT ? stall->start + stall->asleep / 2 : stall->start,
                         ticks)
                .text);
    for (const struct kt_setting *setting = request->settings;
         stall->kind == KT_STALL_SPAN && setting < request->settings + request->setting_count; setting++) {
        if (!kt_span_is_among(kt_span_of(setting->name), "syscalls activations start end key"))
            continue;
        kt_put_format(out, " --%s", setting->name);
        if (setting->value)
            kt_put_shell_word(out, setting->value);
    }
    put_evidence_options(out, request);
}

/* A trace.dat holds only the kernel's binary records, which are those that have print formats. */
static const char *cut_name(const kt_trace *trace)
{
    for (size_t i = 0; i < trace->source_count; i++)
        if (!trace->sources[i].dialect->print_format ||
            trace->sources[i].word_size != trace->sources[0].word_size ||
            trace->sources[i].big_endian != trace->sources[0].big_endian)
            return "stall.ctf";
    return "stall.dat";
}

struct window {
    int64_t from, cut_from, to;
};

static kt_error *write_commands(const struct kt_explanation *explanation,
                                const struct kt_analysis_request *request, const struct kt_answer *answer,
                                struct window window, struct kt_buffer *commands)
{
    const struct kt_stall *stall = &explanation->stall;
    const char *cut = cut_name(request->trace);
    struct kt_map cpus = {0};
    kt_put_text(&commands[SHOW], "kestrace report");
    put_inputs(&commands[SHOW], request);
    kt_put_format(&commands[SHOW], " -t --from %s --to %s",
                  kt_time_text(window.from, answer->counts_ticks).text,
                  kt_time_text(window.to, answer->counts_ticks).text);
    kt_error *error = put_cpus(&commands[SHOW], explanation, &cpus);
    kt_map_free(&cpus);
    kt_put_text(&commands[CUT], "kestrace convert");
    put_inputs(&commands[CUT], request);
    kt_put_format(&commands[CUT], " --from %s --to %s -o %s",
                  kt_time_text(window.cut_from, answer->counts_ticks).text,
                  kt_time_text(window.to, answer->counts_ticks).text, cut);
    kt_put_explain_command(&commands[AGAIN], stall, request, cut);
    return error;
}

static kt_error *add_commands(const struct kt_buffer *commands, struct window window,
                              struct kt_answer *answer)
{
    static const struct kt_column window_columns[] = {{"from_ns", "from", KT_COLUMN_TIME},
                                                      {"to_ns", "to", KT_COLUMN_TIME},
                                                      {"cut_from_ns", "cut from", KT_COLUMN_TIME}};
    static const struct kt_column line[] = {{"command", "command", KT_COLUMN_TEXT}};
    struct kt_table *bounds = KT_ADD_TABLE(answer, .name = "window", KT_COLUMNS(window_columns),
                                           .shape = KT_SHAPE_RECORD, .is_hidden = true);
    struct kt_table *list = KT_ADD_TABLE(answer, .name = "commands", KT_COLUMNS(line), .shape = KT_SHAPE_LIST,
                                         .title = "To see these events, cut them out, and explain the cut");
    KT_NEED(bounds && list);
    KT_TRY(KT_ADD_ROW(bounds, kt_integer_cell(window.from), kt_integer_cell(window.to),
                      kt_integer_cell(window.cut_from)));
    for (size_t i = 0; i < COMMAND_COUNT; i++) {
        KT_NEED(!commands[i].failed);
        KT_TRY(KT_ADD_ROW(list, kt_span_cell(kt_buffer_since(&commands[i], 0))));
    }
    return NULL;
}

kt_error *kt_say_commands(const struct kt_explanation *explanation, int64_t spacing,
                          const struct kt_analysis_request *request, struct kt_answer *answer)
{
    const struct kt_stall *stall = &explanation->stall;
    int64_t margin = kt_stall_margin(stall);
    int64_t reach =
        explanation->verdict.needs_usual ? KT_MIN(spacing, INT64_MAX / 2 / NEIGHBOURS) * NEIGHBOURS : 0;
    struct window window = {kt_clamped_add(explanation->shown_from, -margin),
                            kt_clamped_add(explanation->evidence_from, -margin - reach),
                            kt_clamped_add(KT_MAX(stall->end, stall->settles_at), margin + reach)};
    struct kt_buffer commands[COMMAND_COUNT] = {0};
    kt_error *error = write_commands(explanation, request, answer, window, commands);
    if (!error)
        error = add_commands(commands, window, answer);
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        kt_buffer_free(&commands[i]);
    return error;
}

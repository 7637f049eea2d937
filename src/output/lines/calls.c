#include "output/lines/calls.h"

#include "base/text/digits.h"
#include "base/text/escape.h"

#include <inttypes.h>

#define LAST_ERROR_NUMBER 4095
#define TASK_COLUMN 14
#define TASK_NAME_CUT 7

KT_HOT_INLINE int16_t depth_of(const kt_event *event)
{
    return kt_bounded_depth((int32_t)kt_event_role(event, KT_DEPTH));
}

static bool find_symbol(const kt_event *event, uint64_t address, struct kt_symbol *symbol)
{
    struct kt_source *source = event->type->source;
    return source->dialect->find_symbol && source->dialect->find_symbol(source, address, symbol);
}

/* 0 if the function is not known. */
static kt_error *function_start(struct kt_printer *printer, const kt_event *event, enum kt_role role,
                                uint64_t *start)
{
    uint64_t address = kt_event_role(event, role);
    uint64_t source = (uint64_t)event->type->source->index + 1;
    struct kt_map_slot *slot = kt_map_insert(&printer->function_starts, address);
    KT_NEED(slot);
    /* It holds the source that asked last, above the offset in the function plus one, or 0. */
    struct kt_symbol symbol;
    if (slot->number >> 32 != source)
        slot->number =
            source << 32 |
            (find_symbol(event, address, &symbol) && symbol.offset < UINT32_MAX ? symbol.offset + 1 : 0);
    *start = (uint32_t)slot->number ? address + 1 - (uint32_t)slot->number : 0;
    return NULL;
}

/* The function tracer records no depth, so trace-cmd indents a call under the outermost earlier call of its
 * caller. */
static kt_error *note_indent(struct kt_printer *printer, const kt_event *event, struct kt_call_state *state,
                             struct kt_line_state *line_state)
{
    uint64_t function = 0, caller = 0;
    KT_TRY(function_start(printer, event, KT_FUNCTION, &function));
    KT_TRY(function_start(printer, event, KT_CALLER, &caller));
    if (!function || !caller)
        return NULL;
    size_t depth = 0;
    while (depth < state->function_count && state->functions[depth] != caller)
        depth++;
    if (depth == state->function_count || depth == KT_CALL_DEPTH_LIMIT - 1)
        state->functions[depth = 0] = caller;
    state->functions[depth + 1] = function;
    state->function_count = KT_MAX(state->function_count, depth + 2);
    line_state->indent = (int16_t)depth;
    return NULL;
}

void kt_printer_expect_graph(struct kt_printer *printer, const kt_event *event)
{
    enum kt_fact_kind kind = event->type ? event->type->fact.kind : KT_FACT_NONE;
    if ((kind == KT_FACT_ENTRY || kind == KT_FACT_EXIT) && kt_shows_calls(printer))
        printer->any_graph = printer->graph_buffers[kt_event_buffer(event)] = true;
}

static void note_graph(const struct kt_line *line, struct kt_call_state *state,
                       struct kt_line_state *line_state)
{
    const kt_event *event = &line->event;
    enum kt_fact_kind kind = event->type->fact.kind;
    line_state->in_graph = true;
    line_state->changes_task = state->has_task && state->pid != event->pid;
    line_state->previous_pid = state->pid;
    line_state->previous_task = state->task;
    state->has_task = true;
    state->pid = event->pid;
    state->task = event->task;
    if (kind != KT_FACT_ENTRY && kind != KT_FACT_EXIT) {
        line_state->indent = (int16_t)(state->depth > 0 ? state->depth + 1 : 0);
        return;
    }
    int16_t depth = depth_of(event);
    uint64_t function = kt_event_role(event, KT_FUNCTION);
    bool opens = kind == KT_FACT_ENTRY && !line->exit;
    line_state->entry_unseen = state->functions[depth] != function;
    state->functions[depth] = opens ? function : 0;
    state->depth = (int16_t)(depth - !opens);
}

kt_error *kt_call_line_state(struct kt_printer *printer, const struct kt_line *line,
                             struct kt_line_state *line_state)
{
    const kt_event *event = &line->event;
    struct kt_call_state *state = &printer->calls[kt_stream_number(event->stream)];
    enum kt_fact_kind kind = event->type->fact.kind;
    if (kt_fact_is_call(kind) && !state->functions)
        KT_NEED(state->functions = KT_NEW(&printer->arena, uint64_t, KT_CALL_DEPTH_LIMIT));
    if (printer->options.style == KT_STYLE_TRACE_CMD)
        return kind == KT_FACT_CALL ? note_indent(printer, event, state, line_state) : NULL;
    kt_printer_expect_graph(printer, event);
    if (printer->graph_buffers[kt_event_buffer(event)] && kind != KT_FACT_CALL && kind != KT_FACT_STACK)
        note_graph(line, state, line_state);
    return NULL;
}

static void put_new_function(const kt_event *event, uint64_t address, bool with_module, struct kt_buffer *out)
{
    struct kt_symbol symbol;
    if (!find_symbol(event, address, &symbol)) {
        kt_put_text(out, "0x");
        kt_put_hex(out, address, 1);
        return;
    }
    kt_put_span(out, symbol.name);
    if (with_module && symbol.module.size)
        kt_put_format(out, " [%.*s]", (int)symbol.module.size, symbol.module.data);
}

/* For the memo of a function's name, by its address. */
KT_HOT_INLINE const void *function_question(const kt_type *type, bool with_module)
{
    return &type->fact.fields[with_module];
}

KT_HOT_INLINE void put_function(const kt_event *event, bool with_module, struct kt_buffer *out)
{
    uint64_t address = kt_event_role(event, KT_FUNCTION);
    const void *question = function_question(event->type, with_module);
    struct kt_memo *memo = kt_memo_for(event->scratch, question, address);
    if (kt_memo_recall(memo, question, address, out))
        return;
    size_t start = out->size;
    put_new_function(event, address, with_module, out);
    kt_memo_keep(memo, question, address, kt_buffer_since(out, start));
}

static bool put_arguments(const kt_event *event, struct kt_buffer *out)
{
    return event->type->arguments && event->type->source->dialect->put_arguments(event, out);
}

/* False if the event does not hold it. */
static bool read_role(const kt_event *event, enum kt_role role, uint64_t *number)
{
    kt_value value = kt_event_value(event, event ? event->type->fact.fields[role] : NULL);
    *number = value.as.u;
    return value.kind == KT_SIGNED || value.kind == KT_UNSIGNED;
}

/* An error number is decimal. The kernel also finds one in the low half alone, where a function returns an
 * int. */
static void put_result(const kt_event *exit, uint64_t result, bool as_kernel, struct kt_buffer *out)
{
    bool is_narrow = result <= UINT32_MAX && (as_kernel || exit->type->source->word_size == 4);
    int64_t error = (int64_t)(is_narrow ? kt_narrow(result, 4, true) : result);
    if (error < 0 && error >= -LAST_ERROR_NUMBER) {
        kt_put_signed(out, error);
        return;
    }
    kt_put_text(out, "0x");
    kt_put_hex(out, result, 1);
}

static void put_caller(const kt_event *event, uint64_t address, bool as_kernel, struct kt_buffer *out)
{
    struct kt_symbol symbol;
    kt_put_text(out, " <-");
    if (!as_kernel || !find_symbol(event, address, &symbol)) {
        put_new_function(event, address, false, out);
        return;
    }
    kt_put_span(out, symbol.name);
    kt_put_format(out, "+0x%" PRIx64 "/0x%" PRIx64, symbol.offset, symbol.size);
    if (symbol.module.size)
        kt_put_format(out, " [%.*s]", (int)symbol.module.size, symbol.module.data);
}

/* Linux 6.13 put "ret=" in place of "= ", when it added the caller. */
static const char *result_prefix(const struct kt_source *source)
{
    uint32_t release = source->kernel ? kt_version_number(kt_span_of(source->kernel)) : 0;
    return release && release < KT_VERSION_NUMBER(6, 13, 0) ? " = " : " ret=";
}

/* After the indent, a call whose kernel can record arguments, callers or results. */
__attribute__((noinline)) static void put_detailed_call(const struct kt_line *line, bool as_kernel,
                                                        struct kt_buffer *out)
{
    const kt_event *event = &line->event;
    bool is_exit = event->type->fact.kind == KT_FACT_EXIT;
    const kt_event *exit = is_exit ? event : line->exit;
    uint64_t caller, result;
    bool has_caller = read_role(event, KT_CALLER, &caller), has_result = read_role(exit, KT_RESULT, &result);
    bool names_exit = is_exit && as_kernel && (has_result || line->line_state->entry_unseen);
    bool has_comment = has_caller || names_exit || (as_kernel && has_result);
    if (!is_exit) {
        put_function(event, as_kernel, out);
        kt_put(out, "()", put_arguments(event, out) ? 0 : 2);
    }
    kt_put_text(out, is_exit ? "}" : exit ? ";" : as_kernel ? " {" : "");
    kt_put(out, " /* ", has_comment ? 3 + names_exit : 0);
    if (names_exit)
        put_function(event, true, out);
    if (has_caller)
        put_caller(event, caller, as_kernel, out);
    if (has_result && as_kernel) {
        kt_put_text(out, result_prefix(event->type->source));
        put_result(exit, result, true, out);
    }
    kt_put(out, " */", has_comment ? 3 : 0);
    kt_put(out, " {", exit || as_kernel ? 0 : 2);
    if (has_result && !as_kernel) {
        kt_put_text(out, " (ret=");
        put_result(exit, result, false, out);
        kt_put_char(out, ')');
    }
}

KT_HOT_INLINE bool is_detailed(const kt_type *type)
{
    return (uintptr_t)type->arguments | (uintptr_t)type->fact.fields[KT_CALLER] |
           (uintptr_t)type->fact.fields[KT_RESULT];
}

static bool find_role(const kt_type *type, enum kt_role role, uint32_t size, uint32_t *offset)
{
    const kt_field *field = type->fact.fields[role];
    *offset = field ? field->offset : 0;
    return field && kt_field_is_direct(field) && field->size == size &&
           field->big_endian == KT_HOST_BIG_ENDIAN;
}

void kt_find_call_form(const kt_type *type, struct kt_call_form *form)
{
    form->question = function_question(type, false);
    form->is_exit = type->fact.kind == KT_FACT_EXIT;
    form->is_plain = (form->is_exit || type->fact.kind == KT_FACT_ENTRY) && !is_detailed(type) &&
                     find_role(type, KT_FUNCTION, 8, &form->function_at) &&
                     find_role(type, KT_DEPTH, 4, &form->depth_at) &&
                     (!form->is_exit || (find_role(type, KT_ENTRY_TIME, 8, &form->entry_time_at) &&
                                         find_role(type, KT_EXIT_TIME, 8, &form->exit_time_at)));
    /* An entry has no times, and so a duration of 0. */
    if (!form->is_exit)
        form->entry_time_at = form->exit_time_at = form->function_at;
}

/* From the duration column on. */
KT_HOT_INLINE void put_nested_call(const struct kt_line *line, bool as_kernel, struct kt_buffer *out)
{
    const kt_event *event = &line->event;
    bool is_exit = event->type->fact.kind == KT_FACT_EXIT;
    const kt_event *exit = is_exit ? event : line->exit;
    uint64_t duration = exit ? kt_event_role(exit, KT_EXIT_TIME) - kt_event_role(exit, KT_ENTRY_TIME) : 0;
    char *at = kt_buffer_reserve(out, KT_CALL_START_ROOM);
    if (!at)
        return;
    kt_buffer_commit(out, kt_write_call_start(at, exit, duration, depth_of(event), as_kernel));
    if (KT_UNLIKELY(is_detailed(event->type) || (line->exit && is_detailed(line->exit->type)))) {
        put_detailed_call(line, as_kernel, out);
    } else if (!is_exit) {
        put_function(event, as_kernel, out);
        if ((at = kt_buffer_reserve(out, 4)))
            kt_buffer_commit(out, (char *)mempcpy(at, line->exit ? "(); " : "() {", 4) - !!line->exit);
    } else if (as_kernel && line->line_state->entry_unseen) {
        kt_put_text(out, "} /* ");
        put_function(event, true, out);
        kt_put_text(out, " */");
    } else {
        kt_put_char(out, '}');
    }
}

void kt_put_short_call(const struct kt_line *line, struct kt_buffer *out)
{
    if (line->event.type->fact.kind != KT_FACT_CALL) {
        put_nested_call(line, false, out);
        return;
    }
    kt_put_repeated(out, ' ', (ptrdiff_t)3 * line->line_state->indent);
    put_function(&line->event, false, out);
    put_arguments(&line->event, out);
}

static void put_centred_task(const kt_event *event, struct kt_buffer *out)
{
    /* Any address that is this task's alone serves as the question. */
    const char *name = kt_shown_task(event), *question = name + 1;
    struct kt_memo *memo = kt_memo_for(event->scratch, question, (uint32_t)event->pid);
    if (kt_memo_recall(memo, question, (uint32_t)event->pid, out))
        return;
    char digits[KT_NUMBER_MAX + 8];
    struct kt_span pid = {digits, (size_t)(kt_write_signed(digits, event->pid) - digits)};
    size_t start = out->size, size = strnlen(name, TASK_NAME_CUT);
    ptrdiff_t spare = TASK_COLUMN - (ptrdiff_t)(size + 1 + pid.size);
    kt_put_repeated(out, ' ', spare / 2);
    kt_put_one_line(out, (struct kt_span){name, size});
    kt_put_char(out, '-');
    kt_put_span(out, pid);
    kt_put_repeated(out, ' ', spare - spare / 2);
    kt_memo_keep(memo, question, (uint32_t)event->pid, kt_buffer_since(out, start));
}

static void put_padded(struct kt_buffer *out, uint64_t number, unsigned width)
{
    char digits[KT_NUMBER_MAX + 8];
    ptrdiff_t size = kt_write_unsigned(digits, number) - digits;
    kt_put_repeated(out, ' ', (ptrdiff_t)width - size);
    kt_put(out, digits, (size_t)size);
}

static void put_cpu(const struct kt_printer *printer, const kt_event *event, struct kt_buffer *out)
{
    put_padded(out, (uint32_t)event->stream->cpu,
               1 + printer->streams[kt_stream_number(event->stream)].cpu_digits);
    kt_put_text(out, ") ");
}

/* Here the kernel cuts the time instead of rounding it. */
static void put_columns(const struct kt_printer *printer, const kt_event *event, struct kt_buffer *out)
{
    uint64_t time = event->time < 0 ? -(uint64_t)event->time : (uint64_t)event->time;
    kt_put_span(out, printer->streams[kt_stream_number(event->stream)].label);
    if (event->time < 0)
        kt_put_char(out, '-');
    put_padded(out, time / KT_NS_PER_SECOND, event->time < 0 ? 0 : 5);
    char *at = kt_buffer_reserve(out, 16);
    if (at) {
        *at = '.';
        at = kt_write_fixed(at + 1, (uint32_t)(time % KT_NS_PER_SECOND / 1000), 6);
        at = printer->options.nanoseconds ? kt_write_fixed(at, (uint32_t)(time % 1000), 3) : at;
        kt_buffer_commit(out, mempcpy(at, " |  ", 4));
    }
    put_cpu(printer, event, out);
    put_centred_task(event, out);
    kt_put_text(out, " | ");
}

static void put_task_change(const struct kt_printer *printer, const struct kt_line *line,
                            struct kt_buffer *out)
{
    static const char rule[] = " ------------------------------------------\n";
    kt_event before = line->event;
    before.pid = line->line_state->previous_pid;
    before.task = line->line_state->previous_task;
    kt_put_text(out, rule);
    put_cpu(printer, &line->event, out);
    put_centred_task(&before, out);
    kt_put_text(out, " => ");
    put_centred_task(&line->event, out);
    kt_put_char(out, '\n');
    kt_put_text(out, rule);
    kt_put_char(out, '\n');
}

static void put_comment(const struct kt_line *line, struct kt_buffer *out)
{
    const kt_event *event = &line->event;
    struct kt_buffer *text = &event->scratch->text;
    text->size = 0;
    if (!event->type->self_named)
        kt_put_format(text, "%s: ", event->type->name);
    kt_event_put_text(event, text);
    struct kt_span comment = kt_buffer_since(text, 0), message = kt_span_after(comment, ": ");
    kt_put_text(out, "              |  ");
    kt_put_repeated(out, ' ', (ptrdiff_t)2 * line->line_state->indent);
    kt_put_text(out, "/* ");
    kt_put_span(out, event->type->fact.kind == KT_FACT_MESSAGE && message.data ? message : comment);
    kt_put_text(out, " */");
}

void kt_put_graph_lines(const struct kt_printer *printer, const struct kt_line *line, struct kt_buffer *out)
{
    const kt_event *event = &line->event;
    struct kt_source *source = event->type->source;
    bool enters = event->type->fact.kind == KT_FACT_ENTRY,
         leaves = event->type->fact.kind == KT_FACT_EXIT || line->exit;
    bool is_interrupt = (enters || leaves) && source->dialect->is_interrupt_entry &&
                        source->dialect->is_interrupt_entry(source, kt_event_role(event, KT_FUNCTION));
    if (line->line_state->changes_task)
        put_task_change(printer, line, out);
    if (is_interrupt && enters) {
        put_columns(printer, event, out);
        kt_put_text(out, "  ==========> |\n");
    }
    put_columns(printer, event, out);
    if (enters || leaves)
        put_nested_call(line, true, out);
    else
        put_comment(line, out);
    kt_put_char(out, '\n');
    if (is_interrupt && leaves) {
        put_columns(printer, event, out);
        kt_put_text(out, "  <========== |\n");
    }
}

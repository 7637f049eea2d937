#include "formats/ftrace/own_events.h"

#include "base/text/digits.h"
#include "formats/ftrace/btf/arguments.h"
#include "formats/ftrace/constants.h"
#include "formats/ftrace/printfmt/pointer.h"
#include "formats/ftrace/system_calls.h"

#include <inttypes.h>

#define TRAMPOLINE INT32_MAX

#define SWITCH_FORMAT(arrow)                                                          \
    "\" %7d:%3d:%c " arrow " [%03d] %7d:%3d:%c %s\", REC->prev_pid, REC->prev_prio, " \
    "\"RSDTtXZPI\"[REC->prev_state], REC->next_cpu, REC->next_pid, REC->next_prio, "  \
    "\"RSDTtXZPI\"[REC->next_state], __task_name(REC->next_pid)"

/* Kernels whose clock cannot be read in an NMI record no total, and print none. */
#define HWLAT_FORMAT(count_text, count_argument)                                                             \
    "\"#%-5u inner/outer(us): %4llu/%-5llu ts:%lld.%09ld" count_text "%s\", REC->seqnum, REC->duration, "    \
    "REC->outer_duration, REC->tv_sec, REC->tv_nsec" count_argument ", ({ "                                  \
    "const char *text = trace_seq_buffer_ptr(p); "                                                           \
    "if (REC->nmi_count && REC->nmi_total_ts) trace_seq_printf(p, \" nmi-total:%llu\", REC->nmi_total_ts); " \
    "if (REC->nmi_count) trace_seq_printf(p, \" nmi-count:%u\", REC->nmi_count); text; })"

#define CALLER                                                         \
    "REC->parent_ip ? ({ const char *text = trace_seq_buffer_ptr(p); " \
    "trace_seq_printf(p, \" <-%s\", __function(REC->parent_ip)); text; }) : \"\""

#define AVAILABLE "((REC->runtime - REC->noise) * 10000000 / REC->runtime)"

static const struct {
    const char *event, *format;
} tracer_formats[] = {
    {"function", "\"%s%s%s\", __function(REC->ip), __arguments(REC->args), " CALLER},
    {"function", "\"%s%s\", __function(REC->ip), " CALLER},
    {"func_repeats",
     "\"%s <-%s (repeats: %u, last_ts:%s)\", __function(REC->ip), __function(REC->parent_ip), "
     "REC->count, __time_before((u64)REC->top_delta_ts << 32 | REC->bottom_delta_ts)"},
    {"print", "\"%s: %s\", __function(REC->ip), REC->buf"},
    {"bputs", "\"%s: %s\", __function(REC->ip), REC->str"},
    {"bprint", "\"%s: %s\", __function(REC->ip), __bprint(REC->fmt, REC->buf)"},
    {"raw_data",
     "\"# %x buf:%s%s\", REC->id, __size(REC->buf) ? \" \" : \"\", __print_hex(REC->buf, __size(REC->buf))"},
    {"kernel_stack", "\"<stack trace>%s\", __kernel_stack(REC->caller, REC->size)"},
    {"kernel_stack", "\"<stack trace>%s\", __kernel_stack(REC->caller, 0)"},
    {"user_stack", "\"<user stack trace>%s\", __user_stack(REC->caller)"},
    {"context_switch", SWITCH_FORMAT("==>")},
    {"wakeup", SWITCH_FORMAT("  +")},
    {"hwlat", HWLAT_FORMAT(" count:%d", ", REC->count")},
    {"hwlat", HWLAT_FORMAT("", "")},
    {"osnoise", "\"%llu %10llu %3llu.%05llu %7llu %6u %6u %6u %6u %6u\", REC->runtime, REC->noise, " AVAILABLE
                " / 100000, " AVAILABLE " % 100000, REC->max_sample, REC->hw_count, REC->nmi_count, "
                "REC->irq_count, REC->softirq_count, REC->thread_count"},
    {"timerlat",
     "\"#%-5u context %6s timer_latency %9llu ns\", REC->seqnum, "
     "REC->context == 0 ? \"irq\" : REC->context == 1 ? \"thread\" : \"user-ret\", REC->timer_latency"},
};

static const char *tracer_format(const kt_type *type, unsigned attempt)
{
    for (size_t i = 0; strcmp(type->system, "ftrace") == 0 && i < KT_COUNT(tracer_formats); i++)
        if (strcmp(tracer_formats[i].event, type->name) == 0 && attempt-- == 0)
            return tracer_formats[i].format;
    return NULL;
}

bool kt_is_self_named(const kt_type *type)
{
    return tracer_format(type, 0) || kt_is_system_call(type);
}

void kt_put_in_format(struct kt_buffer *out, struct kt_span name)
{
    for (const char *at = name.data; at < name.data + name.size; at++) {
        kt_put_text(out, *at == '%' ? "%" : *at == '"' || *at == '\\' ? "\\" : "");
        kt_put_char(out, *at);
    }
}

static void put_replaced(struct kt_buffer *out, struct kt_span text, const char *old, const char *new)
{
    for (struct kt_span rest; (rest = kt_span_after(text, old)).data; text = rest) {
        kt_put(out, text.data, text.size - rest.size - strlen(old));
        kt_put_text(out, new);
    }
    kt_put_span(out, text);
}

/* The declared format is right but for the place, which it starts with, and for strings that could not be
 * read. */
static bool put_probe(struct kt_span declared, struct kt_buffer *out)
{
    static const struct {
        const char *text, *arguments, *our_text, *our_arguments;
    } places[] = {
        {"\"(%lx)", "\", REC->__probe_ip", "\"(%s)", "\", __probed(REC->__probe_ip, 1)"},
        {"\"(%lx <- %lx)", "\", REC->__probe_func, REC->__probe_ret_ip", "\"(%s <- %s)",
         "\", __probed(REC->__probe_ret_ip, 1), __probed(REC->__probe_func, 0)"},
    };
    for (size_t i = 0; i < KT_COUNT(places); i++) {
        struct kt_span rest = kt_span_after(declared, places[i].arguments);
        if (!rest.data || !kt_span_starts(declared, places[i].text))
            continue;
        declared.size -= rest.size + strlen(places[i].arguments);
        kt_put_text(out, places[i].our_text);
        put_replaced(out, kt_span_from(declared, strlen(places[i].text)), "\\\"%s\\\"", "%s");
        kt_put_text(out, places[i].our_arguments);
        put_replaced(out, rest, "__get_str(", "__get_probed_str(");
        return true;
    }
    return false;
}

/* With no name of its own, it takes its event's. False unless just one event has that. */
static bool put_namesake(const kt_type *probe, struct kt_buffer *out)
{
    const kt_type *found = NULL;
    for (const kt_type *type = probe->source->types; type < probe->source->types + probe->source->type_count;
         type++) {
        if (type == probe || strcmp(type->name, probe->name) != 0)
            continue;
        if (found)
            return false;
        found = type;
    }
    if (found)
        kt_put_format(out, "%s/%s=%s.%s\n", probe->system, probe->name, found->system, found->name);
    return found;
}

/* Neither its records nor its format tell which event it is attached to. */
static bool put_event_probe(const kt_type *type, struct kt_span declared, struct kt_buffer *used,
                            struct kt_buffer *out)
{
    size_t start = used->size;
    struct kt_span event = kt_constant_probed_event(type, used), rest = kt_span_from(declared, 1);
    if ((!event.data && strcmp(type->system, "eprobes") != 0) || !kt_span_starts(declared, "\"") ||
        kt_span_starts(rest, "("))
        return false;
    if (!event.data && put_namesake(type, used))
        event = kt_span_after(kt_buffer_since(used, start), "=");
    kt_put_text(out, "\"(");
    kt_put_in_format(out, event.data ? kt_span_trim(event) : kt_span_of(KT_UNKNOWN_TEXT));
    kt_put_char(out, ')');
    struct kt_span arguments = kt_span_after(rest, "\", ");
    rest.size -= arguments.size;
    put_replaced(out, rest, "\\\"%s\\\"", "%s");
    if (arguments.data)
        put_replaced(out, arguments, "__get_str(", "__get_probed_str(");
    return true;
}

/* The declared format has commas between the fields, which the kernel does not print. */
static void put_synthetic(const kt_type *type, struct kt_span declared, struct kt_buffer *out)
{
    const kt_field *first = type->fields + type->common_count, *end = type->fields + type->field_count;
    struct kt_span rest = kt_span_from(declared, 1), conversions = kt_span_cut(&rest, '"');
    kt_put_char(out, '"');
    for (const kt_field *field = first; field < end; field++) {
        struct kt_span piece = kt_span_trim(kt_span_cut(&conversions, ','));
        kt_put_text(out, field > first ? " " : "");
        if (field->kind == KT_ARRAY)
            kt_put_format(out, "%s=STACK:\\n%%s", field->name);
        else if (field->kind == KT_STRING)
            kt_put_format(out, "%s=%%s", field->name);
        else
            kt_put_span(out, piece);
    }
    kt_put_char(out, '"');
    for (const kt_field *field = first; field < end; field++)
        kt_put_format(out, field->kind == KT_ARRAY ? ", __saved_stack(REC->%s)" : ", REC->%s", field->name);
}

bool kt_put_own_format(const kt_type *type, unsigned attempt, struct kt_buffer *used, struct kt_buffer *out)
{
    struct kt_span declared = ((const struct kt_ftrace_type *)type->format_data)->print_format;
    const char *format = tracer_format(type, attempt);
    if (format) {
        kt_put_text(out, format);
    } else if (attempt) {
        return false;
    } else if (kt_is_system_call(type)) {
        kt_put_system_call_format(type, out);
    } else if (strcmp(type->system, "synthetic") == 0) {
        put_synthetic(type, declared, out);
    } else {
        return put_probe(declared, out) || put_event_probe(type, declared, used, out);
    }
    return true;
}

static void put_function(struct kt_ftrace *ftrace, uint64_t address, struct kt_buffer *out)
{
    struct kt_symbol symbol;
    if (!address)
        kt_put_char(out, '0');
    else if (kt_symbols_find(kt_ftrace_symbols(ftrace), address, &symbol))
        kt_put_span(out, symbol.name);
    else
        kt_put_format(out, "0x%08" PRIx64, address);
}

bool kt_put_function(const struct kt_helper_call *call, struct kt_buffer *out)
{
    put_function(call->ftrace, call->arguments[0].bits, out);
    return true;
}

bool kt_put_arguments(const struct kt_helper_call *call, struct kt_buffer *out)
{
    kt_arguments_put(call->evaluation->event, out);
    return true;
}

/* (address, with offset). A uprobe's address is in no kernel function. */
bool kt_put_probed(const struct kt_helper_call *call, struct kt_buffer *out)
{
    int32_t width = -1;
    struct kt_symbol symbol;
    bool found = kt_symbols_find(kt_ftrace_symbols(call->ftrace), call->arguments[0].bits, &symbol);
    if (!found || call->arguments[1].bits)
        return kt_put_pointer(call->ftrace, kt_span_of("S"), &width, call->arguments[0], out);
    kt_put_span(out, symbol.name);
    return true;
}

bool kt_put_probed_string(const struct kt_helper_call *call, struct kt_buffer *out)
{
    struct kt_span string = call->arguments[0].memory;
    if (string.size)
        kt_put_format(out, "\"%.*s\"", (int)string.size, string.data);
    else
        kt_put_text(out, "(fault)");
    return true;
}

/* The caller at `index`, or 0 past the end. */
static uint64_t caller_at(const struct kt_helper_call *call, size_t index)
{
    size_t size = call->ftrace->long_size;
    struct kt_span callers = call->arguments[0].memory;
    uint64_t address = index < callers.size / size
                           ? kt_load(callers.data + index * size, size, call->ftrace->big_endian)
                           : 0;
    return kt_narrow(~address, size, false) ? address : 0;
}

bool kt_put_kernel_stack(const struct kt_helper_call *call, struct kt_buffer *out)
{
    struct kt_ftrace *ftrace = call->ftrace;
    uint64_t count = call->arguments[1].bits ? call->arguments[1].bits : UINT64_MAX, address;
    for (size_t i = 0; i < count && (address = caller_at(call, i)); i++) {
        kt_put_text(out, "\n => ");
        struct kt_memo *memo = kt_memo_for(call->evaluation->event->scratch, ftrace, address);
        if (kt_memo_recall(memo, ftrace, address, out))
            continue;
        size_t start = out->size;
        if (address == TRAMPOLINE)
            kt_put_text(out, "[FTRACE TRAMPOLINE]");
        else
            put_function(ftrace, address, out);
        kt_memo_keep(memo, ftrace, address, kt_buffer_since(out, start));
    }
    return true;
}

/* The kernel has no names for these, but our recorder adds them: see formats/tracedat/writer/user_symbols.h.
 */
bool kt_put_user_stack(const struct kt_helper_call *call, struct kt_buffer *out)
{
    uint64_t address;
    for (size_t i = 0; (address = caller_at(call, i)); i++) {
        struct kt_symbol symbol;
        if (!kt_symbols_find(kt_ftrace_symbols(call->ftrace), address, &symbol) || !symbol.module.size) {
            kt_put_format(out, "\n =>  <%0*" PRIx64 ">", 2 * (int)call->ftrace->long_size, address);
            continue;
        }
        kt_put_format(out, "\n => %.*s", (int)symbol.name.size, symbol.name.data);
        if (symbol.offset)
            kt_put_format(out, "+0x%" PRIx64, symbol.offset);
        kt_put_format(out, " [%.*s]", (int)symbol.module.size, symbol.module.data);
    }
    return true;
}

bool kt_put_saved_stack(const struct kt_helper_call *call, struct kt_buffer *out)
{
    int32_t width = -1;
    for (size_t i = 0; caller_at(call, i); i++) {
        kt_put_text(out, "=> ");
        kt_put_pointer(call->ftrace, kt_span_of("S"), &width, kt_number(caller_at(call, i)), out);
        kt_put_char(out, '\n');
    }
    return true;
}

bool kt_put_task_name(const struct kt_helper_call *call, struct kt_buffer *out)
{
    int32_t pid = (int32_t)call->arguments[0].bits;
    const char *name = pid ? kt_task_saved_name(&call->ftrace->source->task_names, pid) : "<idle>";
    kt_put_text(out, name ? name : "<...>");
    return true;
}

bool kt_put_time_before(const struct kt_helper_call *call, struct kt_buffer *out)
{
    const kt_event *event = call->evaluation->event;
    uint64_t time = (uint64_t)event->time - call->arguments[0].bits, microseconds = (time + 500) / 1000;
    if (event->stream->counts_ticks)
        kt_put_format(out, " %12" PRIu64, time);
    else
        kt_put_format(out, " %5" PRIu64 ".%06" PRIu64, microseconds / 1000000, microseconds % 1000000);
    return true;
}

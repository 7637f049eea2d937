#include "formats/ftrace/own_events.h"

#include "base/text/digits.h"
#include "formats/ftrace/printfmt/pointer.h"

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

#define AVAILABLE "((REC->runtime - REC->noise) * 10000000 / REC->runtime)"

static const struct {
    const char *event, *format;
} tracer_formats[] = {
    {"function",
     "\"%s%s\", __function(REC->ip), REC->parent_ip ? ({ const char *text = trace_seq_buffer_ptr(p); "
     "trace_seq_printf(p, \" <-%s\", __function(REC->parent_ip)); text; }) : \"\""},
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

static const char *system_call_name(const kt_type *type, const char *prefix)
{
    bool is_one = strcmp(type->system, "syscalls") == 0 && kt_span_starts(kt_span_of(type->name), prefix);
    return is_one ? type->name + strlen(prefix) : NULL;
}

bool kt_is_self_named(const kt_type *type)
{
    return tracer_format(type, 0) || system_call_name(type, "sys_enter_") ||
           system_call_name(type, "sys_exit_");
}

/* Names come from the trace, so nothing in them may end the string or start a conversion. */
static void put_in_format(struct kt_buffer *out, const char *name)
{
    for (; *name; name++) {
        kt_put_text(out, *name == '%' ? "%" : *name == '"' || *name == '\\' ? "\\" : "");
        kt_put_char(out, *name);
    }
}

static void put_system_call_entry(const kt_type *type, const char *name, struct kt_buffer *out)
{
    /* The first field is the call's number. */
    const kt_field *first = type->fields + type->common_count + 1, *end = type->fields + type->field_count;
    kt_put_text(out, "\"sys_");
    put_in_format(out, name);
    kt_put_char(out, '(');
    for (const kt_field *field = first; field < end; field++)
        if (kt_field_is_direct(field))
            kt_put_format(out, "%s%s: %%lx", field > first ? ", " : "", field->name);
    kt_put_text(out, ")\"");
    for (const kt_field *field = first; field < end; field++)
        if (kt_field_is_direct(field))
            kt_put_format(out, ", REC->%s", field->name);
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

bool kt_put_own_format(const kt_type *type, unsigned attempt, struct kt_buffer *out)
{
    struct kt_span declared = ((const struct kt_ftrace_type *)type->format_data)->print_format;
    const char *format = tracer_format(type, attempt), *name;
    if (format) {
        kt_put_text(out, format);
    } else if (attempt) {
        return false;
    } else if ((name = system_call_name(type, "sys_enter_"))) {
        put_system_call_entry(type, name, out);
    } else if ((name = system_call_name(type, "sys_exit_"))) {
        kt_put_text(out, "\"sys_");
        put_in_format(out, name);
        kt_put_text(out, " -> 0x%lx\", REC->ret");
    } else if (strcmp(type->system, "synthetic") == 0) {
        put_synthetic(type, declared, out);
    } else {
        return put_probe(declared, out);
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

bool kt_put_user_stack(const struct kt_helper_call *call, struct kt_buffer *out)
{
    for (size_t i = 0; caller_at(call, i); i++)
        kt_put_format(out, "\n =>  <%0*" PRIx64 ">", 2 * (int)call->ftrace->long_size, caller_at(call, i));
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

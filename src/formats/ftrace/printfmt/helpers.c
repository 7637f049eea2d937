#include "formats/ftrace/printfmt/helpers.h"

#include "base/text/digits.h"
#include "formats/ftrace/own_events.h"
#include "formats/ftrace/printfmt/pointer.h"
#include "formats/ftrace/system_calls.h"

enum { DUMP_WITH_ADDRESS = 1, DUMP_WITH_OFFSET = 2 };

static void put_string(struct kt_buffer *out, struct kt_print_operand string)
{
    if (string.state == KT_OPERAND_MEMORY)
        kt_put(out, string.memory.data, strnlen(string.memory.data, string.memory.size));
}

/* Steps to the next pair whose value we know. A null name ends the table. */
static bool next_pair(const struct kt_helper_call *call, const struct kt_node **pair, size_t size,
                      uint64_t *value, struct kt_print_operand *name)
{
    while (*pair && (*pair)->kind == KT_NODE_LIST && (*pair)->a && (*pair)->a->next) {
        struct kt_print_operand key = kt_evaluate(call->evaluation, (*pair)->a);
        *name = kt_evaluate(call->evaluation, (*pair)->a->next);
        *value = kt_narrow(key.bits, size, false);
        *pair = (*pair)->next;
        if (name->state == KT_OPERAND_NUMBER)
            break;
        if (key.state == KT_OPERAND_NUMBER && name->state == KT_OPERAND_MEMORY)
            return true;
    }
    return false;
}

static bool put_symbolic_sized(const struct kt_helper_call *call, size_t size, struct kt_buffer *out)
{
    uint64_t wanted = kt_narrow(call->arguments[0].bits, size, false), value;
    size_t start = out->size;
    struct kt_print_operand name;
    for (const struct kt_node *pair = call->table; next_pair(call, &pair, size, &value, &name);) {
        if (value == wanted) {
            put_string(out, name);
            break;
        }
    }
    /* The kernel cannot tell an empty name from no match either. */
    if (out->size == start) {
        kt_put_text(out, "0x");
        kt_put_hex(out, wanted, 1);
    }
    return true;
}

static bool put_flags_sized(const struct kt_helper_call *call, size_t size, struct kt_buffer *out)
{
    uint64_t flags = kt_narrow(call->arguments[0].bits, size, false), mask;
    struct kt_print_operand separator = {0}, name;
    for (const struct kt_node *pair = call->table; flags && next_pair(call, &pair, size, &mask, &name);) {
        if ((flags & mask) != mask)
            continue;
        flags &= ~mask;
        put_string(out, separator);
        put_string(out, name);
        separator = call->arguments[1];
    }
    if (flags) {
        put_string(out, separator);
        kt_put_text(out, "0x");
        kt_put_hex(out, flags, 1);
    }
    return true;
}

static bool put_symbolic(const struct kt_helper_call *call, struct kt_buffer *out)
{
    return put_symbolic_sized(call, call->ftrace->long_size, out);
}

static bool put_symbolic_u64(const struct kt_helper_call *call, struct kt_buffer *out)
{
    return put_symbolic_sized(call, 8, out);
}

static bool put_flags(const struct kt_helper_call *call, struct kt_buffer *out)
{
    return put_flags_sized(call, call->ftrace->long_size, out);
}

static bool put_flags_u64(const struct kt_helper_call *call, struct kt_buffer *out)
{
    return put_flags_sized(call, 8, out);
}

/* Counts are ints, and a negative one means none. */
static size_t count_of(struct kt_print_operand count)
{
    return (size_t)KT_MAX((int32_t)count.bits, 0);
}

static bool put_bytes(const struct kt_print_operand *arguments, char separator, struct kt_buffer *out)
{
    size_t count = count_of(arguments[1]);
    if (count > arguments[0].memory.size)
        return false;
    kt_put_hex_bytes(out, arguments[0].memory.data, count, separator);
    return true;
}

static bool put_hex(const struct kt_helper_call *call, struct kt_buffer *out)
{
    return put_bytes(call->arguments, ' ', out);
}

static bool put_hex_string(const struct kt_helper_call *call, struct kt_buffer *out)
{
    return put_bytes(call->arguments, '\0', out);
}

static bool put_hex_sequence(const struct kt_helper_call *call, struct kt_buffer *out)
{
    return put_bytes(call->arguments + 1, ' ', out);
}

static bool put_items(const struct kt_helper_call *call, size_t count, uint64_t item_size,
                      struct kt_buffer *out)
{
    struct kt_span memory = call->arguments[0].memory;
    if (!kt_is_integer_size(item_size) || count > memory.size / item_size)
        return false;
    for (size_t i = 0; i < count; i++) {
        kt_put_text(out, i ? ",0x" : "0x");
        kt_put_hex(out, kt_load(memory.data + i * item_size, (size_t)item_size, call->ftrace->big_endian), 1);
    }
    return true;
}

static bool put_braced_items(const struct kt_helper_call *call, size_t count, uint64_t item_size,
                             struct kt_buffer *out)
{
    kt_put_char(out, '{');
    bool known = put_items(call, count, item_size, out);
    kt_put_char(out, '}');
    return known;
}

static bool put_array(const struct kt_helper_call *call, struct kt_buffer *out)
{
    return put_braced_items(call, count_of(call->arguments[1]), call->arguments[2].bits, out);
}

static bool put_dynamic_array(const struct kt_helper_call *call, struct kt_buffer *out)
{
    uint64_t item_size = call->arguments[1].bits;
    return item_size &&
           put_braced_items(call, (size_t)(call->arguments[0].memory.size / item_size), item_size, out);
}

static bool put_u32_array(const struct kt_helper_call *call, struct kt_buffer *out)
{
    return put_items(call, count_of(call->arguments[1]), 4, out);
}

static void put_dump_line(const struct kt_helper_call *call, struct kt_span line, size_t row,
                          struct kt_buffer *out)
{
    size_t start = out->size, group = count_of(call->arguments[3]);
    if (!kt_is_integer_size(group) || line.size % group)
        group = 1;
    for (size_t at = 0; at < line.size; at += group) {
        kt_put_text(out, at ? " " : "");
        kt_put_hex(out, kt_load(line.data + at, group, call->ftrace->big_endian), 2 * (unsigned)group);
    }
    if (!call->arguments[6].bits)
        return;
    kt_put_repeated(out, ' ', (ptrdiff_t)(2 * row + row / group + 1) - (ptrdiff_t)(out->size - start));
    for (size_t at = 0; at < line.size; at++)
        kt_put_char(out, (char)(line.data[at] >= ' ' && line.data[at] < 0x7f ? line.data[at] : '.'));
}

/* (prefix, kind of prefix, row size, group size, bytes, count, with text) */
static bool put_hex_dump(const struct kt_helper_call *call, struct kt_buffer *out)
{
    struct kt_span memory = call->arguments[4].memory;
    size_t count = count_of(call->arguments[5]), row = call->arguments[2].bits == 32 ? 32 : 16;
    if (count > memory.size)
        return false;
    kt_put_char(out, '\n');
    for (size_t at = 0; at < count; at += row) {
        put_string(out, call->arguments[0]);
        if (call->arguments[1].bits == DUMP_WITH_ADDRESS)
            kt_put_text(out, KT_UNKNOWN_TEXT ": ");
        else if (call->arguments[1].bits == DUMP_WITH_OFFSET)
            kt_put_format(out, "%08zx: ", at);
        put_dump_line(call, (struct kt_span){memory.data + at, KT_MIN(row, count - at)}, row, out);
        kt_put_char(out, '\n');
    }
    return true;
}

static bool put_bitmask(const struct kt_helper_call *call, struct kt_buffer *out)
{
    struct kt_span memory = call->arguments[0].memory;
    return kt_put_bitmap(call->ftrace, memory, 8 * memory.size, out);
}

static struct kt_print_operand first_argument(const struct kt_helper_call *call)
{
    return call->arguments[0];
}

static struct kt_print_operand size_of_memory(const struct kt_helper_call *call)
{
    return kt_number(call->arguments[0].memory.size);
}

/* One string of a probe's array, from the word that locates it. */
static struct kt_print_operand located_memory(const struct kt_helper_call *call)
{
    struct kt_span payload = call->evaluation->event->payload;
    size_t start = call->arguments[0].bits & 0xffff, size = call->arguments[0].bits >> 16 & 0xffff;
    return kt_memory(start + size <= payload.size ? (struct kt_span){payload.data + start, size}
                                                  : (struct kt_span){0});
}

static struct kt_print_operand swap16(const struct kt_helper_call *call)
{
    return kt_number(__builtin_bswap16((uint16_t)call->arguments[0].bits));
}

static struct kt_print_operand swap32(const struct kt_helper_call *call)
{
    return kt_number(__builtin_bswap32((uint32_t)call->arguments[0].bits));
}

static struct kt_print_operand swap64(const struct kt_helper_call *call)
{
    return kt_number(__builtin_bswap64(call->arguments[0].bits));
}

static struct kt_print_operand whole_seconds(const struct kt_helper_call *call)
{
    return kt_number(call->arguments[0].bits / KT_NS_PER_SECOND);
}

static struct kt_print_operand spare_nanoseconds(const struct kt_helper_call *call)
{
    return kt_number(call->arguments[0].bits % KT_NS_PER_SECOND);
}

/* (jiffies, units in a second, HZ). The kernel rounds up. */
static struct kt_print_operand from_jiffies(const struct kt_helper_call *call)
{
    uint64_t jiffies = kt_narrow(call->arguments[0].bits, call->ftrace->long_size, false);
    uint64_t units = call->arguments[1].bits, hz = KT_MAX(call->arguments[2].bits, 1);
    return kt_number(jiffies / hz * units + (jiffies % hz * units + hz - 1) / hz);
}

#define TEXT(name, parameters, put)       \
    {                                     \
        name, parameters, put, NULL, NULL \
    }
#define VALUE(name, parameters, compute, type) \
    {                                          \
        name, parameters, NULL, compute, type  \
    }

static const struct kt_helper helpers[] = {
    TEXT("__print_symbolic", "nt", put_symbolic),
    TEXT("__print_symbolic_u64", "nt", put_symbolic_u64),
    TEXT("__print_flags", "nat", put_flags),
    TEXT("__print_flags_u64", "nat", put_flags_u64),
    TEXT("__print_hex", "mn", put_hex),
    TEXT("__print_hex_str", "mn", put_hex_string),
    TEXT("__print_hex_dump", "annnmnn", put_hex_dump),
    TEXT("__print_array", "mnn", put_array),
    TEXT("__print_dynamic_array", "mn", put_dynamic_array),
    TEXT("__print_u32_array", "mn", put_u32_array),
    TEXT("ftrace_print_hex_seq", "amn", put_hex_sequence),
    VALUE("__print_ns_to_secs", "n", whole_seconds, "u64"),
    VALUE("__print_ns_without_secs", "n", spare_nanoseconds, "u32"),
    VALUE("__builtin_expect", "na", first_argument, "long"),
    VALUE("__builtin_bswap16", "n", swap16, "u16"),
    VALUE("__builtin_bswap32", "n", swap32, "u32"),
    VALUE("__builtin_bswap64", "n", swap64, "u64"),
    VALUE("__fswab16", "n", swap16, "u16"),
    VALUE("__fswab32", "n", swap32, "u32"),
    VALUE("__fswab64", "n", swap64, "u64"),
    /* Ours: what the __get_ family compiles to, and what the formats of ftrace's own events need. */
    TEXT("__bitmask", "m", put_bitmask),
    VALUE("__size", "m", size_of_memory, "unsigned"),
    VALUE("__located", "n", located_memory, "char *"),
    TEXT("__function", "n", kt_put_function),
    TEXT("__arguments", "m", kt_put_arguments),
    TEXT("__call_argument", "n", kt_put_call_argument),
    TEXT("__user_buffer", "mn", kt_put_user_buffer),
    VALUE("__from_jiffies", "nnn", from_jiffies, "unsigned"),
    TEXT("__probed", "nn", kt_put_probed),
    TEXT("__probed_string", "m", kt_put_probed_string),
    TEXT("__kernel_stack", "mn", kt_put_kernel_stack),
    TEXT("__user_stack", "m", kt_put_user_stack),
    TEXT("__saved_stack", "m", kt_put_saved_stack),
    TEXT("__task_name", "n", kt_put_task_name),
    TEXT("__time_before", "n", kt_put_time_before),
    TEXT("__bprint", "nm", kt_put_bprint),
};

const struct kt_helper *kt_helper_find(struct kt_span name)
{
    for (size_t i = 0; i < KT_COUNT(helpers); i++)
        if (kt_span_is(name, helpers[i].name))
            return &helpers[i];
    return NULL;
}

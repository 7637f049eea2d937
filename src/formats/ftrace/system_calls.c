/*
 * From Linux 6.19, an entry may hold what a pointer argument NAME points to, in a field __NAME_val. The
 * declared print format tells a string from a buffer, whose size is the next argument.
 */
#include "formats/ftrace/system_calls.h"

#include "base/text/digits.h"
#include "formats/ftrace/own_events.h"

#include <inttypes.h>
#include <stdio.h>

#define ENTRY_PREFIX "sys_enter_"
#define EXIT_PREFIX "sys_exit_"
/* What O_TMPFILE has beside O_DIRECTORY, everywhere but on Alpha, PA-RISC and SPARC. */
#define TMPFILE_BIT 0x400000

bool kt_is_system_call(const kt_type *type)
{
    struct kt_span name = kt_span_of(type->name);
    return strcmp(type->system, "syscalls") == 0 &&
           (kt_span_starts(name, ENTRY_PREFIX) || kt_span_starts(name, EXIT_PREFIX));
}

/* Since commit 3add2d34bdfb, in Linux 6.18. No format shows that, but those with strings came after it. */
static bool prints_0x(const struct kt_ftrace *ftrace, const kt_type *type)
{
    if (ftrace->release >= KT_VERSION_NUMBER(6, 18, 0))
        return true;
    for (const kt_type *other = ftrace->types.items; other < ftrace->types.items + ftrace->types.count;
         other++)
        if ((other == type || strcmp(other->name, ENTRY_PREFIX "openat") == 0 ||
             strcmp(other->name, ENTRY_PREFIX "write") == 0) &&
            kt_span_after(((const struct kt_ftrace_type *)other->format_data)->text, "_val;").data)
            return true;
    return false;
}

static const kt_field *pointed_to(const kt_field *argument)
{
    char name[128];
    snprintf(name, sizeof(name), "__%s_val", argument->name);
    return kt_type_field_named(argument->type, kt_span_of(name));
}

static void put_entry(const kt_type *type, struct kt_buffer *out)
{
    /* The first field is the call's number. */
    const kt_field *first = type->fields + type->common_count + 1, *end = type->fields + type->field_count;
    bool with_0x = prints_0x(kt_ftrace_of(type->source), type);
    struct kt_buffer values = {0};
    for (const kt_field *field = first; field < end; field++) {
        if (!kt_field_is_direct(field))
            continue;
        const kt_field *data = pointed_to(field);
        kt_put_format(out, "%s%s: %s", field > first ? ", " : "", field->name, with_0x ? "%s" : "%lx");
        kt_put_format(&values, with_0x ? ", __call_argument(REC->%s)" : ", REC->%s", field->name);
        if (data && data->kind == KT_STRING) {
            kt_put_text(out, " \\\"%s\\\"");
            kt_put_format(&values, ", REC->%s", data->name);
        } else if (data && field + 1 < end) {
            kt_put_text(out, " %s");
            kt_put_format(&values, ", __user_buffer(REC->%s, REC->%s)", data->name, field[1].name);
        }
    }
    kt_put_text(out, ")\"");
    kt_put_span(out, kt_buffer_since(&values, 0));
    out->failed |= values.failed;
    kt_buffer_free(&values);
}

/* Of a pair such as { 0x40, "O_CREAT" } in the table. */
static uint64_t flag_named(struct kt_span table, const char *quoted_name)
{
    uint64_t value;
    while ((table = kt_span_after(table, "{ ")).data)
        if (kt_span_parse_c_number(&table, &value) && kt_span_starts(kt_span_from(table, 2), quoted_name))
            return value;
    return 0;
}

/* The flags' values differ between architectures, so they are taken from the declared format. */
static bool put_openat(const kt_type *type, struct kt_buffer *out)
{
    struct kt_span declared = ((const struct kt_ftrace_type *)type->format_data)->print_format;
    struct kt_span rest = kt_span_after(declared, "__print_flags(REC->flags, \"|\", ");
    if (strcmp(type->name, ENTRY_PREFIX "openat") != 0 || !rest.data)
        return false;
    struct kt_span table = kt_span_cut(&rest, ')');
    uint64_t temporary = TMPFILE_BIT | flag_named(table, "\"O_DIRECTORY\"");
    kt_put_format(
        out,
        "dfd: %%lu, filename: %%lu \\\"%%s\\\", flags: %%s%%s%%s)\", REC->dfd, REC->filename, "
        "REC->__filename_val, REC->flags & 3 ? \"\" : (int)REC->flags ? \"O_RDONLY|\" : \"O_RDONLY\", "
        "__print_flags((int)REC->flags, \"|\", { %" PRIu64 ", \"O_TMPFILE\" }, %.*s), "
        "REC->flags & %" PRIu64 " ? ({ const char *text = trace_seq_buffer_ptr(p); "
        "trace_seq_printf(p, \", mode: 0%%03o\", REC->mode); text; }) : \"\"",
        temporary, (int)table.size, table.data, temporary | flag_named(table, "\"O_CREAT\""));
    return true;
}

void kt_put_system_call_format(const kt_type *type, struct kt_buffer *out)
{
    bool is_entry = kt_span_starts(kt_span_of(type->name), ENTRY_PREFIX);
    kt_put_text(out, "\"sys_");
    kt_put_in_format(out, kt_span_of(type->name + strlen(is_entry ? ENTRY_PREFIX : EXIT_PREFIX)));
    kt_put_text(out, is_entry ? "(" : " -> 0x%lx\", REC->ret");
    if (is_entry && !put_openat(type, out))
        put_entry(type, out);
}

bool kt_put_call_argument(const struct kt_helper_call *call, struct kt_buffer *out)
{
    kt_put(out, "0x", call->arguments[0].bits < 10 ? 0 : 2);
    kt_put_hex(out, call->arguments[0].bits, 1);
    return true;
}

static bool is_printable(char c)
{
    return c >= ' ' && c < 0x7f;
}

/* (the bytes that were saved, the size of all) */
bool kt_put_user_buffer(const struct kt_helper_call *call, struct kt_buffer *out)
{
    struct kt_span bytes = call->arguments[0].memory;
    bool is_cut = (int64_t)bytes.size < (int32_t)call->arguments[1].bits, has_text = false;
    kt_put_char(out, '(');
    kt_put_hex_bytes(out, bytes.data, bytes.size, ':');
    kt_put_text(out, is_cut ? ", ...)" : ")");
    for (size_t i = 0; i < bytes.size; i++)
        has_text |= is_printable(bytes.data[i]);
    if (!has_text)
        return true;
    kt_put_text(out, " \"");
    for (size_t i = 0; i < bytes.size; i++)
        kt_put_char(out, (char)(is_printable(bytes.data[i]) ? bytes.data[i] : '.'));
    kt_put_text(out, is_cut ? "\"..." : "\"");
    return true;
}

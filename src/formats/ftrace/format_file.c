#include "formats/ftrace/format_file.h"

#include "formats/ftrace/btf/arguments.h"
#include "formats/ftrace/own_events.h"
#include "formats/ftrace/printfmt/ctype.h"

#include <stdio.h>

/* __data_loc cannot point further, and no kernel declares a field that does. */
#define FIELD_END_LIMIT 65535
/* Each is searched for in the print format. A probe, which can have the most, has up to 128. */
#define FIELD_LIMIT 1024

static bool number_after(struct kt_span text, const char *key, uint64_t limit, uint32_t *number)
{
    struct kt_span rest = kt_span_after(text, key);
    uint64_t value;
    if (!rest.data)
        return false;
    rest = kt_span_trim(rest);
    if (!kt_span_parse_digits(&rest, 10, &value) || value > limit)
        return false;
    *number = (uint32_t)value;
    return true;
}

bool kt_format_file_identify(struct kt_span text, struct kt_span *name, uint32_t *id)
{
    text = kt_span_after(text, "name:");
    if (!text.data)
        return false;
    *name = kt_span_trim(kt_span_cut(&text, '\n'));
    for (size_t i = 0; i < name->size; i++)
        if ((uint8_t)name->data[i] < ' ')
            return false;
    return name->size && name->size < 256 &&
           number_after(kt_span_cut(&text, '\n'), "ID:", KT_FTRACE_IDS - 1, id);
}

static bool parse_field_line(struct kt_span line, struct kt_field_line *field)
{
    line = kt_span_after(line, ":");
    if (!line.data)
        return false;
    struct kt_span declaration = kt_span_trim(kt_span_cut(&line, ';'));
    size_t end = declaration.size;
    for (int depth = 0; end && (depth > 0 || declaration.data[end - 1] == ']'); end--)
        depth += (declaration.data[end - 1] == ']') - (declaration.data[end - 1] == '[');
    field->bounds = kt_span_from(declaration, end);
    declaration = kt_span_trim((struct kt_span){declaration.data, end});
    size_t start = declaration.size;
    while (start && (kt_is_word(declaration.data[start - 1]) || declaration.data[start - 1] == '.'))
        start--;
    field->name = kt_span_from(declaration, start);
    field->type = kt_span_trim((struct kt_span){declaration.data, start});
    uint32_t is_signed;
    field->is_signed = number_after(line, "signed:", 1, &is_signed) ? (int)is_signed : -1;
    return field->name.size && number_after(line, "offset:", FIELD_END_LIMIT, &field->offset) &&
           number_after(line, "size:", INT32_MAX, &field->size);
}

/* Takes lines off `text` up to the next one that declares a field, and stops at the print format. */
static bool next_field_line(struct kt_span *text, struct kt_span *line)
{
    while (text->size && !kt_span_starts(*text = kt_span_trim(*text), "print fmt:")) {
        *line = kt_span_cut(text, '\n');
        if (kt_span_starts(*line, "field"))
            return true;
    }
    return false;
}

bool kt_format_file_find_field(struct kt_span text, const char *name, struct kt_field_line *field)
{
    for (struct kt_span line; next_field_line(&text, &line);)
        if (parse_field_line(line, field) && kt_span_is(field->name, name))
            return true;
    return false;
}

static bool is_used_as(struct kt_span print_format, const char *before, const char *name, const char *after)
{
    char use[160];
    snprintf(use, sizeof(use), "%s%s%s", before, name, after);
    return kt_span_after(print_format, use).data;
}

/* Kernels also keep binary data in arrays of char, and only the way they print it tells. */
static bool holds_binary(const kt_field *field, struct kt_span print_format)
{
    if (strcmp(field->type->name, "raw_data") == 0)
        return true;
    return is_used_as(print_format, "__print_hex(REC->", field->name, ",") ||
           is_used_as(print_format, "__print_hex_str(REC->", field->name, ",") ||
           is_used_as(print_format, "__print_dynamic_array(", field->name, ",") ||
           (is_used_as(print_format, "dynamic_array(", field->name, ")") &&
            !is_used_as(print_format, "_str(", field->name, ")"));
}

static void describe_array(kt_field *field, const struct kt_field_line *line, struct kt_span item_type)
{
    const struct kt_ftrace *ftrace = kt_ftrace_of(field->type->source);
    const struct kt_ftrace_type *details = field->type->format_data;
    if (kt_span_is(item_type, "char") || kt_span_is(item_type, "const char")) {
        field->kind = holds_binary(field, details->print_format) ? KT_BYTES : KT_STRING;
        return;
    }
    uint32_t item_size = kt_span_is(item_type, "cpumask_t")
                             ? ftrace->long_size
                             : kt_ctype_parse(item_type, ftrace->long_size).size;
    uint32_t count;
    if (!item_size && field->placement == KT_AT_OFFSET &&
        number_after(line->bounds, "[", field->size, &count) && count && field->size % count == 0)
        item_size = field->size / count;
    if (kt_is_integer_size(item_size)) {
        field->kind = KT_ARRAY;
        field->item_size = item_size;
    }
}

static void describe(kt_field *field, const struct kt_field_line *line)
{
    const struct kt_ftrace *ftrace = kt_ftrace_of(field->type->source);
    struct kt_span type = line->type;
    bool near = kt_span_starts(type, "__rel_loc"), located = near || kt_span_starts(type, "__data_loc");
    if (located)
        kt_span_cut(&type, ' ');
    struct kt_span item_type = kt_span_trim(kt_span_cut(&type, '['));

    field->offset = line->offset;
    field->size = line->size;
    field->item_size = 1;
    field->big_endian = ftrace->big_endian;
    field->is_signed =
        line->is_signed < 0 ? kt_ctype_parse(item_type, ftrace->long_size).is_signed : line->is_signed;
    field->kind = KT_BYTES;
    if (located && kt_span_after(type, "][").data) {
        /* A probe's array of strings: one location for each. */
        field->kind = KT_ARRAY;
        field->item_size = 4;
        return;
    }
    /* A stack declares eight callers, and has as many as it has. */
    if (located)
        field->placement = near ? KT_LOCATED_NEAR : KT_LOCATED;
    else if (!line->size || (strcmp(field->name, "caller") == 0 &&
                             kt_span_is_among(kt_span_of(field->type->name), "kernel_stack user_stack")))
        field->placement = KT_TO_END;
    if (field->placement != KT_AT_OFFSET || line->bounds.size || type.size)
        describe_array(field, line, item_type);
    else if (kt_is_integer_size(line->size))
        field->kind = field->is_signed ? KT_SIGNED : KT_UNSIGNED;
}

static bool add_field(kt_type *type, const struct kt_field_line *line)
{
    struct kt_arena *arena = &type->source->arena;
    struct kt_ftrace_type *details = type->format_data;
    kt_field *field = &type->fields[type->field_count];
    char *declaration = kt_arena_alloc(arena, line->type.size + line->bounds.size + 1, 1);
    *field = (kt_field){.name = kt_arena_text(arena, line->name), .declaration = declaration, .type = type};
    if (!declaration || !field->name)
        return false;
    memcpy(mempcpy(declaration, line->type.data, line->type.size), line->bounds.data, line->bounds.size);
    describe(field, line);
    if (kt_field_is_direct(field))
        details->least_size = KT_MAX(details->least_size, field->offset + field->size);
    if (type->common_count == type->field_count++ && kt_span_starts(line->name, "common_"))
        type->common_count++;
    type->refers_to_text |=
        kt_span_is(line->type, "const char *") && !kt_span_starts(kt_span_of(type->name), "sys_");
    return true;
}

bool kt_format_file_load(kt_type *type)
{
    struct kt_ftrace_type *details = type->format_data;
    struct kt_span rest = details->text, text;
    size_t count = 0;
    while (next_field_line(&rest, &text))
        count++;
    details->print_format = kt_span_trim(kt_span_from(rest, strlen("print fmt:")));
    details->least_size = KT_MIN(kt_ftrace_of(type->source)->common_size, FIELD_END_LIMIT);
    type->self_named = kt_is_self_named(type);
    type->field_count = type->common_count = 0;
    type->fields = KT_NEW(&type->source->arena, kt_field, KT_MIN(count, FIELD_LIMIT));
    if (!type->fields)
        return false;
    if (count > FIELD_LIMIT)
        KT_SOURCE_NOTICE(type->source, KT_WARNING,
                         "the format of %s:%s: ignoring the fields past the limit of %d", type->system,
                         type->name, FIELD_LIMIT);
    for (rest = details->text; type->field_count < FIELD_LIMIT && next_field_line(&rest, &text);) {
        struct kt_field_line line;
        if (!parse_field_line(text, &line) || line.size > FIELD_END_LIMIT - line.offset)
            KT_SOURCE_NOTICE(type->source, KT_WARNING,
                             "the format of %s:%s: ignoring the unreadable line '%.*s'", type->system,
                             type->name, (int)KT_MIN(text.size, 100), text.data);
        else if (!add_field(type, &line))
            return false;
    }
    return kt_arguments_describe(type);
}

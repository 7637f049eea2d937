#include "formats/ftrace/made_formats.h"

#include "formats/ftrace/format_file.h"

#define NAME_LIMIT 255

void kt_put_field_name(struct kt_buffer *out, struct kt_span name)
{
    if (!name.size || kt_is_digit(name.data[0]))
        kt_put_char(out, '_');
    for (size_t i = 0; i < KT_MIN(name.size, NAME_LIMIT); i++)
        kt_put_char(out, (char)(kt_is_word(name.data[i]) ? name.data[i] : '_'));
}

void kt_begin_made_format(struct kt_buffer *text, struct kt_span name, uint32_t id)
{
    kt_put_text(text, name.size ? "name: " : "name: _");
    for (size_t i = 0; i < KT_MIN(name.size, NAME_LIMIT); i++)
        kt_put_char(text, (char)((uint8_t)name.data[i] > ' ' ? name.data[i] : '_'));
    kt_put_format(text, "\nID: %u\nformat:\n", id);
    kt_put_made_field(text, "unsigned short", kt_span_of("common_type"), KT_COMMON_TYPE_AT, 2);
    kt_put_made_field(text, "unsigned char", kt_span_of("common_flags"), KT_COMMON_FLAGS_AT, 1);
    kt_put_made_field(text, "unsigned char", kt_span_of("common_preempt_count"), KT_COMMON_FLAGS_AT + 1, 1);
    kt_put_made_field(text, "int", kt_span_of("common_pid"), KT_COMMON_PID_AT, 4);
    kt_put_char(text, '\n');
}

void kt_put_made_field(struct kt_buffer *text, const char *type, struct kt_span name, uint32_t offset,
                       uint32_t size)
{
    /* The kernel puts an array's bounds after the name, but for those of a __data_loc. */
    size_t before = kt_span_starts(kt_span_of(type), "__data_loc") ? strlen(type) : strcspn(type, "[");
    kt_put_format(text, "\tfield:%.*s ", (int)before, type);
    kt_put_field_name(text, name);
    kt_put_format(text, "%s;\toffset:%u;\tsize:%u;\tsigned:%d;\n", type + before, offset, size,
                  type[0] == 's' || strcmp(type, "int") == 0);
}

kt_error *kt_end_made_format(struct kt_ftrace *ftrace, struct kt_buffer *text, const char *system,
                             const char *print_format)
{
    kt_put_format(text, "\nprint fmt: %s\n", print_format);
    struct kt_span kept = {
        text->failed ? NULL : kt_arena_copy(&ftrace->source->arena, text->data, text->size), text->size};
    kt_buffer_free(text);
    KT_NEED(kept.data);
    return kt_ftrace_add_format(ftrace, system, kept);
}

kt_error *kt_load_type_with(kt_type *type, const kt_field *common, size_t count)
{
    KT_NEED(kt_format_file_load(type));
    kt_field *fields = KT_NEW(&type->source->arena, kt_field, type->field_count + count);
    KT_NEED(fields);
    for (size_t i = 0; i < type->field_count; i++)
        fields[i < type->common_count ? i : i + count] = type->fields[i];
    for (size_t i = 0; i < count; i++) {
        fields[type->common_count + i] = common[i];
        fields[type->common_count + i].type = type;
    }
    type->fields = fields;
    type->field_count += count;
    type->common_count += count;
    kt_fact_recognise(type);
    atomic_store(&type->loaded, true);
    return NULL;
}

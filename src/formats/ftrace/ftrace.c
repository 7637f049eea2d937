#include "formats/ftrace/ftrace.h"

#include "formats/ftrace/btf/arguments.h"
#include "formats/ftrace/constants.h"
#include "formats/ftrace/context_flags.h"
#include "formats/ftrace/format_file.h"
#include "formats/ftrace/kallsyms_file.h"
#include "formats/ftrace/printfmt/program.h"

static bool find_symbol(struct kt_source *source, uint64_t address, struct kt_symbol *symbol)
{
    return kt_symbols_find(kt_ftrace_symbols(kt_ftrace_of(source)), address, symbol);
}

static bool is_interrupt_entry(struct kt_source *source, uint64_t address)
{
    const struct kt_symbols *symbols = kt_ftrace_symbols(kt_ftrace_of(source));
    return address >= symbols->interrupt_start && address < symbols->interrupt_end;
}

static const struct kt_dialect dialect = {
    .load_type = kt_format_file_load,
    .put_text = kt_program_put_text,
    .put_fields = kt_program_put_fields,
    .read_field = kt_arguments_read_field,
    .read_item = kt_arguments_read_item,
    .find_argument = kt_arguments_find,
    .put_arguments = kt_arguments_put,
    .print_program = kt_program_for_text,
    .write_flags = kt_ftrace_write_flags,
    .list_labels = kt_program_list_labels,
    .put_label = kt_program_put_label,
    .find_symbol = find_symbol,
    .is_interrupt_entry = is_interrupt_entry,
    .print_format = kt_program_print_format,
};

kt_error *kt_ftrace_create(struct kt_source *source, bool big_endian, unsigned long_size)
{
    struct kt_ftrace *ftrace = calloc(1, sizeof(*ftrace));
    KT_NEED(ftrace);
    source->dialect = &dialect;
    source->dialect_data = ftrace;
    ftrace->source = source;
    ftrace->big_endian = big_endian;
    ftrace->long_size = long_size;
    pthread_mutex_init(&ftrace->text_lock, NULL);
    ftrace->type_of_id = calloc(KT_FTRACE_IDS, sizeof(*ftrace->type_of_id));
    ftrace->ready_of_id = calloc(KT_FTRACE_IDS, sizeof(*ftrace->ready_of_id));
    KT_NEED(ftrace->type_of_id && ftrace->ready_of_id);
    return NULL;
}

void kt_ftrace_free(struct kt_ftrace *ftrace)
{
    if (!ftrace)
        return;
    free(ftrace->dropped.items);
    free(ftrace->types.items);
    free(ftrace->type_of_id);
    free((void *)ftrace->ready_of_id);
    kt_symbols_free(&ftrace->symbols);
    kt_map_free(&ftrace->strings);
    kt_btf_free(ftrace->btf);
    kt_arena_free(&ftrace->argument_fields);
    kt_buffer_free(&ftrace->constants);
    for (size_t i = 0; i < KT_FTRACE_TEXT_COUNT; i++)
        kt_buffer_free(&ftrace->texts[i]);
    kt_buffer_free(&ftrace->given_symbols);
    pthread_mutex_destroy(&ftrace->text_lock);
    free(ftrace);
}

void kt_ftrace_set_page_header(struct kt_ftrace *ftrace, struct kt_span text)
{
    struct kt_field_line field;
    if (kt_format_file_find_field(text, "commit", &field) && (field.size == 4 || field.size == 8))
        ftrace->long_size = field.size;
    if (kt_format_file_find_field(text, "data", &field))
        ftrace->page_size = field.offset + field.size;
}

static kt_error *add_type(struct kt_ftrace *ftrace, const char *system, struct kt_span name, uint32_t id,
                          struct kt_span text)
{
    struct kt_source *source = ftrace->source;
    struct kt_ftrace_type *details = KT_NEW(&source->arena, struct kt_ftrace_type, 1);
    kt_type type = {.name = kt_arena_text(&source->arena, name),
                    .system = system,
                    .source = source,
                    .index = (uint32_t)ftrace->types.count,
                    .native_id = id,
                    .format_data = details};
    KT_NEED(details && type.name && KT_PUSH(&ftrace->types, type));
    details->text = text;
    return NULL;
}

kt_error *kt_ftrace_add_format(struct kt_ftrace *ftrace, const char *system, struct kt_span text)
{
    struct kt_span name;
    uint32_t id;
    if (!kt_format_file_identify(text, &name, &id)) {
        KT_SOURCE_NOTICE(ftrace->source, KT_DAMAGE,
                         "an event format of system '%s' has no readable name and ID", system);
        return NULL;
    }
    /* Recorders save a format twice when it is asked for twice. */
    if (ftrace->type_of_id[id]) {
        const char *first = ftrace->types.items[ftrace->type_of_id[id] - 1].name;
        if (!kt_span_is(name, first))
            KT_SOURCE_NOTICE(ftrace->source, KT_WARNING,
                             "the formats of '%s' and '%.*s' both have ID %u; using the first", first,
                             (int)name.size, name.data, id);
        return NULL;
    }
    if (ftrace->types.count + 1 >= KT_TYPE_LIMIT)
        return kt_fail(KT_BAD_INPUT, "it has more than %d event types", KT_TYPE_LIMIT - 1);
    ftrace->type_of_id[id] = (uint16_t)(ftrace->types.count + 1);
    return add_type(ftrace, system, name, id, text);
}

kt_error *kt_ftrace_add_task_names(struct kt_ftrace *ftrace, struct kt_span text)
{
    /* Pids start again at each boot, so these names would be other tasks'. */
    while (text.size && !ftrace->last_boot) {
        struct kt_span line = kt_span_cut(&text, '\n');
        uint64_t pid;
        if (!kt_span_parse_digits(&line, 10, &pid) || pid > INT32_MAX || !kt_span_starts(line, " "))
            continue;
        struct kt_span name = kt_span_from(line, 1);
        if (name.size && !kt_span_is(name, "<...>"))
            KT_NEED(kt_task_name_save(&ftrace->source->task_names, (int32_t)pid, name));
    }
    return NULL;
}

static uint32_t common_offset(struct kt_ftrace *ftrace, struct kt_span text, const char *name, uint32_t size)
{
    struct kt_field_line field;
    if (!kt_format_file_find_field(text, name, &field) || field.size < size)
        return KT_FTRACE_NO_FIELD;
    ftrace->common_size = KT_MAX(ftrace->common_size, field.offset + field.size);
    return field.offset + (ftrace->big_endian ? field.size - size : 0);
}

static bool learn_common_header(struct kt_ftrace *ftrace, struct kt_span text)
{
    ftrace->common_size = 0;
    ftrace->type_at = common_offset(ftrace, text, "common_type", 2);
    ftrace->pid_at = common_offset(ftrace, text, "common_pid", 4);
    ftrace->flags_at = common_offset(ftrace, text, "common_flags", 1);
    ftrace->preempt_at = common_offset(ftrace, text, "common_preempt_count", 1);
    ftrace->lazy_at = common_offset(ftrace, text, "common_preempt_lazy_count", 1);
    ftrace->migrate_at = common_offset(ftrace, text, "common_migrate_disable", 1);
    return ftrace->type_at != KT_FTRACE_NO_FIELD && ftrace->pid_at != KT_FTRACE_NO_FIELD;
}

/* The last type, which records with no format of their own are given. */
static const char unknown_format[] = "field:unsigned short common_type; offset:0; size:2; signed:0;\n"
                                     "field:unsigned char common_flags; offset:2; size:1; signed:0;\n"
                                     "field:unsigned char common_preempt_count; offset:3; size:1; signed:0;\n"
                                     "field:int common_pid; offset:4; size:4; signed:1;\n"
                                     "field:unsigned short id; offset:0; size:2; signed:0;\n"
                                     "field:struct record record; offset:0; size:0; signed:0;\n"
                                     "print fmt: \"id=%u record=%s\", REC->id, "
                                     "__print_hex_str(REC->record, __size(REC->record))";

static kt_error *fetch_borrowed(struct kt_source *source, enum kt_ftrace_text which, struct kt_buffer *text)
{
    struct kt_ftrace *lender = kt_ftrace_of(source->formats);
    pthread_mutex_lock(&lender->text_lock);
    kt_error *error = kt_ftrace_fetch(lender, which, text);
    pthread_mutex_unlock(&lender->text_lock);
    return error;
}

kt_error *kt_ftrace_finish(struct kt_ftrace *ftrace)
{
    struct kt_source *source = ftrace->source;
    ftrace->release = source->kernel ? kt_version_number(kt_span_of(source->kernel)) : 0;
    /* Commit ac3b43283923 gave each kind of a module's memory a region of its own. */
    ftrace->symbols.modules_end_with_code = ftrace->release && ftrace->release < KT_VERSION_NUMBER(6, 4, 0);
    KT_TRY(add_type(ftrace, "ftrace", kt_span_of("unknown"), 0, kt_span_of(unknown_format)));
    ftrace->types.items[ftrace->types.count - 1].is_stand_in = true;
    for (size_t i = 0; i < ftrace->types.count; i++) {
        const struct kt_ftrace_type *details = ftrace->types.items[i].format_data;
        if (learn_common_header(ftrace, details->text))
            break;
    }
    ftrace->lazy_column_bits = kt_ftrace_lazy_column_bits(ftrace);
    source->types = ftrace->types.items;
    source->type_count = ftrace->types.count;
    source->word_size = ftrace->long_size;
    source->big_endian = ftrace->big_endian;
    /* A lender has read --kallsyms itself, and so has a dump. */
    return ftrace->fetch == fetch_borrowed || ftrace->is_dump
               ? NULL
               : kt_kallsyms_file_read(source, &ftrace->given_symbols);
}

kt_error *kt_ftrace_borrow(struct kt_source *source, bool big_endian, unsigned long_size)
{
    KT_TRY(kt_ftrace_create(source, big_endian, long_size));
    return kt_ftrace_finish_borrowing(kt_ftrace_of(source));
}

kt_error *kt_ftrace_finish_borrowing(struct kt_ftrace *ftrace)
{
    struct kt_source *source = ftrace->source;
    const struct kt_source *lender = source->formats;
    memcpy(ftrace->has_text, kt_ftrace_of(lender)->has_text, sizeof(ftrace->has_text));
    KT_TRY(kt_constants_add(ftrace, kt_buffer_since(&kt_ftrace_of(lender)->constants, 0)));
    ftrace->page_size = kt_ftrace_of(lender)->page_size;
    ftrace->fetch = fetch_borrowed;
    source->host = lender->host;
    source->kernel = lender->kernel;
    source->architecture = lender->architecture;
    for (const kt_type *type = lender->types; type < lender->types + lender->type_count; type++)
        if (!type->is_stand_in)
            KT_TRY(kt_ftrace_add_format(ftrace, type->system,
                                        ((const struct kt_ftrace_type *)type->format_data)->text));
    const struct kt_map *names = &lender->task_names.saved;
    for (const struct kt_map_slot *slot = NULL; !ftrace->last_boot && (slot = kt_map_next(names, slot));)
        KT_NEED(kt_task_name_save(&source->task_names, (int32_t)slot->key, kt_span_of(slot->pointer)));
    return kt_ftrace_finish(ftrace);
}

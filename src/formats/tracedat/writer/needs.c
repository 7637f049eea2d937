/*
 * Print formats are not consulted for what is an address: a filter or a histogram may take any number for
 * one. So every field that is wide enough counts, and what it points at is kept.
 */
#include "formats/tracedat/writer/needs.h"

#include "formats/ftrace/btf/arguments.h"

#include <inttypes.h>

#define LOWEST_ADDRESS 4096
/* No symbol reaches further past its address. */
#define LONGEST_SYMBOL (256 * KT_KIB)
#define RECENT_BITS 10

enum use { PID, ADDRESS, STRING, CODE_OFFSET, WORDS };

struct wanted_field {
    const kt_field *field;
    enum use use;
};

struct kt_dat_needs {
    struct kt_ftrace *ftrace;
    bool all;
    struct kt_arena arena;
    const struct wanted_field **plans; /* for each type, once it has come: a list that ends with no field */
    struct kt_map pids;
    struct kt_map prototypes;   /* by their addresses */
    struct kt_map read_strings; /* by address: those that only a dump's memory has */
    bool has_calls;

    /* These are loaded for the first number that could be an address. */
    const struct kt_symbols *symbols;
    bool *symbol_lines;
    struct kt_buffer string_text;
    struct kt_map strings; /* by address: whether it is needed */
    uint64_t lowest, highest;
    uint64_t recent[1 << RECENT_BITS];
};

kt_error *kt_dat_needs_create(struct kt_source *source, bool all, struct kt_dat_needs **needs)
{
    KT_NEED(*needs = calloc(1, sizeof(**needs)));
    (*needs)->ftrace = kt_ftrace_of(source);
    (*needs)->all = all;
    (*needs)->lowest = LOWEST_ADDRESS;
    (*needs)->highest = UINT64_MAX;
    KT_NEED((*needs)->plans = KT_NEW(&(*needs)->arena, const struct wanted_field *, source->type_count));
    return NULL;
}

void kt_dat_needs_free(struct kt_dat_needs *needs)
{
    if (!needs)
        return;
    kt_arena_free(&needs->arena);
    kt_map_free(&needs->pids);
    kt_map_free(&needs->prototypes);
    kt_map_free(&needs->read_strings);
    kt_map_free(&needs->strings);
    kt_buffer_free(&needs->string_text);
    free(needs);
}

kt_error *kt_dat_fetch_table(struct kt_ftrace *ftrace, enum kt_ftrace_text which, bool as_saved,
                             struct kt_buffer *text)
{
    pthread_mutex_lock(&ftrace->text_lock);
    kt_error *error = (as_saved ? kt_ftrace_fetch_as_saved : kt_ftrace_fetch)(ftrace, which, text);
    pthread_mutex_unlock(&ftrace->text_lock);
    if (!error || kt_error_cause(error) != KT_BAD_INPUT)
        return error;
    KT_SOURCE_NOTICE(ftrace->source, KT_DAMAGE, "%s; the result lacks them too", kt_error_message(error));
    kt_error_free(error);
    text->size = 0;
    return NULL;
}

static void widen_range(struct kt_dat_needs *needs, uint64_t address)
{
    needs->lowest = KT_MIN(needs->lowest, address);
    needs->highest = KT_MAX(needs->highest, address + KT_MIN(LONGEST_SYMBOL, UINT64_MAX - address));
}

static kt_error *load_tables(struct kt_dat_needs *needs)
{
    const struct kt_symbols *symbols = kt_ftrace_symbols(needs->ftrace);
    KT_NEED(needs->symbol_lines = KT_NEW(&needs->arena, bool, symbols->lines.count + 1));
    KT_TRY(kt_dat_fetch_table(needs->ftrace, KT_FTRACE_PRINTK_FORMATS, false, &needs->string_text));
    needs->symbols = symbols;
    needs->lowest = UINT64_MAX;
    needs->highest = 0;
    if (symbols->lines.count) {
        widen_range(needs, symbols->lines.items[0].address);
        widen_range(needs, symbols->lines.items[symbols->lines.count - 1].address);
    }
    for (struct kt_span rest = kt_buffer_since(&needs->string_text, 0); rest.size;) {
        struct kt_span line = kt_span_cut(&rest, '\n');
        uint64_t address;
        if (!kt_span_parse_c_number(&line, &address))
            continue;
        KT_NEED(kt_map_insert(&needs->strings, address));
        widen_range(needs, address);
    }
    return NULL;
}

/* Keeps the symbol at or before the address, and the next, which tells its size. Returns the first's place.
 */
static size_t keep_symbol(struct kt_dat_needs *needs, uint64_t address)
{
    const struct kt_symbol_line *lines = needs->symbols->lines.items;
    size_t after = kt_symbols_after(needs->symbols, address), at = after;
    needs->symbol_lines[after] |= after > 0;
    while (at && lines[at - 1].address == lines[after - 1].address)
        needs->symbol_lines[--at] = true;
    return at;
}

static void keep_symbols_for(struct kt_dat_needs *needs, uint64_t address)
{
    const struct kt_symbols *symbols = needs->symbols;
    struct kt_symbol symbol;
    size_t at = keep_symbol(needs, address);
    /* %pB looks up the byte before a return address. */
    if (at < symbols->lines.count && symbols->lines.items[at].address == address)
        keep_symbol(needs, address - 1);
    if (!symbols->modules_end_with_code || !kt_symbols_find(symbols, address, &symbol) || !symbol.module.size)
        return;
    /* There, the size of a module's data goes by where its code ends. */
    while (at && !kt_symbol_is_code(&symbols->lines.items[at]))
        at--;
    needs->symbol_lines[at] = needs->symbol_lines[at + 1] = true;
}

KT_HOT_INLINE kt_error *note_address(struct kt_dat_needs *needs, uint64_t number)
{
    uint64_t address = kt_narrow(number, needs->ftrace->long_size, false);
    uint64_t *recent = &needs->recent[kt_hash64(address) >> (64 - RECENT_BITS)];
    if (address < needs->lowest || address > needs->highest || *recent == address)
        return NULL;
    if (!needs->symbols)
        KT_TRY(load_tables(needs));
    *recent = address;
    struct kt_map_slot *string = kt_map_find(&needs->strings, address);
    if (string)
        string->number = true;
    keep_symbols_for(needs, address);
    return NULL;
}

kt_error *kt_dat_needs_note_address(struct kt_dat_needs *needs, uint64_t address)
{
    return note_address(needs, address);
}

/* Some events save room by storing an address as its distance from the start of the code. */
static kt_error *note_code_offset(struct kt_dat_needs *needs, uint64_t offset)
{
    if (!needs->symbols)
        KT_TRY(load_tables(needs));
    KT_TRY(note_address(needs, needs->symbols->code_start + offset));
    return note_address(needs, needs->symbols->image_start + offset);
}

/* Stacks, and the arguments of trace_printk, in which a pointer may start at any word. */
static kt_error *note_words(struct kt_dat_needs *needs, const kt_event *event, const kt_field *field)
{
    struct kt_span bytes = kt_field_bytes(field, event->payload);
    size_t size = needs->ftrace->long_size, step = field->item_size == 8 && size == 8 ? 8 : 4;
    for (size_t at = 0; bytes.data && at + size <= bytes.size; at += step)
        KT_TRY(note_address(needs, kt_load(bytes.data + at, size, field->big_endian)));
    return NULL;
}

static kt_error *note_string(struct kt_dat_needs *needs, uint64_t address)
{
    const char *text = kt_ftrace_string_at(needs->ftrace, address);
    if (!text || kt_map_find(&needs->strings, address))
        return NULL;
    struct kt_map_slot *slot = kt_map_insert(&needs->read_strings, address);
    KT_NEED(slot);
    slot->pointer = (void *)text;
    return NULL;
}

kt_error *kt_dat_needs_note_call(struct kt_dat_needs *needs, const kt_event *event)
{
    const struct kt_prototype *prototype = kt_arguments_prototype(event);
    struct kt_map_slot *slot = prototype ? kt_map_insert(&needs->prototypes, (uintptr_t)prototype) : NULL;
    needs->has_calls = true;
    KT_NEED(slot || !prototype);
    if (slot)
        slot->pointer = (void *)prototype;
    return NULL;
}

const struct kt_map *kt_dat_needed_prototypes(const struct kt_dat_needs *needs)
{
    const struct kt_ftrace *ftrace = needs->ftrace;
    return needs->has_calls && ftrace->loaded[KT_FTRACE_BTF] && ftrace->btf ? &needs->prototypes : NULL;
}

static kt_error *make_plan(struct kt_dat_needs *needs, const kt_type *type)
{
    struct kt_span format = ((const struct kt_ftrace_type *)type->format_data)->print_format;
    bool adds_offsets = kt_span_after(format, "_stext").data || kt_span_after(format, "(_text").data;
    struct wanted_field *next = KT_NEW(&needs->arena, struct wanted_field, 4 * type->field_count + 1);
    KT_NEED(needs->plans[type->index] = next);
    for (const kt_field *field = type->fields; field < type->fields + type->field_count; field++) {
        bool is_number = kt_field_is_direct(field), is_own = field >= type->fields + type->common_count;
        if (is_number && strstr(field->name, "pid"))
            *next++ = (struct wanted_field){field, PID};
        else if (is_number && is_own && field->size >= needs->ftrace->long_size)
            *next++ = (struct wanted_field){field, ADDRESS};
        if (is_number && needs->ftrace->read_string && strstr(field->declaration, "char *"))
            *next++ = (struct wanted_field){field, STRING};
        if (is_number && is_own && adds_offsets)
            *next++ = (struct wanted_field){field, CODE_OFFSET};
        if (!is_number && field->kind != KT_STRING && field->placement != KT_COMPUTED)
            *next++ = (struct wanted_field){field, WORDS};
    }
    return NULL;
}

/* A thread brings its process with it, which has the name that users know. */
static kt_error *note_task(struct kt_dat_needs *needs, int32_t pid)
{
    const struct kt_task_names *names = &needs->ftrace->source->task_names;
    int32_t tgid = kt_task_process(names, pid);
    if (kt_task_saved_name(names, pid) || kt_task_has_details(names, pid))
        KT_NEED(kt_map_insert(&needs->pids, (uint32_t)pid) &&
                (!tgid || kt_map_insert(&needs->pids, (uint32_t)tgid)));
    return NULL;
}

kt_error *kt_dat_needs_note(struct kt_dat_needs *needs, const kt_event *event)
{
    if (KT_UNLIKELY(!needs->plans[event->type->index]))
        KT_TRY(make_plan(needs, event->type));
    for (const struct wanted_field *wanted = needs->plans[event->type->index]; wanted->field; wanted++) {
        uint64_t number = wanted->use == WORDS ? 0 : kt_field_load(wanted->field, event->payload.data);
        if (wanted->use == ADDRESS)
            KT_TRY(note_address(needs, number));
        else if (wanted->use == STRING)
            KT_TRY(note_string(needs, number));
        else if (wanted->use == CODE_OFFSET)
            KT_TRY(note_code_offset(needs, number));
        else if (wanted->use == WORDS)
            KT_TRY(note_words(needs, event, wanted->field));
        else if (!kt_map_find(&needs->pids, (uint32_t)number))
            KT_TRY(note_task(needs, (int32_t)number));
    }
    return NULL;
}

kt_error *kt_dat_put_whole_table(struct kt_ftrace *ftrace, enum kt_ftrace_text which, bool as_saved,
                                 struct kt_buffer *out)
{
    struct kt_buffer text = {0};
    kt_error *error = kt_dat_fetch_table(ftrace, which, as_saved, &text);
    struct kt_span lines = kt_span_trim(kt_buffer_since(&text, 0));
    if (lines.size) {
        kt_put_span(out, lines);
        kt_put_char(out, '\n');
    }
    kt_buffer_free(&text);
    return error;
}

kt_error *kt_dat_put_needed_symbols(struct kt_dat_needs *needs, struct kt_buffer *out)
{
    const struct kt_symbols *symbols = needs->symbols;
    if (needs->all)
        return kt_dat_put_whole_table(needs->ftrace, KT_FTRACE_KALLSYMS, false, out);
    if (!symbols)
        return NULL;
    uint64_t landmarks[] = {symbols->code_start, symbols->image_start, symbols->interrupt_start,
                            symbols->interrupt_end};
    for (size_t i = 0; i < KT_COUNT(landmarks); i++)
        keep_symbol(needs, landmarks[i]);
    for (size_t i = 0; i < symbols->lines.count; i++) {
        if (!needs->symbol_lines[i])
            continue;
        const struct kt_symbol_line *line = &symbols->lines.items[i];
        struct kt_span rest = kt_span_from(symbols->text, (size_t)(line->rest - symbols->text.data));
        kt_put_format(out, "%0*" PRIx64 " ", 2 * (int)needs->ftrace->long_size, line->address);
        kt_put_span(out, kt_span_cut(&rest, '\n'));
        kt_put_char(out, '\n');
    }
    return NULL;
}

kt_error *kt_dat_put_needed_strings(struct kt_dat_needs *needs, struct kt_buffer *out)
{
    if (needs->all)
        return kt_dat_put_whole_table(needs->ftrace, KT_FTRACE_PRINTK_FORMATS, false, out);
    for (struct kt_span rest = kt_buffer_since(&needs->string_text, 0); rest.size;) {
        struct kt_span line = kt_span_cut(&rest, '\n'), after = line;
        uint64_t address;
        if (kt_span_parse_c_number(&after, &address) && kt_map_find(&needs->strings, address)->number) {
            kt_put_span(out, line);
            kt_put_char(out, '\n');
        }
    }
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&needs->read_strings, slot));)
        kt_ftrace_put_printk_format(out, slot->key, slot->pointer);
    return NULL;
}

void kt_dat_put_needed_tasks(struct kt_dat_needs *needs, struct kt_buffer *out)
{
    const struct kt_map *saved = &needs->ftrace->source->task_names.saved;
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(saved, slot));) {
        struct kt_span rest = kt_span_of(slot->pointer), name = kt_span_cut(&rest, '\n');
        /* trace-cmd gives up on the file at a line with no name. */
        if (kt_span_trim(name).size && (needs->all || kt_map_find(&needs->pids, slot->key)))
            kt_put_format(out, "%" PRIu64 " %.*s\n", slot->key, (int)name.size, name.data);
    }
}

kt_error *kt_dat_copy_needed_details(const struct kt_dat_needs *needs, struct kt_task_names *to)
{
    const struct kt_source *source = needs->ftrace->source;
    if (needs->all)
        KT_NEED(kt_task_copy_all_details(to, &source->task_names, source->time_offset));
    for (const struct kt_map_slot *slot = NULL; !needs->all && (slot = kt_map_next(&needs->pids, slot));)
        KT_NEED(kt_task_copy_details(to, &source->task_names, (int32_t)slot->key, source->time_offset));
    return NULL;
}

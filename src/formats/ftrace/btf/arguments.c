#include "formats/ftrace/btf/arguments.h"

#include "base/text/digits.h"

/* Before an argument's name, it tells that from a field or a column of the same name. */
#define PREFIX "arg_"
#define COLUMN_NAMES "ts cpu pid comm buffer source event COMM CPU PID"

/* The field of a type's `arguments`, with those that were asked for by name. */
struct arguments {
    kt_field field;
    const kt_field *words, *function;
    struct named *named; /* under `text_lock` */
};

struct named {
    kt_field field;
    const char *parameter;
    struct named *next;
};

bool kt_arguments_describe(kt_type *type)
{
    if (strcmp(type->system, "ftrace") != 0)
        return true;
    const kt_field *words = kt_type_field_named(type, kt_span_of("args")),
                   *function = kt_type_field_named(type, kt_span_of("ip"))
                                   ?: kt_type_field_named(type, kt_span_of("func"));
    if (!words || words->placement != KT_TO_END || !function || !kt_field_is_direct(function))
        return true;
    struct arguments *arguments = KT_NEW(&type->source->arena, struct arguments, 1);
    if (!arguments)
        return false;
    *arguments = (struct arguments){
        {.name = "arguments", .declaration = "", .type = type, .kind = KT_STRUCT, .placement = KT_COMPUTED},
        words,
        function,
        NULL};
    type->arguments = &arguments->field;
    return true;
}

static struct arguments *arguments_of(const kt_type *type)
{
    return (struct arguments *)type->arguments;
}

/* NULL if it was recorded without them. */
static const char *words_of(const kt_event *event)
{
    struct kt_span bytes = kt_field_bytes(arguments_of(event->type)->words, event->payload);
    return bytes.size >= (size_t)KT_ARGUMENT_WORDS * event->type->source->word_size ? bytes.data : NULL;
}

static uint64_t word_at(const struct kt_source *source, const char *words, unsigned index)
{
    return kt_load(words + (size_t)index * source->word_size, source->word_size, source->big_endian);
}

const struct kt_prototype *kt_arguments_prototype(const kt_event *event)
{
    struct kt_ftrace *ftrace = kt_ftrace_of(event->type->source);
    struct kt_btf *btf = words_of(event) ? kt_ftrace_btf(ftrace) : NULL;
    if (!btf)
        return NULL;
    uint64_t address = kt_field_load(arguments_of(event->type)->function, event->payload.data);
    const void *prototype = NULL;
    struct kt_memo *memo = event->scratch ? kt_memo_for(event->scratch, btf, address) : NULL;
    if (memo && (kt_memo_holds(memo, btf, address) || kt_memo_restore(memo, btf, address))) {
        memcpy((void *)&prototype, memo->text, sizeof(prototype));
        return prototype;
    }
    struct kt_symbol symbol;
    if (kt_symbols_find(kt_ftrace_symbols(ftrace), address, &symbol))
        prototype = kt_btf_prototype(btf, symbol.name);
    if (kt_btf_lacked_memory(btf))
        ftrace->source->notices->lacked_memory = true;
    if (memo)
        kt_memo_keep(memo, btf, address, (struct kt_span){(const char *)&prototype, sizeof(prototype)});
    return prototype;
}

static void put_word(uint64_t word, struct kt_buffer *out)
{
    char *at = kt_buffer_reserve(out, 2 + KT_NUMBER_MAX);
    if (at)
        kt_buffer_commit(out, kt_write_hex(mempcpy(at, "0x", 2), word, 1));
}

/* False if the saved words end inside it. */
static bool put_words(const struct kt_source *source, const struct kt_btf_parameter *parameter,
                      const char *words, struct kt_buffer *out)
{
    kt_put_format(out, "(%s)[", parameter->kind_name);
    put_word(word_at(source, words, parameter->word), out);
    for (unsigned i = 1; (uint64_t)i * source->word_size < parameter->field.size; i++) {
        if (parameter->word + i == KT_ARGUMENT_WORDS) {
            kt_put_text(out, ":...]");
            return false;
        }
        kt_put_char(out, ':');
        put_word(word_at(source, words, parameter->word + i), out);
    }
    kt_put_char(out, ']');
    return true;
}

/* The kernel prints the whole register, so an int of -100 may show as 4294967196. */
static void put_number(const struct kt_source *source, const struct kt_btf_parameter *parameter,
                       uint64_t word, struct kt_buffer *out)
{
    if (parameter->form == KT_PARAMETER_UNTYPED)
        kt_put_char(out, '?');
    if (parameter->form == KT_PARAMETER_UNTYPED || parameter->form == KT_PARAMETER_HEX) {
        put_word(word, out);
        return;
    }
    word = kt_narrow(word, source->word_size, true);
    kt_put_signed(out, (int64_t)word);
    for (size_t i = 0; i < parameter->field.label_count; i++) {
        if (parameter->field.labels[i].low == word) {
            kt_put_format(out, " [%s]", parameter->field.labels[i].name);
            break;
        }
    }
}

static void put_parameters(const struct kt_source *source, const struct kt_prototype *prototype,
                           const char *words, struct kt_buffer *out)
{
    for (size_t i = 0; i < prototype->count; i++) {
        const struct kt_btf_parameter *parameter = &prototype->parameters[i];
        kt_put(out, ", ", i ? 2 : 0);
        if (parameter->word >= KT_ARGUMENT_WORDS) {
            kt_put_text(out, "...");
            return;
        }
        kt_put_text(out, parameter->field.name);
        kt_put_char(out, '=');
        if (parameter->form != KT_PARAMETER_WORDS)
            put_number(source, parameter, word_at(source, words, parameter->word), out);
        else if (!put_words(source, parameter, words, out))
            return;
    }
}

bool kt_arguments_put(const kt_event *event, struct kt_buffer *out)
{
    const struct kt_source *source = event->type->source;
    const char *words = event->type->arguments ? words_of(event) : NULL;
    if (!words)
        return false;
    const struct kt_prototype *prototype = kt_arguments_prototype(event);
    kt_put_char(out, '(');
    if (prototype)
        put_parameters(source, prototype, words, out);
    /* With no BTF, nothing tells how many of the registers are arguments. */
    for (unsigned i = 0; !prototype && !kt_ftrace_btf(kt_ftrace_of(source)) && i < KT_ARGUMENT_WORDS; i++) {
        kt_put(out, ", ", i ? 2 : 0);
        put_word(word_at(source, words, i), out);
    }
    kt_put_char(out, ')');
    return true;
}

static struct named *add_named(const kt_type *type, struct kt_span name, size_t prefix, kt_kind kind)
{
    struct kt_arena *arena = &kt_ftrace_of(type->source)->argument_fields;
    struct named *named = KT_NEW(arena, struct named, 1);
    const char *copy = kt_arena_text(arena, name);
    if (!named || !copy) {
        type->source->notices->lacked_memory = true;
        return NULL;
    }
    *named = (struct named){{.name = copy,
                             .declaration = kind == KT_SIGNED ? "s64" : "u64",
                             .type = type,
                             .kind = kind,
                             .placement = KT_COMPUTED,
                             .size = sizeof(uint64_t),
                             .is_signed = kind == KT_SIGNED},
                            copy + prefix,
                            arguments_of(type)->named};
    return arguments_of(type)->named = named;
}

const kt_field *kt_arguments_find(const kt_type *type, struct kt_span name)
{
    if (!name.size || kt_span_starts(name, "__") || kt_span_is_among(name, COLUMN_NAMES))
        return NULL;
    struct kt_btf *btf = kt_ftrace_btf(kt_ftrace_of(type->source));
    if (!btf)
        return NULL;
    pthread_mutex_lock(&kt_ftrace_of(type->source)->text_lock);
    struct named *named = arguments_of(type)->named;
    while (named && !kt_span_is(name, named->field.name))
        named = named->next;
    for (size_t prefix = kt_span_starts(name, PREFIX) ? strlen(PREFIX) : 0; !named; prefix = 0) {
        kt_kind kind = kt_btf_parameter_kind(btf, kt_span_from(name, prefix));
        named = kind == KT_ABSENT ? NULL : add_named(type, name, prefix, kind);
        if (!prefix)
            break;
    }
    pthread_mutex_unlock(&kt_ftrace_of(type->source)->text_lock);
    if (kt_btf_lacked_memory(btf))
        type->source->notices->lacked_memory = true;
    return named ? &named->field : NULL;
}

static kt_value value_of(const struct kt_source *source, const struct kt_btf_parameter *parameter,
                         const char *words)
{
    const kt_field *field = &parameter->field;
    uint64_t word = word_at(source, words, parameter->word);
    return (kt_value){
        .kind = field->kind, .as.u = kt_narrow(word, field->size, field->is_signed), .field = field};
}

kt_value kt_arguments_read_field(const kt_event *event, const kt_field *field)
{
    const struct kt_prototype *prototype = kt_arguments_prototype(event);
    kt_value value = {.kind = KT_ABSENT};
    if (prototype && field == event->type->arguments)
        value = (kt_value){.kind = KT_STRUCT,
                           .data = words_of(event),
                           .count = prototype->known_count,
                           .reserved = {(uintptr_t)prototype}};
    for (size_t i = 0; prototype && !value.kind && i < prototype->known_count; i++)
        if (strcmp(prototype->parameters[i].field.name, ((const struct named *)field)->parameter) == 0)
            value = value_of(event->type->source, &prototype->parameters[i], words_of(event));
    value.field = field;
    return value;
}

kt_value kt_arguments_read_item(const kt_value *value, size_t index)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): a value has no other room for it */
    const struct kt_prototype *prototype = (const struct kt_prototype *)(uintptr_t)value->reserved[0];
    return value_of(value->field->type->source, &prototype->parameters[index], value->data);
}

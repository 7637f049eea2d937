/* What a perf.data adds to the ftrace dialect: each event's process and stacks, and names in user space. */
#include "base/io/file.h"
#include "base/text/digits.h"
#include "formats/ftrace/printfmt/program.h"
#include "formats/perf/symbols.h"

static const kt_field address_field = {
    .name = "", .declaration = "u64", .kind = KT_UNSIGNED, .placement = KT_COMPUTED, .size = 8};

#define STACK(its_name)                                                                         \
    {                                                                                           \
        .name = (its_name), .declaration = "u64[]", .kind = KT_ARRAY, .placement = KT_COMPUTED, \
        .item_size = 8, .is_context = true, .members = &address_field, .member_count = 1        \
    }

const kt_field kt_perf_context_fields[3] = {
    {.name = "tgid",
     .declaration = "pid_t",
     .kind = KT_SIGNED,
     .placement = KT_COMPUTED,
     .size = 4,
     .is_signed = true,
     .is_context = true},
    STACK("callstack_kernel"),
    STACK("callstack_user"),
};

/* Returns where the context lies, which its distances count from. */
static const char *find_context(const kt_event *event, struct kt_perf_context *context)
{
    *context =
        (struct kt_perf_context){.process = (int32_t)kt_load32(event->payload.data - 4, KT_HOST_BIG_ENDIAN)};
    if (!event->type->fact.kernel_stack)
        return event->payload.data;
    const char *at = event->payload.data + context->process;
    memcpy(context, at, sizeof(*context));
    return at;
}

static kt_value read_field(const kt_event *event, const kt_field *field)
{
    struct kt_perf_context context;
    const char *at = find_context(event, &context);
    if (field->kind == KT_SIGNED) {
        bool is_known = context.process >= 0 && !kt_perf_of(event->type->source)->counts.foreign_pids;
        return (kt_value){.kind = is_known ? KT_SIGNED : KT_ABSENT,
                          .as.i = is_known ? context.process : -1,
                          .field = field};
    }
    struct kt_perf_stack stack = field == event->type->fact.kernel_stack ? context.kernel : context.user;
    return (kt_value){.kind = KT_ARRAY,
                      .data = at + stack.distance,
                      .size = 8 * (size_t)stack.count,
                      .count = stack.count,
                      .field = field};
}

static kt_value read_item(const kt_value *value, size_t index)
{
    return (kt_value){.kind = KT_UNSIGNED,
                      .as.u = kt_load64(value->data + 8 * index, value->field->type->source->big_endian),
                      .field = &address_field};
}

static const struct kt_mapping *find_mapping(const kt_event *event, uint64_t address)
{
    struct kt_source *source = event->type->source;
    struct kt_perf_context context;
    find_context(event, &context);
    return kt_mappings_find(kt_perf_mappings(kt_perf_of(source)), context.process,
                            kt_wrapping_sub(event->time, source->time_offset), address);
}

static bool find_user_symbol(const kt_event *event, uint64_t address, struct kt_symbol *symbol)
{
    const struct kt_mapping *mapping = find_mapping(event, address);
    *symbol = (struct kt_symbol){kt_span_of(""), kt_span_of(""), address, 0};
    return mapping && kt_mapping_find_symbol(mapping, address, symbol);
}

/* A profiler's sample is mostly of interest for where it fell, and only its process tells that. */
static bool shows_place(const kt_type *type)
{
    return kt_perf_of(type->source)->traits[type->index].is_made_sample;
}

static void put_place(const kt_event *event, uint64_t address, bool is_in_user, struct kt_buffer *out)
{
    struct kt_source *source = event->type->source;
    const struct kt_mapping *mapping = is_in_user ? find_mapping(event, address) : NULL;
    const void *question = mapping ? (const void *)mapping : &kt_perf_of(source)->symbols;
    struct kt_memo *memo = kt_memo_for(event->scratch, question, address);
    struct kt_symbol symbol;
    size_t start = out->size;
    if ((is_in_user && !mapping) || kt_memo_recall(memo, question, address, out))
        return;
    const char *file = mapping ? kt_base_name(kt_binary_path(mapping->binary)) : NULL;
    if (mapping ? kt_mapping_find_symbol(mapping, address, &symbol)
                : source->dialect->find_symbol(source, address, &symbol))
        kt_put_format(out, " %.*s+0x%" PRIx64, (int)symbol.name.size, symbol.name.data, symbol.offset);
    if (mapping)
        kt_put_format(out, *file == '[' ? " %s" : " [%s]", file);
    kt_memo_keep(memo, question, address, kt_buffer_since(out, start));
}

static void put_text(const kt_event *event, struct kt_buffer *out)
{
    kt_program_put_text(event, out);
    if (!shows_place(event->type))
        return;
    unsigned mode = (uint8_t)event->payload.data[KT_PERF_MODE_AT];
    if (mode == KT_PERF_IN_KERNEL || mode == KT_PERF_IN_USER)
        put_place(event, kt_load64(event->payload.data + KT_PERF_IP_AT, event->type->source->big_endian),
                  mode == KT_PERF_IN_USER, out);
}

static const struct kt_print_program *print_program(const kt_type *type)
{
    return shows_place(type) ? NULL : kt_program_for_text(type);
}

void kt_perf_set_dialect(struct kt_perf *perf)
{
    perf->dialect = *perf->source->dialect;
    perf->dialect.put_text = put_text;
    perf->dialect.print_program = print_program;
    perf->dialect.read_field = read_field;
    perf->dialect.read_item = read_item;
    perf->dialect.find_user_symbol = find_user_symbol;
    perf->source->dialect = &perf->dialect;
}

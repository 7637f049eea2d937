/* The names in a print format that are the kernel's and not the event's. */
#include "formats/ftrace/constants.h"
#include "formats/ftrace/printfmt/helpers.h"
#include "formats/ftrace/printfmt/parser.h"

/* No BTF is loaded to look for these. */
#define NOT_ENUMERATORS "REC p jiffies jiffies_64 vabits_actual"

static struct kt_node *node_of(struct kt_printfmt_parser *parser, uint64_t value, const char *type_name)
{
    struct kt_ctype type = kt_ctype_parse(kt_span_of(type_name), parser->ftrace->long_size);
    return kt_node_number(parser, kt_narrow(value, type.size, type.is_signed), type);
}

static const char *enumerator_type(uint64_t value)
{
    return value == kt_narrow(value, 4, true) ? "int" : value <= UINT32_MAX ? "u32" : "u64";
}

/* NULL if the trace cannot tell. */
static struct kt_node *find_global(struct kt_printfmt_parser *parser, struct kt_span name)
{
    int64_t stable;
    uint64_t value;
    if (kt_span_is_among(name, NOT_ENUMERATORS))
        return NULL;
    if (kt_stable_enum_find(name, &stable))
        return node_of(parser, (uint64_t)stable, "int");
    /* Events store code addresses as offsets from these labels. */
    if (kt_span_is_among(name, "_stext _text")) {
        const struct kt_symbols *symbols = kt_ftrace_symbols(parser->ftrace);
        value = kt_span_is(name, "_stext") ? symbols->code_start : symbols->image_start;
        return value ? node_of(parser, value, "char *") : NULL;
    }
    /* These change from boot to boot, and were saved by the one that read the buffer. */
    for (const struct kt_boot_variable *variable = kt_boot_variables; variable->name; variable++)
        if (kt_span_is(name, variable->name))
            return !parser->ftrace->last_boot &&
                           kt_constant_saved(parser->ftrace, name, &value, parser->constants)
                       ? node_of(parser, value, variable->type)
                       : NULL;
    return kt_constant_enumerator(parser->ftrace, name, &value, parser->constants)
               ? node_of(parser, value, enumerator_type(value))
               : NULL;
}

struct kt_node *kt_node_global(struct kt_printfmt_parser *parser, struct kt_span name)
{
    struct kt_node *node = find_global(parser, name);
    if (!node && !parser->problem[0] && (node = kt_node_unknown(parser)))
        node->string = name;
    return node ? node : &parser->dummy;
}

struct kt_node *kt_node_from_jiffies(struct kt_printfmt_parser *parser, struct kt_node *jiffies,
                                     unsigned units)
{
    uint64_t hz;
    if (!jiffies || jiffies->next || !kt_constant_hz(parser->ftrace, &hz, parser->constants))
        return kt_node_unknown(parser);
    struct kt_node **tail = kt_node_chain(parser, &jiffies->next, node_of(parser, units, "u64"));
    kt_node_chain(parser, tail, node_of(parser, hz, "u64"));
    return kt_node_call(parser, kt_span_of("__from_jiffies"), jiffies);
}

uint32_t kt_parser_struct_size(struct kt_printfmt_parser *parser, struct kt_ctype type)
{
    uint64_t size;
    bool is_known =
        type.tag.size && kt_constant_struct_size(parser->ftrace, type.tag, &size, parser->constants);
    return is_known && size <= UINT32_MAX ? (uint32_t)size : 0;
}

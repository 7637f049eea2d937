/* TSDL's names for types. Each block, structure and variant opens a scope for them. */
#include "formats/ctf/metadata/tsdl.h"

size_t kt_tsdl_enter(struct kt_tsdl_parser *parser)
{
    size_t outer = parser->first_alias;
    parser->first_alias = parser->aliases.count;
    return outer;
}

void kt_tsdl_leave(struct kt_tsdl_parser *parser, size_t outer)
{
    while (parser->aliases.count > parser->first_alias) {
        const struct kt_tsdl_alias *alias = &parser->aliases.items[--parser->aliases.count];
        kt_map_probe(&parser->aliases_by_name, kt_hash_span(0, kt_span_of(alias->name)))->number =
            alias->hidden;
    }
    parser->first_alias = outer;
}

kt_error *kt_tsdl_define(struct kt_tsdl_parser *parser, struct kt_span name, const struct kt_ctf_class *class)
{
    struct kt_map_slot *slot = kt_map_insert(&parser->aliases_by_name, kt_hash_span(0, name));
    KT_NEED(slot);
    struct kt_tsdl_alias alias = {kt_arena_text(&parser->schema->arena, name), *class, (size_t)slot->number};
    KT_NEED(alias.name);
    if (alias.hidden > parser->first_alias)
        return KT_CTF_FAIL(parser->line, "the type '%s' is defined twice", alias.name);
    KT_TRY(kt_ctf_charge(parser->schema, parser->line, 1));
    /* The original may go on to be a member. */
    KT_TRY(kt_ctf_unshare(parser->schema, &alias.class));
    KT_NEED(KT_PUSH(&parser->aliases, alias));
    slot->number = parser->aliases.count;
    return NULL;
}

kt_error *kt_tsdl_look_up(struct kt_tsdl_parser *parser, struct kt_span name, struct kt_ctf_class *class)
{
    const struct kt_map_slot *slot = kt_map_find(&parser->aliases_by_name, kt_hash_span(0, name));
    if (!slot || !slot->number || !kt_span_is(name, parser->aliases.items[slot->number - 1].name))
        return KT_CTF_FAIL(parser->line, "the type '%.*s' is not defined", (int)KT_MIN(name.size, 80),
                           name.data);
    *class = parser->aliases.items[slot->number - 1].class;
    class->line = parser->line;
    return kt_ctf_unshare(parser->schema, class);
}

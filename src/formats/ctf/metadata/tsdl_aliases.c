/* TSDL's names for types. Each block, structure and variant opens a scope for them. */
#include "formats/ctf/metadata/tsdl.h"

size_t kt_tsdl_enter(struct kt_tsdl_parser *parser)
{
    size_t outer = parser->first_alias;
    parser->first_alias = parser->aliases.count;
    return outer;
}

/* A length that names no earlier field may still find one where its type is used. */
static kt_error *check_unused(const struct kt_tsdl_alias *alias)
{
    const struct kt_ctf_location *location = alias->class.location;
    if (alias->is_used || !location || alias->class.kind == KT_CLASS_VARIANT || location->is_bound ||
        location->origin != KT_CTF_SCOPE_COUNT)
        return NULL;
    return KT_CTF_FAIL(alias->class.line, "the length '%s' is not an earlier field", location->names[0]);
}

kt_error *kt_tsdl_leave(struct kt_tsdl_parser *parser, size_t outer)
{
    kt_error *error = NULL;
    while (parser->aliases.count > parser->first_alias) {
        const struct kt_tsdl_alias *alias = &parser->aliases.items[--parser->aliases.count];
        kt_text_map_find(&parser->aliases_by_name, 0, kt_span_of(alias->name))->number = alias->hidden;
        error = kt_either_error(check_unused(alias), error);
    }
    parser->first_alias = outer;
    return error;
}

kt_error *kt_tsdl_define(struct kt_tsdl_parser *parser, struct kt_span name, const struct kt_ctf_class *class)
{
    struct kt_text_entry *slot = kt_text_map_insert(&parser->aliases_by_name, 0, name);
    KT_NEED(slot);
    struct kt_tsdl_alias alias = {.name = slot->text, .class = *class, .hidden = (size_t)slot->number};
    if (alias.hidden > parser->first_alias)
        return KT_CTF_FAIL(parser->line, "the type '%s' is defined twice", alias.name);
    KT_TRY(kt_ctf_charge(parser->schema, parser->line, 1));
    /* The original may go on to be a member. */
    KT_TRY(kt_ctf_unshare(parser->schema, &alias.class));
    KT_TRY(kt_ctf_check_names(&alias.class));
    KT_NEED(KT_PUSH(&parser->aliases, alias));
    slot->number = parser->aliases.count;
    return NULL;
}

kt_error *kt_tsdl_look_up(struct kt_tsdl_parser *parser, struct kt_span name, struct kt_ctf_class *class)
{
    const struct kt_text_entry *slot = kt_text_map_find(&parser->aliases_by_name, 0, name);
    if (!slot || !slot->number)
        return KT_CTF_FAIL(parser->line, "the type '%.*s' is not defined", (int)KT_MIN(name.size, 80),
                           name.data);
    *class = parser->aliases.items[slot->number - 1].class;
    class->line = parser->line;
    parser->aliases.items[slot->number - 1].is_used = true;
    return kt_ctf_unshare(parser->schema, class);
}

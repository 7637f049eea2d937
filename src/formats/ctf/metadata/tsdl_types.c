/* TSDL's compound types, declarators and definitions. */
#include "formats/ctf/metadata/tsdl.h"

static const char *const scope_prefixes[] = {"trace.packet.header.", "stream.packet.context.",
                                             "stream.event.header.", "stream.event.context.",
                                             "event.context.",       "event.fields."};

/* No type may be named so. Fields that are called `event`, or after a type of C such as `int`, are in use. */
#define KEYWORDS \
    "callsite clock enum env event floating_point integer stream string struct trace typealias typedef variant"
#define TAGGED "struct variant enum"
#define C_KEYWORDS "char const double float int long short signed unsigned void _Bool _Complex _Imaginary"

static bool at_any(const struct kt_tsdl_parser *parser, const char *words)
{
    return parser->lexer.kind == KT_TOKEN_WORD && kt_span_is_among(parser->lexer.token, words);
}

/* A relative path means what its first name means here, wherever the type is used later. */
static kt_error *bind_location(const struct kt_tsdl_parser *parser, struct kt_ctf_location *location)
{
    size_t left = parser->members.count;
    while (left && !location->is_bound) {
        const struct kt_ctf_class *member = &parser->members.items[--left];
        if (member->raw_name && !member->is_option && strcmp(member->raw_name, location->names[0]) == 0) {
            location->names[0] = member->raw_name;
            location->is_bound = true;
        }
    }
    return kt_ctf_charge_search(parser->schema, parser->line, parser->members.count - left);
}

static kt_error *make_location(struct kt_tsdl_parser *parser, const char *path, struct kt_ctf_class *class)
{
    struct kt_arena *arena = &parser->schema->arena;
    struct kt_ctf_location *location = KT_NEW(arena, struct kt_ctf_location, 1);
    KT_NEED(location);
    struct kt_span rest = kt_span_of(path);
    while (location->origin < KT_CTF_SCOPE_COUNT && !kt_span_starts(rest, scope_prefixes[location->origin]))
        location->origin++;
    if (location->origin < KT_CTF_SCOPE_COUNT)
        rest = kt_span_from(rest, strlen(scope_prefixes[location->origin]));
    KT_NEED(location->names = KT_NEW(arena, const char *, rest.size / 2 + 1));
    do
        KT_NEED(location->names[location->count++] = kt_arena_text(arena, kt_span_cut(&rest, '.')));
    while (rest.size);
    if (kt_span_is_among(kt_span_of(path), KEYWORDS))
        return KT_CTF_FAIL(parser->line, "'%s' is a keyword, and names no field", path);
    if (location->origin == KT_CTF_SCOPE_COUNT)
        KT_TRY(bind_location(parser, location));
    class->location = location;
    class->extent = KT_CTF_LOCATED;
    return NULL;
}

static kt_error *parse_length(struct kt_tsdl_parser *parser, struct kt_ctf_class *array)
{
    bool is_negative;
    if (parser->lexer.kind != KT_TOKEN_WORD) {
        KT_TRY(kt_tsdl_number(parser, &array->length, &is_negative));
    } else {
        const char *path;
        KT_TRY(kt_tsdl_path(parser, &path));
        if (!kt_span_starts(kt_span_of(path), "env."))
            return make_location(parser, path, array);
        KT_TRY(kt_ctf_charge_search(parser->schema, array->line, parser->schema->environment.count));
        const struct kt_ctf_setting *setting = kt_ctf_setting(parser->schema, path + strlen("env."));
        if (!setting || setting->text)
            return KT_CTF_FAIL(array->line, "the length '%s' is not a number in the environment", path);
        array->length = (uint64_t)setting->number;
        is_negative = setting->number < 0;
    }
    return is_negative ? KT_CTF_FAIL(array->line, "an array's length is negative") : NULL;
}

/* Wraps the class in an array for each pair of brackets, the last innermost. */
static kt_error *parse_dimensions(struct kt_tsdl_parser *parser, struct kt_ctf_class *class, unsigned depth)
{
    struct kt_ctf_class array = {.kind = KT_CLASS_ARRAY, .alignment = 1, .line = parser->line};
    if (!kt_tsdl_accept(parser, "["))
        return NULL;
    if (depth > KT_CTF_DEPTH_LIMIT)
        return KT_CTF_FAIL(parser->line, "fields are nested more than %d deep", KT_CTF_DEPTH_LIMIT);
    KT_TRY(parse_length(parser, &array));
    KT_TRY(kt_tsdl_expect(parser, "]"));
    KT_TRY(parse_dimensions(parser, class, depth + 1));
    if (class->kind == KT_CLASS_INTEGER && class->encoding && class->length == 8 && class->alignment == 8 &&
        !class->label_count) {
        array.kind = KT_CLASS_STRING;
        array.encoding = class->encoding;
        array.is_signed = class->is_signed;
        array.big_endian = class->big_endian;
        array.native_order = class->native_order;
        array.base = class->base;
        array.alignment = 8;
    } else {
        KT_TRY(kt_ctf_adopt(parser->schema, &array, class, 1));
    }
    *class = array;
    return NULL;
}

static kt_error *parse_bit_field(struct kt_tsdl_parser *parser, struct kt_ctf_class *class)
{
    uint64_t bits;
    bool is_negative;
    KT_TRY(kt_tsdl_number(parser, &bits, &is_negative));
    if (class->kind != KT_CLASS_INTEGER || !bits || bits > class->length)
        return KT_CTF_FAIL(parser->line, "a bit field needs an integer type that is wide enough");
    class->length = bits;
    class->alignment = 1;
    return NULL;
}

/* Where the tag is at hand, since its structure may never be used. */
static kt_error *check_choice(const struct kt_tsdl_parser *parser, const struct kt_ctf_class *variant)
{
    const struct kt_ctf_location *location = variant->location;
    if (!location || !location->is_bound || location->count > 1)
        return NULL;
    size_t left = parser->members.count;
    while (left && parser->members.items[left - 1].raw_name != location->names[0])
        left--;
    const struct kt_ctf_class *tag = left ? &parser->members.items[left - 1] : NULL;
    if (!tag || !tag->label_count)
        return NULL;
    KT_TRY(kt_ctf_charge_search(parser->schema, variant->line, tag->label_count * variant->member_count));
    for (const struct kt_label *label = tag->labels; label < tag->labels + tag->label_count; label++)
        for (size_t i = 0; i < variant->member_count; i++)
            if (!strcmp(label->name, variant->members[i].raw_name) ||
                !strcmp(label->name, variant->members[i].name))
                return NULL;
    return KT_CTF_FAIL(variant->line, "no label of the selector '%s' names an option", tag->raw_name);
}

/* A type and its declarators, which become members, or else aliases. */
static kt_error *parse_declaration(struct kt_tsdl_parser *parser, const struct kt_ctf_class *parent)
{
    struct kt_ctf_class type;
    KT_TRY(kt_tsdl_parse_type(parser, true, &type));
    if (parent && (type.kind >= KT_CLASS_STRUCT || type.label_count) && kt_tsdl_accept(parser, ";"))
        return NULL;
    KT_TRY(type.kind == KT_CLASS_VARIANT ? check_choice(parser, &type) : NULL);
    for (bool is_first = true; is_first || kt_tsdl_accept(parser, ","); is_first = false) {
        struct kt_ctf_class class = type;
        const char *name;
        while (!is_first && kt_tsdl_accept(parser, "*"))
            continue;
        KT_TRY(is_first ? NULL : kt_ctf_unshare(parser->schema, &class));
        if (parent ? at_any(parser, KEYWORDS) && !at_any(parser, "event")
                   : at_any(parser, KEYWORDS " " C_KEYWORDS))
            return kt_tsdl_expected(parser, "a name that is no keyword");
        KT_TRY(kt_tsdl_name(parser, false, &name));
        KT_TRY(kt_tsdl_accept(parser, ":") ? parse_bit_field(parser, &class)
                                           : parse_dimensions(parser, &class, 0));
        if (!parent) {
            KT_TRY(kt_tsdl_define(parser, kt_span_of(name), &class));
            continue;
        }
        if (parser->members.count > KT_CTF_LIST_LIMIT)
            return KT_CTF_FAIL(parser->line, "more than %d members", KT_CTF_LIST_LIMIT);
        class.raw_name = name;
        class.name = name + (name[0] == '_' && name[1]);
        class.is_option = parent->kind == KT_CLASS_VARIANT;
        KT_NEED(KT_PUSH(&parser->members, class));
    }
    return kt_tsdl_expect(parser, ";");
}

static kt_error *parse_members(struct kt_tsdl_parser *parser, struct kt_ctf_class *class)
{
    size_t first = parser->members.count, outer = kt_tsdl_enter(parser);
    while (!kt_tsdl_accept(parser, "}")) {
        bool found = kt_tsdl_accept(parser, ";");
        if (kt_lexer_at(&parser->lexer, "typealias") || kt_lexer_at(&parser->lexer, "typedef"))
            KT_TRY(kt_tsdl_parse_definition(parser, &found));
        if (!found)
            KT_TRY(parse_declaration(parser, class));
    }
    KT_TRY(kt_tsdl_leave(parser, outer));
    size_t count = parser->members.count - first;
    parser->members.count = first;
    if (class->kind == KT_CLASS_VARIANT && !count)
        return KT_CTF_FAIL(class->line, "a variant needs an option");
    return count ? kt_ctf_adopt(parser->schema, class, parser->members.items + first, count) : NULL;
}

static kt_error *parse_struct_body(struct kt_tsdl_parser *parser, struct kt_ctf_class *class)
{
    class->kind = KT_CLASS_STRUCT;
    return parse_members(parser, class);
}

static kt_error *parse_alignment(struct kt_tsdl_parser *parser, struct kt_ctf_class *class)
{
    if (!kt_lexer_at(&parser->lexer, "align") || !kt_span_starts(kt_span_trim(parser->lexer.rest), "("))
        return NULL;
    uint64_t alignment;
    bool is_negative;
    kt_tsdl_advance(parser);
    kt_tsdl_advance(parser);
    KT_TRY(kt_tsdl_number(parser, &alignment, &is_negative));
    if (is_negative || !kt_is_power_of_two(alignment))
        return KT_CTF_FAIL(parser->line, "a structure's alignment must be a power of two");
    class->alignment = KT_MAX(class->alignment, alignment);
    return kt_tsdl_expect(parser, ")");
}

/* `*tag` is NULL if no name follows the keyword. */
static kt_error *parse_tag(struct kt_tsdl_parser *parser, const char *keyword, const char **tag)
{
    *tag = NULL;
    if (parser->lexer.kind != KT_TOKEN_WORD)
        return NULL;
    parser->text.size = 0;
    kt_put_format(&parser->text, "%s %.*s", keyword, (int)parser->lexer.token.size, parser->lexer.token.data);
    kt_tsdl_advance(parser);
    KT_NEED(*tag = kt_arena_text(&parser->schema->arena, kt_buffer_since(&parser->text, 0)));
    return NULL;
}

static kt_error *use_tag(struct kt_tsdl_parser *parser, const char *tag, struct kt_ctf_class *class)
{
    return tag ? kt_tsdl_look_up(parser, kt_span_of(tag), class) : kt_tsdl_expected(parser, "'{'");
}

static kt_error *parse_struct(struct kt_tsdl_parser *parser, struct kt_ctf_class *class)
{
    const char *tag;
    KT_TRY(parse_tag(parser, "struct", &tag));
    bool has_body = kt_tsdl_accept(parser, "{");
    KT_TRY(has_body ? parse_struct_body(parser, class) : use_tag(parser, tag, class));
    KT_TRY(parse_alignment(parser, class));
    return has_body && tag ? kt_tsdl_define(parser, kt_span_of(tag), class) : NULL;
}

static kt_error *parse_variant(struct kt_tsdl_parser *parser, struct kt_ctf_class *class)
{
    const char *tag, *selector = NULL;
    KT_TRY(parse_tag(parser, "variant", &tag));
    if (kt_tsdl_accept(parser, "<")) {
        KT_TRY(kt_tsdl_path(parser, &selector));
        KT_TRY(kt_tsdl_expect(parser, ">"));
    }
    class->kind = KT_CLASS_VARIANT;
    class->extent = KT_CTF_LOCATED;
    bool has_body = kt_tsdl_accept(parser, "{");
    KT_TRY(has_body ? parse_members(parser, class) : use_tag(parser, tag, class));
    KT_TRY(selector ? make_location(parser, selector, class) : NULL);
    return has_body && tag ? kt_tsdl_define(parser, kt_span_of(tag), class) : NULL;
}

static kt_error *parse_enum(struct kt_tsdl_parser *parser, struct kt_ctf_class *class)
{
    const char *tag;
    KT_TRY(parse_tag(parser, "enum", &tag));
    if (kt_tsdl_accept(parser, ":"))
        KT_TRY(kt_tsdl_parse_type(parser, false, class));
    else if (kt_lexer_at(&parser->lexer, "{"))
        KT_TRY(kt_tsdl_look_up(parser, kt_span_of("int"), class));
    else
        return use_tag(parser, tag, class);
    if (class->kind != KT_CLASS_INTEGER || class->label_count)
        return KT_CTF_FAIL(class->line, "an enumeration needs an integer type");
    KT_TRY(kt_tsdl_parse_labels(parser, class));
    return tag ? kt_tsdl_define(parser, kt_span_of(tag), class) : NULL;
}

/* Puts an alias's name in the parser's text: words, and perhaps stars. */
static kt_error *parse_alias_name(struct kt_tsdl_parser *parser, bool has_declarator, bool is_new)
{
    parser->text.size = 0;
    while (parser->lexer.kind == KT_TOKEN_WORD || (parser->text.size && kt_lexer_at(&parser->lexer, "*"))) {
        struct kt_lexer before = parser->lexer;
        uint32_t line = parser->line;
        if (is_new && at_any(parser, KEYWORDS))
            return kt_tsdl_expected(parser, "a name that is no keyword");
        kt_tsdl_advance(parser);
        if (has_declarator && parser->text.size && before.kind == KT_TOKEN_WORD &&
            parser->lexer.kind != KT_TOKEN_WORD && !kt_lexer_at(&parser->lexer, "*")) {
            parser->lexer = before;
            parser->line = line;
            break;
        }
        if (!kt_span_is(before.token, "const")) {
            kt_put_text(&parser->text, parser->text.size ? " " : "");
            kt_put_span(&parser->text, before.token);
        }
    }
    KT_NEED(!parser->text.failed);
    return parser->text.size ? NULL : kt_tsdl_expected(parser, is_new ? "a name" : "a type");
}

kt_error *kt_tsdl_parse_type(struct kt_tsdl_parser *parser, bool has_declarator, struct kt_ctf_class *class)
{
    static const struct {
        const char *keyword;
        kt_error *(*parse)(struct kt_tsdl_parser *parser, struct kt_ctf_class *class);
    } kinds[] = {{"integer", kt_tsdl_parse_integer}, {"floating_point", kt_tsdl_parse_real},
                 {"string", kt_tsdl_parse_string},   {"struct", parse_struct},
                 {"variant", parse_variant},         {"enum", parse_enum}};
    *class = (struct kt_ctf_class){.alignment = 1, .line = parser->line};
    kt_tsdl_accept(parser, "const");
    for (size_t i = 0; i < KT_COUNT(kinds); i++) {
        if (!kt_tsdl_accept(parser, kinds[i].keyword))
            continue;
        if (++parser->depth > KT_CTF_DEPTH_LIMIT)
            return KT_CTF_FAIL(parser->line, "fields are nested more than %d deep", KT_CTF_DEPTH_LIMIT);
        KT_TRY(kinds[i].parse(parser, class));
        parser->depth--;
        return NULL;
    }
    KT_TRY(parse_alias_name(parser, has_declarator, false));
    return kt_tsdl_look_up(parser, kt_buffer_since(&parser->text, 0), class);
}

static kt_error *parse_typealias(struct kt_tsdl_parser *parser)
{
    struct kt_ctf_class class;
    KT_TRY(kt_tsdl_parse_type(parser, false, &class));
    KT_TRY(parse_dimensions(parser, &class, 0));
    KT_TRY(kt_tsdl_expect(parser, ":="));
    KT_TRY(parse_alias_name(parser, false, true));
    const char *name = kt_arena_text(&parser->schema->arena, kt_buffer_since(&parser->text, 0));
    KT_NEED(name);
    KT_TRY(parse_dimensions(parser, &class, 0));
    KT_TRY(kt_tsdl_define(parser, kt_span_of(name), &class));
    return kt_tsdl_expect(parser, ";");
}

kt_error *kt_tsdl_parse_definition(struct kt_tsdl_parser *parser, bool *found)
{
    *found = true;
    if (kt_tsdl_accept(parser, "typealias"))
        return parse_typealias(parser);
    if (kt_tsdl_accept(parser, "typedef"))
        return parse_declaration(parser, NULL);
    if (at_any(parser, TAGGED)) {
        struct kt_ctf_class class;
        KT_TRY(kt_tsdl_parse_type(parser, false, &class));
        /* By the grammar, one declaration may hold several types. */
        return at_any(parser, TAGGED) ? NULL : kt_tsdl_expect(parser, ";");
    }
    *found = kt_tsdl_accept(parser, ";");
    return NULL;
}

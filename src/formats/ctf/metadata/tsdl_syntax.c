/* TSDL's tokens, and its blocks of attributes. */
#include "formats/ctf/metadata/tsdl.h"

const struct kt_tsdl_word kt_tsdl_byte_orders[] = {
    {"native", KT_TSDL_NATIVE}, {"le", KT_TSDL_LITTLE}, {"be", KT_TSDL_BIG}, {"network", KT_TSDL_BIG}, {0}};
const struct kt_tsdl_word kt_tsdl_truths[] = {{"true", 1},  {"TRUE", 1}, {"1", 1}, {"false", 0},
                                              {"FALSE", 0}, {"0", 0},    {0}};

/* A comment that never ends is left, to be the token that fails. */
static struct kt_span skip_comments(struct kt_span text)
{
    for (;;) {
        text = kt_span_trim(text);
        struct kt_span after =
            kt_span_starts(text, "/*") ? kt_span_after(kt_span_from(text, 2), "*/") : (struct kt_span){0};
        if (after.data)
            text = after;
        else if (kt_span_starts(text, "//"))
            kt_span_cut(&text, '\n');
        else
            return text;
    }
}

void kt_tsdl_advance(struct kt_tsdl_parser *parser)
{
    struct kt_lexer *lexer = &parser->lexer;
    const char *from = lexer->token.data;
    lexer->rest = skip_comments(lexer->rest);
    struct kt_span text = lexer->rest;
    kt_lexer_advance(lexer);
    size_t size = kt_span_starts(text, ":=") ? 2 : kt_span_starts(text, "...") ? 3 : 0;
    if (size) {
        lexer->token.size = size;
        lexer->rest = kt_span_from(text, size);
    }
    for (; from < text.data; from++)
        parser->line += *from == '\n';
}

bool kt_tsdl_accept(struct kt_tsdl_parser *parser, const char *token)
{
    bool found = kt_lexer_at(&parser->lexer, token);
    if (found)
        kt_tsdl_advance(parser);
    return found;
}

kt_error *kt_tsdl_expected(const struct kt_tsdl_parser *parser, const char *what)
{
    struct kt_span token = parser->lexer.token;
    if (parser->lexer.kind == KT_TOKEN_END)
        return KT_CTF_FAIL(parser->line, "expected %s, but the metadata ends", what);
    if (parser->lexer.kind == KT_TOKEN_UNCLOSED)
        return KT_CTF_FAIL(parser->line, "a quote is not closed");
    if ((uint8_t)(token.data[0] - ' ') >= 0x7f - ' ')
        return KT_CTF_FAIL(parser->line, "expected %s, not the byte 0x%02x", what, (uint8_t)token.data[0]);
    return KT_CTF_FAIL(parser->line, "expected %s, not '%.*s'", what, (int)KT_MIN(token.size, 40),
                       token.data);
}

kt_error *kt_tsdl_expect(struct kt_tsdl_parser *parser, const char *token)
{
    if (kt_tsdl_accept(parser, token))
        return NULL;
    char quoted[8] = "'";
    memcpy(stpcpy(quoted + 1, token), "'", 2);
    return kt_tsdl_expected(parser, quoted);
}

static kt_error *keep_text(struct kt_tsdl_parser *parser, const char **text)
{
    KT_NEED(!parser->text.failed);
    KT_NEED(*text = kt_arena_text(&parser->schema->arena, kt_buffer_since(&parser->text, 0)));
    return NULL;
}

kt_error *kt_tsdl_name(struct kt_tsdl_parser *parser, bool may_be_quoted, const char **name)
{
    enum kt_token_kind kind = parser->lexer.kind;
    parser->text.size = 0;
    if (kind == KT_TOKEN_WORD)
        kt_put_span(&parser->text, parser->lexer.token);
    else if (may_be_quoted && (kind == KT_TOKEN_STRING || kind == KT_TOKEN_CHARACTER))
        kt_put_unquoted(&parser->text, parser->lexer.token);
    else
        return kt_tsdl_expected(parser, "a name");
    kt_tsdl_advance(parser);
    return keep_text(parser, name);
}

kt_error *kt_tsdl_path(struct kt_tsdl_parser *parser, const char **path)
{
    for (parser->text.size = 0;; kt_put_char(&parser->text, '.')) {
        if (parser->lexer.kind != KT_TOKEN_WORD)
            return kt_tsdl_expected(parser, "a name");
        kt_put_span(&parser->text, parser->lexer.token);
        kt_tsdl_advance(parser);
        if (!kt_tsdl_accept(parser, "."))
            return keep_text(parser, path);
    }
}

kt_error *kt_tsdl_number(struct kt_tsdl_parser *parser, uint64_t *number, bool *is_negative)
{
    *is_negative = !kt_tsdl_accept(parser, "+") && kt_tsdl_accept(parser, "-");
    struct kt_span rest = parser->lexer.token;
    bool is_binary = kt_span_starts(rest, "0b") || kt_span_starts(rest, "0B");
    rest = kt_span_from(rest, is_binary ? 2 : 0);
    bool is_valid =
        parser->lexer.kind == KT_TOKEN_NUMBER &&
        (is_binary ? kt_span_parse_digits(&rest, 2, number) : kt_span_parse_c_number(&rest, number));
    while (rest.size && strchr("uUlL", rest.data[0]))
        rest = kt_span_from(rest, 1);
    if (!is_valid || rest.size || (*is_negative && *number > (uint64_t)INT64_MIN))
        return kt_tsdl_expected(parser, "a whole number of up to 64 bits");
    *is_negative &= *number != 0;
    *number = *is_negative ? -*number : *number;
    kt_tsdl_advance(parser);
    return NULL;
}

static kt_error *parse_value(struct kt_tsdl_parser *parser, struct kt_tsdl_attribute *attribute)
{
    if (kt_tsdl_accept(parser, ":=")) {
        struct kt_ctf_class class;
        attribute->form = KT_TSDL_TYPE;
        KT_TRY(kt_tsdl_parse_type(parser, false, &class));
        return kt_ctf_keep_scope(parser->schema, &class, &attribute->scope);
    }
    KT_TRY(kt_tsdl_expect(parser, "="));
    enum kt_token_kind kind = parser->lexer.kind;
    attribute->form = kind == KT_TOKEN_WORD ? KT_TSDL_WORDS : KT_TSDL_STRING;
    if (kind == KT_TOKEN_WORD)
        return kt_tsdl_path(parser, &attribute->text);
    if (kind == KT_TOKEN_STRING || kind == KT_TOKEN_CHARACTER)
        return kt_tsdl_name(parser, true, &attribute->text);
    bool is_negative;
    KT_TRY(kt_tsdl_number(parser, &attribute->number, &is_negative));
    attribute->form = is_negative ? KT_TSDL_NEGATIVE : KT_TSDL_NUMBER;
    return NULL;
}

static kt_error *parse_attributes(struct kt_tsdl_parser *parser, struct kt_tsdl_block *block)
{
    KT_TRY(kt_tsdl_expect(parser, "{"));
    while (!kt_tsdl_accept(parser, "}")) {
        bool found;
        KT_TRY(kt_tsdl_parse_definition(parser, &found));
        if (found)
            continue;
        if (block->attributes.count == KT_CTF_LIST_LIMIT)
            return KT_CTF_FAIL(parser->line, "more than %d attributes", KT_CTF_LIST_LIMIT);
        struct kt_tsdl_attribute attribute = {.line = parser->line};
        KT_TRY(kt_tsdl_path(parser, &attribute.name));
        KT_TRY(parse_value(parser, &attribute));
        KT_TRY(kt_tsdl_expect(parser, ";"));
        KT_NEED(KT_PUSH(&block->attributes, attribute));
    }
    return NULL;
}

kt_error *kt_tsdl_parse_block(struct kt_tsdl_parser *parser, const char *what, kt_tsdl_block_reader *read,
                              void *data)
{
    struct kt_tsdl_block block = {.what = what, .line = parser->line};
    size_t outer = kt_tsdl_enter(parser);
    kt_error *error = parse_attributes(parser, &block);
    error = kt_either_error(error, kt_tsdl_leave(parser, outer));
    if (!error)
        error = read(parser, &block, data);
    if (block.error) {
        kt_error_free(error);
        error = block.error;
    }
    for (size_t i = 0; !error && i < block.attributes.count; i++)
        if (!block.attributes.items[i].is_known)
            error = kt_ctf_warn(parser->schema, block.attributes.items[i].line,
                                "the unknown attribute '%s' of '%s' is ignored",
                                block.attributes.items[i].name, what);
    free(block.attributes.items);
    return error;
}

static const struct kt_tsdl_attribute *find(struct kt_tsdl_block *block, const char *name)
{
    const struct kt_tsdl_attribute *found = NULL;
    for (size_t i = 0; i < block->attributes.count; i++) {
        struct kt_tsdl_attribute *attribute = &block->attributes.items[i];
        if (strcmp(attribute->name, name) != 0)
            continue;
        if (found && !block->error)
            block->error = KT_CTF_FAIL(attribute->line, "'%s' has '%s' twice", block->what, name);
        attribute->is_known = true;
        found = attribute;
    }
    return found;
}

void kt_tsdl_require(struct kt_tsdl_block *block, const char *name)
{
    if (!find(block, name) && !block->error)
        block->error = KT_CTF_FAIL(block->line, "'%s' needs '%s'", block->what, name);
}

void kt_tsdl_check(struct kt_tsdl_block *block, const char *name, bool is_valid, const char *wanted)
{
    const struct kt_tsdl_attribute *attribute = is_valid ? NULL : find(block, name);
    if (!is_valid && !block->error)
        block->error = KT_CTF_FAIL(attribute ? attribute->line : block->line, "'%s' of '%s' must be %s", name,
                                   block->what, wanted);
}

const struct kt_tsdl_attribute *kt_tsdl_get(struct kt_tsdl_block *block, const char *name, unsigned forms)
{
    const struct kt_tsdl_attribute *attribute = find(block, name);
    kt_tsdl_check(block, name, !attribute || (attribute->form & forms),
                  forms & KT_TSDL_TYPE       ? "a type, after ':='"
                  : forms & KT_TSDL_WORDS    ? "a name"
                  : forms & KT_TSDL_STRING   ? "a string"
                  : forms & KT_TSDL_NEGATIVE ? "a number"
                                             : "a number that is not negative");
    return attribute && (attribute->form & forms) ? attribute : NULL;
}

uint64_t kt_tsdl_get_unsigned(struct kt_tsdl_block *block, const char *name, uint64_t otherwise)
{
    const struct kt_tsdl_attribute *attribute = kt_tsdl_get(block, name, KT_TSDL_NUMBER);
    return attribute ? attribute->number : otherwise;
}

int64_t kt_tsdl_get_signed(struct kt_tsdl_block *block, const char *name)
{
    const struct kt_tsdl_attribute *attribute = kt_tsdl_get(block, name, KT_TSDL_NUMBER | KT_TSDL_NEGATIVE);
    if (!attribute)
        return 0;
    kt_tsdl_check(block, name, attribute->form == KT_TSDL_NEGATIVE || attribute->number <= INT64_MAX,
                  "a signed 64-bit number");
    return (int64_t)attribute->number;
}

const char *kt_tsdl_get_text(struct kt_tsdl_block *block, const char *name, unsigned forms)
{
    const struct kt_tsdl_attribute *attribute = kt_tsdl_get(block, name, forms);
    return attribute ? attribute->text : NULL;
}

int kt_tsdl_get_word(struct kt_tsdl_block *block, const char *name, const struct kt_tsdl_word *words,
                     int otherwise)
{
    const struct kt_tsdl_attribute *attribute = kt_tsdl_get(block, name, KT_TSDL_WORDS | KT_TSDL_NUMBER);
    if (!attribute)
        return otherwise;
    for (; words->word; words++) {
        struct kt_span digits = kt_span_of(words->word);
        uint64_t number;
        if (attribute->text ? strcmp(attribute->text, words->word) == 0
                            : kt_span_parse_digits(&digits, 10, &number) && number == attribute->number)
            return words->meaning;
    }
    kt_tsdl_check(block, name, false, "one of the values that CTF defines");
    return otherwise;
}

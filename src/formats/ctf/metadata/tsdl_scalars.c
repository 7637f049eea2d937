/* TSDL's integers, reals, strings and enumerations. */
#include "formats/ctf/metadata/tsdl.h"

#define LABELS_PER_FIELD 4

static const struct kt_tsdl_word bases[] = {
    {"2", 2},   {"binary", 2},       {"bin", 2},      {"b", 2},    {"8", 8},  {"octal", 8}, {"oct", 8},
    {"o", 8},   {"10", 10},          {"decimal", 10}, {"dec", 10}, {"d", 10}, {"i", 10},    {"u", 10},
    {"16", 16}, {"hexadecimal", 16}, {"hex", 16},     {"x", 16},   {"X", 16}, {"p", 16},    {0}};

static const struct kt_tsdl_word encodings[] = {{"none", KT_CTF_NO_TEXT},
                                                {"NONE", KT_CTF_NO_TEXT},
                                                {"UTF8", KT_CTF_UTF8},
                                                {"utf8", KT_CTF_UTF8},
                                                {"ASCII", KT_CTF_ASCII},
                                                {"ascii", KT_CTF_ASCII},
                                                {0}};

static void read_placing(struct kt_tsdl_block *block, struct kt_ctf_class *class)
{
    int order = kt_tsdl_get_word(block, "byte_order", kt_tsdl_byte_orders, KT_TSDL_NATIVE);
    class->native_order = order == KT_TSDL_NATIVE;
    class->big_endian = order == KT_TSDL_BIG;
    class->alignment = kt_tsdl_get_unsigned(block, "align", class->length % 8 ? 1 : 8);
    kt_tsdl_check(block, "align", kt_is_power_of_two(class->alignment), "a power of two");
}

static kt_error *read_integer(struct kt_tsdl_parser *parser, struct kt_tsdl_block *block, void *data)
{
    struct kt_ctf_class *class = data;
    kt_tsdl_require(block, "size");
    class->length = kt_tsdl_get_unsigned(block, "size", 8);
    kt_tsdl_check(block, "size", class->length >= 1 && class->length <= 64, "from 1 to 64");
    read_placing(block, class);
    class->is_signed = kt_tsdl_get_word(block, "signed", kt_tsdl_truths, false);
    class->base = (uint8_t)kt_tsdl_get_word(block, "base", bases, 10);
    class->encoding = (enum kt_ctf_encoding)kt_tsdl_get_word(block, "encoding", encodings, KT_CTF_NO_TEXT);
    const char *map = kt_tsdl_get_text(block, "map", KT_TSDL_WORDS);
    if (!map)
        return NULL;
    struct kt_span rest = kt_span_of(map), first = kt_span_cut(&rest, '.'), name = kt_span_cut(&rest, '.');
    kt_tsdl_check(block, "map", kt_span_is(first, "clock") && kt_span_is(rest, "value"), "clock.NAME.value");
    KT_NEED(class->clock = kt_arena_text(&parser->schema->arena, name));
    return NULL;
}

kt_error *kt_tsdl_parse_integer(struct kt_tsdl_parser *parser, struct kt_ctf_class *class)
{
    class->kind = KT_CLASS_INTEGER;
    return kt_tsdl_parse_block(parser, "integer", read_integer, class);
}

static kt_error *read_real(struct kt_tsdl_parser *parser, struct kt_tsdl_block *block, void *data)
{
    (void)parser;
    struct kt_ctf_class *class = data;
    kt_tsdl_require(block, "exp_dig");
    kt_tsdl_require(block, "mant_dig");
    uint64_t exponent = kt_tsdl_get_unsigned(block, "exp_dig", 8);
    uint64_t mantissa = kt_tsdl_get_unsigned(block, "mant_dig", 24);
    kt_tsdl_check(block, "mant_dig", (exponent == 8 && mantissa == 24) || (exponent == 11 && mantissa == 53),
                  "24 with an exp_dig of 8, or 53 with one of 11");
    class->length = exponent + mantissa;
    read_placing(block, class);
    return NULL;
}

kt_error *kt_tsdl_parse_real(struct kt_tsdl_parser *parser, struct kt_ctf_class *class)
{
    class->kind = KT_CLASS_REAL;
    return kt_tsdl_parse_block(parser, "floating_point", read_real, class);
}

static kt_error *read_string(struct kt_tsdl_parser *parser, struct kt_tsdl_block *block, void *data)
{
    (void)parser;
    if (kt_tsdl_get_word(block, "encoding", encodings, KT_CTF_UTF8) == KT_CTF_ASCII)
        ((struct kt_ctf_class *)data)->encoding = KT_CTF_ASCII;
    return NULL;
}

kt_error *kt_tsdl_parse_string(struct kt_tsdl_parser *parser, struct kt_ctf_class *class)
{
    class->kind = KT_CLASS_STRING;
    class->extent = KT_CTF_TERMINATED;
    class->encoding = KT_CTF_UTF8;
    class->alignment = 8;
    return kt_lexer_at(&parser->lexer, "{") ? kt_tsdl_parse_block(parser, "string", read_string, class)
                                            : NULL;
}

static bool can_hold(const struct kt_ctf_class *class, uint64_t value, bool is_negative)
{
    uint64_t largest = UINT64_MAX >> (64 - class->length) >> class->is_signed;
    return is_negative ? class->is_signed && ~value <= largest : value <= largest;
}

static kt_error *parse_label(struct kt_tsdl_parser *parser, const struct kt_ctf_class *class, uint64_t next,
                             struct kt_label *label)
{
    uint32_t line = parser->line;
    bool low_is_negative = class->is_signed && (int64_t)next < 0;
    *label = (struct kt_label){.low = next};
    KT_TRY(kt_tsdl_name(parser, true, &label->name));
    bool has_value = kt_tsdl_accept(parser, "=");
    if (has_value)
        KT_TRY(kt_tsdl_number(parser, &label->low, &low_is_negative));
    label->high = label->low;
    bool high_is_negative = low_is_negative;
    if (has_value && kt_tsdl_accept(parser, "..."))
        KT_TRY(kt_tsdl_number(parser, &label->high, &high_is_negative));
    if (low_is_negative == high_is_negative ? label->low > label->high : high_is_negative)
        return KT_CTF_FAIL(line, "the range of '%s' ends before it begins", label->name);
    if (can_hold(class, label->low, low_is_negative) && can_hold(class, label->high, high_is_negative))
        return NULL;
    return kt_ctf_warn(parser->schema, line, "the values of '%s' do not fit its integer", label->name);
}

kt_error *kt_tsdl_parse_labels(struct kt_tsdl_parser *parser, struct kt_ctf_class *class)
{
    struct kt_label label = {.high = UINT64_MAX};
    parser->labels.count = 0;
    KT_TRY(kt_tsdl_expect(parser, "{"));
    do {
        if (parser->labels.count && kt_lexer_at(&parser->lexer, "}"))
            break;
        KT_TRY(parse_label(parser, class, label.high + 1, &label));
        KT_NEED(KT_PUSH(&parser->labels, label));
        KT_TRY(kt_ctf_charge(parser->schema, parser->line, parser->labels.count % LABELS_PER_FIELD == 0));
    } while (kt_tsdl_accept(parser, ","));
    class->label_count = parser->labels.count;
    KT_NEED(class->labels = kt_arena_copy(&parser->schema->arena, parser->labels.items,
                                          class->label_count * sizeof(label)));
    return kt_tsdl_expect(parser, "}");
}

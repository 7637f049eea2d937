/*
 * Rust's v0 symbol names, by the grammar in the rustc book ("v0 Symbol Format"). No library that
 * distributions ship in shared form reads them. As in Rust's own backtraces, hashes are left out.
 */
#include "symbols/demangle.h"

#include <inttypes.h>

/* Back references could otherwise make a short name take any time. */
#define DEPTH_LIMIT 100
#define STEP_LIMIT 20000
#define TEXT_LIMIT 16384

struct parser {
    struct kt_span name;
    size_t at;
    struct kt_buffer *out;
    size_t start;   /* of our text, in `out` */
    unsigned muted; /* above 0, nothing is printed */
    unsigned depth, steps;
    uint64_t lifetimes; /* that are bound here */
    bool failed;
};

typedef void rule(struct parser *parser);

static rule parse_type, parse_type_path, parse_value_path, parse_const;

static char next(struct parser *parser)
{
    parser->failed |= parser->at >= parser->name.size;
    return (char)(parser->failed ? 0 : parser->name.data[parser->at++]);
}

static bool accept(struct parser *parser, char c)
{
    bool is_there = !parser->failed && parser->at < parser->name.size && parser->name.data[parser->at] == c;
    parser->at += is_there;
    return is_there;
}

KT_PRINTF(2, 3) static void print(struct parser *parser, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    parser->failed |= parser->out->size - parser->start > TEXT_LIMIT;
    if (!parser->muted && !parser->failed)
        kt_put_vformat(parser->out, format, arguments);
    va_end(arguments);
}

/* In base 62, ended by an underscore, and offset by one so that "_" is 0. */
static uint64_t parse_number(struct parser *parser)
{
    uint64_t value = 0;
    if (accept(parser, '_'))
        return 0;
    while (!accept(parser, '_') && !parser->failed) {
        char c = next(parser);
        parser->failed |= !kt_is_alnum(c);
        value = 62 * value + (uint64_t)(kt_is_digit(c) ? c - '0' : c >= 'a' ? c - 'a' + 10 : c - 'A' + 36);
    }
    return value + 1;
}

static uint64_t parse_tagged_number(struct parser *parser, char tag)
{
    return accept(parser, tag) ? parse_number(parser) + 1 : 0;
}

/* One that is not ASCII stays in Punycode. */
static struct kt_span parse_identifier(struct parser *parser)
{
    uint64_t size = 0;
    accept(parser, 'u');
    if (!accept(parser, '0')) {
        struct kt_span rest = kt_span_from(parser->name, parser->at);
        parser->failed |= !kt_span_parse_digits(&rest, 10, &size);
        parser->at = parser->name.size - rest.size;
    }
    accept(parser, '_');
    if ((parser->failed |= size > parser->name.size - parser->at))
        return kt_span_of("");
    parser->at += (size_t)size;
    return (struct kt_span){parser->name.data + parser->at - size, (size_t)size};
}

static void print_identifier(struct parser *parser)
{
    struct kt_span name = parse_identifier(parser);
    print(parser, "%.*s", (int)name.size, name.data);
}

static void descend(struct parser *parser, rule *parse)
{
    parser->failed |= ++parser->depth > DEPTH_LIMIT || ++parser->steps > STEP_LIMIT;
    if (!parser->failed)
        parse(parser);
    parser->depth--;
}

static void follow_reference(struct parser *parser, rule *parse)
{
    size_t tag_at = parser->at - 1;
    uint64_t target = parse_number(parser);
    size_t after = parser->at;
    if ((parser->failed |= target >= tag_at) || parser->muted)
        return;
    parser->at = (size_t)target;
    descend(parser, parse);
    parser->at = after;
}

/* Items up to an E. Returns their count. */
static size_t parse_list(struct parser *parser, rule *parse, const char *separator)
{
    size_t count = 0;
    for (; !parser->failed && !accept(parser, 'E'); count++) {
        print(parser, "%s", count ? separator : "");
        descend(parser, parse);
    }
    return count;
}

static void print_lifetime(struct parser *parser, uint64_t index)
{
    uint64_t depth = parser->lifetimes - index;
    if (!index || depth >= 26)
        print(parser, "'_");
    else
        print(parser, "'%c", (char)('a' + depth));
}

static void parse_argument(struct parser *parser)
{
    if (accept(parser, 'L'))
        print_lifetime(parser, parse_number(parser));
    else
        descend(parser, accept(parser, 'K') ? parse_const : parse_type);
}

static void parse_nested(struct parser *parser, rule *parse_parent)
{
    char space = next(parser);
    descend(parser, parse_parent);
    uint64_t number = parse_tagged_number(parser, 's');
    struct kt_span name = parse_identifier(parser);
    char letter[2] = {space};
    if (space >= 'A' && space <= 'Z')
        print(parser, "::{%s%s%.*s#%" PRIu64 "}",
              space == 'C'   ? "closure"
              : space == 'S' ? "shim"
                             : letter,
              name.size ? ":" : "", (int)name.size, name.data, number);
    else if (name.size)
        print(parser, "::%.*s", (int)name.size, name.data);
}

static void parse_impl(struct parser *parser, char tag)
{
    if (tag != 'Y') {
        parse_tagged_number(parser, 's');
        parser->muted++;
        descend(parser, parse_type_path);
        parser->muted--;
    }
    print(parser, "<");
    descend(parser, parse_type);
    if (tag != 'M') {
        print(parser, " as ");
        descend(parser, parse_type_path);
    }
    print(parser, ">");
}

static void parse_path(struct parser *parser, rule *self)
{
    char tag = next(parser);
    if (tag == 'C') {
        parse_tagged_number(parser, 's');
        print_identifier(parser);
    } else if (tag == 'N') {
        parse_nested(parser, self);
    } else if (tag == 'M' || tag == 'X' || tag == 'Y') {
        parse_impl(parser, tag);
    } else if (tag == 'I') {
        descend(parser, self);
        print(parser, self == parse_value_path ? "::<" : "<");
        parse_list(parser, parse_argument, ", ");
        print(parser, ">");
    } else if (tag == 'B') {
        follow_reference(parser, self);
    } else {
        parser->failed = true;
    }
}

static void parse_type_path(struct parser *parser)
{
    parse_path(parser, parse_type_path);
}

static void parse_value_path(struct parser *parser)
{
    parse_path(parser, parse_value_path);
}

/* Returns how many lifetimes it binds. */
static uint64_t parse_binder(struct parser *parser)
{
    uint64_t count = parse_tagged_number(parser, 'G');
    parser->failed |= count > DEPTH_LIMIT;
    for (uint64_t i = 0; i < count && !parser->failed; i++) {
        print(parser, i ? ", " : "for<");
        parser->lifetimes++;
        print_lifetime(parser, 1);
    }
    print(parser, "%s", count ? "> " : "");
    return count;
}

static void parse_function_type(struct parser *parser)
{
    uint64_t bound = parse_binder(parser);
    print(parser, "%s", accept(parser, 'U') ? "unsafe " : "");
    if (accept(parser, 'K')) {
        struct kt_span abi = accept(parser, 'C') ? kt_span_of("C") : parse_identifier(parser);
        print(parser, "extern \"%.*s\" ", (int)abi.size, abi.data);
    }
    print(parser, "fn(");
    parse_list(parser, parse_type, ", ");
    print(parser, ")");
    if (!accept(parser, 'u')) {
        print(parser, " -> ");
        descend(parser, parse_type);
    }
    parser->lifetimes -= bound;
}

/* Its associated types go in the same brackets as its arguments. */
static void parse_trait(struct parser *parser)
{
    struct kt_buffer *out = parser->out;
    descend(parser, parse_type_path);
    while (accept(parser, 'p')) {
        bool has_brackets = !parser->muted && out->size > parser->start && out->data[out->size - 1] == '>';
        out->size -= has_brackets;
        print(parser, has_brackets ? ", " : "<");
        print_identifier(parser);
        print(parser, " = ");
        descend(parser, parse_type);
        print(parser, ">");
    }
}

static void parse_trait_object(struct parser *parser)
{
    print(parser, "dyn ");
    uint64_t bound = parse_binder(parser);
    parse_list(parser, parse_trait, " + ");
    parser->lifetimes -= bound;
    parser->failed |= !accept(parser, 'L');
    uint64_t lifetime = parse_number(parser);
    if (lifetime) {
        print(parser, " + ");
        print_lifetime(parser, lifetime);
    }
}

static void parse_reference_type(struct parser *parser, char tag)
{
    uint64_t lifetime = accept(parser, 'L') ? parse_number(parser) : 0;
    print(parser, "&");
    if (lifetime)
        print_lifetime(parser, lifetime);
    print(parser, "%s%s", lifetime ? " " : "", tag == 'Q' ? "mut " : "");
    descend(parser, parse_type);
}

static void parse_type(struct parser *parser)
{
    static const char *const basic[26] = {
        "i8",   "bool", "char", "f64", "str", "f32", NULL,  "u8", "isize", "usize", NULL,  "i32", "u32",
        "i128", "u128", "_",    NULL,  NULL,  "i16", "u16", "()", "...",   NULL,    "i64", "u64", "!"};
    char tag = next(parser);
    if (tag >= 'a' && tag <= 'z' && basic[tag - 'a']) {
        print(parser, "%s", basic[tag - 'a']);
    } else if (tag == 'R' || tag == 'Q') {
        parse_reference_type(parser, tag);
    } else if (tag == 'P' || tag == 'O') {
        print(parser, tag == 'P' ? "*const " : "*mut ");
        descend(parser, parse_type);
    } else if (tag == 'A' || tag == 'S') {
        print(parser, "[");
        descend(parser, parse_type);
        if (tag == 'A') {
            print(parser, "; ");
            descend(parser, parse_const);
        }
        print(parser, "]");
    } else if (tag == 'T') {
        print(parser, "(");
        print(parser, parse_list(parser, parse_type, ", ") == 1 ? ",)" : ")");
    } else if (tag == 'F') {
        parse_function_type(parser);
    } else if (tag == 'D') {
        parse_trait_object(parser);
    } else if (tag == 'B') {
        follow_reference(parser, parse_type);
    } else if (!parser->failed) {
        parser->at--;
        parse_type_path(parser);
    }
}

/* Stable Rust has only integers, booleans and characters as constant arguments. */
static void parse_const(struct parser *parser)
{
    char tag = next(parser);
    if (tag == 'B') {
        follow_reference(parser, parse_const);
        return;
    }
    if (tag == 'p') {
        print(parser, "_");
        return;
    }
    const char *sign = accept(parser, 'n') ? "-" : "";
    struct kt_span rest = kt_span_from(parser->name, parser->at), digits = kt_span_cut(&rest, '_'),
                   left = digits;
    uint64_t value;
    parser->failed |= !tag || !strchr("abchijlmnostxy", tag);
    parser->at = parser->name.size - rest.size;
    if (!kt_span_parse_digits(&left, 16, &value) || left.size)
        print(parser, "%s0x%.*s", sign, (int)digits.size, digits.data);
    else if (tag == 'b')
        print(parser, value ? "true" : "false");
    else if (tag == 'c' && value >= ' ' && value <= '~')
        print(parser, "'%c'", (char)value);
    else
        print(parser, "%s%" PRIu64, sign, value);
}

bool kt_demangle_rust_v0(struct kt_span name, struct kt_buffer *out)
{
    struct parser parser = {.name = kt_span_cut(&name, '.'), .out = out, .start = out->size};
    descend(&parser, parse_value_path);
    /* The crate in which a generic function was instantiated. */
    parser.muted++;
    if (parser.at < parser.name.size)
        descend(&parser, parse_type_path);
    return !parser.failed && parser.at == parser.name.size;
}

#include "formats/text/infer/inference.h"

#include "formats/text/infer/system_calls.h"

#define CANDIDATE_LIMIT 256
#define KEY_ROOM 96

/* What a value's text allows, and what it shows. */
enum { MAY_BE_NUMBER = 1, MAY_BE_HEX = 2, MAY_BE_OCTAL = 4, MAY_BE_ANY = 7 };
enum { SHOWS_VALUE = 1, SHOWS_HEX = 2, SHOWS_SIGN = 4, SHOWS_UNSIGNED = 8, SHOWS_ADDRESS = 16 };

struct candidate {
    char key[KEY_ROOM];      /* a hole's is its name and '=' */
    size_t word_size;        /* of the first word, with its space, if the key has two */
    enum kt_reading reading; /* if a hole tells */
    bool is_argument;        /* of a system call */
    unsigned allows, shows;
    size_t lines, last_line;
};

struct inference {
    const struct kt_text_kind *kind;
    struct candidate candidates[CANDIDATE_LIMIT];
    size_t count, lines, guess;
    bool has_marked_hex; /* a system call's arguments have 0x, so those without it are decimal */
};

static bool is_bare_hex(struct kt_span token, unsigned *shows)
{
    size_t digits = 0;
    for (size_t i = 0; i < token.size; i++) {
        if (!kt_is_digit(token.data[i]) && (token.data[i] < 'a' || token.data[i] > 'f'))
            return false;
        digits += kt_is_digit(token.data[i]);
    }
    /* "add" and "f" may be words. */
    *shows |= digits < token.size && (digits || token.size >= 8) ? SHOWS_HEX : 0;
    return token.size <= 16;
}

static void judge(struct candidate *candidate, struct kt_span value)
{
    if (kt_is_no_value(value))
        return;
    struct kt_span token = kt_consume_token(&value);
    uint64_t bits;
    bool is_negative, has_prefix = kt_span_starts(token, "0x");
    unsigned allows = has_prefix || is_bare_hex(token, &candidate->shows) ? MAY_BE_HEX : 0;
    if (kt_read_integer(token, KT_READ_NUMBER, &bits, &is_negative)) {
        /* Only pointers and masks are padded so wide. */
        bool is_padded = !has_prefix && token.data[0] == '0' && token.size >= 8;
        allows |= is_padded && allows ? 0 : MAY_BE_NUMBER;
        allows |=
            token.data[0] == '0' && !has_prefix && kt_read_integer(token, KT_READ_OCTAL, &bits, &(bool){0})
                ? MAY_BE_OCTAL
                : 0;
        candidate->shows |= is_negative ? SHOWS_SIGN : has_prefix || (int64_t)bits < 0 ? SHOWS_UNSIGNED : 0;
        candidate->shows |= is_padded || has_prefix ? SHOWS_HEX : 0;
    } else if (has_prefix) {
        allows = 0;
    }
    /* A unit or a remark may follow a number, but no second number. */
    kt_consume_spaces(&value);
    for (size_t i = 0; i < value.size && value.data[0] != '(' && value.data[0] != '['; i++)
        allows = kt_is_digit(value.data[i]) ? 0 : allows;
    candidate->allows &= allows;
    candidate->shows |= SHOWS_VALUE | (has_prefix || token.size >= 12 ? SHOWS_ADDRESS : 0);
}

static struct candidate *find_candidate(struct inference *inference, struct kt_span start, struct kt_span end)
{
    char key[KEY_ROOM];
    if (start.size + end.size >= sizeof(key))
        return NULL;
    *(char *)mempcpy(mempcpy(key, start.data, start.size), end.data, end.size) = '\0';
    /* Keys come in the same order each time. */
    for (size_t tried = 0; tried < inference->count; tried++) {
        inference->guess = (inference->guess + 1) % inference->count;
        if (strcmp(inference->candidates[inference->guess].key, key) == 0)
            return &inference->candidates[inference->guess];
    }
    if (inference->count == CANDIDATE_LIMIT)
        return NULL;
    struct candidate *candidate = &inference->candidates[inference->guess = inference->count++];
    *candidate = (struct candidate){.allows = MAY_BE_ANY};
    memcpy(candidate->key, key, strlen(key) + 1);
    return candidate;
}

/* Only a key's first value in a line is ever read. */
static void add_value(const struct inference *inference, struct candidate *candidate, struct kt_span value)
{
    if (!candidate || candidate->last_line == inference->lines)
        return;
    candidate->last_line = inference->lines;
    candidate->lines++;
    judge(candidate, value);
}

static void add_pair(const struct kt_text_pair *pair, void *data)
{
    struct candidate *longer = pair->word.size ? find_candidate(data, pair->word, pair->key) : NULL;
    if (longer)
        longer->word_size = pair->word.size;
    add_value(data, longer, pair->value);
    add_value(data, find_candidate(data, kt_span_of(""), pair->key), pair->value);
}

static void add_argument(const struct kt_text_pair *pair, void *data)
{
    struct inference *inference = data;
    struct candidate *candidate = find_candidate(inference, kt_span_of(""), pair->key);
    if (!candidate)
        return;
    bool is_string = kt_span_ends(pair->key, "_val:"),
         is_flags = !is_string && kt_span_starts(pair->value, "O_");
    candidate->is_argument = true;
    candidate->reading = is_string ? KT_READ_TEXT : is_flags ? KT_READ_WORDS : candidate->reading;
    inference->has_marked_hex |= is_flags || (!is_string && kt_span_starts(pair->value, "0x"));
    add_value(inference, candidate, pair->value);
}

static void add_holes(struct inference *inference, const struct kt_template *template,
                      const struct kt_span *values)
{
    struct kt_span names = kt_span_of(template->fields);
    for (const char *hole = template->pattern; (hole = strchr(hole, '%')); hole++, values += !!values) {
        struct kt_span name = kt_span_cut(&names, ' ');
        struct candidate *candidate =
            kt_span_is(name, "-") ? NULL : find_candidate(inference, name, kt_span_of("="));
        if (candidate && !candidate->reading)
            candidate->reading = (enum kt_reading)hole[1];
        if (values)
            add_value(inference, candidate, *values);
    }
}

static void add_line(struct inference *inference, struct kt_span text)
{
    struct kt_match match;
    kt_templates_match(&inference->kind->templates, text, &match);
    inference->lines++;
    if (match.which >= 0)
        add_holes(inference, inference->kind->templates.items[match.which], match.holes);
    if (match.which >= 0 || !kt_has_arguments(inference->kind->name) ||
        !kt_arguments_visit(text, add_argument, inference))
        kt_pairs_visit(match.rest, add_pair, inference);
}

/* Prose can look like `key value`, and a value's last word like a key's first. Neither does so in every line.
 */
static bool is_field(const struct inference *inference, const struct candidate *candidate)
{
    if (candidate->reading || candidate->is_argument)
        return true;
    if (candidate->word_size || !kt_span_ends(kt_span_of(candidate->key), "="))
        return candidate->lines == inference->lines;
    for (const struct candidate *other = inference->candidates;
         other < inference->candidates + inference->count; other++)
        if (other->word_size && other->lines == inference->lines &&
            strcmp(other->key + other->word_size, candidate->key) == 0)
            return false;
    return true;
}

static enum kt_reading choose_reading(const struct inference *inference, const struct candidate *candidate,
                                      struct kt_span name)
{
    static const char *const of_functions[] = {"function", "func",      "ip",     "parent_ip",
                                               "caller",   "call_site", "handler"};
    if (candidate->reading)
        return candidate->reading;
    unsigned allows = candidate->shows & SHOWS_VALUE ? candidate->allows : 0;
    /* Up to Linux 6.12 every argument is in bare hex. Later, only openat's mode starts with a 0 and is not 0.
     */
    if (candidate->is_argument && (allows & MAY_BE_OCTAL) && inference->has_marked_hex &&
        kt_span_is(name, "mode"))
        return KT_READ_OCTAL;
    if (candidate->is_argument && (allows & (MAY_BE_HEX | MAY_BE_NUMBER)))
        return inference->has_marked_hex ? KT_READ_ARGUMENT : KT_READ_HEX;
    /* A task may be called 42, and a file cafe1. Only an address is long. */
    if (kt_span_ends(name, "comm") || (kt_span_ends(name, "name") && !(candidate->shows & SHOWS_ADDRESS)))
        return KT_READ_TEXT;
    if ((allows & MAY_BE_OCTAL) && kt_span_ends(name, "mode"))
        return KT_READ_OCTAL;
    if (allows & MAY_BE_NUMBER)
        return KT_READ_NUMBER;
    if ((allows & MAY_BE_HEX) && (candidate->shows & SHOWS_HEX))
        return KT_READ_HEX;
    for (size_t i = 0; i < KT_COUNT(of_functions); i++)
        if (kt_span_is(name, of_functions[i]))
            return KT_READ_SYMBOL;
    return KT_READ_TEXT;
}

static kt_kind kind_for(enum kt_reading reading, unsigned shows)
{
    switch (reading) {
    case KT_READ_NUMBER:
        return (shows & SHOWS_UNSIGNED) && !(shows & SHOWS_SIGN) ? KT_UNSIGNED : KT_SIGNED;
    case KT_READ_RESULT:
    case KT_READ_WORDS:
    case KT_READ_SECONDS:
        return KT_SIGNED;
    case KT_READ_ARGUMENT:
    case KT_READ_HEX:
    case KT_READ_OCTAL:
    case KT_READ_DEVICE:
        return KT_UNSIGNED;
    case KT_READ_HEX_LIST:
    case KT_READ_FRAMES:
        return KT_ARRAY;
    default:
        return KT_STRING;
    }
}

static bool describe(struct kt_arena *arena, const struct inference *inference,
                     const struct candidate *candidate, struct kt_inferred *field)
{
    struct kt_span key = kt_span_of(candidate->key), bare = {key.data, key.size - 1};
    kt_consume(&bare, "$");
    kt_consume_suffix(&bare, " =");
    char *name = kt_arena_text(arena, bare);
    *field = (struct kt_inferred){.name = name, .detail.key = {kt_arena_text(arena, key), key.size}};
    if (!name || !field->detail.key.data)
        return false;
    for (char *at = name; *at; at++)
        *at = (char)(kt_is_word(*at) ? *at : '_');
    field->detail.reading = choose_reading(inference, candidate, kt_span_of(name));
    field->kind = kind_for(field->detail.reading, candidate->shows);
    for (unsigned i = 0; i < inference->kind->templates.count; i++)
        field->detail.holes[i] = kt_template_hole(inference->kind->templates.items[i], name);
    if (strcmp(name, "vec") == 0 && kt_span_starts(kt_span_of(inference->kind->name), "softirq_"))
        field->detail.label_key = "action=";
    return true;
}

bool kt_text_infer(const struct kt_text_file *text, const struct kt_text_kind *kind,
                   const struct kt_span *lines, size_t line_count, struct kt_inferred *fields, size_t *count)
{
    struct inference *inference = malloc(sizeof(*inference));
    if (!inference)
        return false;
    inference->kind = kind;
    inference->count = inference->lines = inference->guess = 0;
    inference->has_marked_hex = false;
    /* What is stored is there whatever the lines hold. So is a message's function, though a graph leaves it
     * out. */
    if (kind->templates.count && (kind->stored || strcmp(kind->templates.items[0]->fields, "ip buf") == 0))
        add_holes(inference, kind->templates.items[0], NULL);
    for (size_t i = 0; i < line_count; i++)
        add_line(inference, lines[i]);
    bool has_memory = true;
    *count = 0;
    for (size_t i = 0; has_memory && i < inference->count && *count < KT_TEXT_FIELD_LIMIT; i++) {
        if (!is_field(inference, &inference->candidates[i]))
            continue;
        has_memory = describe(&text->source->arena, inference, &inference->candidates[i], &fields[*count]);
        fields[*count].detail.is_usual = inference->candidates[i].lines == inference->lines;
        size_t same = 0;
        while (has_memory && strcmp(fields[same].name, fields[*count].name) != 0)
            same++;
        *count += same == *count;
    }
    free(inference);
    return has_memory;
}

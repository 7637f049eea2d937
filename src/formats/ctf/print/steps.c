/* Prints an event's scopes by a flat list of steps. Every line in Babeltrace's style passes through here. */
#include "base/text/escape.h"
#include "base/text/quote.h"
#include "base/text/short_numbers.h"
#include "base/wide.h"
#include "formats/ctf/reader.h"

#define LITERAL_SIZE 32
#define ELEMENT_ROOM 40
/* A fixed array of up to this many integers gets a step for each. */
#define UNROLL_LIMIT 16

enum step_kind {
    STEP_UNSIGNED,
    STEP_SIGNED,
    STEP_HEX,
    STEP_LINKED_STRING,
    STEP_PADDED_STRING,
    STEP_INTEGERS,
    STEP_ANY,
    STEP_NOTHING,
};

struct kt_ctf_step {
    char literal[LITERAL_SIZE];
    /* Eight bytes are loaded from `offset`, in little-endian order, and masked. Below `plain`, that is the
     * value and decimal digits are its text. Below `small`, it is also a short number. */
    uint64_t mask, plain, small;
    const struct kt_ctf_class *class;
    uint32_t offset;
    uint8_t literal_size, kind, element_kind;
};

static uint64_t mask_of(const struct kt_ctf_class *integer)
{
    return UINT64_MAX >> (64 - 8 * integer->size);
}

KT_HOT_INLINE char *write_integer(char *at, enum step_kind kind, struct kt_ctf_datum integer)
{
    unsigned spare = 64 - 8 * integer.class->size;
    uint64_t top =
        integer.class->big_endian ? kt_load64(integer.at, true) : kt_load64(integer.at, false) << spare;
    if (kind == STEP_HEX)
        return kt_write_upper_hex(at, top >> spare);
    bool is_negative = (kind == STEP_SIGNED) & (top >> 63);
    *at = '-';
    return kt_write_unsigned(at + is_negative,
                             is_negative ? -(uint64_t)((int64_t)top >> spare) : top >> spare);
}

static void put_integers(enum step_kind kind, struct kt_ctf_datum array, struct kt_buffer *out)
{
    struct kt_reach link = kt_ctf_link_of(array);
    struct kt_ctf_datum element = {array.class->members, array.at + link.distance};
    uint64_t room = ((uint64_t)link.count + 1) * ELEMENT_ROOM;
    char *at = kt_buffer_reserve(out, (size_t)KT_MIN(room, SIZE_MAX / 2));
    if (!at)
        return;
    *at++ = '[';
    for (size_t i = 0; i < link.count; i++, element.at += element.class->size) {
        at = kt_write_unsigned(mempcpy(at, " [", 2), i);
        memcpy(at, "] = 0x\0", 8);
        at = write_integer(at + (kind == STEP_HEX ? 6 : 4), kind, element);
        *at++ = ',';
    }
    kt_buffer_commit(out, mempcpy(at - (link.count > 0), " ]", 2));
}

static void put_long_string(struct kt_ctf_datum string, struct kt_buffer *out)
{
    struct kt_reach link = kt_ctf_link_of(string);
    char *at = kt_buffer_reserve(out, (size_t)4 * link.count);
    if (at)
        kt_buffer_commit(out, kt_write_escaped(at, string.at + link.distance, link.count));
}

struct printing {
    struct kt_buffer *out;
    size_t room;
    bool is_ascii, for_csv;
};

/* For a value whose text has no bound. Afterwards there is room for all the steps again, or else NULL. */
__attribute__((noinline)) static char *write_unbounded(struct printing *printing, char *at,
                                                       const struct kt_ctf_step *step, const char *base)
{
    struct kt_ctf_datum value = {step->class, base + step->offset};
    kt_buffer_commit(printing->out, at);
    size_t start = printing->out->size;
    if (step->kind == STEP_INTEGERS)
        put_integers(step->element_kind, value, printing->out);
    else if (step->kind == STEP_ANY)
        kt_ctf_put_value(value, printing->out);
    else
        put_long_string(value, printing->out);
    if (printing->for_csv && step->kind != STEP_INTEGERS)
        kt_double_quotes(printing->out, start);
    printing->is_ascii &= step->kind == STEP_INTEGERS;
    return kt_buffer_reserve(printing->out, printing->room);
}

/* NULL unless the text is plain ASCII, and ends within 16 bytes. */
KT_HOT_INLINE char *write_short_string(char *at, const char *text, size_t size)
{
    kt_bytes16 bytes = kt_load_bytes16(text);
    size_t plain = kt_first_mark(kt_mark_escapes(bytes) | (bytes < 0));
    memcpy(at, &bytes, sizeof(bytes));
    return plain >= size ? at + size : !text[plain] ? at + plain : NULL;
}

KT_HOT_INLINE char *write_literal(char *at, const struct kt_ctf_step *step)
{
    memcpy(at, step->literal, LITERAL_SIZE);
    return at + step->literal_size;
}

/* False if memory ran out. */
KT_HOT_INLINE bool write_steps(struct printing *printing, char **place, const struct kt_ctf_step *step,
                               const struct kt_ctf_step *end, const char *base)
{
    char *at = *place;
    for (; step < end; step++) {
        const char *from = base + step->offset;
        uint64_t value = kt_load64(from, false) & step->mask;
        char *after = NULL;
        at = write_literal(at, step);
        if (KT_LIKELY(value < step->small)) {
            at = kt_write_short_number(at, (size_t)value);
            continue;
        }
        if (value < step->plain) {
            at = kt_write_unsigned(at, value);
            continue;
        }
        if (step->kind == STEP_LINKED_STRING) {
            struct kt_reach link;
            memcpy(&link, from, sizeof(link));
            after = write_short_string(at, from + link.distance, link.count);
        } else if (step->kind == STEP_PADDED_STRING) {
            after = write_short_string(at, from, step->class->size);
        } else if (step->kind <= STEP_HEX) {
            after = write_integer(at, step->kind, (struct kt_ctf_datum){step->class, from});
        } else if (step->kind == STEP_NOTHING) {
            after = at;
        }
        if (KT_UNLIKELY(!after) && !(after = write_unbounded(printing, at, step, base)))
            return false;
        at = after;
    }
    *place = at;
    return true;
}

/* There must be room for the steps. NULL if memory ran out. */
KT_HOT_INLINE char *write_scopes(struct printing *printing, char *at, const struct kt_ctf_steps *steps,
                                 const char *payload)
{
    const char *packet = kt_ctf_scope_base(payload, KT_CTF_PACKET_CONTEXT);
    if (!write_steps(printing, &at, steps->first, steps->own, packet) ||
        !write_steps(printing, &at, steps->own, steps->last, payload))
        return NULL;
    return write_literal(at, steps->last);
}

void kt_ctf_put_scopes(const kt_event *event, struct kt_buffer *out)
{
    const struct kt_ctf_steps *steps = &kt_ctf_type_of(event->type)->steps;
    char *at = kt_buffer_reserve(out, steps->room);
    if (at && (at = write_scopes(&(struct printing){out, steps->room, true, false}, at, steps,
                                 event->payload.data)))
        kt_buffer_commit(out, at);
}

KT_HOT_INLINE bool put_lines(const struct kt_scoped_line *line, const struct kt_scoped_line *end,
                             bool for_csv, struct kt_buffer *out)
{
    struct printing printing = {.out = out, .is_ascii = true, .for_csv = for_csv};
    for (; line < end; line++) {
        const struct kt_ctf_steps *steps =
            for_csv ? &kt_ctf_type_of(line->type)->csv_steps : &kt_ctf_type_of(line->type)->steps;
        printing.room = KT_TIMES_SIZE + line->name.size + steps->room;
        char *at = kt_buffer_reserve(out, printing.room);
        if (KT_UNLIKELY(!at))
            break;
        memcpy(at, line->times, KT_TIMES_SIZE);
        at = kt_copy_padded(at + line->times_size, line->name.data, line->name.size);
        if (KT_UNLIKELY(!(at = write_scopes(&printing, at, steps, line->payload))))
            break;
        *at = '\n';
        kt_buffer_commit(out, at + 1);
    }
    return printing.is_ascii;
}

KT_WIDE static bool put_lines_wide(const struct kt_scoped_line *lines, size_t count, bool for_csv,
                                   struct kt_buffer *out)
{
    return put_lines(lines, lines + count, for_csv, out);
}

static bool choose_and_put_lines(const struct kt_scoped_line *lines, size_t count, bool for_csv,
                                 struct kt_buffer *out)
{
    return kt_runs_wide() ? put_lines_wide(lines, count, for_csv, out)
                          : put_lines(lines, lines + count, for_csv, out);
}

static bool is_always_quoted(const kt_type *type)
{
    return kt_ctf_type_of(type)->steps.has_comma && !kt_ctf_type_of(type)->text;
}

static void put_name(const kt_type *type, struct kt_buffer *out)
{
    const char *origin = ((const struct kt_ctf_reader *)type->source->format_data)->origin;
    const char *name = kt_ctf_class_of(type)->name;
    kt_put_one_line(out, kt_span_of(origin));
    kt_put_text(out, *origin ? " " : "");
    kt_put_one_line(out, kt_span_of(name ? name : "<unknown>"));
}

static uint64_t read_cycles(const kt_event *event)
{
    return kt_ctf_prefix_of(event).cycles;
}

const struct kt_scope_printer kt_ctf_scope_printer = {put_name, read_cycles, is_always_quoted,
                                                      choose_and_put_lines};

struct compiler {
    KT_VECTOR(struct kt_ctf_step) steps;
    struct kt_buffer literal;
    bool for_csv, has_comma;
};

static enum step_kind step_for(const struct kt_ctf_class *class)
{
    if (class->kind == KT_CLASS_ARRAY && step_for(class->members) <= STEP_HEX)
        return STEP_INTEGERS;
    if (class->kind == KT_CLASS_STRING)
        return kt_ctf_is_inline(class) ? STEP_PADDED_STRING : STEP_LINKED_STRING;
    if (class->kind != KT_CLASS_INTEGER || class->label_count)
        return STEP_ANY;
    if (class->base == 10)
        return class->is_signed ? STEP_SIGNED : STEP_UNSIGNED;
    return class->base == 16 && (!class->is_signed || class->length == (uint64_t)8 * class->size) ? STEP_HEX
                                                                                                  : STEP_ANY;
}

/* It takes the literal so far. One that is too long first gets steps of its own. In CSV, the first literal
 * starts with the cell's own quote, and that of the last step, which has no class, ends in it. */
static void add_step(struct compiler *compiler, struct kt_ctf_step step)
{
    if (compiler->for_csv)
        kt_double_quotes(&compiler->literal, !compiler->steps.count);
    kt_put(&compiler->literal, "\"", compiler->for_csv && !step.class);
    struct kt_span rest = kt_buffer_since(&compiler->literal, 0);
    compiler->has_comma |= !!memchr(rest.data, ',', rest.size);
    do {
        struct kt_ctf_step next =
            rest.size > LITERAL_SIZE ? (struct kt_ctf_step){.kind = STEP_NOTHING} : step;
        next.literal_size = (uint8_t)KT_MIN(rest.size, LITERAL_SIZE);
        memcpy(next.literal, rest.data, next.literal_size);
        compiler->literal.failed |= !KT_PUSH(&compiler->steps, next);
        rest = kt_span_from(rest, LITERAL_SIZE);
    } while (rest.size);
    compiler->literal.size = 0;
}

static void compile_value(struct compiler *compiler, const struct kt_ctf_class *class, uint32_t offset)
{
    enum step_kind kind = step_for(class);
    const char *quote = class->kind == KT_CLASS_STRING ? "\"" : "";
    struct kt_ctf_step step = {.class = class, .offset = offset, .kind = kind};
    if (kind == STEP_INTEGERS)
        step.element_kind = step_for(class->members);
    if (kind <= STEP_HEX && (!class->big_endian || class->size == 1)) {
        step.mask = mask_of(class);
        step.plain = kind == STEP_HEX ? 10 : step.mask >> class->is_signed;
        step.small = KT_MIN(step.plain, KT_SHORT_NUMBERS);
    }
    kt_put_text(&compiler->literal, kind == STEP_HEX ? "0x" : quote);
    add_step(compiler, step);
    kt_put_text(&compiler->literal, quote);
}

static void compile_elements(struct compiler *compiler, const struct kt_ctf_class *array, uint32_t offset)
{
    kt_put_char(&compiler->literal, '[');
    for (uint32_t i = 0; i < array->length; i++) {
        kt_put_format(&compiler->literal, "%s [%u] = ", i ? "," : "", i);
        compile_value(compiler, array->members, offset + i * array->members->size);
    }
    kt_put_text(&compiler->literal, " ]");
}

static void compile(struct compiler *compiler, const struct kt_ctf_class *class, uint32_t offset);

static void compile_members(struct compiler *compiler, const struct kt_ctf_class *class, uint32_t offset)
{
    kt_put_char(&compiler->literal, '{');
    for (size_t i = 0, shown = 0; i < class->member_count; i++) {
        if (class->members[i].is_hidden)
            continue;
        kt_put_text(&compiler->literal, shown++ ? ", " : " ");
        kt_put_one_line(&compiler->literal, kt_span_of(class->members[i].name));
        kt_put_text(&compiler->literal, " = ");
        compile(compiler, &class->members[i], offset + class->members[i].offset);
    }
    kt_put_text(&compiler->literal, " }");
}

static void compile(struct compiler *compiler, const struct kt_ctf_class *class, uint32_t offset)
{
    if (class->kind == KT_CLASS_STRUCT)
        compile_members(compiler, class, offset);
    else if (step_for(class) == STEP_INTEGERS && kt_ctf_is_inline(class) && class->length <= UNROLL_LIMIT)
        compile_elements(compiler, class, offset);
    else
        compile_value(compiler, class, offset);
}

bool kt_ctf_compile_steps(struct kt_arena *arena, const struct kt_ctf_event_class *class, bool for_csv,
                          struct kt_ctf_steps *steps)
{
    struct compiler compiler = {.for_csv = for_csv};
    kt_put(&compiler.literal, "\"", for_csv);
    size_t shown = 0, in_packet = 0;
    for (enum kt_ctf_scope scope = KT_CTF_PACKET_CONTEXT; scope < KT_CTF_SCOPE_COUNT; scope++) {
        const struct kt_ctf_class *root = class->scopes[scope];
        if (scope == KT_CTF_EVENT_HEADER) {
            in_packet = compiler.steps.count;
        } else if (root && !root->is_hidden) {
            kt_put_text(&compiler.literal, shown++ ? ", " : "");
            compile(&compiler, root, root->offset);
        }
    }
    add_step(&compiler, (struct kt_ctf_step){.kind = STEP_NOTHING});
    size_t count = compiler.steps.count;
    const struct kt_ctf_step *first =
        compiler.literal.failed ? NULL : kt_arena_copy(arena, compiler.steps.items, count * sizeof(*first));
    if (first)
        *steps = (struct kt_ctf_steps){first, first + in_packet, first + count - 1,
                                       count * (LITERAL_SIZE + KT_NUMBER_MAX), compiler.has_comma};
    free(compiler.steps.items);
    kt_buffer_free(&compiler.literal);
    return first;
}

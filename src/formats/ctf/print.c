/*
 * An event's scopes as babeltrace2 prints them. Each type has a flat list of steps, each a literal and one
 * value; what has no step of its own is printed by walking its class.
 */
#include "base/digits.h"
#include "base/escape.h"
#include "base/quote.h"
#include "formats/ctf/reader.h"

/* For any number, and for the pieces of text that are copied in whole steps. */
#define STEP_ROOM 128

enum step_kind { STEP_END, STEP_SIGNED, STEP_UNSIGNED, STEP_HEX, STEP_STRING, STEP_ANY };

struct kt_ctf_step {
    struct kt_span literal;
    enum step_kind kind;
    uint32_t offset;
    uint8_t spare_bits; /* of the eight bytes that an integer's step loads */
    bool is_in_packet;
    const struct kt_ctf_class *class;
};

KT_HOT_INLINE char *write_upper_hex(char *at, uint64_t value)
{
    char *end = kt_write_hex(at, value, 1);
    kt_bytes16 digits;
    memcpy(&digits, at, sizeof(digits));
    digits &= ~((digits > '9') & ('a' - 'A'));
    memcpy(at, &digits, sizeof(digits));
    return end;
}

static void put_integer(const struct kt_ctf_class *class, uint64_t value, struct kt_buffer *out)
{
    unsigned bits = class->extent == KT_CTF_FIXED ? (unsigned)class->length : 64;
    unsigned digit_bits = class->base == 2 ? 1 : class->base == 8 ? 3 : 4;
    unsigned shown_bits = (bits + digit_bits - 1) / digit_bits * digit_bits;
    uint64_t shown = shown_bits < 64 ? value & (((uint64_t)1 << shown_bits) - 1) : value;
    char *at = kt_buffer_reserve(out, STEP_ROOM);
    if (!at)
        return;
    if (class->base == 10) {
        at = class->is_signed ? kt_write_signed(at, (int64_t)value) : kt_write_unsigned(at, value);
    } else if (digit_bits == 4) {
        at = write_upper_hex(mempcpy(at, "0x", 2), shown);
    } else {
        at = mempcpy(at, "0b", class->base == 2 ? 2 : 1);
        unsigned digits = class->base == 2 ? bits : (66 - (unsigned)__builtin_clzll(shown | 1)) / 3;
        while (digits--)
            *at++ = (char)('0' + (shown >> digits * digit_bits) % class->base);
    }
    kt_buffer_commit(out, at);
}

static bool has_flag(const struct kt_label *flag, uint64_t bits)
{
    return flag->low < 64 && bits >> flag->low << flag->low << (63 - KT_MIN(flag->high, 63));
}

/* Returns whether there was any. A name may stand for several ranges. */
static bool put_labels(const struct kt_ctf_class *class, uint64_t value, const char *opening,
                       struct kt_buffer *out)
{
    const char *last = NULL;
    for (const struct kt_label *label = class->labels; label < class->labels + class->label_count; label++) {
        if (!(class->kind == KT_CLASS_INTEGER ? kt_label_covers(label, value) : has_flag(label, value)) ||
            (last && strcmp(last, label->name) == 0))
            continue;
        kt_put_text(out, last ? ", " : opening);
        kt_put_quoted(out, kt_span_of(label->name));
        last = label->name;
    }
    return last;
}

static void put_number(struct kt_ctf_datum value, struct kt_buffer *out)
{
    const struct kt_ctf_class *class = value.class;
    uint64_t bits = kt_ctf_bits(value);
    if (class->kind == KT_CLASS_REAL) {
        kt_put_format(out, "%g", kt_ctf_real(value));
    } else if (class->kind == KT_CLASS_BOOLEAN) {
        kt_put_text(out, bits ? "true" : "false");
    } else if (class->kind == KT_CLASS_INTEGER && class->label_count) {
        kt_put_text(out,
                    put_labels(class, bits, "( ", out) ? " : container = " : "( <unknown> : container = ");
        put_integer(class, bits, out);
        kt_put_text(out, " )");
    } else {
        put_integer(class, bits, out);
        if (class->label_count && put_labels(class, bits, " { ", out))
            kt_put_text(out, " }");
    }
}

static void put_items(struct kt_ctf_datum value, struct kt_buffer *out)
{
    enum kt_class_kind kind = value.class->kind;
    kt_put_char(out, kind == KT_CLASS_ARRAY ? '[' : '{');
    for (size_t i = 0, count = kt_ctf_count(value), shown = 0; i < count; i++) {
        struct kt_ctf_datum item = kt_ctf_item(value, i);
        if (kind == KT_CLASS_STRUCT && item.class->is_hidden)
            continue;
        char *at = kt_buffer_reserve(out, STEP_ROOM);
        if (!at)
            return;
        *at = ',';
        at += shown++ > 0;
        *at++ = ' ';
        if (kind == KT_CLASS_ARRAY)
            at = mempcpy(kt_write_unsigned(mempcpy(at, "[", 1), i), "] = ", 4);
        kt_buffer_commit(out, at);
        if (kind == KT_CLASS_STRUCT) {
            kt_put_text(out, item.class->name);
            kt_put_text(out, " = ");
        }
        kt_ctf_put_value(item, out);
    }
    kt_put(out, kind == KT_CLASS_ARRAY ? " ]" : " }", 2);
}

void kt_ctf_put_value(struct kt_ctf_datum value, struct kt_buffer *out)
{
    if (kt_ctf_is_number(value.class)) {
        put_number(value, out);
    } else if (value.class->kind == KT_CLASS_STRING) {
        kt_put_quoted(out, kt_ctf_bytes(value));
    } else if (value.class->kind == KT_CLASS_BLOB) {
        struct kt_span bytes = kt_ctf_bytes(value);
        kt_put_text(out, bytes.size ? "{ " : "{");
        kt_put_hex_bytes(out, bytes.data, bytes.size, ' ');
        kt_put_text(out, " }");
    } else if (value.class->kind == KT_CLASS_OPTIONAL && !kt_ctf_count(value)) {
        kt_put_text(out, "<none>");
    } else {
        put_items(value, out);
    }
}

void kt_ctf_put_scopes(const kt_event *event, struct kt_buffer *out)
{
    const char *const bases[] = {event->payload.data, kt_ctf_scope_base(event, KT_CTF_PACKET_CONTEXT)};
    for (const struct kt_ctf_step *step = kt_ctf_type_of(event->type)->steps;; step++) {
        struct kt_ctf_datum value = {step->class, bases[step->is_in_packet] + step->offset};
        struct kt_ctf_link link = step->kind == STEP_STRING ? kt_ctf_link_of(value) : (struct kt_ctf_link){0};
        char *at = kt_buffer_reserve(out, STEP_ROOM + step->literal.size + (size_t)4 * link.count);
        if (KT_UNLIKELY(!at))
            return;
        at = kt_copy_padded(at, step->literal.data, step->literal.size);
        uint64_t top = kt_load64(value.at, false) << step->spare_bits;
        if (step->kind == STEP_SIGNED)
            at = kt_write_signed(at, (int64_t)top >> step->spare_bits);
        else if (step->kind == STEP_UNSIGNED)
            at = kt_write_unsigned(at, top >> step->spare_bits);
        else if (step->kind == STEP_STRING)
            at = kt_write_escaped(at, value.at + link.distance, link.count);
        else if (step->kind == STEP_HEX)
            at = write_upper_hex(at, top >> step->spare_bits);
        kt_buffer_commit(out, at);
        if (step->kind == STEP_END)
            return;
        if (step->kind == STEP_ANY)
            kt_ctf_put_value(value, out);
    }
}

struct compiler {
    struct kt_arena *arena;
    KT_VECTOR(struct kt_ctf_step) steps;
    struct kt_buffer literal;
    bool is_in_packet;
};

static void add_step(struct compiler *compiler, enum step_kind kind, const struct kt_ctf_class *class,
                     uint32_t offset)
{
    struct kt_ctf_step step = {.literal = kt_buffer_since(&compiler->literal, 0),
                               .kind = kind,
                               .offset = offset,
                               .spare_bits =
                                   (uint8_t)(class && kt_ctf_is_number(class) ? 64 - 8 * class->size : 0),
                               .is_in_packet = compiler->is_in_packet,
                               .class = class};
    step.literal.data = kt_arena_text(compiler->arena, step.literal);
    compiler->literal.size = 0;
    compiler->literal.failed |= !step.literal.data || !KT_PUSH(&compiler->steps, step);
}

static enum step_kind step_for(const struct kt_ctf_class *class)
{
    if (class->kind != KT_CLASS_INTEGER || class->label_count || class->big_endian)
        return class->kind == KT_CLASS_STRING ? STEP_STRING : STEP_ANY;
    if (class->base == 10)
        return class->is_signed ? STEP_SIGNED : STEP_UNSIGNED;
    return class->base == 16 && (!class->is_signed || class->length == (uint64_t)8 * class->size) ? STEP_HEX
                                                                                                  : STEP_ANY;
}

static void compile(struct compiler *compiler, const struct kt_ctf_class *class, uint32_t offset)
{
    if (class->kind != KT_CLASS_STRUCT) {
        enum step_kind kind = step_for(class);
        kt_put_text(&compiler->literal, kind == STEP_STRING ? "\"" : kind == STEP_HEX ? "0x" : "");
        add_step(compiler, kind, class, offset);
        kt_put_text(&compiler->literal, kind == STEP_STRING ? "\"" : "");
        return;
    }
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

const struct kt_ctf_step *kt_ctf_compile_text(struct kt_arena *arena, const struct kt_ctf_event_class *class)
{
    struct compiler compiler = {.arena = arena};
    size_t shown = 0;
    for (enum kt_ctf_scope scope = KT_CTF_PACKET_CONTEXT; scope < KT_CTF_SCOPE_COUNT; scope++) {
        const struct kt_ctf_class *root = class->scopes[scope];
        if (!root || root->is_hidden || scope == KT_CTF_EVENT_HEADER)
            continue;
        compiler.is_in_packet = scope == KT_CTF_PACKET_CONTEXT;
        kt_put_text(&compiler.literal, shown++ ? ", " : "");
        compile(&compiler, root, root->offset);
    }
    add_step(&compiler, STEP_END, NULL, 0);
    const struct kt_ctf_step *steps =
        compiler.literal.failed
            ? NULL
            : kt_arena_copy(arena, compiler.steps.items, compiler.steps.count * sizeof(*steps));
    free(compiler.steps.items);
    kt_buffer_free(&compiler.literal);
    return steps;
}

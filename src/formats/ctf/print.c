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
#define ELEMENT_ROOM 40

enum step_kind { STEP_SIGNED, STEP_UNSIGNED, STEP_HEX, STEP_STRING, STEP_INTEGERS, STEP_ANY, STEP_END };

struct kt_ctf_step {
    struct kt_span literal;
    enum step_kind kind;
    uint32_t offset;
    uint8_t spare_bits; /* of the eight bytes that an integer's step loads */
    bool is_in_packet;
    enum step_kind element; /* of STEP_INTEGERS */
    size_t room;            /* for the literal and a number */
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

KT_HOT_INLINE char *write_integer(char *at, enum step_kind kind, const char *from, unsigned spare_bits)
{
    uint64_t top = kt_load64(from, false) << spare_bits;
    if (kind == STEP_HEX)
        return write_upper_hex(at, top >> spare_bits);
    /* With one path for both, a sign's branch is the only one that depends on the kind. */
    bool is_negative = (kind == STEP_SIGNED) & (top >> 63);
    if (KT_UNLIKELY(is_negative))
        return kt_write_signed(at, (int64_t)top >> spare_bits);
    return kt_write_unsigned(at, top >> spare_bits);
}

static void put_integers(const struct kt_ctf_step *step, struct kt_ctf_datum array, struct kt_buffer *out)
{
    struct kt_reach link = kt_ctf_link_of(array);
    size_t size = array.class->members->size;
    char *at = kt_buffer_reserve(out, (size_t)link.count * ELEMENT_ROOM + STEP_ROOM);
    if (!at)
        return;
    *at++ = '[';
    for (size_t i = 0; i < link.count; i++) {
        at = kt_write_unsigned(mempcpy(at, " [", 2), i);
        memcpy(at, "] = 0x\0", 8);
        at = write_integer(at + (step->element == STEP_HEX ? 6 : 4), step->element,
                           array.at + link.distance + i * size, step->spare_bits);
        *at++ = ',';
    }
    kt_buffer_commit(out, mempcpy(at - (link.count > 0), " ]", 2));
}

/* Brings the buffer up to `at`, and returns where that is once there is room after it. */
KT_HOT_INLINE char *make_room(struct kt_buffer *out, char *at, size_t room, const char **end)
{
    if (KT_LIKELY((size_t)(*end - at) > room))
        return at;
    kt_buffer_commit(out, at);
    at = kt_buffer_reserve(out, room);
    *end = out->data + out->capacity;
    return at;
}

void kt_ctf_put_scopes(const kt_event *event, struct kt_buffer *out)
{
    const char *const bases[] = {event->payload.data, kt_ctf_scope_base(event, KT_CTF_PACKET_CONTEXT)};
    char *at = kt_buffer_reserve(out, STEP_ROOM);
    const char *end = at ? out->data + out->capacity : NULL;
    for (const struct kt_ctf_step *step = kt_ctf_type_of(event->type)->steps; at; step++) {
        struct kt_ctf_datum value = {step->class, bases[step->is_in_packet] + step->offset};
        if (KT_UNLIKELY(!(at = make_room(out, at, step->room, &end))))
            return;
        at = kt_copy_padded(at, step->literal.data, step->literal.size);
        if (step->kind <= STEP_HEX) {
            at = write_integer(at, step->kind, value.at, step->spare_bits);
        } else if (step->kind == STEP_STRING) {
            struct kt_reach link = kt_ctf_link_of(value);
            if (KT_LIKELY(at = make_room(out, at, STEP_ROOM + (size_t)4 * link.count, &end)))
                at = kt_write_escaped(at, value.at + link.distance, link.count);
        } else {
            kt_buffer_commit(out, at);
            if (step->kind == STEP_END)
                return;
            if (step->kind == STEP_INTEGERS)
                put_integers(step, value, out);
            else
                kt_ctf_put_value(value, out);
            at = out->data + out->size;
            end = out->data + out->capacity;
        }
    }
}

struct compiler {
    struct kt_arena *arena;
    KT_VECTOR(struct kt_ctf_step) steps;
    struct kt_buffer literal;
    bool is_in_packet;
};

static enum step_kind step_for(const struct kt_ctf_class *class)
{
    if (class->kind == KT_CLASS_ARRAY && step_for(class->members) <= STEP_HEX)
        return STEP_INTEGERS;
    if (class->kind != KT_CLASS_INTEGER || class->label_count || class->big_endian)
        return class->kind == KT_CLASS_STRING ? STEP_STRING : STEP_ANY;
    if (class->base == 10)
        return class->is_signed ? STEP_SIGNED : STEP_UNSIGNED;
    return class->base == 16 && (!class->is_signed || class->length == (uint64_t)8 * class->size) ? STEP_HEX
                                                                                                  : STEP_ANY;
}

static void add_step(struct compiler *compiler, enum step_kind kind, const struct kt_ctf_class *class,
                     uint32_t offset)
{
    const struct kt_ctf_class *integer = kind == STEP_INTEGERS ? class->members
                                         : kind <= STEP_HEX    ? class
                                                               : NULL;
    struct kt_ctf_step step = {.literal = kt_buffer_since(&compiler->literal, 0),
                               .kind = kind,
                               .offset = offset,
                               .spare_bits = (uint8_t)(integer ? 64 - 8 * integer->size : 0),
                               .is_in_packet = compiler->is_in_packet,
                               .element = integer ? step_for(integer) : STEP_ANY,
                               .room = compiler->literal.size + STEP_ROOM,
                               .class = class};
    step.literal.data = kt_arena_text(compiler->arena, step.literal);
    compiler->literal.size = 0;
    compiler->literal.failed |= !step.literal.data || !KT_PUSH(&compiler->steps, step);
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

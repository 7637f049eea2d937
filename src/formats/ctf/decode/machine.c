/* Runs decoding programs. Every event of a trace passes through here. */
#include "base/text/digits.h"
#include "base/text/wide_text.h"
#include "formats/ctf/decode/program.h"

#define LONGEST_LEB128 10

#define RUN(call)                          \
    do {                                   \
        enum kt_ctf_status ran = (call);   \
        if (KT_UNLIKELY(ran != KT_CTF_OK)) \
            return ran;                    \
    } while (0)

KT_HOT_INLINE enum kt_ctf_status check_room(const struct kt_ctf_machine *machine, uint64_t count,
                                            uint64_t bits)
{
    uint64_t total;
    if (__builtin_mul_overflow(count, bits, &total) || total > machine->end - machine->position)
        return KT_CTF_OVERRUN;
    return total > machine->limit - machine->position ? KT_CTF_SHORT : KT_CTF_OK;
}

KT_HOT_INLINE void store_link(struct kt_ctf_machine *machine, size_t at, size_t target, uint64_t count)
{
    struct kt_reach link = {(uint32_t)(target - at), (uint32_t)count};
    memcpy(machine->out->data + at, &link, sizeof(link));
}

static uint64_t reverse_bits(uint64_t value)
{
    value = __builtin_bswap64(value);
    value = (value & 0x0f0f0f0f0f0f0f0f) << 4 | (value >> 4 & 0x0f0f0f0f0f0f0f0f);
    value = (value & 0x3333333333333333) << 2 | (value >> 2 & 0x3333333333333333);
    return (value & 0x5555555555555555) << 1 | (value >> 1 & 0x5555555555555555);
}

KT_HOT_INLINE void store_number(char *at, const struct kt_ctf_class *class, uint64_t value)
{
    char bytes[8];
    kt_store_characters(bytes,
                        class->big_endian ? __builtin_bswap64(value << (64 - 8 * class->size)) : value);
    if (class->size == 4)
        memcpy(at, bytes, 4);
    else if (class->size == 8)
        memcpy(at, bytes, 8);
    else if (class->size == 2)
        memcpy(at, bytes, 2);
    else
        *at = *bytes;
}

KT_HOT_INLINE void use_number(struct kt_ctf_machine *machine, const struct kt_ctf_class *class,
                              uint64_t value, unsigned bits)
{
    /* Register 0 takes what nothing depends on. */
    machine->registers[class->saves_to] = value;
    machine->roles_seen |= class->roles;
    for (unsigned roles = class->roles; roles; roles &= roles - 1) {
        machine->roles[__builtin_ctz(roles)] = value;
        machine->role_bits[__builtin_ctz(roles)] = (uint8_t)bits;
    }
    if (class->roles & KT_CTF_ROLE(KT_CTF_TIME))
        machine->clock = kt_ctf_extend(machine->clock, value, bits);
}

/* It loads nine bytes, for which the window has slack. */
KT_HOT_INLINE enum kt_ctf_status parse_bits(struct kt_ctf_machine *machine, const struct kt_ctf_class *class,
                                            size_t to, uint64_t position)
{
    const char *at = kt_ctf_address_of(machine, position);
    unsigned skipped = position % 8, bits = (unsigned)class->length, spare = 64 - bits;
    if (KT_UNLIKELY((machine->position = position + bits) > machine->limit))
        return KT_CTF_SHORT;
    if (KT_UNLIKELY(skipped && class->big_endian != machine->was_big_endian))
        return KT_CTF_MIXED_ORDER;
    machine->was_big_endian = class->big_endian;
    uint64_t ninth = (uint8_t)at[8];
    uint64_t top = class->big_endian
                       ? kt_load64(at, true) << skipped | ninth >> (8 - skipped)
                       : (kt_load64(at, false) >> skipped | ninth << 56 << (8 - skipped)) << spare;
    if (KT_UNLIKELY(class->reversed_bits))
        top = reverse_bits(top) << spare;
    uint64_t value = class->is_signed ? (uint64_t)((int64_t)top >> spare) : top >> spare;
    store_number(machine->out->data + to, class, value);
    use_number(machine, class, value, bits);
    return KT_CTF_OK;
}

static enum kt_ctf_status parse_leb128(struct kt_ctf_machine *machine, const struct kt_ctf_class *class,
                                       size_t to)
{
    uint64_t value = 0;
    unsigned bits = 0;
    for (uint8_t byte = 0x80; byte & 0x80; bits += 7, machine->position += 8) {
        RUN(check_room(machine, 1, 8));
        byte = (uint8_t)*kt_ctf_address_of(machine, machine->position);
        /* The last byte may hold only what the 64th bit needs. */
        if (bits == 7 * (LONGEST_LEB128 - 1) && (class->is_signed ? byte && byte != 0x7f : byte != 1))
            return KT_CTF_OVERSIZED;
        value |= (uint64_t)(byte & 0x7f) << bits;
    }
    bits = KT_MIN(bits, 64);
    if (class->is_signed)
        value = (uint64_t)((int64_t)(value << (64 - bits)) >> (64 - bits));
    store_number(machine->out->data + to, class, value);
    use_number(machine, class, value, bits);
    return KT_CTF_OK;
}

KT_HOT_INLINE enum kt_ctf_status keep_bytes(struct kt_ctf_machine *machine, size_t to, const char *from,
                                            size_t size)
{
    size_t target;
    if (KT_UNLIKELY(!kt_ctf_allocate(machine, size, &target)))
        return KT_CTF_TOO_LARGE;
    kt_copy_padded(machine->out->data + target, from, size);
    store_link(machine, to, target, size);
    return KT_CTF_OK;
}

KT_HOT_INLINE enum kt_ctf_status parse_string(struct kt_ctf_machine *machine, size_t to)
{
    const char *text = kt_ctf_address_of(machine, machine->position);
    size_t room = (size_t)((machine->limit - machine->position) / 8), size = kt_name_length(text);
    if (size == 16)
        size = strnlen(text, room);
    if (KT_UNLIKELY(size >= room))
        return KT_CTF_SHORT;
    machine->position += 8 * ((uint64_t)size + 1);
    return keep_bytes(machine, to, text, size);
}

static enum kt_ctf_status keep_wide_text(struct kt_ctf_machine *machine, const struct kt_ctf_class *class,
                                         size_t to, struct kt_span text)
{
    size_t unit = class->encoding == KT_CTF_UTF16 ? 2 : 4, target;
    if (!kt_ctf_allocate(machine, (uint64_t)2 * text.size, &target))
        return KT_CTF_TOO_LARGE;
    char *at = machine->out->data + target;
    for (uint32_t code; text.size >= unit && (code = kt_decode_wide(&text, unit, class->big_endian));)
        at = kt_write_utf8(at, code);
    kt_buffer_commit(machine->out, at);
    store_link(machine, to, target, machine->out->size - target);
    return KT_CTF_OK;
}

static uint64_t length_of(const struct kt_ctf_machine *machine, const struct kt_ctf_class *class)
{
    return class->extent == KT_CTF_LOCATED ? machine->registers[class->reads_from] : class->length;
}

static enum kt_ctf_status parse_bytes(struct kt_ctf_machine *machine, const struct kt_ctf_class *class,
                                      size_t to)
{
    const char *from = kt_ctf_address_of(machine, machine->position);
    uint64_t size = length_of(machine, class), unit = class->encoding == KT_CTF_UTF16 ? 2 : 4;
    for (bool goes_on = class->extent == KT_CTF_TERMINATED; goes_on; size += unit) {
        RUN(check_room(machine, size + unit, 8));
        goes_on = kt_load(from + size, (size_t)unit, false);
    }
    RUN(check_room(machine, size, 8));
    machine->position += 8 * size;
    if (kt_ctf_is_inline(class)) {
        memcpy(machine->out->data + to, from, (size_t)size);
        return KT_CTF_OK;
    }
    if (class->encoding >= KT_CTF_UTF16)
        return keep_wide_text(machine, class, to, (struct kt_span){from, (size_t)size});
    return keep_bytes(machine, to, from, class->encoding ? strnlen(from, (size_t)size) : (size_t)size);
}

static enum kt_ctf_status parse_array(struct kt_ctf_machine *machine, const struct kt_ctf_op *op, size_t to)
{
    const struct kt_ctf_class *class = op->class, *element = class->members;
    uint64_t count = length_of(machine, class);
    size_t first = to;
    if (kt_ctf_is_number(element))
        RUN(check_room(machine, count, element->length));
    if (!kt_ctf_is_inline(class)) {
        if (count > machine->end - machine->position + KT_CTF_EMPTY_LIMIT)
            return KT_CTF_OVERRUN;
        if (count > UINT32_MAX || !kt_ctf_allocate(machine, count * element->size, &first))
            return KT_CTF_TOO_LARGE;
        store_link(machine, to, first, count);
    }
    if (machine->position % 8 == 0 && kt_ctf_is_packed(class)) {
        memcpy(machine->out->data + first, kt_ctf_address_of(machine, machine->position),
               (size_t)count * element->size);
        machine->position += count * element->length;
        return KT_CTF_OK;
    }
    for (size_t i = 0; i < count; i++) {
        uint64_t before = machine->position;
        RUN(kt_ctf_run(machine, op + 1, first + i * element->size));
        if (machine->position == before && ++machine->empty_elements > KT_CTF_EMPTY_LIMIT)
            return KT_CTF_TOO_LARGE;
    }
    return KT_CTF_OK;
}

/* No data can satisfy this length, so a field that depends on an absent one fails. */
static void forget_targets(struct kt_ctf_machine *machine, const struct kt_ctf_class *class)
{
    machine->registers[class->saves_to] = (uint64_t)INT64_MIN;
    for (size_t i = 0; i < class->member_count; i++)
        forget_targets(machine, &class->members[i]);
}

/* Makes room for the option that the selector chooses. `*program` is NULL for an optional that is absent. */
KT_HOT_INLINE enum kt_ctf_status choose(struct kt_ctf_machine *machine, const struct kt_ctf_op *op, size_t to,
                                        const struct kt_ctf_op **program, size_t *target)
{
    uint64_t selector = machine->registers[op->class->reads_from];
    *program = NULL;
    if (KT_UNLIKELY(op->class->holds_target))
        forget_targets(machine, op->class);
    for (const struct kt_ctf_op *choice = op + 1; choice <= op + op->size; choice++) {
        if (!kt_label_covers(choice->range, selector))
            continue;
        if (KT_UNLIKELY(!kt_ctf_allocate(machine, choice->size, target)))
            return KT_CTF_TOO_LARGE;
        store_link(machine, to, *target, choice->to);
        *program = choice + choice->skip;
        return KT_CTF_OK;
    }
    store_link(machine, to, to, KT_CTF_NO_OPTION);
    machine->culprit = op->class;
    return op->class->kind == KT_CLASS_OPTIONAL ? KT_CTF_OK : KT_CTF_UNSELECTED;
}

KT_HOT_INLINE enum kt_ctf_status parse_copy(struct kt_ctf_machine *machine, const struct kt_ctf_op *op,
                                            size_t to, uint64_t position)
{
    if (KT_UNLIKELY((machine->position = position + (uint64_t)8 * op->size) > machine->limit))
        return KT_CTF_SHORT;
    const char *from = kt_ctf_address_of(machine, position);
    if (op->code == KT_CTF_DO_WORD)
        use_number(machine, op->class, kt_load(from, op->size, op->class->big_endian), 8 * op->size);
    if (op->may_spill)
        kt_copy_padded(machine->out->data + to, from, op->size);
    else
        memcpy(machine->out->data + to, from, op->size);
    return KT_CTF_OK;
}

/* What is rare, or long enough that a call costs nothing. */
__attribute__((noinline)) static enum kt_ctf_status parse_other(struct kt_ctf_machine *machine,
                                                                const struct kt_ctf_op *op, size_t to)
{
    if (op->code == KT_CTF_DO_ARRAY)
        return parse_array(machine, op, to);
    return (op->code == KT_CTF_DO_BYTES ? parse_bytes : parse_leb128)(machine, op->class, to);
}

enum kt_ctf_status kt_ctf_run(struct kt_ctf_machine *machine, const struct kt_ctf_op *op, size_t base)
{
    for (;;) {
        uint64_t position = (machine->position + op->mask) & ~op->mask;
        while (KT_UNLIKELY(position % 8 && op->code == KT_CTF_DO_COPY))
            op++;
        if (KT_UNLIKELY(position > machine->limit))
            return position > machine->end ? KT_CTF_OVERRUN : KT_CTF_SHORT;
        machine->position = position;
        if (op->code == KT_CTF_DO_COPY || op->code == KT_CTF_DO_WORD) {
            RUN(parse_copy(machine, op, base + op->to, position));
        } else if (op->code == KT_CTF_DO_BITS) {
            RUN(parse_bits(machine, op->class, base + op->to, position));
        } else if (op->code == KT_CTF_DO_STRING) {
            RUN(parse_string(machine, base + op->to));
        } else if (op->code == KT_CTF_DO_SELECT) {
            const struct kt_ctf_op *option;
            size_t target = 0;
            RUN(choose(machine, op, base + op->to, &option, &target));
            /* LTTng's event headers end this way, and need no call. */
            if (option && op->is_last) {
                op = option;
                base = target;
                continue;
            }
            RUN(option ? kt_ctf_run(machine, option, target) : KT_CTF_OK);
        } else if (op->code != KT_CTF_DO_END) {
            RUN(parse_other(machine, op, base + op->to));
        }
        if (op->is_last || op->code == KT_CTF_DO_END)
            return KT_CTF_OK;
        op += 1 + op->skip;
    }
}
